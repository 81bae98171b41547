"""`check --max-oversize`, which asks for nothing that `edit` would not do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.dead_band import is_worth_cutting
from fitgauge.analysis.sizing.proposal import Level
from fitgauge.gitops.deployable import Rendered
from fitgauge.gitops.matching import Live, as_admitted
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import Declared, Field
from fitgauge.model.resources import DECLARED

_LEAST_WASTE = 10  # times the least advice, so that 30m against 10m fails nobody's pull request


class Oversize:
    def __init__(
        self, times: float, tree: Tree, clusters: Iterable[tuple[Sequence[Rendered], Sequence[ContainerRecord]]]
    ) -> None:
        self._times, self._tree = times, tree
        # By request: the containers that need it. Where a line feeds others too, it is no waste of theirs.
        self._needing: dict[tuple[Field, float], list[tuple[Rendered, Declared]]] = defaultdict(list)
        self._lines: dict[tuple[Field, float], set[tuple[Path, int]]] = {}
        for sources, records in clusters:
            live = Live(records)
            for source, declared in ((own, each) for own in sources for each in own.declared):
                for record in live.find(declared):
                    for name, amount in as_admitted(declared, record).requests().items():
                        if record.advice(name).request and not self._is_too_large(record, name, amount):
                            self._needing[Field("requests", name), amount].append((source, declared))

    def objections(
        self, source: Rendered, declared: Declared, record: ContainerRecord, field: Field, amount: float
    ) -> Iterator[tuple[Level, str]]:
        """A step toward the advice is a warning, and so is what may be a standby."""
        if not self._is_too_large(record, field.resource, amount):
            return
        place, live = source.locate(self._tree, declared, field), field.of(record.container.spec) or 0
        if (place.file, place.line) in self._needed_at(field, amount):
            return
        follows_limit = record.resources[field.resource].planned.max_ratio
        limit = source.locate(self._tree, declared, field._replace(side="limits")) if follows_limit else place
        if amount == live and (place.is_pinned or limit.is_pinned):
            return
        is_left = amount < live or (amount == live and "PossibleStandby" in record.cautions)
        advised = record.advice(field.resource).request or 0
        yield (
            "warning" if is_left else "error",
            f"is {amount / advised:.1f} times the advised {field.text(advised)}",
        )

    def _is_too_large(self, record: ContainerRecord, name: str, amount: float) -> bool:
        resource, advised = DECLARED[name], record.advice(name).request or 0
        is_over = bool(advised) and amount > max(advised * self._times, resource.least * _LEAST_WASTE)
        return is_over and is_worth_cutting(resource, amount, advised)

    def _needed_at(self, field: Field, amount: float) -> set[tuple[Path, int]]:
        if (field, amount) not in self._lines:
            places = (source.locate(self._tree, declared, field) for source, declared in self._needing[field, amount])
            self._lines[field, amount] = {(each.file, each.line) for each in places}
        return self._lines[field, amount]

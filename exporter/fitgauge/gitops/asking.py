"""What is wished for each container that is declared and runs, in whichever clusters deploy it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Rendered
from fitgauge.gitops.entries import EntryPoint, telling_apart
from fitgauge.gitops.joint import Member
from fitgauge.gitops.matching import Live, NotLiveError, as_admitted
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.validity import why_unreadable
from fitgauge.gitops.wishes import WaitingError, Wish, changes_of, wish_for
from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field, Values, with_values
from fitgauge.model.wording import some
from fitgauge.model.workload import WorkloadContainer


class Running(NamedTuple):
    cluster: str  # its name in a fleet, or else empty
    record: ContainerRecord

    @property
    def key(self) -> tuple[str, WorkloadContainer]:
        return self.cluster, self.record.key


Key = tuple[str, WorkloadContainer]


class Asked:
    """For each source; and why a container has none. That reason is empty where Git already has the advice."""

    def __init__(
        self, tree: Tree, sources: Sequence[Rendered], clusters: Mapping[str, Sequence[ContainerRecord]], brakes: Brakes
    ) -> None:
        self._tree, self._sources, self._clusters, self._brakes = tree, sources, clusters, brakes
        self.wishes: list[dict[Declared, Wish]] = [{} for _ in sources]
        self.reasons: dict[Key, str] = {}
        self.entry_points: set[EntryPoint] = set()
        self.matches: dict[Member, list[Running]] = {}
        self.claims: dict[Key, list[Member]] = defaultdict(list)
        self.pinned: dict[Key, Values] = {}  # what each would have got, but for a pin
        self._not_live: set[tuple[int, int]] = set()  # objects, by source and position
        live = {name: Live(records) for name, records in clusters.items()}
        for number, source in enumerate(sources):
            names = sorted(source.placing.clusters & live.keys())
            for declared in source.declared:
                if found := [Running(name, record) for name in names for record in live[name].find(declared)]:
                    self.matches[Member(number, declared)] = found
                    self._wish(number, declared, found)
                    for each in found:  # whatever its values: either may be the one whose change is not synced yet
                        self.claims[each.key].append(Member(number, declared))
        for key, claimed in self.claims.items():
            if len(claimed) > 1:
                self.reasons[key] = self._twice([sources[each.number] for each in claimed])
            if len(claimed) > 1 or self.reasons.get(key) == "":
                for number, declared in claimed:
                    self.wishes[number].pop(declared, None)

    def is_pinned(self, running: Running, field: Field) -> bool:
        claims = self.claims.get(running.key, ())
        return any(self._sources[number].locate(self._tree, each, field).is_pinned for number, each in claims)

    def may_lower(self, running: Running, fields: Sequence[Field]) -> bool:
        """Of a limit and its request. An operator's limit never falls."""
        claims = self.claims.get(running.key, ())
        is_editable = all(each in self.wishes[number] and not each.by_operator for number, each in claims)
        return is_editable and not any(self.is_pinned(running, field) for field in fields)

    def _wish(self, number: int, declared: Declared, found: list[Running]) -> None:
        source = self._sources[number]
        measured = {each.cluster for each in found if each.record.history_seconds or declared.runs_once}
        try:
            if len(source.placing.clusters) > 1 and (unmeasured := source.placing.clusters - measured):
                raise CannotEditError(
                    f"{some(sorted(unmeasured))} deploys it from the same entry, and it was not measured there"
                )
            # Git need say nothing of a sidecar, so only the pod's other containers tell whose files these are.
            if declared.annotated and (number, declared.position) in self._not_live:
                raise CannotEditError("the other containers of its pod are not as Git has them")
            if declared.amounts == UNREADABLE:
                raise CannotEditError(why_unreadable(source.objects[declared.position], declared))
            records = [each.record for each in found]
            self.wishes[number][declared] = wish = wish_for(
                declared,
                source.runtimes.get(declared),
                records,
                self._brakes,
                is_pinned=lambda field: source.locate(self._tree, declared, field).is_pinned,
            )
            self.pinned |= {each.key: wish.pinned for each in found if wish.pinned}
        except CannotEditError as error:
            for each in found:
                has_it = isinstance(error, WaitingError) or self._has_advice(declared, each.record)
                if isinstance(error, NotLiveError) and not has_it:
                    self._not_live.add((number, declared.position))
                self.reasons[each.key] = "" if has_it else self.reasons.get(each.key, str(error))

    def _has_advice(self, declared: Declared, record: ContainerRecord) -> bool:
        """Its own, or the larger advice of another that it shares a value with."""
        now, in_git = record.container.in_force, as_admitted(declared, record)
        advised = with_values(now, changes_of(record, self._brakes))
        others = [field for field in FIELDS if field.of(in_git) != field.of(advised)]
        is_larger = all((field.of(in_git) or 0) > (field.of(advised) or 0) for field in others)
        changed = [(field, field.of(in_git)) for field in others if field.of(in_git) != field.of(now)]
        return not others or (is_larger and bool(changed) and self._advice.issuperset(changed))

    @cached_property
    def _advice(self) -> set[tuple[Field, float | None]]:
        return {
            each
            for own in self._clusters.values()
            for record in own
            for each in changes_of(record, self._brakes).items()
        }

    def _twice(self, sources: list[Rendered]) -> str:
        points = telling_apart({each.placing.entry for each in sources})
        self.entry_points.update(points)
        places = {each.placing.entry.path if points else each.deployable.file for each in sources}
        where = some(sorted(map(self._tree.shown, places)), " and ")
        if not points:
            return f"it is declared more than once, in {where}; --exclude the one that is not this cluster's"
        if len(places) > 1:
            return f"it is declared more than once, from {where}; choose this cluster's with --entry"
        names = some((each.destination for each in points), " and ")
        return f"{where} deploys it to {names}; choose this cluster with --destination"

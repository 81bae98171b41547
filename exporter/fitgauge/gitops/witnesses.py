"""What no edit may change: all that other clusters deploy, and whatever of ours could not be rendered."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import zip_longest
from typing import NamedTuple, Protocol

from fitgauge.errors import CannotEditError
from fitgauge.gitops.source import Source, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import declared_in
from fitgauge.manifests.objects import kind_and_name


class Witness(Protocol):
    def objection(self, before: Tree, after: Tree) -> str:
        """Empty if it deploys the same from both."""


class _OfSource(NamedTuple):
    """A release is its object and its files, and the graph keeps edits from the files that another reads."""

    source: Source
    is_ours: bool  # then its workloads have proofs of their own
    carriers: frozenset[int]  # objects that lead to a workload of ours, and may take its values
    held: frozenset[int]  # objects that lead to anything else

    def objection(self, before: Tree, after: Tree) -> str:
        source = self.source
        if not source.is_touched(after):
            return ""
        where = f"{after.shown(source.route.root)} deploys"
        try:
            pairs = list(zip_longest(source.objects(before), source.objects(after)))
        except CannotEditError:
            files = source.parts(before.unedited).files
            is_same = all(before.edited.get(each) == after.edited.get(each) for each in files)
            return "" if is_same and source.is_touched(before) else f"the edit may also change what {where}"
        for position, (was, now) in enumerate(pairs):
            if was != now and position not in self.carriers and not self._is_meant(before, after, position):
                return f"the edit would also change {kind_and_name(was or now)}, which {where}"
        return ""

    def _is_meant(self, before: Tree, after: Tree, position: int) -> bool:
        """A ConfigMap of ours may have been written to, but a variable must not reach it."""
        was, now = (self.source.written(tree)[position : position + 1] for tree in (before, after))
        return self.is_ours and position not in self.held and (was != now or bool(declared_in(was)))


def witnesses_of(
    tree: Tree,
    sources: Iterable[Source],
    ours: Collection[Source],
    carriers: Iterable[SourceObject],
    held: Iterable[SourceObject],
) -> list[Witness]:
    carrying, holding = _by_source(carriers), _by_source(held)
    in_order = sorted(sources, key=lambda each: (each.route.root, each.file))
    return [_OfSource(each, each in ours, frozenset(carrying[each]), frozenset(holding[each])) for each in in_order]


def _by_source(objects: Iterable[SourceObject]) -> dict[Source, list[int]]:
    positions = defaultdict(list)
    for source, position in objects:
        positions[source].append(position)
    return positions

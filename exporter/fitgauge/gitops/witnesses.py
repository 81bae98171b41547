"""What no edit may change: all that other clusters deploy, and whatever of ours could not be rendered."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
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


class Ours:
    """What of the measured clusters was rendered, and so has a proof of its own."""

    def __init__(self) -> None:
        self.sources: dict[Source, None] = {}
        self.objects: set[SourceObject] = set()  # all in those that deploy anything, rendered or not
        self.holders: set[SourceObject] = set()  # of a rendered release's values
        self._is_whole: dict[Hashable, bool] = {}

    def note(self, end: Hashable, *, is_whole: bool) -> None:
        """Of one release of an object or a file, which counts only if all of them were rendered."""
        self._is_whole[end] = self._is_whole.get(end, True) and is_whole

    def ends(self) -> frozenset[Hashable]:
        """As the graph has them: a root that nothing reads goes by its file."""
        roots = (each.file for each in self.sources if not each.route.parent)
        return frozenset((*self.sources, *roots, *(end for end, is_whole in self._is_whole.items() if is_whole)))

    def witnesses(self, others: Iterable[Source]) -> list[Witness]:
        carriers = {each for each in self.ends() if isinstance(each, SourceObject)}
        for source in (*self.sources, *(each.source for each in carriers)):
            carriers |= {each.controller.by for each in source.lineage if each.controller and each.controller.by}
        held = {each for each in self.objects if not self._is_whole.get(each, each in carriers)}
        carrying, holding = _by_source((carriers | self.holders) - held), _by_source(held)
        return [
            _OfSource(each, each in self.sources, frozenset(carrying[each]), frozenset(holding[each]))
            for each in dict.fromkeys((*others, *self.sources))
        ]


def _by_source(objects: Iterable[SourceObject]) -> dict[Source, list[int]]:
    positions = defaultdict(list)
    for source, position in objects:
        positions[source].append(position)
    return positions

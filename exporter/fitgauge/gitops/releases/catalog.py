"""The objects that releases refer to: under the path as they are rendered, and elsewhere as they are written."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.sources import Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_of

_Held = list[tuple[Holder, Object]]


class Catalog:
    def __init__(self, tree: Tree, sources: Sequence[Source], other_files: Iterable[Path]) -> None:
        """`other_files` are those that nothing under the path is made from."""
        self.tree, self._sources = tree, sources
        self._others = [Source(Manifests(each)) for each in other_files]
        self._by_kind: dict[tuple[tuple[str, str], bool], _Held] = {}

    def deployed(self, kind: tuple[str, str]) -> _Held:
        """From under the path."""
        if (kind, True) not in self._by_kind:
            self._by_kind[kind, True] = self._of_kind(self._sources, kind)
        return self._by_kind[kind, True]

    def elsewhere(self, kind: tuple[str, str]) -> _Held:
        if (kind, False) not in self._by_kind:
            sources = (each for each in self._others if self._mentions(each.file, kind[0] or kind[1]))
            self._by_kind[kind, False] = self._of_kind(sources, kind)
        return self._by_kind[kind, False]

    def everywhere(self, kind: tuple[str, str]) -> _Held:
        return self.deployed(kind) + self.elsewhere(kind)

    def _of_kind(self, sources: Iterable[Source], kind: tuple[str, str]) -> _Held:
        held = []
        for source in sources:
            with contextlib.suppress(CannotEditError):  # reported where it is under the path
                objects = enumerate(source.objects(self.tree))
                held += [(Holder(source, number), each) for number, each in objects if kind_of(each) == kind]
        return held

    def _mentions(self, file: Path, word: str) -> bool:
        with contextlib.suppress(CannotEditError):
            return word in self.tree.read(file)
        return False

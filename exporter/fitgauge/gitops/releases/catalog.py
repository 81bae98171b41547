"""The objects that releases refer to: under the path as they are rendered, and elsewhere as they are written."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from fitgauge.gitops.deployable import CannotEditError, Object
from fitgauge.gitops.kustomize import Overlay
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.pointers import Pointer, pointers_of
from fitgauge.gitops.releases.shapes import APPLICATION, FLUX_KUSTOMIZATION, kind_of
from fitgauge.gitops.releases.sources import Source, as_deployed
from fitgauge.gitops.tree import Tree


class Catalog:
    def __init__(self, tree: Tree, deployables: Sequence[Manifests | Overlay]) -> None:
        self.tree = tree
        self._files = {each.file: self._files_of(each) for each in deployables}
        self._held: dict[Source, list[tuple[Holder, Object]]] = {}
        self._by_kind: dict[tuple[tuple[str, str], bool], list[tuple[Holder, Object]]] = {}
        self.sources = [Source(each) for each in deployables]
        pointers = self._pointers()
        self.sources = [way for each in self.sources for way in as_deployed(tree, each.files, pointers) or [each]]
        self._by_kind.clear()

    def deployed(self, kind: tuple[str, str]) -> list[tuple[Holder, Object]]:
        """From under the path."""
        if (kind, True) not in self._by_kind:
            words = (kind[0],) if kind[0] else (kind[1], "configMapGenerator")
            sources = (each for each in self.sources if self._mentions(self._files[each.file], words))
            self._by_kind[kind, True] = self._of_kind(sources, kind)
        return self._by_kind[kind, True]

    def elsewhere(self, kind: tuple[str, str]) -> list[tuple[Holder, Object]]:
        """In the files that nothing under the path is made from."""
        if (kind, False) not in self._by_kind:
            sources = (each for each in self._other_files if self._mentions([each.file], [kind[0] or kind[1]]))
            self._by_kind[kind, False] = self._of_kind(sources, kind)
        return self._by_kind[kind, False]

    def everywhere(self, kind: tuple[str, str]) -> list[tuple[Holder, Object]]:
        return self.deployed(kind) + self.elsewhere(kind)

    def files_of(self, source: Source) -> set[Path]:
        return self._files.get(source.file, set())

    def _pointers(self) -> dict[Path, list[Pointer]]:
        pointers = defaultdict(list)
        for holder, found in self.everywhere(APPLICATION) + self.everywhere(FLUX_KUSTOMIZATION):
            with contextlib.suppress(CannotEditError):  # reported for those under the path
                for each in pointers_of(self.tree, found):
                    # One that would move itself to another namespace means the root of another repository.
                    moves_itself = "namespace" in each.overrides and each.reaches(holder.source.file, True)
                    if not (each.folder == self.tree.repository and moves_itself):
                        pointers[each.folder].append(each)
        return pointers

    def _of_kind(self, sources: Iterator[Source], kind: tuple[str, str]) -> list[tuple[Holder, Object]]:
        held = []
        for source in sources:
            if source not in self._held:
                self._held[source] = []
                with contextlib.suppress(CannotEditError):  # reported when it is rendered for itself
                    self._held[source] = [(Holder(source, n), each) for n, each in enumerate(source.objects(self.tree))]
            held += [each for each in self._held[source] if kind_of(each[1]) == kind]
        return held

    def _files_of(self, deployable: Manifests | Overlay) -> set[Path]:
        if isinstance(deployable, Overlay):
            with contextlib.suppress(CannotEditError):
                return {deployable.file.resolve(), *deployable.all_files(self.tree)}
        return {deployable.file}

    def _mentions(self, files: Sequence[Path] | set[Path], words: Sequence[str]) -> bool:
        for file in files:
            with contextlib.suppress(CannotEditError):
                if any(word in self.tree.read(file) for word in words):
                    return True
        return False

    @cached_property
    def _other_files(self) -> list[Source]:
        known = set[Path]().union(*self._files.values())
        files: list[Path] = []
        for name, folders, names in os.walk(self.tree.repository):
            folder = Path(name)
            folders[:] = sorted(it for it in folders if it[0] != "." and not (folder / it / "Chart.yaml").exists())
            files += [folder / each for each in sorted(names) if each.endswith((".yaml", ".yml"))]
        others = dict.fromkeys(each.resolve() for each in files if each.is_file())
        return [Source(Manifests(each)) for each in others if each not in known]

"""Follows every Application and Flux object of the checkout to the files that it deploys, wherever the path lies."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops import unread
from fitgauge.gitops.deployers.kustomize import Kustomizations, Overlay
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import kustomization_in
from fitgauge.gitops.listing import OTHER_SUFFIXES, Entry, Listing
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.readers import Reader
from fitgauge.gitops.releases.pointers import Pointer, pointers_of, source_paths
from fitgauge.gitops.releases.shapes import APPLICATION, FLUX_KUSTOMIZATION, HELM_CHART, HELM_RELEASE, in_repository
from fitgauge.gitops.releases.sources import Source
from fitgauge.gitops.releases.value_files import values_read_by
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, kind_and_name, kind_of, text_at
from fitgauge.yamltext import at

_SETS_PATH = re.compile(r"/path\b|^ +path:|valueFiles", re.MULTILINE)


def is_deployer(found: Object) -> bool:
    return kind_of(found) in (APPLICATION, FLUX_KUSTOMIZATION, HELM_RELEASE, HELM_CHART) or unread.is_unread_kind(found)


def _paths(found: Object) -> tuple[str, ...]:
    sources = at(found, ("spec", "sources")) or [at(found, ("spec", "source")) or found.get("spec")]
    return tuple(str(at(each, ("path",))) for each in (sources if isinstance(sources, list) else ()))


def _with_releases(reader: Reader, application: Object) -> Reader:
    names = (text_at(application, *path, "helm", "releaseName") for path in source_paths(application))
    releases = tuple(name or identity_of(application).name for name in names)
    return reader._replace(namespace=text_at(application, "spec", "destination", "namespace"), releases=releases)


class Following:
    """Tells the checkout's `readers` what it finds."""

    def __init__(self, tree: Tree, listing: Listing, kustomizations: Kustomizations) -> None:
        self._tree, self._listing, self._kustomizations = tree, listing, kustomizations
        self._readers, self._root = tree.checkout.readers, tree.checkout.root
        self._sources: dict[Path, Source] = {}
        self._followed: set[tuple[str, ...]] = {_paths({})}
        self._values: dict[Path, list[Path]] = defaultdict(list)
        self._to_the_root: list[tuple[Pointer, Reader]] = []
        self.pointers: dict[Path, list[Pointer]] = defaultdict(list)  # by the manifest or kustomization that they reach
        in_overlays = kustomizations.files_of(kustomizations.contents)
        self._waiting = [each.file for each in listing.entries if not each.is_kustomization and not each.is_charts_own]
        self._waiting = [each for each in self._waiting if each not in in_overlays]
        self._waiting += kustomizations.outermost(kustomizations.contents)
        visited = set()
        while self._waiting:
            if (file := self._waiting.pop()) not in visited:
                visited.add(file)
                self._visit(file)
        # `path: ./` mostly means another repository, so in folders it counts only where nothing else does.
        unclaimed = {each.file for each in listing.entries if not self._readers.of(each.file)}
        unclaimed |= {each.file for each in listing.entries if each.written.parent == self._root}
        for pointer, reader in self._to_the_root:
            self._point(pointer, reader, [each for each in listing.entries if each.file in unclaimed])

    def source(self, file: Path) -> Source:
        """As it is written. The same object each time, since it remembers its render."""
        if file not in self._sources:
            self._sources[file] = Source(Overlay(file) if file in self._kustomizations.contents else Manifests(file))
        return self._sources[file]

    def has_followed(self, found: Object) -> bool:
        """False for one whose paths are not as in its file or overlay, since what deploys it has changed them."""
        return _paths(found) in self._followed

    def values_for(self, chart: Path) -> list[Path]:
        """The files that may give values to a chart in the checkout."""
        return self._values[chart]

    def _visit(self, file: Path) -> None:
        try:
            objects = self._objects(file)
        except CannotEditError:
            self._without_a_render(file)
            return
        for found in filter(is_deployer, objects):
            self._followed.add(_paths(found))
            reader = Reader(file, kind_and_name(found))
            try:
                self._follow(found, reader)
            except (CannotEditError, OSError):  # reported for those under the path
                self._readers.add_unread(unread.reach_of_object(self._root, found), reader)

    def _objects(self, file: Path) -> list[Object]:
        contents = self._kustomizations.contents.get(file)
        if file in self._listing.given and (contents or self._may_be_manifest(file)):
            return self.source(file).objects(self._tree)
        if not self._mentions_deployers(file):
            return []
        # Nothing is pulled for what the user did not ask about.
        return build(self._tree, file, offline=True) if contents else self.source(file).objects(self._tree)

    def _without_a_render(self, file: Path) -> None:
        """An overlay's objects count as they are written, and a patch may give them any path that it mentions."""
        contents, gist = self._kustomizations.contents.get(file), self._tree.checkout.gist
        parts = contents.parts if contents else []
        self._waiting += [each.file for each in parts if not each.is_patch]
        patches = {each.file for each in parts if each.is_patch and _SETS_PATH.search(gist(each.file))}
        has_deployers = self._mentions_deployers(file)
        for each in (patches if contents else [file]) if has_deployers else ():
            self._readers.add_unread(unread.reach_of_text(self._root, each, gist(each)), Reader(each))

    def _follow(self, found: Object, reader: Reader) -> None:
        if unread.is_unread_kind(found):
            self._readers.add_unread(unread.reach_of_object(self._root, found), reader)
        of_values = _with_releases(reader, found) if kind_of(found) == APPLICATION else reader
        for chart, files in values_read_by(self._tree, found):
            for file in files:
                self._readers.add(file, of_values)
            if chart:
                for entry in self._listing.under[chart]:
                    if entry.is_charts_own or entry.written.name == "values.yaml":
                        self._readers.add(entry.file, reader)
                self._values[chart] += files
        for pointer in pointers_of(self._tree, found) if kind_of(found) in (APPLICATION, FLUX_KUSTOMIZATION) else ():
            renames = bool(pointer.overrides.keys() & {"namePrefix", "nameSuffix"})
            moving = reader._replace(namespace=pointer.overrides.get("namespace", ""), renames=renames)
            if pointer.folder != self._root:
                self._point(pointer, moving, self._listing.under[pointer.folder])
            elif not moving.namespace:  # which would move the object itself
                self._to_the_root.append((pointer, moving))

    def _point(self, pointer: Pointer, reader: Reader, entries: list[Entry]) -> None:
        for entry in entries:
            if pointer.reaches(entry) and (entry.is_kustomization or self._may_be_manifest(entry.file)):
                self._readers.add(entry.file, reader)
                self.pointers[entry.file].append(pointer)
                self._waiting.append(entry.file)
                for name in pointer.overrides.get("components", ()):
                    folder = in_repository(self._tree, str(name), pointer.folder)
                    if os.path.isdir(folder) and (component := kustomization_in(folder)):
                        self._readers.add(component, Reader(entry.file))

    def _mentions_deployers(self, file: Path) -> bool:
        contents = self._kustomizations.contents.get(file)
        texts = map(self._tree.checkout.gist, contents.files if contents else [file])
        return any(unread.DEPLOYER_GROUPS.search(each) for each in texts)

    def _may_be_manifest(self, file: Path) -> bool:
        with suppress(CannotEditError):
            return file.suffix not in OTHER_SUFFIXES and unread.may_be_manifest(self._tree.checkout.read(file))
        return True

"""A kustomization that is deployed. A value is edited where it is set if that is its own, and else patched."""

import os
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import real
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import contents_of, fields_of, listed
from fitgauge.gitops.deployers.kustomize.patching import CONTAINERS_PATCH, Patch, add_patch, patch_file
from fitgauge.gitops.deployers.kustomize.tracing import Site, Trace
from fitgauge.gitops.listing import KUSTOMIZATION_NAMES
from fitgauge.gitops.locations import InFile, Location, as_read, value_in
from fitgauge.gitops.source import Parts, Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_and_name, list_at
from fitgauge.yamltext import INSIDE, NULL, KeyPath, dump_quoted

_ONE_STRING = "its values are one string in a base, and a copy would no longer follow the base"


@dataclass(eq=False)
class Overlay(Source):
    may_pull: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.trace = lru_cache(maxsize=4)(self._trace)

    @property
    def kustomization(self) -> Path:
        return self.file

    def fields(self, tree: Tree) -> dict[str, Any]:
        """Without the controller's."""
        return fields_of(tree, self.file)

    def build(self, tree: Tree) -> list[Object]:
        return build(self._as_deployed(tree), self.kustomization, offline=not self.may_pull)

    def location(self, tree: Tree, position: int, *, of_containers: bool = False) -> Location:
        return _InOverlay(self, position, of_containers)

    def parts(self, tree: Tree) -> Parts:
        with suppress(CannotEditError):  # its build says why
            tree = self._as_deployed(tree)
        contents = contents_of(tree, self.file)
        manifests = [each.file for each in contents.parts if not each.is_patch]
        patches = [each.file for each in contents.parts if each.is_patch]
        return Parts(list(contents.files), manifests, patches, contents.generated)

    def own_files(self, tree: Tree) -> Collection[Path]:
        """Without those that its controller brings in."""
        return tree.checkout.once(("files", self.file), lambda: contents_of(tree.unedited, self.file).files)

    def obstacle(self, tree: Tree) -> str:
        """A kustomization that is generated or encrypted can still have files of its own."""
        is_own = tree.may_edit(self.file) and not tree.checkout.graph.sharing(self.file)
        return "" if is_own else tree.protection(self.file)

    def add_patch(self, tree: Tree, patch: Patch) -> Tree:
        return add_patch(tree, self.file, patch)

    def _as_deployed(self, tree: Tree) -> Tree:
        """Argo CD and Flux both write their fields into the kustomization, so patches still see the first names."""
        if not self.overrides:
            return tree
        fields = self.fields(tree)
        for key, value in self.overrides.items():
            fields = {**fields, key: list_at(fields, key) + value if isinstance(value, list) else value}
        return tree.as_if({real(self.kustomization): dump_quoted([fields])})

    def _trace(self, tree: Tree, under: KeyPath | None) -> Trace:
        return Trace(self._as_deployed(tree), self.kustomization, under)


@dataclass(eq=False)
class GeneratedOverlay(Overlay):
    """Flux generates a kustomization for a folder that has none. This is its part for one file of manifests."""

    manifests: Source = field(kw_only=True)
    folder: Path = field(kw_only=True)

    @property
    def kustomization(self) -> Path:
        return self.folder / KUSTOMIZATION_NAMES[0]

    def fields(self, tree: Tree) -> dict[str, Any]:
        return {"resources": [os.path.relpath(self.file, self.folder)]}

    def own_files(self, tree: Tree) -> Collection[Path]:
        return (self.file,)

    def build(self, tree: Tree) -> list[Object]:
        if not self.manifests.objects(tree):
            return []
        if self.controller and "components" in self.overrides:  # each file would be built as if it had them alone
            raise CannotEditError(f"{self.controller.name} adds components to it, and its folder has no kustomization")
        return super().build(tree)

    def parts(self, tree: Tree) -> Parts:
        return Parts([self.file], manifests=[self.file])

    def obstacle(self, tree: Tree) -> str:
        return self.manifests.obstacle(tree)

    def add_patch(self, tree: Tree, patch: Patch) -> Tree:
        raise CannotEditError(self.obstacle(tree) or _overridden_by(self))


def _overridden_by(overlay: Overlay) -> str:
    name = overlay.controller.name if overlay.controller else "its controller"
    return f"{name} overrides what the files say; set it in its patches"


class _InOverlay(NamedTuple):
    """The Location of one object. Edits move nothing that was there, so one trace of the unedited files serves all."""

    overlay: Overlay
    position: int
    of_containers: bool

    def read(self, tree: Tree, path: KeyPath) -> Any:
        return value_in(self.overlay.objects(tree)[self.position], path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        if self.of_containers or any(INSIDE in path for path in values):
            return self._written(tree, values, in_place=True)
        with suppress(CannotEditError):  # such as for a patch that tests the old value
            after = self._written(tree, values, in_place=True)
            if all(str(self.read(after, path)) == str(as_read(value)) for path, value in values.items()):
                return after
        return self._written(tree, values, in_place=False)

    def _written(self, tree: Tree, values: Mapping[KeyPath, Any], *, in_place: bool) -> Tree:
        # An edit of one container leaves the others as they were, so those need no new build.
        found = self.overlay.objects(tree.unedited if self.of_containers else tree)[self.position]
        in_files: dict[InFile, dict[KeyPath, Any]] = defaultdict(dict)
        patched: dict[KeyPath, Any] = {}
        for path, value in values.items():
            sites = self._sites(tree.unedited, path)
            if sites and self._is_controllers(tree, sites[0]):
                raise CannotEditError(_overridden_by(self.overlay))
            site = self._own_site(tree, sites, removes=value is None) if in_place else None
            if INSIDE in path and not (site and site.sets):
                raise CannotEditError(_ONE_STRING)
            if site:
                spelled = NULL if value is None and site.merges and INSIDE not in path else value
                in_files[site.place._replace(start=())][site.place.start] = spelled
            else:
                patched[path] = value
        for document, own in in_files.items():
            tree = document.write(tree, own)
        if patched:
            naming = self._trace(tree.unedited, next(iter(patched))).naming(self.position)
            stem = CONTAINERS_PATCH if self.of_containers else f"{naming.identity.name}-resources"
            tree = self.overlay.add_patch(tree, Patch(found, naming, patched, stem))
        return tree

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        if tree.edited and (site := self._own_site(tree, self._sites(tree.unedited, path), removes=False)):
            return site.place.locate(tree)  # that is where an edit went, so it takes no new trace
        sites = [each for each in self._sites(tree, path) if not self._is_controllers_patch(tree, each)]
        if not sites:
            raise CannotEditError(f"{kind_and_name(self.read(tree, ()))} does not have that written out in these files")
        site = sites[0] if sites[0].sets else sites[-1]
        return (site.place if site.addressable else InFile(site.part.file, 0, site.part.inline)).locate(tree)

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        site = self._own_site(tree, self._sites(tree.unedited, path), removes=False)
        return site.place.origin(tree) if site else (self.position, path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        if obstacle := self.overlay.obstacle(tree):
            return obstacle
        if INSIDE not in path or not isinstance(self.read(tree.unedited, path[: path.index(INSIDE)]), str):
            return ""
        site = self._own_site(tree, self._sites(tree.unedited, path), removes=False)
        return "" if site and site.sets else _ONE_STRING

    def _trace(self, tree: Tree, path: KeyPath) -> Trace:
        return self.overlay.trace(tree, None if self.of_containers else path[:2])

    def _sites(self, tree: Tree, path: KeyPath) -> list[Site]:
        return self._trace(tree, path).sites(self.position, path)

    def _own_site(self, tree: Tree, sites: list[Site], *, removes: bool) -> Site | None:
        """Where it is set; or else a later patch, which is where a person would override a base."""
        ours = real(patch_file(tree, self.overlay.kustomization, CONTAINERS_PATCH, None)) if sites else None
        for site in [*(each for each in sites if each.sets), *reversed(sites)]:
            # What reaches several objects is overridden for each, where that is possible.
            if not site.addressable or (site.reaches_several and not site.part.beats_patches):
                continue
            # In our own merge patch, containers are found by name, since its lists may be rewritten.
            if site.part.file == ours or (removes and site.is_whole_operation) or self._is_controllers(tree, site):
                continue
            if not tree.protection(site.part.file):
                return site
        return None

    def _is_controllers(self, tree: Tree, site: Site) -> bool:
        is_brought_in = bool(self.overlay.overrides) and site.part.file not in self.overlay.own_files(tree)
        return is_brought_in or self._is_controllers_patch(tree, site)

    def _is_controllers_patch(self, tree: Tree, site: Site) -> bool:
        """Those that it has inline follow the kustomization's own."""
        if site.part.file != real(self.overlay.kustomization) or site.part.inline[:1] != ("patches",):
            return False
        return int(site.part.inline[1]) >= len(listed(self.overlay.fields(tree.unedited), "patches"))

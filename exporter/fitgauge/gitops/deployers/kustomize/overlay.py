"""A kustomization that is deployed. A value is edited where it is set if that is its own, and else patched.

The patch goes into the overlay or, if others deploy that too, into the Flux Kustomization or the Application.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import real
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import contents_of, fields_of, listed
from fitgauge.gitops.deployers.kustomize.patching import (
    CONTAINERS_PATCH,
    Patch,
    add_patch,
    add_to_controller,
    patch_file,
)
from fitgauge.gitops.deployers.kustomize.tracing import Site, Trace
from fitgauge.gitops.locations import InFile, Location, as_read, value_in
from fitgauge.gitops.pins import pinned_line_with
from fitgauge.gitops.source import Parts, Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_and_name, list_at
from fitgauge.yamltext import INSIDE, NULL, KeyPath, at, dump_quoted

_ONE_STRING = "its values are one string in a base, and a copy would no longer follow the base"


@dataclass(eq=False)
class Overlay(Source):
    is_given: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.trace = lru_cache(maxsize=4)(self._trace)
        self._parts = lru_cache(maxsize=4)(self._read_parts)

    @property
    def kustomization(self) -> Path:
        return self.file

    def fields(self, tree: Tree) -> dict[str, Any]:
        """Without the controller's."""
        return fields_of(tree, self.file)

    def build(self, tree: Tree) -> list[Object]:
        return build(self.as_deployed(tree), self.kustomization, offline=not self._may_pull)

    def written_at(self, tree: Tree, position: int, *, of_containers: bool) -> Location:
        return _InOverlay(self, position, of_containers)

    def parts(self, tree: Tree) -> Parts:
        """Only an edit of one of them can add another."""
        before = self._parts(tree.unedited)
        return self._parts(tree) if any(each in tree.edited for each in before.files) else before

    def own_obstacle(self, tree: Tree) -> str:
        """Why its own files can't be changed. A kustomization that is generated or encrypted can still have some."""
        is_own = tree.may_edit(self.file) and not tree.checkout.graph.sharing(self.file, tree.measured)
        return "" if is_own else tree.protection(self.file)

    def takes_patches(self, tree: Tree) -> bool:
        return not tree.protection(self.file)

    def as_deployed(self, tree: Tree) -> Tree:
        """Argo CD and Flux both write their fields into the kustomization, so patches still see the first names."""
        if not (overrides := self.overrides(tree)):
            return tree
        fields = self.fields(tree)
        for key, value in overrides.items():
            fields = {**fields, key: list_at(fields, key) + value if isinstance(value, list) else value}
        return tree.as_if({real(self.kustomization): dump_quoted([fields])})

    @property
    def _may_pull(self) -> bool:
        """Nothing is pulled for what the user did not ask about."""
        return self.is_given or bool(self.route.clusters)

    def _written(self, tree: Tree) -> list[Object]:
        # Controllers that override the same share one build, and so do trees that differ only in others' files.
        files = self.parts(tree).files
        if self.controller and self.controller.check_parts:
            self.controller.check_parts(self.file, files)
        edits = ((file, sha256(tree.edited[file].encode()).digest()) for file in files if file in tree.edited)
        key = self.file, self._may_pull, repr(self.overrides(tree)), *edits
        return tree.checkout.once(key, partial(self.build, tree))

    def _read_parts(self, tree: Tree) -> Parts:
        with suppress(CannotEditError):  # its build says why
            tree = self.as_deployed(tree)
        contents = contents_of(tree, self.file)
        manifests = [each.file for each in contents.parts if not each.is_patch]
        patches = [each.file for each in contents.parts if each.is_patch]
        return Parts(list(contents.files), manifests, patches, contents.generated)

    def _trace(self, tree: Tree, under: KeyPath | None) -> Trace:
        return Trace(self.as_deployed(tree), self.kustomization, under)


class _InOverlay(NamedTuple):
    """The Location of one object. Edits move nothing that was there, so one trace of the unedited files serves all."""

    overlay: Overlay
    position: int
    of_containers: bool

    def read(self, tree: Tree, path: KeyPath) -> Any:
        return value_in(self.overlay.written(tree)[self.position], path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        has_patches = "patches" in self.overlay.overrides(tree.unedited)
        if (self.of_containers and not has_patches) or any(INSIDE in path for path in values):
            return self._written(tree, values, in_place=True)
        with suppress(CannotEditError):  # such as for a patch that tests the old value, or is one folded string
            after = self._written(tree, values, in_place=True)
            if self.of_containers or all(
                str(self.read(after, path)) == str(as_read(value)) for path, value in values.items()
            ):
                return after
        return self._written(tree, values, in_place=False)

    def _written(self, tree: Tree, values: Mapping[KeyPath, Any], *, in_place: bool) -> Tree:
        # An edit of one container leaves the others as they were, so those need no new build.
        found = self.overlay.written(tree.unedited if self.of_containers else tree)[self.position]
        in_files: dict[Location, dict[KeyPath, Any]] = defaultdict(dict)
        patched: dict[KeyPath, Any] = {}
        is_overridden = False
        for path, value in values.items():
            sites = self._sites(tree.unedited, path)
            site = self._own_site(tree, sites, removes=value is None) if in_place else None
            if INSIDE in path and not (site and site.sets):
                raise CannotEditError(_ONE_STRING)
            if site:
                holder, start = self._place(tree.unedited, site)
                in_files[holder][start] = NULL if value is None and site.merges and INSIDE not in path else value
            else:
                patched[path] = value
                is_overridden |= bool(sites) and self._controllers_patch(tree.unedited, sites[0]) is not None
        for holder, own in in_files.items():
            tree = holder.write(tree, own)
        if not patched:
            return tree
        naming = self._trace(tree.unedited, next(iter(patched))).naming(self.position)
        stem = CONTAINERS_PATCH if self.of_containers else f"{naming.identity.name}-resources"
        patch, controller = Patch(found, naming, patched, stem), self.overlay.controller
        if is_overridden or not self.overlay.takes_patches(tree):
            obstacle = self._controllers_obstacle(tree)
            if controller and not obstacle:
                return add_to_controller(tree, controller, patch)
            if controller and (is_overridden or not tree.protection(self.overlay.file)):
                raise CannotEditError(f"{controller.name} overrides what the files say, and {obstacle}")
            raise CannotEditError(tree.protection(self.overlay.file))
        return add_patch(tree, self.overlay.file, patch)

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        # An edit went to its own site if it has one, so that takes no new trace.
        site = self._own_site(tree, self._sites(tree.unedited, path), removes=False) if tree.edited else None
        seen = tree.unedited if site else tree
        sites = [site] if site else self._sites(tree, path)
        if not sites:
            if pinned := self._pinned_input(tree, path):
                return pinned
            raise CannotEditError(f"{kind_and_name(self.read(tree, ()))} does not have that written out in these files")
        site = sites[0] if sites[0].sets else sites[-1]
        if not site.addressable and self._controllers_patch(seen, site) is None:
            return InFile(site.part.file, 0, site.part.inline).locate(tree)
        holder, start = self._place(seen, site)
        return holder.locate(tree, start)

    def _pinned_input(self, tree: Tree, path: KeyPath) -> Place | None:
        """Of a chart or a generator."""
        for file in self.overlay.parts(tree).files:
            with suppress(CannotEditError):
                text = tree.read(file)
                value = self.read(tree, path) if real(file) in tree.with_pins and path else None
                if isinstance(value, str | int | float) and (line := pinned_line_with(text, str(path[-1]), str(value))):
                    return Place(file, line, is_pinned=True)
        return None

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        if site := self._own_site(tree, self._sites(tree.unedited, path), removes=False):
            holder, start = self._place(tree.unedited, site)
            return holder.origin(tree, start)
        controller = self.overlay.controller
        if controller and controller.by and not self.overlay.takes_patches(tree):
            return controller.by.origin(tree, controller.patches or ("spec",)), self.overlay.file, self.position, path
        return self.overlay.file, self.position, path

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        if (obstacle := self.overlay.own_obstacle(tree)) and self._controllers_obstacle(tree):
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
            if site.part.file == ours or (removes and site.is_whole_operation):
                continue
            holder, start = self._place(tree.unedited, site)
            if self._is_for_it(tree.unedited, site) and not holder.obstacle(tree, start):
                return site
        return None

    def _is_for_it(self, tree: Tree, site: Site) -> bool:
        """A controller's patch may reach other files of its folder, and may be one that others were given too."""
        index = self._controllers_patch(tree, site)
        if index is None:
            return True
        patch = self.overlay.overrides(tree)["patches"][index]
        names_one = not patch.get("target") or re.fullmatch(r"([\w-]|\\?\.)+", str(at(patch, ("target", "name")) or ""))
        return bool(names_one) and (site.sets or not self.overlay.takes_patches(tree))

    def _place(self, tree: Tree, site: Site) -> tuple[Location, KeyPath]:
        controller, index = self.overlay.controller, self._controllers_patch(tree, site)
        if controller and controller.by and index is not None:
            return controller.by, (*controller.patches, index, *site.place.start[2:])
        return site.place._replace(start=()), site.place.start

    def _controllers_patch(self, tree: Tree, site: Site) -> int | None:
        """Its position among those that the controller has inline, which follow the kustomization's own."""
        if site.part.file != real(self.overlay.kustomization) or site.part.inline[:1] != ("patches",):
            return None
        index = int(site.part.inline[1]) - len(listed(self.overlay.fields(tree), "patches"))
        return index if index >= 0 else None

    def _controllers_obstacle(self, tree: Tree) -> str:
        controller = self.overlay.controller
        if not controller or not controller.by or not controller.patches:
            return "it takes no patches"
        return controller.by.obstacle(tree, controller.patches)

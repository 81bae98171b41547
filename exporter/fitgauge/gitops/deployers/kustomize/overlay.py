"""A kustomization that is deployed. A value is edited where it is set if that is its own, and else patched."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.gitops.deployable import Change, Place, Proposal, Wish
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import contents_of
from fitgauge.gitops.deployers.kustomize.patching import Patch, Patcher
from fitgauge.gitops.deployers.kustomize.tracing import Site, Trace
from fitgauge.gitops.paths import real
from fitgauge.gitops.plain import Address, set_in_file
from fitgauge.gitops.sharing import settle
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import FIELDS, Declared, Field
from fitgauge.manifests.objects import Object
from fitgauge.model.injection import annotation_keys
from fitgauge.yamltext import KeyPath, at


@dataclass(frozen=True)
class Overlay:
    file: Path
    _traces: dict[Hashable, Trace] = field(default_factory=dict, compare=False, repr=False)
    holdups: tuple[str, ...] = ()

    def all_files(self, tree: Tree) -> list[Path]:
        """Resources and patches come first, in rising precedence."""
        contents = contents_of(tree, self.file)
        return list(dict.fromkeys([*(part.file for part in contents.parts if not part.inline), *contents.files]))

    def own_files(self, tree: Tree) -> list[Path]:
        """The resource and patch files that may be edited, in rising precedence."""
        files = dict.fromkeys(part.file for part in contents_of(tree, self.file).parts if not part.inline)
        return [file for file in files if not tree.protection(file)]

    def render(self, tree: Tree) -> list[Object]:
        return build(tree, self.file)

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        planner = _Planner(self, tree, self._trace(tree), objects)
        changing = {each.position for each, wish in wishes.items() if wish.values}
        containers = [each for each in declared if not each.annotated]
        return Proposal([*planner.for_containers(containers, changing, wishes), *planner.for_sidecars(wishes)])

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        trace, path = self._trace(tree), (*declared.path, *_keys_of(declared, field))
        if setter := trace.setter(declared.position, path):
            site, path = setter, setter.path
        elif holders := trace.holders(declared.position, path):
            site, rest = holders[-1]
            path = (*site.path, *rest)
        else:
            return Place(self.file, 1)
        path = path if site.addressable else site.part.inline
        return Place(site.part.file, yamltext.line_of(tree.read(site.part.file), site.document, path))

    def _trace(self, tree: Tree) -> Trace:
        key = frozenset(tree.edited.items())
        if key not in self._traces:
            self._traces.clear()
            self._traces[key] = Trace(tree, contents_of(tree, self.file))
        return self._traces[key]


def _keys_of(declared: Declared, field: Field) -> KeyPath:
    if not declared.annotated:
        return tuple(field)
    key = annotation_keys(declared.container).get(f"{field.resource}_{field.side.removesuffix('s')}")
    return (key,) if key else ()


class _Spot(NamedTuple):
    """Where a value is written in a file of the overlay's own."""

    file: Path
    address: Address
    merges: bool  # so that only a null removes the value


class _Planner:
    def __init__(self, overlay: Overlay, tree: Tree, trace: Trace, objects: Sequence[Object]) -> None:
        self._tree, self._trace, self._objects = tree, trace, objects
        self._patcher = Patcher(overlay.file)
        self._merge_file = real(self._patcher.merge_file(tree))

    def for_containers(
        self, containers: Sequence[Declared], changing: set[int], wishes: Mapping[Declared, Wish]
    ) -> list[Change]:
        spots = {
            (each, own): self._spot(each, tuple(own), removes=wishes.get(each, Wish({})).values.get(own, 0) is None)
            for each in containers
            for own in FIELDS
        }
        documents = {
            (spot.file, spot.address[0]) for key, spot in spots.items() if spot and key[0].position in changing
        }
        places: dict[Declared, dict[Field, Hashable]] = defaultdict(dict)
        user_of: dict[Hashable, tuple[Declared, Field]] = {}
        for (each, own), spot in spots.items():
            place: Hashable = each, own
            if spot and (spot.file, spot.address[0]) in documents:  # an anchor may tie it to others
                place = spot.file, spot.address[0], yamltext.origin(self._tree.read(spot.file), *spot.address)
            places[each][own], user_of[place] = place, (each, own)
        changes = []
        for shared in settle(places, wishes):
            edits = [(*user_of[place], own.text(value)) for place, (own, value) in shared.values.items()]
            writes = [(each, tuple(own), spots[each, own], text) for each, own, text in edits]
            changes.append(Change(shared.expected, self._writer(writes)))
        return changes

    def for_sidecars(self, wishes: Mapping[Declared, Wish]) -> list[Change]:
        changes = []
        for each, wish in wishes.items():
            writes = [
                (each, (key,), self._spot(each, (key,), removes=False), text)
                for key, text in wish.annotations.items()
                if at(self._objects[each.position], (*each.path, key)) != text
            ]
            if writes:
                changes.append(Change({each: wish.values}, self._writer(writes)))
        return changes

    def _spot(self, declared: Declared, keys: KeyPath, *, removes: bool) -> _Spot | None:
        """None where it takes a patch of ours."""
        path = (*declared.path, *keys)
        setter = self._trace.setter(declared.position, path)
        candidates = self._trace.holders(declared.position, path)[-1:]
        if setter:
            # A later patch of this container's resources is where a person would override a base.
            later = [each for each in candidates if each[0].rank > setter.rank]
            candidates = [(setter, ()), *later]
        elif at(self._objects[declared.position], path) is not None:
            return None  # a chart, a remote base or a transformer sets it
        for site, rest in candidates:
            if self._is_editable(site) and not (removes and not rest and site.is_whole_operation):
                return _Spot(site.part.file, (site.document, (*site.path, *rest)), site.merges)
        return None

    def _is_editable(self, site: Site) -> bool:
        """What reaches several objects is overridden for each, where that is possible."""
        if self._trace.reaches_several(site) and not site.part.beats_patches:
            return False
        file = site.part.file  # in our own merge patch, containers are found by name, since its lists may be rewritten
        return site.addressable and file != self._merge_file and not self._tree.protection(file)

    def _writer(self, writes: Sequence[tuple[Declared, KeyPath, _Spot | None, str | None]]) -> Callable[[Tree], Tree]:
        in_files: dict[Path, dict[Address, Any]] = defaultdict(dict)
        patched: dict[Declared, dict[KeyPath, str | None]] = defaultdict(dict)
        for declared, keys, spot, text in writes:
            if spot:
                in_files[spot.file][spot.address] = yamltext.NULL if text is None and spot.merges else text
            else:
                patched[declared][keys] = text
        steps = [partial(set_in_file, file, values) for file, values in in_files.items()]
        for each, values in patched.items():
            patch = Patch(self._objects[each.position], self._trace.naming(each.position), each.path, values)
            steps.append(partial(self._patcher.add, patch))
        return partial(_in_turn, steps)


def _in_turn(steps: Sequence[Callable[[Tree], Tree]], tree: Tree) -> Tree:
    for step in steps:
        tree = step(tree)
    return tree

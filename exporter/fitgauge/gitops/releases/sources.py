"""A file of manifests or an overlay, as it is deployed by what points at it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Change, Place, Proposal, Wish
from fitgauge.gitops.deployers.kustomize import Overlay, apply_patches
from fitgauge.gitops.deployers.kustomize.contents import fields_of
from fitgauge.gitops.paths import real
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.readers import Reader
from fitgauge.gitops.releases.pointers import Pointer
from fitgauge.gitops.releases.shapes import with_value
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import Declared, Field, amounts_in, declared_in
from fitgauge.manifests.objects import Object, identity_of, list_at, text_at
from fitgauge.yamltext import at, dump_quoted


class Source:
    """A Deployable. Its edits are those of the files, and are proven with the pointer's overrides applied."""

    def __init__(self, files: Manifests | Overlay, pointer: Pointer | None = None) -> None:
        self.files, self.pointer = files, pointer
        self._rendered: list[tuple[Mapping[Path, str], list[Object] | CannotEditError]] = []

    @property
    def file(self) -> Path:
        return self.files.file

    @property
    def holdups(self) -> tuple[str, ...]:
        return self.pointer.holdups if self.pointer else ()

    def objects(self, tree: Tree) -> list[Object]:
        """As `render`, remembered, since each layer of each release in it asks."""
        objects = next((objects for edited, objects in self._rendered if edited == tree.edited), None)
        if objects is None:
            try:
                objects = self.render(tree)
            except CannotEditError as error:
                objects = error
            self._rendered = [(tree.edited, objects), *self._rendered[:3]]
        if isinstance(objects, CannotEditError):
            raise objects
        return objects

    def all_files(self, tree: Tree) -> set[Path]:
        return {self.file, *(() if isinstance(self.files, Manifests) else self.files.all_files(tree))}

    def kustomization(self, tree: Tree) -> dict[str, Any]:
        return {} if isinstance(self.files, Manifests) else fields_of(tree, self.file)

    def render(self, tree: Tree) -> list[Object]:
        if self.pointer is None:
            return self.files.render(tree)
        overrides = self.pointer.overrides
        if isinstance(self.files, Manifests):
            objects = self.files.render(tree)
            if objects and overrides.keys() - {"namespace"}:
                objects = apply_patches(tree, objects, overrides)
            elif overrides:
                objects = [with_value(each, ("metadata", "namespace"), overrides["namespace"]) for each in objects]
        else:
            objects = self.files.render(self._overridden(tree, overrides) if overrides else tree)
        return [
            each if identity_of(each).namespace else with_value(each, ("metadata", "namespace"), self.pointer.namespace)
            for each in objects
        ]

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        if self.pointer is None:
            return self.files.propose(tree, objects, declared, wishes)
        own_objects = self.files.render(tree)
        own = self._as_in_files(tree, own_objects, declared)
        reason = f"{self.pointer.by} overrides what the files say; set it in its patches"
        refused = {
            each: reason
            for each, wish in wishes.items()
            if each not in own or any(field.of(each.amounts) != field.of(own[each].amounts) for field in wish.values)
        }
        own_wishes = {own[each]: wish for each, wish in wishes.items() if each not in refused}
        proposal = self.files.propose(tree, own_objects, list(own.values()), own_wishes)
        deployed = {in_files: each for each, in_files in own.items()}
        changes = [
            Change({deployed[each]: values for each, values in change.expected.items()}, change.apply)
            for change in proposal.changes
        ]
        refused |= dict.fromkeys(self._pinned(tree, changes), reason)
        changes = [each for each in changes if not each.expected.keys() & refused.keys()]
        return Proposal(changes, refused | {deployed[each]: why for each, why in proposal.refused.items()})

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        if self.pointer is None:
            return self.files.locate(tree, declared, field)
        own = self._as_in_files(tree, self.files.render(tree), [declared])
        return self.files.locate(tree, own[declared], field) if own else Place(self.file, 1)

    def name_before_affixes(self, tree: Tree, name: str) -> str:
        """The name that the kustomization's own patches see."""
        fields = self.kustomization(tree) | (self.pointer.overrides if self.pointer else {})
        return name.removeprefix(text_at(fields, "namePrefix")).removesuffix(text_at(fields, "nameSuffix"))

    def _pinned(self, tree: Tree, changes: Sequence[Change]) -> list[Declared]:
        """Those that the pointer's patches hold at what the files say now. The proof would not name the cause."""
        if not changes or not self.pointer or not self.pointer.overrides.keys() & {"patches", "components"}:
            return []
        try:
            for change in changes:
                tree = change.apply(tree)
            objects = self.render(tree)
        except CannotEditError:
            return []  # the proof finds which change it was
        return [
            each
            for change in changes
            for each, values in change.expected.items()
            if not each.annotated
            and any(it.of(amounts_in(at(objects, (each.position, *each.path)))) == it.of(each.amounts) for it in values)
        ]

    def _overridden(self, tree: Tree, overrides: dict[str, Any]) -> Tree:
        """Argo CD and Flux both write their fields into the kustomization, so patches still see the first names."""
        fields = self.kustomization(tree)
        for key, value in overrides.items():
            fields = {**fields, key: list_at(fields, key) + value if isinstance(value, list) else value}
        return tree.as_if({real(self.file): dump_quoted([fields])})

    def _as_in_files(self, tree: Tree, objects: list[Object], declared: Sequence[Declared]) -> dict[Declared, Declared]:
        """Each container before the overrides, which may have renamed its object and reordered its pod."""
        prefix, suffix = (text_at(self.kustomization(tree), key) for key in ("namePrefix", "nameSuffix"))
        identities = list(map(identity_of, objects))
        paths = {(each.position, each.container): each.path for each in declared_in(objects) if not each.by_operator}
        own = {}
        for each in declared:
            name = prefix + self.name_before_affixes(tree, each.owner.name) + suffix
            names = (name, each.owner.name) if name != each.owner.name else (name,)
            same = [
                i for one in names for i, it in enumerate(identities) if (it.kind, it.name) == (each.owner.kind, one)
            ]
            same = [i for i in same if identities[i].namespace == each.owner.namespace] or same
            if same and (each.by_operator or (same[0], each.container) in paths):
                path = paths.get((same[0], each.container), each.path)
                amounts = each.amounts if each.annotated else amounts_in(at(objects[same[0]], path))
                own[each] = each._replace(owner=identities[same[0]], position=same[0], path=path, amounts=amounts)
        return own


def as_deployed(tree: Tree, written: Source, pointers: Sequence[Pointer]) -> list[Source]:
    """One for each way in which it is deployed."""
    ways: list[Pointer] = []
    for pointer in pointers or _from_above(tree, written.file):
        # Argo CD runs kustomize only where there is a kustomization.
        is_plain = isinstance(written.files, Manifests) and pointers and not pointer.is_flux
        way = pointer._replace(overrides={}) if is_plain else pointer
        if not any(way.effects == each.effects for each in ways):
            ways.append(way)
    return [Source(written.files, each) if any(each.effects) or each.holdups else written for each in ways] or [written]


def _from_above(tree: Tree, file: Path) -> list[Pointer]:
    """Where the path is a part of one overlay, that overlay says which workloads it becomes."""
    readers = tree.checkout.readers
    route = readers.only_route(file)
    if any(each.renames for each in route):
        readers.add(file, Reader(file.parent, "what has these names"))
    moving = [each for each in route if each.namespace and "${" not in each.namespace]
    return [
        Pointer(readers.name_of(each), file.parent, False, "", {"namespace": each.namespace}, {}, ())
        for each in moving[-1:]
    ]

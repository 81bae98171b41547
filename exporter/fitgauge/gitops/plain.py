"""A file of manifests that is deployed as it is."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge import yamltext
from fitgauge.gitops.deployable import Change, Place, Proposal, Wish
from fitgauge.gitops.sharing import settle
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import FIELDS, Declared, Field
from fitgauge.manifests.objects import Object, objects_in
from fitgauge.yamltext import KeyPath

Address = tuple[int, KeyPath]  # a document, and a path in it


def objects_with_addresses(text: str) -> list[tuple[Object, Address]]:
    """Those in a List too. Documents that are no Kubernetes objects are passed over."""
    documents = enumerate(yamltext.load(text))
    return [(found, (number, path)) for number, document in documents for found, path in objects_in(document)]


def set_in_file(file: Path, values: Mapping[Address, Any], tree: Tree) -> Tree:
    text = tree.read(file)
    for document in {number for number, _ in values}:
        text = yamltext.set_values(
            text, document, {path: v for (number, path), v in values.items() if number == document}
        )
    return tree.with_text(file, text)


def changes_in_file(
    tree: Tree, file: Path, addresses: Mapping[Declared, Address], wishes: Mapping[Declared, Wish]
) -> list[Change]:
    """`addresses` lead to each container's `resources`, or to the annotations for a sidecar."""
    text, changes = tree.read(file), []
    places: dict[Declared, dict[Field, Hashable]] = {}
    address_of: dict[Hashable, Address] = {}
    documents = {addresses[each][0] for each, wish in wishes.items() if wish.values and each in addresses}
    for declared, (document, path) in addresses.items():
        if declared.annotated and declared in wishes and wishes[declared].annotations:
            annotations = {(document, (*path, key)): value for key, value in wishes[declared].annotations.items()}
            changes.append(Change({declared: wishes[declared].values}, partial(set_in_file, file, annotations)))
        elif not declared.annotated and document in documents:
            places[declared] = {field: (document, yamltext.origin(text, document, (*path, *field))) for field in FIELDS}
            address_of |= {place: (document, (*path, *field)) for field, place in places[declared].items()}
    for shared in settle(places, wishes):
        values = {address_of[place]: field.text(value) for place, (field, value) in shared.values.items()}
        changes.append(Change(shared.expected, partial(set_in_file, file, values)))
    return changes


@dataclass(frozen=True)
class Manifests:
    file: Path
    holdups: tuple[str, ...] = ()

    def render(self, tree: Tree) -> list[Object]:
        return [each for each, _ in objects_with_addresses(tree.read(self.file))]

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        return Proposal(changes_in_file(tree, self.file, self._addresses(tree, declared), wishes))

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        document, path = self._addresses(tree, [declared])[declared]
        return Place(self.file, yamltext.line_of(tree.read(self.file), document, (*path, *field)))

    def _addresses(self, tree: Tree, declared: Sequence[Declared]) -> dict[Declared, Address]:
        starts = [address for _, address in objects_with_addresses(tree.read(self.file))]
        return {each: (starts[each.position][0], (*starts[each.position][1], *each.path)) for each in declared}

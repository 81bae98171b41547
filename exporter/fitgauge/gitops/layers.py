"""A Helm release's values come in layers: files, and parts of an Application or a HelmRelease."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.tree import Tree
from fitgauge.yamltext import KeyPath


class Layer(Protocol):
    """Its methods may raise CannotEditError."""

    @property
    def obstacle(self) -> str:
        """Why it must not be changed; empty if it may."""

    @property
    def takes_new_keys(self) -> bool:
        """False for one, such as a list of parameters, in which only what it has is changed."""

    def read(self, tree: Tree) -> dict[str, Any]:
        """As a values file would have them, with the nulls that delete a default."""

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """As `yamltext.set_values`."""

    def locate(self, tree: Tree, path: KeyPath) -> Place: ...

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        """The same for keys that an anchor ties together."""


@dataclass(frozen=True)
class MappingLayer:
    """A mapping in a file: the whole of a values file, or at `path` in a document, which may go INSIDE a string."""

    file: Path
    document: int = 0
    path: KeyPath = ()
    obstacle: str = ""
    takes_new_keys: bool = True

    def read(self, tree: Tree) -> dict[str, Any]:
        values = yamltext.value_at(tree.read(self.file), self.document, self.path) or {}
        if not isinstance(values, dict):
            raise CannotEditError(f"the values in {tree.shown(self.file)} are not a mapping")
        return values

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        inside = {(*self.path, *path): value for path, value in values.items()}
        return tree.with_text(self.file, yamltext.set_values(tree.read(self.file), self.document, inside))

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        return Place(self.file, yamltext.line_of(tree.read(self.file), self.document, (*self.path, *path)))

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        return yamltext.origin(tree.read(self.file), self.document, (*self.path, *path))

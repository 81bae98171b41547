"""Where YAML data is kept, so that it can be changed by path: in one file, or spread over those of an overlay."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fitgauge import yamltext
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.pins import comment_on, has_comment_near, pinned_lines
from fitgauge.gitops.tree import Tree
from fitgauge.yamltext import INSIDE, NULL, KeyPath, at


class Location(Protocol):
    """Its methods may raise CannotEditError. A path may go INSIDE a string."""

    def read(self, tree: Tree, path: KeyPath) -> Any: ...

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """As `yamltext.set_values`."""

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        """Where that value is set, or else the nearest place to it."""

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        """The same for paths that an anchor ties together."""

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        """Why nothing under that path can be changed; empty if it can."""


class InFile(NamedTuple):
    file: Path
    document: int = 0
    start: KeyPath = ()

    def below(self, *keys: str | int) -> "InFile":
        return self._replace(start=(*self.start, *keys))

    def read(self, tree: Tree, path: KeyPath = ()) -> Any:
        return yamltext.value_at(tree.read(self.file), self.document, (*self.start, *path))

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        inside = {(*self.start, *path): value for path, value in values.items()}
        return tree.with_text(self.file, yamltext.set_values(tree.read(self.file), self.document, inside))

    def locate(self, tree: Tree, path: KeyPath = ()) -> Place:
        text, where = tree.read(self.file), (self.document, (*self.start, *path))
        line, pinned = yamltext.line_of(text, *where), pinned_lines(text)
        is_commented = has_comment_near(text, line) and isinstance(self.read(tree, path), str | int | float)
        comment = comment_on(text, line) if is_commented else None
        is_pinned = bool(pinned) and not pinned.isdisjoint(lines_over(text, *where))
        return Place(self.file, line, comment, is_pinned)

    def origin(self, tree: Tree, path: KeyPath = ()) -> Hashable:
        return self.file, yamltext.origin(tree.read(self.file), self.document, (*self.start, *path))

    def obstacle(self, tree: Tree, path: KeyPath = ()) -> str:
        return tree.protection(self.file)


def lines_over(text: str, document: int, path: KeyPath) -> list[int]:
    """Those on which a pin holds this value. It may be absent, and is then held by a block that it would be in."""
    top = max((at + 1 for at, key in enumerate(path) if key == INSIDE), default=0)
    around = yamltext.value_at(text, document, path[:top])
    if isinstance(around, dict) and path[top:] and path[top] not in around:
        # The line of the whole is that of its first key, whose pin is that key's own.
        path = path[: top - 1] if top else ("kind",)
        if not top and "kind" not in around:
            return []
    return [yamltext.line_of(text, document, path), *yamltext.alias_lines(text, document, path)]


def value_in(found: Any, path: KeyPath) -> Any:
    """As `at`, for a path that may go INSIDE a string."""
    if INSIDE not in path:
        return at(found, path)
    text = at(found, path[: path.index(INSIDE)])
    return yamltext.value_at(text, 0, path[path.index(INSIDE) + 1 :]) if isinstance(text, str) else None


def as_read(value: Any) -> Any:
    """What a value that was written reads as afterwards."""
    if isinstance(value, dict):
        return {key: as_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_read(item) for item in value]
    return None if value is NULL else value

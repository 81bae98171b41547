"""Values in the manner of `helm --set`: an Application's parameters, a helmfile's `set`, and Flux's `targetPath`."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.helm.layers import Layer
from fitgauge.gitops.locations import as_read
from fitgauge.gitops.tree import Tree
from fitgauge.yamltext import KeyPath, at, merged, walk, with_value

_MAX_INDEX = 65_536  # Helm's
_PART = re.compile(r"((?:\\.|[^\\.\[])+)((?:\[[0-9]{1,9}\])*)(?:\.|\Z)")


class Assignment(NamedTuple):
    path: KeyPath
    value: Any
    written: Layer  # leads to its text


def parse_name(name: str) -> KeyPath:
    path: list[str | int] = []
    position = 0
    while position < len(name) or not path:
        part = _PART.match(name, position)
        indexes = [int(each) for each in re.findall("[0-9]+", part[2])] if part else []
        if part is None or any(each > _MAX_INDEX for each in indexes):
            raise CannotEditError("a parameter or a targetPath has no name that helm --set takes", name)
        path += [re.sub(r"\\(.)", r"\1", part[1]), *indexes]
        position = part.end()
    return tuple(path)


def parse_value(text: str, as_string: bool = False) -> Any:
    if text.startswith("{") and text.endswith("}"):
        return [_scalar(each, as_string) for each in re.split(r"(?<!\\),", text[1:-1])]
    return _scalar(text, as_string)


def _scalar(text: str, as_string: bool) -> Any:
    words = {"true": True, "false": False, "null": None}
    if not as_string and text.lower() in words:
        return words[text.lower()]
    if not as_string and re.fullmatch(r"0|[-+]?[1-9][0-9]{0,17}", text):
        return int(text)
    return re.sub(r"\\(.)", r"\1", text)


@dataclass(frozen=True)
class SetFlags:
    """A Location. An index goes into the list that the layers below have, so that list is read from here whole."""

    assignments: Callable[[Tree], list[Assignment]]
    below: Sequence[Layer]
    add: Callable[[Tree, KeyPath, str], Tree] | None = None

    def read(self, tree: Tree, path: KeyPath = ()) -> Any:
        values: dict[str, Any] = {}
        for each in self.assignments(tree):
            if (listed := _first_list(each.path)) and at(values, listed) is None:
                lower = reduce(merged, (layer.read(tree) for layer in self.below), dict[str, Any]())
                values = with_value(values, listed, at(lower, listed))
            values = with_value(values, each.path, each.value)
        return at(values, path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        now = self.read(tree)
        for path, value in (part for start, whole in values.items() for part in walk(whole, start)):
            is_leaf = not (value and isinstance(value, dict | list))
            if is_leaf and at(now, path) != as_read(value):
                tree = self._set(tree, path, value)
        return tree

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        assignments = self.assignments(tree)
        exact = [each for each in assignments if each.path == path]
        if not exact and (layer := self._list_owner(tree, path)):
            return layer.locate(tree, path)
        place = [*self.below, *(each.written for each in exact or assignments)][-1].locate(tree, ())
        return place if exact else Place(place.file, place.line)

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        own = [each for each in self.assignments(tree) if each.path == path]
        return own[-1].written.origin(tree, ()) if own else (self.assignments, path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        return ""  # each assignment has its own

    def _set(self, tree: Tree, path: KeyPath, value: Any) -> Tree:
        text = "null" if as_read(value) is None else str(value)
        if own := [each for each in self.assignments(tree) if each.path == path]:
            return own[-1].written.write(tree, {(): text})
        if (layer := self._list_owner(tree, path)) and not layer.obstacle(tree):
            return layer.write(tree, {path: value})
        if self.add is None:
            raise CannotEditError(f"a targetPath decides {'.'.join(map(str, path))}; add an entry for it to valuesFrom")
        return self.add(tree, path, text)

    def _list_owner(self, tree: Tree, path: KeyPath) -> Layer | None:
        """The layer below whose list has the item that this path goes into."""
        if listed := _first_list(path):
            for layer in reversed(self.below):
                if at(values := layer.read(tree), listed) is not None:
                    return layer if at(values, path[: len(listed) + 1]) is not None else None
        return None


def name_of(path: KeyPath) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else "." + re.sub(r"([\\.\[,=])", r"\\\1", key) for key in path)
    return "".join(parts).removeprefix(".")


def _first_list(path: KeyPath) -> KeyPath:
    return next((path[:end] for end, key in enumerate(path) if isinstance(key, int)), ())

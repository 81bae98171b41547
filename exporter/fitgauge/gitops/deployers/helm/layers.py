"""A release's layers of values over the chart's defaults: which one wins for a key, and where a key is written."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.helm.values import ABSENT, get, overlaid, whole
from fitgauge.gitops.locations import Location
from fitgauge.gitops.tree import Tree
from fitgauge.yamltext import INSIDE, NULL, KeyPath, merged, with_value


def dotted(path: KeyPath) -> str:
    return ".".join(str(key) for key in path if key != INSIDE)


@dataclass(frozen=True)
class Layer:
    """A values file, or what lies at `path` in a file or an object. It has the nulls that delete a default."""

    location: Location
    path: KeyPath = ()
    forbidden: str = ""  # why it must not be changed, even where its location could be
    takes_new_keys: bool = True  # false where only what it has is changed, as in a list of parameters
    is_last_resort: bool = False  # it takes new keys only if the layer below can't

    def obstacle(self, tree: Tree, path: KeyPath = ()) -> str:
        return self.forbidden or self.location.obstacle(tree, (*self.path, *path))

    def below(self, *keys: str | int) -> "Layer":
        return replace(self, path=(*self.path, *keys))

    def read(self, tree: Tree) -> dict[str, Any]:
        values = self.location.read(tree, self.path) or {}
        if not isinstance(values, dict):
            raise CannotEditError(f"the values in {tree.shown(self.locate(tree, ()).file)} are not a mapping")
        return values

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        if obstacle := self.obstacle(tree):
            raise CannotEditError(obstacle)
        after = self.location.write(tree, {(*self.path, *path): value for path, value in values.items()})
        # The proof renders only this release, and another one's values may lie beside these.
        own = self.path[: self.path.index(INSIDE)] if INSIDE in self.path else self.path
        if own and self._around(tree, own) != self._around(after, own):
            raise CannotEditError(f"an anchor ties {dotted(self.path)} to something else, which would change too")
        return after

    def _around(self, tree: Tree, path: KeyPath) -> Any:
        return with_value(self.location.read(tree, ()), path, None)

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        return self.location.locate(tree, (*self.path, *path))

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        return self.location.origin(tree, (*self.path, *path))


class Stack:
    """As they are in one tree. In the values to write, None removes a key."""

    def __init__(self, tree: Tree, layers: Sequence[Layer], defaults: dict[str, Any]) -> None:
        self._tree, self._layers, self._defaults = tree, layers, defaults
        self._values = [layer.read(tree) for layer in layers]
        self.given: dict[str, Any] = reduce(merged, self._values, {})
        self.in_effect = merged(defaults, self.given)

    def given_with(self, values: Mapping[KeyPath, Any]) -> dict[str, Any]:
        """What helm would get if these were written."""
        spelled = {path: self._removal(path, []) if value is None else value for path, value in values.items()}
        return overlaid(self.given, self.in_effect, spelled)

    def written(self, values: Mapping[KeyPath, Any]) -> Tree:
        by_layer: dict[int, dict[KeyPath, Any]] = defaultdict(dict)
        for path, value in values.items():
            if value is None and get(self.in_effect, path) in (ABSENT, None):
                continue
            number = self._target(path)
            spelled = self._removal(path, self._values[:number]) if value is None else value
            by_layer[number][path] = spelled
        tree = self._tree
        for number, own in by_layer.items():
            changed = overlaid(self._values[number], self.in_effect, own)
            restated = {path for path in own if self._must_restate(number, path)}
            writes = {path: value for path, value in own.items() if path not in restated}
            writes |= {whole(path): get(changed, whole(path)) for path in own if path in restated}
            tree = self._layers[number].write(tree, writes)
        return tree

    def origin(self, path: KeyPath) -> Hashable:
        """The same for keys that an anchor ties together."""
        return self.place(path) or path

    def place(self, path: KeyPath) -> Hashable:
        """Where it would be written, and None if nowhere."""
        try:
            number = self._target(path)
        except CannotEditError:
            return None
        layer = self._layers[number]
        if self._must_restate(number, path):
            return layer.origin(self._tree, whole(path)), path
        return layer.origin(self._tree, path)

    def locate(self, path: KeyPath) -> Place:
        number, value = self._winner(path), get(self.in_effect, path)
        place = self._layers[self._target(path) if number is None else number].locate(self._tree, path)
        # An earlier edit may have restated a pinned value, along with its list. And a block holds what it lacks.
        for layer, own in zip(self._layers, self._values, strict=True) if self._tree.with_pins else ():
            with suppress(CannotEditError):
                if get(own, path) in (value, ABSENT):
                    place = place.heeding(layer.locate(self._tree, path))
        return place

    def _winner(self, path: KeyPath) -> int | None:
        """The highest layer that sets the key, or replaces something above it, as a null does."""
        for number in reversed(range(len(self._layers))):
            on_the_way = [get(self._values[number], path[:length]) for length in range(1, len(whole(path)) + 1)]
            if on_the_way[-1] is not ABSENT or any(
                each is not ABSENT and not isinstance(each, dict) for each in on_the_way
            ):
                return number
        return None

    def _target(self, path: KeyPath) -> int:
        winner = self._winner(path)
        above = reversed(range(0 if winner is None else winner + 1, len(self._layers)))
        choices = [number for number in above if self._takes_new_keys(number)]
        if winner is not None:
            choices.insert(0, winner)
        for number in choices:
            if not self._layers[number].obstacle(self._tree, path):
                return number
        if not choices:
            raise CannotEditError(f"there are no values to which {dotted(path)} could be added")
        obstacles = dict.fromkeys(self._layers[number].obstacle(self._tree, path) for number in choices)
        raise CannotEditError(f"{dotted(path)} can't be set: {'; and '.join(obstacles)}")

    def _takes_new_keys(self, number: int) -> bool:
        layer = self._layers[number]
        gives_way = layer.is_last_resort and number > 0 and not self._layers[number - 1].obstacle(self._tree)
        return layer.takes_new_keys and not gives_way

    def _must_restate(self, number: int, path: KeyPath) -> bool:
        """A list or a string that the layer lacks is written whole, as is a string that is YAML only once filled in."""
        holder = get(self._values[number], whole(path))
        if INSIDE in path and "{{" in str(get(self._values[number], path[: path.index(INSIDE)])):
            return True
        return path != whole(path) and holder is ABSENT

    def _removal(self, path: KeyPath, lower: Sequence[dict[str, Any]]) -> Any:
        """Only a null keeps a value from further down from coming back."""
        comes_back = any(get(each, path) not in (ABSENT, None) for each in (self._defaults, *lower))
        return NULL if comes_back and path == whole(path) else None

"""The Applications that a chart or an ApplicationSet makes. They are changed through their template's inputs."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.helm.layers import Layer, dotted
from fitgauge.gitops.deployers.helm.marking import Site, Sites, find_sites, opened
from fitgauge.gitops.locations import Location, as_read, value_in
from fitgauge.gitops.source import Parts, Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_and_name
from fitgauge.yamltext import INSIDE, KeyPath, at, walk, with_value

_opened = lru_cache(maxsize=64)(opened)


@dataclass(eq=False, kw_only=True)
class Templated(Source):
    is_templated: ClassVar[bool] = True
    maker: str  # the set or the chart, in messages
    inputs: Sequence[Layer]  # where they are merged, in rising precedence
    files: Sequence[Path]
    expand: Callable[[Tree, list[Any]], list[Object]]  # from what the inputs hold
    may_mark: Callable[[int, KeyPath], bool] = field(default=lambda number, path: True)
    names: Callable[[], Sequence[str]] = tuple  # of keys that the template looks for
    are_merged: bool = False
    for_all: Callable[[KeyPath], bool] = field(default=lambda path: False)
    is_fixed: Callable[[Site], bool] = field(default=lambda site: False)  # it is for objects that are yet to come too

    def build(self, tree: Tree) -> list[Object]:
        return self.expand(tree, self._held(tree))

    def parts(self, tree: Tree) -> Parts:
        return Parts(self.files)

    def written_at(self, tree: Tree, position: int, *, of_containers: bool) -> Location:
        return _ThroughInputs(self, position)

    def value(self, found: Object, path: KeyPath) -> Any:
        return _value(found, path)

    def is_for_all(self, path: KeyPath) -> bool:
        return self.for_all(path)

    def sites(self, tree: Tree) -> list[Sites]:
        """Edits move nothing that was there, so one probe of the unedited files serves all."""
        tree = tree.unedited

        def find() -> list[Sites]:
            def expand(held: list[Any]) -> list[Object]:
                return self.expand(tree, held)

            return find_sites(self._held(tree), self.written(tree), expand, self.may_mark, self.names())

        return tree.checkout.once(("sites", self), find)

    def _held(self, tree: Tree) -> list[Any]:
        return [each.location.read(tree, each.path) or {} for each in self.inputs]

    def _written(self, tree: Tree) -> list[Object]:
        is_as_before = tree is not tree.unedited and not self.is_touched(tree)
        return self.written(tree.unedited) if is_as_before else self.build(tree)


class _Target(NamedTuple):
    layer: Layer
    site: Site
    start: KeyPath  # in the object, of what the site becomes
    rest: KeyPath

    @property
    def path(self) -> KeyPath:
        return (*self.site.path, *self.rest)

    def obstacle(self, tree: Tree) -> str:
        return self.layer.obstacle(tree, self.path)

    def is_set(self, tree: Tree) -> bool:
        with suppress(CannotEditError):  # a string that is YAML only once it is rendered
            return self.layer.location.read(tree, (*self.layer.path, *self.path)) is not None
        return False


@dataclass(frozen=True)
class _ThroughInputs:
    """The Location of one object."""

    source: Templated
    position: int

    def read(self, tree: Tree, path: KeyPath) -> Any:
        return _value(self.source.written(tree)[self.position], path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """Whether a template merges an element's key with the one for all, or replaces that, shows in the result."""
        targets = {path: self._target(tree, path) for path in values}
        before = self.source.written(tree)[self.position]
        wanted = _with_strings_opened(before, list(values))
        for path, value in values.items():
            wanted = with_value(wanted, path, as_read(value))
        failure = CannotEditError(f"{self.source.maker} does not pass {dotted(next(iter(values)))} on as it is set")
        for restates in (False, True):
            by_layer: dict[Layer, dict[KeyPath, Any]] = {}
            for path, (layer, site, start, rest) in targets.items():
                key = rest[:1] if restates else rest
                value = _without_nulls(at(wanted, (*start, *key))) if key != rest else values[path]
                by_layer.setdefault(layer, {})[(*site.path, *key)] = value
            after = tree
            try:
                for layer, own in by_layer.items():
                    after = layer.write(after, own)
                found = at(self.source.written(after), (self.position,))
            except CannotEditError as error:
                failure = error
                continue
            if _leaves(_with_strings_opened(found, list(values))) == _leaves(wanted):
                return after
        raise failure

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        targets, controller = self._targets(tree, path), self.source.controller
        setting = [each for each in targets if each.is_set(tree)][:1]
        places = [each.layer.locate(tree, each.path) for each in (*targets[:1], *setting)] or [self._home(tree)]
        if tree.with_pins and controller and controller.is_set and controller.by:
            with suppress(CannotEditError):
                places.append(controller.by.locate(tree, ("spec", "template", *path)))
        return places[0].heeding(*places[1:])

    def _home(self, tree: Tree) -> Place:
        with suppress(CannotEditError, IndexError):
            return Place(*self.source.inputs[0].locate(tree, ())[:2])
        return Place(self.source.file, 1)

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        target = next(self._usable(tree, self._targets(tree, path)), None)
        return target.layer.origin(tree, target.path) if target else (self, path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        sites = self.source.sites(tree)[self.position]
        below = [
            _Target(self.source.inputs[site.input], site, start, ())
            for start in sites
            if start[: len(path)] == path
            for site in sites[start]
        ]
        targets = self._targets(tree, path) + below
        return "" if any(self._usable(tree, targets)) else self._why_not(tree, targets)

    def _target(self, tree: Tree, path: KeyPath) -> _Target:
        targets = self._targets(tree, path)
        for target in self._usable(tree, targets):
            return target
        raise CannotEditError(self._why_not(tree, targets))

    def _targets(self, tree: Tree, path: KeyPath) -> list[_Target]:
        """The object's own first; of those, where it is set, and then the nearest."""
        sites, inputs, found = self.source.sites(tree)[self.position], self.source.inputs, []
        for depth in range(len(path), -1, -1):
            for site in reversed(sites.get(path[:depth], ())):
                if depth == len(path) or not site.is_amount:
                    found.append(_Target(inputs[site.input], site, path[:depth], path[depth:]))
        found.sort(key=lambda each: (not each.site.is_own, not each.is_set(tree.unedited)))
        # A layer above can override a key, but would have to copy a whole list of elements.
        overrides = [
            each._replace(layer=layer)
            for each in (found if self.source.are_merged else ())
            if all(isinstance(key, str) and key != INSIDE for key in each.site.path)
            for layer in inputs[each.site.input + 1 :]
            if layer.takes_new_keys
        ]
        return sorted(found + overrides, key=lambda each: not each.site.is_own)

    def _usable(self, tree: Tree, targets: list[_Target]) -> Iterator[_Target]:
        is_joint = bool(tree.measured)
        return (each for each in targets if self._may_take(each, is_joint=is_joint) and not each.obstacle(tree))

    def _may_take(self, target: _Target, *, is_joint: bool) -> bool:
        path = (*target.start, *target.rest)
        if self.source.for_all(path):
            return True
        return not self.source.is_fixed(target.site) and (target.site.is_own or (is_joint and "patches" not in path))

    def _why_not(self, tree: Tree, targets: list[_Target]) -> str:
        if own := [each for each in targets if self._may_take(each, is_joint=False)]:
            return own[0].obstacle(tree)
        name, file = kind_and_name(self.read(tree.unedited, ())), tree.shown(self._home(tree).file)
        return (
            f"{self.source.maker} ({file}) makes {name} from a template that has no place for this one's values alone; "
            "give each Application a value file or a parameter of its own"
        )


def _value(found: Any, path: KeyPath) -> Any:
    if INSIDE not in path:
        return value_in(found, path)
    text = at(found, path[: path.index(INSIDE)])
    return _value(_opened(text), path[path.index(INSIDE) + 1 :]) if isinstance(text, str) else None


def _with_strings_opened(found: Any, paths: list[KeyPath]) -> Any:
    """So that INSIDE is a key like any other."""
    for holder in {path[: path.index(INSIDE)] for path in paths if INSIDE in path}:
        found = with_value(found, holder, {INSIDE: _value(found, (*holder, INSIDE))})
    return found


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(item) for key, item in value.items() if item is not None}


def _leaves(found: Any) -> dict[KeyPath, str]:
    """As text, since a template may quote a number."""
    return {path: str(value) for path, value in walk(found) if not isinstance(value, dict | list | None)}

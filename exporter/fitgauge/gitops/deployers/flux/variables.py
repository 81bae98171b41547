"""A Kustomization's `postBuild` variables. Where a value is one, the variable is set, and the value stays as it is."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.flux.envsubst import substituted, variable_in
from fitgauge.gitops.deployers.flux.references import KUSTOMIZATION
from fitgauge.gitops.locations import Location, value_in
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at
from fitgauge.yamltext import INSIDE, KeyPath, at, walk

_VARIABLE = re.compile(r"(?<!\$)\$\{\w+")
_INLINE = ("spec", "postBuild", "substitute")


class PostBuild:
    """The `Variables` of one Kustomization. A Secret's values are never read, so its variables stay as they are."""

    def __init__(self, repository: Repository, kustomization: SourceObject) -> None:
        self._repository, self._kustomization = repository, kustomization
        self._found = lru_cache(maxsize=1)(self._find)

    def values(self, tree: Tree) -> Mapping[str, str]:
        values: dict[str, Any] = {}
        for each in filter(None, self._found(self._repository.progress)):
            found = each.written(tree)
            if found["kind"] == "Secret":
                values |= {name: f"${{{name}}}" for key in ("data", "stringData") for name in mapping_at(found, key)}
            else:
                values |= mapping_at(found, "data")
        values |= mapping_at(self._kustomization.read(tree), *_INLINE)
        return {name: "" if value is None else str(value).replace("\n", "") for name, value in values.items()}

    def substituted(self, tree: Tree, objects: list[Object]) -> list[Object]:
        if "${" not in repr(objects):
            return objects
        values = self.values(tree)
        return [substituted(each, values) for each in objects]

    def around(self, location: Location, written: Object) -> Location:
        return _WithVariables(location, written, self)

    def place_of(self, tree: Tree, name: str) -> tuple[SourceObject, KeyPath]:
        """The ConfigMap that decides it, if that can be changed for this one alone. Else inline, which beats all."""
        holder, path = self.definition_of(tree, name)
        if holder != self._kustomization:
            found = holder.written(tree)
            if "${" in str(at(found, path)) or holder.obstacle(tree, path) or self._reaches_others(tree, found, name):
                return self._kustomization, (*_INLINE, name)
        return holder, path

    def definition_of(self, tree: Tree, name: str) -> tuple[SourceObject, KeyPath]:
        is_inline = name in mapping_at(self._kustomization.read(tree), *_INLINE)
        for each in () if is_inline else reversed(self._found(self._repository.progress)):
            if each is None:
                break  # it may have the variable too
            found = each.written(tree)
            if found["kind"] == "ConfigMap" and at(found, ("data", name)) is not None:
                return each, ("data", name)
        return self._kustomization, (*_INLINE, name)

    def _reaches_others(self, tree: Tree, config_map: Object, name: str) -> bool:
        """In a joint edit, others' workloads may have the variable: they are proven too."""
        repository, own = self._repository, identity_of(config_map).name
        for other in repository.in_cluster(KUSTOMIZATION, self._kustomization.source):
            listed = other.read(tree.unedited, ("spec", "postBuild", "substituteFrom"))
            if (
                other != self._kustomization
                and isinstance(listed, list)
                and any(at(each, ("name",)) == own for each in listed)
            ):
                sources = repository.deployed_by(other)
                if not sources or (
                    not tree.measured and any(f"${{{name}" in repository.text_of(each) for each in sources)
                ):
                    return True
        return False

    def _find(self, progress: Hashable) -> list[SourceObject | None]:
        """What it substitutes from, in rising precedence. None for one that Git does not have for this cluster."""
        tree, found = self._repository.tree, []
        own = self._kustomization.read(tree)
        namespace = identity_of(own).namespace
        for entry in list_at(own, "spec", "postBuild", "substituteFrom"):
            kind, name = text_at(entry, "kind"), text_at(entry, "name")
            objects = {
                each: each.written(tree)
                for each in self._repository.in_cluster(("", kind), self._kustomization.source, name)
            }
            named = [
                each for each, it in objects.items() if not namespace or identity_of(it).namespace in ("", namespace)
            ]
            is_clear = kind in ("ConfigMap", "Secret") and len({repr(objects[each].get("data")) for each in named}) == 1
            found.append(named[-1] if is_clear else None)
        return found


class _WithVariables(NamedTuple):
    """A Location."""

    location: Location
    written: Object
    post_build: PostBuild

    def read(self, tree: Tree, path: KeyPath) -> Any:
        return self.location.read(tree, path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        plain = {}
        for path, value in values.items():
            if place := self._place(tree, path):
                if not isinstance(value, str | int | float):
                    raise CannotEditError(f"the variable {place[1][-1]} sets it, and an edit would have to remove that")
                if obstacle := place[0].obstacle(tree, place[1]):
                    raise CannotEditError(obstacle)
                tree = place[0].write(tree, {place[1]: str(value)})
            elif any(isinstance(each, str) and _VARIABLE.search(each) for each in self._on_the_way(path)):
                raise CannotEditError("it is put together from a variable; set that in the Kustomization's postBuild")
            elif any(each not in repr(self.written) for each in _VARIABLE.findall(repr(value))):
                raise CannotEditError("the edit would copy a ${...} to where Flux would take it for a variable")
            else:
                plain[path] = value
        return self.location.write(tree, plain) if plain else tree

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        if not (name := variable_in(self._as_written(path))):
            return self.location.locate(tree, path)
        holder, own = self.post_build.definition_of(tree, name)
        place = holder.locate(tree, own)
        with suppress(CannotEditError):
            return place.heeding(self.location.locate(tree, path))
        return place

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        holder, path = self._place(tree, path) or (self.location, path)
        return holder.origin(tree, path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        if place := self._place(tree, path):
            return place[0].obstacle(tree, place[1])
        obstacle = self.location.obstacle(tree, path)
        below = (self._place(tree, each) for each, _ in walk(self._as_written(path), path)) if obstacle else ()
        return "" if any(place and not place[0].obstacle(tree, place[1]) for place in below) else obstacle

    def _place(self, tree: Tree, path: KeyPath) -> tuple[SourceObject, KeyPath] | None:
        name = variable_in(self._as_written(path))
        return self.post_build.place_of(tree, name) if name else None

    def _as_written(self, path: KeyPath) -> Any:
        with suppress(CannotEditError):
            return value_in(self.written, path)
        return None

    def _on_the_way(self, path: KeyPath) -> list[Any]:
        """What a write would replace: the value, or a variable that stands for all of `resources`."""
        return [
            self._as_written(path),
            *(at(self.written, path[:end]) for end, key in enumerate(path) if key != INSIDE),
        ]

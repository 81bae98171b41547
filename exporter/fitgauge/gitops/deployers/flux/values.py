"""A HelmRelease's layers of values: `valuesFrom` in order, then `values`, then each `targetPath` that beats those.

A Secret is never read, so that nothing of it can reach a diff or a message.
"""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.flux.references import HELM_RELEASE, referred_to
from fitgauge.gitops.deployers.helm import Assignment, Layer, SetFlags
from fitgauge.gitops.deployers.helm.set_flags import parse_name, parse_value
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import kind_and_name, list_at, mapping_at, text_at
from fitgauge.yamltext import INSIDE, KeyPath, at, merged


def layers_of(repository: Repository, release: SourceObject) -> list[Layer]:
    tree = repository.tree
    spec = mapping_at(release.read(tree), "spec")
    layers: list[Layer] = []
    targeted: list[_Targeted] = []
    unknown = ""  # an earlier entry that can't be read
    for entry in list_at(spec, "valuesFrom"):
        name, target = f"{text_at(entry, 'kind')} {text_at(entry, 'name')}", text_at(entry, "targetPath")
        if config_map := _config_map(repository, release, entry):
            text = Layer(config_map, ("data", _key_of(entry)), _other_user(repository, release, config_map, entry))
            if not target:
                layers.append(_in_config_map(tree, config_map, text))
                continue
        elif not target or entry.get("optional"):
            layers = layers if target else [replace(each, forbidden=f"{name} may override it") for each in layers]
            unknown = name
            continue
        elif "resources" in target.lower():
            raise CannotEditError(f"{target} comes from {name}, which can't be read; set it there")
        else:
            text = Layer(release, ("spec", "valuesFrom"), f"{name} can't be read; set it there")
        targeted.append(own := _Targeted(parse_name(target), text, tuple(layers), not targeted, unknown))
        layers.append(Layer(SetFlags(own.assignments, own.earlier), takes_new_keys=False))
    gives_way = not mapping_at(spec, "values") and all(each.takes_new_keys for each in layers[-1:])
    layers.append(inline := Layer(release, ("spec", "values"), is_last_resort=gives_way))
    if targeted:
        layers.append(Layer(SetFlags(partial(_over_inline, targeted, inline), tuple(layers)), takes_new_keys=False))
    return layers


def _key_of(entry: Any) -> str:
    return text_at(entry, "valuesKey") or "values.yaml"


def _config_map(repository: Repository, release: SourceObject, entry: Any) -> SourceObject | None:
    if text_at(entry, "kind") != "ConfigMap":
        return None
    found = referred_to(repository, release, ("", "ConfigMap"), text_at(entry, "name"))
    is_readable = len(found) == 1 and isinstance(found[0].read(repository.tree, ("data", _key_of(entry))), str)
    return found[0] if is_readable else None


def _other_user(repository: Repository, release: SourceObject, config_map: SourceObject, entry: Any) -> str:
    name = text_at(entry, "name")
    for other in repository.all_of_kind(HELM_RELEASE, release.source):
        found = other.read(repository.tree)
        with suppress(CannotEditError):
            for each in list_at(found, "spec", "valuesFrom") if other != release else ():
                is_alike = text_at(each, "name") == name and _key_of(each) == _key_of(entry)
                if is_alike and _config_map(repository, other, each) == config_map:
                    return f"{kind_and_name(found)} uses ConfigMap {name} too"
    return ""


def _in_config_map(tree: Tree, config_map: SourceObject, text: Layer) -> Layer:
    """Or in the file that a configMapGenerator made it from."""
    key, content = text.path[-1], at(config_map.written(tree), text.path)
    generated = config_map.source.parts(tree).generated
    if files := [file for each, file in generated if each == key and tree.checkout.gist(file) == content]:
        several = f"several ConfigMaps have the text of {tree.shown(files[0])}" if len(files) > 1 else ""
        return Layer(_Generated(InFile(files[0]), text.below(INSIDE)), forbidden=text.forbidden or several)
    return text.below(INSIDE)


class _Generated(NamedTuple):
    """A Location. It is written in the file, and read from the ConfigMap, so the proof sees if that did not follow."""

    file: InFile
    rendered: Layer

    def read(self, tree: Tree, path: KeyPath) -> Any:
        return self.rendered.location.read(tree, (*self.rendered.path, *path))

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        plain = {path: value for path, value in values.items() if not self._is_variable(tree, path)}
        tree = self.file.write(tree, plain) if plain else tree
        variables = {(*self.rendered.path, *path): value for path, value in values.items() if path not in plain}
        return self.rendered.location.write(tree, variables) if variables else tree

    def _is_variable(self, tree: Tree, path: KeyPath) -> bool:
        return isinstance(text := self.file.read(tree, path), str) and "${" in text

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        place = self.file.locate(tree, path)
        return place.heeding(self.rendered.locate(tree, path)) if self._is_variable(tree, path) else place

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        return (self.rendered if self._is_variable(tree, path) else self.file).origin(tree, path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        return self.file.obstacle(tree)


class _Targeted(NamedTuple):
    """An entry with a `targetPath`."""

    path: KeyPath
    written: Layer
    earlier: tuple[Layer, ...]
    is_first: bool
    unknown: str

    def assignments(self, tree: Tree) -> list[Assignment]:
        text = self.written.location.read(tree, self.written.path)
        if not isinstance(text, str):
            value = "unknown"  # a chart may insist on having a password
        elif len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            value = text[1:-1]
        else:
            value = parse_value(text)
        return [Assignment(self.path, value, self.written)]

    def lands_in(self, tree: Tree, inline: dict[str, Any]) -> bool:
        """Flux merges the inline values in before each targetPath, and again at the end.

        A merge copies only the mappings that both sides have. What is set in any other mapping or list of the inline
        values changes those themselves, and so outlasts the last merge.
        """
        earlier = reduce(merged, (each.read(tree) for each in self.earlier), {} if self.is_first else inline)
        for end, key in enumerate(self.path[1:], 1):
            holder = at(inline, self.path[:end])
            if isinstance(holder, list):
                return isinstance(key, int) and key < len(holder)
            if isinstance(holder, dict) and not isinstance(at(earlier, self.path[:end]), dict):
                return True
        return False


def _over_inline(targeted: list[_Targeted], inline: Layer, tree: Tree) -> list[Assignment]:
    assignments, values = [], inline.read(tree)
    for each in targeted:
        if each.lands_in(tree, values):
            [own] = each.assignments(tree)
            if each.unknown and at(values, each.path) is not None:
                doubt = f"{each.unknown} decides whether its targetPath or its inline value counts; keep only one"
                own = own._replace(written=replace(own.written, forbidden=doubt))
            assignments.append(own)
    return assignments

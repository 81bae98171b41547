"""The sets of parameters that an ApplicationSet's generators yield.

A matrix runs its second generator once for each set of the first. So that this takes one run of helm and not
thousands, all works on `variants`: one generator, as it reads with each of those sets. There is a result for each.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.argocd.clusters import clusters_in, selected_clusters, selects
from fitgauge.gitops.deployers.argocd.templating import Parameters, Templates, as_go_prints
from fitgauge.gitops.globs import files_matching, folders_matching
from fitgauge.manifests.objects import Object, list_at, mapping_at, text_at, texts_at
from fitgauge.yamltext import at, load_leniently, merged, walk

MAX_APPLICATIONS = 5000  # of one set, and the sets of parameters of any generator in it
_KINDS = ("list", "clusters", "git", "matrix", "merge")
_ASKING = {
    "scmProvider": "a Git host",
    "pullRequest": "a Git host",
    "clusterDecisionResource": "the cluster",
    "plugin": "a service",
}
_Sets = list[Parameters]


class NoSecretsError(CannotEditError):
    """Git does not tell which clusters there are."""


def kinds_of(generator: Any) -> list[str]:
    for kind, asked in _ASKING.items():
        if at(generator, (kind,)) is not None:
            raise CannotEditError(f"its {kind} generator asks {asked}, so the repository can't tell its Applications")
    if not (kinds := [kind for kind in _KINDS if at(generator, (kind,)) is not None]):
        raise CannotEditError("one of its generators is of no kind that Argo CD has")
    return kinds


def check_count(count: int) -> None:
    if count > MAX_APPLICATIONS:
        raise CannotEditError(f"its generators yield more than the limit of {MAX_APPLICATIONS:,} Applications")


class Generators:
    def __init__(
        self,
        checkout: Checkout,
        templates: Templates,
        read: Callable[[Path], Any],
        secrets: Callable[[], Sequence[Object]],
    ) -> None:
        self._checkout, self._templates = checkout, templates
        self._read = cache(lambda name: read(checkout.resolve(name)))
        self._known_clusters = cache(lambda: clusters_in(secrets()))
        self.selected: list[Parameters] | None = None  # clusters that take the place of the Secrets and the selector

    def generate(self, kind: str, variants: list[Any], depth: int = 0) -> list[_Sets]:
        """`depth` is the number of generators that it is in."""
        specs = [mapping_at(each, kind) for each in variants]
        if kind in ("matrix", "merge"):
            if depth > 1:
                raise CannotEditError("its matrix and merge generators are nested deeper than Argo CD allows")
            results = self._matrix(specs, depth) if kind == "matrix" else self._merge(specs, depth)
        elif kind == "list":
            results = _collected(map(self._elements, specs))
        else:
            results = self._with_values(specs, self._git(specs) if kind == "git" else self._clusters(specs))
        if kind == "clusters" and specs[0].get("flatList"):
            results = [[{"clusters": sets}] for sets in results]
        selectors = [mapping_at(each, "selector") for each in variants]
        return [
            [each for each in sets if not selector or selects(selector, self._flat(each))]
            for selector, sets in zip(selectors, results, strict=True)
        ]

    def _children(self, variants: list[Any], depth: int) -> list[_Sets]:
        if not variants:
            return []
        kind, *others = kinds_of(variants[0])
        if others:
            raise CannotEditError("a generator in its matrix or merge is of more than one kind")
        return self.generate(kind, variants, depth + 1)

    def _matrix(self, specs: list[Any], depth: int) -> list[_Sets]:
        if len(list_at(specs[0], "generators")) != 2:
            raise CannotEditError("its matrix generator must have exactly two generators")
        firsts = self._children([at(spec, ("generators", 0)) for spec in specs], depth)
        pairs = [(at(spec, ("generators", 1)), each) for spec, sets in zip(specs, firsts, strict=True) for each in sets]
        for path, each in walk(at(specs[0], ("generators", 1))):  # before it is copied for each pair
            if path[-2:] == ("list", "elements") and isinstance(each, list):
                check_count(len(pairs) * len(each))
        # The controller puts no parameters into the selector that follows a generator.
        bare = [(second | {"selector": None} if isinstance(second, dict) else {}, each) for second, each in pairs]
        rendered = self._templates.render(bare, are_generators=True)
        variants = [new | {"selector": at(old, ("selector",))} for new, (old, _) in zip(rendered, pairs, strict=True)]
        seconds = iter(self._children(variants, depth))
        return [[self._combined(first, second) for first in sets for second in next(seconds)] for sets in firsts]

    def _combined(self, first: Parameters, second: Parameters) -> Parameters:
        self._templates.spend(len(first) + len(second))
        if self._templates.is_go:
            return dict(merged(second, first))
        result = {key: as_go_prints(value) for key, value in first.items()}
        for key, value in second.items():
            if result.setdefault(key, as_go_prints(value)) != as_go_prints(value):
                raise CannotEditError(f"the generators of its matrix give the parameter {key} different values")
        return result

    def _merge(self, specs: list[Any], depth: int) -> list[_Sets]:
        count = len(list_at(specs[0], "generators"))
        if count < 2 or not list_at(specs[0], "mergeKeys"):
            raise CannotEditError("its merge generator must have mergeKeys, and two generators or more")
        results: list[dict[str, Parameters]] = [{} for _ in specs]
        for index in range(count):
            children = self._children([at(spec, ("generators", index)) for spec in specs], depth)
            for spec, sets, result in zip(specs, children, results, strict=True):
                self._templates.spend(sum(map(len, sets)))
                for key, each in _by_keys(sets, texts_at(spec, "mergeKeys")).items():
                    if index == 0 or key in result:
                        result[key] = merged(result.get(key), each)
        return [list(result.values()) for result in results]

    def _elements(self, spec: Any) -> Iterator[Parameters]:
        for index in range(len(list_at(spec, "elements"))):
            element = mapping_at(spec, "elements", index)
            if not self._templates.is_go:
                values = {f"values.{key}": value for key, value in mapping_at(element, "values").items()}
                element = {key: value for key, value in element.items() if key != "values"} | values
                if wrong := [key for key, value in element.items() if not isinstance(value, str)]:
                    raise CannotEditError(f"{wrong[0]} in an element of its list must be text, without goTemplate")
            yield element
        try:
            listed = at(load_leniently(text_at(spec, "elementsYaml")), (0,))
        except CannotEditError as error:
            raise error.after("its elementsYaml: ") from None
        yield from _mappings([] if listed is None else listed, "its elementsYaml must be a list of mappings")

    def _clusters(self, specs: list[Any]) -> list[_Sets]:
        def parameters(cluster: Parameters) -> Parameters:
            named = {"nameNormalized": normalized(cluster["name"])} | cluster
            return named if self._templates.is_go else self._flat(named)

        if (selected := self.selected) is not None:
            return _collected(map(parameters, selected) for _ in specs)
        try:
            known = self._known_clusters()
        except CannotEditError as error:
            raise NoSecretsError(str(error), error.detail) from None
        return _collected(map(parameters, selected_clusters(known, mapping_at(spec, "selector"))) for spec in specs)

    def _git(self, specs: list[Any]) -> list[_Sets]:
        key = "directories" if list_at(specs[0], "directories") else "files"
        if not (patterns := _patterns(specs[0], key, excluded=False)):
            raise CannotEditError("its git generator names no directories or files")
        # Which globbing the controller has is not in the set. A pattern that only the new one can match tells.
        is_new = key == "files" and any(
            not self._matching(key, [each], False) and self._matching(key, [each], True)
            for spec in specs
            for each in _patterns(spec, key, excluded=False)
        )
        if not any(self._matching(key, _patterns(spec, key, excluded=False), is_new) for spec in specs):
            reason = f"its git generator's pattern {patterns[0]} matches nothing here; it may be another repository's"
            raise CannotEditError(reason)
        return _collected(self._paths(spec, key, is_new) for spec in specs)

    def _matching(self, key: str, patterns: list[str], is_new: bool) -> set[str]:
        if key == "files":
            return {name for each in patterns for name in files_matching(self._checkout, each, new_globbing=is_new)}
        return {name for each in patterns for name in folders_matching(self._checkout, each)}

    def _paths(self, spec: Any, key: str, is_new: bool) -> Iterator[Parameters]:
        wanted, unwanted = (self._matching(key, _patterns(spec, key, excluded=each), is_new) for each in (False, True))
        check_count(len(names := sorted(wanted - unwanted)))
        for name in names:
            if key == "directories":
                yield self._path_parameters(spec, name, {})
                continue
            folder, file = posixpath.split(name)
            path, content = self._path_parameters(spec, folder or ".", {"filename": file}), self._read(name)
            listed = [content or {}] if isinstance(content, dict | None) else content
            for each in _mappings(
                listed, f"{name}, which its git generator reads, must hold a mapping or a list of them"
            ):
                yield (each if self._templates.is_go else self._flat(each)) | path

    def _path_parameters(self, spec: Any, folder: str, names: dict[str, str]) -> Parameters:
        prefix, segments = text_at(spec, "pathParamPrefix"), folder.split("/")
        names = names | {"basename": segments[-1]}
        names |= {f"{key}Normalized": normalized(name) for key, name in names.items()}
        if self._templates.is_go:
            path = {"path": names | {"path": folder, "segments": segments}}
            return {prefix: path} if prefix else path
        start = f"{prefix}.path" if prefix else "path"
        flat = {f"{start}.{key}": name for key, name in names.items()}
        return flat | {start: folder} | {f"{start}[{index}]": each for index, each in enumerate(segments)}

    def _with_values(self, specs: list[Any], results: list[_Sets]) -> list[_Sets]:
        written = [{key: text_at(spec, "values", key) for key in mapping_at(spec, "values")} for spec in specs]
        jobs = [(values, each) for values, sets in zip(written, results, strict=True) for each in sets]
        rendered = iter(self._templates.render(jobs))

        def added(values: dict[str, str]) -> Parameters:
            return {"values": values} if self._templates.is_go and values else self._flat({"values": values})

        return [[each | added(next(rendered)) for each in sets] for sets in results]

    def _flat(self, parameters: Parameters) -> dict[str, str]:
        leaves = [(path, each) for path, each in walk(parameters) if not isinstance(each, dict | list)]
        self._templates.spend(len(leaves))
        return {".".join(map(str, path)): as_go_prints(each) for path, each in leaves}


def _collected(results: Iterable[Iterable[Parameters]]) -> list[_Sets]:
    """Counts as it goes, so that a matrix is refused before its product is made."""
    collected: list[_Sets] = []
    count = 0
    for sets in results:
        collected.append([])
        for each in sets:
            check_count(count := count + 1)
            collected[-1].append(each)
    return collected


def _by_keys(sets: _Sets, keys: list[str]) -> dict[str, Parameters]:
    """A key with dots is not a path, so under goTemplate it finds nothing."""
    found = {json.dumps([each.get(key) for key in keys], sort_keys=True): each for each in sets}
    if len(found) < len(sets):
        raise CannotEditError("a generator in its merge yields the same values of the mergeKeys twice")
    return found


def _patterns(spec: Any, key: str, *, excluded: bool) -> list[str]:
    return [text_at(each, "path") for each in list_at(spec, key) if bool(at(each, ("exclude",))) == excluded]


def _mappings(listed: Any, otherwise: str) -> _Sets:
    if not isinstance(listed, list) or not all(isinstance(each, dict | None) for each in listed):
        raise CannotEditError(otherwise)
    return [each or {} for each in listed]


def normalized(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")

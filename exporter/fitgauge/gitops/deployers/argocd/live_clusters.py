"""The clusters of a set's generators, worked out from the Applications that it has made.

    template:  name: '{{app}}-{{name}}'     live:  name: web-prod-east     so name is prod-east, or east

Each reading is tried on the set as Git has it, and counts if it gives that Application. Only fields that hold names are
read: a pull request could make its template carry anything else, such as a password in values, into a message.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError, without_credentials
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.argocd.expansion import Told, expand, template_of
from fitgauge.gitops.deployers.argocd.generators import kinds_of, normalized
from fitgauge.gitops.deployers.argocd.templating import Parameters
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at
from fitgauge.yamltext import KeyPath, at, walk, with_value

_MOST_READINGS = 2000  # of one Application, and that are tried for one set
_MOST_TRIED = 100_000  # Applications
_UNKNOWN = "fitgauge-unknown"  # for a parameter that decides nothing
_TAG = re.compile(r"\{\{((?:(?!\{\{).)*?)\}\}", re.DOTALL)
_OF_A_CLUSTER = re.compile(r"name|nameNormalized|server|project|metadata(\.(labels|annotations)\.[\w./-]{1,320})?")
_IN_GO = re.compile(
    r'index +\$?\.(metadata\.\w+|values) +"([\w./-]+)"|(?<![\w)])\.(\w+(?:\.\w+)*)|(?<![^\s(])([.$])(?![^\s)|])',
    re.ASCII,
)
_BLOCK = re.compile(r"^-|-$|\b(if|range|with)\b")
_NAMES = re.compile(
    r"metadata\.name|spec\.(project|destination\.(name|server|namespace)|sources?(\.\d+)?\."
    r"(path|chart|targetRevision|helm\.(releaseName|namespace|valueFiles\.\d+)|kustomize\.(namespace|name(Pre|Suf)fix)))"
)
_SIZES = re.compile(r"cpu|mem|resources", re.IGNORECASE)
_Reading = frozenset[tuple[str, str]]  # parameters, by their flat names


class _Trial(NamedTuple):
    generator: int
    cluster: Parameters
    made: dict[str, Object]  # by name
    outcome: str  # two readings with the same are as good as one


def infer_clusters(checkout: Checkout, found: Object, read: Callable[[Path], Any], live: Sequence[Object]) -> Told:
    generators = list_at(found, "spec", "generators")
    shapes = {index: _Shape(found, each) for index, each in enumerate(generators) if _clusters_in(each)}
    counts: list[int] = []
    causes: list[CannotEditError] = []

    def made_by(chosen: list[Any], clusters: list[Parameters]) -> dict[str, Object]:
        made = expand(checkout, with_value(found, ("spec", "generators"), chosen), read, list, {0: clusters})
        return {identity_of(each).name: each for each in made}

    @cache
    def tried(index: int, reading: _Reading) -> _Trial:
        if len(counts) > _MOST_READINGS or sum(counts) > _MOST_TRIED:
            raise _too_many()
        try:
            cluster = shapes[index].cluster(reading)
            made = made_by([generators[index]], [cluster])
        except CannotEditError as error:
            causes.append(error)
            cluster, made = {}, {}
        counts.append(len(made))
        return _Trial(index, cluster, made, repr([(name, each["spec"]) for name, each in made.items()]))

    taken: dict[str, Object] = {}
    with suppress(CannotEditError):  # they may yield nothing. Any other fault shows when the whole set is expanded
        taken = made_by([each for index, each in enumerate(generators) if index not in shapes], [])
    chosen: dict[str, _Trial] = {}
    for application in live:
        if (name := identity_of(application).name) in taken:
            continue
        causes.clear()
        pairs = [(shape, tried(index, each)) for index, shape in shapes.items() for each in shape.readings(application)]
        giving = [(shape, each) for shape, each in pairs if name in each.made]
        if not giving:
            reason = f"in Git it does not give the live Application {name}"
            raise causes[0].after(f"{reason}: ") if causes else CannotEditError(reason)
        # Of several, the one that agrees with it wherever any of them does.
        agreeing = [(shape.agreeing(each, application), each) for shape, each in giving]
        anywhere = {path for paths, _ in agreeing for path in paths}
        trials = {each.outcome: each for paths, each in agreeing if paths == anywhere}
        if len(trials) != 1:
            raise CannotEditError(f"the live Application {name} fits more than one set of parameters")
        chosen = trials | chosen
    names = [name for each in chosen.values() for name in each.made]
    if len(set(names)) < len(names):
        raise CannotEditError("its live Applications disagree on a cluster's parameters")
    in_order = [chosen[each] for each in sorted(chosen)]
    return {index: [each.cluster for each in in_order if each.generator == index] for index in shapes}


class _Shape:
    """What the template makes of a cluster, under one of the set's generators."""

    def __init__(self, found: Object, generator: Any) -> None:
        self._is_go = at(found, ("spec", "goTemplate")) is True
        (path, self._spec), *more = _clusters_in(generator)
        if more or "merge" in path or self._spec.get("flatList"):
            raise CannotEditError("live Applications don't tell the clusters of a merge, a flatList or two in a matrix")
        self._template = template_of(found, generator, kinds_of(generator)[0])
        patch = text_at(found, "spec", "templatePatch")
        self._fields: dict[KeyPath, str] = {}
        self._used, self._needed = set[str](), set(self._parameters(patch))
        for path, text in walk(generator):
            is_selector = "selector" in path and "clusters" not in path
            self._needed.update([str(path[-1]), str(text)] if is_selector else [])
            self._needed.update(self._parameters(text) if isinstance(text, str) and "template" not in path else [])
        for path, text in walk(self._template):
            self._needed.update(self._parameters(str(path[-1:])))
            if isinstance(text, str) and "{{" in text:
                self._used.update(self._parameters(text))
                self._needed.update(self._deciding(path, text))
                key = next(each for each in reversed(path) if isinstance(each, str))
                is_patched = path[0] == "spec" and re.search(rf"\b{re.escape(key)}\W?:", patch)
                if _NAMES.fullmatch(".".join(map(str, path))) and not is_patched:
                    self._fields[path] = _TAG.sub(self._with_value, text)

    def readings(self, application: Object) -> list[_Reading]:
        """A field that does not fit tells nothing: Git may be ahead of the cluster."""
        readings = {_Reading()}
        for path, written in self._fields.items():
            text = at(application, path)
            lists = [path[:end] for end, key in enumerate(path) if isinstance(key, int)]
            is_in_place = all(len(list_at(application, *each)) == len(list_at(self._template, *each)) for each in lists)
            if isinstance(text, str) and is_in_place and self._matches(written, text, {_Reading()}):
                readings = self._matches(written, text, readings)
        return sorted(readings, key=sorted)

    def cluster(self, reading: _Reading) -> Parameters:
        known = dict(reading)
        if "name" in known and known.setdefault("nameNormalized", normalized(known["name"])) != normalized(
            known["name"]
        ):
            raise CannotEditError("its name and nameNormalized disagree")
        if unknown := sorted(filter(_OF_A_CLUSTER.fullmatch, self._needed - known.keys())):
            raise CannotEditError(f"nothing in its name, destination or paths tells the parameter {unknown[0]}")
        cluster: Parameters = {"metadata": {"labels": {}, "annotations": {}}}
        for name in filter(_OF_A_CLUSTER.fullmatch, {"name", *self._used, *known} - {"metadata"}):
            cluster = with_value(cluster, tuple(name.split(".", 2)), known.get(name, _UNKNOWN))
        return cluster

    def agreeing(self, trial: _Trial, application: Object) -> set[KeyPath]:
        made, labels = trial.made[identity_of(application).name], trial.cluster["metadata"]["labels"]
        wanted = mapping_at(self._spec, "selector", "matchLabels")
        may_select = all(labels.get(key, _UNKNOWN) in (_UNKNOWN, value) for key, value in wanted.items())
        same = {path for path in self._fields if at(made, path) == at(application, path)}
        return same | {("selector",)} if may_select else same

    def _matches(self, written: str, text: str, readings: set[_Reading]) -> set[_Reading]:
        """Those readings, each extended in every way that makes the text."""
        start, *parts = _TAG.split(written)
        text = without_credentials(text)
        if not text.startswith(start) or (self._is_go and any(map(_BLOCK.search, parts[::2]))):
            return set()
        states = {(len(start), each) for each in readings}
        for tag, after in zip(parts[::2], parts[1::2], strict=True):
            name, before, states = self._looked_up(tag), states, set()
            for begin, reading in before:
                for end in (each for each in range(begin, len(text) + 1) if text.startswith(after, each)):
                    value = text[begin:end]
                    if not _OF_A_CLUSTER.fullmatch(name):
                        states.add((end + len(after), reading))
                    elif dict(reading).get(name, value) == value and not (".labels." in name and "/" in value):
                        states.add((end + len(after), reading | {(name, value)}))
                if len(states) > _MOST_READINGS:
                    raise _too_many()
        return {reading for end, reading in states if end == len(text)}

    def _deciding(self, path: KeyPath, text: str) -> Iterator[str]:
        """Not one that is only passed on to a chart, unless it may be a size; nor the address of the repository."""
        holder = at(self._template, path[:-1])
        if path[:2] != ("metadata", "name") and path[1:2] not in (("destination",), ("source",), ("sources",)):
            return
        if path[-1] in ("repoURL", "targetRevision") and not at(holder, ("chart",)):
            return
        is_passed_on = "helm" in path and {"values", "valuesObject", "parameters"} & set(path)
        if not is_passed_on or _SIZES.search(f"{path} {at(holder, ('name',))}"):
            yield from self._parameters(text)
            return
        yield from self._parameters(_TAG.sub(lambda tag: "" if self._looked_up(tag[1]) else tag[0], text))
        yield from self._parameters("\n".join(filter(_SIZES.search, text.splitlines())))

    def _with_value(self, tag: re.Match[str]) -> str:
        """The generator's `values` are in Git, but may be made of the cluster's parameters."""
        holder, _, key = self._looked_up(tag[1]).partition(".")
        return text_at(self._spec, "values", key) if holder == "values" and at(self._spec, (holder, key)) else tag[0]

    def _looked_up(self, tag: str) -> str:
        """Empty if it does more than that."""
        if not self._is_go:
            return tag.strip()
        return _flat_name(match) if (match := _IN_GO.fullmatch(tag.strip())) and not match[4] else ""

    def _parameters(self, text: str) -> Iterator[str]:
        """`metadata` stands for labels or annotations that are taken whole, and so are never known."""
        tags = _TAG.findall(text)
        if not self._is_go:
            yield from (each.strip() for each in tags)
            return
        has_own_dot = any(re.search(r"\b(range|with)\b", each) for each in tags)
        for match in (each for tag in tags for each in _IN_GO.finditer(tag)):
            if (
                match[4] == "$"
                or (match[4] and not has_own_dot)
                or match[3] in ("metadata.labels", "metadata.annotations")
            ):
                yield "metadata"
            elif not match[4]:
                yield _flat_name(match)


def _clusters_in(generator: Any) -> list[tuple[KeyPath, dict[str, Any]]]:
    return [
        (path, each)
        for path, each in walk(generator)
        if isinstance(each, dict) and (path == ("clusters",) or path[-3::2] == ("generators", "clusters"))
    ]


def _flat_name(match: re.Match[str]) -> str:
    return match[3] or f"{match[1]}.{match[2]}"


def _too_many() -> CannotEditError:
    return CannotEditError("its live Applications can be read in too many ways to try them all")

"""Finds the containers in rendered objects: in pod templates, and in operators' resources."""

import glob
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fitgauge.manifests.kinds import KNOWN_OPERATORS, WORKLOAD_KINDS
from fitgauge.manifests.objects import Identity, Object, group_of, identity_of
from fitgauge.model.injection import RESOURCE_ANNOTATIONS, annotated_amounts
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.resources import DECLARED
from fitgauge.model.settings.operators import Operator
from fitgauge.yamltext import KeyPath, at

# Stands for amounts that are no quantities, such as a variable that is substituted later. It equals nothing live.
UNREADABLE = Amounts(-1.0, -1.0, -1.0, -1.0)
_SIDECARS = tuple(container for container, _, _ in RESOURCE_ANNOTATIONS.values())
_PLACEHOLDER = re.compile(r"\{(name|item|label:[^}]*)\}")
_POSTGRES_SIZE = re.compile(r"(\d{1,15})\s*(B|kB|MB|GB|TB|)")
_POSTGRES_UNITS = {"B": 1, "kB": 2**10, "MB": 2**20, "GB": 2**30, "TB": 2**40, "": 8192}


class Field(NamedTuple):
    side: str  # requests or limits
    resource: str

    def of(self, amounts: Amounts) -> float | None:
        return amounts.request(self.resource) if self.side == "requests" else amounts.limit(self.resource)

    def text(self, amount: float | None) -> str | None:
        return None if amount is None else DECLARED[self.resource].format(amount)


FIELDS = tuple(Field(side, resource) for side in ("requests", "limits") for resource in DECLARED)


Values = Mapping[Field, float | None]  # None removes one


class Declared(NamedTuple):
    """One container's resources in a rendered object."""

    owner: Identity
    position: int  # of that object, among those rendered
    path: KeyPath  # to its `resources`, which may not exist; for an injected sidecar, to the pod's annotations
    container: str
    amounts: Amounts
    workload_kind: str  # where an operator makes the workloads, these two are as in `Operator`
    workload: str
    runs_once: bool = False  # an ordinary init container
    annotated: bool = False  # an injected sidecar
    by_operator: bool = False
    least_memory: float = 0.0  # that its operator accepts


def declared_in(objects: Sequence[Object], own_operators: Sequence[Operator] = ()) -> list[Declared]:
    """Each injector's sidecar is listed for every template, since only the cluster can tell which it gets."""
    rollouts = {
        Identity("Deployment", rollout.namespace, str(at(each, ("spec", "workloadRef", "name")))): rollout.name
        for each in objects
        if (rollout := identity_of(each)).kind == "Rollout" and at(each, ("spec", "workloadRef", "name"))
    }
    declared: list[Declared] = []
    for position, each in enumerate(objects):
        owner = identity_of(each)
        kind = group_of(each), owner.kind
        operators = [entry for entry in own_operators if (entry.group, entry.kind) == kind]
        operators = operators or [entry for entry in KNOWN_OPERATORS if (entry.group, entry.kind) == kind]
        if operators:
            declared += _in_operators_resource(each, position, operators)
        elif owner.kind in WORKLOAD_KINDS and WORKLOAD_KINDS[owner.kind].group == group_of(each):
            in_pod = in_template(each, position, rollouts.get(owner, ""))
            if not all(container.annotated for container in in_pod):  # one without containers makes no pod
                declared += in_pod
    return declared


def in_template(
    found: Object, position: int = 0, rollout: str = "", sidecars: Container[str] = _SIDECARS
) -> list[Declared]:
    """Of an object of one of the WORKLOAD_KINDS, with those of `sidecars` that annotations size.

    `rollout` names the Rollout that it lends its template to.
    """
    owner, declared = identity_of(found), []
    template = WORKLOAD_KINDS[owner.kind].template
    kind, name = "Rollout" if rollout else owner.kind, glob.escape(rollout or owner.name)
    for key in ("initContainers", "containers"):
        for path, container in _items(found, (*template, "spec", key)):
            own_name, amounts = str(container.get("name")), amounts_in(container.get("resources"))
            runs_once = key == "initContainers" and container.get("restartPolicy") != "Always"
            declared.append(Declared(owner, position, (*path, "resources"), own_name, amounts, kind, name, runs_once))
    path, listed = (*template, "metadata", "annotations"), {each.container for each in declared}
    annotations = at(found, path)
    for sidecar in _SIDECARS:
        if sidecar in sidecars and sidecar not in listed:
            amounts = _sidecars_amounts(sidecar, annotations)
            declared.append(Declared(owner, position, path, sidecar, amounts, kind, name, annotated=True))
    return declared


def amounts_in(resources: Any) -> Amounts:
    if not isinstance(resources, dict):
        return Amounts()
    try:
        return Amounts.of(_parsed(resources.get("requests") or {}), _parsed(resources.get("limits") or {}))
    except (ValueError, AttributeError):
        return UNREADABLE


def _parsed(quantities: Any) -> dict[str, float]:
    return {name: parse_quantity(text) for name in DECLARED if (text := quantities.get(name)) is not None}


def _sidecars_amounts(sidecar: str, annotations: Any) -> Amounts:
    if not annotations or not isinstance(annotations, dict):
        return Amounts()
    try:
        return annotated_amounts(sidecar, annotations)
    except ValueError:
        return UNREADABLE


def _in_operators_resource(found: Object, position: int, operators: Sequence[Operator]) -> Iterator[Declared]:
    chosen: dict[tuple[str, str], Declared] = {}
    for entry in operators:
        for path, items in _expand(found, entry.field):
            if not isinstance(at(found, path[:-1]), dict):
                continue
            # Knative names the one container that has no name.
            container = entry.container or str(items[-1].get("name") or "user-container")
            workload = _filled(entry.workload, found, items)
            key = workload, container
            if key not in chosen or at(found, chosen[key].path) is None:
                amounts, least = amounts_in(at(found, path)), _least_memory(found, entry)
                identity = identity_of(found), position, path, container, amounts, entry.workload_kind, workload
                chosen[key] = Declared(*identity, by_operator=True, least_memory=least)
    return iter(chosen.values())


def _expand(found: Object, field: str) -> list[tuple[KeyPath, list[Object]]]:
    """Each path that a dotted field stands for, with the list items on the way."""
    paths: list[tuple[KeyPath, list[Object]]] = [((), [])]
    for part in field.split("."):
        paths = [((*path, part.removesuffix("[]")), items) for path, items in paths]
        if part.endswith("[]"):
            paths = [(own, [*items, item]) for path, items in paths for own, item in _items(found, path)]
    return paths


def _items(found: Object, path: KeyPath) -> list[tuple[KeyPath, Object]]:
    """The mappings in the list at `path`, each with its own path."""
    listed = at(found, path)
    if not isinstance(listed, list):
        return []
    return [((*path, index), item) for index, item in enumerate(listed) if isinstance(item, dict)]


def _filled(pattern: str, found: Object, items: list[Object]) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] == "item":
            return glob.escape(str(at(items, (0, "name"))))
        path = ("name",) if match[1] == "name" else ("labels", match[1].removeprefix("label:"))
        return glob.escape(str(at(found, ("metadata", *path))))

    return _PLACEHOLDER.sub(value, pattern)


def _least_memory(found: Object, entry: Operator) -> float:
    setting = at(found, tuple(entry.least_memory_field.split("."))) if entry.least_memory_field else None
    if setting is None:
        return 0.0
    if size := _POSTGRES_SIZE.fullmatch(str(setting).strip()):
        return float(int(size[1]) * _POSTGRES_UNITS[size[2]])
    try:
        return parse_quantity(setting)
    except ValueError:
        return float("inf")


def with_values(amounts: Amounts, values: Values) -> Amounts:
    requests = {field.resource: value for field, value in values.items() if field.side == "requests"}
    limits = {field.resource: value for field, value in values.items() if field.side == "limits"}
    return Amounts.of({**amounts.requests(), **requests}, {**amounts.limits(), **limits})

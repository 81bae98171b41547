"""Finds the containers in rendered objects: in pod templates, and in operators' resources."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fitgauge.manifests.objects import Identity, Object, group_of, identity_of
from fitgauge.model.injection import RESOURCE_ANNOTATIONS, annotated_amounts
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.resources import DECLARED
from fitgauge.model.settings.operators import KNOWN_OPERATORS, Operator
from fitgauge.yamltext import KeyPath, at

# By group and kind: the path to the pod's template.
_TEMPLATES: dict[tuple[str, str], KeyPath] = {
    **{("apps", kind): ("spec", "template") for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    ("", "ReplicationController"): ("spec", "template"),
    ("", "Pod"): (),
    ("batch", "Job"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("argoproj.io", "Rollout"): ("spec", "template"),
    ("apps.openshift.io", "DeploymentConfig"): ("spec", "template"),
}
# Stands for amounts that are no quantities, such as a variable that is substituted later. It equals nothing live.
UNREADABLE = Amounts(-1.0, -1.0, -1.0, -1.0)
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
        elif kind in _TEMPLATES:
            workload = ("Rollout", rollouts[owner]) if owner in rollouts else (owner.kind, owner.name)
            declared += _in_template(each, position, _TEMPLATES[kind], *map(glob.escape, workload))
    return declared


def amounts_in(resources: Any) -> Amounts:
    sides = [at(resources, (side,)) or {} for side in ("requests", "limits")]
    try:
        return Amounts.of(
            *({k: parse_quantity(v) for k, v in side.items() if k in DECLARED and v is not None} for side in sides)
        )
    except (ValueError, AttributeError):
        return UNREADABLE


def _in_template(found: Object, position: int, template: KeyPath, kind: str, name: str) -> Iterator[Declared]:
    owner, names = identity_of(found), set()
    for key in ("initContainers", "containers"):
        for path, [container] in _expand(found, (*template, "spec"), f"{key}[].resources"):
            names.add(own_name := str(container.get("name")))
            runs_once = key == "initContainers" and container.get("restartPolicy") != "Always"
            yield Declared(owner, position, path, own_name, amounts_in(at(found, path)), kind, name, runs_once)
    path = (*template, "metadata", "annotations")
    annotations = at(found, path) if isinstance(at(found, path), dict) else {}
    for sidecar, *_ in RESOURCE_ANNOTATIONS.values() if names else ():
        if sidecar not in names:
            try:
                amounts = annotated_amounts(sidecar, annotations)
            except ValueError:
                amounts = UNREADABLE
            yield Declared(owner, position, path, sidecar, amounts, kind, name, annotated=True)


def _in_operators_resource(found: Object, position: int, operators: Sequence[Operator]) -> Iterator[Declared]:
    chosen: dict[tuple[str, str], Declared] = {}
    for entry in operators:
        for path, items in _expand(found, (), entry.field):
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


def _expand(found: Object, start: KeyPath, field: str) -> list[tuple[KeyPath, list[Object]]]:
    """Each path that a dotted field stands for, with the list items on the way."""
    paths: list[tuple[KeyPath, list[Object]]] = [(start, [])]
    for part in field.split("."):
        paths = [((*path, part.removesuffix("[]")), items) for path, items in paths]
        if part.endswith("[]"):
            paths = [
                ((*path, index), [*items, item])
                for path, items in paths
                if isinstance(listed := at(found, path), list)
                for index, item in enumerate(listed)
                if isinstance(item, dict)
            ]
    return paths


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

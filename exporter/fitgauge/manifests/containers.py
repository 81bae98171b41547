"""Finds the containers in rendered objects: in pod templates, and in operators' resources."""

import glob
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fitgauge.manifests.kinds import KNOWN_OPERATORS, WORKLOAD_KINDS
from fitgauge.manifests.objects import Identity, Object, dotted, group_of, identity_of, items_at
from fitgauge.manifests.operators import Terms, sized_in
from fitgauge.model.injection import RESOURCE_ANNOTATIONS, annotated_amounts, annotation_keys
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.resources import DECLARED
from fitgauge.model.settings.operators import Operator
from fitgauge.yamltext import KeyPath, at

# Stands for amounts that are no quantities, such as a variable that is substituted later. It equals nothing live.
UNREADABLE = Amounts(-1.0, -1.0, -1.0, -1.0)
_SIDECARS = tuple(container for container, _, _ in RESOURCE_ANNOTATIONS.values())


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
    inherited: Amounts = Amounts()  # from another field of the operator's, or another of its resources
    default: Amounts | None = None  # the operator's, as far as it applies; None if it is not known
    terms: Terms = Terms()
    has_more: bool = False  # an operator's field, with resources that are not among the FIELDS

    @property
    def stated(self) -> Amounts:
        """All that Git says of it."""
        return _layered(self.amounts, self.inherited)

    @property
    def in_effect(self) -> Amounts:
        """With its operator's default."""
        return _layered(self.amounts, self.inherited, self.default or Amounts())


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
    return with_inherited([declared])[0]


def with_inherited(sources: Sequence[Sequence[Declared]]) -> list[list[Declared]]:
    """Gives each what it inherits from another object, which may be in another of one cluster's sources.

    What has heirs makes no workload of its own.
    """
    wanted = {(each.terms.inherits_from, each.container) for own in sources for each in own if each.terms.inherits_from}
    parents: dict[tuple[Identity | None, str], list[Declared]] = defaultdict(list)
    for each in (each for own in sources for each in own if (each.owner, each.container) in wanted):
        parents[each.owner, each.container].append(each)

    def resolved(each: Declared) -> Declared:
        if (each.owner, each.container) in parents:
            return each._replace(workload="")
        found = parents.get((each.terms.inherits_from, each.container), [])
        if len(found) != 1 or not each.terms.restates:
            return each
        if found[0].has_more:
            obstacle = (
                f"it inherits other resources too from {found[0].owner.kind} "
                f"{found[0].owner.name}, and would lose them; copy them to {dotted(each.path)} by hand"
            )
            each = each._replace(terms=each.terms._replace(obstacle=obstacle))
        return each._replace(inherited=found[0].stated, default=found[0].default)

    return [[resolved(each) for each in own] for own in sources]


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
        for path, container in items_at(found, (*template, "spec", key)):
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


def annotation_key(sidecar: str, field: Field) -> str:
    return annotation_keys(sidecar).get(f"{field.resource}_{field.side.removesuffix('s')}", "")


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
    for each in sized_in(found, operators):
        resources = at(found, each.path)
        yield Declared(
            *(identity_of(found), position, each.path, each.container),
            *(amounts_in(resources), each.workload_kind, each.workload),
            by_operator=True,
            inherited=_layered(*map(amounts_in, each.beneath)),
            default=None if each.default is None else amounts_in(each.default),
            terms=each.terms,
            has_more=_has_more(resources),
        )


def _has_more(resources: Any) -> bool:
    sides = resources.items() if isinstance(resources, dict) else ()
    return any(own.keys() - DECLARED.keys() if isinstance(own, dict) else own for _, own in sides)


def _layered(*layers: Amounts) -> Amounts:
    """Each value from the first that has it."""
    if UNREADABLE in layers:
        return UNREADABLE
    values = {field: amount for each in reversed(layers) for field in FIELDS if (amount := field.of(each)) is not None}
    return with_values(Amounts(), values)


def with_values(amounts: Amounts, values: Values) -> Amounts:
    requests = {field.resource: value for field, value in values.items() if field.side == "requests"}
    limits = {field.resource: value for field, value in values.items() if field.side == "limits"}
    return Amounts.of({**amounts.requests(), **requests}, {**amounts.limits(), **limits})

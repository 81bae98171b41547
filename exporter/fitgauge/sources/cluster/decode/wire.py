"""What the JSON of all kinds has in common. Wire structs declare only the fields that are used."""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import lru_cache
from sys import intern
from typing import Generic, TypeVar, cast

import msgspec

from fitgauge.model.quantity import parse_quantity
from fitgauge.model.selector import OPERATORS, Requirement, Selector
from fitgauge.model.workload import OwnerReference, Workload

ODD_OBJECT_ERRORS = (msgspec.MsgspecError, ValueError, ArithmeticError, RecursionError)

Json = bytes | msgspec.Raw
_Spec = TypeVar("_Spec")
_Value = TypeVar("_Value", bound=Hashable)
Quantities = dict[str, str | float]


class Wire(msgspec.Struct, rename="camel", gc=False):
    pass


class WireOwner(Wire):
    kind: str
    name: str
    api_version: str = ""
    controller: bool | None = None


class Metadata(Wire):
    name: str
    namespace: str = "default"
    uid: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[WireOwner] | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    def owner(self) -> OwnerReference | None:
        """The controller; else the first owner, since some operators never set that flag."""
        if not self.owner_references:
            return None
        chosen = next((owner for owner in self.owner_references if owner.controller), self.owner_references[0])
        return OwnerReference(intern(chosen.kind), chosen.name, bool(chosen.controller), intern(chosen.api_version))

    def parent(self) -> Workload | None:
        owner = self.owner()
        return Workload(intern(self.namespace), intern(owner.kind), owner.name) if owner else None


class Named(Wire):
    metadata: Metadata


class Specified(Wire, Generic[_Spec]):
    metadata: Metadata
    spec: _Spec | None = None


class Reference(Wire):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    uid: str = ""


class Condition(Wire):
    type: str
    status: str | bool = ""  # YAML reads an unquoted True as a boolean
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None

    @property
    def holds(self) -> bool:
        return self.status in ("True", True)


class Expression(Wire):
    key: str
    operator: str
    values: list[str] | None = None


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Expression] | None = None

    def selector(self) -> Selector:
        requirements = [Requirement(key, "In", (value,)) for key, value in (self.match_labels or {}).items()]
        for expression in self.match_expressions or ():
            if expression.operator not in OPERATORS:
                raise ValueError(f"{expression.operator!r} is not a selector operator")
            requirements.append(Requirement(expression.key, expression.operator, tuple(expression.values or ())))
        return Selector(tuple(requirements))


def held_once(value: _Value) -> _Value:
    """An equal value that was seen lately, or else this one."""
    return cast(_Value, _first_seen(value))


@lru_cache(maxsize=4096, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


def text_of(value: object) -> str:
    """YAML reads an unquoted number or true as another type."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def text_values(values: dict[str, object] | None) -> dict[str, str]:
    return {key: text_of(value) for key, value in (values or {}).items()}


def amounts(quantities: Quantities | None) -> dict[str, float]:
    if not quantities:
        return {}
    parsed = {name: parse_quantity(quantity) for name, quantity in quantities.items()}
    if min(parsed.values()) < 0:
        raise ValueError(f"an amount is negative in {quantities}")
    return parsed


@lru_cache(maxsize=8192)  # a node's samples share a time, as do a pod's conditions
def seconds(time: datetime | None) -> float | None:
    if time is None:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()

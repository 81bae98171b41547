"""What is to be written for a container that a manifest declares.

The advice comes with its brakes applied, from `analysis.steps`. An edit changes only the values that differ from those
in force. A patch file is written anew each time, so it has them all.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes, Step, next_step
from fitgauge.gitops.matching import check_is_live
from fitgauge.manifests.containers import FIELDS, Declared, Field, Values, with_values
from fitgauge.model.injection import annotations_for
from fitgauge.model.resources import DECLARED, MEMORY
from fitgauge.model.runtime import Runtime
from fitgauge.yamltext import KeyPath


class Wish(NamedTuple):
    """The values to write for one container."""

    values: Values
    measured: bool = True  # false for an init container that was too brief, which follows what shares its key
    annotations: Mapping[str, str] = {}  # for an injected sidecar: all that must be set, together


def changes_of(record: ContainerRecord, brakes: Brakes) -> dict[Field, float | None]:
    now = record.container.in_force
    wanted = next_step(record, brakes).applied_to(now)
    return {field: field.of(wanted) for field in FIELDS if field.of(wanted) != field.of(now)}


def wish_for(declared: Declared, runtime: Runtime | None, records: Sequence[ContainerRecord], brakes: Brakes) -> Wish:
    """For an edit. Raises CannotEditError unless Git has the values that are live. `runtime` is as in Git."""
    values = _largest([_within_operators_bounds(declared, each, changes_of(each, brakes)) for each in records], records)
    check_is_live(declared, runtime, records, values)
    if declared.annotated:
        return _for_sidecar(records[0], values)
    for field in list(values):
        request = Field("requests", field.resource)
        if field.side == "limits" and request.of(declared.amounts) is None:
            values.setdefault(request, request.of(records[0].container.in_force))  # or it would follow the new limit
    return Wish(values, measured=any(each.history_seconds for each in records))


def whole_wish(declared: Declared, record: ContainerRecord, step: Step) -> Wish:
    """For a patch file, whose manifest need not have the values that are live."""
    if declared.annotated:
        return _for_sidecar(record, _by_field(step.requests, step.limits))
    requests, limits = dict(step.requests), dict(step.limits)
    for name in DECLARED:
        in_manifest = declared.amounts.limit(name) or 0
        limit = limits.get(name, in_manifest)
        if limit and limit < in_manifest and not record.preferences.lower_limits:
            del limits[name]  # the manifest is ahead of the pods, and their limit would lower its
            if record.guaranteed:
                requests.pop(name, None)
        if limit and name in requests:
            requests[name] = min(requests[name], limit)
    return Wish(_by_field(requests, limits))


def texts_of(declared: Declared, wish: Wish) -> dict[KeyPath, str | None]:
    """By path in the object. None removes a value."""
    if declared.annotated:
        return {(*declared.path, key): text for key, text in wish.annotations.items()}
    return {(*declared.path, *field): field.text(amount) for field, amount in wish.values.items()}


def _by_field(requests: Mapping[str, float], limits: Mapping[str, float | None]) -> Values:
    sides = {"requests": requests, "limits": limits}
    return {Field(side, name): amount for side, amounts in sides.items() for name, amount in amounts.items()}


def _for_sidecar(record: ContainerRecord, values: Values) -> Wish:
    if not values:
        return Wish({})
    wanted = with_values(record.container.in_force, values)
    return Wish(values, annotations=annotations_for(record.key.container, wanted))


def _within_operators_bounds(
    declared: Declared, record: ContainerRecord, values: dict[Field, float | None]
) -> dict[Field, float | None]:
    """Operators size heaps and caches from the limit, so it never falls."""
    now, request, limit = record.container.in_force, Field("requests", "memory"), Field("limits", "memory")
    if declared.by_operator and (values.get(limit) or float("inf")) < (now.memory_limit or 0):
        del values[limit]
        if record.guaranteed:
            values.pop(request, None)
    if (values.get(request) or float("inf")) < declared.least_memory:
        values[request] = MEMORY.round_up(min(declared.least_memory, now.memory_request or declared.least_memory))
    return values


def _largest(
    each_values: list[dict[Field, float | None]], records: Sequence[ContainerRecord]
) -> dict[Field, float | None]:
    """Of the workloads that one field of an operator's resource sizes."""
    largest = {}
    for field in FIELDS:
        now = [field.of(record.container.in_force) for record in records]
        wanted = [values.get(field, own) for values, own in zip(each_values, now, strict=True)]
        value = None if field.side == "limits" and None in wanted else max(wanted, key=lambda amount: amount or 0)
        if value != now[0]:
            largest[field] = value
    return largest

"""Ties what Git declares to what runs, and says where the two differ."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.heap import lowest_cut
from fitgauge.errors import CannotEditError
from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field, Values, with_values
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.runtime import Runtime

_NOT_LIVE = "the files are another cluster's, or hold a change that is not synced"


class Live:
    """The containers that run, or have history."""

    def __init__(self, records: Iterable[ContainerRecord]) -> None:
        self._by_container: dict[str, dict[str, list[ContainerRecord]]] = defaultdict(lambda: defaultdict(list))
        for record in records:
            self._by_container[record.key.container][record.key.name].append(record)

    def find(self, declared: Declared) -> list[ContainerRecord]:
        """More than one where an operator makes several workloads of it, or where its namespace is in doubt."""
        by_name = self._by_container.get(declared.container, {})
        found: list[ContainerRecord] = []
        for pattern in declared.workload.split():
            is_pattern = any(mark in pattern for mark in "*?[")
            for name in [each for each in by_name if fnmatchcase(each, pattern)] if is_pattern else [pattern]:
                found += by_name.get(name, ())
        return [
            record
            for record in found
            if any(fnmatchcase(record.key.kind, kind) for kind in declared.workload_kind.split())
            and declared.owner.namespace in ("", record.key.namespace)
            and (record.container.injected or not declared.annotated)
        ]


def check_is_live(
    declared: Declared, runtime: Runtime | None, records: Sequence[ContainerRecord], values: Values
) -> None:
    """Raises CannotEditError unless Git has what runs, for which `values` were advised. `runtime` is as in Git."""
    if len(namespaces := sorted({each.key.namespace for each in records})) > 1:
        raise CannotEditError(f"the file names no namespace, and it runs in {', '.join(namespaces)}; choose with -n")
    if declared.amounts == UNREADABLE:
        raise CannotEditError("its resources in Git are not plain quantities")
    for record in records:
        if difference := _difference(declared, record):
            raise CannotEditError(f"{difference}: {_NOT_LIVE}")
    if runtime and (difference := _heap_in_the_way(runtime, records[0], values)):
        raise CannotEditError(f"{difference}: {_NOT_LIVE}. The memory advice is too low for that heap")


def as_admitted(declared: Declared, record: ContainerRecord) -> Amounts:
    """What its pods would have, once an absent value is filled in as it was in those that run."""
    live, given = record.container.spec, declared.amounts
    filled = {}
    for field in FIELDS:
        if field.of(given) is None:
            defaulted = f"{field.resource}_{field.side.removesuffix('s')}" in record.container.defaulted
            if field.side == "requests" and given.limit(field.resource) and field.of(live) is not None:
                filled[field] = given.limit(field.resource)
            elif defaulted or declared.annotated:
                filled[field] = field.of(live)
    return with_values(given, filled)


def _difference(declared: Declared, record: ContainerRecord) -> str:
    admitted = as_admitted(declared, record)
    for field in FIELDS:
        in_git, live = field.of(admitted), field.of(record.container.spec)
        set_by_vpa = "VerticalAutoscaler" in record.advice(field.resource).cautions
        if not set_by_vpa and not is_same_amount(in_git or 0, live or 0):
            name = f"{field.resource} {field.side.removesuffix('s')}"
            return f"Git has a {name} of {field.text(in_git) or 'none'}, and the pods {field.text(live) or 'none'}"
    return ""


def _heap_in_the_way(in_git: Runtime, record: ContainerRecord, values: Values) -> str:
    """The advice left room for the heap that runs, and knew nothing of a larger one."""
    live = record.container.runtime or Runtime()
    for side in ("requests", "limits"):
        field = Field(side, "memory")
        new, now = values.get(field), field.of(record.container.in_force) or 0
        (least, heap), (live_least, live_heap) = (lowest_cut(each, side, now) for each in (in_git, live))
        if new and new < min(now, least) and least > live_least:
            if heap is None:
                return f"Git takes its heap from the memory {side.removesuffix('s')}, and the pods do not"
            return f"Git has a heap of {field.text(heap)}, and the pods {field.text(live_heap or None) or 'none'}"
    return ""

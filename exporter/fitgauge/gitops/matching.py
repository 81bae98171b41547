"""Ties what Git declares to what runs, and says where the two differ."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.heap import lowest_cut
from fitgauge.errors import CannotEditError
from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field, Values, with_values
from fitgauge.manifests.objects import dotted
from fitgauge.model.injection import RESOURCE_ANNOTATIONS
from fitgauge.model.pod import Amounts, Container
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.runtime import Runtime
from fitgauge.model.workload import Workload

_NOT_LIVE = "the files are another cluster's, or hold a change that is not synced"
_ISTIO_PROXY = RESOURCE_ANNOTATIONS["istio"][0]


class NotLiveError(CannotEditError):
    """Git has other amounts than the pods."""


class Live:
    """The containers that run in one cluster, or have history."""

    def __init__(self, records: Iterable[ContainerRecord]) -> None:
        self._records: dict[str, dict[Workload, list[ContainerRecord]]] = defaultdict(lambda: defaultdict(list))
        for record in records:
            self._records[record.key.container][record.key.workload].append(record)
        self._named = {container: by_name(own) for container, own in self._records.items()}

    def find(self, declared: Declared) -> list[ContainerRecord]:
        workloads = made_from(declared, self._named.get(declared.container, {}))
        found = [record for each in workloads for record in self._records[declared.container][each]]
        return [each for each in found if each.container.injected or not declared.annotated]


def by_name(workloads: Iterable[Workload]) -> dict[str, list[Workload]]:
    named = defaultdict(list)
    for each in workloads:
        named[each.name].append(each)
    return named


def made_from(declared: Declared, named: Mapping[str, Sequence[Workload]]) -> list[Workload]:
    """More than one where an operator makes several workloads of it, or where its namespace is in doubt."""
    found: list[Workload] = []
    for pattern in declared.workload.split():
        is_pattern = any(mark in pattern for mark in "*?[")
        for name in [each for each in named if fnmatchcase(each, pattern)] if is_pattern else [pattern]:
            found += named.get(name, ())
    found = [
        each
        for each in found
        if any(fnmatchcase(each.kind, kind) for kind in declared.workload_kind.split())
        and declared.owner.namespace in ("", each.namespace)
    ]
    if declared.terms.has_revisions:  # the older ones stay, and no edit reaches them
        return list({each.namespace: each for each in sorted(found, key=lambda each: each.name)}.values())
    return found


def check_is_live(
    declared: Declared, runtime: Runtime | None, records: Sequence[ContainerRecord], values: Values
) -> None:
    """Raises CannotEditError unless Git has what runs, for which `values` were advised. `runtime` is as in Git."""
    if len(namespaces := sorted({each.key.namespace for each in records})) > 1:
        raise CannotEditError(f"the file names no namespace, and it runs in {', '.join(namespaces)}; choose with -n")
    if declared.stated == UNREADABLE:
        raise CannotEditError("its resources in Git are not plain quantities")
    differences = [(field, record) for record in records for field in _differing(declared, record)]
    for field, record in differences:
        if field.of(declared.stated) is not None or not declared.by_operator:
            in_git, live = (_shown(field, each) for each in (as_admitted(declared, record), record.container.spec))
            raise NotLiveError(f"Git has a {_named(field)} of {in_git}, and the pods {live}: {_NOT_LIVE}")
    if differences:
        field, record = differences[0]
        parent = declared.terms.inherits_from if declared.default is None else None
        source = f"{parent.kind} {parent.name}" if parent else "its operator's defaults"
        raise CannotEditError(
            f"{declared.owner.kind} {declared.owner.name} sets no {_named(field)}, and the pods have "
            f"{_shown(field, record.container.spec)}, which may come from {source}; since setting one value may drop "
            f"the others, set them all by hand in {dotted(declared.path)}"
        )
    for record in records:
        if runtime and (difference := _heap_in_the_way(runtime, record, values)):
            raise CannotEditError(f"{difference}: {_NOT_LIVE}. The memory advice is too low for that heap")


def as_admitted(declared: Declared, record: ContainerRecord) -> Amounts:
    return admitted_like(declared, record.container)


def admitted_like(declared: Declared, container: Container) -> Amounts:
    """What its pods would have, once an absent value is filled in as it was in one that runs."""
    live, given = container.spec, declared.in_effect
    # Given any one of its four annotations, Istio drops its defaults for the other three.
    has_injectors_defaults = declared.annotated and (declared.container != _ISTIO_PROXY or given == Amounts())
    filled = {}
    for field in FIELDS:
        if field.of(given) is None:
            defaulted = f"{field.resource}_{field.side.removesuffix('s')}" in container.defaulted
            if field.side == "requests" and given.limit(field.resource) and field.of(live) is not None:
                filled[field] = given.limit(field.resource)
            elif defaulted or has_injectors_defaults:
                filled[field] = field.of(live)
    return with_values(given, filled)


def _differing(declared: Declared, record: ContainerRecord) -> list[Field]:
    admitted = as_admitted(declared, record)
    return [
        field
        for field in FIELDS
        if "VerticalAutoscaler" not in record.advice(field.resource).cautions
        and not is_same_amount(field.of(admitted) or 0, field.of(record.container.spec) or 0)
    ]


def _named(field: Field) -> str:
    return f"{field.resource} {field.side.removesuffix('s')}"


def _shown(field: Field, amounts: Amounts) -> str:
    return field.text(field.of(amounts)) or "none"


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

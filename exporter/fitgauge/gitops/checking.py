"""Holds what Git would deploy against history. Harm is what the files would bring; what is so already is a warning."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.cautions import describe
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.matching import Live, as_admitted
from fitgauge.gitops.rendering import Problem, Rendered
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.validity import faults
from fitgauge.history.layout import STORED_PEAK_ERROR
from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field, with_values
from fitgauge.model.resources import DECLARED, MEMORY, Resource
from fitgauge.model.runtime import Runtime
from fitgauge.model.workload import WorkloadContainer

Level = Literal["error", "warning"]

_ROUNDING = 0.95  # people round the advice
_LEAST_HEADROOM = 1.1  # of a lowered limit over the peak
_LEAST_WASTE = 10  # times the least advice, so that 30m against 10m fails nobody's pull request
# Where one of these decided the advice, less than the advice does harm whatever usage says.
_FLOORS = {
    *("HorizontalAutoscaler", "MaxReplicas", "InitialHeap", "HeapFollowsRequest", "LimitRange"),
    *("MemoryLeak", "OomKilled", "Rollback", "Throttled", "UserFloor"),
}


class Objection(NamedTuple):
    level: Level
    place: Place
    subject: str  # the workload and the container
    cause: str


class Verdict(NamedTuple):
    objections: list[Objection]
    checked: int  # containers that had history to be held against
    unknown: list[str]  # workloads of which no container had any
    unread: list[Problem]  # containers that may run, and whose amounts only the cluster knows


class _Case(NamedTuple):
    """One resource of one container. An amount that is not set is 0."""

    resource: Resource
    record: ContainerRecord
    declared: Declared
    request: float
    limit: float
    live_request: float
    live_limit: float
    max_oversize: float | None
    runtime: Runtime  # as Git sets it up, or else as it runs

    @property
    def live_runtime(self) -> Runtime:
        return self.record.container.runtime or Runtime()

    @property
    def limit_falls(self) -> bool:
        return 0 < self.limit < (self.live_limit or float("inf"))

    def show(self, amount: float) -> str:
        return self.resource.format(self.resource.round_up(amount))

    def has(self, side: str) -> str:
        amount = self.request if side == "request" else self.limit
        return f"the {self.resource.word} {side} of {self.resource.format(amount) if amount else 'none'}"


_Found = Iterator[tuple[Level, str, str]]  # with the side, requests or limits, and the cause


def check(
    tree: Tree,
    sources: Sequence[Rendered],
    records: Sequence[ContainerRecord],
    max_oversize: float | None,
    *,
    only_running: bool,
) -> Verdict:
    """`only_running` is for when the records were chosen from, so that what has none may not be asked for."""
    live, objections, checked = Live(records), [], 0
    has_history: dict[str, bool] = {}
    held: set[WorkloadContainer] = set()
    variable: list[tuple[Rendered, Declared, str, list[ContainerRecord]]] = []
    for source in sources:
        for declared in source.declared:
            found = live.find(declared)
            if (only_running or source.only_running) and not found:
                continue
            kind, namespace, name = declared.owner
            owner = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
            is_held = declared.amounts != UNREADABLE and any(each.history_seconds for each in found)
            checked += is_held
            held.update(each.key for each in found if is_held)
            if declared.amounts == UNREADABLE and found:
                variable.append((source, declared, owner, found))
            has_history[owner] = has_history.get(owner, False) or is_held
            for level, field, subject, cause in _objections(source, declared, owner, found, max_oversize):
                objections.append(Objection(level, source.locate(tree, declared, field), subject, cause))
    unknown = [owner for owner, has in has_history.items() if not has]
    # A template is no failure beside what is made from it.
    unread = [
        Problem(source.deployable.file, f"{owner}, {declared.container}: its resources are not plain quantities")
        for source, declared, owner, found in variable
        if not held.issuperset(each.key for each in found)
        and not any(faults(source.objects[declared.position], declared))
    ]
    return Verdict(sorted(objections, key=lambda each: each.place), checked, unknown, unread)


def _objections(
    source: Rendered, declared: Declared, owner: str, found: Sequence[ContainerRecord], max_oversize: float | None
) -> Iterator[tuple[Level, Field, str, str]]:
    invalid = list(faults(source.objects[declared.position], declared))
    yield from (("error", field, f"{owner}, {declared.container}", cause) for field, cause in invalid)
    for record in found if declared.amounts != UNREADABLE else ():
        namespace, kind, name, container = record.key
        for resource in DECLARED.values():
            case = _case(declared, source.runtimes.get(declared), record, resource, max_oversize)
            for level, side, cause in (each for rule in _RULES for each in rule(case)):
                if (field := Field(side, resource.name), cause) not in invalid:
                    yield level, field, f"{kind} {namespace}/{name}, {container}", cause


def _case(
    declared: Declared, in_git: Runtime | None, record: ContainerRecord, resource: Resource, max_oversize: float | None
) -> _Case:
    name, git, live = resource.name, as_admitted(declared, record), record.container.spec
    if declared.by_operator:  # which has defaults of its own for what is left unsaid
        git = with_values(git, {field: field.of(live) for field in FIELDS if field.of(git) is None})
    amounts = git.request(name), git.limit(name), live.request(name), live.limit(name)
    request, limit, live_request, live_limit = (amount or 0.0 for amount in amounts)
    # A heap that Git does not name may come from a webhook or a ConfigMap.
    runtime = in_git if in_git and (in_git.max_heap or in_git.initial_heap) else record.container.runtime or Runtime()
    return _Case(resource, record, declared, request, limit, live_request, live_limit, max_oversize, runtime)


def _request_over_limit(case: _Case) -> _Found:
    if 0 < case.limit < case.request:
        yield "error", "limits", f"{case.has('request')} is over {case.has('limit')}, which the API server refuses"


def _memory_limit(case: _Case) -> _Found:
    if case.resource is not MEMORY or not case.limit:
        return
    record, runtime = case.record, case.runtime
    peak, size = record.resources["memory"].peak or 0, record.advice("memory")
    if case.limit * STORED_PEAK_ERROR < peak:
        yield "error", "limits", f"{case.has('limit')} is under its peak of {case.show(peak)}: it would be OOM-killed"
    elif _heap_outgrows_limit(case):
        heap = case.show(runtime.max_heap or 0)
        yield "error", "limits", f"{case.has('limit')} leaves no room over its new heap of {heap}"
    elif not case.limit_falls:
        if case.limit < (size.limit or 0) * _ROUNDING and size.cautions:
            yield (
                "warning",
                "limits",
                f"{case.has('limit')} should be {case.show(size.limit or 0)}: {_why(case, size.cautions)}",
            )
    elif case.limit < peak * _LEAST_HEADROOM:
        yield "error", "limits", f"{case.has('limit')} leaves no room over its peak of {case.show(peak)}"
    elif case.limit <= (runtime.max_heap or 0):
        yield (
            "error",
            "limits",
            f"{case.has('limit')} leaves no room over its heap of {case.show(runtime.max_heap or 0)}",
        )
    elif harm := [each for each in size.cautions if each in ("OomKilled", "MemoryLeak", "Rollback")]:
        yield "error", "limits", f"{case.has('limit')} is a cut, but {_why(case, harm)}"
    elif runtime.follows_limit:
        yield "warning", "limits", f"{case.has('limit')} shrinks the heap, which its runtime takes from the limit"


def _heap_outgrows_limit(case: _Case) -> bool:
    """GOMEMLIMIT covers nearly all of the process, and is often set to the limit itself."""
    heap = case.runtime.max_heap or 0
    fits = heap <= case.limit if case.runtime.name == "go" else heap < case.limit
    return heap > (case.live_runtime.max_heap or 0) and not fits


def _cpu_limit(case: _Case) -> _Found:
    own = case.record.resources[case.resource.name]
    if case.resource.compressible and case.limit_falls:
        if case.limit < (own.basis or 0) * _ROUNDING:
            yield "error", "limits", f"{case.has('limit')} is under its busy level of {case.show(own.basis or 0)}"
        elif {"Throttled", "Rollback"} & set(own.advice.cautions):
            yield "error", "limits", f"{case.has('limit')} is a cut, but {_why(case, own.advice.cautions)}"


def _request_too_low(case: _Case) -> _Found:
    own = case.record.resources[case.resource.name]
    advice = own.advice
    if advice.request is None or "VerticalAutoscaler" in advice.cautions:
        return
    level: Level = "error" if case.request < case.live_request else "warning"
    floors = [each for each in advice.reasons if each in _FLOORS]
    heap = case.runtime.initial_heap or 0
    if 0 < heap < (case.live_runtime.initial_heap or 0) and heap <= case.request:  # the heap is cut along with it
        floors = [each for each in floors if each != "InitialHeap"]
    if floors and case.request < advice.request * _ROUNDING:
        yield level, "requests", f"{case.has('request')} is under {case.show(advice.request)}: {_why(case, floors)}"
    elif case.request < min(own.basis or 0, advice.request) * _ROUNDING:
        what = "busy level" if case.resource.compressible else "peak"
        yield level, "requests", f"{case.has('request')} is under its {what} of {case.show(own.basis or 0)}"


def _no_room(case: _Case) -> _Found:
    own = case.record.resources[case.resource.name]
    if own.largest_node is not None and case.request > max(own.largest_node, case.live_request):
        yield "error", "requests", f"{case.has('request')} fits no node: the largest has {case.show(own.largest_node)}"
    replicas = max(sum(each.replicas for each in case.record.pools), 1)
    raises = (
        ("request", case.request - case.live_request, own.quota_left[0]),
        ("limit", case.limit - case.live_limit, own.quota_left[1]),
    )
    for side, more, left in raises:
        if left is not None and more * replicas > max(left, 0):
            yield (
                "error",
                f"{side}s",
                f"{case.has(side)} is more than the namespace's quota has left for {replicas} replicas",
            )


def _oversize(case: _Case) -> _Found:
    advised = case.record.advice(case.resource.name).request
    if (
        case.max_oversize
        and advised
        and case.request > max(advised * case.max_oversize, case.resource.least * _LEAST_WASTE)
    ):
        yield (
            "error",
            "requests",
            f"{case.has('request')} is {case.request / advised:.1f} times the advised {case.show(advised)}",
        )


def _why(case: _Case, cautions: Sequence[str]) -> str:
    return describe(case.record.advice(case.resource.name).caution_records)[cautions[-1]]


_RULES: tuple[Callable[[_Case], _Found], ...] = (
    _request_over_limit,
    _memory_limit,
    _cpu_limit,
    _request_too_low,
    _no_room,
    _oversize,
)

"""What can be wrong with a workload: a rule for each reason. A finding on the whole pod names no container."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools
from fitgauge.model.duration import parse_duration
from fitgauge.model.pod import Pod, PodShape
from fitgauge.model.policies import Event
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.refusals import refusing_quota
from fitgauge.model.settings.findings import FindingSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import HASH, Workload, WorkloadContainer

Found = Iterator[WorkloadContainer]

# Controllers retry at least every 17 minutes, and their repeated events are held back for up to 5 more.
_EVENT_SECONDS = 1800
_START_ERRORS = ("CreateContainerError", "RunContainerError", "StartError", "ContainerCannotRun")
_REVISION = re.compile(rf"-{HASH}$")


def _key(tables: Tables, shape: PodShape, container: str = "") -> WorkloadContainer:
    return WorkloadContainer(*tables.snapshot.workload_of(shape), container)


def _shapes(tables: Tables) -> Iterable[PodShape]:
    return [*tables.shapes, *{id(pod.shape): pod.shape for pod in tables.waiting}.values()]


def _rows(tables: Tables, wrong: Bools) -> Found:
    return (tables.keys[key] for key in np.unique(tables.containers.key[wrong]).tolist())


def _no_request(resource: str, tables: Tables, _: FindingSettings) -> Found:
    request = attrgetter(f"{resource}_request")
    for shape in _shapes(tables):
        for each in shape.containers:
            if request(each.spec) is None:
                # A limit without a request is copied to the request.
                others = each.spec.limit(resource), shape.pod_level.request(resource), shape.pod_level.limit(resource)
                if others == (None, None, None):
                    yield _key(tables, shape, each.name)


def _limit_range_default(tables: Tables, _: FindingSettings) -> Found:
    """By LimitRanger's annotation, which can miss some where there are several LimitRanges or injectors."""
    for shape in _shapes(tables):
        for each in shape.containers:
            if "cpu_request" in each.defaulted or "memory_request" in each.defaulted:
                yield _key(tables, shape, each.name)


def _limit_too_low(tables: Tables, settings: FindingSettings) -> Found:
    least = parse_quantity(settings.min_memory_limit)
    for shape in _shapes(tables):
        for each in shape.containers:
            if (each.spec.memory_limit or shape.pod_level.memory_limit or least) < least:  # a limit of 0 is no limit
                yield _key(tables, shape, each.name)


def _sandbox_failure(tables: Tables, _: FindingSettings) -> Found:
    failed = {(e.subject.namespace, e.subject.name): e for e in _recent_events(tables, "FailedCreatePodSandBox")}
    containers = tables.containers
    for row in np.flatnonzero(np.isnan(containers.started_at)).tolist():
        state, pod = containers.states[row], tables.pods.records[containers.pod[row]]
        ending = state.last_termination
        if state.waiting_reason in _START_ERRORS or (ending and ending.reason in _START_ERRORS):
            yield tables.keys[containers.key[row]]
        elif failed and (event := failed.get((pod.namespace, pod.name))) and _still_without_sandbox(pod, event):
            yield _key(tables, pod.shape)


def _still_without_sandbox(pod: Pod, event: Event) -> bool:
    same_pod = not (event.subject_uid and pod.uid) or event.subject_uid == pod.uid
    endings = [state.last_termination.finished_at or 0 for state in pod.states if state.last_termination]
    ran_since = any(state.started_at for state in pod.states) or max(endings, default=0) > event.last_seen_at
    return (same_pod or pod.shape.workload.kind == "StaticPod") and not ran_since


def _quota_rejects_pods(tables: Tables, _: FindingSettings) -> Found:
    snapshot = tables.snapshot
    refused_at: dict[Workload, float] = {}
    for event in _recent_events(tables, "FailedCreate"):
        if _would_refuse_again(snapshot, event) and (workload := _workload_of(snapshot, event.subject)):
            refused_at[workload] = max(event.last_seen_at, refused_at.get(workload, 0))
    earliest = min(refused_at.values(), default=np.inf)
    for pod in snapshot.pods if refused_at else ():
        if pod.created_at and pod.created_at > earliest:
            workload = snapshot.workload_of(pod.shape)
            if pod.created_at > refused_at.get(workload, np.inf):
                del refused_at[workload]  # a pod got through since
    return (WorkloadContainer(*workload, "") for workload in refused_at)


def _would_refuse_again(snapshot: Snapshot, event: Event) -> bool:
    namespace = event.subject.namespace
    if not (refusal := refusing_quota(event.message)):
        remains = any(each.namespace == namespace for each in snapshot.limit_ranges or ())
        return remains or "LimitRange" not in snapshot.whole_kinds
    name, wanted = refusal
    quota = next((each for each in snapshot.quotas or () if (each.namespace, each.name) == (namespace, name)), None)
    if quota is None:
        return "ResourceQuota" not in snapshot.whole_kinds
    over = (round(quota.used.get(key, 0) + wanted[key], 9) > quota.hard.get(key, np.inf) for key in wanted)
    return not wanted or any(over)


def _workload_of(snapshot: Snapshot, controller: Workload) -> Workload | None:
    if owner := snapshot.owners.get(controller):
        return owner.parent or controller
    if controller.kind in snapshot.whole_kinds:
        return None  # deleted since
    if controller.kind == "ReplicaSet" and _REVISION.search(controller.name):
        return Workload(controller.namespace, "Deployment", _REVISION.sub("", controller.name))
    return controller


def _recent_events(tables: Tables, reason: str) -> list[Event]:
    since = tables.snapshot.time - _EVENT_SECONDS
    return [event for event in tables.snapshot.events or () if event.reason == reason and event.last_seen_at > since]


def _under_requested(tables: Tables, settings: FindingSettings) -> Found:
    used, request = tables.containers.used("memory"), tables.containers.request("memory")
    excess = used - request >= parse_quantity(settings.under_requested_by)
    return _rows(tables, (request > 0) & (used > request * settings.under_requested_ratio) & excess)


def _oom_killed(tables: Tables, settings: FindingSettings) -> Found:
    since = tables.snapshot.time - parse_duration(settings.recent)
    return (key for key, killed_at in tables.last_oom_at.items() if killed_at > since)


def _evicted(tables: Tables, settings: FindingSettings) -> Found:
    since = tables.snapshot.time - parse_duration(settings.recent)
    return (_key(tables, pod.shape) for pod in tables.with_incidents if pod.evicted_at and pod.evicted_at > since)


def _unschedulable(tables: Tables, _: FindingSettings) -> Found:
    return (_key(tables, pod.shape) for pod in tables.waiting if pod.lacks)


def _resize_infeasible(tables: Tables, _: FindingSettings) -> Found:
    for shape in tables.shapes:
        if shape.resize_infeasible:
            names = [each.name for each in shape.containers if each.spec != each.in_force]
            yield from (_key(tables, shape, name) for name in names or [""])


def _cpu_throttled(tables: Tables, settings: FindingSettings) -> Found:
    return _rows(tables, tables.containers.usage.throttled_ratio > settings.throttled_ratio)


def _gpu_idle(tables: Tables, _: FindingSettings) -> Found:
    if gpus := tables.gpus:
        yield from (tables.keys[key] for key in tables.containers.key[gpus.container[gpus.idle > 0]].tolist())


RULES: dict[str, Callable[[Tables, FindingSettings], Found]] = {
    "NoCpuRequest": partial(_no_request, "cpu"),
    "NoMemoryRequest": partial(_no_request, "memory"),
    "LimitRangeDefault": _limit_range_default,
    "LimitTooLow": _limit_too_low,
    "SandboxFailure": _sandbox_failure,
    "QuotaRejectsPods": _quota_rejects_pods,
    "UnderRequested": _under_requested,
    "OomKilled": _oom_killed,
    "Evicted": _evicted,
    "Unschedulable": _unschedulable,
    "ResizeInfeasible": _resize_infeasible,
    "CpuThrottled": _cpu_throttled,
    "GpuIdle": _gpu_idle,
}

"""Pod JSON to a Pod record. All that depends on the pod alone is worked out here, once for each change."""

import re
from collections.abc import Mapping
from sys import intern

import msgspec
from msgspec.structs import replace

from fitgauge.model.pod import MIRROR, Pod
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.settings import Settings
from fitgauge.model.workload import OwnerReference, Workload
from fitgauge.sources.cluster.decode.boosts import without_boost
from fitgauge.sources.cluster.decode.containers import container_specs, read_state
from fitgauge.sources.cluster.decode.pod_wire import ContainerStatus, PodStatus, Traits, WirePod
from fitgauge.sources.cluster.decode.processes import take_processes
from fitgauge.sources.cluster.decode.shapes import shape_and_labels
from fitgauge.sources.cluster.decode.wire import Condition, seconds

_REVISION_LABELS = (("pod-template-hash", "Deployment"), ("rollouts-pod-template-hash", "Rollout"))
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)|Too many (pods)")
_LOW_ON = re.compile(r"low on resource: ([\w-]+)")
# A pod over a storage limit of its own, or one that a node under pressure refused before it ran.
_NOT_FOR_ITS_MEMORY = re.compile(r"(ephemeral|EmptyDir)|had condition")
_WAS_USING = re.compile(r"Container (\S+) was using ([0-9]{1,15})([KMG]i)?,")
_NO_STATUS = PodStatus()
_decode = msgspec.json.Decoder(WirePod).decode


def decode_pod(raw: bytes | msgspec.Raw, settings: Settings) -> Pod:
    pod = _decode(raw)
    metadata, status = pod.metadata, pod.status or _NO_STATUS
    statuses = {each.name: each for each in (status.init_container_statuses or []) + (status.container_statuses or [])}
    conditions = {condition.type: condition for condition in status.conditions or ()}
    evicted = status.reason == "Evicted"
    stopped = bool(metadata.deletion_timestamp or status.reason) or status.phase == "Succeeded"
    shape, labels = shape_and_labels(_traits(pod, statuses, conditions), settings)
    failed = status.phase == "Failed"  # the kubelet then stops the native sidecars
    states = tuple(
        [
            read_state(statuses.get(each.name), was_stopped=stopped or (failed and each.restart_policy == "Always"))
            for each in container_specs(pod.spec)
        ]
    )
    return Pod(
        namespace=shape.workload.namespace,
        name=metadata.name,
        uid=metadata.uid,
        node=intern(pod.spec.node_name) if pod.spec.node_name else None,
        phase=intern(status.phase),
        shape=without_boost(shape, metadata.annotations) if metadata.annotations else shape,
        labels=labels,
        states=states,
        created_at=seconds(metadata.creation_timestamp),
        started_at=seconds(status.start_time),
        deleted_at=seconds(metadata.deletion_timestamp),
        ready=conditions["Ready"].holds if "Ready" in conditions else None,
        nominated_node=status.nominated_node_name,
        evicted_at=_last_transition(pod) if evicted else None,
        evicted_for=_starved_resource(status.message) if evicted else "",
        evicted_using=_memory_in_use(status.message) if evicted else (),
        lacks=_lacking(conditions.get("PodScheduled")),
        has_incidents=evicted or any(state.restarts or state.last_oom_at or state.last_killed_at for state in states),
    )


def _traits(pod: WirePod, statuses: Mapping[str, ContainerStatus], conditions: Mapping[str, Condition]) -> Traits:
    status, owner, pending = pod.status or _NO_STATUS, pod.metadata.owner(), conditions.get("PodResizePending")
    # The service account's volume has another name in each pod.
    volumes = [
        each for each in pod.spec.volumes or () if each.host_path or each.empty_dir or each.persistent_volume_claim
    ]
    return Traits(
        workload=_workload(pod, owner),
        owner=owner,
        labels=pod.metadata.labels or {},
        annotations=pod.metadata.annotations or {},
        processes=take_processes(pod.spec),
        spec=replace(pod.spec, node_name=None, volumes=volumes),
        reported={name: (each.resources, each.allocated_resources) for name, each in statuses.items()},
        pod_reported=(status.resources, status.allocated_resources),
        qos_class=status.qos_class,
        resize_infeasible="Infeasible" in (pending and pending.reason, status.resize),
    )


def _workload(pod: WirePod, owner: OwnerReference | None) -> Workload:
    metadata = pod.metadata
    namespace = intern(metadata.namespace)
    if MIRROR in (metadata.annotations or ()) or (owner and owner.kind == "Node"):
        return Workload(namespace, "StaticPod", metadata.name.removesuffix(f"-{pod.spec.node_name}"))
    if owner is None:
        return Workload(namespace, "Pod", metadata.name)
    if owner.kind == "ReplicaSet":
        for label, kind in _REVISION_LABELS:
            revision = (metadata.labels or {}).get(label)
            if revision and owner.name.endswith(f"-{revision}"):
                return Workload(namespace, kind, owner.name.removesuffix(f"-{revision}"))
    return Workload(namespace, intern(owner.kind), owner.name)


def _starved_resource(message: str) -> str:
    if low_on := _LOW_ON.search(message):
        return low_on[1]
    other = _NOT_FOR_ITS_MEMORY.search(message)
    return "" if other is None else "ephemeral-storage" if other[1] else "admission"


def _memory_in_use(message: str) -> tuple[tuple[str, float], ...]:
    using = _WAS_USING.findall(message) if _starved_resource(message) == "memory" else ()
    return tuple([(name, parse_quantity(number + unit)) for name, number, unit in using])


def _last_transition(pod: WirePod) -> float | None:
    """An eviction has no time of its own; the conditions change when it happens."""
    status = pod.status or _NO_STATUS
    times = [condition.last_transition_time for condition in status.conditions or ()]
    known = [seconds(time) or 0.0 for time in (*times, status.start_time, pod.metadata.creation_timestamp) if time]
    return max(known, default=None)


def _lacking(scheduled: Condition | None) -> tuple[str, ...]:
    if scheduled is None or scheduled.holds or scheduled.reason != "Unschedulable":
        return ()
    return tuple(sorted({resource or pods for resource, pods in _INSUFFICIENT.findall(scheduled.message)}))

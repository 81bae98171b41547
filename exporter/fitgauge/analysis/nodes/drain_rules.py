"""Cluster Autoscaler's drainability rules. The first with an opinion on a pod decides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.model.duration import parse_duration
from fitgauge.model.node import Node
from fitgauge.model.pod import MIRROR, Pod, PodShape
from fitgauge.model.settings.scale_down import ScaleDownSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload

# Verdicts that are not the name of a blocking reason.
FREE = "(free)"
UNKNOWN = "(unknown)"

_PREFIX = "cluster-autoscaler.kubernetes.io/"
_SAFE_TO_EVICT = _PREFIX + "safe-to-evict"
_DAEMONSET_POD = _PREFIX + "daemonset-pod"
_SAFE_VOLUMES = _PREFIX + "safe-to-evict-local-volumes"
_KNOWN_CONTROLLERS = ("ReplicationController", "Job", "ReplicaSet", "StatefulSet")
_EXTRA_GRACE_SECONDS = 30
_OWNER_LAG_SECONDS = 60  # a new pod can reach us before its owner does


@dataclass(frozen=True, slots=True)
class Context:
    snapshot: Snapshot
    flags: ScaleDownSettings
    version: int
    budgets: BudgetIndex


def node_reason(node: Node, context: Context) -> str | None:
    return next(node_reasons(node, context), None)


def node_reasons(node: Node, context: Context) -> Iterator[str]:
    if node.annotations.get(_PREFIX + "scale-down-disabled") == "true":
        yield "ScaleDownDisabledAnnotation"
    if not (node.ready or context.flags.unready_enabled):
        yield "ScaleDownUnreadyDisabled"


def pod_verdict(pod: Pod, context: Context) -> str:
    return next(pod_verdicts(pod, context), FREE)


def pod_verdicts(pod: Pod, context: Context) -> Iterator[str]:
    """The one that decides, then each that would if those before it were put right."""
    for rule in _RULES:
        if (verdict := rule(pod, context)) == FREE:
            return
        if verdict:
            yield verdict


def unsafe_volumes(shape: PodShape) -> list[str]:
    safe = (shape.annotation(_SAFE_VOLUMES) or "").split(",")  # upstream trims nothing
    return [volume for volume in shape.disk_volumes if volume not in safe]


def is_expendable(shape: PodShape, flags: ScaleDownSettings) -> bool:
    return shape.priority is not None and shape.priority < flags.expendable_pods_priority_cutoff


def is_mirror(shape: PodShape) -> bool:
    return shape.annotation(MIRROR) is not None


def is_daemon(shape: PodShape) -> bool:
    return _controller_kind(shape) == "DaemonSet" or shape.annotation(_DAEMONSET_POD) == "true"


def is_long_terminating(pod: Pod, now: float) -> bool:
    return pod.deleted_at is not None and now > pod.deleted_at + pod.shape.grace_seconds + _EXTRA_GRACE_SECONDS


def _controller_kind(shape: PodShape) -> str | None:
    return shape.owner.kind if shape.owner and shape.owner.is_controller else None


def _skipped(pod: Pod, context: Context) -> str | None:
    gone = is_long_terminating(pod, context.snapshot.time)
    return FREE if gone or is_expendable(pod.shape, context.flags) or is_mirror(pod.shape) else None


def _controller_gone(pod: Pod, context: Context) -> str | None:
    snapshot, owner = context.snapshot, pod.shape.owner
    if not (owner and owner.is_controller and owner.kind in snapshot.whole_kinds):
        return None
    gone = Workload(pod.namespace, owner.kind, owner.name) not in snapshot.owners
    settled = snapshot.time - (pod.created_at or 0) > _OWNER_LAG_SECONDS
    checked = context.flags.skip_nodes_with_custom_controller_pods and owner.kind in _KNOWN_CONTROLLERS
    return "ControllerNotFound" if gone and settled and checked else None


def _evictable(pod: Pod, _: Context) -> str | None:
    return FREE if is_daemon(pod.shape) or pod.shape.annotation(_SAFE_TO_EVICT) == "true" else None


def _on_completion(pod: Pod, context: Context) -> str | None:
    waits = context.version >= 36 and pod.shape.annotation(_SAFE_TO_EVICT) == "on-completion"
    return "BlockedByOnCompletionPod" if waits else None


def _not_replicated(pod: Pod, context: Context) -> str | None:
    kind = _controller_kind(pod.shape)
    custom = context.flags.skip_nodes_with_custom_controller_pods and kind not in _KNOWN_CONTROLLERS
    return "NotReplicated" if kind is None or custom else None


def _system_pod(pod: Pod, context: Context) -> str | None:
    if pod.namespace != "kube-system" or not context.flags.skip_nodes_with_system_pods:
        return None
    budgets = context.budgets.covering(pod)
    if budgets is None:
        return UNKNOWN
    if budgets:
        return None
    timeout = parse_duration(context.flags.blocking_system_pod_disruption_timeout)
    expired = pod.created_at is not None and context.snapshot.time > pod.created_at + timeout
    return FREE if expired and context.version >= 33 else "UnmovableKubeSystemPod"


def _not_safe_to_evict(pod: Pod, _: Context) -> str | None:
    return "NotSafeToEvictAnnotation" if pod.shape.annotation(_SAFE_TO_EVICT) == "false" else None


def _local_storage(pod: Pod, context: Context) -> str | None:
    if not pod.shape.disk_volumes or not context.flags.local_storage_blocks:
        return None
    return "LocalStorageRequested" if unsafe_volumes(pod.shape) else None


def _budget(pod: Pod, context: Context) -> str | None:
    budgets = context.budgets.covering(pod)
    if budgets is None:
        return UNKNOWN
    return "NotEnoughPdb" if any(budget.disruptions_allowed < 1 for budget in budgets) else None


_RULES: tuple[Callable[[Pod, Context], str | None], ...] = (
    _skipped,
    _controller_gone,
    _evictable,
    _on_completion,
    _not_replicated,
    _system_pod,
    _not_safe_to_evict,
    _local_storage,
    _budget,
)

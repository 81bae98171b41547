"""Which nodes an autoscaler would consider removing, and what pins them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.nodes import drain_rules, karpenter, node_load
from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.analysis.nodes.drain_rules import UNKNOWN, Context
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools, Floats, floats, only, ratio
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings.scale_down import ScaleDownSettings

_GPU_LABELS = {
    "k8s.amazonaws.com/accelerator",
    "cloud.google.com/gke-accelerator",
    "kubernetes.azure.com/accelerator",
}
_GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "microsoft.com/directx")


class Blocker(NamedTuple):
    """The pod's fields are empty where the node itself blocks."""

    node: str
    pool: str
    namespace: str
    pod: str
    kind: str
    workload: str
    autoscaler: str
    reason: str


@dataclass(frozen=True, slots=True)
class ScaleDown:
    """Each column has a value for each node."""

    utilization: Floats
    candidate: Floats
    blocked: Floats  # of candidates: 1, 0, or unknown where it depends on budgets that can't be read
    blockers: list[Blocker]  # the one that the autoscaler names, for each pod or node
    # For each of those: every reason, which begins with that one, and what it is about.
    reasons: list[list[tuple[str, str]]] = field(default_factory=list)


def assess_scale_down(budgets: BudgetIndex, tables: Tables, flags: ScaleDownSettings) -> ScaleDown:
    snapshot, nodes, pods = tables.snapshot, tables.nodes.records, tables.pods
    context = Context(snapshot, flags, flags.minor_version, budgets)
    gpus = [_gpu_resource(node) for node in nodes]
    utilization = _utilization(tables, flags, gpus)
    threshold = floats([flags.gpu_utilization_threshold if gpu else flags.utilization_threshold for gpu in gpus])
    candidate = utilization <= threshold if context.version >= 35 else utilization < threshold

    blocked = only(np.zeros(len(nodes)), candidate)
    blockers, reasons = [], []
    by_karpenter = [karpenter.owns(node) for node in nodes]
    autoscalers = ["karpenter" if owned else "cluster-autoscaler" for owned in by_karpenter]
    pinned = set()
    for row in np.flatnonzero(candidate).tolist():
        node = nodes[row]
        if found := list((karpenter if by_karpenter[row] else drain_rules).node_reasons(node, context)):
            blockers.append(Blocker(node.name, node.pool, "", "", "", "", autoscalers[row], found[0]))
            reasons.append([(reason, "") for reason in found])
            pinned.add(row)
    on_candidates = np.flatnonzero(np.append(candidate, False)[pods.node])
    columns = (on_candidates, pods.node[on_candidates], pods.workload[on_candidates])
    for index, row, workload in zip(*(column.tolist() for column in columns), strict=True):
        pod = pods.records[index]
        found = list((karpenter if by_karpenter[row] else drain_rules).pod_verdicts(pod, context))
        if found and found[0] == UNKNOWN:
            blocked[row] = np.nan
        elif found:
            node, (namespace, kind, name) = nodes[row], tables.workloads[workload]
            blockers.append(Blocker(node.name, node.pool, namespace, pod.name, kind, name, autoscalers[row], found[0]))
            reasons.append([(reason, _subject(reason, pod, budgets)) for reason in found if reason != UNKNOWN])
            pinned.add(row)
    blocked[list(pinned)] = 1
    known_candidate = only(candidate.astype(np.float64), ~np.isnan(utilization))
    return ScaleDown(utilization, known_candidate, blocked, blockers, reasons)


def _subject(reason: str, pod: Pod, budgets: BudgetIndex) -> str:
    if reason == "LocalStorageRequested":
        return "volumes: " + ",".join(drain_rules.unsafe_volumes(pod.shape))
    if reason in ("NotEnoughPdb", "MultiplePdbs"):
        covering = budgets.covering(pod) or ()
        names = [each.name for each in covering if reason == "MultiplePdbs" or each.disruptions_allowed < 1]
        return "budgets: " + ",".join(sorted(names))
    return ""


def _gpu_resource(node: Node) -> str | None:
    offered = next((name for name in _GPU_RESOURCES if node.allocatable.get(name)), None)
    return offered or (None if _GPU_LABELS.isdisjoint(node.labels) else _GPU_RESOURCES[0])


def _utilization(tables: Tables, flags: ScaleDownSettings, gpus: list[str | None]) -> Floats:
    shapes, pods = tables.shapes, tables.pods
    counted = np.array([not drain_rules.is_expendable(shape, flags) for shape in shapes], dtype=bool)[pods.cohort]
    ignored = np.array(
        [
            (flags.ignore_daemonsets_utilization and drain_rules.is_daemon(shape))
            or (flags.ignore_mirror_pods_utilization and drain_rules.is_mirror(shape))
            for shape in shapes
        ],
        dtype=bool,
    )[pods.cohort]
    ignored &= counted
    terminating = np.flatnonzero(~np.isnan(pods.deleted_at)).tolist()
    counted[
        [row for row in terminating if drain_rules.is_long_terminating(pods.records[row], tables.snapshot.time)]
    ] = 0

    def share(resource: str) -> Floats:
        return _share(tables, flags, resource, counted & ~ignored, ignored)

    utilization: Floats = np.maximum(*map(share, COMPUTE))
    for gpu in set(filter(None, gpus)):
        # A GPU that is not allocatable yet counts as idle.
        of_gpu = only(np.nan_to_num(share(gpu)), ~np.isnan(utilization))
        utilization = np.where([each == gpu for each in gpus], of_gpu, utilization)
    return utilization


def _share(tables: Tables, flags: ScaleDownSettings, resource: str, counted: Bools, ignored: Bools) -> Floats:
    by_pod = node_load.charges(tables, resource)
    requested = node_load.sum_on_nodes(tables, only(by_pod, counted))
    for pod in tables.waiting:
        row = tables.nodes.rows.get(pod.nominated_node)
        if row is not None and not drain_rules.is_expendable(pod.shape, flags):
            requested[row] += pod.shape.scheduled.of(resource)
    room = node_load.allocatable(tables, resource) - node_load.sum_on_nodes(tables, only(by_pod, ignored))
    # Upstream divides whole thousandths, so a node at exactly the threshold is not lost to float noise.
    return ratio((requested * 1000).round(), (room * 1000).round())

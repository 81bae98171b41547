"""Whose history a workload's advice depends on besides its own: `Room` lets raises share a quota and the nodes."""

from collections.abc import Callable
from typing import Literal

from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.sizing.room import CROWDED_BY_ALL
from fitgauge.model.resources import RESOURCES
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import ON_EVERY_NODE, Workload

Rivals = Literal["none", "namespace", "cluster"]


def rivals_of(is_meant: Callable[[Workload], bool], advice: Advice, snapshot: Snapshot, headroom: float) -> Rivals:
    """A cut takes nothing from anyone, so only raises have rivals."""
    pairs = zip(advice.subjects.workloads, advice.sized, strict=True)
    raised = [(workload, sized) for workload, sized in pairs if sized.growth and is_meant(workload)]
    # What a node has left however far the DaemonSets are raised.
    sure = {name: _smallest(snapshot, name) * (1 - headroom - CROWDED_BY_ALL) for name in RESOURCES}
    for workload, sized in raised:
        charge = {name: sized.shape.scheduled.of(name) for name in RESOURCES}
        charge |= {each.resource: each.request for each in sized.growth}
        if workload.kind in ON_EVERY_NODE or any(charge[name] > max(sure[name], 0) for name in RESOURCES):
            return "cluster"
    with_quota = {quota.namespace for quota in snapshot.quotas or ()}
    return "namespace" if any(workload.namespace in with_quota for workload, _ in raised) else "none"


def _smallest(snapshot: Snapshot, resource: str) -> float:
    amounts = (node.allocatable.get(resource) for node in snapshot.nodes or ())
    return min(filter(None, amounts), default=float("inf"))

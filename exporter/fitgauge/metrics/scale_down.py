"""Why idle nodes stay."""

from collections.abc import Iterator

import numpy as np

from fitgauge.analysis.nodes import node_load
from fitgauge.engine import Assessment
from fitgauge.metrics.metric import NODE, Metric, Samples, Subject, by_resource
from fitgauge.model.arrays import only
from fitgauge.model.resources import RESOURCES

UTILIZATION = Metric("node_scale_down_utilization_ratio", "Utilization as Cluster Autoscaler computes it.", NODE)
CANDIDATE = Metric("node_scale_down_candidate", "1 if the node is idle enough to remove, blockers aside.", NODE)
BLOCKED = Metric("node_scale_down_blocked", "Of a candidate: 1 if something pins it, 0 if nothing is seen to.", NODE)
UNKNOWN = Metric(
    "node_scale_down_blockers_unknown", "1 for a candidate whose fate depends on budgets that can't be read.", NODE
)
BLOCKER = Metric(
    "scale_down_blocker",
    "1 for each pod that pins a candidate. Where the node itself blocks, the pod's labels are empty.",
    (*NODE, "namespace", "pod", "workload_kind", "workload", "autoscaler", "reason"),
)
HELD = by_resource("node_pool_{}_blocked", "{} allocatable on the pool's blocked candidates.", ("node_pool",))


def collect(assessment: Assessment) -> Iterator[Samples]:
    tables, scale_down = assessment.tables, assessment.scale_down
    rows = [(node.name, node.pool) for node in tables.nodes.records]
    unknown = (scale_down.candidate == 1) & np.isnan(scale_down.blocked)
    yield UTILIZATION.samples(rows, scale_down.utilization)
    yield CANDIDATE.samples(rows, scale_down.candidate)
    yield BLOCKED.samples(rows, scale_down.blocked)
    yield UNKNOWN.samples(rows, only(np.ones(len(rows)), unknown))
    yield BLOCKER.samples(scale_down.blockers, np.ones(len(scale_down.blockers)))
    assessed = np.flatnonzero(~np.isnan(scale_down.candidate)).tolist()
    for resource in RESOURCES:
        held = only(np.where(scale_down.blocked == 1, node_load.allocatable(tables, resource), 0), ~unknown).tolist()
        by_pool: dict[tuple[str, ...], float | None] = {}
        for row in assessed:  # one unknown node makes its pool's sum unknown
            by_pool[rows[row][1:]] = round((by_pool.get(rows[row][1:]) or 0) + held[row], 9)
        yield HELD[resource].mapped(by_pool)


SUBJECT = Subject("Scale-down", [UTILIZATION, CANDIDATE, BLOCKED, UNKNOWN, BLOCKER, *HELD.values()], collect)

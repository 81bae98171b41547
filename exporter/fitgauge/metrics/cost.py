"""The bill for an hour. There are no series without prices."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import NODE, Metric, Samples, Subject

_POOL = ("node_pool",)
OF_NODE = Metric("node_hourly_cost", "What the node costs; on Fargate and Autopilot, what its pods do.", NODE)
UNPRICED = Metric("node_unpriced", "1 for a node whose cost is unknown. Every sum that it is part of is absent.", NODE)
WHOLE = Metric("node_pool_hourly_cost", "What the pool's nodes cost.", _POOL)
REQUESTED = Metric("node_pool_requested_hourly_cost", "The part of that which pods request.", _POOL)
USED = Metric("node_pool_used_hourly_cost", "What the measured pods use, at the same rates.", _POOL)
IDLE = Metric("node_pool_idle_hourly_cost", "The part that no pod requests.", _POOL)
IDLE_GPUS = Metric("node_pool_idle_gpu_hourly_cost", "The part of the idle cost that is GPUs.", _POOL)
NEEDED = Metric("node_pool_needed_hourly_cost", "What the nodes needed would cost.", (*_POOL, "sizing"))
SAVING = Metric(
    "node_pool_saving_hourly_cost",
    "What packing alone would take off the pool's cost, and what the advice adds to that, net of raises.",
    (*_POOL, "by"),
)
CUTS = Metric("node_pool_cuts_hourly_cost", "What the requests cost that the advice frees.", _POOL)
RAISES = Metric("node_pool_raises_hourly_cost", "What the requests cost that it adds.", _POOL)


def collect(assessment: Assessment) -> Iterator[Samples]:
    bill, savings = assessment.bill, assessment.savings
    if not bill or not savings:
        return
    nodes = [(node.name, node.pool) for node in assessment.tables.nodes.records]
    yield OF_NODE.samples(nodes, [cost.whole if cost else None for cost in bill.nodes.values()])
    yield UNPRICED.samples(nodes, [None if cost else 1 for cost in bill.nodes.values()])
    pools, bills = [(pool,) for pool in bill.pools], bill.pools.values()
    yield WHOLE.samples(pools, [each.whole for each in bills])
    yield REQUESTED.samples(pools, [each.requested for each in bills])
    yield USED.samples(pools, [each.used for each in bills])
    yield IDLE.samples(pools, [each.idle for each in bills])
    yield IDLE_GPUS.samples(pools, [each.idle_gpus if each.of_gpus else None for each in bills])
    saved = savings.pools.values()
    yield NEEDED.samples(pools, [each.needed for each in saved], sizing="current")
    yield NEEDED.samples(pools, [each.recommended for each in saved], sizing="recommended")
    yield SAVING.samples(pools, [each.by_packing for each in saved], by="packing")
    yield SAVING.samples(pools, [each.by_advice for each in saved], by="advice")
    yield CUTS.samples(pools, [each.cuts for each in saved])
    yield RAISES.samples(pools, [each.raises for each in saved])


SUBJECT = Subject(
    "Cost", [OF_NODE, UNPRICED, WHOLE, REQUESTED, USED, IDLE, IDLE_GPUS, NEEDED, SAVING, CUTS, RAISES], collect
)

"""The bill for an hour. There are no series without prices."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import NODE, Metric, Samples, Subject

_POOL = ("node_pool",)
OF_NODE = Metric("node_hourly_cost", "What the node costs.", NODE)
UNPRICED = Metric("node_unpriced", "1 for a node without a price. Every sum that it is part of is absent.", NODE)
WHOLE = Metric("node_pool_hourly_cost", "What the pool's nodes cost.", _POOL)
REQUESTED = Metric("node_pool_requested_hourly_cost", "The part of that which pods request.", _POOL)
USED = Metric("node_pool_used_hourly_cost", "What the measured pods use, at the same rates.", _POOL)
IDLE = Metric("node_pool_idle_hourly_cost", "The part that no pod requests.", _POOL)
NEEDED = Metric("node_pool_needed_hourly_cost", "What the nodes needed would cost.", (*_POOL, "sizing"))


def collect(assessment: Assessment) -> Iterator[Samples]:
    if not (bill := assessment.bill):
        return
    nodes = [(node.name, node.pool) for node in assessment.tables.nodes.records]
    yield OF_NODE.samples(nodes, [cost.whole if cost else None for cost in bill.nodes.values()])
    yield UNPRICED.samples(nodes, [None if cost else 1 for cost in bill.nodes.values()])
    pools, bills = [(pool,) for pool in bill.pools], bill.pools.values()
    yield WHOLE.samples(pools, [each.whole for each in bills])
    yield REQUESTED.samples(pools, [each.requested for each in bills])
    yield USED.samples(pools, [each.used for each in bills])
    yield IDLE.samples(pools, [each.idle for each in bills])
    packed = (assessment.packing or {}).items()
    yield NEEDED.mapped({(pool, sizing): cost for pool, each in packed for sizing, cost in each.hourly_cost.items()})


SUBJECT = Subject("Cost", [OF_NODE, UNPRICED, WHOLE, REQUESTED, USED, IDLE, NEEDED], collect)

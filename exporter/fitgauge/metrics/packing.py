"""How many nodes each pool needs."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import Metric, Samples, Subject

NEEDED = Metric("node_pool_nodes_needed", "Nodes that would hold the pool's busiest hour.", ("node_pool", "sizing"))
BINDING = Metric("node_pool_binding_info", "1 for what decides that number.", ("node_pool", "sizing", "resource"))
NOT_MODELLED = Metric(
    "node_pool_unmodelled_constraint_info",
    "1 for a scheduling constraint that the pool's pods have and that number ignores.",
    ("node_pool", "constraint"),
)
_SHAPE = ("node_pool", "shape")
SHAPE_NODES = Metric("node_pool_best_shape_nodes", "Nodes of the cheapest candidate that holds the advice.", _SHAPE)
SHAPE_COST = Metric("node_pool_best_shape_hourly_cost", "What those nodes would cost.", _SHAPE)


def collect(assessment: Assessment) -> Iterator[Samples]:
    pools = (assessment.packing or {}).items()
    needed = {(pool, sizing): each for pool, packed in pools for sizing, each in packed.needed.items()}
    yield NEEDED.mapped({key: each.nodes for key, each in needed.items()})
    yield BINDING.mapped({(*key, each.bound_by): 1 for key, each in needed.items() if each.bound_by})
    yield NOT_MODELLED.mapped({(pool, name): 1 for pool, packed in pools for name in packed.not_modelled})
    best = {(pool, packed.best_shape.name): packed.best_shape for pool, packed in pools if packed.best_shape}
    yield SHAPE_NODES.mapped({key: each.nodes for key, each in best.items()})
    yield SHAPE_COST.mapped({key: each.hourly_cost for key, each in best.items()})


SUBJECT = Subject("Nodes needed", [NEEDED, BINDING, NOT_MODELLED, SHAPE_NODES, SHAPE_COST], collect)

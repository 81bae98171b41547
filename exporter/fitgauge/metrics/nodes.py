"""Nodes: their load, and their class."""

from collections import Counter
from collections.abc import Iterator

from fitgauge.analysis.nodes import node_load
from fitgauge.engine import Assessment
from fitgauge.metrics.metric import NODE, Metric, Samples, Subject, by_resource
from fitgauge.model.resources import RESOURCES

ALLOCATABLE = by_resource("node_{}_allocatable", "{} that pods can request; absent for virtual nodes.", NODE)
REQUEST = by_resource("node_{}_request", "{} that the scheduler charges for the node's pods.", NODE)
USAGE = by_resource("node_{}_usage", "{} usage of the whole node.", NODE)
UTILIZATION = Metric(
    "node_utilization_ratio",
    "Requests or usage over allocatable, as the descheduler computes it.",
    (*NODE, "resource", "basis"),
)
THRESHOLD = Metric(
    "node_utilization_threshold_ratio", "The threshold in force.", (*NODE, "resource", "basis", "threshold_type")
)
CLASSIFICATION = Metric(
    "node_classification",
    "0 under-utilized, 1 appropriate, 2 over-utilized; absent for NotReady and virtual nodes.",
    (*NODE, "basis"),
)
THRESHOLD_MODE = Metric("node_threshold_mode", "0 static thresholds, 1 deviations from the mean.")
POOL_NODES = Metric("node_pool_nodes", "Nodes in the pool, virtual ones aside.", ("node_pool",))


def collect(assessment: Assessment) -> Iterator[Samples]:
    tables = assessment.tables
    rows = [(node.name, node.pool) for node in tables.nodes.records]
    for resource in RESOURCES:
        yield ALLOCATABLE[resource].samples(rows, node_load.allocatable(tables, resource))
        yield REQUEST[resource].samples(rows, node_load.scheduled(tables, resource))
        yield USAGE[resource].samples(rows, tables.nodes.used(resource))
    for basis, classes in assessment.classification.by_basis.items():
        yield CLASSIFICATION.samples(rows, classes.node_class, basis=basis)
        for resource, utilization in classes.utilization.items():
            yield UTILIZATION.samples(rows, utilization, resource=resource, basis=basis)
        for side, thresholds in (("low", classes.low), ("high", classes.high)):
            for resource, threshold in thresholds.items():
                yield THRESHOLD.samples(rows, threshold, resource=resource, basis=basis, threshold_type=side)
    yield THRESHOLD_MODE.value(assessment.classification.deviation)
    yield POOL_NODES.mapped(Counter((node.pool,) for node in tables.nodes.records if not node.virtual))


SUBJECT = Subject(
    "Nodes",
    [
        *(pair[resource] for resource in RESOURCES for pair in (ALLOCATABLE, REQUEST, USAGE)),
        UTILIZATION,
        THRESHOLD,
        CLASSIFICATION,
        THRESHOLD_MODE,
        POOL_NODES,
    ],
    collect,
)

"""What the pods on each node add up to. Unknown unless every pod is visible."""

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Floats, floats, row_of, sum_by
from fitgauge.model.resources import RESOURCES


def allocatable(tables: Tables, resource: str) -> Floats:
    """Unknown for a virtual node, whose claim would swamp every total."""
    return floats([None if node.virtual else node.allocatable.get(resource) for node in tables.nodes.records])


def sum_on_nodes(tables: Tables, by_pod: Floats) -> Floats:
    size = len(tables.nodes.records)
    if not tables.snapshot.all_pods_visible:
        return np.full(size, np.nan)
    placed = tables.pods.node >= 0
    return np.nan_to_num(sum_by(tables.pods.node[placed], by_pod[placed], size))


def charges(tables: Tables, resource: str) -> Floats:
    """For each pod, as the scheduler counts."""
    if resource in RESOURCES:
        return tables.pods.scheduled(resource)
    if resource == "pods":
        return np.ones(len(tables.pods.records))
    return floats([shape.scheduled.of(resource) for shape in tables.shapes])[tables.pods.cohort]


def scheduled(tables: Tables, resource: str) -> Floats:
    return sum_on_nodes(tables, charges(tables, resource))


def specified(tables: Tables, resource: str) -> Floats:
    """By the spec alone, as the descheduler counts."""
    if resource == "pods":
        return scheduled(tables, resource)
    if resource in RESOURCES:
        return sum_on_nodes(tables, row_of(tables.pods.specified, resource))
    return sum_on_nodes(tables, floats([shape.specified.of(resource) for shape in tables.shapes])[tables.pods.cohort])

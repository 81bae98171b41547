"""How long a leaking container has left."""

from typing import NamedTuple

import numpy as np

from fitgauge.analysis.nodes import node_load
from fitgauge.analysis.sizing.needs import Evidence
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import argmax_by, take
from fitgauge.model.workload import WorkloadContainer


class Leak(NamedTuple):
    key: WorkloadContainer
    row: int  # of ContainerTable: the largest replica
    bytes_per_second: float
    seconds_left: float  # NaN where neither a limit nor the node's free memory is known


def forecast(tables: Tables, evidence: Evidence) -> list[Leak]:
    containers = tables.containers
    growing = np.flatnonzero(evidence.memory_growth[: len(tables.keys)] > 0)
    if not len(growing):
        return []
    largest = argmax_by(containers.key, containers.used("memory"), len(tables.keys))
    keys = growing[largest[growing] >= 0]
    rows, rates = largest[keys], evidence.memory_growth[keys]
    node_free = node_load.allocatable(tables, "memory") - tables.nodes.used("memory")
    limit = containers.limit("memory")[rows]
    room = np.where(
        limit > 0, limit - containers.used("memory")[rows], take(node_free, tables.pods.node[containers.pod[rows]])
    )
    columns = (keys, rows, rates, np.maximum(room, 0) / rates)
    return [Leak(tables.keys[key], *rest) for key, *rest in zip(*(each.tolist() for each in columns), strict=True)]

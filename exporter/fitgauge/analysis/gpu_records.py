"""One tick's GPUs as records, for reports. Only what has GPUs is listed. None is unknown."""

from typing import NamedTuple

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.gpus import GpuTable
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import optional


class OfGroup(NamedTuple):
    request: float | None  # the highest of any replica
    usage_ratio: float | None
    idle: float | None  # of all replicas


class OfPlacement(NamedTuple):
    scheduled: float | None
    usage: float | None


class OfNode(NamedTuple):
    allocatable: float | None
    scheduled: float | None
    usage: float | None


class GpuRecords(NamedTuple):
    groups: dict[tuple[str, ...], OfGroup]  # by the fields of a Group
    placements: dict[Placement, OfPlacement]
    nodes: dict[str, OfNode]


def gpu_records(tables: Tables, gpus: GpuTable) -> GpuRecords:
    numbers, *amounts = gpus.by_group(tables.containers.group)
    groups = zip([tables.groups[each] for each in numbers], map(OfGroup, *map(optional, amounts)), strict=True)
    of_placements = map(OfPlacement, *map(optional, gpus.sums(tables.pods.placement, len(tables.placements))))
    placements = {key: each for key, each in zip(tables.placements, of_placements, strict=True) if each.scheduled}
    nodes = {}
    columns = map(optional, (gpus.allocatable, *gpus.sums(tables.pods.node, len(tables.nodes.records))))
    for node, allocatable, held, used in zip(tables.nodes.records, *columns, strict=True):
        if allocatable or held:
            load = (held or 0.0, used) if tables.snapshot.all_pods_visible else (None, None)
            nodes[node.name] = OfNode(allocatable, *load)
    return GpuRecords(dict(groups), placements, nodes)

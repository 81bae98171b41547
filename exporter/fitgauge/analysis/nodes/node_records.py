"""One tick's nodes, and each workload's share of each pool, as records. The dictionaries are by resource."""

from collections.abc import Callable
from typing import NamedTuple

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.nodes import node_load
from fitgauge.analysis.nodes.classification import CLASS_NAMES, Classification
from fitgauge.analysis.nodes.scale_down import ScaleDown
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Floats, by_resource, only, optional, sum_by
from fitgauge.model.node import Node
from fitgauge.model.resources import RESOURCES
from fitgauge.model.settings.prices import Price

ByResource = dict[str, float | None]


class NodeRecord(NamedTuple):
    node: Node
    allocatable: ByResource
    requested: ByResource
    used: ByResource
    utilization: dict[str, ByResource]  # this and the next: by basis, which is requests or usage
    node_class: dict[str, str | None]
    scale_down_utilization: float | None
    candidate: bool
    blocked: bool | None  # of a candidate; None where it depends on budgets that can't be read


class PlacementRecord(NamedTuple):
    placement: Placement
    scheduled: ByResource
    used: ByResource  # init containers aside
    hourly_cost: float | None = None  # of what it requests
    hourly_cost_used: float | None = None
    price: Price | None = None


def node_records(tables: Tables, classification: Classification, scale_down: ScaleDown) -> list[NodeRecord]:
    allocatable = _by_row(lambda name: node_load.allocatable(tables, name))
    requested = _by_row(lambda name: node_load.scheduled(tables, name))
    used, by_basis = _by_row(tables.nodes.used), classification.by_basis
    utilization = {basis: _by_row(classes.utilization.__getitem__) for basis, classes in by_basis.items()}
    class_names = dict(enumerate(CLASS_NAMES))
    share, blocked = optional(scale_down.utilization), optional(scale_down.blocked)
    return [
        NodeRecord(
            node,
            allocatable[row],
            requested[row],
            used[row],
            {basis: rows[row] for basis, rows in utilization.items()},
            {basis: class_names.get(classes.node_class[row]) for basis, classes in by_basis.items()},
            share[row],
            candidate=bool(scale_down.candidate[row] == 1),
            blocked=None if blocked[row] is None else bool(blocked[row]),
        )
        for row, node in enumerate(tables.nodes.records)
    ]


def placement_records(tables: Tables, bill: Bill | None) -> list[PlacementRecord]:
    pods, containers, size = tables.pods, tables.containers, len(tables.placements)
    placement = pods.placement[containers.pod]
    scheduled = _by_row(lambda name: sum_by(pods.placement, pods.scheduled(name), size))
    used = _by_row(lambda name: sum_by(placement, only(containers.used(name), containers.long_running), size))
    costs = (optional(bill.requested), optional(bill.used), bill.mean_prices(pods.placement, size)) if bill else ()
    return list(map(PlacementRecord, tables.placements, scheduled, used, *costs))


def _by_row(column: Callable[[str], Floats]) -> list[ByResource]:
    return [dict(zip(RESOURCES, optional(row), strict=True)) for row in by_resource(column).T]

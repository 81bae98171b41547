"""Totals by pool, and the nodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from fitgauge.analysis.cost.prices import NodeCost
from fitgauge.analysis.nodes.node_records import NodeRecord
from fitgauge.analysis.nodes.packing import PoolPacking
from fitgauge.engine import Assessment
from fitgauge.model.node_labels import instance_type_of
from fitgauge.model.resources import DECLARED, RESOURCES
from fitgauge.report import gpus, money, shares
from fitgauge.report.breakdown import Part, Sums, add_up
from fitgauge.report.model import Cell, Column, Filters, Table, amount, amount_key, rows_of
from fitgauge.report.units import show

SUMS = Sums("pools", ("node_pool",), of_all=tuple(amount_key(each, "saved") for each in RESOURCES))
_BASES = {"requests": "req", "usage": "used"}
_IDLE = money.cost("cost_idle", "Cost of idle capacity")
_NEEDED = money.cost("cost_needed", "Cost of the nodes needed now")
_ADVISED = money.cost("cost_recommended", "Cost after the advice", "Cost advised")
_SHAPE_NODES = Column("best_shape_nodes", "Nodes of that shape", "count")
_SHAPE_COST = money.cost("best_shape_cost", "Cost of those nodes")


def pool_table(assessment: Assessment, filters: Filters, workloads: Table) -> Table:
    """Amounts, and what they cost, are those of the workloads shown. Nodes and their bill are the whole pool's."""
    columns = _pool_columns(assessment)
    sums = add_up(pool_parts(assessment, filters, workloads), "node_pool")
    nodes = Counter(node.pool for node in assessment.snapshot.nodes or () if not node.virtual)
    bills = assessment.bill.pools if assessment.bill else {}
    records, of_gpus = [], gpus.by_pool(assessment)
    for pool in sorted(str(pool) for (pool,) in sums if pool):
        record: dict[str, Cell] = {"node_pool": pool, "nodes": nodes.get(pool), **sums[pool,], **of_gpus.get(pool, {})}
        if bill := bills.get(pool):
            record |= {money.COST.key: money.monthly(bill.whole), _IDLE.key: money.monthly(bill.idle)}
        if packed := (assessment.packing or {}).get(pool):
            record |= _packing_cells(packed)
        if assessment.changes.recorded and not filters.narrows_pools:
            record |= {amount_key(r, "saved"): assessment.changes.saved[r].get(pool) for r in RESOURCES}
        records.append(record)
    return Table("pools", "Pools", columns, rows_of(columns, records), ("node_pool",))


def pool_parts(assessment: Assessment, filters: Filters, workloads: Table) -> Iterator[Part]:
    """A pool with nodes has a row even if none of its workloads is shown."""
    yield from shares.parts(assessment, filters, workloads)
    bills = assessment.bill.pools if assessment.bill else {}
    with_nodes = {node.pool for node in assessment.snapshot.nodes or () if not node.virtual}
    for pool in sorted(filter(filters.has_pool, {*with_nodes, *bills})):
        yield {"node_pool": pool, money.REQUESTED.key: 0.0 if pool in bills else None}
    for pool in filter(filters.has_pool, gpus.by_pool(assessment)):
        yield {"node_pool": pool, gpus.SCHEDULED.key: 0.0}


def _pool_columns(assessment: Assessment) -> list[Column]:
    columns = [
        Column("node_pool", "Pool"),
        Column("nodes", "Nodes", "count", "Nodes", summed=True),
        Column("nodes_needed", "Nodes needed now", "count", "Needed now", summed=True),
        Column("nodes_needed_recommended", "Nodes needed as advised", "count", "Needed advised", summed=True),
        Column("bound_by", "Bound by", short="Bound by"),
        *shares.amount_columns(("saved", "saved so far")),
    ]
    saving_first = money.has_unit_prices(assessment.settings.prices)
    if saving_first:
        columns.append(money.SAVING)
    columns.append(Column("not_modelled", "Constraints not modelled"))
    if assessment.bill:
        columns += [money.COST, money.REQUESTED, money.USED, _IDLE, _NEEDED, _ADVISED]
        if not saving_first:
            columns.append(money.SAVING)
    if assessment.settings.packing.candidates:
        columns += [Column("best_shape", "Cheapest shape"), _SHAPE_NODES, _SHAPE_COST]
        columns.append(Column("best_shape_zones", "Their zones"))
    return columns + gpus.columns(assessment, "pools")


def _packing_cells(packed: PoolPacking) -> dict[str, Cell]:
    current, advised = packed.needed["current"], packed.needed.get("recommended")
    cells: dict[str, Cell] = {
        "nodes_needed": current.nodes,
        "bound_by": current.bound_by,
        "nodes_needed_recommended": advised.nodes if advised else None,
        "not_modelled": ", ".join(packed.not_modelled) or None,
        _NEEDED.key: money.monthly(packed.hourly_cost.get("current")),
        _ADVISED.key: money.monthly(packed.hourly_cost.get("recommended")),
    }
    if best := packed.best_shape:
        cells["best_shape_zones"] = ", ".join(f"{count} in {zone}" for zone, count in best.zones) or None
        cells |= {
            "best_shape": best.name,
            _SHAPE_NODES.key: best.nodes,
            _SHAPE_COST.key: money.monthly(best.hourly_cost),
        }
    return cells


def shape_notes(pools: Table) -> Iterator[str]:
    """Where a candidate beats keeping the pool's own nodes."""
    for row in pools.records():
        own = row.get(_ADVISED.key) or row.get(_NEEDED.key) or math.inf
        if row.get("best_shape") and row[_SHAPE_COST.key] < own:
            yield (
                f"Pool {row['node_pool']} would cost least as {row[_SHAPE_NODES.key]} of {row['best_shape']}: "
                f"{show(row[_SHAPE_COST.key], 'money')} a month."
            )


def node_table(assessment: Assessment, filters: Filters) -> Table:
    columns = [Column("node", "Node"), Column("node_pool", "Pool", short="Pool")]
    for resource in DECLARED.values():
        columns += [amount(resource.name, name, name) for name in ("allocatable", "request", "usage")]
        for basis, word in _BASES.items():
            title, short = f"{resource.noun} {basis}, share", f"{resource.short_noun} {word}"
            columns.append(Column(f"{resource.slug}_{basis}_ratio", title, "share", short))
    columns += [Column(f"class_by_{basis}", f"Class by {basis}", short=f"Class by {basis}") for basis in _BASES]
    columns += [Column("scale_down_utilization_ratio", "Autoscaler's utilization", "share")]
    columns += [Column("scale_down", "Scale-down", short="Scale-down")]
    costs = assessment.bill.nodes if assessment.bill else {}
    if assessment.bill:
        columns += [Column("instance_type", "Instance type"), Column("price_source", "Priced by")]
        columns.append(Column(money.COST.key, money.COST.title, "money"))
    columns += [amount(resource, "recommended", "requests after the advice") for resource in RESOURCES]
    columns.append(Column("kept_by", "Kept by"))
    columns += gpus.columns(assessment, "nodes")
    nodes = assessment.nodes()
    shown = (each for each in nodes if filters.has_pool(each.node.pool))
    records = [_node_cells(each, costs.get(each.node.name)) for each in shown]
    outlook, of_gpus = _outlook(assessment, nodes), gpus.by_node(assessment)
    records = [each | outlook[each["node"]] | of_gpus.get(str(each["node"]), {}) for each in records]
    return Table("nodes", "Nodes", columns, rows_of(columns, records), ("node",))


def _outlook(assessment: Assessment, nodes: list[NodeRecord]) -> dict[Cell, dict[str, Cell]]:
    """By node. These take in all of its pods, whichever workloads are shown."""
    scale_down, advised = assessment.scale_down, assessment.advised_on_nodes()
    reasons: dict[str, set[str]] = defaultdict(set)
    for blocker, own in zip(scale_down.blockers, scale_down.reasons, strict=True):
        reasons[blocker.node].update(reason for reason, _ in own)
    return {
        each.node.name: {amount_key(resource, "recommended"): advised[resource][row] for resource in RESOURCES}
        | {"kept_by": ", ".join(sorted(reasons[each.node.name])) or None}
        for row, each in enumerate(nodes)
    }


def _node_cells(record: NodeRecord, cost: NodeCost | None) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"node": record.node.name, "node_pool": record.node.pool}
    for name, resource in DECLARED.items():
        cells[resource.key("allocatable")] = record.allocatable[name]
        cells[resource.key("request")] = record.requested[name]
        cells[resource.key("usage")] = record.used[name]
        cells |= {f"{resource.slug}_{basis}_ratio": record.utilization[basis][name] for basis in _BASES}
    cells |= {f"class_by_{basis}": record.node_class[basis] for basis in _BASES}
    cells["scale_down_utilization_ratio"] = record.scale_down_utilization
    cells["instance_type"] = instance_type_of(record.node.labels) or None
    if cost:
        cells |= {money.COST.key: money.monthly(cost.whole), "price_source": cost.source}
    if record.candidate:
        cells["scale_down"] = {False: "candidate", True: "blocked", None: "blockers unknown"}[record.blocked]
    return cells

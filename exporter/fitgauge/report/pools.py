"""What the workloads shown add up to, by pool and by team. Nodes, their bill and idle capacity are the whole pool's."""

from collections.abc import Iterator

from msgspec.structs import replace

from fitgauge.analysis.nodes.packing import PoolPacking
from fitgauge.engine import Assessment
from fitgauge.model.resources import RESOURCES
from fitgauge.model.workload import Workload
from fitgauge.report import gpus, money
from fitgauge.report.model import Cell, Column, Part, Sums, Table, amount, amount_key, rows_of
from fitgauge.report.selection import Selection, nodes_by_pool
from fitgauge.report.sums import NO_ADVICE, UNKNOWN, add_up, names_of, total

SUMS = (
    Sums("pools", ("node_pool",), of_all=tuple(amount_key(each, "saved") for each in RESOURCES)),
    Sums("teams", ("team",), renamed={money.COST.key: money.REQUESTED.key}),
)
_AMOUNTS = (
    ("scheduled", "requested", "req"),
    ("usage", "usage now", "used"),
    ("unused", "unused now"),
    ("reclaimable", "reclaimable", "frees"),
    ("missing", "missing", "lacks"),
)
_IDLE = money.cost("cost_idle", "Cost of idle capacity")
_NEEDED = money.cost("cost_needed", "Cost of the nodes needed now")
_ADVISED = money.cost("cost_recommended", "Cost after the advice", "Cost advised")
_SHAPE_NODES = Column("best_shape_nodes", "Nodes of that shape", "count")
_SHAPE_COST = money.cost("best_shape_cost", "Cost of those nodes")


def pool_table(shown: Selection, workloads: Table) -> Table:
    assessment = shown.assessment
    columns, nodes = _pool_columns(assessment), nodes_by_pool(assessment.snapshot)
    pools = {str(each["node_pool"]): each for each in add_up(parts(shown, workloads), "node_pool") if each["node_pool"]}
    for pool, record in pools.items():
        record["nodes"] = nodes.get(pool)
        if assessment.bill and (bill := assessment.bill.pools.get(pool)):
            record |= {money.COST.key: money.monthly(bill.whole), _IDLE.key: money.monthly(bill.idle)}
        if packed := (assessment.packing or {}).get(pool):
            record |= _packing_cells(packed)
        if assessment.changes.recorded and not shown.filters.narrows_pools:
            record |= {amount_key(r, "saved"): assessment.changes.saved[r].get(pool) for r in RESOURCES}
    return Table("pools", "Pools", columns, sorted(rows_of(columns, pools.values())), ("node_pool",))


def team_table(shown: Selection, workloads: Table) -> Table:
    columns = [Column("team", "Team"), *_amount_columns()]
    if shown.assessment.bill:
        columns += [money.COST, replace(money.USED, short="Of it used"), replace(money.SAVING, short="Could save")]
    columns += gpus.columns(shown.assessment, "teams")
    sums = add_up(_workload_parts(shown, workloads), "team")
    records = [each | {money.COST.key: each.get(money.REQUESTED.key)} for each in sums]
    largest = (money.COST.key, "cpu_scheduled_cores")
    records.sort(key=lambda each: ([-(total([each.get(key)]) or 0) for key in largest], each["team"]))
    return Table("teams", "Teams", columns, rows_of(columns, records), ("team",))


def parts(shown: Selection, workloads: Table) -> Iterator[Part]:
    """A pool with nodes has a row even if none of its workloads is shown."""
    yield from _workload_parts(shown, workloads)
    snapshot, bill = shown.assessment.snapshot, shown.assessment.bill
    billed = bill.pools if bill else {}
    for pool in sorted(filter(shown.filters.has_pool, {*nodes_by_pool(snapshot), *billed})):
        yield {"node_pool": pool, money.REQUESTED.key: 0.0 if pool in billed else None}
    for node in snapshot.nodes or ():
        if (own := shown.gpus.nodes.get(node.name)) and shown.filters.has_pool(node.pool):
            yield {"node_pool": node.pool, gpus.ALLOCATABLE.key: own.allocatable, gpus.SCHEDULED.key: 0.0}


def _workload_parts(shown: Selection, workloads: Table) -> Iterator[Part]:
    """One for each row of `workloads`, and one for each workload's pods in each pool."""
    teams, bill = shown.assessment.teams or {}, shown.assessment.bill
    summed = [column.key for column in workloads.columns if column.summed]
    freed = {money.SAVING.key, *(amount_key(each, "reclaimable") for each in RESOURCES)}.intersection(summed)
    for record in workloads.records():
        workload = Workload(record["namespace"], record["workload_kind"], record["workload"])
        part = names_of(workload, node_pool=record["node_pool"], team=teams.get(workload))
        part |= {key: record[key] for key in summed if not (record["role"] == "init" and "unused" in key)}
        part |= {key: NO_ADVICE for key in freed if record[key] is None}
        if bill:
            part[money.REQUESTED.key] = 0.0  # a workload that has no pod now pays nothing
        yield part
    for placement, scheduled, used, cost, cost_used in shown.placements:
        workload = Workload(*placement[:3])
        part = names_of(workload, node_pool=placement.pool, team=teams.get(workload))
        for resource in RESOURCES:
            part[amount_key(resource, "scheduled")] = scheduled[resource]
            part[amount_key(resource, "usage")] = used[resource]
        if bill:  # without a cost, a pod is on a node that has no price
            part[money.REQUESTED.key] = UNKNOWN if cost is None else money.monthly(cost)
            part[money.USED.key] = UNKNOWN if cost is None else money.monthly(cost_used)
        yield part | gpus.cells(shown.gpus.placements.get(placement))


def _amount_columns(*more: tuple[str, ...]) -> list[Column]:
    return [amount(resource, *names, summed=True) for resource in RESOURCES for names in (*_AMOUNTS, *more)]


def _pool_columns(assessment: Assessment) -> list[Column]:
    columns = [
        Column("node_pool", "Pool"),
        Column("nodes", "Nodes", "count", "Nodes", summed=True),
        Column("nodes_needed", "Nodes needed now", "count", "Needed now", summed=True),
        Column("nodes_needed_recommended", "Nodes needed as advised", "count", "Needed advised", summed=True),
        Column("bound_by", "Bound by", short="Bound by"),
        *_amount_columns(("saved", "saved so far")),
        Column("not_modelled", "Constraints not modelled"),
    ]
    if assessment.bill:
        columns += [money.COST, money.REQUESTED, money.USED, _IDLE, _NEEDED, _ADVISED, money.SAVING]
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

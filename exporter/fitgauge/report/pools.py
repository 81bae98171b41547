"""What the workloads shown add up to, by pool and by team. Nodes, their bill and idle capacity are the whole pool's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from fitgauge.analysis.cost.bill import PoolBill
from fitgauge.analysis.cost.prices import WEIGHTS
from fitgauge.analysis.nodes.packing import PoolPacking
from fitgauge.analysis.savings import PoolSaving
from fitgauge.engine import Assessment
from fitgauge.model.resources import RESOURCES
from fitgauge.model.workload import Workload
from fitgauge.report import gpus, money
from fitgauge.report.bill import waste_in_money
from fitgauge.report.model import Cell, Column, Part, Sums, Table, amount, amount_key, rows_of
from fitgauge.report.selection import Selection, nodes_by_pool
from fitgauge.report.sums import NO_ADVICE, UNKNOWN, add_up, names_of, total
from fitgauge.report.workloads import showing_waste, waste

SUMS = (
    Sums("pools", ("node_pool",), of_all=tuple(amount_key(each, "saved") for each in RESOURCES)),
    Sums("teams", ("team",), renamed={money.COST.key: money.REQUESTED.key}),
)
_AMOUNTS = (
    ("scheduled", "requested", "request"),
    ("usage", "usage now", "used"),
    ("unused", "unused now"),
    ("reclaimable", "reclaimable", "frees"),
    ("missing", "missing", "raises"),
)
_NEEDED = money.cost("cost_needed", "Cost of the nodes needed now")
_ADVISED = money.cost("cost_recommended", "Cost of the nodes needed as advised")
_SHAPE_NODES = Column("best_shape_nodes", "Nodes of that shape", "count")
_SHAPE_COST = money.cost("best_shape_cost", "Cost of those nodes")


def pool_table(shown: Selection, all_parts: Iterable[Part]) -> Table:
    assessment = shown.assessment
    nodes, platforms = _nodes_and_platforms(assessment)
    columns = _pool_columns(assessment, bills_pods=bool(platforms))
    pools = {str(each["node_pool"]): each for each in add_up(all_parts, "node_pool") if each["node_pool"]}
    for pool, record in pools.items():
        record |= {"nodes": nodes.get(pool), "pods_billed_by": ", ".join(sorted(platforms.get(pool, ()))) or None}
        if assessment.bill and assessment.savings and (bill := assessment.bill.pools.get(pool)):
            record |= _money_cells(bill, assessment.savings.pools[pool])
        if packed := (assessment.packing or {}).get(pool):
            record |= _packing_cells(packed)
        if assessment.changes.recorded and not shown.filters.narrows_pools:
            record |= {amount_key(r, "saved"): assessment.changes.saved[r].get(pool) for r in RESOURCES}
    return Table("pools", "Pools", columns, sorted(rows_of(columns, pools.values())), ("node_pool",))


def team_table(shown: Selection, all_parts: Iterable[Part]) -> Table:
    """People see its money in the table `bill`, where that adds up."""
    assessment = shown.assessment
    columns = [Column("team", "Team"), *_amount_columns(assessment)]
    if assessment.bill:
        columns += [money.cost("cost", "Cost"), *money.worth_columns(assessment, money.USED)]
    columns += gpus.columns(assessment, "teams")
    sums = add_up((each for each in all_parts if "workload" in each), "team")
    records = [each | {money.COST.key: each.get(money.REQUESTED.key)} for each in sums]
    records.sort(key=_largest_waste_first)
    return Table("teams", "Teams", columns, rows_of(columns, records), ("team",))


def _largest_waste_first(team: Part) -> tuple[float, float, str]:
    in_money = waste_in_money(*(total([team.get(each.key)]) for each in (money.CUTS, money.UNUSED, money.HELD_GPUS)))
    return -in_money, -waste(team, WEIGHTS), str(team["team"])


def _nodes_and_platforms(assessment: Assessment) -> tuple[Counter[str], dict[str, set[str]]]:
    """By pool: the nodes that are paid for, and the platforms that bill for its pods instead."""
    nodes: Counter[str] = Counter()
    platforms = defaultdict(set)
    for node, platform in assessment.node_platforms():
        if platform:
            platforms[node.pool].add(platform)
        elif not node.virtual:
            nodes[node.pool] += 1
    return nodes, platforms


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
    assessment = shown.assessment
    teams, bill = assessment.teams or {}, assessment.bill
    priced = zip(savings.groups, savings.priced, strict=True) if (savings := assessment.savings) else ()
    unpriced = {group[:5] for group, has_price in priced if not has_price}
    unknown_worth = dict.fromkeys((each.key for each in money.worth_columns(assessment)), UNKNOWN)
    summed = [column.key for column in workloads.columns if column.summed]
    freed = {money.SAVING.key, *(amount_key(each, "reclaimable") for each in RESOURCES)}.intersection(summed)
    for record in workloads.records():
        workload = Workload(record["namespace"], record["workload_kind"], record["workload"])
        part = names_of(workload, node_pool=record["node_pool"], team=teams.get(workload))
        part |= {key: record[key] for key in summed if not (record["role"] == "init" and "unused" in key)}
        part |= {key: NO_ADVICE for key in freed if record[key] is None}
        if bill:
            part[money.REQUESTED.key] = 0.0  # a workload that has no pod now pays nothing
        if (*workload, record["container"], record["node_pool"]) in unpriced:
            part |= unknown_worth
        yield part
    for placement, scheduled, used, cost, cost_used, _ in shown.placements:
        workload = Workload(*placement[:3])
        part = names_of(workload, node_pool=placement.pool, team=teams.get(workload))
        for resource in RESOURCES:
            part[amount_key(resource, "scheduled")] = scheduled[resource]
            part[amount_key(resource, "usage")] = used[resource]
        if bill:  # without a cost, a pod is on a node that has no price
            part[money.REQUESTED.key] = UNKNOWN if cost is None else money.monthly(cost)
            part[money.USED.key] = UNKNOWN if cost is None else money.monthly(cost_used)
        yield part | gpus.cells(shown.gpus.placements.get(placement))


def _amount_columns(assessment: Assessment, *more: tuple[str, ...]) -> list[Column]:
    columns = [amount(resource, *names, summed=True) for resource in RESOURCES for names in (*_AMOUNTS, *more)]
    return showing_waste(columns, assessment)


def _pool_columns(assessment: Assessment, *, bills_pods: bool) -> list[Column]:
    columns = [
        Column("node_pool", "Pool"),
        Column("nodes", "Nodes", "count", "Nodes", summed=True),
        Column("nodes_needed", "Nodes needed now", "count", "Needed if packed", summed=True),
        Column("nodes_needed_recommended", "Nodes needed as advised", "count", "Needed after advice", summed=True),
        Column("busiest_hour", "Hour that needs those nodes, UTC", "time"),
        Column("bound_by", "What sets the nodes needed", short="Count set by"),
        *_amount_columns(assessment, ("saved", "saved so far")),
        Column("not_modelled", "What the nodes needed leave out"),
    ]
    if bills_pods:
        columns.append(Column("pods_billed_by", "Pods billed by", short="Pods billed by"))
    if assessment.bill:
        columns += [money.COST, money.REQUESTED, money.IDLE, _NEEDED, _ADVISED]
        columns += [money.BY_PACKING, money.BY_ADVICE, money.OF_IDLE, money.AFTER]
    if assessment.settings.packing.candidates:
        columns += [Column("best_shape", "Cheapest shape"), _SHAPE_NODES, _SHAPE_COST]
        columns.append(Column("best_shape_zones", "Their zones"))
    columns += money.worth_columns(assessment, money.USED)
    if assessment.bill and assessment.has_gpus:
        columns += [money.SPARE_GPUS, money.OF_GPUS]
    return columns + gpus.columns(assessment, "pools")


def _money_cells(bill: PoolBill, saving: PoolSaving) -> dict[str, Cell]:
    hourly = {
        money.COST: bill.whole,
        money.IDLE: bill.idle,
        money.SPARE_GPUS: bill.idle_gpus,
        _NEEDED: saving.needed,
        _ADVISED: saving.recommended,
        money.BY_PACKING: saving.by_packing,
        money.BY_ADVICE: saving.by_advice,
        money.OF_IDLE: saving.of_idle,
        money.OF_GPUS: saving.of_gpus,
        money.AFTER: saving.after,
    }
    return {column.key: money.monthly(each) for column, each in hourly.items()}


def _packing_cells(packed: PoolPacking) -> dict[str, Cell]:
    current, advised = packed.needed["current"], packed.needed.get("recommended")
    cells: dict[str, Cell] = {
        "nodes_needed": current.nodes,
        "busiest_hour": current.busiest_hour,
        "bound_by": current.bound_by,
        "nodes_needed_recommended": advised.nodes if advised else None,
        "not_modelled": ", ".join(packed.not_modelled) or None,
    }
    if best := packed.best_shape:
        cells["best_shape_zones"] = ", ".join(f"{count} in {zone}" for zone, count in best.zones) or None
        cells |= {
            "best_shape": best.name,
            _SHAPE_NODES.key: best.nodes,
            _SHAPE_COST.key: money.monthly(best.hourly_cost),
        }
    return cells

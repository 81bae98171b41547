"""Before against after. What the scheduler charges less is split into resizing, scaling, and coming or going."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.workload_pods import WorkloadPods, side_of
from fitgauge.model.node import NO_POOL
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import RESOURCES
from fitgauge.model.settings.prices import PriceSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.template import Template
from fitgauge.model.workload import Workload
from fitgauge.report import money
from fitgauge.report.breakdown import Breakdown, Part, Sums, add_up, part_of
from fitgauge.report.build import WHOLE_POOLS, caveats
from fitgauge.report.expectations import expectations, verdict
from fitgauge.report.model import (
    WORKLOAD_COLUMNS,
    WORKLOAD_NAME,
    Cell,
    Column,
    Filters,
    Report,
    Table,
    amount,
    amount_key,
    rows_of,
    total,
    with_labels,
    with_teams,
    workload_cells,
)
from fitgauge.report.savings import container_savings, pool_savings, role_of
from fitgauge.report.units import show

TABLES = ("workloads", "pools")
_FIRST_VERDICTS: dict[Cell, int] = {"not applied": 0, "rolling out": 1}
_SIDES = ("before", "after")
_CAUSES = {
    "saved": ("saved by resizing", "saved"),
    "scaled_away": ("saved by replica changes", ""),
    "removed": ("saved by removed, less added, workloads", ""),
}
_SAVING = Column(money.SAVING.key, "Freed requests, potential a month", "money", summed=True)
_COSTS = [money.cost(f"cost_{side}", f"Bill {side},", f"Bill {side}") for side in _SIDES]
_SAVED = money.cost("cost_saved", "Saved", "Saved a month")


def build_comparison(
    before: Snapshot,
    after: Snapshot,
    templates: Sequence[Template] | None,
    filters: Filters,
    prices: PriceSettings | None,
    team_labels: Sequence[str] = (),
) -> Report:
    sides = [side_of(snapshot, prices, team_labels) for snapshot in (before, after)]
    old, new = (side.workloads for side in sides)
    bills = [side.bill for side in sides]
    priced = any(bills)
    labels = {each: sides[0].labels.get(each, []) + own for each, own in sides[1].labels.items()}
    labels = sides[0].labels | labels
    teams = (sides[0].teams or {}) | (sides[1].teams or {}) if team_labels else None
    filters = with_teams(with_labels(filters, lambda: labels), teams)
    # Among the namespaces alone, so that no other filter changes which workload a manifest is taken for.
    expected = expectations(templates or (), filter(Filters(namespaces=filters.namespaces).has_workload, {*old, *new}))
    records: list[dict[str, Cell]] = []
    of_containers: list[Part] = []
    of_pools: list[Part] = [{"node_pool": pool} for pool in _with_nodes(before, after) if filters.has_pool(pool)]
    for workload in sorted(filter(filters.has_workload, {*old, *new, *expected})):
        pair = old.get(workload, WorkloadPods()), new.get(workload, WorkloadPods())
        wanted = expected.get(workload, {})
        pools = sorted(filter(filters.has_pool, {*pair[0].pools, *pair[1].pools} or {""}))
        names = list({**pair[0].containers, **pair[1].containers, **wanted})
        parts = []
        for pool in pools:
            price = money.unit_price(pool, prices, bills[1]) or money.unit_price(pool, prices, bills[0])
            savings = pool_savings(*pair, pool, price)
            parts += [part_of(workload, pool) | each for each in container_savings(*pair, pool, savings, names)]
            of_pools += [part_of(workload, pool) | savings] if pool else []
        of_containers += parts
        for (name,), sums in add_up(parts, "container").items():
            records.append(
                _container_cells(workload, str(name), *pair, wanted) | sums | {"node_pool": ", ".join(pools)}
            )
    records.sort(key=_rank)

    columns = _workload_columns(expecting=templates is not None, priced=priced)
    workloads = Table(
        "workloads",
        "Workloads",
        columns,
        rows_of(columns, records),
        WORKLOAD_NAME,
        () if templates is None else ("expected",),
    )
    notes = [f"Before is {show(before.time, 'time')} UTC. Usage is a single sample on each side, for one replica."]
    counted = filters.notes()
    if filters.pools:
        counted.append("Pods and savings are those in the pool. Requests, usage and status are the whole workload's.")
    if filters.narrows_pools:
        counted.append(WHOLE_POOLS)
    if verdicts := Counter(record["expected"] for record in records if "expected" in record):
        counted.append(f"Of the expected: {', '.join(f'{count} {name}' for name, count in verdicts.most_common())}.")
    notes += dict.fromkeys([*caveats(before), *caveats(after), *counted])
    for bill, snapshot in zip(bills, (before, after), strict=True):
        unpriced = money.unpriced_notes(bill, (each for each in snapshot.nodes or () if filters.has_pool(each.pool)))
        notes += [note for note in unpriced if note not in notes]
    if priced:
        notes.append("Money is saved when nodes go. Until then, freed requests are only potential.")
    tables = [workloads, _pool_table(of_pools, before, after, bills)]
    by_container = Sums("workloads", tuple(column.key for column in WORKLOAD_COLUMNS))
    all_parts = [(of_containers, [by_container]), (of_pools, [Sums("pools", ("node_pool",))])]
    breakdown = Breakdown(filters, all_parts, labels, teams, counted)
    currency = prices.currency if prices else ""
    return Report("Before and after", after.time, notes, tables, currency, breakdown=lambda: breakdown)


def _rank(record: dict[str, Cell]) -> tuple[int, float]:
    """What was expected and is not live comes first, although it has saved nothing. Then the largest changes."""
    saved = (total([record["cpu_saved_cores"]]) or 0) * 2**33 + (total([record["memory_saved_bytes"]]) or 0)
    return _FIRST_VERDICTS.get(record.get("expected"), len(_FIRST_VERDICTS)), -abs(saved)


def _with_nodes(*snapshots: Snapshot) -> list[str]:
    return sorted({node.pool for each in snapshots for node in each.nodes or () if not node.virtual})


def _container_cells(
    workload: Workload, name: str, old: WorkloadPods, new: WorkloadPods, expected: dict[str, Amounts]
) -> dict[str, Cell]:
    cells = workload_cells((*workload, name)) | {"role": role_of(name, old, new), "status": _status(old, new, name)}
    for side, pods in zip(_SIDES, (old, new), strict=True):
        cells |= _side_cells(pods, name, side)
    if name in expected:
        cells["expected"] = verdict(expected[name], new, name)
        cells |= {amount_key(r, "request_expected"): expected[name].request(r) for r in RESOURCES}
    return cells


def _side_cells(pods: WorkloadPods, name: str, side: str) -> dict[str, Cell]:
    forms = pods.containers.get(name, [])
    cells: dict[str, Cell] = {}
    for resource in RESOURCES:
        cells[amount_key(resource, f"usage_{side}")] = pods.usage.get((name, resource))
        for what, read in (("request", Amounts.request), ("limit", Amounts.limit)):
            values = {read(each.in_force, resource) for each, _ in forms}
            cells[amount_key(resource, f"{what}_{side}")] = max((v for v in values if v is not None), default=None)
            if len(values) > 1:  # to the scheduler, no request is 0
                cells[amount_key(resource, f"{what}_{side}_min")] = min(value or 0.0 for value in values)
    return cells


def _status(old: WorkloadPods, new: WorkloadPods, name: str) -> str:
    was, now = ({each.in_force for each, _ in side.containers.get(name, ())} for side in (old, new))
    if not (was and now):
        return "added" if now else "removed" if was else "not running"
    changes = []
    if was != now:
        changes.append("mid-rollout" if len(now) > 1 else "resized")
    if old.whole.replicas != new.whole.replicas:
        changes.append("scaled")
    return ", ".join(changes) or "unchanged"


def _workload_columns(*, expecting: bool, priced: bool) -> list[Column]:
    columns = [*WORKLOAD_COLUMNS, Column("node_pool", "Pool"), Column("role", "Role")]
    columns.append(Column("status", "Status", short="Status"))
    if expecting:
        columns.append(Column("expected", "Against the manifests"))
    columns += [Column(f"replicas_{side}", f"Replicas {side}", "count", f"Pods {side}") for side in _SIDES]
    for resource in RESOURCES:
        for what in ("request", "limit"):
            for side in _SIDES:
                lowest = amount(resource, f"{what}_{side}_min", f"{what} {side}, lowest")
                short = side if what == "request" else ""
                columns += [amount(resource, f"{what}_{side}", f"{what} {side}", short, low=lowest.key), lowest]
        if expecting:
            columns.append(amount(resource, "request_expected", "request expected"))
        columns += [amount(resource, f"usage_{side}", f"usage {side}") for side in _SIDES]
        columns += [amount(resource, cause, *titles, summed=True) for cause, titles in _CAUSES.items()]
    return [*columns, _SAVING] if priced else columns


def _pool_table(parts: list[Part], before: Snapshot, after: Snapshot, bills: list[Bill | None]) -> Table:
    columns = [Column("node_pool", "Pool")]
    columns += [Column(f"nodes_{side}", f"Nodes {side}", "count", f"Nodes {side}", summed=True) for side in _SIDES]
    for resource in RESOURCES:
        columns += [amount(resource, f"scheduled_{side}", f"requested {side}", side, summed=True) for side in _SIDES]
        columns += [amount(resource, cause, *titles, summed=True) for cause, titles in _CAUSES.items()]
    if any(bills):
        columns += [replace(_SAVING, short="Potential"), *_COSTS, _SAVED]
    nodes = {
        f"nodes_{side}": Counter(node.pool for node in snapshot.nodes if not node.virtual)
        for side, snapshot in zip(_SIDES, (before, after), strict=True)
        if snapshot.nodes is not None
    }
    records: list[dict[str, Cell]] = [
        {"node_pool": pool, **sums, **{key: counts[str(pool)] for key, counts in nodes.items()}}
        for (pool,), sums in sorted(add_up(parts, "node_pool").items())
    ]
    for record in records:
        pool = str(record["node_pool"])
        was, now = (_bill_of(pool, *pair) for pair in zip(bills, (before, after), strict=True))
        record |= {
            _COSTS[0].key: was,
            _COSTS[1].key: now,
            _SAVED.key: None if was is None or now is None else was - now,
        }
    return Table("pools", "Pools", columns, rows_of(columns, records), ("node_pool",))


def _bill_of(pool: str, bill: Bill | None, snapshot: Snapshot) -> float | None:
    if bill is None or snapshot.nodes is None:
        return None
    if pool in bill.pools:
        return money.monthly(bill.pools[pool].whole)
    names = {node.name for node in snapshot.nodes}
    on_unknown_nodes = pool == NO_POOL and any(p.node and not p.finished and p.node not in names for p in snapshot.pods)
    return None if on_unknown_nodes else 0.0

"""Before against after. What the scheduler charges less is split into resizing, scaling, and coming or going."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.workload_pods import WorkloadPods, side_of
from fitgauge.manifests.workloads import Manifest
from fitgauge.model.node import NO_POOL
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import DECLARED, RESOURCES
from fitgauge.model.settings.prices import PriceSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload
from fitgauge.report import money, notes
from fitgauge.report.expectations import Expectation, Expected, expectations, verdict
from fitgauge.report.model import (
    WORKLOAD_COLUMNS,
    WORKLOAD_NAME,
    Breakdown,
    Cell,
    Column,
    Filters,
    Part,
    Report,
    Sums,
    Table,
    amount,
    amount_key,
    rows_of,
)
from fitgauge.report.savings import container_savings, pool_savings, role_of
from fitgauge.report.selection import nodes_by_pool, resolved, with_pending
from fitgauge.report.sums import add_up, names_of, total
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

_Workloads = Mapping[Workload, WorkloadPods]


def build_comparison(
    before: Snapshot,
    after: Snapshot,
    templates: Sequence[Manifest] | Callable[[_Workloads, _Workloads, Filters], Expected] | None,
    filters: Filters,
    prices: PriceSettings | None,
    team_labels: Sequence[str] = (),
) -> Report:
    """For a rendered checkout, `templates` is a function of the workloads before and after, and the filters."""
    sides = [side_of(snapshot, prices, team_labels) for snapshot in (before, after)]
    old, new = (side.workloads for side in sides)
    bills = [side.bill for side in sides]
    priced = any(bills)
    labels = {each: sides[0].labels.get(each, []) + own for each, own in sides[1].labels.items()}
    labels = sides[0].labels | labels
    teams = (sides[0].teams or {}) | (sides[1].teams or {}) if team_labels else None
    filters = with_pending(resolved(filters, lambda: labels, teams), after)
    if callable(templates):
        expected = templates(old, new, filters)
    else:
        # Among the namespaces alone, so that no other filter changes which workload a manifest is taken for.
        in_namespaces = filter(Filters(namespaces=filters.namespaces).has_workload, {*old, *new})
        expected = expectations(templates or (), in_namespaces)
    records: list[dict[str, Cell]] = []
    of_containers: list[Part] = []
    with_nodes = sorted(nodes_by_pool(before) | nodes_by_pool(after))
    of_pools: list[Part] = [{"node_pool": pool} for pool in with_nodes if filters.has_pool(pool)]
    for workload in sorted(filter(filters.has_workload, {*old, *new, *expected})):
        pair = old.get(workload, WorkloadPods()), new.get(workload, WorkloadPods())
        wanted = expected.get(workload, {})
        pools = sorted(each for each in {*pair[0].pools, *pair[1].pools} or {""} if filters.shows_in(workload, each))
        names = list({**pair[0].containers, **pair[1].containers, **wanted})
        parts = []
        for pool in pools:
            savings = pool_savings(*pair, pool)
            owner = names_of(workload, node_pool=pool)
            parts += [owner | each for each in container_savings(*pair, pool, savings, names)]
            of_pools += [owner | savings] if pool else []
        of_containers += parts
        for sums in add_up(parts, "container"):
            cells = _container_cells(str(sums["container"]), *pair, wanted)
            records.append(names_of(workload, node_pool=", ".join(pools)) | cells | sums)
    records.sort(key=_rank)

    columns = _workload_columns(expecting=templates is not None, priced=priced)
    remarks = ("limit_change",) if templates is None else ("expected", "not_as_expected", "limit_change")
    workloads = Table("workloads", "Workloads", columns, rows_of(columns, records), WORKLOAD_NAME, remarks)
    fixed = list(on_order(before, after))
    for bill, snapshot in zip(bills, (before, after), strict=True):
        fixed += [*notes.caveats(snapshot), *notes.on_prices(bill, snapshot, filters)]
    varying = [*notes.on_sides(before, priced), *notes.on_filters(filters), *notes.on_comparison(filters, workloads)]
    texts = [*dict.fromkeys(fixed), *notes.worded(varying)]
    tables = [workloads, _pool_table(of_pools, before, after, bills)]
    by_container = Sums("workloads", tuple(column.key for column in WORKLOAD_COLUMNS))
    all_parts = [(of_containers, [by_container]), (of_pools, [Sums("pools", ("node_pool",))])]
    breakdown = Breakdown(filters, all_parts, labels, teams, varying)
    currency = next((each.currency for each in bills if each and each.currency), "")
    return Report(
        "Before and after",
        after.time,
        texts,
        tables,
        currency,
        breakdown=lambda: breakdown,
        explanations=notes.explanations(varying),
    )


def on_order(before: Snapshot, after: Snapshot) -> Iterator[str]:
    if before.time > after.time:
        yield (
            f"Before is {show(before.time - after.time, 'seconds')} newer than after. If the two are swapped, "
            "every saving here is a rise, and every rise a saving: give the older one first."
        )


def _rank(record: dict[str, Cell]) -> tuple[int, float, bool]:
    """What was expected and is not live comes first, although it has saved nothing. Then the largest changes."""
    saved = (total([record["cpu_saved_cores"]]) or 0) * 2**33 + (total([record["memory_saved_bytes"]]) or 0)
    return (
        _FIRST_VERDICTS.get(record.get("expected"), len(_FIRST_VERDICTS)),
        -abs(saved),
        record["status"] == "unchanged",
    )


def _container_cells(
    name: str, old: WorkloadPods, new: WorkloadPods, expected: dict[str, Expectation]
) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"role": role_of(name, old, new), "status": _status(old, new, name)}
    for side, pods in zip(_SIDES, (old, new), strict=True):
        cells |= _side_cells(pods, name, side)
    cells["limit_change"] = ", ".join(_limit_changes(old, new, name)) or None
    if wanted := expected.get(name):
        cells["expected"], misses = verdict(wanted, new, name)
        cells["not_as_expected"] = misses or None
        for resource in RESOURCES:
            cells[amount_key(resource, "request_expected")] = wanted.amounts.request(resource)
            cells[amount_key(resource, "limit_expected")] = wanted.amounts.limit(resource)
    return cells


def _limit_changes(old: WorkloadPods, new: WorkloadPods, name: str) -> Iterator[str]:
    for resource in DECLARED.values():
        sides = [{each.in_force.limit(resource.name) for each, _ in s.containers.get(name, ())} for s in (old, new)]
        if all(sides) and sides[0] != sides[1]:
            was, now = (
                " or ".join(show(each, resource.unit) or "none" for each in sorted(side, key=lambda each: each or 0))
                for side in sides
            )
            yield f"{resource.word} limit went from {was} to {now}"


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
        columns += [Column("expected", "Against the manifests"), Column("not_as_expected", "What is not as expected")]
    columns.append(Column("limit_change", "Limits that changed"))
    columns += [Column(f"replicas_{side}", f"Replicas {side}", "count", f"Pods {side}") for side in _SIDES]
    for resource in RESOURCES:
        for what in ("request", "limit"):
            for side in _SIDES:
                lowest = amount(resource, f"{what}_{side}_min", f"{what} {side}, lowest")
                short = f"request {side}" if what == "request" else ""
                columns += [amount(resource, f"{what}_{side}", f"{what} {side}", short, low=lowest.key), lowest]
        if expecting:
            columns += [amount(resource, f"{what}_expected", f"{what} expected") for what in ("request", "limit")]
        columns += [amount(resource, f"usage_{side}", f"usage {side}") for side in _SIDES]
        columns += [amount(resource, cause, *titles, summed=True) for cause, titles in _CAUSES.items()]
    return [*columns, _SAVING] if priced else columns


def _pool_table(parts: list[Part], before: Snapshot, after: Snapshot, bills: list[Bill | None]) -> Table:
    columns = [Column("node_pool", "Pool")]
    columns += [Column(f"nodes_{side}", f"Nodes {side}", "count", f"Nodes {side}", summed=True) for side in _SIDES]
    for resource in RESOURCES:
        for side in _SIDES:
            columns.append(amount(resource, f"scheduled_{side}", f"requested {side}", f"request {side}", summed=True))
        columns += [amount(resource, cause, *titles, summed=True) for cause, titles in _CAUSES.items()]
    if any(bills):
        columns += [replace(_SAVING, short="Could save"), *_COSTS, _SAVED]
    records = add_up(parts, "node_pool")
    for side, bill, snapshot in zip(_SIDES, bills, (before, after), strict=True):
        nodes = nodes_by_pool(snapshot)
        for record in records if snapshot.nodes is not None else ():
            pool = str(record["node_pool"])
            record |= {f"nodes_{side}": nodes[pool], f"cost_{side}_per_month": _bill_of(pool, bill, snapshot)}
    for record in records:
        was, now = (total([record.get(column.key)]) for column in _COSTS)
        record[_SAVED.key] = None if was is None or now is None else was - now
    return Table("pools", "Pools", columns, sorted(rows_of(columns, records)), ("node_pool",))


def _bill_of(pool: str, bill: Bill | None, snapshot: Snapshot) -> float | None:
    if bill is None:
        return None
    if pool in bill.pools:
        return money.monthly(bill.pools[pool].whole)
    names = {node.name for node in snapshot.nodes or ()}
    on_unknown_nodes = pool == NO_POOL and any(p.node and not p.finished and p.node not in names for p in snapshot.pods)
    return None if on_unknown_nodes else 0.0

"""Before against after. What the scheduler charges less is split into resizing, scaling, and coming or going."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fitgauge.model.pod import Amounts
from fitgauge.model.resources import RESOURCES
from fitgauge.model.settings.prices import PriceSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.template import Template
from fitgauge.model.workload import Workload
from fitgauge.report.build import caveats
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
    workload_cells,
)
from fitgauge.report.sides import Presence, Standing, standings
from fitgauge.report.units import show

TABLES = ("workloads", "pools")
_SIDES = ("before", "after")
_CAUSES = {
    "saved": ("saved by resizing", "saved"),
    "scaled_away": ("saved by replica changes", ""),
    "removed": ("saved by removed, less added, workloads", ""),
}
_SAVING = Column("saving_per_month", "Saved a month by resizing", "money", summed=True)
_Sums = dict[str, float]


def build_comparison(
    before: Snapshot,
    after: Snapshot,
    templates: Sequence[Template] | None,
    filters: Filters,
    prices: PriceSettings | None,
) -> Report:
    old, new = standings(before), standings(after)
    expected = expectations(templates or (), (w for w in {*old, *new} if filters.has(w.namespace, w.kind)))
    records: list[dict[str, Cell]] = []
    by_pool: dict[str, _Sums] = defaultdict(lambda: defaultdict(float))
    for workload in sorted({*old, *new, *expected}):
        pair = old.get(workload, Standing()), new.get(workload, Standing())
        pools = sorted(filter(filters.has_pool, {*pair[0].pools, *pair[1].pools}))
        if not filters.has(workload.namespace, workload.kind) or (filters.pools and not pools):
            continue
        sums: _Sums = defaultdict(float)
        for pool in pools:
            for key, value in _savings(*pair, pool, prices).items():
                sums[key] += value
                by_pool[pool][key] += value
        for record in _container_records(workload, *pair, sums, expected.get(workload, {})):
            records.append(record | {"node_pool": ", ".join(pools)})
    records.sort(
        key=lambda r: -abs((total([r["cpu_saved_cores"]]) or 0) * 2**33 + (total([r["memory_saved_bytes"]]) or 0))
    )

    columns = _workload_columns(expecting=templates is not None, priced=prices is not None)
    workloads = Table(
        "workloads",
        "Workloads",
        columns,
        rows_of(columns, records),
        WORKLOAD_NAME,
        ("expected",) * (templates is not None),
    )
    notes = [f"Before is {show(before.time, 'time')} UTC. Usage is a single sample on each side, for one replica."]
    notes += dict.fromkeys([*caveats(before), *caveats(after), *filters.notes()])
    if verdicts := Counter(record["expected"] for record in records if "expected" in record):
        notes.append(f"Of the expected: {', '.join(f'{count} {name}' for name, count in verdicts.most_common())}.")
    tables = [workloads, _pool_table(by_pool, before, after, filters, prices is not None)]
    return Report("Before and after", after.time, notes, tables, prices.currency if prices else "")


def _savings(old: Standing, new: Standing, pool: str, prices: PriceSettings | None) -> _Sums:
    was, now = old.pools.get(pool, Presence()), new.pools.get(pool, Presence())
    in_both = old.whole.replicas and new.whole.replicas
    sums: _Sums = {}
    for resource in RESOURCES:
        # Today's replicas, had they kept the old size.
        unresized = (was if was.replicas else old.whole).each(resource) * now.replicas if in_both else 0
        resized = unresized - now.charge[resource] if in_both else 0
        rest = was.charge[resource] - now.charge[resource] - resized
        amounts = {"saved": resized, "scaled_away": rest if in_both else 0, "removed": 0 if in_both else rest}
        amounts |= {"scheduled_before": was.charge[resource], "scheduled_after": now.charge[resource]}
        sums |= {amount_key(resource, name): float(value) for name, value in amounts.items()}
    if prices:
        sums[_SAVING.key] = prices.of(pool).monthly(sums["cpu_saved_cores"], sums["memory_saved_bytes"])
    return sums


def _container_records(
    workload: Workload, old: Standing, new: Standing, sums: _Sums, expected: dict[str, Amounts]
) -> Iterator[dict[str, Cell]]:
    names = list({**old.containers, **new.containers, **expected})
    roles = {name: forms[0][0].role for side in (old, new) for name, forms in side.containers.items()}
    running = [name for name in names if roles.get(name) != "init"]
    shares: dict[str, dict[str, float]] = {}
    for resource in RESOURCES:
        cuts = {name: old.mean_request(name, resource) - new.mean_request(name, resource) for name in names}
        sizes = {name: (old if old.whole.replicas else new).mean_request(name, resource) for name in names}
        for cause in _CAUSES:
            shares[amount_key(resource, cause)] = _shares(cuts if cause == "saved" else sizes, running)
    shares[_SAVING.key] = shares["cpu_saved_cores" if sums["cpu_saved_cores"] else "memory_saved_bytes"]
    for name in names:
        record = workload_cells((*workload, name)) | {"role": roles.get(name), "status": _status(old, new, name)}
        record |= {key: sums[key] * share.get(name, 0.0) for key, share in shares.items()}
        for side, standing in zip(_SIDES, (old, new), strict=True):
            record |= _side_cells(standing, name, side)
        if name in expected:
            record["expected"] = verdict(expected[name], new, name)
            record |= {amount_key(r, "request_expected"): expected[name].request(r) for r in RESOURCES}
        yield record


def _shares(weights: dict[str, float], running: list[str]) -> dict[str, float]:
    """A pod's charge is no sum of its containers', so it is shared out: among the running ones if any moved."""
    for names in (running, list(weights)):
        if whole := round(sum(weights[name] for name in names), 9):
            return {name: weights[name] / whole for name in names}
    return dict.fromkeys((running or list(weights))[:1], 1.0)


def _side_cells(standing: Standing, name: str, side: str) -> dict[str, Cell]:
    forms = standing.containers.get(name, [])
    cells: dict[str, Cell] = {f"replicas_{side}": sum(count for _, count in forms)}
    for resource in RESOURCES:
        cells[amount_key(resource, f"usage_{side}")] = standing.usage.get((name, resource))
        for what, read in (("request", Amounts.request), ("limit", Amounts.limit)):
            values = {read(each.in_force, resource) for each, _ in forms}
            cells[amount_key(resource, f"{what}_{side}")] = max((v for v in values if v is not None), default=None)
            if len(values) > 1:  # to the scheduler, no request is 0
                cells[amount_key(resource, f"{what}_{side}_min")] = min(value or 0.0 for value in values)
    return cells


def _status(old: Standing, new: Standing, name: str) -> str:
    was, now = ({each.in_force for each, _ in side.containers.get(name, ())} for side in (old, new))
    if not (was and now):
        return "added" if now else "removed" if was else "not running"
    changes = ["mid-rollout" if len(now) > 1 else "resized"] * (was != now)
    return ", ".join(changes + ["scaled"] * (old.whole.replicas != new.whole.replicas)) or "unchanged"


def _workload_columns(*, expecting: bool, priced: bool) -> list[Column]:
    columns = [*WORKLOAD_COLUMNS, Column("node_pool", "Pool"), Column("role", "Role")]
    columns += [Column("status", "Status", short="Status"), *[Column("expected", "Against the manifests")] * expecting]
    columns += [Column(f"replicas_{side}", f"Replicas {side}", "count", f"Pods {side}") for side in _SIDES]
    for resource in RESOURCES:
        for what in ("request", "limit"):
            for side in _SIDES:
                lowest = amount(resource, f"{what}_{side}_min", f"{what} {side}, lowest")
                short = side * (what == "request")
                columns += [amount(resource, f"{what}_{side}", f"{what} {side}", short, low=lowest.key), lowest]
        columns += [amount(resource, "request_expected", "request expected")] * expecting
        columns += [amount(resource, f"usage_{side}", f"usage {side}") for side in _SIDES]
        columns += [amount(resource, cause, *titles, summed=True) for cause, titles in _CAUSES.items()]
    return columns + [_SAVING] * priced


def _pool_table(by_pool: dict[str, _Sums], before: Snapshot, after: Snapshot, filters: Filters, priced: bool) -> Table:
    columns = [Column("node_pool", "Pool")]
    columns += [Column(f"nodes_{side}", f"Nodes {side}", "count", f"Nodes {side}", summed=True) for side in _SIDES]
    for resource in RESOURCES:
        columns += [amount(resource, f"scheduled_{side}", f"requested {side}", side, summed=True) for side in _SIDES]
        columns += [amount(resource, cause, *titles, summed=True) for cause, titles in _CAUSES.items()]
    columns += [Column(_SAVING.key, _SAVING.title, "money", "Saved a month", summed=True)] * priced
    nodes = {
        f"nodes_{side}": Counter(node.pool for node in snapshot.nodes if not node.virtual)
        for side, snapshot in zip(_SIDES, (before, after), strict=True)
        if snapshot.nodes is not None
    }
    records: list[dict[str, Cell]] = [
        {"node_pool": pool, **by_pool.get(pool, {}), **{key: counts[pool] for key, counts in nodes.items()}}
        for pool in sorted(filter(filters.has_pool, set(by_pool).union(*nodes.values())))
    ]
    return Table("pools", "Pools", columns, rows_of(columns, records), ("node_pool",))

"""The tables that say why: sidecars, blockers, findings and changes."""

from collections import Counter, defaultdict
from collections.abc import Callable

from fitgauge.analysis.mesh import mesh_defaults
from fitgauge.engine import Assessment
from fitgauge.history.ledger import WATCH_SECONDS, Change
from fitgauge.model.resources import RESOURCES, UNIT_OF
from fitgauge.report import remedies
from fitgauge.report.explain import is_exception
from fitgauge.report.model import (
    WORKLOAD_COLUMNS,
    WORKLOAD_NAME,
    Cell,
    Column,
    Filters,
    Table,
    amount,
    amount_key,
    rows_of,
    workload_cells,
)
from fitgauge.report.units import show

_POOL = Column("node_pool", "Pool", short="Pool")
_REASON = Column("reason", "Reason", short="Reason")
_REMEDY = Column("remedy", "Remedy", short="Remedy")


def sidecar_table(assessment: Assessment, filters: Filters) -> Table:
    sidecars, advice = assessment.sidecars, assessment.advice
    columns = [Column("sidecar", "Product"), Column("namespace", "Namespace", short="Namespace"), _POOL]
    columns.append(Column("containers", "Containers", "count", "Count"))
    for resource in RESOURCES:
        columns += [amount(resource, "request", "requests", "req"), amount(resource, "usage", "usage now", "used")]
        columns.append(amount(resource, "default", "default to suggest", "default"))
    columns.append(Column("exceptions", "Workloads that need more than the default", "count", "Need more"))
    defaults = mesh_defaults(advice)
    exceptions = Counter(
        (key.namespace, product)
        for key, each in zip(advice.keys, advice.recommendations, strict=True)
        if each.container.injected and (product := each.container.sidecar) in defaults
        if is_exception(each, defaults[product])
    )
    records = []
    for row, (namespace, pool, product) in enumerate(sidecars.uses):
        record: dict[str, Cell] = {"sidecar": product, "namespace": namespace, "node_pool": pool}
        record["containers"] = float(sidecars.containers[row])
        for index, resource in enumerate(RESOURCES):
            record[amount_key(resource, "request")] = float(sidecars.request[resource][row])
            record[amount_key(resource, "usage")] = float(sidecars.usage[resource][row])
            if product in defaults:
                record[amount_key(resource, "default")] = defaults[product][index]
                record["exceptions"] = exceptions[namespace, product]
        if Filters(filters.pools, filters.namespaces).has(namespace, "", pool):
            records.append(record)
    return Table("sidecars", "Sidecars", columns, sorted(rows_of(columns, records), key=lambda r: r[:3]), ("sidecar",))


def blocker_table(assessment: Assessment, filters: Filters) -> Table:
    columns = [Column("node", "Node", short="Node"), Column("node_pool", "Pool"), Column("namespace", "Namespace")]
    columns += [Column("pod", "Pod"), *WORKLOAD_COLUMNS[1:3], Column("autoscaler", "Autoscaler"), _REASON, _REMEDY]
    rows: list[tuple[Cell, ...]] = [
        (*each, remedies.BLOCKERS[each.reason])
        for each in sorted(assessment.scale_down.blockers)
        if filters.has(each.namespace, each.kind, each.pool)
    ]
    return Table("blockers", "Scale-down blockers", columns, rows, ("namespace", "pod"))


def finding_table(assessment: Assessment, filters: Filters) -> Table:
    shown = _shown(assessment, filters)
    rows: list[tuple[Cell, ...]] = [
        (*each, remedies.FINDINGS[each.reason]) for each in sorted(assessment.findings) if shown(each[:3])
    ]
    return Table("findings", "Findings", [*WORKLOAD_COLUMNS, _REASON, _REMEDY], rows, WORKLOAD_NAME)


def change_table(assessment: Assessment, filters: Filters) -> Table:
    columns = [
        *WORKLOAD_COLUMNS,
        Column("time", "When (UTC)", "time", "When (UTC)"),
        Column("resource", "Resource"),
        Column("change", "Request", short="Request"),
        Column("limit_change", "Limit"),
        Column("usage_change", "Usage of a replica", short="Usage"),
        Column("outcome", "Outcome", short="Outcome"),
        *(
            amount(resource, f"{name}_{side}", f"{name} {side}")
            for resource in RESOURCES
            for name in ("request", "limit", "usage")
            for side in ("before", "after")
        ),
    ]
    shown = _shown(assessment, filters)
    made = [(key, each, later) for key, all_ in assessment.changes.recorded.items() for each, later in _with_next(all_)]
    records = [
        workload_cells(key) | _change_cells(each) | {"outcome": _outcome(each, later, assessment.snapshot.time)}
        for key, each, later in sorted(made, key=lambda made: (-made[1].at, made[0]))
        if shown(key[:3])
    ]
    return Table("changes", "Changes", columns, rows_of(columns, records), WORKLOAD_NAME)


def _with_next(changes: tuple[Change, ...]) -> list[tuple[Change, Change | None]]:
    return [
        (each, next((later for later in changes[index + 1 :] if later.resource == each.resource), None))
        for index, each in enumerate(changes)
    ]


def _change_cells(change: Change) -> dict[str, Cell]:
    resource = change.resource
    pairs = {
        "request": (change.before.request(resource), change.after.request(resource)),
        "limit": (change.before.limit(resource), change.after.limit(resource)),
        "usage": (getattr(change.load_before, resource), getattr(change.load_after, resource)),
    }
    cells: dict[str, Cell] = {"time": change.at, "resource": resource}
    for (name, pair), key in zip(pairs.items(), ("change", "limit_change", "usage_change"), strict=True):
        cells[amount_key(resource, f"{name}_before")], cells[amount_key(resource, f"{name}_after")] = pair
        absent = "?" if name == "usage" else "none"
        cells[key] = " to ".join(show(value, UNIT_OF[resource]) or absent for value in pair)
    cells["change"] = f"{resource} {cells['change']}"
    return cells


def _outcome(change: Change, later: Change | None, now: float) -> str:
    if change.regression:
        return f"regressed: more {change.regression}"
    if later:
        return "reverted" if later.reverts else "replaced"
    return "a revert" if change.reverts else "held" if now - change.at > WATCH_SECONDS else "holding so far"


def _shown(assessment: Assessment, filters: Filters) -> Callable[[tuple[str, ...]], bool]:
    pools: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for placement in assessment.tables.placements:
        pools[placement[:3]].append(placement.pool)
    return lambda workload: any(filters.has(workload[0], workload[1], pool) for pool in pools.get(workload, [""]))

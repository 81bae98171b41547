"""The tables that say why: sidecars, blockers, findings and changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from fitgauge.analysis.changes import is_rollback
from fitgauge.analysis.sizing.mesh import exceeds_default
from fitgauge.engine import Assessment
from fitgauge.history.ledger import WATCH_SECONDS, Change
from fitgauge.model.resources import RESOURCES, UNIT_OF
from fitgauge.report import remedies
from fitgauge.report.breakdown import Part, Sums, add_up, part_of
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

SIDECAR_SUMS = Sums("sidecars", ("sidecar", "namespace", "node_pool"))
_POOL = Column("node_pool", "Pool", short="Pool")
_REASON = Column("reason", "Reason", short="Reason")
_REMEDY = Column("remedy", "Remedy", short="Remedy")


def sidecar_table(assessment: Assessment, filters: Filters) -> Table:
    columns = [Column("sidecar", "Product"), Column("namespace", "Namespace", short="Namespace"), _POOL]
    columns.append(Column("containers", "Containers", "count", "Count"))
    for resource in RESOURCES:
        columns += [amount(resource, "request", "requests", "req"), amount(resource, "usage", "usage now", "used")]
        columns.append(amount(resource, "default", "default to suggest", "default"))
    columns.append(Column("exceptions", "Workloads that need more than the default", "count", "Need more"))
    records = []
    for names, sums in add_up(sidecar_parts(assessment, filters), *SIDECAR_SUMS.by).items():
        default = assessment.mesh_defaults.get(str(names[0]), {})
        defaults = {amount_key(resource, "default"): default.get(resource) for resource in RESOURCES}
        records.append(dict(zip(SIDECAR_SUMS.by, names, strict=True)) | sums | defaults)
    return Table("sidecars", "Sidecars", columns, sorted(rows_of(columns, records), key=lambda r: r[:3]), ("sidecar",))


def sidecar_parts(assessment: Assessment, filters: Filters) -> Iterator[Part]:
    advice, defaults = assessment.advice, assessment.mesh_defaults
    exceptions = {
        (*key.workload, each.container.sidecar)
        for key, each in zip(advice.keys, advice.recommendations, strict=True)
        if each.container.injected and exceeds_default(defaults.get(each.container.sidecar), each.size)
    }
    for placement, product, containers, request, usage in assessment.sidecar_shares():
        if filters.has(placement.namespace, placement.kind, placement.pool, placement.name):
            part = part_of(placement[:3], placement.pool)
            part["sidecar"], part["containers"] = product, containers
            for resource in RESOURCES:
                part[amount_key(resource, "request")] = request[resource]
                part[amount_key(resource, "usage")] = usage[resource]
            if product in defaults:
                part["exceptions"] = int((*placement[:3], product) in exceptions)
            yield part


def blocker_table(assessment: Assessment, filters: Filters) -> Table:
    columns = [Column("node", "Node", short="Node"), Column("node_pool", "Pool"), Column("namespace", "Namespace")]
    columns += [Column("pod", "Pod"), *WORKLOAD_COLUMNS[1:3], Column("autoscaler", "Autoscaler"), _REASON, _REMEDY]
    columns.append(Column("detail", "About", short="About"))
    scale_down = assessment.scale_down
    rows: list[tuple[Cell, ...]] = [
        (*each[:-1], reason, remedies.BLOCKERS[reason], detail or None)
        for each, reasons in sorted(zip(scale_down.blockers, scale_down.reasons, strict=True))
        if filters.has(each.namespace, each.kind, each.pool, each.workload)
        for reason, detail in reasons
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
    made = [(key, each, all_) for key, all_ in assessment.changes.recorded.items() for each in all_]
    records = [
        workload_cells(key) | _change_cells(each) | {"outcome": outcome(each, all_, assessment.snapshot.time)}
        for key, each, all_ in sorted(made, key=lambda made: (-made[1].at, made[0]))
        if shown(key[:3])
    ]
    return Table("changes", "Changes", columns, rows_of(columns, records), WORKLOAD_NAME)


def _change_cells(change: Change) -> dict[str, Cell]:
    resource = change.resource
    pairs = {
        "request": (change.before.request(resource), change.after.request(resource)),
        "limit": (change.before.limit(resource), change.after.limit(resource)),
        "usage": (change.load_before.of(resource), change.load_after.of(resource)),
    }
    cells: dict[str, Cell] = {"time": change.at, "resource": resource}
    for (name, pair), key in zip(pairs.items(), ("change", "limit_change", "usage_change"), strict=True):
        cells[amount_key(resource, f"{name}_before")], cells[amount_key(resource, f"{name}_after")] = pair
        absent = "?" if name == "usage" else "none"
        cells[key] = " to ".join(show(value, UNIT_OF[resource]) or absent for value in pair)
    cells["change"] = f"{resource} {cells['change']}"
    return cells


def outcome(change: Change, changes: tuple[Change, ...], now: float) -> str:
    later = next((each for each in changes if each.resource == change.resource and each.at > change.at), None)
    if change.regression:
        return f"regressed: more {change.regression}"
    if is_rollback(change, changes):
        return "a rollback"
    if later:
        return "reverted" if later.reverts else "replaced"
    return "a revert" if change.reverts else "held" if now - change.at > WATCH_SECONDS else "holding so far"


def _shown(assessment: Assessment, filters: Filters) -> Callable[[tuple[str, ...]], bool]:
    pools: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for each in assessment.placements():
        pools[each.placement[:3]].append(each.placement.pool)
    return lambda workload: any(
        filters.has(workload[0], workload[1], pool, workload[2]) for pool in pools.get(workload, [""])
    )

"""The tables that say why: sidecars, blockers, findings and changes."""

from collections.abc import Iterator

from fitgauge.analysis.changes import is_rollback
from fitgauge.analysis.sizing.mesh import exceeds_default
from fitgauge.history.ledger import WATCH_SECONDS, Change
from fitgauge.model.resources import RESOURCES, UNIT_OF
from fitgauge.report import remedies
from fitgauge.report.model import (
    WORKLOAD_COLUMNS,
    WORKLOAD_NAME,
    Cell,
    Column,
    Part,
    Sums,
    Table,
    Unit,
    amount,
    amount_key,
    rows_of,
)
from fitgauge.report.selection import Selection
from fitgauge.report.sums import add_up, names_of
from fitgauge.report.units import show

SIDECAR_SUMS = Sums("sidecars", ("sidecar", "namespace", "node_pool"))
_POOL = Column("node_pool", "Pool", short="Pool")
_REASON = Column("reason", "Reason", short="Reason")
_REMEDY = Column("remedy", "Remedy", short="Remedy")


def sidecar_table(shown: Selection) -> Table:
    columns = [Column("sidecar", "Product"), Column("namespace", "Namespace", short="Namespace"), _POOL]
    columns.append(Column("containers", "Containers", "count", "Containers"))
    for resource in RESOURCES:
        columns += [amount(resource, "request", "requests", "request"), amount(resource, "usage", "usage now", "used")]
        columns.append(amount(resource, "default", "default to suggest", "advised default"))
    columns.append(Column("exceptions", "Workloads that need more than the default", "count", "Workloads above it"))
    records = add_up(sidecar_parts(shown), *SIDECAR_SUMS.by)
    for record in records:
        default = shown.assessment.mesh_defaults.get(str(record["sidecar"]), {})
        record |= {amount_key(resource, "default"): default.get(resource) for resource in RESOURCES}
    return Table("sidecars", "Sidecars", columns, sorted(rows_of(columns, records), key=lambda r: r[:3]), ("sidecar",))


def sidecar_parts(shown: Selection) -> Iterator[Part]:
    advice, defaults = shown.assessment.advice, shown.assessment.mesh_defaults
    exceptions = {
        (*key.workload, each.container.sidecar)
        for key, each in zip(advice.keys, advice.recommendations, strict=True)
        if each.container.injected and exceeds_default(defaults.get(each.container.sidecar), each.size)
    }
    for placement, product, containers, request, usage in shown.assessment.sidecar_shares():
        if shown.filters.has_placement(placement):
            part = names_of(placement[:3], node_pool=placement.pool, sidecar=product, containers=containers)
            for resource in RESOURCES:
                part[amount_key(resource, "request")] = request[resource]
                part[amount_key(resource, "usage")] = usage[resource]
            if product in defaults:
                part["exceptions"] = int((*placement[:3], product) in exceptions)
            yield part


def blocker_table(shown: Selection) -> Table:
    columns = [Column("node", "Node", short="Node"), Column("node_pool", "Pool"), Column("namespace", "Namespace")]
    columns += [Column("pod", "Pod"), *WORKLOAD_COLUMNS[1:3], Column("autoscaler", "Autoscaler"), _REASON, _REMEDY]
    columns.append(Column("detail", "About", short="About"))
    scale_down, filters = shown.assessment.scale_down, shown.filters
    rows: list[tuple[Cell, ...]] = [
        (*each[:-1], reason, remedies.BLOCKERS[reason].replace("`", ""), detail or None)
        for each, reasons in sorted(zip(scale_down.blockers, scale_down.reasons, strict=True))
        if filters.has_pool(each.pool) and filters.has_workload((each.namespace, each.kind, each.workload))
        for reason, detail in reasons
    ]
    return Table("blockers", "Scale-down blockers", columns, rows, ("namespace", "pod"))


def finding_table(shown: Selection) -> Table:
    findings = sorted(each for each in shown.assessment.findings if shown.has(each[:3]))
    rows: list[tuple[Cell, ...]] = [(*each, remedies.FINDINGS[each.reason]) for each in findings]
    return Table("findings", "Findings", [*WORKLOAD_COLUMNS, _REASON, _REMEDY], rows, WORKLOAD_NAME)


def change_table(shown: Selection) -> Table:
    columns = [
        *WORKLOAD_COLUMNS,
        Column("time", "When (UTC)", "time", "When (UTC)"),
        Column("resource", "Resource"),
        Column("change", "Request", short="Request"),
        Column("limit_change", "Limit", short="Limit"),
        Column("usage_change", "Usage of a replica", short="Usage per pod"),
        Column("outcome", "Outcome", short="Outcome"),
        *(
            amount(resource, f"{name}_{side}", f"{name} {side}")
            for resource in RESOURCES
            for name in ("request", "limit", "usage")
            for side in ("before", "after")
        ),
    ]
    assessment = shown.assessment
    made = [(key, each, all_) for key, all_ in assessment.changes.recorded.items() for each in all_]
    records = [
        names_of(key, outcome=outcome(each, all_, assessment.snapshot.time)) | _change_cells(each)
        for key, each, all_ in sorted(made, key=lambda made: (-made[1].at, made[0]))
        if shown.has(key[:3])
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
    for name, pair in pairs.items():
        cells[amount_key(resource, f"{name}_before")], cells[amount_key(resource, f"{name}_after")] = pair
    unit = UNIT_OF[resource]
    return cells | {
        "change": f"{resource} {_set_from_to(*pairs['request'], unit)}",
        "limit_change": _set_from_to(*pairs["limit"], unit),
        "usage_change": _used_from_to(*pairs["usage"], unit),
    }


def _set_from_to(before: float | None, after: float | None, unit: Unit) -> str:
    was, now = (show(each, unit) or "none" for each in (before, after))
    return f"{was} to {now}" if before != after else "not set" if after is None else f"stays {now}"


def _used_from_to(before: float | None, after: float | None, unit: Unit) -> str | None:
    """A change that was read from Prometheus has no usage before it."""
    was, now = show(before, unit), show(after, unit)
    return f"{was} to {now}" if was and now else f"{was} before" if was else f"{now} after" if now else None


def outcome(change: Change, changes: tuple[Change, ...], now: float) -> str:
    later = next((each for each in changes if each.resource == change.resource and each.at > change.at), None)
    if change.regression:
        return f"regressed: more {change.regression}"
    if is_rollback(change, changes):
        return "a rollback"
    if later:
        return "reverted" if later.reverts else "replaced"
    return "a revert" if change.reverts else "held" if now - change.at > WATCH_SECONDS else "holding so far"


def harmful_outcomes(changes: Table) -> list[str]:
    outcomes = {row["outcome"] for row in changes.records()}
    return sorted(each for each in outcomes if each.startswith(("reverted", "regressed")))

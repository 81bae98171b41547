"""The answer first: what can be freed and what is at risk, from the tables that a report has."""

from typing import Any, NamedTuple

from fitgauge.model.wording import some
from fitgauge.report.model import Report, Table
from fitgauge.report.sums import totals
from fitgauge.report.units import show

# The findings that mean an outage has begun, or will.
RISKS = (
    "OomKilled",
    "RegressedAfterResize",
    "MemoryLeak",
    "Evicted",
    "UnderRequested",
    "CpuThrottled",
    "Unschedulable",
    "QuotaRejectsPods",
    "SandboxFailure",
    "LimitTooLow",
)
_NAMED_RISKS = 5


class Headline(NamedTuple):
    """None is unknown. Nodes and the bill are those of whole pools, with all of the advice on them."""

    frees: tuple[float | None, float | None]  # this and the next: cores and bytes
    lacks: tuple[float | None, float | None]
    nodes: tuple[float | None, float | None]  # this and the next: now, and after the advice
    cost: tuple[float | None, float | None]
    # Each workload's findings, by its cluster in a fleet, namespace, kind and name. Both are in the order of RISKS.
    at_risk: dict[tuple[str, ...], list[str]]


def headline(report: Report) -> Headline | None:
    """None for a comparison, or for a single table."""
    tables = {table.name: table for table in report.tables}
    if not tables.keys() >= {"workloads", "pools", "findings"}:
        return None
    freed, pools = totals(tables["workloads"]), list(tables["pools"].records())
    with_nodes = [row for row in pools if row["nodes"] or row.get("cost_per_month")]
    if {row.get("cluster") for row in tables["workloads"].records()} - {row.get("cluster") for row in with_nodes}:
        with_nodes = []  # one cluster's nodes are unknown, and so are the fleet's
    priced = with_nodes if "cost_per_month" in totals(tables["pools"]) else []  # unlike currencies have no total
    return Headline(
        frees=(freed["cpu_reclaimable_cores"], freed["memory_reclaimable_bytes"]),
        lacks=(freed["cpu_missing_cores"], freed["memory_missing_bytes"]),
        nodes=(_sum(with_nodes, "nodes"), _sum(with_nodes, "nodes_needed_recommended", "nodes_needed")),
        cost=(_sum(priced, "cost_per_month"), _sum(priced, "cost_recommended_per_month", "cost_needed_per_month")),
        at_risk=_at_risk(tables["findings"]),
    )


def _at_risk(findings: Table) -> dict[tuple[str, ...], list[str]]:
    rows = sorted((row for row in findings.records() if row["reason"] in RISKS), key=lambda r: RISKS.index(r["reason"]))
    found: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        names = tuple(row[key] for key in ("cluster", "namespace", "workload_kind", "workload") if key in row)
        reasons = found.setdefault(names, [])
        if row["reason"] not in reasons:
            reasons.append(row["reason"])
    return found


def _sum(pools: list[dict[str, Any]], key: str, without_advice: str = "") -> float | None:
    """Unknown if any pool's is. A pool without advice counts at today's requests."""
    values = [row.get(key if row["nodes_needed_recommended"] is not None else without_advice or key) for row in pools]
    return None if not values or None in values else sum(filter(None, values))


def sentences(report: Report) -> list[str]:
    answer = headline(report)
    if answer is None:
        return []
    lines, has_advice = [], answer.frees != (None, None)
    if has_advice:
        lines.append(f"The advice frees {_amounts(answer.frees)}.")
    else:
        sums = totals(report.table("pools"))
        if unused := _amounts((sums["cpu_unused_cores"], sums["memory_unused_bytes"])):
            lines.append(f"What can be freed is unknown. Requested and unused now: {unused}.")
    if any(answer.lacks):
        lines.append(f"Advised raises take {_amounts(answer.lacks)}.")
    now, needed = answer.nodes
    if now is not None and needed is not None:
        lines.append(f"Whole pools: {now:,.0f} nodes now, {needed:,.0f} needed{' after the advice' * has_advice}.")
    cost, after = (show(each, "money") for each in answer.cost)
    if cost:
        bill = f"The whole pools' bill: {cost} {report.currency}".rstrip()
        lines.append(f"{bill} a month, {after} on the nodes needed." if after else f"{bill} a month.")
    if answer.at_risk:
        named = [f"{'/'.join(place)}/{name} ({', '.join(why)})" for (*place, _, name), why in answer.at_risk.items()]
        first = some(named, most=_NAMED_RISKS)
        lines.append(f"Workloads at risk: {len(named):,} (--table findings has the remedies). {first}.")
    return lines


def _amounts(amounts: tuple[float | None, float | None]) -> str:
    cores, size = amounts
    parts = []
    if cores is not None:
        parts.append(f"{show(cores, 'cores')} {'cores' if cores > 1 else 'of CPU'}")
    if size is not None:
        parts.append(f"{show(size, 'bytes')} of memory")
    return " and ".join(parts)

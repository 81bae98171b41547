"""The answer first: what can be freed and what is at risk, from the tables that a report has."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from fitgauge.model.resources import COMPUTE
from fitgauge.model.wording import some
from fitgauge.report.bill import Way, work_out
from fitgauge.report.model import Report, Table, amount_key
from fitgauge.report.remedies import in_plain_words
from fitgauge.report.sums import totals
from fitgauge.report.units import in_words, show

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
_ADVISED = [amount_key(each, name) for each in COMPUTE for name in ("reclaimable", "missing")]


class Headline(NamedTuple):
    """None is unknown. Nodes are those of whole pools, with all of the advice on them."""

    frees: tuple[float | None, float | None]  # this and the next: cores and bytes
    lacks: tuple[float | None, float | None]
    nodes: tuple[float | None, float | None, float | None]  # now, needed with packing alone, and after the advice
    bill: Way | None  # None without prices
    # Each workload's findings, by its cluster in a fleet, namespace, kind and name. Both are in the order of RISKS.
    at_risk: dict[tuple[str, ...], list[str]]


def headline(report: Report) -> Headline | None:
    """None for a comparison, or for a single table."""
    tables = {table.name: table for table in report.tables}
    if not tables.keys() >= {"workloads", "pools", "findings"}:
        return None
    freed, pools = totals(tables["workloads"]), list(tables["pools"].records())
    if not any(row["confidence"] for row in tables["workloads"].records()):  # what is exempt says nothing of the rest
        freed |= dict.fromkeys(_ADVISED)
    with_nodes, bill = [row for row in pools if row["nodes"]], work_out(tables)
    known = {row.get("cluster") for row in pools if row["nodes"] or row.get("pods_billed_by")}
    if any(row.get("cluster") not in known for row in tables["workloads"].records()):
        with_nodes = []  # one cluster's nodes are unknown, and so are the fleet's
    return Headline(
        frees=(freed["cpu_reclaimable_cores"], freed["memory_reclaimable_bytes"]),
        lacks=(freed["cpu_missing_cores"], freed["memory_missing_bytes"]),
        nodes=(
            _sum(with_nodes, "nodes"),
            _sum(with_nodes, "nodes_needed"),
            _sum(with_nodes, "nodes_needed_recommended"),
        ),
        bill=bill[1] if bill else None,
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


def _sum(pools: list[dict[str, Any]], key: str) -> float | None:
    """Unknown if any pool's is. A pool without advice counts at today's requests."""
    values = [row["nodes_needed"] if row[key] is None and not _has_advice(row) else row[key] for row in pools]
    return None if not values or None in values else sum(filter(None, values))


def _has_advice(pool: dict[str, Any]) -> bool:
    """For the pods on its nodes, as far as its row tells."""
    return any(map(pool.get, _ADVISED)) and not pool.get("pods_billed_by")


def sentences(report: Report) -> list[str]:
    answer = headline(report)
    if answer is None:
        return []
    if not (report.table("workloads").rows or report.table("findings").rows):
        return ["There is no workload to show."]
    # Nodes and the bill are those of whole pools, which may have advice where the workloads shown have none.
    pools = list(report.table("pools").records())
    has_advice = any(row["nodes_needed_recommended"] is not None for row in pools) or answer.frees != (None, None)
    lines = []
    if answer.frees != (None, None):
        lines.append(f"The advice frees {_amounts(answer.frees)}.")
    else:
        sums = totals(report.table("pools"))
        if unused := _amounts((sums["cpu_unused_cores"], sums["memory_unused_bytes"])):
            lines.append(f"What can be freed is unknown. Requested and unused now: {unused}.")
    if any(answer.lacks):
        lines.append(f"Advised raises take {_amounts(answer.lacks)}.")
    now, needed, advised = (show(each, "count") for each in answer.nodes)
    if now and needed:
        after = f", {advised} after the advice" if has_advice and advised else ""
        lines.append(f"Nodes in whole pools: {now} now, {needed} needed with packing alone{after}.")
    if answer.bill:
        lines += _on_the_bill(answer.bill, f"{report.currency} a month".lstrip(), has_advice)
    if answer.at_risk:
        named = [
            f"{'/'.join(place)}/{name} ({in_plain_words(', '.join(why))})"
            for (*place, _, name), why in answer.at_risk.items()
        ]
        first = some(named, most=_NAMED_RISKS)
        lines.append(f"Workloads at risk: {len(named):,} (--table findings has the remedies). {first}.")
    return lines


def _on_the_bill(way: Way, unit: str, has_advice: bool) -> Iterator[str]:
    def known(amount: float) -> str:
        return "unknown" if math.isnan(amount) else f"{show(amount, 'money')} {unit}"

    bill = "The bill"
    if way.shown is not None and not math.isnan(way.shown):
        bill = "The whole pools' bill"
        after = f", and {way.shown + way.cuts + way.raises:,.0f} after the advice" if has_advice else ""
        yield f"The requests of these workloads cost {known(way.shown)}{after}."
    if math.isnan(way.after) or not (has_advice or way.packing):
        yield f"{bill} is {known(way.today)}."
        return
    by_advice = way.today + way.packing - way.after
    advice = f"saves {by_advice:,.0f}" if by_advice >= 0 else f"costs {-by_advice:,.0f}"
    split = [f"packing alone saves {abs(way.packing):,.0f}"] if way.packing else []
    split += [f"the advice {advice}, net of raises"] if has_advice else []
    yield f"{bill} is {known(way.today)}, and would be {way.after:,.0f}: {', and '.join(split)}."


def _amounts(amounts: tuple[float | None, float | None]) -> str:
    cores, size = amounts
    parts = []
    if cores is not None:
        parts.append(in_words(cores, "cores"))
    if size is not None:
        parts.append(f"{show(size, 'bytes')} of memory")
    return " and ".join(parts)

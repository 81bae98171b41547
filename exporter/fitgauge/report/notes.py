"""What a report says above its tables. Notes that depend on the filters are records, which the page words again."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.nodes.packing import Packing
from fitgauge.engine import Assessment
from fitgauge.history.layout import HOUR
from fitgauge.model.node import NO_POOL, Node, ReportedPrice
from fitgauge.model.node_labels import instance_type_of, is_spot
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.wording import some
from fitgauge.report.model import WORKLOAD_COLUMNS, Filters, Note, Table
from fitgauge.report.units import show

FILTER_NOUNS = {"node_pool": "node pool", "selector": "labels"}  # where a filter's name is not its noun
_WHOLE_POOLS = "Nodes, packing and idle capacity can't be split by workload: they are those of whole pools."
_IN_POOL = "Pods and savings are those in the pool. Requests, usage and status are the whole workload's."
_NODES_NAMED = 5
_HOURS_A_DAY = 24


def worded(notes: Iterable[Note]) -> list[str]:
    return [note.wording.format_map(note.figures) for note in notes if note.applies]


def explanations(notes: Iterable[Note]) -> list[str]:
    return worded(note for note in notes if not note.warns)


def caveats(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.demo:
        yield "This is a demo: the cluster is simulated."
    if snapshot.stale:
        yield "The cluster can't be reached: pods are as last seen, and usage is withheld."
    yield from snapshot.gaps
    for status in snapshot.sources:
        if status.skipped_objects and status.source in ("pods", "nodes"):
            yield f"Sums are too low: {status.skipped_objects:,} of the {status.source} can't be read."
    if not snapshot.all_pods_visible:
        yield "Some pods are hidden, so node loads, blockers and nodes needed are unknown."
    down = ", ".join(status.source for status in snapshot.sources if not status.up)
    if down and not snapshot.stale:
        yield f"Not working, so what depends on them is unknown: {down}."
    progress = snapshot.backfill_progress
    if progress is not None and progress < 1:
        yield f"History is still being read from Prometheus ({progress:.0%}), so advice may yet rise."


def on_usage(assessment: Assessment) -> Iterator[str]:
    if not len(assessment.advice.keys):
        yield "No pods are running." if assessment.snapshot.all_pods_visible else "No pods run in what was read."
    elif np.any(assessment.advice.evidence.history_seconds):
        return
    elif assessment.has_usage:
        yield "Usage is a single sample, too little to resize on."
        yield "For advice, add history: --prometheus.url, --state-dir or --exporter."
    else:
        yield "There is no usage, so only requests are shown."


def on_prices(bill: Bill | None, snapshot: Snapshot, filters: Filters) -> Iterator[str]:
    unpriced = bill.unpriced if bill else {}
    if lacking := [node for node in snapshot.nodes or () if node.name in unpriced and filters.has_pool(node.pool)]:
        names = some(sorted(node.name for node in lacking), most=_NODES_NAMED)
        kinds = {_kind_of(node, unpriced[node.name], snapshot.node_prices.get(node.name)) for node in lacking}
        yield f"No price for {names} ({', '.join(sorted(kinds))}), so the costs that they are part of are unknown."
    if bill and snapshot.nodes and filters.has_pool(NO_POOL) and (gone := _unlisted_nodes(snapshot)):
        yield f"No price for {some(gone, most=_NODES_NAMED)}: pods are on these nodes, which are not listed."


def _unlisted_nodes(snapshot: Snapshot) -> list[str]:
    listed = {None, "", *(node.name for node in snapshot.nodes or ())}
    return sorted({pod.node or "" for pod in snapshot.pods if not pod.finished and pod.node not in listed})


def _kind_of(node: Node, platform: str, reported: ReportedPrice | None) -> str:
    if platform:
        return f"{platform}: set prices.{platform.lower()}"
    if reported:
        return f"Karpenter's are in {reported.currency}: set prices.currency to that"
    return (instance_type_of(node.labels) or "no instance type") + (" on spot" if is_spot(node.labels) else "")


def on_packing(packing: Packing | None) -> Iterator[Note]:
    if not packing:
        return
    hours = max(each.history_hours for each in packing.values())
    span = show(hours * HOUR, "seconds")
    if hours >= _HOURS_A_DAY:
        yield Note(
            "always", f"Nodes needed hold each pool's busiest hour in {span}; of deleted Jobs, only a CronJob's."
        )
    else:
        known = f"only {span} of history" if hours else "this moment alone"
        yield Note("always", f"Nodes needed are for {known}, so a busier hour may need more.", warns=True)


def on_advice(assessment: Assessment, workloads: Table) -> Iterator[Note]:
    """How much of it there is, and what the user could have by asking for it."""
    advice, limits, requests = assessment.advice, 0.0, 0.0
    pairs = zip(advice.keys, advice.recommendations, strict=True)
    tied = {key for key, each in pairs if each.guaranteed or each.memory.equals_limit}
    advised = {}
    for row in workloads.records():
        key = tuple(row[column.key] for column in WORKLOAD_COLUMNS)  # a container has a row in each of its pools
        advised[key] = row["confidence"] is not None
        limit, lowest = row["memory_limit_recommended_bytes"], row["memory_limit_lowest_bytes"]
        if limit and lowest:
            fall = (limit - lowest) * row["replicas"]
            limits += fall
            if key in tied:
                requests += fall
    if np.any(advice.evidence.history_seconds):
        yield Note("always", "Requests, usage and advice are for one replica; what is freed is for all.")
        figures = {"advised": f"{sum(advised.values()):,}", "all": f"{len(advised):,}"}
        figures["profile"] = assessment.settings.advice.profile
        yield Note("advised", "{advised} of {all} containers have advice, by the {profile} profile.", figures)
    if limits:
        freed = f"frees {show(requests, 'bytes')} more of requests that equal them" if requests else "saves no money"
        figures = {"limits": show(limits, "bytes"), "freed": freed}
        yield Note(
            "lower_limits",
            "Memory limits are not lowered. With advice.lowerLimits they fall by {limits}, which {freed}.",
            figures,
        )


def on_filters(filters: Filters) -> Iterator[Note]:
    chosen = [f"{FILTER_NOUNS.get(name, name)} {', '.join(own)}" for name, own in filters.by_name().items() if own]
    yield Note("only", "Only {chosen}.", {"chosen": "; ".join(chosen)}, applies=bool(chosen), warns=True)
    yield Note("whole_pools", _WHOLE_POOLS, applies=filters.narrows_pools)


def on_pools(pools: Table) -> Iterator[Note]:
    for row in pools.records():
        named = {"node_pool": row["node_pool"]}
        if platform := row.get("pods_billed_by"):
            wording = "In pool {node_pool}, {platform} bills for pods: a cut is money at once, and they need no nodes."
            yield Note("pool", wording, named | {"platform": platform})
        if (row["nodes_needed"] or 0) > (row["nodes"] or math.inf):
            wording = "Pool {node_pool} needs {needed} nodes but has {nodes} now. Only those are on the bill, or saved."
            yield Note("pool", wording, named | {"needed": row["nodes_needed"], "nodes": row["nodes"]}, warns=True)
        if row["nodes_needed"] == 0:
            wording = (
                "Pool {node_pool} has nothing to run. Before its nodes go, check for Jobs that are deleted when done."
            )
            yield Note("pool", wording, named, warns=True)
        own = row.get("cost_recommended_per_month") or row.get("cost_needed_per_month") or math.inf
        if row.get("best_shape") and (cost := row["best_shape_cost_per_month"]) < own:
            wording = "Pool {node_pool} would cost least as {count} of {shape}: {cost} a month. That is in no total."
            figures = {"count": row["best_shape_nodes"], "shape": row["best_shape"], "cost": show(cost, "money")}
            yield Note("pool", wording, named | figures)


def on_sides(before: Snapshot, priced: bool) -> Iterator[Note]:
    when = show(before.time, "time")
    yield Note("always", f"Before is {when} UTC. Usage is a single sample on each side, for one replica.")
    if priced:
        yield Note("always", "Where the bill is nodes, freed requests are only potential until those go.")


def on_comparison(filters: Filters, workloads: Table) -> Iterator[Note]:
    yield Note("in_pool", _IN_POOL, applies=bool(filters.pools))
    counts = Counter(row["expected"] for row in workloads.records() if row.get("expected"))
    verdicts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    yield Note("verdicts", "Of the expected: {verdicts}.", {"verdicts": verdicts}, applies=bool(verdicts))

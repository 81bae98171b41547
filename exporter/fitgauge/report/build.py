"""An assessment as a report."""

from functools import partial

import numpy as np

from fitgauge.engine import Assessment
from fitgauge.model.snapshot import Snapshot
from fitgauge.report import causes, money, pools, teams
from fitgauge.report.breakdown import Breakdown
from fitgauge.report.details import details
from fitgauge.report.live_templates import live_templates
from fitgauge.report.model import WORKLOAD_COLUMNS, Filters, Report, Table, with_labels, with_teams
from fitgauge.report.units import show
from fitgauge.report.workloads import workload_table

WHOLE_POOLS = "Nodes and their bill are those of whole pools, with every workload in them."


def build_report(assessment: Assessment, filters: Filters) -> Report:
    filters = with_teams(with_labels(filters, assessment.labels), assessment.teams)
    workloads = workload_table(assessment, filters)
    others = (pools.node_table, causes.sidecar_table, causes.blocker_table, causes.finding_table, causes.change_table)
    tables = [workloads, pools.pool_table(assessment, filters, workloads), *(t(assessment, filters) for t in others)]
    if assessment.teams is not None:
        tables.append(teams.team_table(assessment, filters, workloads))
    prices, snapshot = assessment.settings.prices, assessment.snapshot
    counted = [*_advice_notes(assessment, workloads), *_limit_notes(assessment, workloads), *filters.notes()]
    if filters.narrows_pools:
        counted.append(WHOLE_POOLS)
    notes = [*caveats(snapshot), *_usage_notes(assessment), *counted]
    notes += pools.shape_notes(tables[1])
    notes += money.unpriced_notes(
        assessment.bill, (each for each in snapshot.nodes or () if filters.has_pool(each.pool))
    )
    if assessment.teams is not None and snapshot.namespaces is None:
        notes.append("Namespaces can't be read, so teams come from the pods' labels alone.")
    return Report(
        "Requests against usage",
        snapshot.time,
        notes,
        tables,
        prices.currency if prices else "",
        containers=lambda: filter(filters.has_container, assessment.containers()),
        details=partial(details, assessment),
        templates=partial(live_templates, snapshot, filters),
        breakdown=partial(_breakdown, assessment, filters, workloads, counted),
    )


def _breakdown(assessment: Assessment, filters: Filters, workloads: Table, counted_notes: list[str]) -> Breakdown:
    snapshot = assessment.snapshot
    unknown = ["nodes"] if snapshot.nodes is None else []
    if snapshot.nodes is None or not snapshot.all_pods_visible:
        unknown.append("blockers")
    parts = [
        (pools.pool_parts(assessment, filters, workloads), [pools.SUMS, teams.SUMS]),
        (causes.sidecar_parts(assessment, filters), [causes.SIDECAR_SUMS]),
    ]
    return Breakdown(filters, parts, assessment.labels(), assessment.teams, counted_notes, unknown, snapshot.demo)


def caveats(snapshot: Snapshot) -> list[str]:
    notes = []
    if snapshot.demo:
        notes.append("This is a demo: the cluster is simulated.")
    if snapshot.stale:
        notes.append("The cluster can't be reached: pods are as last seen, and usage is withheld.")
    notes += snapshot.gaps
    for status in snapshot.sources:
        if status.skipped_objects and status.source in ("pods", "nodes"):
            notes.append(f"Sums are too low: {status.skipped_objects:,} of the {status.source} can't be read.")
    if not snapshot.all_pods_visible:
        notes.append("Some pods are hidden, so node loads, blockers and nodes needed are unknown.")
    down = ", ".join(status.source for status in snapshot.sources if not status.up)
    if down and not snapshot.stale:
        notes.append(f"Not working, so what depends on them is unknown: {down}.")
    progress = snapshot.backfill_progress
    if progress is not None and progress < 1:
        notes.append(f"History is still being read from Prometheus ({progress:.0%}), so advice may yet rise.")
    return notes


def _usage_notes(assessment: Assessment) -> list[str]:
    advice = assessment.advice
    if not len(advice.keys):
        return ["No pods are running." if assessment.snapshot.all_pods_visible else "No pods run in what was read."]
    if not np.any(advice.evidence.history_seconds):
        if not assessment.has_usage:
            return ["There is no usage, so only requests are shown."]
        return [
            "Usage is a single sample, too little to resize on.",
            "For advice, add history: --prometheus.url, --state-dir or --exporter.",
        ]
    return ["Requests, usage and advice are for one replica; what is freed is for all."]


def _advice_notes(assessment: Assessment, workloads: Table) -> list[str]:
    if not np.any(assessment.advice.evidence.history_seconds):
        return []
    at = [column.key for column in workloads.columns].index("confidence")
    advised = {row[:4]: row[at] is not None for row in workloads.rows}  # a container has a row in each of its pools
    return [
        f"{sum(advised.values()):,} of {len(advised):,} containers have advice ({assessment.settings.advice.profile})."
    ]


def _limit_notes(assessment: Assessment, workloads: Table) -> list[str]:
    """What the user could have by asking for it."""
    advice, limits, requests = assessment.advice, 0.0, 0.0
    guaranteed = {key for key, each in zip(advice.keys, advice.recommendations, strict=True) if each.guaranteed}
    for row in workloads.records():
        limit, lowest = row["memory_limit_recommended_bytes"], row["memory_limit_lowest_bytes"]
        if limit and lowest:
            fall = (limit - lowest) * row["replicas"]
            limits += fall
            if tuple(row[column.key] for column in WORKLOAD_COLUMNS) in guaranteed:
                requests += fall
    if not limits:
        return []
    freed = f"{show(requests, 'bytes')} more of requests, in Guaranteed pods" if requests else "no further requests"
    return [f"advice.lowerLimits would take {show(limits, 'bytes')} off memory limits, and free {freed}."]

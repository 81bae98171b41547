"""One step: a snapshot in, an assessment out. Nothing outside this package changes the state."""

from dataclasses import replace
from functools import partial

from fitgauge.analysis.changes import assess_changes
from fitgauge.analysis.cost.bill import work_out_bill
from fitgauge.analysis.findings import find
from fitgauge.analysis.leaks import forecast
from fitgauge.analysis.namespaces import assess_namespaces
from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.analysis.nodes.classification import classify_nodes, smooth_usage
from fitgauge.analysis.nodes.packing import Packing, pack
from fitgauge.analysis.nodes.scale_down import assess_scale_down
from fitgauge.analysis.ratios import sum_groups
from fitgauge.analysis.sidecars import sum_sidecars
from fitgauge.analysis.sizing.advice import Advice, advise
from fitgauge.analysis.sizing.mesh import mesh_defaults
from fitgauge.analysis.sizing.replicas import within_budgets
from fitgauge.analysis.sizing.subjects import find_subjects
from fitgauge.analysis.tables import Tables, build_tables
from fitgauge.analysis.teams import find_teams
from fitgauge.engine.assessment import Assessment
from fitgauge.engine.persistence import mark_all_unsaved, restore, saving
from fitgauge.engine.recording import record
from fitgauge.engine.state import State
from fitgauge.engine.timekeeping import keep_time
from fitgauge.engine.timelines import read_replicas, read_timelines
from fitgauge.history.backfill import merge
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.replay import replay
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload

__all__ = ["Assessment", "State", "keep_time", "learn", "mark_all_unsaved", "restore", "saving", "step", "with_packing"]


def step(state: State, snapshot: Snapshot, packing: Packing | None = None) -> Assessment:
    settings = state.settings
    with state.lock:
        snapshot = keep_time(state, snapshot)
    tables = state.tables = build_tables(snapshot, state.tables)
    advice = state.advice = _record_and_advise(state, tables)
    state.node_usage = smooth_usage(tables, state.node_usage)
    state.budgets = BudgetIndex(snapshot.budgets, state.budgets)
    sums = sum_groups(tables)
    changes = assess_changes(tables, state.ledger.entries, state.changes.refused)
    findings = find(tables, changes, settings.findings, advice)
    return Assessment(
        settings=settings,
        tables=tables,
        sums=sums,
        sidecars=sum_sidecars(tables),
        classification=classify_nodes(tables, state.node_usage, settings.classification),
        scale_down=assess_scale_down(state.budgets, tables, settings.scale_down),
        advice=advice,
        leaks=forecast(tables, advice.evidence),
        changes=changes,
        findings=findings,
        packing=packing if snapshot.sees_whole_nodes else None,
        mesh_defaults=mesh_defaults(advice),
        namespaces=assess_namespaces(tables, sums),
        bill=work_out_bill(tables, settings.prices),
        teams=find_teams(tables, settings.teams.labels, (Workload(*each[:3]) for each in findings)),
        min_replicas=within_budgets(tables, advice.fewest_replicas, state.budgets),
        past_replicas=partial(read_replicas, state),
        timelines=partial(read_timelines, state),
    )


def learn(state: State, past: PastUsage, now: float) -> None:
    """Add what happened before we watched, between steps, so that a backfill need not pile up until the next one."""
    with state.lock:
        merge(state.history, past, now)
        for entry in past.entries:
            if entry.key in state.ledger.entries or len(state.ledger.entries) < state.history.max_rows:
                replay(state.ledger, state.history, entry, now)


def with_packing(assessment: Assessment) -> Assessment:
    """Work out the nodes needed. This only takes the lock to copy from history, so it can run beside later steps."""
    if not assessment.snapshot.sees_whole_nodes:
        return assessment
    settings, costs = assessment.settings, assessment.bill.nodes if assessment.bill else {}
    spot_prices = settings.prices.spot_instance_types if settings.prices else None
    return replace(assessment, packing=pack(assessment.occupants(), settings.packing, costs, spot_prices))


def _record_and_advise(state: State, tables: Tables) -> Advice:
    history, subjects = state.history, find_subjects(tables)
    with state.lock:
        rows = record(state, tables, subjects.keys)
    past = state.statistics.read(rows, tables.snapshot.time)
    advice = advise(tables, subjects, past, state.ledger.entries, state.settings, state.advice)
    state.statistics.remember_advised(rows, advice.evidence.need)
    return replace(advice, history_rows=len(history), history_dropped=history.evicted_total + history.refused_total)

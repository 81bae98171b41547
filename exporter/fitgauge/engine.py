"""One step: a snapshot in, an assessment out. Nothing outside this module changes the state."""

from dataclasses import dataclass, replace

from fitgauge.analysis.advice import Advice, Adviser
from fitgauge.analysis.budgets import BudgetIndex
from fitgauge.analysis.changes import Changes, ChangeTracker
from fitgauge.analysis.classification import Classification, SmoothedUsage, classify_nodes
from fitgauge.analysis.findings import Finding, find
from fitgauge.analysis.leaks import Leak, forecast
from fitgauge.analysis.packing import Packing, pack
from fitgauge.analysis.ratios import GroupSums, sum_groups
from fitgauge.analysis.scale_down import ScaleDown, assess_scale_down
from fitgauge.analysis.sidecars import Sidecars, sum_sidecars
from fitgauge.analysis.tables import Tables, build_tables
from fitgauge.history.backfill import PastUsage, merge
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import WorkloadContainer


class State:
    """For one thread at a time. `history` and `ledger` are what a state file keeps."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.adviser = Adviser(settings.advice)
        self.changes = ChangeTracker(settings.advice.max_containers)
        self.budgets = BudgetIndex()
        self.node_usage = SmoothedUsage()
        self.one_offs: set[WorkloadContainer] = set()
        self.history, self.ledger = self.adviser.needs.history, self.changes.ledger


@dataclass(frozen=True)
class Assessment:
    """Safe to read from another thread while later steps run."""

    settings: Settings
    tables: Tables
    sums: GroupSums
    sidecars: Sidecars
    classification: Classification
    scale_down: ScaleDown
    advice: Advice
    leaks: list[Leak]
    changes: Changes
    findings: list[Finding]
    packing: Packing | None  # too slow for a step: the latest that was worked out aside

    @property
    def snapshot(self) -> Snapshot:
        """Without its usage, which is in `tables`."""
        return self.tables.snapshot


def step(state: State, snapshot: Snapshot, packing: Packing | None = None) -> Assessment:
    settings = state.settings
    tables = build_tables(snapshot)
    if not snapshot.stale:
        ended, state.one_offs = list(state.one_offs - tables.one_offs), tables.one_offs
        state.history.forget_brief(ended)
        state.ledger.forget(ended)
    changes = state.changes.track(tables)
    advice = state.adviser.advise(tables)
    return Assessment(
        settings=settings,
        tables=tables,
        sums=sum_groups(tables),
        sidecars=sum_sidecars(tables),
        classification=classify_nodes(tables, state.node_usage, settings.classification),
        scale_down=assess_scale_down(state.budgets, tables, settings.scale_down),
        advice=advice,
        leaks=forecast(tables, advice.evidence),
        changes=changes,
        findings=find(tables, changes, settings.findings),
        packing=packing if _sees_whole_nodes(snapshot) else None,
    )


def learn(state: State, past: PastUsage, now: float) -> None:
    """Add usage from before we watched, between steps, so that a backfill need not pile up until the next one."""
    merge(state.history, past, now)


def with_packing(assessment: Assessment) -> Assessment:
    """Work out the nodes needed. This reads no state, so it can run beside later steps."""
    if not _sees_whole_nodes(assessment.snapshot):
        return assessment
    return replace(assessment, packing=pack(assessment.tables, assessment.advice, assessment.settings.packing))


def _sees_whole_nodes(snapshot: Snapshot) -> bool:
    return snapshot.all_pods_visible and snapshot.nodes is not None

"""An assessment as a report."""

from collections.abc import Iterable
from functools import partial

from fitgauge.engine import Assessment
from fitgauge.report import bill, causes, notes, pools
from fitgauge.report.details import details
from fitgauge.report.model import Breakdown, Filters, Note, Part, Report, Table
from fitgauge.report.nodes import node_table
from fitgauge.report.selection import Selection
from fitgauge.report.workloads import workload_table


def build_report(assessment: Assessment, filters: Filters) -> Report:
    shown = Selection(assessment, filters)
    filters, snapshot = shown.filters, assessment.snapshot
    workloads = workload_table(shown)
    parts = shown.kept(partial(pools.parts, shown, workloads))
    others = (node_table, causes.sidecar_table, causes.blocker_table, causes.finding_table, causes.change_table)
    tables = [workloads, pools.pool_table(shown, parts()), *(table(shown) for table in others)]
    fixed = [
        *notes.caveats(snapshot),
        *notes.on_usage(assessment),
        *notes.on_prices(assessment.bill, snapshot, filters),
    ]
    if assessment.teams is not None:
        tables.append(pools.team_table(shown, parts()))
        if snapshot.namespaces is None:
            fixed.append("Namespaces can't be read, so teams come from the pods' labels alone.")
    tables += bill.bill_tables({each.name: each for each in tables})
    varying = [*notes.on_advice(assessment, workloads), *notes.on_filters(filters), *notes.on_pools(tables[1])]
    varying += notes.on_packing(assessment.packing)
    return Report(
        "Requests against usage",
        snapshot.time,
        fixed + notes.worded(varying),
        tables,
        assessment.bill.currency if assessment.bill else "",
        containers=shown.containers,
        details=partial(details, assessment),
        controllers=snapshot.controllers,
        breakdown=lambda: _breakdown(shown, tables, parts(), varying),
        layout=assessment.layout,
        explanations=notes.explanations(varying),
    )


def _breakdown(shown: Selection, tables: list[Table], of_pools: Iterable[Part], varying: list[Note]) -> Breakdown:
    changes = next(each for each in tables if each.name == "changes")
    assessment, snapshot = shown.assessment, shown.assessment.snapshot
    unknown = ["nodes"] if snapshot.nodes is None else []
    if snapshot.nodes is None or not snapshot.all_pods_visible:
        unknown.append("blockers")
    parts = [(of_pools, pools.SUMS), (causes.sidecar_parts(shown), [causes.SIDECAR_SUMS])]
    harms = causes.harmful_outcomes(changes)
    return Breakdown(
        shown.filters, parts, assessment.labels(), assessment.teams, varying, unknown, harms, snapshot.demo
    )

"""Totals by team. Idle capacity is no team's: it is in the table of pools."""

from msgspec.structs import replace

from fitgauge.engine import Assessment
from fitgauge.report import gpus, money, shares
from fitgauge.report.breakdown import Sums, add_up
from fitgauge.report.model import Cell, Column, Filters, Table, rows_of, total

SUMS = Sums("teams", ("team",), {money.COST.key: money.REQUESTED.key})


def team_table(assessment: Assessment, filters: Filters, workloads: Table) -> Table:
    columns = [Column("team", "Team"), *shares.amount_columns()]
    if assessment.bill:
        columns += [money.COST, replace(money.USED, short="Of it used"), replace(money.SAVING, short="Could save")]
    columns += gpus.columns(assessment, "teams")
    sums = add_up(shares.parts(assessment, filters, workloads), "team")
    records: list[dict[str, Cell]] = [
        own | {"team": team, money.COST.key: own.get(money.REQUESTED.key)} for (team,), own in sorted(sums.items())
    ]
    records.sort(key=lambda each: [-(total([each.get(key)]) or 0) for key in (money.COST.key, "cpu_scheduled_cores")])
    return Table("teams", "Teams", columns, rows_of(columns, records), ("team",))

"""What the workloads shown add up to, by pool or by team."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.model.resources import RESOURCES
from fitgauge.model.workload import Workload
from fitgauge.report import gpus, money
from fitgauge.report.breakdown import NO_ADVICE, UNKNOWN, Part, part_of
from fitgauge.report.model import Column, Filters, Table, amount, amount_key

AMOUNTS = (
    ("scheduled", "requested", "req"),
    ("usage", "usage now", "used"),
    ("unused", "unused now"),
    ("reclaimable", "reclaimable", "frees"),
    ("missing", "missing", "lacks"),
)


def amount_columns(*more: tuple[str, ...]) -> list[Column]:
    return [amount(resource, *names, summed=True) for resource in RESOURCES for names in (*AMOUNTS, *more)]


def parts(assessment: Assessment, filters: Filters, workloads: Table) -> Iterator[Part]:
    """One for each row of `workloads`, and one for each workload's pods in each pool."""
    teams = assessment.teams or {}
    summed = [column.key for column in workloads.columns if column.summed]
    freed = {money.SAVING.key, *(amount_key(each, "reclaimable") for each in RESOURCES)}.intersection(summed)
    for record in workloads.records():
        workload = Workload(record["namespace"], record["workload_kind"], record["workload"])
        part = part_of(workload, record["node_pool"]) | {"team": teams.get(workload)}
        part |= {key: record[key] for key in summed if not (record["role"] == "init" and "unused" in key)}
        part |= {key: NO_ADVICE for key in freed if record[key] is None}
        if assessment.bill:
            part[money.REQUESTED.key] = 0.0  # a workload that has no pod now pays nothing
        yield part
    of_gpus = gpus.by_placement(assessment)
    for placement, scheduled, used, cost, cost_used in assessment.placements():
        if filters.has(placement.namespace, placement.kind, placement.pool, placement.name):
            workload = Workload(*placement[:3])
            part = part_of(workload, placement.pool) | {"team": teams.get(workload)}
            for resource in RESOURCES:
                part[amount_key(resource, "scheduled")] = scheduled[resource]
                part[amount_key(resource, "usage")] = used[resource]
            if assessment.bill:  # without a cost, a pod is on a node that has no price
                part[money.REQUESTED.key] = UNKNOWN if cost is None else money.monthly(cost)
                part[money.USED.key] = UNKNOWN if cost is None else money.monthly(cost_used)
            yield part | of_gpus.get(placement, {})

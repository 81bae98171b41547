"""Each team's share. There are no series unless `teams.labels` is set."""

from collections.abc import Iterator

import numpy as np

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import WORKLOAD, Metric, Samples, Subject, by_resource
from fitgauge.model.arrays import Floats, Ints, numbered, only, strict_sum_by, sum_by
from fitgauge.model.resources import RESOURCES

_TEAM = ("team",)
INFO = Metric("workload_team_info", "1 for the workload's team.", (*WORKLOAD, "team"))
SCHEDULED = by_resource("team_{}_scheduled", "{} that the scheduler charges for the team's pods.", _TEAM)
USAGE = by_resource("team_{}_usage", "{} usage of its measured containers.", _TEAM)
RECLAIMABLE = by_resource("team_{}_reclaimable", "{} that the advised cuts would free.", _TEAM)
COST = Metric("team_hourly_cost", "What its requests cost. With the pools' idle cost, these add up to the bill.", _TEAM)
COST_USED = Metric("team_used_hourly_cost", "What its measured pods use, at the same rates.", _TEAM)
CUTS = Metric("team_cuts_hourly_cost", "What its requests cost that the advice frees.", _TEAM)
RAISES = Metric("team_raises_hourly_cost", "What the requests cost that the advice adds.", _TEAM)
IDLE_GPUS = Metric("team_idle_gpu_hourly_cost", "What the GPUs cost that it holds and left idle for a day.", _TEAM)
_MONEY = (COST, COST_USED, CUTS, RAISES, IDLE_GPUS)


def collect(assessment: Assessment) -> Iterator[Samples]:
    if (teams := assessment.teams) is None:
        return
    yield INFO.samples([(*workload, team) for workload, team in teams.items()], np.ones(len(teams)))
    tables = assessment.tables
    pods, containers = tables.pods, tables.containers
    rows, of_workload = numbered([(teams[each],) for each in tables.workloads])
    of_pod = of_workload[pods.workload]
    of_container = of_pod[containers.pod]
    of_group, of_placement = np.zeros(len(tables.groups), np.intp), np.zeros(len(tables.placements), np.intp)
    of_group[containers.group], of_placement[pods.placement] = of_container, of_pod
    for resource in RESOURCES:
        used = only(containers.used(resource), containers.long_running)
        yield SCHEDULED[resource].samples(rows, sum_by(of_pod, pods.scheduled(resource), len(rows)))
        yield USAGE[resource].samples(rows, sum_by(of_container, used, len(rows)))
        yield RECLAIMABLE[resource].samples(rows, _freed(of_group, assessment.advice.reclaimable[resource], len(rows)))
    if (bill := assessment.bill) and (savings := assessment.savings):
        cost = strict_sum_by(of_placement, bill.requested, len(rows))
        yield COST.samples(rows, cost.round(9))
        yield COST_USED.samples(rows, only(sum_by(of_placement, bill.used, len(rows)), ~np.isnan(cost)))
        yield CUTS.samples(rows, savings.sum_of(savings.cuts, of_group, len(rows)))
        yield RAISES.samples(rows, savings.sum_of(savings.raises, of_group, len(rows)))
        yield IDLE_GPUS.samples(rows, only(sum_by(of_group, savings.idle_gpus, len(rows)), ~np.isnan(cost)))


def _freed(team: Ints, by_group: Floats, teams: int) -> Floats:
    """As in reports, a zero that rests on a few exempt containers is unknown."""
    sums = sum_by(team, by_group, teams)
    mostly_known = np.bincount(team[np.isnan(by_group)], minlength=teams) <= np.bincount(team, minlength=teams) / 2
    return only(sums, (sums != 0) | mostly_known)


SUBJECT = Subject(
    "Teams",
    [INFO, *(each[resource] for resource in RESOURCES for each in (SCHEDULED, USAGE, RECLAIMABLE)), *_MONEY],
    collect,
)

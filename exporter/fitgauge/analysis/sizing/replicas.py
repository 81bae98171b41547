"""A lower minimum for an HPA that has sat at its minimum all week, at today's requests.

It is an alternative to cutting the requests. Both would take away the same slack twice.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.analysis.sizing.horizontal import reach_of_scaling_down
from fitgauge.analysis.sizing.needs import Need
from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.analysis.sizing.proposal import Policies
from fitgauge.analysis.tables import Tables
from fitgauge.model.pod import Container, PodShape
from fitgauge.model.resources import AXIS
from fitgauge.model.workload import Workload

_LEAST = 2  # one would make every restart an outage
_MARGIN = 1.1
_Member = tuple[Container, Need]


class MinReplicas(NamedTuple):
    now: int
    advised: int


def fewest_replicas(
    shape: PodShape, needs: Sequence[Need], preferences: Sequence[Preferences], policies: Policies
) -> MinReplicas | None:
    """By the load alone: the number at which the HPA would not have had to act even at the highest peak."""
    now = policies.min_replicas
    if now <= _LEAST or not policies.only_utilization or policies.above_min_replicas or policies.autoscaler_paused:
        return None
    if policies.crashing or policies.rollbacks or policies.unlike_pods or policies.vertical_autoscalers:
        return None
    if any(each.ignore or each.oversize_allowed or each.bad_annotations for each in preferences):
        return None
    running = [(each, need) for each, need in zip(shape.containers, needs, strict=True) if each.role != "init"]
    if not all(_is_calm(need, now) for _, need in running):
        return None
    required = max(_required(running, policies, now), default=math.inf)
    return MinReplicas(now, max(math.ceil(required), _LEAST)) if required <= now - 1 else None


def _is_calm(need: Need, replicas: int) -> bool:
    troubled = need.oom_limit is not None or need.leaking or need.throttled or need.partial
    return need.steady_replicas == replicas and None not in need.amounts and not troubled


def _required(running: list[_Member], policies: Policies, now: int) -> Iterator[float]:
    for target in policies.targets or ():
        members = [each for each in running if target.container in (None, each[0].name)]
        requests = [each.in_force.request(target.resource) for each, _ in members]
        if not members or None in requests or target.resource not in ("cpu", "memory"):
            yield math.inf  # the HPA can't read this metric, so it would not make up for a mistake
        else:
            # Within its tolerance it would shed no replica, and a lower minimum would free nothing.
            share = min(target.fraction * reach_of_scaling_down(policies), 1)
            yield _to_stay_under(sum(filter(None, requests)) * share, target.resource, members, now)
    for member in running:
        amounts = member[0].in_force
        if cpu := amounts.cpu_limit or (amounts.cpu_request if member[0].role == "app" else None):
            yield _to_stay_under(cpu, "cpu", [member], now)
        if memory := amounts.memory_request or amounts.memory_limit:
            yield _to_stay_under(memory, "memory", [member], now)


def _to_stay_under(amount: float, resource: str, members: list[_Member], now: int) -> float:
    """All CPU follows the load. So does the memory above what a replica holds in its quiet hours."""
    if resource == "cpu":
        fixed, shared = 0.0, sum(need.cpu_total for _, need in members)
    else:
        peak = sum(need.peaks[AXIS["memory"]] or 0 for _, need in members)
        fixed = min(sum(need.memory_low or 0 for _, need in members), peak)
        shared = (peak - fixed) * now
    return shared * _MARGIN / (amount - fixed) if amount > fixed else math.inf


def within_budgets(
    tables: Tables, by_cohort: Mapping[int, MinReplicas], budgets: BudgetIndex
) -> dict[Workload, MinReplicas]:
    """Every cohort of a workload must allow it, and each disruption budget must still let a node be drained."""
    if not by_cohort:
        return {}
    first_pods = np.unique(tables.pods.cohort, return_index=True)[1].tolist()
    found: dict[Workload, MinReplicas] = {}
    refused = set()
    for position, cohort in enumerate(tables.roster.cohorts):
        own = by_cohort.get(position)
        covering = budgets.covering(tables.pods.records[first_pods[position]]) if own else None
        if own is None or covering is None:
            refused.add(cohort.workload)
        else:
            advised = max([own.advised, *(budget.least_replicas or own.now for budget in covering)])
            found[cohort.workload] = max(found.get(cohort.workload, own), own._replace(advised=advised))
    return {key: each for key, each in found.items() if key not in refused and each.advised < each.now}

"""Which moves are worth a rollout. Advice follows usage a little each day, and Git should not follow it there.

All of this is asked of the exact advice. The chart's oversize alert repeats the test for a cut.
"""

from fitgauge.analysis.sizing.proposal import Bound, Facts, Size
from fitgauge.history.layout import STORED_PEAK_ERROR
from fitgauge.model.resources import Resource

LEAST_CUT_SHARE = 0.2
# What an HPA needs moves with usage, margin included, and an HPA itself does nothing about twice this.
_HPA_SLACK = 0.95
_HPA_FLOORS = ("HorizontalAutoscaler", "MaxReplicas")
HARM = ("Rollback", "OomKilled", "Throttled")


def is_worth_cutting(resource: Resource, now: float, advised: float) -> bool:
    return round(now - advised, 9) >= max(round(now * LEAST_CUT_SHARE, 9), resource.least_cut)


def request_moves(size: Size, facts: Facts, basis: float) -> bool:
    """`basis` is the peak or the busy level, without a margin."""
    now, advised = facts.request, size.request or 0
    if advised <= now:
        return is_worth_cutting(facts.resource, now, advised)
    heaps = [each.initial_heap or 0 for each in facts.runtimes if facts.resource.name == "memory"]
    floors = [_least(each) for each in size.bounds if each.is_request_floor]
    return not now or now < max([basis, *heaps, *floors]) or _is_taken_whole(size)


def limit_moves(size: Size, facts: Facts, request: float) -> bool:
    """`request` is the one that it will have. A limit need not make room for one that is not written."""
    now, advised = facts.limit, size.limit or 0
    if advised <= now:
        return is_worth_cutting(facts.resource, now, advised)
    return now < request or now * STORED_PEAK_ERROR < facts.peak or _is_taken_whole(size)


def _least(floor: Bound) -> float:
    return floor.amount * _HPA_SLACK if floor.caution.name in _HPA_FLOORS else floor.amount


def _is_taken_whole(size: Size) -> bool:
    """After harm the margin is needed too. And a patch that kept the pods' value would undo their template's."""
    return any(each in size.cautions for each in (*HARM, "TemplateAhead"))

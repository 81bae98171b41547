"""Sizing rules that keep advice inside the namespace's LimitRanges."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fitgauge.analysis.sizing.proposal import Facts, PodFacts, Size
from fitgauge.model.charging import charge_with


class Allowed(NamedTuple):
    least: float
    most: float
    ratio: float  # of the limit to the request


def strictest(pod: PodFacts, scope: str = "Container") -> Allowed:
    """The strictest of all the LimitRanges."""
    name, found = pod.resource.name, Allowed(0.0, math.inf, math.inf)
    for item in pod.policies.limits:
        if item.type == scope:
            found = Allowed(
                max(found.least, item.min.get(name, 0)),
                min(found.most, item.max.get(name, math.inf)),
                min(found.ratio, item.max_limit_request_ratio.get(name) or math.inf),
            )
    return found


def minimum(size: Size, facts: Facts) -> Size:
    return size.at_least(strictest(facts.pod).least, "LimitRange")


def cpu_ratio(size: Size, facts: Facts) -> Size:
    return _within_ratio(size, facts.resource.round_up(facts.limit / strictest(facts.pod).ratio))


def memory_ratio(size: Size, facts: Facts) -> Size:
    limit = size.limit or 0
    return _within_ratio(size, min(facts.resource.round_up(limit / strictest(facts.pod).ratio), limit))


def _within_ratio(size: Size, least: float) -> Size:
    """It is a floor only where it decides, since a pull request may lower the limit too."""
    return size.at_least(least, "LimitRange") if least > (size.request or 0) else size


def maximum(size: Size, facts: Facts) -> Size:
    """A raised limit may give up its headroom, and nothing else gives way."""
    most = strictest(facts.pod).most
    kept_limit = min(size.limit or facts.limit, facts.limit)
    needed = max(size.request or 0, kept_limit, facts.peak if size.limit_must_rise else 0)
    if needed > most:
        return size.withhold("LimitRangeForbids", needed=needed, allowed=most)
    return replace(size, limit=most) if (size.limit or 0) > most else size


def whole_pod(sizes: Sequence[Size], pod: PodFacts) -> Sequence[Size]:
    if pod_admits(pod, [(size.request, size.limit) for size in sizes]):
        return sizes
    return [size if size.withheld else size.withhold("LimitRangeForbids") for size in sizes]


def pod_admits(pod: PodFacts, amounts: Sequence[tuple[float | None, float | None]]) -> bool:
    """A request and a limit for each container; None stays.

    The dead band, a brake or a pin can hold back any one change, so no other may count on it.
    """
    if not any(item.type == "Pod" for item in pod.policies.limits):
        return True
    name, (least, most, ratio) = pod.resource.name, strictest(pod, "Pod")
    now = {
        each.name: (each.in_force.request(name) or 0, each.in_force.limit(name) or 0) for each in pod.shape.containers
    }
    pairs = dict(zip(now, amounts, strict=True))
    new = {key: (pairs[key][0] or request, limit and (pairs[key][1] or limit)) for key, (request, limit) in now.items()}

    def admits(*choices: dict[str, tuple[float, float]]) -> bool:
        lowest, highest, limit = (
            charge_with(pod.shape, name, {key: pick(each[key][side] for each in choices) for key in now})
            for pick, side in ((min, 0), (max, 0), (max, 1))
        )
        return least <= lowest and max(highest, limit) <= most and limit / ratio <= lowest

    return admits(now, new) if admits(now) else admits(new)

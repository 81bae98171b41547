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
    if not any(item.type == "Pod" for item in pod.policies.limits):
        return sizes
    name, pairs = pod.resource.name, list(zip(pod.shape.containers, sizes, strict=True))
    request = charge_with(pod.shape, name, {each.name: size.request for each, size in pairs if size.request})
    new_limits = {each.name: (own := each.in_force.limit(name)) and (size.limit or own) for each, size in pairs}
    limit = charge_with(pod.shape, name, new_limits)
    least, most, ratio = strictest(pod, "Pod")
    if request < least or max(request, limit) > most or limit / ratio > request:
        return [size if size.withheld else size.withhold("LimitRangeForbids") for size in sizes]
    return sizes

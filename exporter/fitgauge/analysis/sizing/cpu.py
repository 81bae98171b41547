"""Sizing rules for CPU."""

from msgspec.structs import replace

from fitgauge.analysis.sizing.dead_band import is_worth_cutting
from fitgauge.analysis.sizing.proposal import Facts, Size

_WELL_OVER = 1.25  # times the request, which is meant to be under the busiest few hours


def limit_must_rise(size: Size, facts: Facts) -> Size:
    if facts.limit and (facts.need.throttled or (size.request or 0) > facts.limit):
        return replace(size, limit_must_rise=True)
    return size


def throttled(size: Size, facts: Facts) -> Size:
    """Usage under throttling is only a lower bound of demand."""
    if not facts.need.throttled:
        return size
    size = size.caution(
        "Throttled", limit=facts.limit, last_on=facts.need.throttling.at if facts.need.throttling else 0
    )
    return size.at_least(facts.request, "Throttled").no_lower_limit("Throttled")


def within_limit(size: Size, facts: Facts) -> Size:
    """Also where the limit rises: what it needs beyond the old one shows only once it may use that."""
    if size.request and 0 < facts.limit < size.request:
        return size.moved_to(facts.limit, "Limit", needed=size.request, limit=facts.limit)
    return size


def guaranteed(size: Size, facts: Facts) -> Size:
    """An integer request may hold exclusive cores."""
    return size.moved_to(facts.request, "Guaranteed") if facts.guaranteed else size


def peak_over_request(size: Size, facts: Facts) -> Size:
    """A weekly run is too rare to be sized for. It moves nothing: only its owner knows whether it may be slower."""
    advised = size.request or 0
    if not size.sets_request or not is_worth_cutting(facts.resource, facts.request, advised):
        return size
    highest_calm = max(advised * _WELL_OVER, advised + facts.resource.least_cut)
    hour, old = facts.need.busiest_hour or 0, facts.need.signs.get("old_cpu")
    if old and old.amount > max(hour, highest_calm):
        return size.caution("PeakOverRequest", held=old.amount, on=old.at)
    return size.caution("PeakOverRequest", hour=hour) if hour > highest_calm else size


def never_under_load(size: Size, facts: Facts) -> Size:
    """It goes by CPU, and is said of any cut."""
    cut = (size.request or 0) < facts.request and facts.preferences.standby is not False
    takes_load = facts.container.role == "app" and facts.pod.shape.workload.kind != "DaemonSet"
    size = size.caution("NeverUnderLoad") if cut and facts.need.idle and takes_load else size
    return size.caution("PossibleStandby") if facts.may_stand_by else size

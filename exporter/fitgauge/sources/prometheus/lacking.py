"""Which kinds of evidence a Prometheus has none of."""

import math
from collections.abc import Iterable

from fitgauge.history.layout import DAY, LOOK_BACK_SECONDS
from fitgauge.model.snapshot import LACKS
from fitgauge.model.wording import counted
from fitgauge.sources.prometheus import evidence_series as series
from fitgauge.sources.prometheus.evidence_series import Term

_ANY, _ANY_ABOVE_ZERO = "count(last_over_time({}))", "count(last_over_time({}) > 0)"
# For series that a span's other queries ask for only where something happened.
_PROBES = (
    series.REQUESTS.asked_as(_ANY),
    series.RESTARTS.asked_as(_ANY),
    series.RESTARTED.asked_as(_ANY_ABOVE_ZERO),
    series.WAS_OOM_KILLED._replace(matcher="", expression=_ANY),
    series.EVICTED._replace(matcher="", expression=_ANY),
    series.WAITING["cpu"].asked_as(_ANY_ABOVE_ZERO),  # a kernel without pressure gives zeros
)


class Lacking:
    def __init__(self) -> None:
        self._found: set[str] = set()
        self._oldest_usage_at = math.inf

    @property
    def probes(self) -> list[Term]:
        return [each for each in _PROBES if each.tag not in self._found]

    def found(self, tags: Iterable[str]) -> None:
        self._found.update(tags)

    def found_usage(self, at: float) -> None:
        self._oldest_usage_at = min(self._oldest_usage_at, at)

    def sentence(self, now: float, *, of_one_workload: bool) -> str:
        """Empty if nothing is lacking, or there is not even usage."""
        if math.isinf(self._oldest_usage_at):
            return ""

        def has(*terms: Term) -> bool:
            return any(each.tag in self._found for each in terms)

        days = math.ceil((now - self._oldest_usage_at) / DAY - 0.1)
        kinds = {
            "past requests": has(series.REQUESTS, series.LIMITS),
            "restarts": has(series.RESTARTS, series.RESTARTED),
            # These two can be absent until something happens.
            "OOM kills": has(series.WAS_OOM_KILLED) or (has(series.RESTARTS) and not has(series.RESTARTED)),
            "evictions": has(series.EVICTED, series.RESTARTS, series.RESTARTED),
            "killed child processes": has(series.CHILD_KILLS),  # zeros prove nothing: some kubelets never count
            "pressure": has(*series.WAITING.values()),
            f"usage from over {counted(max(days, 1), 'day')} ago": days * DAY >= LOOK_BACK_SECONDS,
        }
        lacking = ", ".join(kind for kind, is_there in kinds.items() if not is_there)
        whose = ", for this workload" if of_one_workload else ""
        return lacking and f"{LACKS}{whose}: {lacking}. docs/history.md#evidence says how to get it."

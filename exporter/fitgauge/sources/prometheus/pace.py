"""How much of one namespace to ask for at once: what fits in memory, and what the server accepts."""

import math

from fitgauge.history.layout import DAY, HOUR, LOOK_BACK_SECONDS, SLOT_SECONDS
from fitgauge.sources.prometheus.promql import MOST_PARTS

_POINTS_A_QUERY = 200_000
_MOST_CELLS = 500_000
_FILLED = 0.8  # of the cells, so that a little more churn does not cost another count
_CELLS_A_SERIES = 40  # what its labels, owner and row cost, beside its slots
_LONGEST_SECONDS = 24 * DAY
_MOST_GROWTH = 24  # from one span to the next: a quiet hour says little of a week
_SUCCESSES_BEFORE_GROWING = 64
_FIRST_WAIT_SECONDS, _LATER_WAIT_SECONDS = 30.0, 60.0  # the first is short, since other namespaces wait too
_SLOW_SECONDS = 10.0
_MOST_FAILING_SECONDS = 600.0  # since the last answer


class Pace:
    def __init__(self, containers: int, step: int = SLOT_SECONDS) -> None:
        """`step` is the time between two points."""
        hours = _POINTS_A_QUERY * step // HOUR // max(containers, 1)
        self.step, self._containers = step, containers
        # Prometheus gives a series 11,000 points, and Azure takes 32 days.
        self._longest = self._accepted = min(max(hours * HOUR, HOUR), _LONGEST_SECONDS)
        # To count many days of much churn is itself heavy, so one day is counted first.
        self._fitting = min(self._longest, DAY) if step == SLOT_SECONDS else self._longest
        self._has_counted = False
        # An hour of the pods that run now always fits: they are in memory anyway.
        self._most_cells = max(_MOST_CELLS, 2 * self._cells(containers, HOUR))
        self._until_growing = 0
        self._retried, self._failing_seconds, self._skip = False, 0.0, HOUR  # since the last answer
        self.parts = 1  # of its pods, each with queries of its own
        self.wait_seconds = _FIRST_WAIT_SECONDS

    def start(self, end: int) -> int:
        span = min(self._fitting, self._accepted)
        unit = DAY if span >= 2 * DAY else HOUR  # evidence is looked for from midnight to midnight
        return -(-(end - span) // unit) * unit if span >= HOUR else end - span

    def fits(self, series: int, span: int) -> bool:
        """False also if this was the first day, and far more would fit. Sets the next span."""
        is_first, self._has_counted = not self._has_counted and DAY - HOUR < span <= DAY, True
        fitting = min(self._whole(self._filling(series, span)), self._longest)
        if self._cells(series, span) > self._most_cells and span > self.step:
            self._fitting = min(fitting, self._whole(0.75 * span))
            return False
        self._fitting = min(fitting, self._whole(_MOST_GROWTH * span))
        return not (is_first and min(self._fitting, self._accepted) >= 3 * DAY)

    def succeeded(self) -> None:
        self._retried, self._failing_seconds, self._skip = False, 0.0, HOUR
        self._until_growing -= 1
        if self._until_growing <= 0:
            self._accepted = min(self._whole(2 * self._accepted), self._longest)

    def failed(self, span: int, seconds: float, *, too_large: bool) -> int:
        """How much time to give up. Zero means that another try may pass."""
        self._failing_seconds += seconds
        slow = seconds > _SLOW_SECONDS
        may_be_chance, self._retried = not (too_large or slow or self._retried), True
        if self._failing_seconds > _MOST_FAILING_SECONDS:
            return LOOK_BACK_SECONDS
        if may_be_chance or self._split(span, slow=slow):
            return 0
        skipped, self._skip = self._skip, 2 * self._skip  # ever longer steps soon find the end of a bad stretch
        return skipped

    def _split(self, span: int, *, slow: bool) -> bool:
        """In time, then by pods. False if nothing is left to split; the next span then starts small and whole."""
        self.wait_seconds = _LATER_WAIT_SECONDS
        if span > self.step:
            self._accepted, self._until_growing = self._whole(span / (4 if slow else 2)), _SUCCESSES_BEFORE_GROWING
            return True
        self._accepted, self._until_growing = self.step, 0  # with fewer pods, longer spans may pass again
        self.parts = min(4 * self.parts, MOST_PARTS) if self.parts < MOST_PARTS else 1
        return self.parts > 1

    def _filling(self, series: int, span: int) -> float:
        """The span that would fill a block. That has a cell for each series and slot, so it grows as a square."""
        lasting = max(min(series, self._containers), 1)
        new = max(series - lasting, 0) * self.step / span  # in each slot
        # Solves (lasting + new * slots) * (slots + _CELLS_A_SERIES) = cells.
        linear, room = lasting + new * _CELLS_A_SERIES, _FILLED * self._most_cells - lasting * _CELLS_A_SERIES
        return self.step * 2 * room / (linear + math.sqrt(linear**2 + 4 * new * max(room, 0)))

    def _cells(self, series: int, span: int) -> int:
        return series * (span // self.step + _CELLS_A_SERIES)

    def _whole(self, span: float) -> int:
        unit = HOUR if span >= HOUR else self.step
        return max(int(span // unit), 1) * unit

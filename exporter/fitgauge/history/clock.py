"""Whether a tick's time may move history. The times of the cluster's usage samples are the witness."""

from typing import Literal

from fitgauge.history.layout import DAY, HOUR

Leap = Literal["ahead", "behind"]

_TOLERANCE_SECONDS = HOUR
# A new time that nothing contradicts is believed after it has run for this long.
_PATIENCE_SECONDS = DAY
_FROZEN_AFTER_SECONDS = 300.0


def leap_from(history_time: float, now: float) -> Leap | None:
    hours = now // HOUR - history_time // HOUR
    if abs(hours) <= 1:
        return None
    return "ahead" if hours > 0 else "behind"


class Clock:
    def __init__(self) -> None:
        self.held: Leap | None = None  # this tick's time is not believed, so history stands still
        self.contradicted = False  # by this tick's samples
        self._leapt_to = self._last_tick = 0.0
        self._witness: float | None = None
        self._witness_moved_at: float | None = None

    def observe(self, now: float, witness: float | None) -> None:
        self.contradicted = witness is not None and abs(witness - now) > _TOLERANCE_SECONDS
        if self.contradicted or leap_from(self._last_tick, now):
            self._leapt_to = now
        if witness is not None:
            if self._witness is not None and witness > self._witness:
                self._witness_moved_at = now
            self._witness = witness
        self._last_tick = now

    @property
    def witnessed_time(self) -> float | None:
        """The time to go by in place of a contradicted one. Samples that stand still may only be stale."""
        moving = self._witness_moved_at and abs(self._last_tick - self._witness_moved_at) <= _FROZEN_AFTER_SECONDS
        return self._witness if self.contradicted and moving else None

    @property
    def has_run_steadily(self) -> bool:
        return self._last_tick - self._leapt_to >= _PATIENCE_SECONDS

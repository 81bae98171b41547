"""How far a backfill is, and the lines that tell whoever waits for it."""

import time

import structlog

log = structlog.get_logger()

_ALMOST_DONE = 0.999  # 1 means that the last block is in history
_QUIET_SECONDS = 1.0  # a command that has a cache is done by then


class Progress:
    def __init__(self, seconds_a_line: float) -> None:
        self.share = 0.0
        self._seconds_a_line = seconds_a_line
        self._work = self._done = 0
        self._line_due_at = 0.0

    def begin(self, work: int) -> None:
        self._work, self._done, self._line_due_at = work, 0, time.monotonic() + _QUIET_SECONDS

    def advance(self, work: int) -> None:
        self._done += work
        self.share = max(self.share, min(self._done / max(self._work, 1), _ALMOST_DONE))
        if self.share < 1 and time.monotonic() >= self._line_due_at:
            self._line_due_at = time.monotonic() + self._seconds_a_line
            log.info("reading history from Prometheus", percent=int(self.share * 100))

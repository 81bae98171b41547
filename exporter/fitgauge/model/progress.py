"""How far long work is, and the lines that tell whoever waits for it. Work that is soon done says nothing."""

import time
from collections.abc import Collection, Iterator
from typing import TypeVar

import structlog

log = structlog.get_logger()

SECONDS_A_LINE = 3.0
_Item = TypeVar("_Item")
_ALMOST_DONE = 0.999  # only whoever does the work can say that it is over


class Progress:
    def __init__(self, doing: str, work: int = 0, *, is_awaited: bool = True) -> None:
        self.share = 0.0
        self._doing, self._work, self._done = doing, work, 0
        self._seconds_a_line = SECONDS_A_LINE if is_awaited else 10 * SECONDS_A_LINE
        self._said_at = time.monotonic()

    def advance(self, work: int) -> None:
        self._done += work
        self.share = max(self.share, min(self._done / max(self._work, 1), _ALMOST_DONE))
        if self.share < 1 and time.monotonic() - self._said_at >= self._seconds_a_line:
            self._said_at = time.monotonic()
            log.info(self._doing, percent=int(self.share * 100))


def with_progress(items: Collection[_Item], doing: str) -> Iterator[_Item]:
    progress = Progress(doing, len(items))
    for item in items:
        yield item
        progress.advance(1)

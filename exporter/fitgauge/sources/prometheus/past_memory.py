"""One span's memory, with a column for each slot, though most of it is read by the hour.

History keeps an hour's peak, and of the last four days also its lowest slot. Before those, the slots only show when a
container came and went, and whether the one that ended was the largest. So in an hour that it ran through, which its
CPU shows, and in which no replica ended, the hour's peak stands for each slot. History is the same, for a twelfth of
the points.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fitgauge.history.layout import DAY, FLOOR_HOURS, HOUR, SLOT_SECONDS, SLOTS_AN_HOUR, WINDOW_SECONDS, Mask
from fitgauge.model.workload import Workload
from fitgauge.sources.prometheus.rows import Life, Rows, by_pod
from fitgauge.sources.prometheus.span import Span

_WORTH_MORE_QUERIES = DAY
# Of the window. A command later in the working day finds its own window's first slots among them, in the cache.
FIRST_SECONDS_BY_SLOT = 8 * HOUR


class PastMemory:
    def __init__(self, span: Span, hourly: Span, *, look_ahead: bool) -> None:
        self._span, self._hourly, self._look_ahead = span, hourly, look_ahead
        self._slots = len(span.slots)
        self._lives: Rows = {}  # with the slot after the span
        self._peaks: Rows = {}  # by the hour, impossible ones too

    async def read(self) -> None:
        span, hourly, end = self._span, self._hourly, self._span.end + SLOT_SECONDS * self._look_ahead
        if hourly.slots:
            self._peaks = await hourly.between(hourly.start, hourly.end, HOUR).memory(most=math.inf)
        for first, last in [(span.start, hourly.start), (hourly.end, end)] if hourly.slots else [(span.start, end)]:
            if first < last:
                self._put(await span.between(first, last).memory(), first)

    @property
    def pods(self) -> set[str]:
        return {life[0] for life in (*self._peaks, *self._lives) if not self._is_later(life)}

    async def by_slot(self, cpu: Rows, workloads: Mapping[str, Workload | None]) -> tuple[Rows, set[Life]]:
        """Also the lives that are known to be absent from the slot after the span."""
        if self._peaks:
            await self._fill_hours(cpu, workloads)
        lives = {life: row for life, row in self._lives.items() if life[0] in workloads and not self._is_later(life)}
        ending = {life for life, row in lives.items() if self._look_ahead and np.isnan(row[-1])}
        return {life: row[:-1] for life, row in lives.items()}, ending

    async def _fill_hours(self, cpu: Rows, workloads: Mapping[str, Workload | None]) -> None:
        first = (self._hourly.start - self._span.start) // SLOT_SECONDS
        after = first + len(self._hourly.slots)
        ends: dict[tuple[object, str], Mask] = defaultdict(lambda: np.zeros(1, np.bool_))  # by workload container
        for life, peaks in self._peaks.items():
            goes_on = life in self._lives and self._lives[life][after] > 0
            key = workloads[life[0]] or life[0], life[1]
            ends[key] = ends[key] | ((peaks > 0) & ~np.append(peaks[1:] > 0, goes_on))
        plain, unsure = {}, {}
        for life, peaks in self._peaks.items():
            busy = life in cpu and (cpu[life][first:after] > 0).reshape(-1, SLOTS_AN_HOUR).all(axis=1)
            is_plain = busy & (peaks > 0) & (peaks <= self._span.most("memory"))
            is_plain &= ~ends[workloads[life[0]] or life[0], life[1]]
            plain[life] = np.repeat(np.where(is_plain, peaks, np.nan), SLOTS_AN_HOUR)
            if (hours := ~np.isnan(peaks) & ~is_plain).any():
                unsure[life] = np.repeat(hours, SLOTS_AN_HOUR)
        self._put(plain, self._hourly.start)
        del plain
        there = by_pod((life, np.repeat(~np.isnan(peaks), SLOTS_AN_HOUR)) for life, peaks in self._peaks.items())
        self._put(await self._hourly.memory_in(by_pod(unsure.items()), there), self._hourly.start)

    def _put(self, rows: Rows, start: int) -> None:
        first = (start - self._span.start) // SLOT_SECONDS
        for life, part in rows.items():
            if life not in self._lives:
                self._lives[life] = np.full(self._slots + 1, np.nan, dtype=np.float32)
            own = self._lives[life][first : first + len(part)]
            np.fmax(own, part, out=own)

    def _is_later(self, life: Life) -> bool:
        if life in self._peaks or np.isnan((row := self._lives[life])[-1]):
            return False
        return bool(np.isnan(row[:-1]).all())


async def read_memory(span: Span, newest: int, *, look_ahead: bool) -> PastMemory:
    first = -(-max(span.start + SLOT_SECONDS, newest - WINDOW_SECONDS + FIRST_SECONDS_BY_SLOT) // HOUR) * HOUR
    last = min(span.end // HOUR, newest // HOUR + 1 - FLOOR_HOURS) * HOUR
    hourly = span.between(first, last if last - first >= _WORTH_MORE_QUERIES else first)
    memory = PastMemory(span, hourly, look_ahead=look_ahead)
    await memory.read()
    return memory

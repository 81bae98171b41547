"""Turns each tick's samples into slots of history."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fitgauge.history import slots
from fitgauge.history.coverage import mark_partial, mark_watched
from fitgauge.history.layout import HOUR, SLOT_SECONDS, THROTTLED_RATIO, WINDOW_SECONDS, Floats, Indexes, Key, Mask
from fitgauge.history.usage import NO_ROW, UsageHistory
from fitgauge.model.resources import DECLARED, MEMORY


@dataclass(frozen=True, slots=True)
class Replicas:
    """One tick: an entry for each running container, measured or not. NaN is unknown."""

    rows: Indexes
    ids: NDArray[np.int64]  # distinct, and the same for a container from tick to tick
    started_at: Floats
    cpu_cores: Floats
    memory_bytes: Floats
    throttled_ratio: Floats
    others: Mapping[str, Floats] = field(default_factory=dict)  # further resources
    partial: bool = False  # the source may have left some out, so these only raise peaks
    passing: Mask | None = None  # those that only overlap with the replica that they replace, or that replaces them


def largest_by_row(rows: Indexes, values: Floats, row_count: int) -> Floats:
    """NaN for a row with no known value."""
    largest = np.full(row_count, -np.inf)
    np.maximum.at(largest, rows, np.where(np.isnan(values), -np.inf, values))  # fmax.at has no fast path
    return np.where(largest > -np.inf, largest, np.nan)


_CPU_SUM, _CPU_COUNT, _THROTTLED_SUM, _MEMORY_PEAK, _TOTAL_TICKS = range(5)


class Recorder:
    """Holds the slot in progress, replica by replica. Peaks don't wait for it: they are written at once."""

    def __init__(self) -> None:
        self._start: int | None = None
        self._keys: list[Key] = []
        self._numbering = 0
        self._clear()

    def record(self, history: UsageHistory, now: float, replicas: Replicas) -> None:
        """Call after `history.advance(now)`."""
        self._follow_rows(history)
        start = int(now // SLOT_SECONDS) * SLOT_SECONDS
        if self._start is not None and start != self._start:
            self._close(history, self._start)
        self._start = start

        tracked = replicas.rows != NO_ROW
        rows, cpu, memory = replicas.rows[tracked], replicas.cpu_cores[tracked], replicas.memory_bytes[tracked]
        largest_cpu, largest_memory = (largest_by_row(rows, usage, len(history)) for usage in (cpu, memory))
        sampled = np.flatnonzero(~(np.isnan(largest_cpu) & np.isnan(largest_memory)))
        if replicas.partial:
            mark_partial(history, np.unique(rows), range(start // HOUR, start // HOUR + 1))
        if not len(sampled):
            return
        starts = np.array([start], np.intp)
        slots.raise_cpu_peaks(history, sampled, starts, largest_cpu[sampled, None])
        slots.raise_peaks(history, MEMORY, sampled, starts, largest_memory[sampled, None])
        for name, amounts in replicas.others.items():
            largest = largest_by_row(rows, amounts[tracked], len(history))
            slots.raise_peaks(history, DECLARED[name], sampled, starts, largest[sampled, None])
        counted = ~(np.isnan(cpu) & np.isnan(memory))
        if replicas.passing is not None:
            counted &= ~replicas.passing[tracked]
        at_once = np.bincount(rows, counted, len(history)).astype(np.float64)
        slots.raise_replicas(history, sampled, starts, at_once[sampled, None])
        slots.note_sampled(history, sampled, now, now)
        history.touch(sampled)
        if replicas.partial:
            return
        _follow_largest(history, start, rows, replicas.started_at[tracked], memory == largest_memory[rows])

        places = self._places(replicas.ids[tracked], rows)
        totals = self._totals
        totals[_CPU_SUM, places] += np.fmax(cpu, 0)
        totals[_CPU_COUNT, places] += ~np.isnan(cpu)
        # A tick is shared among a row's replicas, so that their sum counts each tick once.
        with_cpu = np.bincount(rows, ~np.isnan(cpu), len(history))
        totals[_TOTAL_TICKS, places] += ~np.isnan(cpu) / np.maximum(with_cpu[rows], 1)
        totals[_THROTTLED_SUM, places] += np.fmax(replicas.throttled_ratio[tracked], 0)
        totals[_MEMORY_PEAK, places] = np.fmax(totals[_MEMORY_PEAK, places], memory)

    def _clear(self) -> None:
        self._ids: NDArray[np.int64] = np.zeros(0, np.int64)  # ascending
        self._rows: Indexes = np.zeros(0, np.intp)
        self._totals: Floats = np.zeros((5, 0))
        self._last: tuple[NDArray[np.int64], Indexes] | None = None

    def _follow_rows(self, history: UsageHistory) -> None:
        if history.numbering != self._numbering:
            self._rows = history.find(self._keys)[self._rows]
            kept = self._rows != NO_ROW
            self._ids, self._rows, self._totals = self._ids[kept], self._rows[kept], self._totals[:, kept]
            self._numbering, self._last = history.numbering, None
        self._keys = list(history.keys)

    def _places(self, ids: NDArray[np.int64], rows: Indexes) -> Indexes:
        if self._last is None or not np.array_equal(ids, self._last[0]):
            known = len(self._ids)
            self._ids, places = np.unique(np.concatenate([self._ids, ids]), return_inverse=True)
            old_rows, old_totals = self._rows, self._totals
            self._rows, self._totals = np.zeros(len(self._ids), np.intp), np.zeros((5, len(self._ids)))
            self._rows[places[:known]], self._totals[:, places[:known]] = old_rows, old_totals
            self._last = ids, places[known:]
        self._rows[self._last[1]] = rows
        return self._last[1]

    def _close(self, history: UsageHistory, start: int) -> None:
        if len(self._ids) and (column := slots.hour_column(history, start)) is not None:
            largest = np.zeros((4, len(history)))
            for by_row, by_replica in zip(largest, self._totals[:_TOTAL_TICKS], strict=True):
                np.maximum.at(by_row, self._rows, by_replica)
            rows = np.flatnonzero(largest[_CPU_COUNT] + largest[_MEMORY_PEAK])
            cpu_sum, count, throttled_sum, memory = largest[:, rows, None]
            # Dividing by the row's count, not the replica's, keeps one pod's start-up burst from standing for a slot.
            count = np.where(count > 0, count, np.nan)
            starts = np.array([start], np.intp)
            throttled = throttled_sum / count > THROTTLED_RATIO
            slots.add_cpu(history, rows, starts, SLOT_SECONDS, cpu_sum / count, throttled)
            total = np.bincount(self._rows, self._totals[_CPU_SUM], len(history))[rows, None]
            # Replicas that follow one another, as in a rollout, don't add up.
            ticks = np.bincount(self._rows, self._totals[_TOTAL_TICKS], len(history))[rows, None]
            slots.raise_cpu_peaks(history, rows, starts, total / np.maximum(ticks, count), "cpu_totals")
            mark_watched(history, rows, column)
            slots.lower_memory_floors(history, rows, starts, memory)
            history.touch(rows)
        self._clear()


def _follow_largest(
    history: UsageHistory, start: int, rows: Indexes, started_at: Floats, is_largest: NDArray[np.bool_]
) -> None:
    """Marks a restart where the replica that was the largest is no longer among the running."""
    remembered = history.records["largest_started_at"]
    previous = remembered.copy()
    still_running = np.zeros(len(history), np.bool_)
    still_running[rows[started_at == previous[rows]]] = True
    current = largest_by_row(rows[is_largest], started_at[is_largest], len(history))
    known = ~np.isnan(current)
    restarted = np.flatnonzero(known & (previous != 0) & ~still_running)
    slots.mark_restarts(history, restarted, np.full(len(restarted), start, np.intp))
    remembered[known] = current[known]


def record_oom_kill(history: UsageHistory, row: int, at: float, limit_bytes: float) -> None:
    """A kill is tied to the limit in force when it is first seen, so that raising the limit bumps nothing."""
    times, limits = history.records["oom_at"][row], history.records["oom_limit_bytes"][row]
    if at > times[1]:
        if limit_bytes >= limits[0] or times[0] < at - WINDOW_SECONDS:
            times[0], limits[0] = at, limit_bytes
        times[1], limits[1] = at, limit_bytes
        history.touch(np.array([row]))

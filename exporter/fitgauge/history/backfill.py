"""Merges past usage into history, any number of times and in any order, with the same result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fitgauge.history import slots
from fitgauge.history.coverage import Coverage, mark_partial, mark_read
from fitgauge.history.layout import HOUR, HOURS, SLOT_SECONDS, THROTTLED_RATIO, Floats, Indexes, Key
from fitgauge.history.replay import PastEntry
from fitgauge.history.signs import Sign, note_all
from fitgauge.history.usage import NO_ROW, UsageHistory
from fitgauge.model.resources import DECLARED, MEMORY

_CELLS_AT_ONCE = 100_000  # bounds numpy's temporary copies


@dataclass(frozen=True, slots=True)
class PastUsage:
    """Matrices with one row for each series and one column for each period; NaN is unknown.

    A series is one life of one container. Column `j` covers `start + j * step` to `start + (j + 1) * step`.
    A block must hold every replica that a key had in its periods: the first block to bring CPU for a slot wins.
    """

    keys: Sequence[Key]  # for each series; replicas repeat their key
    start: int  # a multiple of `step`
    step: int = SLOT_SECONDS  # 300, 600, 900, 1200, 1800 or 3600
    cpu_cores: Floats | None = None  # the period's mean
    memory_bytes: Floats | None = None  # the period's highest working set
    throttled_ratio: Floats | None = None  # throttled CFS periods over all periods; read only with cpu_cores
    others: Mapping[str, Floats] = field(default_factory=dict)  # the highest use of further resources
    cpu_in_total: Floats | None = None  # what each series adds to its replicas' sum, where that is not cpu_cores
    replicas: Floats | None = None  # what each adds to the number that ran at once, where they may have taken turns
    partial: bool = False  # some series may be missing, so these only raise peaks
    read: Sequence[Coverage] = ()  # the hours that were read in full, with or without usage
    doubted: Sequence[Coverage] = ()  # the hours that may lack some of these containers' pods
    signs: Sequence[Sign] = ()
    entries: Sequence[PastEntry] = ()  # for the ledger

    def __post_init__(self) -> None:
        if self.step <= 0 or self.step % SLOT_SECONDS or HOUR % self.step or self.start % self.step:
            raise ValueError(f"periods of {self.step} s from {self.start} do not line up with history's slots")
        shapes = {matrix.shape for matrix in self._matrices}
        if len(shapes) > 1 or any(len(shape) != 2 or shape[0] != len(self.keys) for shape in shapes):
            raise ValueError(f"{len(self.keys)} series do not match matrices of shape {sorted(shapes)}")

    @property
    def periods(self) -> int:
        return max((matrix.shape[1] for matrix in self._matrices), default=0)

    @property
    def _matrices(self) -> list[Floats]:
        given = (self.cpu_cores, self.memory_bytes, self.throttled_ratio, self.cpu_in_total, self.replicas)
        return [matrix for matrix in (*given, *self.others.values()) if matrix is not None]


def merge(history: UsageHistory, past: PastUsage, now: float) -> None:
    """Periods outside the window, or not over by `now`, are ignored."""
    if history.hour is None or now // HOUR > history.hour:
        history.advance(now)
    for each in past.doubted:  # first, or this block's own slots would pass for watched
        mark_partial(history, history.claim(each.keys, now), each.hours)
    _merge_series(history, past, now)
    # One that is killed at each start may have no usage.
    history.claim([each.key for each in past.signs if each.kind == "oom_killed"], now)
    note_all(history, past.signs)
    for each in past.read:
        mark_read(history, each, past.doubted)


def _merge_series(history: UsageHistory, past: PastUsage, now: float) -> None:
    assert history.hour is not None
    starts = past.start + np.arange(past.periods, dtype=np.intp) * past.step
    inside = np.flatnonzero((starts // HOUR > history.hour - HOURS) & (starts + past.step <= now))
    if not len(inside) or not past.keys:
        return
    periods = slice(inside[0], inside[-1] + 1)
    starts = starts[periods]
    row_of_series = history.claim(past.keys, float(starts[0]))
    by_row = np.argsort(row_of_series, kind="stable")
    by_row = by_row[row_of_series[by_row] != NO_ROW]
    rows, first_series = np.unique(row_of_series[by_row], return_index=True)
    bounds = np.append(first_series, len(by_row))
    rows_at_once = max(1, _CELLS_AT_ONCE * len(rows) // max(1, len(by_row) * len(starts)))
    for first in range(0, len(rows), rows_at_once):
        chunk = bounds[first : first + rows_at_once + 1]
        series = by_row[chunk[0] : chunk[-1]]
        _merge_rows(history, past, rows[first : first + rows_at_once], chunk[:-1] - chunk[0], starts, (series, periods))


def _merge_rows(
    history: UsageHistory,
    past: PastUsage,
    rows: Indexes,
    groups: Indexes,
    starts: Indexes,
    cells: tuple[Indexes, slice],
) -> None:
    measured = np.zeros((len(cells[0]), len(starts)), np.bool_)  # for each series
    if past.cpu_cores is not None:
        cores = past.cpu_cores[cells]
        cores = np.where(np.isfinite(cores) & (cores >= 0), cores, np.nan)
        measured |= ~np.isnan(cores)
        throttled = None
        if past.throttled_ratio is not None:
            throttled = _largest(past.throttled_ratio[cells], groups) > THROTTLED_RATIO
        if past.partial:
            slots.raise_cpu_peaks(history, rows, starts, _largest(cores, groups))
        else:
            slots.add_cpu(history, rows, starts, past.step, _largest(cores, groups), throttled)
        if past.cpu_in_total is not None:
            cores = past.cpu_in_total[cells]
        totals = np.add.reduceat(np.nan_to_num(cores), groups, axis=0)
        slots.raise_cpu_peaks(history, rows, starts, totals, "cpu_totals")
    if past.memory_bytes is not None:
        by_series = past.memory_bytes[cells]
        by_series = np.where(np.isfinite(by_series) & (by_series > 0), by_series, np.nan)
        largest = _largest(by_series, groups)
        slots.raise_peaks(history, MEMORY, rows, starts, largest)
        if not past.partial:
            slots.lower_memory_floors(history, rows, starts, largest)
            _mark_restarts(history, rows, groups, starts, by_series, largest)
        measured |= ~np.isnan(by_series)
    for name, amounts in past.others.items():
        slots.raise_peaks(history, DECLARED[name], rows, starts, _largest(amounts[cells], groups))
    counted = measured if past.replicas is None else past.replicas[cells]
    slots.raise_replicas(history, rows, starts, np.add.reduceat(counted, groups, axis=0, dtype=np.float64))

    known = np.logical_or.reduceat(measured, groups, axis=0)
    sampled = known.any(axis=1)
    rows, known = rows[sampled], known[sampled]
    ends = (starts[-1 - known[:, ::-1].argmax(axis=1)] + past.step).astype(np.float64)
    slots.note_sampled(history, rows, starts[known.argmax(axis=1)].astype(np.float64), ends)
    history.records["seen_at"][rows] = np.maximum(history.records["seen_at"][rows], ends)
    history.touch(rows)
    history.rewritten[rows] = True


def _largest(by_series: Floats, groups: Indexes) -> Floats:
    return by_series if len(groups) == len(by_series) else np.fmax.reduceat(by_series, groups, axis=0)


def _mark_restarts(
    history: UsageHistory, rows: Indexes, groups: Indexes, starts: Indexes, by_series: Floats, largest: Floats
) -> None:
    series = np.arange(len(by_series))
    group = np.searchsorted(groups, series, side="right") - 1
    last, last_of_group = _last_known(by_series), _last_known(largest)[group]
    # A series that stops just short of the block's end may only be late.
    ended = (last < last_of_group) | (starts[-1] - starts[last] >= HOUR)
    was_largest = by_series[series, last] >= largest[group, last]
    restarted = ended & was_largest
    slots.mark_restarts(history, rows[group[restarted]], starts[last[restarted] + 1])


def _last_known(matrix: Floats) -> Indexes:
    last: Indexes = matrix.shape[1] - 1 - np.isnan(matrix[:, ::-1]).argmin(axis=1)
    return last

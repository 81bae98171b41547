"""Merges past usage into history, any number of times and in any order, with the same result."""

import numpy as np

from fitgauge.history import slots
from fitgauge.history.coverage import mark_partial, mark_read
from fitgauge.history.layout import HOUR, HOURS, THROTTLED_RATIO, Indexes
from fitgauge.history.past_usage import PastUsage, by_key
from fitgauge.history.signs import note_all
from fitgauge.history.usage import NO_ROW, UsageHistory
from fitgauge.model.resources import DECLARED, MEMORY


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
    history.claim(past.keys, float(starts[inside[0]]))
    for folded in by_key(past, periods):
        rows = history.find(folded.keys)
        if not (has_row := rows != NO_ROW).all():
            folded = folded.cut(np.flatnonzero(has_row), slice(0, None))
        if folded.keys:
            _merge_rows(history, folded, rows[has_row], starts[periods])


def _merge_rows(history: UsageHistory, past: PastUsage, rows: Indexes, starts: Indexes) -> None:
    known = np.zeros((len(rows), len(starts)), np.bool_)
    if past.cpu_cores is not None and past.cpu_in_total is not None:
        known |= ~np.isnan(past.cpu_cores)
        if past.partial:
            slots.raise_cpu_peaks(history, rows, starts, past.cpu_cores)
        else:
            throttled = None if past.throttled_ratio is None else past.throttled_ratio > THROTTLED_RATIO
            slots.add_cpu(history, rows, starts, past.step, past.cpu_cores, throttled)
        slots.raise_cpu_peaks(history, rows, starts, past.cpu_in_total, "cpu_totals")
    if past.memory_bytes is not None and past.restarts is not None:
        known |= ~np.isnan(past.memory_bytes)
        slots.raise_peaks(history, MEMORY, rows, starts, past.memory_bytes)
        if not past.partial:
            slots.lower_memory_floors(history, rows, starts, past.memory_bytes)
            restarted, columns = np.nonzero(past.restarts)
            slots.mark_restarts(history, rows[restarted], starts[columns])
    for name, amounts in past.others.items():
        slots.raise_peaks(history, DECLARED[name], rows, starts, amounts)
    assert past.replicas is not None
    slots.raise_replicas(history, rows, starts, past.replicas)

    sampled = known.any(axis=1)
    rows, known = rows[sampled], known[sampled]
    ends = (starts[-1 - known[:, ::-1].argmax(axis=1)] + past.step).astype(np.float64)
    slots.note_sampled(history, rows, starts[known.argmax(axis=1)].astype(np.float64), ends)
    history.records["seen_at"][rows] = np.maximum(history.records["seen_at"][rows], ends)
    history.touch(rows)
    history.rewritten[rows] = True

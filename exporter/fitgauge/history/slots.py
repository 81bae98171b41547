"""Writes finished slots into history. Live samples, backfill and the demo's past all enter here."""

from collections.abc import Callable

import numpy as np

from fitgauge.history.layout import (
    CPU_BUCKETS,
    DAYS,
    FLOOR_HOURS,
    HOUR,
    HOURS,
    RESTART_BIT,
    SLOT_BITS,
    SLOT_SECONDS,
    SLOTS_AN_HOUR,
    THROTTLED_BIT,
    Bits,
    Floats,
    Indexes,
    Mask,
    cpu_bucket,
    decode_cpu,
    encode_cpu,
    encode_memory,
    fade,
)
from fitgauge.history.usage import UsageHistory
from fitgauge.model.arrays import ratio
from fitgauge.model.resources import Resource


def hour_column(history: UsageHistory, seconds: float) -> int | None:
    """None outside the window."""
    assert history.hour is not None
    column = HOURS - 1 - (history.hour - int(seconds // HOUR))
    return column if 0 <= column < HOURS else None


def add_cpu(
    history: UsageHistory, rows: Indexes, starts: Indexes, step: int, cores: Floats, throttled: Mask | None
) -> None:
    """Counts `cores[row, period]` once for each slot of the period that the row has not counted before.

    Rows are distinct. Periods are distinct, aligned to `step` and inside the window.
    """
    assert history.hour is not None
    records = history.records
    columns = HOURS - 1 - (history.hour - starts // HOUR)
    first_slots = starts // SLOT_SECONDS % SLOTS_AN_HOUR
    slot_bits = (((1 << (step // SLOT_SECONDS)) - 1) << first_slots).astype(np.uint16)
    given_bits = np.where(np.isnan(cores), np.uint16(0), slot_bits)
    new_bits = given_bits & ~records["marks"][rows[:, None], columns]
    hour_starts = _group_starts(columns)
    _add_to_hourly_means(history, rows, columns, cores, given_bits, new_bits)
    records["marks"][rows[:, None], columns[hour_starts]] |= np.bitwise_or.reduceat(new_bits, hour_starts, axis=1)

    weights = np.bitwise_count(new_bits) * fade(HOURS - 1 - columns)
    buckets = cpu_bucket(np.fmax(cores, 0))
    if len(starts) == 1:
        records["cpu_weights"][rows, buckets[:, 0]] += weights[:, 0]
    else:
        cells = buckets + np.arange(len(rows))[:, None] * CPU_BUCKETS
        added = np.bincount(cells.ravel(), weights.ravel(), len(rows) * CPU_BUCKETS)
        records["cpu_weights"][rows] += added.reshape(len(rows), CPU_BUCKETS)
    if throttled is not None:
        records["throttled_weight"][rows] += (weights * throttled).sum(axis=1)
        bits = np.where(throttled & (given_bits > 0), np.uint16(THROTTLED_BIT), np.uint16(0))
        records["marks"][rows[:, None], columns[hour_starts]] |= np.bitwise_or.reduceat(bits, hour_starts, axis=1)
    raise_cpu_peaks(history, rows, starts, cores)


def _add_to_hourly_means(
    history: UsageHistory, rows: Indexes, columns: Indexes, cores: Floats, given_bits: Bits, new_bits: Bits
) -> None:
    """Call before the new slots are marked."""
    means, hour_starts = history.records["cpu_means"], _group_starts(columns)
    cells = rows[:, None], columns[hour_starts]
    # An hour from a format 1 file has marks and no mean, so a backfill may give all of its slots again.
    counts = np.bitwise_count(np.where(means[rows[:, None], columns] > 0, new_bits, given_bits)).astype(np.float64)
    old_count = np.where(means[cells] > 0, np.bitwise_count(history.records["marks"][cells] & SLOT_BITS), 0)
    total = np.nan_to_num(decode_cpu(means[cells])).astype(np.float64) * old_count
    total += np.add.reduceat(np.nan_to_num(cores) * counts, hour_starts, axis=1)
    means[cells] = encode_cpu(ratio(total, old_count + np.add.reduceat(counts, hour_starts, axis=1)))


def raise_cpu_peaks(
    history: UsageHistory, rows: Indexes, starts: Indexes, cores: Floats, series: str = "cpu_peaks"
) -> None:
    assert history.hour is not None
    columns = DAYS - 1 - (history.hour // 24 - starts // HOUR // 24)
    day_starts = _group_starts(columns)
    cells = rows[:, None], columns[day_starts]
    peaks = history.records[series]
    peaks[cells] = np.fmax(peaks[cells], np.fmax.reduceat(cores, day_starts, axis=1))


def raise_peaks(history: UsageHistory, resource: Resource, rows: Indexes, starts: Indexes, amounts: Floats) -> None:
    """For a resource that is sized for its peak."""
    _raise_hourly(history, f"{resource.slug}_peaks", rows, starts, amounts, encode_memory)


def raise_replicas(history: UsageHistory, rows: Indexes, starts: Indexes, counts: Floats) -> None:
    _raise_hourly(history, "replicas", rows, starts, counts, lambda most: np.minimum(most, 65535).astype(np.uint16))


def _raise_hourly(
    history: UsageHistory, name: str, rows: Indexes, starts: Indexes, values: Floats, encode: Callable[[Floats], Bits]
) -> None:
    assert history.hour is not None
    columns = HOURS - 1 - (history.hour - starts // HOUR)
    hour_starts = _group_starts(columns)
    cells = rows[:, None], columns[hour_starts]
    series = history.records[name]
    series[cells] = np.maximum(series[cells], encode(np.fmax.reduceat(values, hour_starts, axis=1)))


def lower_memory_floors(history: UsageHistory, rows: Indexes, starts: Indexes, memory_bytes: Floats) -> None:
    assert history.hour is not None
    columns = FLOOR_HOURS - 1 - (history.hour - starts // HOUR)
    recent = columns >= 0
    if not recent.any():
        return
    hour_starts = _group_starts(columns[recent])
    cells = rows[:, None], columns[recent][hour_starts]
    floors = history.records["memory_floors"]
    old, new = floors[cells], encode_memory(np.fmin.reduceat(memory_bytes[:, recent], hour_starts, axis=1))
    floors[cells] = np.where((old == 0) | (new == 0), np.maximum(old, new), np.minimum(old, new))


def mark_restarts(history: UsageHistory, rows: Indexes, seconds: Indexes) -> None:
    """Notes that each row's largest replica ended at that time, so that what follows is another life."""
    assert history.hour is not None
    history.records["marks"][rows, HOURS - 1 - (history.hour - seconds // HOUR)] |= RESTART_BIT


def note_sampled(history: UsageHistory, rows: Indexes, first: Floats | float, last: Floats | float) -> None:
    records = history.records
    before = records["sampled"][rows] > 0
    records["first_sample_at"][rows] = np.where(before, np.minimum(records["first_sample_at"][rows], first), first)
    records["last_sample_at"][rows] = np.where(before, np.maximum(records["last_sample_at"][rows], last), last)
    records["sampled"][rows] = 1


def _group_starts(ascending: Indexes) -> Indexes:
    if len(ascending) == 1:
        return np.zeros(1, np.intp)
    return np.flatnonzero(np.diff(ascending, prepend=ascending[0] - 1))

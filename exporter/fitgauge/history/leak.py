"""Sustained growth of memory within one container's life.

It reads each hour's lowest level, which bursts and a garbage collector's sawtooth don't move. After an OOM kill
less is asked, so the rising hours of a daily cycle can then pass for a leak.
"""

import numpy as np

from fitgauge.history.layout import (
    FLOOR_HOURS,
    HOUR,
    HOURS,
    RESTART_BIT,
    Bits,
    Floats,
    Indexes,
    Mask,
    Records,
    decode_memory,
)

_WINDOW_HOURS = FLOOR_HOURS - 1
_WARM_UP_HOURS = 1
_BLOCKS = 5
_STRAIGHT_HOURS = 25  # longer than the rising part of any daily cycle
_STRAIGHT_HOURS_AFTER_OOM = 5
_DAY_ON_DAY_HOURS = 24 + 36  # a single step up looks like growth for one day
_CLEARED_AFTER_HOURS = 72  # a life this long would show a leak of its own
_FALL = 0.85  # of the level an hour before
_LEAST_GROWTH_A_DAY = 0.04  # of the level reached
_LEAST_BYTES_A_DAY = 4 * 2**20


def growth_rates(records: Records, rows: Indexes, oom_killed: Mask) -> Floats:
    """Bytes a second; NaN where there is no sustained growth. The hour in progress is not read."""
    restarted = (records["marks"][rows, -FLOOR_HOURS:] & RESTART_BIT) > 0
    return _growth(decode_memory(records["memory_floors"][rows]), restarted, oom_killed)


def leaked_before(records: Records, rows: Indexes, oom_killed: Mask) -> Mask:
    """Whether memory was growing when an earlier life ended, while the present one is too young to tell."""
    restarted = (records["marks"][rows] & RESTART_BIT) > 0
    columns = np.arange(HOURS, dtype=np.int16)
    born = np.maximum.accumulate(np.where(restarted, columns, 0), axis=1)
    lasted = np.where(restarted, np.diff(born, axis=1, prepend=0), 0)  # at the hour in which each life ended
    lasted[born[:, -1] < HOURS - _CLEARED_AFTER_HOURS] = 0
    judged = lasted > np.where(oom_killed, _STRAIGHT_HOURS_AFTER_OOM, _STRAIGHT_HOURS)[:, None]
    latest, longest = np.where(judged, columns, 0).max(axis=1), np.where(judged, lasted, 0).argmax(axis=1)

    # A backfill can hold two lives as one series. Then a fall is all that shows of the restart.
    floors = decode_memory(records["memory_floors"][rows, -_CLEARED_AFTER_HOURS:])
    kept = np.nan_to_num(floors[:, 1:] / floors[:, :-1], nan=1)
    fall = np.where(kept.min(axis=1) < _FALL, HOURS - kept.shape[1] + kept.argmin(axis=1), 0)

    leaked = np.zeros(len(rows), np.bool_)
    for ends in (latest, np.where(longest == latest, 0, longest), np.where(fall == latest, 0, fall)):
        if len(some := np.flatnonzero((ends > 0) & ~leaked)):
            leaked[some] = _growth_until(records, rows[some], ends[some], oom_killed[some]) > 0
    return leaked


def _growth_until(records: Records, rows: Indexes, ends: Indexes, oom_killed: Mask) -> Floats:
    """As `growth_rates` saw it just before each row's column of `ends`."""
    columns = ends[:, None] + np.arange(1 - FLOOR_HOURS, 1)

    def window(name: str) -> Bits:
        own = columns - (HOURS - records[name].shape[1])
        return np.where(own >= 0, records[name][rows[:, None], np.maximum(own, 0)], 0)

    restarted = (window("marks") & RESTART_BIT) > 0
    restarted[:, -1] = False
    # Floors are kept for four days. Where too few are left, the hourly peaks stand in.
    has_floors = ends >= HOURS - FLOOR_HOURS + _DAY_ON_DAY_HOURS + _WARM_UP_HOURS
    codes = np.where(has_floors[:, None], window("memory_floors"), window("memory_peaks"))
    return _growth(decode_memory(codes), restarted, oom_killed)


def _growth(by_hour: Floats, restarted: Mask, oom_killed: Mask) -> Floats:
    later_restart = np.logical_or.accumulate(restarted[:, ::-1], axis=1)[:, ::-1]
    levels = np.where(later_restart, np.nan, by_hour)[:, :-1]
    least_hours = np.where(oom_killed, _STRAIGHT_HOURS_AFTER_OOM, _STRAIGHT_HOURS)
    least = np.maximum(levels[:, -1] * _LEAST_GROWTH_A_DAY, _LEAST_BYTES_A_DAY) / 24
    # Most containers have not risen by as much as the slowest leak does between the ends of the shortest span.
    rise = np.fmax.reduce(levels, axis=1) - np.fmin.reduce(levels, axis=1)
    rate = np.full(len(levels), np.nan)
    if len(some := np.flatnonzero(rise >= least * (least_hours // _BLOCKS) * (_BLOCKS - 1))):
        rate[some] = _hourly_rate(levels[some], least_hours[some])
    return np.where(rate >= least, rate / HOUR, np.nan)


def _hourly_rate(levels: Floats, least_hours: Indexes) -> Floats:
    life = np.maximum(_WINDOW_HOURS - (~np.isnan(levels)).argmax(axis=1) - _WARM_UP_HOURS, 0)
    sums = _running_sums(levels, levels**2)
    rate = _straight(sums, levels[:, -1], life, least_hours)
    for span in (48, 30):  # a leak can begin in the middle of a life
        rate = np.where(np.isnan(rate), _straight(sums, levels[:, -1], np.minimum(life, span), least_hours), rate)
    return np.where(np.isnan(rate), _day_on_day(levels, life), rate)


def _straight(sums: Floats, last: Floats, hours: Indexes, least_hours: Indexes) -> Floats:
    """Every part of the span is higher than the one before, and the rise is not levelling off."""
    width = hours // _BLOCKS
    means, mean_squares = _block_means(sums, width, _BLOCKS)
    steps = np.diff(means, axis=1)
    step = steps.mean(axis=1)
    steady = (steps.min(axis=1) > 0.4 * step) & (steps[:, 2:].sum(axis=1) > 0.7 * steps[:, :2].sum(axis=1))
    still_high = last > means[:, -2]
    # A slow sawtooth that is out of step with the parts also makes their means drift, but by less than it swings.
    spread = np.sqrt(np.maximum(mean_squares - means**2, 0).mean(axis=1))
    return np.where(
        (hours >= least_hours) & steady & still_high & (step > 0.7 * spread), step / np.maximum(width, 1), np.nan
    )


def _day_on_day(levels: Floats, hours: Indexes) -> Floats:
    """Each hour is higher than the same hour a day before, which a daily cycle can't hide."""
    [gains] = _block_means(_running_sums(levels[:, 24:] - levels[:, :-24]), np.maximum(hours - 24, 0) // 6, 6)
    gain = gains.mean(axis=1)
    steady = (gains.min(axis=1) > 0.5 * gain) & (gains[:, 3:].sum(axis=1) > 0.7 * gains[:, :3].sum(axis=1))
    return np.where((hours >= _DAY_ON_DAY_HOURS) & steady, gain / 24, np.nan)


def _running_sums(*matrices: Floats) -> Floats:
    """From zero, along each row: of the count of known values, then of each matrix. All have the same gaps."""
    known = ~np.isnan(matrices[0])
    sums = np.zeros((1 + len(matrices), len(known), 1 + known.shape[1]))
    for own, matrix in zip(sums, (known, *matrices), strict=True):
        np.copyto(own[:, 1:], matrix, where=known)
    return sums.cumsum(axis=2, out=sums)


def _block_means(sums: Floats, width: Indexes, blocks: int) -> Floats:
    """For each matrix and row, the means of its last `blocks` runs of `width` columns; NaN if one is mostly unknown."""
    edges = sums.shape[2] - 1 - width[:, None] * np.arange(blocks, -1, -1)
    totals = np.diff(sums[:, np.arange(len(width))[:, None], edges], axis=2)
    means: Floats = totals[1:] / np.where(totals[0] * 2 > width[:, None], totals[0], np.nan)
    return means

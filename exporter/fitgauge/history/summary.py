"""The few statistics of a row that advice is worked out from."""

from typing import get_args

import numpy as np
from numpy.typing import NDArray

from fitgauge.history.layout import (
    CPU_BUCKETS,
    HOURS,
    PARTIAL_BIT,
    PEAK_SIZED,
    SLOT_BITS,
    SLOT_SECONDS,
    SLOTS_AN_HOUR,
    THROTTLED_BIT,
    Floats,
    Indexes,
    Records,
    cpu_at,
    decode_cpu,
    decode_memory,
)
from fitgauge.history.patterns import is_idle, least_cpu
from fitgauge.history.signs import Kind
from fitgauge.model.resources import DECLARED, Resource
from fitgauge.model.settings.profiles import PROFILES

_WEEK_HOURS = 168
_ODD_HOURS_A_WEEK = 16  # unseen, or with the surge pods of a rollout

# NaN is unknown.
SUMMARY = np.dtype(
    [
        ("cpu_seconds", "f8"),  # covered by samples, the slot in progress aside
        ("cpu_hourly_seconds", "f8"),  # the part of them in hours whose mean is known
        ("hours_with_samples", "f8"),
        ("cpu_quantile_cores", "f8"),
        ("cpu_p90_cores", "f8"),
        *((f"cpu_{name}_cores", "f8") for name in PROFILES),  # the busy level, as each profile sees it
        ("cpu_least_cores", "f8"),  # what recurs or lasts, which every profile covers
        ("cpu_busiest_hour_cores", "f8"),  # the highest mean of an hour that was mostly seen
        ("cpu_idle", "f8"),  # 1 if it was never under load, its starts aside
        ("throttled_share", "f8"),
        ("cpu_total_cores", "f8"),  # the highest, summed over the replicas
        ("most_replicas", "f8"),
        ("steady_replicas", "f8"),  # their number through the last week, rollouts aside; else 0
        ("partial_hours", "f8"),
        *((each.key(name), "f8") for each in DECLARED.values() for name in ("p95", "peak")),
        # The standard deviation of the hourly peaks over their mean. Their p10 and p95 are of hourly peaks too.
        *((f"{each.slug}_variation", "f8") for each in PEAK_SIZED),
        # The peak, less one lone day's that is over a week old.
        *((each.key("usual_peak"), "f8") for each in PEAK_SIZED),
        *((each.key("p10"), "f8") for each in PEAK_SIZED),
        # `summarise_signs` fills the rest.
        ("throttled_at", "f8"),
        *((kind + suffix, "f8") for kind in get_args(Kind) for suffix in ("", "_at")),
    ]
)
# By the names in SUMMARY and in `Statistics.read`: a value for each container that was asked for.
Past = dict[str, NDArray[np.float64]]


def summarise(records: Records, rows: Indexes, cpu_quantile: float = 0.95) -> Records:
    summary = np.zeros(len(rows), SUMMARY)
    slots_by_hour = np.bitwise_count(records["marks"][rows] & SLOT_BITS)
    codes = records["memory_peaks"][rows]
    summary["cpu_seconds"] = slots_by_hour.sum(axis=1) * SLOT_SECONDS
    summary["cpu_hourly_seconds"] = (slots_by_hour * (records["cpu_means"][rows] > 0)).sum(axis=1) * SLOT_SECONDS
    summary["hours_with_samples"] = np.count_nonzero(codes | slots_by_hour, axis=1)
    summary["cpu_total_cores"] = records["cpu_totals"][rows].max(axis=1)
    summary["most_replicas"] = records["replicas"][rows].max(axis=1)
    summary["steady_replicas"] = _steady(records["replicas"][rows, -_WEEK_HOURS - 1 : -1])
    summary["partial_hours"] = np.count_nonzero(records["marks"][rows] & PARTIAL_BIT, axis=1)
    _summarise_cpu(summary, records, rows, cpu_quantile)
    whole_hours = records["cpu_means"][rows, :-1] * (slots_by_hour[:, :-1] > SLOTS_AN_HOUR // 2)
    summary["cpu_busiest_hour_cores"] = decode_cpu(whole_hours.max(axis=1))
    # Throttling that has ended is forgotten sooner than the histogram fades. An hour from format 1 has no bit for it.
    suspect = (records["marks"][rows] & THROTTLED_BIT > 0) | (records["cpu_means"][rows] == 0)
    weights = slots_by_hour * _FADE_BY_THE_DAY
    recent_share = (weights * suspect).sum(axis=1) / np.maximum(weights.sum(axis=1), _FADE_BY_THE_DAY[0])
    summary["throttled_share"] = np.minimum(summary["throttled_share"], recent_share)
    for resource in PEAK_SIZED:
        _summarise_peaks(summary, resource, records[f"{resource.slug}_peaks"][rows])
    return summary


def _steady(replicas: NDArray[np.uint16]) -> NDArray[np.uint16]:
    fewest = np.min(replicas, axis=1, where=replicas > 0, initial=2**16 - 1)
    return np.where(np.count_nonzero(replicas != fewest[:, None], axis=1) <= _ODD_HOURS_A_WEEK, fewest, 0)


def _summarise_cpu(summary: Records, records: Records, rows: Indexes, quantile: float) -> None:
    cumulative = records["cpu_weights"][rows].cumsum(axis=1)
    total = cumulative[:, -1]
    peak = records["cpu_peaks"][rows].max(axis=1).astype(np.float64)
    peak[(total == 0) & (peak == 0)] = np.nan
    summary["cpu_peak_cores"] = peak
    # A bucket can reach past the peak, and before the first slot is over the peak is all there is.
    wanted = {quantile, 0.90, 0.95, *(profile.cpu_quantile for profile in PROFILES.values())}
    cores = {each: np.fmin(_quantile(cumulative, each, peak), peak) for each in wanted}
    summary["cpu_quantile_cores"] = cores[quantile]
    summary["cpu_p90_cores"] = cores[0.90]
    summary["cpu_p95_cores"] = cores[0.95]
    for name, profile in PROFILES.items():
        summary[f"cpu_{name}_cores"] = cores[profile.cpu_quantile]
    summary["cpu_least_cores"] = np.minimum(least_cpu(records, rows, cumulative), peak)
    summary["cpu_idle"] = is_idle(records, rows, cumulative, peak)
    summary["throttled_share"] = records["throttled_weight"][rows] / np.where(total > 0, total, np.nan)


def _quantile(cumulative: Floats, quantile: float, peak: Floats) -> Floats:
    wanted = np.where(cumulative[:, -1] > 0, cumulative[:, -1] * quantile, np.nan)
    bucket = (cumulative >= wanted[:, None]).argmax(axis=1)
    each = np.arange(len(bucket))
    below = np.where(bucket > 0, cumulative[each, bucket - 1], 0)
    cores = cpu_at(bucket + (wanted - below) / (cumulative[each, bucket] - below))
    return np.where(bucket == CPU_BUCKETS - 1, peak, cores)  # the last bucket has no upper edge


def _summarise_peaks(summary: Records, resource: Resource, codes: NDArray[np.uint16]) -> None:
    known = codes > 0
    hours = np.count_nonzero(known, axis=1)
    highest = codes.max(axis=1)
    summary[resource.key("peak")] = decode_memory(highest)
    ascending = np.sort(codes.astype(np.uint32), axis=1)  # a width that numpy sorts fast. Unknown hours come first
    summary[resource.key("p95")] = decode_memory(ascending[np.arange(len(codes)), -1 - hours // 20])
    summary[resource.key("p10")] = decode_memory(ascending[np.arange(len(codes)), -1 - hours * 9 // 10])
    by_day = np.maximum.reduceat(codes, np.arange(0, HOURS - 1, 24), axis=1)
    usual = np.maximum(np.sort(by_day, axis=1)[:, -2], by_day[:, -7:].max(axis=1))
    summary[resource.key("usual_peak")] = decode_memory(usual)

    peaks = _BYTES_OF_CODE.take(codes)
    divisor = np.where(hours > 0, hours, np.nan)
    mean = peaks.sum(axis=1, dtype=np.float64) / divisor
    mean_square = np.einsum("ij,ij->i", peaks, peaks, dtype=np.float64) / divisor
    summary[f"{resource.slug}_variation"] = np.sqrt(np.maximum(mean_square - mean**2, 0)) / mean


_FADE_BY_THE_DAY = np.exp2(-np.arange(HOURS, dtype=np.float32)[::-1] / 24)
_BYTES_OF_CODE = np.nan_to_num(decode_memory(np.arange(2**16, dtype=np.uint16))).astype(np.float32)

"""Peaks from before the window, read by the hour. They only hold cuts back, so they need be no finer."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fitgauge.history.layout import DAY, HOUR, Floats, Key
from fitgauge.history.patterns import held_for_four_hours
from fitgauge.history.signs import Kind, Sign
from fitgauge.sources.prometheus.naming import Match, Naming
from fitgauge.sources.prometheus.rows import Rows

OVERLAP_SECONDS = 4 * HOUR  # of two spans, so that one of them holds any four hours


def daily_peaks(kind: Kind, lives: Rows, matches: Mapping[str, Match], naming: Naming, start: int) -> list[Sign]:
    """A pod that may be any of several workloads' counts for each."""
    hungriest: dict[Key, Floats] = defaultdict(lambda: np.zeros(1, np.float32))
    for (pod, container, _), hours in lives.items():
        match = matches.get(pod, Match(None))
        for workload in [match.workload] if match.workload else match.candidates:
            if (key := (*workload, container)) in naming.keys:
                hungriest[key] = np.fmax(hungriest[key], hours)
    if not hungriest:
        return []
    by_hour = np.array(list(hungriest.values()))
    by_hour = held_for_four_hours(by_hour) if kind == "old_cpu" else by_hour
    days, first_hours = np.unique((start + np.arange(by_hour.shape[1]) * HOUR) // DAY, return_index=True)
    return [
        Sign(key, kind, day * DAY, peak)
        for key, peaks in zip(hungriest, np.maximum.reduceat(by_hour, first_hours, axis=1).tolist(), strict=True)
        for day, peak in zip(days.tolist(), peaks, strict=True)
        if peak > 0
    ]

"""What peaks from before the last 14 days cost in savings: `python -m benchmarks.old_peaks TRACES`.

They are the only evidence that a trace holds. A trace has no requests, so each series gets a multiple of its peak.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.dead_band import SLOTS_A_DAY, usage_in
from fitgauge import engine
from fitgauge.history.layout import DAY, SLOT_SECONDS, SLOTS_AN_HOUR, WINDOW_SECONDS
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.patterns import held_for_four_hours
from fitgauge.history.signs import Kind, Sign
from fitgauge.model.arrays import Floats
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings import Settings
from fitgauge.sources.files.traces import trace_pod, trace_snapshot

_MULTIPLES = (1, 1.5, 2, 3, 4)
_KINDS: tuple[Kind, ...] = ("old_cpu", "old_memory")


def freed(names: list[str], usage: Floats, multiple: float, *, with_old_peaks: bool) -> Floats:
    """By resource, on the last day, which has the most behind it."""
    days = usage.shape[2] // SLOTS_A_DAY
    usage, start = usage[:, :, : days * SLOTS_A_DAY], max(days * DAY - WINDOW_SECONDS, 0)
    requests = np.nanmax(usage, axis=2).T * multiple
    pods = [trace_pod(name, Amounts(cpu, None, memory)) for name, (cpu, memory) in zip(names, requests, strict=True)]
    keys = [(*pod.shape.workload, pod.shape.containers[0].name) for pod in pods]
    hours = np.nan_to_num(usage).reshape(2, len(names), -1, SLOTS_AN_HOUR)
    levels = held_for_four_hours(hours[0].mean(axis=2)), hours[1].max(axis=2)
    signs = [
        Sign(key, kind, (day + 0.5) * DAY, peak)
        for kind, by_hour in zip(_KINDS, levels, strict=True)
        for key, by_day in zip(keys, by_hour.reshape(len(names), days, 24).max(axis=2), strict=True)
        for day, peak in enumerate(by_day)
        if with_old_peaks
    ]
    state = engine.State(Settings())
    engine.learn(
        state, PastUsage(keys, start, SLOT_SECONDS, *usage[:, :, start // SLOT_SECONDS :], signs=signs), days * DAY
    )
    advice = engine.step(state, trace_snapshot(days * DAY, pods, {})).advice
    return np.array([np.nansum(advice.reclaimable[name]) for name in COMPUTE])


def main(traces: Path) -> None:
    names, usage = usage_in(traces)
    print("| Requests, in peaks | CPU freed | Memory freed |\n|---|---|---|")
    for multiple in _MULTIPLES:
        now, before = (freed(names, usage, multiple, with_old_peaks=each) for each in (True, False))
        changes = (f"{new / old - 1:+.1%}" if old else "none" for new, old in zip(now, before, strict=True))
        print(f"| {multiple} | {' | '.join(changes)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""A weekly edit with the dead band and without: `python -m benchmarks.dead_band TRACES`. See docs/backtest.md."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.advice import judge
from fitgauge import engine
from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.history.layout import DAY, SLOT_SECONDS, WINDOW_SECONDS
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.arrays import Floats
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import COMPUTE, DECLARED
from fitgauge.model.settings import Settings
from fitgauge.sources.files.traces import read_traces, trace_pod, trace_snapshot

SLOTS_A_DAY = DAY // SLOT_SECONDS
Policy = Callable[[ContainerRecord, str], float | None]  # the request to write, if any


def exact(record: ContainerRecord, resource: str) -> float | None:
    return record.advice(resource).request


def planned(record: ContainerRecord, resource: str) -> float | None:
    return next_step(record, Brakes(max_cut=1)).requests.get(resource)


def wider(record: ContainerRecord, resource: str) -> float | None:
    """Not in the product: a band that would meet the goal of a fifth of the edits."""
    now, own = record.container.in_force.request(resource), record.resources[resource]
    if not own.advice.request or not own.basis:
        return own.advice.request
    is_short = now and now < own.basis - (0.025 if resource == "cpu" else 0)
    is_worth_cutting = now and now - own.advice.request >= max(now / 2, DECLARED[resource].least_cut)
    if not now or is_short or is_worth_cutting:
        return DECLARED[resource].round_number(own.advice.request * 1.1)
    return None


POLICIES: dict[str, Policy] = {"None": exact, "fitgauge's": planned, "Wider": wider}


class Week(NamedTuple):
    """Of one container, from an edit that is not its first."""

    is_edited: bool
    is_raised: bool
    requests: tuple[float, ...]
    slack: tuple[float, ...]
    overrun: tuple[float, ...]


def replay(names: list[str], usage: Floats, first_day: int, policy: Policy) -> Iterator[Week]:
    """`usage` is by resource, series and slot."""
    requests: dict[str, dict[str, float]] = {name: {} for name in names}
    for day in range(first_day, usage.shape[2] // SLOTS_A_DAY, 7):
        pods = [trace_pod(name, Amounts.of(requests[name], {})) for name in names]
        keys = [(*pod.shape.workload, pod.shape.containers[0].name) for pod in pods]
        state, now = engine.State(Settings()), day * SLOTS_A_DAY
        start = max(now - WINDOW_SECONDS // SLOT_SECONDS, 0)
        engine.learn(state, PastUsage(keys, start * SLOT_SECONDS, SLOT_SECONDS, *usage[:, :, start:now]), day * DAY)
        for record in engine.step(state, trace_snapshot(day * DAY, pods, {})).containers():
            old = requests[record.key.name]
            new = requests[record.key.name] = old | {r: amount for r in COMPUTE if (amount := policy(record, r))}
            ahead = usage[:, names.index(record.key.name), now : now + 7 * SLOTS_A_DAY]
            if len(old) == len(COMPUTE) and not np.isnan(ahead).all(axis=1).any():
                figures = [
                    judge(column, new[resource], used[~np.isnan(used)])
                    for resource, column, used in zip(COMPUTE, ("cpu_cores", "memory_bytes"), ahead, strict=True)
                ]
                sizes, slack, overrun, _ = zip(*figures, strict=True)
                yield Week(new != old, any(new[r] > old[r] for r in COMPUTE), sizes, slack, overrun)


def usage_in(traces: Path) -> tuple[list[str], Floats]:
    """The series' names, and their usage by resource, series and slot."""
    by_time = read_traces(traces)
    names = sorted({name for samples in by_time.values() for name in samples})
    rows = {name: row for row, name in enumerate(names)}
    usage = np.full((2, len(names), int(max(by_time)) // SLOT_SECONDS + 1), np.nan)
    for time, samples in by_time.items():
        for name, sample in samples.items():
            usage[:, rows[name], int(time) // SLOT_SECONDS] = sample.cpu_cores, sample.memory_bytes
    return names, usage


def measure(traces: Path) -> dict[str, list[Week]]:
    names, usage = usage_in(traces)
    # One replay for each day of the week. `edit` cuts from 8 days of history on, which a short trace can't wait for.
    first_days = range(8, 15) if usage.shape[2] > 21 * SLOTS_A_DAY else range(1, 8)
    return {
        name: [week for day in first_days for week in replay(names, usage, day, policy)]
        for name, policy in POLICIES.items()
    }


def main(traces: Path) -> None:
    weeks = measure(traces)
    print("| Band | Edits | With a raise | CPU: total, slack, overrun | Memory: total, slack, overrun |")
    print("|---|---|---|---|---|")
    means = {name: Week(*(np.mean(each, axis=0) for each in zip(*own, strict=True))) for name, own in weeks.items()}
    for name, mean in means.items():
        resources = (
            f"{mean.requests[at] / means['None'].requests[at]:.2f}, {mean.slack[at]:.1%}, {mean.overrun[at]:.2%}"
            for at in range(len(COMPUTE))
        )
        print(f"| {name} | {mean.is_edited:.2f} | {mean.is_raised:.2f} | {' | '.join(resources)} |")
    print(f"\n{len(weeks['None']):,} weeks of a container.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""How often the leak forecast is right: `python -m benchmarks.leaks TRACES`.

Each series gets a limit of 1.5 times its first three days' peak, and runs twice from then on: as it is, and with a
leak that alone would reach the limit in 2 to 5 days. Either restarts when it reaches the limit. An alarm is what
the bundled alert fires on: less than 72 hours left, for 2 hours.
"""

import random
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

from msgspec.structs import replace

from fitgauge import engine
from fitgauge.model.pod import Amounts, ContainerState
from fitgauge.model.settings import Settings
from fitgauge.model.usage import ContainerUsage
from fitgauge.sources.files.traces import read_traces, trace_pod, trace_snapshot

HOUR, DAY = 3600, 86400
START = 3 * DAY


@dataclass
class Run:
    name: str
    limit: float
    rate: float
    born_at: float = START
    warned_since: float | None = None
    alarm_at: float | None = None
    lives: list[tuple[float, float | None]] = field(default_factory=list)  # how long it lasted, and its warning
    alarm_days: set[int] = field(default_factory=set)
    days: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.pod = trace_pod(self.name, Amounts(memory_limit=self.limit), START - 1)

    def sample(self, time: float, usage: ContainerUsage) -> ContainerUsage:
        self.days.add(int(time // DAY))
        memory = (usage.memory_bytes or 0) + self.rate * (time - self.born_at)
        if memory < self.limit:
            return replace(usage, memory_bytes=memory)
        self.lives.append((time - self.born_at, None if self.alarm_at is None else time - self.alarm_at))
        self.born_at, self.alarm_at, self.warned_since = time, None, None
        self.pod = replace(self.pod, states=(ContainerState(time, 1, last_oom_at=time),), has_incidents=True)
        return replace(usage, memory_bytes=None)

    def observe(self, time: float, warned: bool) -> None:
        self.warned_since = (self.warned_since or time) if warned else None
        if self.warned_since and time - self.warned_since >= 2 * HOUR:
            self.alarm_at = self.alarm_at or time
            self.alarm_days.add(int(time // DAY))


def main(path: Path) -> None:
    by_time = read_traces(path)
    peaks: dict[str, float] = defaultdict(float)
    means = defaultdict(list)
    for samples in (samples for time, samples in by_time.items() if time < START):
        for name, usage in samples.items():
            peaks[name] = max(peaks[name], usage.memory_bytes or 0)
            means[name].append(usage.memory_bytes or 0)
    seeded = random.Random(1)
    limits = {name: 1.5 * peak for name, peak in peaks.items() if peak}
    plain = {name: Run(name, limit, 0) for name, limit in limits.items()}
    leaking = {
        name: Run(f"{name}+", limit, (limit - mean(means[name])) / (seeded.uniform(2, 5) * DAY))
        for name, limit in limits.items()
    }
    runs = [*plain.values(), *leaking.values()]
    state = engine.State(Settings())
    for time, samples in by_time.items():
        if time >= START:
            given = {
                g[n].name: g[n].sample(time, samples[n]) for g in (plain, leaking) for n in samples.keys() & limits
            }
            leaks = engine.step(state, trace_snapshot(time, (run.pod for run in runs), given)).leaks
            warned = {leak.key.name for leak in leaks if leak.seconds_left < 72 * HOUR}
            for run in runs:
                run.observe(time, run.name in warned)

    # A burst in the trace itself can end a life within hours, whatever the leak.
    lives = [warning for run in leaking.values() for lasted, warning in run.lives if lasted >= DAY]
    warnings = [warning for warning in lives if warning is not None]
    found = sum(bool(run.alarm_days) for run in leaking.values())
    false_days, days = (sum(len(getattr(run, name)) for run in plain.values()) for name in ("alarm_days", "days"))
    print(f"leaking series found: {found} of {len(leaking)}")
    print(f"kills after a day or more that were warned of: {len(warnings)} of {len(lives)}")
    print(f"median warning: {median(warnings) / HOUR:.0f} h")
    print(f"unchanged series with an alarm: {sum(bool(run.alarm_days) for run in plain.values())} of {len(plain)}")
    print(f"their days with an alarm: {false_days} of {days} ({false_days / days:.2%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

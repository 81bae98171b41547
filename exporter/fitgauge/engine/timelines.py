"""What history holds on single containers, hour by hour, for charts and for packing."""

from collections.abc import Sequence
from typing import NamedTuple

from fitgauge.engine.state import State
from fitgauge.history.layout import HOUR, HOURS, Key, decode_cpu, decode_memory
from fitgauge.history.replicas import PastReplicas, past_replicas
from fitgauge.history.usage import NO_ROW
from fitgauge.model.arrays import optional


class Timeline(NamedTuple):
    start: float  # of the first hour
    usage: dict[str, list[float | None]]  # of the hungriest replica: CPU's hourly means, and memory's hourly peaks
    oom_kills: list[float]


def read_replicas(state: State, keys: Sequence[Key]) -> PastReplicas:
    with state.lock:
        return past_replicas(state.history, state.ledger.entries, keys)


def read_timelines(state: State, keys: Sequence[Key]) -> list[Timeline | None]:
    """As they are now, which can be a few steps after the assessment that asks. Any thread may call this."""
    history = state.history
    with state.lock:
        rows = history.find(keys)
        if history.hour is None or not len(history):
            return [None] * len(keys)
        start = (history.hour + 1 - HOURS) * HOUR
        cpu, memory, kills = (history.records[name][rows] for name in ("cpu_means", "memory_peaks", "oom_at"))
        incidents = [entry.incidents if (entry := state.ledger.entries.get(key)) else () for key in keys]
    timelines: list[Timeline | None] = []
    for at, row in enumerate(rows.tolist()):
        times = {*kills[at].tolist(), *(each.at for each in incidents[at] if each.kind == "OOM kills")}
        usage = {
            "cpu": optional(decode_cpu(cpu[at]).astype(float)),
            "memory": optional(decode_memory(memory[at]).astype(float)),
        }
        timelines.append(None if row == NO_ROW else Timeline(start, usage, sorted(t for t in times if t >= start)))
    return timelines

"""What history holds on single containers, hour by hour, for charts and for packing."""

from collections.abc import Sequence
from typing import NamedTuple

from fitgauge.engine.state import State
from fitgauge.history.layout import HOUR, HOURS, Key, decode_cpu, decode_memory
from fitgauge.history.replicas import PastReplicas, past_replicas
from fitgauge.history.usage import NO_ROW
from fitgauge.model.arrays import optional

# History keeps the hour of one or two of each kind. The surest come first.
_SIGHTINGS = {
    "oom_killed": "oom_killed",
    "last_oom_killed": "oom_killed",
    "child_killed": "child_killed",
    "killed": "killed",
    "evicted": "evicted",
}


class Kill(NamedTuple):
    at: float
    kind: str  # as `history.signs` names them
    is_exact: bool = True  # or else `at` is the start of its hour


class Timeline(NamedTuple):
    start: float  # of the first hour
    usage: dict[str, list[float | None]]  # of the hungriest replica: CPU's hourly means, and memory's hourly peaks
    kills: list[Kill]  # oldest first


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
        hours = {name: history.records[f"{name}_hour"][rows].tolist() for name in _SIGHTINGS}
        incidents = [entry.incidents if (entry := state.ledger.entries.get(key)) else () for key in keys]
    timelines: list[Timeline | None] = []
    for at, row in enumerate(rows.tolist()):
        times = {*kills[at].tolist(), *(each.at for each in incidents[at] if each.kind == "OOM kills")}
        usage = {
            "cpu": optional(decode_cpu(cpu[at]).astype(float)),
            "memory": optional(decode_memory(memory[at]).astype(float)),
        }
        found = _kills(times, {name: own[at] for name, own in hours.items()})
        timelines.append(None if row == NO_ROW else Timeline(start, usage, [e for e in found if e.at >= start]))
    return timelines


def _kills(times: set[float], hours: dict[str, int]) -> list[Kill]:
    """One kill shows in the pod's status and in several series, up to a scrape apart, and is listed once."""
    kills = [Kill(at, "oom_killed") for at in times]
    for name, kind in _SIGHTINGS.items():
        if kind == "evicted" or not any(abs(each.at // HOUR - hours[name]) <= 1 for each in kills):
            kills.append(Kill(hours[name] * HOUR, kind, is_exact=False))
    return sorted(kills)

"""What each container needs, by its history, before any rule is considered."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from fitgauge.analysis.tables import Tables
from fitgauge.history.layout import DAY, HOUR, SLOT_SECONDS, THROTTLED_RATIO, Key
from fitgauge.history.ledger import Entry
from fitgauge.history.signs import Kind
from fitgauge.history.summary import Past
from fitgauge.model.arrays import (
    Bools,
    Floats,
    Ints,
    by_resource,
    floats,
    ints,
    max_by,
    min_by,
    only,
    optional,
    positions_in,
    ratio,
    take,
)
from fitgauge.model.duration import parse_duration
from fitgauge.model.record import Record
from fitgauge.model.resources import DECLARED, Resource
from fitgauge.model.settings.advice import AdviceSettings
from fitgauge.model.settings.profiles import PROFILES, Profile
from fitgauge.model.workload import INTERMITTENT_KINDS, WorkloadContainer

_LEAST_CPU_MARGIN = 0.01  # hourly means blur the edges of a peak
_MARGIN_ON_ONE_DAY = 0.30  # a short history has not seen the highest peak yet
_DAYS_TO_CALL_A_PEAK_LONE = 13
_HELD_BACK = 0.04  # from the last tick's advice, so that gauges are steady. Between edits, `dead_band` does that
_THROTTLED_SHARE = 0.05  # of the time
_RUNS_TO_SEE = 2
_COARSE_STEP = 1.02
_CONFIDENT_FROM = (3 * DAY, 8 * DAY)  # medium, high
_PROFILE_NUMBER = {name: number for number, name in enumerate(PROFILES)}
_START_UP_SECONDS = 900
_NO_SIGNS: Mapping[Kind, "Seen"] = MappingProxyType({})


class Seen(NamedTuple):
    at: float  # the day, so that a pod is not sized again each hour
    amount: float


class Throttling(NamedTuple):
    """That lasts, and goes on in the pods that run now."""

    at: float
    lowest_limit: float  # of any replica in the last 14 days; 0 where that is not known
    node_cores: float  # of the smallest node that it runs on


class Need(Record, frozen=True):
    """For the hungriest replica. The tuples have an entry for each resource."""

    amounts: tuple[float | None, ...]  # headroom included; None is too little history
    peaks: tuple[float | None, ...]  # None for a compressible resource
    oom_limit: float | None  # the highest limit at which it was killed; 0 if it had none
    throttled: bool
    confidence: tuple[int, ...] = ()  # 0 low, 1 medium, 2 high
    partial: bool = False  # some of its history may lack replicas
    leaking: bool = False  # now, or in an earlier life
    idle: bool = False  # never seen under load, its starts aside
    # These four are given only where an HPA scales it.
    cpu_total: float = 0.0  # the highest load of all replicas together
    most_replicas: int = 0
    memory_low: float | None = None  # what it holds in its quiet hours
    steady_replicas: int = 0  # their number through the last week; 0 if it moved
    cpu_peak: float | None = None  # on Fargate; rounded up coarsely
    signs: Mapping[Kind, Seen] = _NO_SIGNS
    start_seen: bool = True
    throttling: Throttling | None = None
    busiest_hour: float | None = None  # its mean CPU


@dataclass(frozen=True, slots=True)
class Evidence:
    """What history holds on each container that was asked for."""

    history_seconds: Floats
    memory_growth: Floats  # bytes a second
    # These have a row for each resource.
    basis: Floats  # what the need is worked out from: the busy level, or the peak
    p95: Floats
    peak: Floats
    need: Floats


def weigh_evidence(
    tables: Tables, keys: Sequence[WorkloadContainer], past: Past, settings: AdviceSettings, profiles: Sequence[str]
) -> Evidence:
    """`keys` begins with those of `tables`, and `profiles` names the profile of each."""
    least_seconds = parse_duration(settings.min_history)
    seconds = _history_seconds(tables, keys, past, least_seconds)
    chosen = ints([_PROFILE_NUMBER[name] for name in profiles])
    basis = by_resource(lambda name: _basis(DECLARED[name], past, chosen))
    needs = [_need(each, past, seconds, chosen) for each in DECLARED.values()]
    return Evidence(
        history_seconds=np.nan_to_num(seconds),
        memory_growth=past["memory_growth"],
        basis=basis,
        p95=by_resource(lambda name: past[DECLARED[name].key("p95")]),
        peak=by_resource(lambda name: past[DECLARED[name].key("peak")]),
        need=only(np.array(needs), seconds >= least_seconds),
    )


@dataclass(frozen=True, slots=True)
class Needs:
    keys: Sequence[WorkloadContainer]
    records: list[Need]
    kinds: list[Kind]  # of the signs that any has
    columns: Floats  # the numbers in those, by which the next tick finds the few that have moved


def list_needs(
    tables: Tables,
    keys: Sequence[WorkloadContainer],
    past: Past,
    evidence: Evidence,
    ledger: Mapping[Key, Entry],
    *,
    scaled: Bools,
    on_fargate: Bools,
    earlier: Needs | None,
) -> Needs:
    """A pod is sized again whenever a Need changes, so what no rule would read of it is left out."""
    containers = tables.containers
    throttled = past["throttled_share"] > _THROTTLED_SHARE
    throttled |= max_by(containers.key, containers.usage.throttled_ratio, len(throttled)) > THROTTLED_RATIO
    peaks = only(evidence.peak, np.array([[not each.compressible] for each in DECLARED.values()]))
    partial = past["partial_hours"] > 0
    if partly_read := tables.snapshot.partly_read:  # hours that were watched may still lack a kill
        partial |= np.array([key.namespace in partly_read for key in keys], bool)
    confidence = np.where(partial, 0, _confidence(past, evidence.history_seconds, tables.snapshot.backfill_progress))
    columns = {
        "amounts": evidence.need,
        "peaks": peaks,
        "oom_limit": past["oom_killed"],
        "throttled": throttled,
        "confidence": confidence,
        "partial": partial,
        "leaking": past["leaking"] > 0,
        "idle": past["cpu_idle"] > 0,
        "cpu_total": np.nan_to_num(_coarse(past["cpu_total_cores"])) * scaled,
        "most_replicas": np.nan_to_num(past["most_replicas"]).astype(np.intp) * scaled,
        "memory_low": only(_coarse(past["memory_p10_bytes"]), scaled),
        "steady_replicas": np.nan_to_num(past["steady_replicas"]).astype(np.intp) * scaled,
        "cpu_peak": only(_coarse(past["cpu_peak_cores"]), on_fargate),
        "start_seen": _start_seen(tables, keys, past),
        "busiest_hour": past["cpu_busiest_hour_cores"],
    }
    seen = [kind for kind in get_args(Kind) if not np.isnan(past[kind]).all()]
    signs = {kind: np.array([past[f"{kind}_at"] // DAY * DAY, past[kind]]) for kind in seen}
    return _needs(keys, columns, signs, _throttling(tables, keys, past, ledger), earlier)


def _needs(
    keys: Sequence[WorkloadContainer],
    columns: Mapping[str, NDArray[Any]],
    signs: Mapping[Kind, Floats],
    throttling: list[Throttling | None],
    earlier: Needs | None,
) -> Needs:
    """`columns` are by the fields of Need. One that has not moved stays the same object, which is quick to compare."""
    numbers = np.vstack([*columns.values(), *signs.values()])
    records: list[Any] = [None] * len(keys)
    moved = np.ones(len(keys), dtype=bool)
    if earlier and earlier.records and earlier.kinds == list(signs):
        before = positions_in(earlier.keys, keys)
        records = [earlier.records[at] for at in before.tolist()]
        moved = (before < 0) | (numbers.view(np.int64) != earlier.columns.view(np.int64)[:, before]).any(axis=0)
        moved |= np.array([need.throttling != own for need, own in zip(records, throttling, strict=True)], dtype=bool)
    rows = np.flatnonzero(moved).tolist()
    fields = {name: _listed(column[..., rows]) for name, column in columns.items()}
    fields |= {"signs": _signs(signs, rows), "throttling": [throttling[at] for at in rows]}
    for at, need in zip(rows, map(Need, *(fields[name] for name in Need.__struct_fields__)), strict=True):
        records[at] = need
    return Needs(keys, records, list(signs), numbers)


def _listed(column: NDArray[Any]) -> list[Any]:
    if column.ndim > 1:
        return list(zip(*map(_listed, column), strict=True))
    return optional(column) if column.dtype == np.float64 else list(column.tolist())


def _signs(signs: Mapping[Kind, Floats], rows: list[int]) -> list[Mapping[Kind, Seen]]:
    found: dict[int, dict[Kind, Seen]] = {}
    for kind, columns in signs.items():
        for row, day, amount in zip(rows, *columns[:, rows].tolist(), strict=True):
            if not math.isnan(amount):
                found.setdefault(row, {})[kind] = Seen(day, amount)
    return [found.get(row, _NO_SIGNS) for row in rows]


def _start_seen(tables: Tables, keys: Sequence[WorkloadContainer], past: Past) -> Bools:
    newest = max_by(tables.containers.key, tables.containers.started_at, len(keys))
    in_runs = np.array([key.kind in INTERMITTENT_KINDS for key in keys], bool)
    seen: Bools = (newest >= past["sampled_since"] - SLOT_SECONDS) | (in_runs & np.isnan(newest))
    return seen


def _throttling(
    tables: Tables, keys: Sequence[WorkloadContainer], past: Past, ledger: Mapping[Key, Entry]
) -> list[Throttling | None]:
    found: list[Throttling | None] = [None] * len(keys)
    lasts = past["throttled_share"] > _THROTTLED_SHARE
    if not lasts.any():
        return found
    containers, size = tables.containers, len(keys)
    oldest_start = min_by(containers.key, containers.started_at, size)
    # Pods that came after the last throttling may have another limit.
    lasts &= ~(past["throttled_at"] < oldest_start + _START_UP_SECONDS) & ~np.isnan(past["throttled_at"])
    cores = floats([node.allocatable.get("cpu") or None for node in tables.nodes.records])
    node_cores = np.fmin(min_by(containers.key, take(cores, tables.pods.node[containers.pod]), size), np.inf)
    limits = np.fmin(min_by(containers.key, containers.limit("cpu"), size), np.inf)
    for at in np.flatnonzero(lasts).tolist():
        entry, known_since = ledger.get(keys[at]), past["sampled_since"][at] + HOUR
        if oldest_start[at] <= known_since or (entry and entry.first_seen_at <= known_since):
            lowest = min(float(limits[at]), entry.lowest_cpu_limit(tables.snapshot.time) if entry else np.inf)
        else:
            lowest = 0  # earlier pods may have had any
        found[at] = Throttling(float(past["throttled_at"][at] // DAY * DAY), lowest, float(node_cores[at]))
    return found


def _confidence(past: Past, history_seconds: Floats, backfill_progress: float | None) -> Ints:
    """With a row for each resource."""
    # Daily and weekly peaks of CPU are found in hourly means, which a format 1 state file lacks.
    hourly_seconds = history_seconds * np.nan_to_num(ratio(past["cpu_hourly_seconds"], past["cpu_seconds"]))
    seconds = by_resource(lambda name: hourly_seconds if DECLARED[name].compressible else history_seconds)
    levels = np.digitize(seconds + 2 * SLOT_SECONDS, _CONFIDENT_FROM)  # the first and last slots are seen in part
    if backfill_progress is not None and backfill_progress < 1:
        levels[levels < len(_CONFIDENT_FROM)] = 0
    return levels


def _coarse(amounts: Floats) -> Floats:
    """Rounded up, since a pod is sized again whenever its Need changes. Zero is unknown."""
    steps: Floats = np.ceil(np.log(only(amounts, amounts > 0)) / np.log(_COARSE_STEP))
    return _COARSE_STEP**steps


def _history_seconds(tables: Tables, keys: Sequence[WorkloadContainer], past: Past, least_seconds: float) -> Floats:
    """Gaps don't count, except for what runs only now and then, once two of its runs were seen."""
    intermittent = np.array([key.kind in INTERMITTENT_KINDS and key not in tables.one_offs for key in keys], bool)
    intermittent[tables.containers.key[~tables.containers.long_running]] = True
    covered = np.minimum(past["span_seconds"], past["cpu_seconds"] + SLOT_SECONDS)
    runs_seen = past["hours_with_samples"] >= min(_RUNS_TO_SEE, least_seconds / HOUR)
    return np.where(intermittent & runs_seen, past["span_seconds"], covered)


def _basis(resource: Resource, past: Past, chosen: Ints) -> Floats:
    if not resource.compressible:
        return past[resource.key("peak")]
    quantile: Floats = np.choose(chosen, [past[f"cpu_{name}_cores"] for name in PROFILES])
    return np.fmax(quantile, past["cpu_least_cores"])


def _need(resource: Resource, past: Past, seconds: Floats, chosen: Ints) -> Floats:
    """With headroom. A small move is held back, unless that would leave a peak or a recurring level uncovered."""
    amount = np.choose(chosen, [_with_headroom(resource, past, seconds, name) for name in PROFILES])
    wanted = (np.ceil((np.maximum(amount, resource.least) / resource.step).round(6)) * resource.step).round(9)
    held = past[resource.key("advised")]
    least = past["cpu_least_cores"] * (1 + _LEAST_CPU_MARGIN) if resource.compressible else wanted
    return np.where((np.abs(wanted - held) < held * _HELD_BACK) & (held >= least), held, wanted)


def _with_headroom(resource: Resource, past: Past, seconds: Floats, profile_name: str) -> Floats:
    profile = PROFILES[profile_name]
    if resource.compressible:
        busy = past[f"cpu_{profile_name}_cores"] * (1 + profile.cpu_margin)
        return np.fmax(busy, past["cpu_least_cores"] * (1 + profile.recurring_cpu_margin))
    days = np.fmax(seconds / DAY, 1)
    varying = np.fmin(past[f"{resource.slug}_variation"] / 2, profile.varying_memory_margin)
    margin = profile.steady_memory_margin + varying + _MARGIN_ON_ONE_DAY / days
    peak = past[resource.key("peak")]
    usual = np.where(days >= _DAYS_TO_CALL_A_PEAK_LONE, past[resource.key("usual_peak")], peak)
    return np.fmax(usual * (1 + margin), peak * (1 + profile.steady_memory_margin / 2))


def cpu_basis_words(profile: Profile) -> str:
    """Names `Evidence.basis` for CPU."""
    return f"busy level (p{profile.cpu_quantile * 100:.0f}, or a recurring peak)"

"""Feeds the ledger: a value has changed once every replica has had the new one for two ticks running."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.history.layout import DAY
from fitgauge.history.ledger import FLAGGED_SECONDS, Change, Entry, Incident, Ledger, Load, Trouble, followed_up
from fitgauge.model.arrays import Floats, ints, mean_by
from fitgauge.model.charging import charge_with
from fitgauge.model.pod import Amounts, Pod
from fitgauge.model.resources import RESOURCES
from fitgauge.model.workload import STABLE_KINDS, WorkloadContainer

REVERTED, REGRESSED = "RequestReverted", "RegressedAfterResize"
_SMOOTHING_SECONDS = 900.0
_TIDY_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class Changes:
    recorded: dict[WorkloadContainer, tuple[Change, ...]]  # oldest first
    findings: list[tuple[WorkloadContainer, str]]
    saved: dict[str, dict[str, float]]  # by resource and pool; negative where requests grew
    refused: int  # times that a container was not followed, for lack of room


class ChangeTracker:
    def __init__(self, max_entries: int) -> None:
        self.ledger = Ledger()
        self._max_entries = max_entries
        self._refused = 0
        self._agreed: dict[WorkloadContainer, Amounts] = {}  # new values that all replicas had in the last tick
        self._load_rows: dict[WorkloadContainer, int] = {}
        self._loads: Floats = np.zeros((0, 3))
        self._time = self._tidied_at = 0.0

    def track(self, tables: Tables) -> Changes:
        now, ledger = tables.snapshot.time, self.ledger
        if not tables.snapshot.stale:
            changed = self._compare(tables)
            self._smooth_loads(tables, changed)
            for key, incident in _incidents(tables):
                ledger.note_incident(key, incident)
            if abs(now - self._tidied_at) > _TIDY_SECONDS:
                self._tidied_at = now
                ledger.forget_absent(now)
        recorded = {}
        for key in [WorkloadContainer(*key) for key, entry in ledger.entries.items() if entry.changes]:
            entry = ledger.entries[key]
            if not tables.snapshot.stale:
                load = self._load(key) if entry.moving_since is None else Load()
                changes = tuple(followed_up(change, entry, load, now) for change in entry.changes)
                if changes != entry.changes:
                    entry.changes = changes
                    ledger.touch(key)
            recorded[key] = entry.changes
        return Changes(recorded, list(_findings(recorded, now)), self._saved(tables, recorded), self._refused)

    def _compare(self, tables: Tables) -> list[WorkloadContainer]:
        now, ledger = tables.snapshot.time, self.ledger
        agreed, changed = {}, []
        for key, amounts in _amounts_by_key(tables).items():
            entry = ledger.entries.get(key)
            if entry is None:
                if len(ledger.entries) >= self._max_entries:
                    self._refused += 1
                elif amounts is not None:
                    ledger.entries[key] = Entry(amounts, amounts, now, now)
                    ledger.touch(key)
                continue
            if now // DAY != entry.seen_at // DAY:
                ledger.touch(key)
            entry.seen_at = now
            if amounts == entry.settled:
                if entry.moving_since is not None:  # a canary or a rollout was withdrawn
                    ledger.settle(key, amounts, now)
            elif entry.moving_since is None:
                entry.moving_since, entry.load_when_settled = now, self._load(key)
                ledger.touch(key)
            elif amounts is not None and self._agreed.get(key) == amounts:
                ledger.settle(key, amounts, now)
                changed.append(key)
            if amounts is not None and entry.moving_since is not None:
                agreed[key] = amounts
        self._agreed = agreed
        return changed

    def _smooth_loads(self, tables: Tables, changed: list[WorkloadContainer]) -> None:
        usage, key, size = tables.containers.usage, tables.containers.key, len(tables.keys)
        columns = (usage.cpu, usage.memory, usage.throttled_ratio)
        means = np.stack([mean_by(key, each, size) for each in columns], 1)
        for each in changed:  # usage after a change starts afresh
            self._load_rows.pop(each, None)
        earlier = np.vstack([self._loads, np.full(3, np.nan)])[ints([self._load_rows.get(k, -1) for k in tables.keys])]
        weight = 1 - math.exp(-abs(tables.snapshot.time - self._time) / _SMOOTHING_SECONDS)
        self._loads = np.where(np.isnan(earlier), means, earlier + np.nan_to_num(means - earlier) * weight)
        self._load_rows = dict(zip(tables.keys, range(size), strict=True))
        self._time = tables.snapshot.time

    def _load(self, key: WorkloadContainer) -> Load:
        means = self._loads[self._load_rows[key]].tolist() if key in self._load_rows else []
        return Load(*(None if math.isnan(mean) else mean for mean in means))

    def _saved(
        self, tables: Tables, recorded: dict[WorkloadContainer, tuple[Change, ...]]
    ) -> dict[str, dict[str, float]]:
        originals: dict[tuple[str, ...], dict[str, Amounts]] = defaultdict(dict)
        for key in recorded:
            originals[key[:3]][key.container] = self.ledger.entries[key].original
        saved = {resource: dict.fromkeys((p.pool for p in tables.placements), 0.0) for resource in RESOURCES}
        for shape, placement, replicas in zip(tables.shapes, tables.cohort_placements, tables.replicas, strict=True):
            for resource in RESOURCES if placement[:3] in originals else ():
                requests = {name: amounts.request(resource) for name, amounts in originals[placement[:3]].items()}
                each = charge_with(shape, resource, requests) - charge_with(shape, resource, {})
                saved[resource][placement.pool] = round(saved[resource][placement.pool] + each * replicas, 9)
        return saved


def _amounts_by_key(tables: Tables) -> dict[WorkloadContainer, Amounts | None]:
    """None where replicas differ. A pod that waits for a node has a say, so a stalled rollout stays mixed."""
    found: dict[WorkloadContainer, Amounts | None] = {}
    for shape, keys in zip(tables.shapes, tables.cohort_keys, strict=True):
        if shape.group and keys and keys[0].kind not in STABLE_KINDS:
            continue  # unrelated pods that share a label: one is no revision of another
        for key, container in zip(keys, shape.containers, strict=True):
            if found.setdefault(key, container.in_force) != container.in_force:
                found[key] = None
    for pod in tables.waiting:
        for container in pod.shape.containers:
            key = WorkloadContainer(*tables.snapshot.workload_of(pod.shape), container.name)
            if found.get(key, container.spec) != container.spec:
                found[key] = None
    return found


def _incidents(tables: Tables) -> Iterator[tuple[WorkloadContainer, Incident]]:
    since = tables.snapshot.time - DAY
    for pod in tables.troubled:
        for container, state in zip(pod.shape.containers, pod.states, strict=True):
            ending = state.last_termination
            restarted_at = ending.finished_at if ending and state.restarts and not state.last_oom_at else None
            times = {"OOM kills": state.last_oom_at, "evictions": _evicted_at(pod), "restarts": restarted_at}
            for kind, at in times.items():
                if at and at > since:
                    key = WorkloadContainer(*tables.snapshot.workload_of(pod.shape), container.name)
                    yield key, Incident(cast(Trouble, kind), at, pod.uid, container.in_force)


def _evicted_at(pod: Pod) -> float | None:
    """An eviction for disk space says nothing about CPU or memory."""
    return pod.evicted_at if pod.evicted_for in ("", "memory") else None


def _findings(
    recorded: dict[WorkloadContainer, tuple[Change, ...]], now: float
) -> Iterator[tuple[WorkloadContainer, str]]:
    for key, changes in recorded.items():
        for change in changes:
            if not change.superseded and now - change.at < FLAGGED_SECONDS:
                if change.reverts:
                    yield key, REVERTED
                if change.regression:
                    yield key, REGRESSED

"""What one tick shows of changes to requests, and what the ledger's changes amount to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from fitgauge.analysis.cohorts import Roster, kept_with_roster
from fitgauge.analysis.tables import Tables
from fitgauge.history.layout import DAY, WINDOW_SECONDS, Key
from fitgauge.history.ledger import (
    FLAGGED_SECONDS,
    LEAST_INCIDENTS,
    Change,
    Entry,
    Incident,
    IncidentKind,
    Load,
    Observations,
)
from fitgauge.model.arrays import mean_by
from fitgauge.model.charging import charge_with
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import RESOURCES
from fitgauge.model.workload import STABLE_KINDS, Workload, WorkloadContainer

REVERTED, REGRESSED = "RequestReverted", "RegressedAfterResize"


@dataclass(frozen=True, slots=True)
class Changes:
    recorded: dict[WorkloadContainer, tuple[Change, ...]]  # oldest first
    findings: list[tuple[WorkloadContainer, str]]
    saved: dict[str, dict[str, float]]  # by resource and pool; negative where requests grew
    refused: int  # times that a container was not followed, for lack of room


def observe(tables: Tables) -> Observations:
    usage, key, size = tables.containers.usage, tables.containers.key, len(tables.keys)
    loads = np.array([mean_by(key, column, size) for column in (*usage.amounts, usage.throttled_ratio)])
    return Observations(_amounts_by_key(tables), tables.keys, loads, list(_incidents(tables)))


def assess_changes(tables: Tables, entries: Mapping[Key, Entry], refused: int) -> Changes:
    changed = {WorkloadContainer(*key): entry for key, entry in entries.items() if entry.changes}
    recorded = {key: entry.changes for key, entry in changed.items()}
    return Changes(recorded, list(_findings(recorded, tables.snapshot.time)), _saved(tables, changed), refused)


def is_rollback(change: Change, changes: Sequence[Change]) -> bool:
    """Whether it undid a cut that had done harm."""
    earlier = [each for each in changes if each.resource == change.resource and each.at < change.at]
    return bool(earlier and earlier[-1].regression and not change.is_cut)


def find_rollbacks(entries: Mapping[Key, Entry], now: float) -> dict[Workload, tuple[tuple[str, str, Amounts], ...]]:
    """By workload: a container, a resource, and what it had before a recent cut that did harm."""
    found: dict[Workload, tuple[tuple[str, str, Amounts], ...]] = {}
    for key, entry in entries.items():
        if not (entry.changes or entry.incidents):
            continue
        harmful = [each for each in entry.changes if each.regression and now - each.at < WINDOW_SECONDS]
        harmful += _stalled_cuts(entry, now)
        # The first one's, since a later cut began from a value that had already done harm.
        for resource, before in {each.resource: each.before for each in reversed(harmful)}.items():
            workload = Workload(*key[:3])
            found[workload] = (*found.get(workload, ()), (key[3], resource, before))
    return found


def _stalled_cuts(entry: Entry, now: float) -> list[Change]:
    """A cut whose first pods keep dying never reaches every replica, so the ledger has no change for it."""
    since = max([entry.first_seen_at, now - WINDOW_SECONDS, *(change.at for change in entry.changes)])
    counts = Counter((each.kind, each.amounts) for each in entry.incidents if each.at > since)
    cuts = [
        Change(resource, since, entry.settled, amounts, Load())
        for (kind, amounts), count in counts.items()
        if count >= LEAST_INCIDENTS[kind] and count > counts[kind, entry.settled]
        for resource in RESOURCES
    ]
    return [cut for cut in cuts if cut.is_cut]


def _saved(tables: Tables, changed: Mapping[WorkloadContainer, Entry]) -> dict[str, dict[str, float]]:
    originals: dict[tuple[str, ...], dict[str, Amounts]] = defaultdict(dict)
    for key, entry in changed.items():
        originals[key[:3]][key.container] = entry.original
    saved = {resource: dict.fromkeys(tables.roster.pools, 0.0) for resource in RESOURCES}
    if not originals:
        return saved
    for shape, placement, replicas in zip(tables.shapes, tables.cohort_placements, tables.replicas, strict=True):
        if placement[:3] not in originals:
            continue
        for resource in RESOURCES:
            requests = {name: amounts.request(resource) for name, amounts in originals[placement[:3]].items()}
            each = charge_with(shape, resource, requests) - charge_with(shape, resource, {})
            saved[resource][placement.pool] = round(saved[resource][placement.pool] + each * replicas, 9)
    return saved


def _amounts_by_key(tables: Tables) -> dict[WorkloadContainer, Amounts | None]:
    """None where replicas differ. A pod that waits for a node has a say, so a stalled rollout stays mixed."""
    found = _in_force(tables.roster).copy()
    for pod in tables.waiting:
        for container in pod.shape.containers:
            key = WorkloadContainer(*tables.snapshot.workload_of(pod.shape), container.name)
            if not container.boosted and found.get(key, container.spec) != container.spec:
                found[key] = None
    return found


@kept_with_roster
def _in_force(roster: Roster) -> dict[WorkloadContainer, Amounts | None]:
    found: dict[WorkloadContainer, Amounts | None] = {}
    for shape, keys in zip(roster.shapes, roster.cohort_keys, strict=True):
        if shape.group and keys and keys[0].kind not in STABLE_KINDS:
            continue  # unrelated pods that share a label: one is no revision of another
        for key, container in zip(keys, shape.containers, strict=True):
            if not container.boosted and found.setdefault(key, container.in_force) != container.in_force:
                found[key] = None
    return found


def _incidents(tables: Tables) -> Iterator[tuple[WorkloadContainer, Incident]]:
    since = tables.snapshot.time - DAY
    for pod in tables.with_incidents:
        for container, state in zip(pod.shape.containers, pod.states, strict=True):
            restarted_at = None if state.last_oom_at else state.restarted_at
            times = {"OOM kills": state.last_oom_at, "evictions": pod.evicted_for_memory_at, "restarts": restarted_at}
            for kind, at in times.items():
                if at and at > since:
                    key = WorkloadContainer(*tables.snapshot.workload_of(pod.shape), container.name)
                    yield key, Incident(cast(IncidentKind, kind), at, pod.uid, container.in_force)


def _findings(
    recorded: dict[WorkloadContainer, tuple[Change, ...]], now: float
) -> Iterator[tuple[WorkloadContainer, str]]:
    for key, changes in recorded.items():
        for change in changes:
            if not change.superseded and now - change.at < FLAGGED_SECONDS:
                if change.reverts and not is_rollback(change, changes):
                    yield key, REVERTED
                if change.regression:
                    yield key, REGRESSED

"""Writes what one tick shows into history and the ledger."""

from collections.abc import Iterator, Sequence

import numpy as np

from fitgauge.analysis.changes import observe
from fitgauge.analysis.cohorts import Roster, kept_with_roster
from fitgauge.analysis.tables import Tables
from fitgauge.engine.state import State
from fitgauge.history.layout import SLOT_SECONDS
from fitgauge.history.live import Replicas, record_oom_kill
from fitgauge.history.signs import Sign, note_all
from fitgauge.history.usage import NO_ROW
from fitgauge.model.arrays import Bools, Ints, ints
from fitgauge.model.resources import FURTHER
from fitgauge.model.workload import INTERMITTENT_KINDS, WorkloadContainer


def record(state: State, tables: Tables, keys: Sequence[WorkloadContainer]) -> Ints:
    """Returns the row of history for each of `keys`, which begin with those of `tables`."""
    history, now = state.history, tables.snapshot.time
    if state.clock.held:
        _record_oom_kills(state, tables)  # the cluster dates these, and the other kills too
        note_all(history, list(_other_kills(tables)))
        return history.find(keys)
    history.advance(now)
    if tables.snapshot.stale:
        return history.find(keys)
    _forget_one_offs(state, tables)
    state.changes.track(observe(tables), now)

    wanted = np.zeros(len(keys), dtype=bool)
    wanted[tables.containers.key[tables.containers.usage.measured]] = True
    other_kills = list(_other_kills(tables))
    if harmed := {*tables.last_oom_at, *(sign.key for sign in other_kills)}:
        wanted |= np.array([key in harmed for key in keys], dtype=bool)
    rows = history.claim(keys, now, wanted)
    state.recorder.record(history, now, _replicas(tables, rows))
    _record_oom_kills(state, tables)
    note_all(history, [*other_kills, *state.watch.signs(tables)])
    return rows


def _forget_one_offs(state: State, tables: Tables) -> None:
    """One that has ended keeps its history while a pod of it is left, since that tells what room it took."""
    ended = state.one_offs - tables.one_offs
    state.ledger.forget(list(ended))
    shapes = {id(pod.shape): pod.shape for pod in tables.finished} if ended else {}
    left = set(map(tables.snapshot.workload_of, shapes.values()))
    gone = {key for key in ended if key.workload not in left}
    state.history.forget_brief(list(gone))
    state.one_offs = tables.one_offs | (ended - gone)


def _replicas(tables: Tables, rows: Ints) -> Replicas:
    containers = tables.containers
    row = rows[containers.key]
    pod_ids = ints([hash((pod.uid, pod.name)) for pod in tables.pods.records])
    sizes = tables.roster.sizes[tables.pods.cohort]
    first_row = (np.cumsum(sizes) - sizes)[containers.pod]
    return Replicas(
        row,
        pod_ids[containers.pod] + (np.arange(len(row)) - first_row),
        containers.started_at,
        containers.used("cpu"),
        containers.used("memory"),
        containers.usage.throttled_ratio,
        {name: containers.used(name) for name in FURTHER},
        partial=any(status.partial for status in tables.snapshot.sources),
        passing=_passing(tables)[containers.pod],
    )


def _passing(tables: Tables) -> Bools:
    """The pods that are ending, and a rollout's surge until it has lasted a slot, as in history from Prometheus."""
    pods, since = tables.pods, tables.snapshot.time - SLOT_SECONDS
    passing: Bools = ~np.isnan(pods.deleted_at) | ((pods.created_at > since) & _rolling(tables.roster)[pods.workload])
    return passing


@kept_with_roster
def _rolling(roster: Roster) -> Bools:
    """For each workload."""
    first_of_shape = np.unique(roster.shape_ids, return_index=True)[1]
    revisions = np.bincount(roster.cohort_workload[first_of_shape], minlength=len(roster.workloads))
    lasting = np.array([each.kind not in INTERMITTENT_KINDS for each in roster.workloads], dtype=bool)
    rolling: Bools = (revisions > 1) & lasting
    return rolling


def _record_oom_kills(state: State, tables: Tables) -> None:
    kills = [
        (status.last_oom_at, each.in_force.memory_limit or 0.0, (*tables.snapshot.workload_of(pod.shape), each.name))
        for pod in tables.with_incidents
        for each, status in zip(pod.shape.containers, pod.states, strict=True)
        if status.last_oom_at
    ]
    kills.sort(key=lambda kill: (kill[0], -kill[1]))
    rows = state.history.find([key for _, _, key in kills])
    for row, (at, limit, _) in zip(rows.tolist(), kills, strict=True):
        if row != NO_ROW:
            record_oom_kill(state.history, row, at, limit)


def _other_kills(tables: Tables) -> Iterator[Sign]:
    """Which container made the kubelet evict a pod is not always said, so it counts for all that ran."""
    now = tables.snapshot.time
    for pod in tables.with_incidents:
        for each, status in zip(pod.shape.containers, pod.states, strict=True):
            evicted_at = pod.evicted_for_memory_at if each.role != "init" else None
            if evicted_at or status.last_killed_at:
                key = (*tables.snapshot.workload_of(pod.shape), each.name)
                if evicted_at:
                    yield Sign(key, "evicted", min(evicted_at, now), dict(pod.evicted_using).get(each.name, 0))
                if status.last_killed_at:
                    yield Sign(key, "killed", min(status.last_killed_at, now))

"""Joins samples to containers and nodes, and drops those that can't be true."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgauge.model.arrays import Bools, Floats, Ints, by_resource, floats, only, row_of, take
from fitgauge.model.measuring import largest_capacity, not_measured
from fitgauge.model.node import Node
from fitgauge.model.pod import Container, ContainerState, Pod
from fitgauge.model.pod_samples import PodSamples
from fitgauge.model.resources import DECLARED
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import NodeUsage, amounts_used

# Prometheus's own staleness bound, and several times the slowest usual resolution (60 s).
MAX_SAMPLE_AGE_SECONDS = 300.0
# A running container can use no CPU, but a working set of 0 is a runtime that does not measure.
_CAN_BE_ZERO = np.array([[resource.compressible] for resource in DECLARED.values()])
_UNMEASURED_NODE = NodeUsage(np.nan, None, None)


@dataclass(frozen=True, slots=True)
class ContainerSamples:
    amounts: Floats  # a row for each resource
    memory_rss: Floats
    throttled_ratio: Floats
    waiting: Floats  # a row for each resource: the share of the time in which some task waited for it. Read-only
    sampled_at: Floats  # a source repeats a sample until it has a new one
    rejected: int  # containers whose sample was stale or impossible

    @property
    def measured(self) -> Bools:
        return _any_known(self.amounts)


class Running(NamedTuple):
    """For each container of some pods."""

    pod: Ints
    records: list[Container]
    states: list[ContainerState]
    started_at: Floats


def join_container_usage(
    snapshot: Snapshot, pods: Sequence[Pod], running: Running, capacity: Floats, sandboxed: Bools
) -> ContainerSamples:
    samples = PodSamples.of({} if snapshot.stale else snapshot.usage.pods)
    pod_rows = _own_rows(pods, samples)[running.pod]
    at = samples.find(pod_rows, [each.name for each in running.records])
    started_at = running.started_at
    for row in np.flatnonzero(np.isnan(started_at)).tolist():
        if running.states[row].waiting_reason or running.states[row].last_termination:
            at[row] = -1  # it has stopped

    sampled_at, given = take(samples.timestamps, pod_rows), take(samples.amounts, at)
    largest = by_resource(lambda name: [largest_capacity(snapshot.nodes, name)])
    possible = _possible(given, np.where(np.isnan(capacity), largest, capacity), _fresh(sampled_at, snapshot.time))
    possible = only(possible, ~not_measured(row_of(given, "cpu"), row_of(given, "memory"), sandboxed))
    rejected = (np.isnan(possible) != np.isnan(given)).any(axis=0)
    amounts = only(possible, ~(sampled_at < started_at))  # an earlier sample is of the container's last life
    measured = _any_known(amounts)
    rss, throttled = take(samples.memory_rss, at), take(samples.throttled_ratio, at)
    waiting = None if samples.waiting is None else take(samples.waiting, at)
    return ContainerSamples(
        amounts,
        only(rss, ~np.isnan(row_of(amounts, "memory")) & (rss > 0) & ~(rss > row_of(capacity, "memory"))),
        _shares(throttled, measured),
        np.broadcast_to(np.nan, amounts.shape) if waiting is None else _shares(waiting, measured),
        only(sampled_at, measured),
        int(rejected.sum()),
    )


def _own_rows(pods: Sequence[Pod], samples: PodSamples) -> Ints:
    """-1 for a pod without a sample. A recreated pod keeps its name, and may be given its predecessor's."""
    rows = samples.rows_of((pod.namespace, pod.name) for pod in pods)
    rows[take(samples.timestamps, rows) < floats([pod.started_at or pod.created_at or 0.0 for pod in pods])] = -1
    if samples.uids:
        for at, (pod, row) in enumerate(zip(pods, rows.tolist(), strict=True)):
            uid = samples.uids[row]
            if uid and pod.uid and uid != pod.uid and pod.shape.workload.kind != "StaticPod":
                rows[at] = -1
    return rows


def join_node_usage(snapshot: Snapshot, nodes: Sequence[Node], capacity: Floats) -> Floats:
    by_node = {} if snapshot.stale else snapshot.usage.nodes
    samples = [by_node.get(node.name, _UNMEASURED_NODE) for node in nodes]
    fresh = _fresh(floats([sample.timestamp for sample in samples]), snapshot.time)
    return _possible(by_resource(lambda name: amounts_used(samples, name)), capacity, fresh)


def _fresh(sampled_at: Floats, now: float) -> Bools:
    return np.abs(now - sampled_at) <= MAX_SAMPLE_AGE_SECONDS


def _possible(amounts: Floats, capacity: Floats, fresh: Bools) -> Floats:
    positive = (amounts > 0) | ((amounts == 0) & _CAN_BE_ZERO)
    return only(amounts, fresh & positive & np.isfinite(amounts) & ~(amounts > capacity))


def _shares(shares: Floats, measured: Bools) -> Floats:
    return only(shares, measured & (shares >= 0) & (shares <= 1))


def _any_known(amounts: Floats) -> Bools:
    return np.asarray(~np.isnan(amounts).all(axis=0))

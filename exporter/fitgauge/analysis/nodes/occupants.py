"""The pods that each pool must hold: those that it has now, and those that it had in each hour of the history.

History counts a workload's replicas, and knows neither their sizes nor their pools. So today's pods stand for them:
twelve replicas of a workload that now has two in one pool and one in another are eight and four. A workload that has
no pod now is told by its template or its finished pods, and one that has neither is gone and holds nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.cost.platforms import node_platforms
from fitgauge.analysis.nodes.demand import Replicas, mean_usage
from fitgauge.analysis.nodes.hours import Hourly, expected_counts, is_successor, last_hours
from fitgauge.analysis.nodes.machines import Machine, admitted
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.sizing.recommendation import Recommendation
from fitgauge.analysis.tables import Tables
from fitgauge.history.layout import SLOT_BITS
from fitgauge.history.replicas import PastReplicas
from fitgauge.model.arrays import Bools, max_by, min_by
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod, PodShape
from fitgauge.model.workload import INTERMITTENT_KINDS, ON_EVERY_NODE, Workload, WorkloadContainer

ReadReplicas = Callable[[Sequence[WorkloadContainer]], PastReplicas]
_KEYS_AT_ONCE = 4096  # a copy of all the history took 60 MiB at 150,000 pods


class Occupants(NamedTuple):
    nodes: list[Node]  # less those whose pods are billed in their place
    cohorts: list[Replicas]  # those of Tables in pod order, and then the workloads that run only at other times
    daemons: Mapping[str, set[Placement]]  # by node
    start: int = 0  # of the first hour of each cohort's past
    hours: int = 0  # that history has, before the one in progress


class _Idle(NamedTuple):
    """A workload that has no pod on a node now."""

    shape: PodShape
    advice: tuple[Recommendation, ...]
    pods: list[Pod]  # finished or waiting


def occupants(tables: Tables, advice: Advice, read_replicas: ReadReplicas) -> Occupants:
    records, pods, by_pod = tables.nodes.records, tables.pods, node_platforms(tables)
    real = [not (node.virtual or billed) for node, billed in zip(records, by_pod, strict=True)]
    lasting = np.isnan(pods.deleted_at)
    on_real = np.array([*real, False], dtype=bool)[pods.node]
    staying = on_real & lasting
    counts, alive, placed = (
        np.bincount(pods.cohort[each], minlength=len(tables.shapes)).tolist() for each in (staying, lasting, on_real)
    )
    columns = tables.shapes, tables.cohort_placements, counts, advice.by_cohort, mean_usage(tables)
    cohorts = list(map(Replicas, *columns, _apart(tables, staying)))

    idle = _idle_workloads(tables, advice)
    by_key: dict[WorkloadContainer, list[int]] = defaultdict(list)
    order = tables.in_pod_order().tolist()
    for at in order:
        if tables.cohort_placements[at].kind not in ON_EVERY_NODE:
            by_key[_counted_by(tables.roster.cohort_workloads[at], tables.shapes[at])].append(at)
    stopped = [key for key, own in idle.items() if not _is_job(key.kind, own.shape)]
    first_read = read_replicas(stopped)
    ends = last_hours(first_read, stopped)

    def shared(
        key: WorkloadContainer, past: PastReplicas, row: int, parts: list[Replicas], weights: list[int], now: int
    ) -> list[Replicas]:
        """The last of `weights` is for the pods that need no node of ours."""
        shape = parts[0].shape
        is_job, is_new = _is_job(key.kind, shape), not is_successor(past, row, ends.get(key.namespace, ()))
        whole = expected_counts(past, row, shape, key.container, now, is_job=is_job, is_new=is_new)
        # Rounding the running sum keeps the total.
        up_to = -(-np.cumsum([0, *weights[:-1]])[:, None] * whole // sum(weights))
        slots = past.marks[row] & SLOT_BITS if is_job else None
        return [
            part._replace(past=Hourly.of(own, slots, part.replicas))
            for part, own in zip(parts, np.diff(up_to, axis=0), strict=True)
        ]

    for key, past, row in _with_past(list(by_key), read_replicas):
        positions = by_key[key]
        parts, now = [cohorts[at] for at in positions], sum(alive[at] for at in positions)
        # After a scale to zero, the pods that are ending are all that tells of it.
        weights = [(counts if now else placed)[at] for at in positions]
        total = now or sum(tables.replicas[at] for at in positions)
        weights.append(total - sum(weights))
        for at, part in zip(positions, shared(key, past, row, parts, weights, now), strict=True):
            cohorts[at] = part

    cohorts = [cohorts[at] for at in order]
    pools_of = _pools_of(list(idle.values()), records, real)
    for (key, past, row), pools in zip(_with_past(list(idle), read_replicas), pools_of, strict=True):
        if past.counts[row].any() and (ours := [pool for pool in pools if pool is not None]):
            parts = [Replicas(idle[key].shape, Placement(*key.workload, pool), 0, idle[key].advice) for pool in ours]
            cohorts += shared(key, past, row, parts, [pools[pool] for pool in (*ours, None)], 0)

    if read_replicas([]).start != first_read.start:  # a step began a new hour meanwhile, which moved the columns
        return occupants(tables, advice, read_replicas)
    nodes = [node for node, billed in zip(records, by_pod, strict=True) if not billed]
    hours = int(first_read.observed[:-1].sum())
    return Occupants(nodes, cohorts, _daemons_by_node(tables, staying), first_read.start, hours)


def _with_past(
    keys: list[WorkloadContainer], read_replicas: ReadReplicas
) -> Iterator[tuple[WorkloadContainer, PastReplicas, int]]:
    """Each key, with a copy of history and its row in that."""
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        some = keys[first : first + _KEYS_AT_ONCE]
        past = read_replicas(some)
        yield from ((key, past, row) for row, key in enumerate(some))


def _is_job(kind: str, shape: PodShape) -> bool:
    return shape.restart_policy != "Always" or (kind in INTERMITTENT_KINDS and kind != "Pod")


def _counted_by(workload: Workload, shape: PodShape) -> WorkloadContainer:
    """By its main container, since one workload can have pods of several sorts, such as a driver and its executors."""
    main = next((each.name for each in shape.containers if each.role == "app"), None)
    return WorkloadContainer(*workload, main or next((each.name for each in reversed(shape.containers)), ""))


def _apart(tables: Tables, staying: Bools) -> list[bool]:
    """For each cohort: whether it is of a service whose replicas are on more than one of the pool's nodes."""
    placement, node = tables.pods.placement[staying], tables.pods.node[staying].astype(np.float64)
    several = max_by(placement, node, len(tables.placements)) > min_by(placement, node, len(tables.placements))
    spread = {tables.placements[at] for at in np.flatnonzero(several).tolist()}
    cohorts = zip(tables.cohort_placements, tables.shapes, strict=True)
    return [each in spread and not _is_job(each.kind, shape) for each, shape in cohorts]


def _daemons_by_node(tables: Tables, staying: Bools) -> dict[str, set[Placement]]:
    pods, found = tables.pods, defaultdict(set)
    is_daemon = np.array([each.kind in ON_EVERY_NODE for each in tables.placements], dtype=bool)[pods.placement]
    for row in np.flatnonzero(is_daemon & staying).tolist():
        found[pods.records[row].node or ""].add(tables.placements[pods.placement[row]])
    return found


def _idle_workloads(tables: Tables, advice: Advice) -> dict[WorkloadContainer, _Idle]:
    pods: dict[WorkloadContainer, list[Pod]] = defaultdict(list)
    for pod in sorted([*tables.finished, *tables.waiting], key=lambda pod: pod.created_at or 0):
        pods[_counted_by(tables.snapshot.workload_of(pod.shape), pod.shape)].append(pod)
    found = {key: _Idle(own[-1].shape, (), own) for key, own in pods.items()}
    subjects, running = advice.subjects, set(tables.workloads)
    # Where a template says what the next pod will be, the earlier ones only tell where it will run.
    templates = {subjects.workloads[at]: at for at in range(len(tables.shapes), len(subjects.shapes))}
    found = {key: each for key, each in found.items() if key.workload not in running and key.workload not in templates}
    for workload, at in templates.items():
        key = _counted_by(workload, subjects.shapes[at])
        found[key] = _Idle(subjects.shapes[at], advice.by_shape[at], pods.get(key, []))
    return {key: each for key, each in found.items() if key.kind not in ON_EVERY_NODE}


def _pools_of(idle: list[_Idle], nodes: list[Node], real: list[bool]) -> Iterator[Counter[str | None]]:
    """Where each one's finished pods ran, or else the largest pool that would take it. None is no pool of ours."""
    rows = {node.name: row for row, node in enumerate(nodes)}
    pools, pool_of = np.unique([node.pool for node in nodes], return_inverse=True)
    allowed = admitted([Machine(node, frozenset()) for node in nodes], (each.shape.node_filter for each in idle))
    asked = {name for each in idle for name, _ in each.shape.scheduled.others} | {"cpu", "memory"}
    offered = {name: np.array([node.allocatable.get(name, 0.0) for node in nodes]) for name in asked}
    is_real = np.array(real, dtype=bool)
    for shape, _, pods in idle:
        takes = allowed[shape.node_filter] & is_real
        for name in ("cpu", "memory", *dict(shape.scheduled.others)):
            takes &= offered[name] >= shape.scheduled.of(name)
        cores = np.bincount(pool_of[takes], offered["cpu"][takes], len(pools))
        ran_on = [rows[pod.node] for pod in pods if pod.node in rows]
        # A template that has been given another pool since does not go back.
        found = Counter(nodes[at].pool if real[at] else None for at in ran_on if not real[at] or cores[pool_of[at]])
        if not found and cores.any() and not (shape.platform or any(pod.shape.platform for pod in pods)):
            found[str(pools[cores.argmax()])] = 1
        yield found

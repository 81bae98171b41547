"""A snapshot as columns, so that each analysis is a few array operations however large the cluster.

The tables hold the pods that occupy a node: bound and not finished. NaN is unknown.
A column of amounts has a row for each resource, in the order of RESOURCES.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.cohorts import Group, Placement, Roster, find_cohorts
from fitgauge.analysis.gpus import GpuTable, find_gpus
from fitgauge.analysis.usage import ContainerSamples, Running, join_container_usage, join_node_usage
from fitgauge.model.arrays import Bools, Floats, Ints, by_resource, floats, ints, min_by, numbered, row_of, take
from fitgauge.model.node import NO_POOL, Node
from fitgauge.model.pod import FINISHED_PHASES, Container, ContainerState, Pod, PodShape
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import Usage
from fitgauge.model.workload import Workload, WorkloadContainer


@dataclass(frozen=True, slots=True)
class NodeTable:
    records: list[Node]
    rows: dict[str | None, int]  # by name
    usage: Floats

    def used(self, resource: str) -> Floats:
        return row_of(self.usage, resource)


@dataclass(frozen=True, slots=True)
class PodTable:
    records: list[Pod]
    cohort: Ints  # in Tables.shapes
    node: Ints  # a row of NodeTable; -1 if the node is not known
    workload: Ints  # in Tables.workloads
    placement: Ints  # in Tables.placements
    created_at: Floats
    deleted_at: Floats
    charges: Floats  # as the scheduler counts
    specified: Floats  # by the spec alone, as the descheduler counts
    pod_level_requests: Floats

    def scheduled(self, resource: str) -> Floats:
        return row_of(self.charges, resource)


@dataclass(frozen=True, slots=True)
class ContainerTable:
    """A pod's rows are adjacent, in the order of its shape's containers."""

    records: list[Container]
    states: list[ContainerState]
    pod: Ints  # a row of PodTable
    spec: Ints  # in Roster.specs
    key: Ints  # in Tables.keys
    group: Ints  # in Tables.groups
    long_running: Bools  # not an ordinary init container
    requests: Floats  # these two are the amounts in force
    limits: Floats
    started_at: Floats
    usage: ContainerSamples

    def request(self, resource: str) -> Floats:
        return row_of(self.requests, resource)

    def limit(self, resource: str) -> Floats:
        return row_of(self.limits, resource)

    def used(self, resource: str) -> Floats:
        return row_of(self.usage.amounts, resource)


@dataclass(frozen=True, slots=True)
class Tables:
    """Positions in these lists hold for one tick only."""

    snapshot: Snapshot  # without its usage, which takes a tenth of the room as columns
    nodes: NodeTable
    pods: PodTable
    containers: ContainerTable
    workloads: list[Workload]
    placements: list[Placement]
    keys: list[WorkloadContainer]
    groups: list[Group]
    group_key: Ints  # for each group, its position in `keys`
    roster: Roster
    # A cohort is the pods of one shape in one pool. These four have an entry for each.
    shapes: list[PodShape]
    replicas: list[int]
    cohort_placements: list[Placement]
    cohort_keys: list[tuple[WorkloadContainer, ...]]
    one_offs: set[WorkloadContainer]  # those of `keys` whose name will not come again
    waiting: list[Pod]  # for a node
    finished: list[Pod]
    with_incidents: list[Pod]  # evicted, restarted or OOM-killed; finished pods included
    last_oom_at: dict[WorkloadContainer, float]
    gpus: GpuTable | None = None

    def in_pod_order(self) -> Ints:
        """The cohorts by their first pods, to break ties. Their own order depends on earlier ticks."""
        rows = np.arange(len(self.pods.cohort), dtype=np.float64)
        return np.argsort(min_by(self.pods.cohort, rows, len(self.shapes)))


def build_tables(snapshot: Snapshot, earlier: Tables | None = None) -> Tables:
    nodes = sorted(snapshot.nodes or (), key=lambda node: node.name)
    node_rows: dict[str | None, int] = {node.name: row for row, node in enumerate(nodes)}
    pools, node_pool = numbered([*(node.pool for node in nodes), NO_POOL])
    pods, waiting, finished = _split_by_phase(snapshot.pods)
    node = ints([node_rows.get(pod.node, -1) for pod in pods])
    known = (earlier.roster, earlier.snapshot) if earlier else (Roster([]), snapshot)
    roster, cohort = find_cohorts(snapshot, [pod.shape for pod in pods], pools, node_pool[node], *known)
    group_key = np.zeros(len(roster.groups), dtype=np.intp)
    group_key[roster.spec_group] = roster.spec_key

    container_pod, spec = _expand(roster.sizes, cohort)
    requests, limits = roster.spec_amounts.take(spec, axis=2)
    states = [state for pod in pods for state in pod.states]
    started_at = floats([state.started_at for state in states])
    capacity = by_resource(lambda name: [each.capacity.get(name) or None for each in nodes])
    running = Running(container_pod, [roster.specs[at] for at in spec.tolist()], states, started_at)
    sandboxed = np.array([bool(shape.runtime_class) for shape in roster.shapes], dtype=bool)[cohort[container_pod]]
    with_incidents = [pod for pod in snapshot.pods if pod.has_incidents]
    return Tables(
        replace(snapshot, usage=Usage()),
        NodeTable(nodes, node_rows, join_node_usage(snapshot, nodes, capacity)),
        PodTable(
            pods,
            cohort,
            node,
            roster.cohort_workload[cohort],
            roster.cohort_placement[cohort],
            floats([pod.created_at for pod in pods]),
            floats([pod.deleted_at for pod in pods]),
            *roster.pod_amounts.take(cohort, axis=2),
        ),
        ContainerTable(
            records=running.records,
            states=states,
            pod=container_pod,
            spec=spec,
            key=roster.spec_key[spec],
            group=roster.spec_group[spec],
            long_running=roster.long_running[spec],
            requests=requests,
            limits=limits,
            started_at=started_at,
            usage=join_container_usage(snapshot, pods, running, take(capacity, node[container_pod]), sandboxed),
        ),
        roster.workloads,
        roster.placements,
        roster.keys,
        roster.groups,
        group_key,
        roster,
        shapes=roster.shapes,
        replicas=np.bincount(cohort).tolist(),
        cohort_placements=roster.cohort_placements,
        cohort_keys=roster.cohort_keys,
        one_offs=roster.one_offs,
        waiting=waiting,
        finished=finished,
        with_incidents=with_incidents,
        last_oom_at=_last_oom_kills(snapshot, with_incidents),
        gpus=find_gpus(snapshot, nodes, roster.shapes, cohort, pods, running),
    )


def _split_by_phase(pods: Iterable[Pod]) -> tuple[list[Pod], list[Pod], list[Pod]]:
    placed: list[Pod] = []
    waiting: list[Pod] = []
    finished: list[Pod] = []
    for pod in pods:
        (finished if pod.phase in FINISHED_PHASES else placed if pod.node else waiting).append(pod)
    return placed, waiting, finished


def _expand(cohort_size: Ints, pod_cohort: Ints) -> tuple[Ints, Ints]:
    """For each container: its pod, and its position among the containers of all cohorts."""
    pod_size = cohort_size[pod_cohort]
    pod = np.repeat(np.arange(len(pod_cohort)), pod_size)
    within_pod = np.arange(len(pod)) - (np.cumsum(pod_size) - pod_size)[pod]
    return pod, (np.cumsum(cohort_size) - cohort_size)[pod_cohort][pod] + within_pod


def _last_oom_kills(snapshot: Snapshot, with_incidents: list[Pod]) -> dict[WorkloadContainer, float]:
    latest: dict[WorkloadContainer, float] = {}
    for pod in with_incidents:
        for container, state in zip(pod.shape.containers, pod.states, strict=True):
            if state.last_oom_at:
                key = WorkloadContainer(*snapshot.workload_of(pod.shape), container.name)
                latest[key] = max(state.last_oom_at, latest.get(key, 0.0))
    return latest

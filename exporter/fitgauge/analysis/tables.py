"""A snapshot as columns, so that each analysis is a few array operations however large the cluster.

The tables hold the pods that occupy a node: bound and not finished. NaN is unknown.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.usage import ContainerSamples, Running, join_container_usage, join_node_usage
from fitgauge.model.arrays import Bools, Floats, Ints, floats, ints, take
from fitgauge.model.node import NO_POOL, Node
from fitgauge.model.pod import ALLOW_OVERSIZE, FINISHED_PHASES, Container, ContainerState, Pod, PodShape, Role
from fitgauge.model.resources import RESOURCES
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import Usage
from fitgauge.model.workload import ONE_OFF_KINDS, Workload, WorkloadContainer


class Placement(NamedTuple):
    """A workload in one pool."""

    namespace: str
    kind: str
    name: str
    pool: str


class Group(NamedTuple):
    """A workload's container in one pool."""

    namespace: str
    kind: str
    name: str
    container: str
    pool: str
    role: Role


@dataclass(frozen=True, slots=True)
class NodeTable:
    records: list[Node]
    rows: dict[str | None, int]  # by name
    cpu_usage: Floats
    memory_usage: Floats


@dataclass(frozen=True, slots=True)
class PodTable:
    records: list[Pod]
    cohort: Ints  # in Tables.shapes
    node: Ints  # a row of NodeTable; -1 if the node is not known
    workload: Ints  # in Tables.workloads
    placement: Ints  # in Tables.placements
    cpu_scheduled: Floats
    memory_scheduled: Floats


@dataclass(frozen=True, slots=True)
class ContainerTable:
    """A pod's rows are adjacent, in the order of its shape's containers."""

    records: list[Container]
    states: list[ContainerState]
    pod: Ints  # a row of PodTable
    slot: Ints  # its position among the containers of all of Tables.shapes
    key: Ints  # in Tables.keys
    group: Ints  # in Tables.groups
    long_running: Bools  # not an ordinary init container
    cpu_request: Floats  # these four are the amounts in force
    cpu_limit: Floats
    memory_request: Floats
    memory_limit: Floats
    started_at: Floats
    usage: ContainerSamples

    def request(self, resource: str) -> Floats:
        return self.cpu_request if resource == "cpu" else self.memory_request

    def limit(self, resource: str) -> Floats:
        return self.cpu_limit if resource == "cpu" else self.memory_limit

    def used(self, resource: str) -> Floats:
        return self.usage.cpu if resource == "cpu" else self.usage.memory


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
    # A cohort is the pods of one shape in one pool. These four have an entry for each.
    shapes: list[PodShape]
    replicas: list[int]
    cohort_placements: list[Placement]
    cohort_keys: list[list[WorkloadContainer]]
    one_offs: set[WorkloadContainer]  # those of `keys` whose name will not come again
    waiting: list[Pod]  # for a node
    finished: list[Pod]
    troubled: list[Pod]  # evicted, restarted or OOM-killed; finished pods included
    last_oom_at: dict[WorkloadContainer, float]

    def oversize_allowed(self) -> set[Workload]:
        """The workloads that say they are idle by design."""
        return {self.snapshot.workload_of(s) for s in self.shapes if (ALLOW_OVERSIZE, "true") in s.annotations}


def build_tables(snapshot: Snapshot) -> Tables:
    nodes = sorted(snapshot.nodes or (), key=lambda node: node.name)
    node_rows: dict[str | None, int] = {node.name: row for row, node in enumerate(nodes)}
    pools = [node.pool for node in nodes] + [NO_POOL]
    pods, waiting, finished = _by_standing(snapshot.pods)
    pod_node = [node_rows.get(pod.node, -1) for pod in pods]

    # Replicas of one shape in one pool have the same labels and amounts, so those are worked out once.
    cohort_rows: dict[tuple[int, str], int] = {}
    pod_cohort = ints(
        [
            cohort_rows.setdefault((id(pod.shape), pools[node]), len(cohort_rows))
            for pod, node in zip(pods, pod_node, strict=True)
        ]
    )
    shapes = [pods[first].shape for first in np.unique(pod_cohort, return_index=True)[1].tolist()]
    workloads: dict[Workload, int] = {}
    placements: dict[Placement, int] = {}
    keys: dict[WorkloadContainer, int] = {}
    groups: dict[Group, int] = {}
    cohort_workload, cohort_placement, slot_group = [], [], []
    for shape, (_, pool) in zip(shapes, cohort_rows, strict=True):
        workload = snapshot.workload_of(shape)
        cohort_workload.append(workloads.setdefault(workload, len(workloads)))
        cohort_placement.append(placements.setdefault(Placement(*workload, pool), len(placements)))
        for container in shape.containers:
            slot_group.append(groups.setdefault(Group(*workload, container.name, pool, container.role), len(groups)))
    group_key = ints([keys.setdefault(WorkloadContainer._make(group[:4]), len(keys)) for group in groups])

    slots = [container for shape in shapes for container in shape.containers]
    container_pod, slot = _expand(ints([len(shape.containers) for shape in shapes]), pod_cohort)
    states = [state for pod in pods for state in pod.states]
    started_at = floats([state.started_at for state in states])
    group = ints(slot_group)[slot]
    node = ints(pod_node)
    cpu_capacity, memory_capacity = (floats([n.capacity.get(name) or None for n in nodes]) for name in RESOURCES)
    container_node = node[container_pod]
    running = Running(container_pod, [slots[each] for each in slot.tolist()], states, started_at)
    usage = join_container_usage(
        snapshot, pods, running, take(cpu_capacity, container_node), take(memory_capacity, container_node)
    )
    troubled = [pod for pod in snapshot.pods if pod.troubled]
    key_list, placement_list = list(keys), list(placements)
    slot_keys = iter([key_list[each] for each in group_key[ints(slot_group)].tolist()])
    cohort_keys = [list(islice(slot_keys, len(shape.containers))) for shape in shapes]
    ungrouped = (own for shape, own in zip(shapes, cohort_keys, strict=True) if not shape.group)
    return Tables(
        replace(snapshot, usage=Usage()),
        NodeTable(nodes, node_rows, *join_node_usage(snapshot, nodes, cpu_capacity, memory_capacity)),
        PodTable(
            pods,
            pod_cohort,
            node,
            ints(cohort_workload)[pod_cohort],
            ints(cohort_placement)[pod_cohort],
            floats([shape.scheduled.cpu for shape in shapes])[pod_cohort],
            floats([shape.scheduled.memory for shape in shapes])[pod_cohort],
        ),
        ContainerTable(
            records=running.records,
            states=states,
            pod=container_pod,
            slot=slot,
            key=group_key[group],
            group=group,
            long_running=np.array([container.role != "init" for container in slots], dtype=bool)[slot],
            cpu_request=floats([container.in_force.cpu_request for container in slots])[slot],
            cpu_limit=floats([container.in_force.cpu_limit for container in slots])[slot],
            memory_request=floats([container.in_force.memory_request for container in slots])[slot],
            memory_limit=floats([container.in_force.memory_limit for container in slots])[slot],
            started_at=started_at,
            usage=usage,
        ),
        list(workloads),
        placement_list,
        key_list,
        list(groups),
        group_key,
        shapes=shapes,
        replicas=np.bincount(pod_cohort).tolist(),
        cohort_placements=[placement_list[each] for each in cohort_placement],
        cohort_keys=cohort_keys,
        one_offs={key for own in ungrouped for key in own if key.kind in ONE_OFF_KINDS},
        waiting=waiting,
        finished=finished,
        troubled=troubled,
        last_oom_at=_last_oom_kills(snapshot, troubled),
    )


def _by_standing(pods: Iterable[Pod]) -> tuple[list[Pod], list[Pod], list[Pod]]:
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


def _last_oom_kills(snapshot: Snapshot, troubled: list[Pod]) -> dict[WorkloadContainer, float]:
    latest: dict[WorkloadContainer, float] = {}
    for pod in troubled:
        for container, state in zip(pod.shape.containers, pod.states, strict=True):
            if state.last_oom_at:
                key = WorkloadContainer(*snapshot.workload_of(pod.shape), container.name)
                latest[key] = max(state.last_oom_at, latest.get(key, 0.0))
    return latest

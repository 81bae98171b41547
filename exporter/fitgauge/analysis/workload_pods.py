"""One side of a comparison: what each workload's pods ask for and use."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cost.bill import Bill, work_out_bill
from fitgauge.analysis.sizing.subjects import labels_by_workload
from fitgauge.analysis.tables import Tables, build_tables
from fitgauge.analysis.teams import Teams, find_teams
from fitgauge.model.arrays import Floats, mean_by, strict_sum_by
from fitgauge.model.pod import Container, Labels
from fitgauge.model.resources import RESOURCES
from fitgauge.model.settings.prices import Price, PriceSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload


@dataclass
class Replicas:
    """A workload's pods in one pool, or in all."""

    replicas: int = 0
    charge: dict[str, float] = field(default_factory=lambda: dict.fromkeys(RESOURCES, 0.0))  # by resource
    containers: Counter[str] = field(default_factory=Counter)  # the replicas that have each
    billed: Floats = field(default_factory=lambda: np.zeros(2))  # cores and bytes: on Fargate, more than `charge`
    price: Price | None = None  # on the nodes that they have

    def each(self, resource: str) -> float:
        return self.charge[resource] / self.replicas


@dataclass
class WorkloadPods:
    whole: Replicas = field(default_factory=Replicas)
    pools: dict[str, Replicas] = field(default_factory=lambda: defaultdict(Replicas))
    # By container name: each of its forms, and how many replicas have that one.
    containers: dict[str, list[tuple[Container, int]]] = field(default_factory=lambda: defaultdict(list))
    usage: dict[tuple[str, str], float] = field(default_factory=dict)  # by container and resource: a replica's mean
    waiting: list[Container] = field(default_factory=list)  # of pods that have no node yet
    template: tuple[Container, ...] = ()  # of a CronJob, or a workload without pods

    def mean_request(self, container: str, resource: str) -> float:
        forms = self.containers.get(container, ())
        return sum((each.in_force.request(resource) or 0) * count for each, count in forms) / (self.whole.replicas or 1)


class Side(NamedTuple):
    workloads: dict[Workload, WorkloadPods]
    bill: Bill | None
    teams: Teams | None
    labels: dict[Workload, list[Labels]]


def side_of(snapshot: Snapshot, prices: PriceSettings | None, team_labels: Sequence[str]) -> Side:
    tables = build_tables(snapshot)
    workloads, bill = _by_workload(tables), work_out_bill(tables, prices)
    if bill:
        pods, size = tables.pods, len(tables.placements)
        billed = np.array([strict_sum_by(pods.placement, each, size) for each in bill.charges[:2]]).T
        for placement, price, own in zip(
            tables.placements, bill.mean_prices(pods.placement, size), billed, strict=True
        ):
            found = workloads[Workload(*placement[:3])]
            found.pools[placement.pool].price, found.pools[placement.pool].billed = price, own
            found.whole.billed += own
    return Side(workloads, bill, find_teams(tables, team_labels), labels_by_workload(tables))


def _by_workload(tables: Tables) -> dict[Workload, WorkloadPods]:
    snapshot = tables.snapshot
    found: dict[Workload, WorkloadPods] = defaultdict(WorkloadPods)
    for shape, placement, replicas in zip(tables.shapes, tables.cohort_placements, tables.replicas, strict=True):
        pods = found[Workload(*placement[:3])]
        for counted in (pods.whole, pods.pools[placement.pool]):
            counted.replicas += replicas
            counted.containers.update({each.name: replicas for each in shape.containers})
            for resource in RESOURCES:
                counted.charge[resource] += shape.scheduled.of(resource) * replicas
        for container in shape.containers:
            pods.containers[container.name].append((container, replicas))
    for resource in RESOURCES:
        means = mean_by(tables.containers.key, tables.containers.used(resource), len(tables.keys)).tolist()
        for each, mean in zip(tables.keys, means, strict=True):
            found[each.workload].usage[each.container, resource] = mean
    for pod in tables.waiting:
        found[snapshot.workload_of(pod.shape)].waiting += pod.shape.containers
    for controller in snapshot.controllers.values():
        if controller.shape:
            found[snapshot.workload_of(controller.shape)].template = controller.shape.containers
    return dict(found)

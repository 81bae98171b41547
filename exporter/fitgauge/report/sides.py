"""One side of a comparison: what each workload's pods ask for and use."""

from collections import defaultdict
from dataclasses import dataclass, field

from fitgauge.analysis.tables import build_tables
from fitgauge.model.arrays import mean_by
from fitgauge.model.pod import Container
from fitgauge.model.resources import RESOURCES
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload


@dataclass
class Presence:
    """A workload's pods in one pool, or in all."""

    replicas: int = 0
    charge: dict[str, float] = field(default_factory=lambda: dict.fromkeys(RESOURCES, 0.0))  # by resource

    def each(self, resource: str) -> float:
        return self.charge[resource] / self.replicas


@dataclass
class Standing:
    whole: Presence = field(default_factory=Presence)
    pools: dict[str, Presence] = field(default_factory=lambda: defaultdict(Presence))
    # By container name: each of its forms, and how many replicas have that one.
    containers: dict[str, list[tuple[Container, int]]] = field(default_factory=lambda: defaultdict(list))
    usage: dict[tuple[str, str], float] = field(default_factory=dict)  # by container and resource: a replica's mean
    waiting: list[Container] = field(default_factory=list)  # of pods that have no node yet

    def mean_request(self, container: str, resource: str) -> float:
        forms = self.containers.get(container, ())
        return sum((each.in_force.request(resource) or 0) * count for each, count in forms) / (self.whole.replicas or 1)


def standings(snapshot: Snapshot) -> dict[Workload, Standing]:
    tables = build_tables(snapshot)
    found: dict[Workload, Standing] = defaultdict(Standing)
    for shape, placement, replicas in zip(tables.shapes, tables.cohort_placements, tables.replicas, strict=True):
        standing = found[Workload(*placement[:3])]
        for presence in (standing.whole, standing.pools[placement.pool]):
            presence.replicas += replicas
            for resource in RESOURCES:
                presence.charge[resource] += shape.scheduled.of(resource) * replicas
        for container in shape.containers:
            standing.containers[container.name].append((container, replicas))
    for resource in RESOURCES:
        means = mean_by(tables.containers.key, tables.containers.used(resource), len(tables.keys)).tolist()
        for each, mean in zip(tables.keys, means, strict=True):
            found[each.workload].usage[each.container, resource] = mean
    for pod in tables.waiting:
        found[snapshot.workload_of(pod.shape)].waiting += pod.shape.containers
    return dict(found)

"""The pods of one shape in one pool. Their names and amounts are worked out once, and kept while such pods run.

Doing that in every tick took a quarter of a step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.model.arrays import Floats, floats
from fitgauge.model.pod import PodShape, Role
from fitgauge.model.record import Record
from fitgauge.model.resources import RESOURCES
from fitgauge.model.workload import Workload, WorkloadContainer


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


class Cohort(Record, frozen=True):
    shape: PodShape
    workload: Workload
    placement: Placement
    keys: tuple[WorkloadContainer, ...]  # this and the next: for each container
    groups: tuple[Group, ...]
    # Floats, packed so that all cohorts' become one array without a visit to each number.
    pod_amounts: bytes  # scheduled, specified, and the pod-level request
    container_amounts: bytes  # for each container: the request and the limit in force


# By the id of the shape, which the cohort holds, and the pool.
Cohorts = dict[tuple[int, str], Cohort]


def cohort_of(shape: PodShape, workload: Workload, pool: str, earlier: Cohort | None) -> Cohort:
    if earlier and earlier.workload == workload:
        return earlier
    in_force = [read for each in shape.containers for read in (each.in_force.request, each.in_force.limit)]
    of_pod = shape.scheduled.get, shape.specified.get, shape.pod_level.request
    return Cohort(
        shape,
        workload,
        Placement(*workload, pool),
        tuple([WorkloadContainer(*workload, each.name) for each in shape.containers]),
        tuple([Group(*workload, each.name, pool, each.role) for each in shape.containers]),
        floats([read(name) for read in of_pod for name in RESOURCES]).tobytes(),
        floats([read(name) for read in in_force for name in RESOURCES]).tobytes(),
    )


def unpacked(amounts: Sequence[bytes], fields: int) -> Floats:
    """Indexed by field, resource, and then cohort or container."""
    return np.frombuffer(b"".join(amounts)).reshape(-1, fields, len(RESOURCES)).transpose(1, 2, 0)

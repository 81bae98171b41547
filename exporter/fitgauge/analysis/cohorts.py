"""A cohort is the pods of one shape in one pool, and the roster lists the cohorts.

Replicas come and go far more often than cohorts do. So a cohort's names and amounts are kept while such pods run, and
the roster, with all that follows from it alone, until a cohort comes or goes. Working those out took a third of a step.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np

from fitgauge.model.arrays import Floats, Ints, floats, ints, numbered
from fitgauge.model.pod import PodShape, Role
from fitgauge.model.record import Record
from fitgauge.model.resources import RESOURCES
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import ONE_OFF_KINDS, Workload, WorkloadContainer

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")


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


class Roster:
    """Several ticks share it, so nothing in it may be changed. A spec is one container of one cohort."""

    def __init__(self, cohorts: list[Cohort]) -> None:
        self.cohorts = cohorts
        self.shapes = [each.shape for each in cohorts]
        self.cohort_workloads = [each.workload for each in cohorts]
        self.cohort_placements = [each.placement for each in cohorts]
        self.cohort_keys = [each.keys for each in cohorts]
        self.sizes = ints([len(each.keys) for each in cohorts])
        self.specs = [each for shape in self.shapes for each in shape.containers]
        self.workloads, self.cohort_workload = numbered(self.cohort_workloads)
        self.placements, self.cohort_placement = numbered(self.cohort_placements)
        self.keys, self.spec_key = numbered([key for each in cohorts for key in each.keys])
        self.groups, self.spec_group = numbered([group for each in cohorts for group in each.groups])
        self.long_running = np.array([each.role != "init" for each in self.specs], dtype=bool)
        self.pod_amounts = _unpacked([each.pod_amounts for each in cohorts], 3)
        self.spec_amounts = _unpacked([each.container_amounts for each in cohorts], 2)
        one_offs = (each for each in cohorts if each.workload.kind in ONE_OFF_KINDS and not each.shape.group)
        self.one_offs = {key for each in one_offs for key in each.keys}
        self.shape_ids = ints(list(map(id, self.shapes)))
        self.pools, self.cohort_pool = numbered([each.pool for each in self.cohort_placements])
        self.kept: dict[object, tuple[object, Any]] = {}


def kept_with_roster(
    work_out: Callable[Concatenate[Roster, _Rest], _Result],
) -> Callable[Concatenate[Roster, _Rest], _Result]:
    """For a function of nothing but its arguments. Its last result is shared, and must not be changed."""

    @wraps(work_out)
    def kept(roster: Roster, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> _Result:
        known = roster.kept.get(work_out)
        if known is None or known[0] != (args, kwargs):
            known = roster.kept[work_out] = (args, kwargs), work_out(roster, *args, **kwargs)
        return cast(_Result, known[1])

    return kept


def find_cohorts(
    snapshot: Snapshot, shapes: list[PodShape], pools: list[str], pod_pool: Ints, earlier: Roster, seen_in: Snapshot
) -> tuple[Roster, Ints]:
    """The roster, and each pod's cohort. `shapes` has each pod's, and `earlier` is the roster of `seen_in`."""
    # The earlier roster holds its shapes, so that their ids are not reused.
    codes = ints(list(map(id, shapes))) * len(pools) + pod_pool
    codes, first_pods, by_code = np.unique(codes, return_index=True, return_inverse=True)
    numbers = {pool: number for number, pool in enumerate(pools)}
    earlier_pool = ints([numbers.get(pool, -1) for pool in earlier.pools])[earlier.cohort_pool]
    earlier_codes = np.where(earlier_pool >= 0, earlier.shape_ids * len(pools) + earlier_pool, -1)
    order = np.argsort(earlier_codes)
    same_owners = (snapshot.owners, snapshot.controllers) == (seen_in.owners, seen_in.controllers)
    if np.array_equal(codes, earlier_codes[order]) and (
        same_owners or list(map(snapshot.workload_of, earlier.shapes)) == earlier.cohort_workloads
    ):
        return earlier, order[by_code]

    known, order = dict(zip(earlier_codes.tolist(), earlier.cohorts, strict=True)), np.argsort(first_pods)
    cohorts = [
        _cohort(shapes[pod], snapshot.workload_of(shapes[pod]), pools[code % len(pools)], known.get(code))
        for code, pod in zip(codes[order].tolist(), first_pods[order].tolist(), strict=True)
    ]
    return Roster(cohorts), np.argsort(order)[by_code]


def _cohort(shape: PodShape, workload: Workload, pool: str, earlier: Cohort | None) -> Cohort:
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


def _unpacked(amounts: Sequence[bytes], fields: int) -> Floats:
    """Indexed by field, resource, and then cohort or container."""
    return np.frombuffer(b"".join(amounts)).reshape(-1, fields, len(RESOURCES)).transpose(1, 2, 0)

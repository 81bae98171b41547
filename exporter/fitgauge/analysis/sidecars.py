"""What sidecars cost: by product, and as a share of each workload."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cohorts import Placement, Roster, kept_with_roster
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools, Floats, Ints, count_by, ints, only, optional, ratio, row_of, sum_by
from fitgauge.model.resources import RESOURCES


class SidecarUse(NamedTuple):
    namespace: str
    pool: str
    product: str


class SidecarShare(NamedTuple):
    """One product's containers in one workload's pods in one pool."""

    placement: Placement
    product: str
    containers: int
    request: dict[str, float | None]  # this and the next: by resource
    usage: dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Sidecars:
    uses: list[SidecarUse]
    containers: Floats  # this and the next two: for each of `uses`
    request: dict[str, Floats]  # by resource
    usage: dict[str, Floats]
    overhead: dict[tuple[str, str], Floats]  # by resource and basis: for each of Tables.workloads


def sum_sidecars(tables: Tables) -> Sidecars:
    containers = tables.containers
    uses, by_spec = _uses(tables.roster)
    is_sidecar = np.array([group.role == "sidecar" for group in tables.groups], dtype=bool)[containers.group]
    rows = np.flatnonzero(is_sidecar)
    use, size = by_spec[containers.spec[rows]], len(uses)
    overhead = {}
    for resource in RESOURCES:
        overhead[resource, "requests"] = _request_share(tables, is_sidecar, resource)
        overhead[resource, "usage"] = _usage_share(tables, is_sidecar, resource)
    return Sidecars(
        uses,
        np.bincount(use, minlength=size).astype(np.float64),
        {resource: sum_by(use, containers.request(resource)[rows], size) for resource in RESOURCES},
        {resource: sum_by(use, containers.used(resource)[rows], size) for resource in RESOURCES},
        overhead,
    )


@kept_with_roster
def _uses(roster: Roster) -> tuple[list[SidecarUse], Ints]:
    """With each spec's position among them, or -1."""
    positions: dict[tuple[str, ...], int] = {}
    by_spec = [
        positions.setdefault((placement.namespace, placement.pool, each.sidecar), len(positions))
        if each.sidecar
        else -1
        for shape, placement in zip(roster.shapes, roster.cohort_placements, strict=True)
        for each in shape.containers
    ]
    return [SidecarUse._make(position) for position in positions], ints(by_spec)


def sidecar_shares(tables: Tables) -> list[SidecarShare]:
    containers, positions = tables.containers, dict[tuple[Placement, str], int]()
    by_spec = [
        positions.setdefault((placement, each.sidecar), len(positions)) if each.sidecar else -1
        for shape, placement in zip(tables.shapes, tables.cohort_placements, strict=True)
        for each in shape.containers
    ]
    share, size = ints(by_spec)[containers.spec], len(positions)
    rows = np.flatnonzero(share >= 0)
    counts = np.bincount(share[rows], minlength=size).tolist()
    request, usage = (
        {resource: optional(sum_by(share[rows], read(resource)[rows], size)) for resource in RESOURCES}
        for read in (containers.request, containers.used)
    )
    return [
        SidecarShare(*key, counts[at], *({name: own[at] for name, own in each.items()} for each in (request, usage)))
        for key, at in positions.items()
    ]


def _request_share(tables: Tables, is_sidecar: Bools, resource: str) -> Floats:
    containers, pods = tables.containers, tables.pods
    requests = only(containers.request(resource), containers.long_running)
    whole = sum_by(containers.pod, requests, len(pods.records))
    # A pod-level request stands for all its containers together.
    pod_level = row_of(pods.pod_level_requests, resource)
    return _share(tables, only(requests, is_sidecar), np.where(np.isnan(pod_level), whole, pod_level))


def _usage_share(tables: Tables, is_sidecar: Bools, resource: str) -> Floats:
    containers, pod_count = tables.containers, len(tables.pods.records)
    usage = containers.used(resource)
    # A pod whose application is unmeasured would count as all sidecar.
    complete = count_by(containers.pod, containers.long_running & np.isnan(usage), pod_count) == 0
    usage = only(usage, containers.long_running & complete[containers.pod])
    return _share(tables, only(usage, is_sidecar), sum_by(containers.pod, usage, pod_count))


def _share(tables: Tables, by_sidecar: Floats, by_pod: Floats) -> Floats:
    workload, size = tables.pods.workload, len(tables.workloads)
    return ratio(sum_by(workload[tables.containers.pod], by_sidecar, size), sum_by(workload, by_pod, size))

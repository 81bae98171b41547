"""A pool's pods as things to pack."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.nodes.bin_packing import Item
from fitgauge.analysis.nodes.hours import Hourly
from fitgauge.analysis.sizing.recommendation import Recommendation
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Floats, mean_by, only
from fitgauge.model.charging import charge_with
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.pod import PodShape
from fitgauge.model.resources import COMPUTE, RESOURCES
from fitgauge.model.workload import ON_EVERY_NODE


class Replicas(NamedTuple):
    shape: PodShape
    placement: Placement
    replicas: int
    advice: tuple[Recommendation, ...] = ()
    # By resource and container: a replica's mean now, where it is measured.
    used: Mapping[str, Mapping[str, float]] = {}
    apart: bool = False  # its workload has replicas on more than one of the pool's nodes
    past: Hourly | None = None  # None if it always had as many as now


class Demand(NamedTuple):
    """A pool's pods, at one sizing."""

    resources: list[str]
    daemons: dict[Placement, Floats]
    items: list[tuple[Item, NodeFilter]]  # with the replicas of this moment, which may be none
    varying: list[tuple[int, Replicas]]  # the cohorts that have a past, each with its position in `items`


def mean_usage(tables: Tables) -> Iterator[dict[str, dict[str, float]]]:
    """`Replicas.used`, for each cohort."""
    containers, size = tables.containers, sum(len(shape.containers) for shape in tables.shapes)
    means = {
        resource: mean_by(containers.spec, only(containers.used(resource), containers.long_running), size).tolist()
        for resource in COMPUTE
    }
    start = 0
    for shape in tables.shapes:
        yield {
            resource: {each.name: own[at] for at, each in enumerate(shape.containers, start) if not math.isnan(own[at])}
            for resource, own in means.items()
        }
        start += len(shape.containers)


def demand_of(cohorts: list[Replicas], resources: list[str], *, advised: bool, or_used: bool = False) -> Demand:
    """With `or_used`, a container that has no advice and uses more than it requests counts with what it uses."""
    daemons: dict[Placement, Floats] = {}
    alike: dict[tuple[tuple[float, ...], tuple[Hashable, ...], NodeFilter, Placement | None], list[Replicas]] = {}
    for cohort in cohorts:
        size, shape = _size(cohort, resources, advised, or_used), cohort.shape
        if cohort.placement.kind in ON_EVERY_NODE:
            daemons[cohort.placement] = np.maximum(daemons.get(cohort.placement, 0), size)
        else:
            marks: tuple[Hashable, ...] = shape.host_ports
            if shape.one_per_node:
                marks += (cohort.placement,)
            spread = cohort.placement if shape.zone_spread else None
            alike.setdefault((size, marks, shape.node_filter, spread), []).append(cohort)
    items = [
        (Item(np.array(size), sum(each.replicas for each in own), marks, spread=spread is not None), node_filter)
        for (size, marks, node_filter, spread), own in alike.items()
    ]
    varying = [(at, each) for at, own in enumerate(alike.values()) for each in own if each.past]
    return Demand(resources, daemons, items, varying)


def _size(cohort: Replicas, resources: list[str], advised: bool, or_used: bool) -> tuple[float, ...]:
    size = [1.0 if name == "pods" else cohort.shape.scheduled.of(name) for name in resources]
    for index, resource in enumerate(resources):
        if not advised or resource not in RESOURCES:
            continue
        requests = {each.container.name: each.size(resource).request for each in cohort.advice}
        if requests := {name: request for name, request in requests.items() if request is not None}:
            size[index] = charge_with(cohort.shape, resource, requests)
        if or_used and (above := _above_requests(cohort, resource)).keys() - requests.keys():
            size[index] = max(size[index], charge_with(cohort.shape, resource, above | requests))
    return tuple(size)


def _above_requests(cohort: Replicas, resource: str) -> dict[str, float]:
    used = cohort.used.get(resource, {})
    requests = {each.name: each.in_force.request(resource) or 0 for each in cohort.shape.containers}
    return {name: amount for name, amount in used.items() if amount > requests[name]}

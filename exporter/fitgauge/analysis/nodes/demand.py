"""A pool's pods as things to pack."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.nodes.bin_packing import Item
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
    advice: tuple[Recommendation, ...]
    used: Mapping[str, Mapping[str, float]]  # by resource and container: a replica's mean now, where it is measured


class Demand(NamedTuple):
    """A pool's pods, at one sizing."""

    resources: list[str]
    daemons: dict[Placement, Floats]
    items: list[tuple[Item, NodeFilter]]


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
    counts: Counter[tuple[tuple[float, ...], tuple[Hashable, ...], NodeFilter, Placement | None]] = Counter()
    for cohort in cohorts:
        size, shape = _size(cohort, resources, advised, or_used), cohort.shape
        if cohort.placement.kind in ON_EVERY_NODE:
            daemons[cohort.placement] = np.maximum(daemons.get(cohort.placement, 0), size)
        else:
            marks: tuple[Hashable, ...] = shape.host_ports
            if shape.one_per_node:
                marks += (cohort.placement,)
            counts[size, marks, shape.node_filter, cohort.placement if shape.zone_spread else None] += cohort.replicas
    items = [
        (Item(np.array(size), count, marks, spread=spread is not None), node_filter)
        for (size, marks, node_filter, spread), count in counts.items()
    ]
    return Demand(resources, daemons, items)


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

"""The advice for each container of one pod, and what it would do to the pod's charge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.analysis.sizing.proposal import Size
from fitgauge.model.charging import charge_with, split_among_containers
from fitgauge.model.pod import Container, PodShape
from fitgauge.model.record import Record
from fitgauge.model.resources import AXIS, DECLARED, RESOURCES


class Recommendation(Record, frozen=True):
    """The tuples of sizes and amounts have an entry for each resource."""

    container: Container  # as it is now
    sizes: tuple[Size, ...]
    # What one replica's charge would fall and rise by. NaN where that is not known.
    frees: tuple[float, ...]
    takes: tuple[float, ...]
    preferences: Preferences
    guaranteed: bool
    has_advice: bool
    cautions: tuple[str, ...]  # on any resource
    confidence: int  # the lowest of any resource that has advice

    def size(self, resource: str) -> Size:
        return self.sizes[AXIS[resource]]

    @property
    def cpu(self) -> Size:
        return self.size("cpu")

    @property
    def memory(self) -> Size:
        return self.size("memory")


class Growth(NamedTuple):
    """One resource of one pod, if only the raises were applied, since a brake can hold the cuts back."""

    resource: str
    request: float
    request_before: float
    limit: float
    limit_before: float


def recommend(
    shape: PodShape, by_resource: Sequence[Sequence[Size]], preferences: Sequence[Preferences]
) -> tuple[Recommendation, ...]:
    effects = [_effects(shape, name, sizes) for name, sizes in zip(RESOURCES, by_resource, strict=True)]
    return tuple(
        Recommendation(
            container,
            sizes,
            tuple([frees[position] for frees, _ in effects]),
            tuple([takes[position] for _, takes in effects]),
            preferences[position],
            guaranteed=shape.qos_class == "Guaranteed",
            has_advice=any(size.request is not None for size in sizes),
            cautions=tuple(dict.fromkeys(caution.name for size in sizes for caution in size.caution_records)),
            confidence=min((size.confidence for size in sizes if size.request is not None), default=0),
        )
        for position, (container, sizes) in enumerate(
            zip(shape.containers, zip(*by_resource, strict=True), strict=True)
        )
    )


def is_raise(each: Recommendation, resource: str) -> bool:
    size, now = each.size(resource), each.container.in_force
    return (size.request or 0) > (now.request(resource) or 0) or (size.limit or 0) > (now.limit(resource) or 0)


def growth_of(shape: PodShape, advice: Sequence[Recommendation], *, rounded: bool = False) -> list[Growth]:
    """For the resources of which a container is raised."""

    def raised(resource: str, advised: float | None, now: float | None) -> float:
        if (advised or 0) <= (now or 0):
            return now or 0.0
        return DECLARED[resource].round_number(advised or 0) if rounded else advised or 0

    found = []
    for name in RESOURCES:
        if any(is_raise(each, name) for each in advice):
            now = {each.container.name: each.container.in_force for each in advice}
            sizes = {each.container.name: each.size(name) for each in advice}
            limits_before = {key: amounts.limit(name) or 0.0 for key, amounts in now.items()}
            requests = {key: raised(name, size.request, now[key].request(name)) for key, size in sizes.items()}
            limits = {key: raised(name, size.limit, limits_before[key]) for key, size in sizes.items()}
            charges = (charge_with(shape, name, amounts) for amounts in (requests, {}, limits, limits_before))
            found.append(Growth(name, *charges))
    return found


def _effects(shape: PodShape, resource: str, sizes: Sequence[Size]) -> list[list[float]]:
    """What the cuts alone would free and what the rises alone would take, as the scheduler charges."""
    current = {each.name: each.in_force.request(resource) or 0.0 for each in shape.containers}
    advised = {name: size.request for name, size in zip(current, sizes, strict=True) if size.request is not None}
    effects = []
    for pick in (min, max):
        requests = {name: pick(current[name], request) for name, request in advised.items()}
        moves = {name: abs(request - current[name]) for name, request in requests.items()}
        if any(moves.values()) and any(each.role == "init" for each in shape.containers):
            whole = abs(charge_with(shape, resource, requests) - charge_with(shape, resource, {}))
            moves = split_among_containers(shape, whole, moves)
        effects.append([moves.get(name, np.nan) for name in current])
    for position, size in enumerate(sizes):
        if size.request is None and size.caution_records:  # we would not cut it, so it is known to free nothing
            effects[0][position] = 0.0
    return effects

"""Sizing rules for init containers, most of which end before they can be measured."""

from collections.abc import Sequence

from msgspec.structs import replace

from fitgauge.analysis.sizing.proposal import Facts, PodFacts, Size
from fitgauge.model.injection import FOLLOWERS
from fitgauge.model.pod import Amounts, Container


def share_the_pods_cpu(size: Size, facts: Facts) -> Size:
    """The pod is charged for its largest init container, so a request up to the others' sum is free. Less CPU only
    slows it, which can't be said of memory."""
    running = facts.pod.running or {}
    advised = [each for each in running.values() if each.request is not None]
    if size.request is not None or not advised or facts.container.injected or facts.guaranteed:
        return size
    free = _free_for(facts.container, running, facts.pod)
    if not facts.request > 0 or free <= 0:
        return size
    size = Size(size.resource, facts.request, confidence=min(each.confidence for each in advised))
    return size.moved_to(free, "InitContainer") if free < facts.request else replace(size, reasons=("InitContainer",))


def follow_the_sidecar(sizes: Sequence[Size], pod: PodFacts) -> Sequence[Size]:
    names = [each.name if each.injected else "" for each in pod.shape.containers]
    followed = list(sizes)
    for position, name in enumerate(names):
        if FOLLOWERS.get(name) not in names:
            continue
        leader = names.index(FOLLOWERS[name])
        # Some releases of an injector size the two apart.
        if pod.shape.containers[position].spec in (pod.shape.containers[leader].spec, Amounts()):
            sidecar = sizes[leader]
            followed[position] = (
                sidecar if sidecar.withheld else replace(sidecar, reasons=("Proxy",), caution_records=(), bounds=())
            )
    return followed


def memory_blocks_the_saving(sizes: Sequence[Size], pod: PodFacts) -> Sequence[Size]:
    if pod.resource.name != "memory":
        return sizes
    pairs = list(zip(pod.shape.containers, sizes, strict=True))
    running = {each.name: size for each, size in pairs if each.role != "init"}
    cut = {c.name for c, size in pairs if size.request and size.request < (c.in_force.memory_request or 0)}
    blocking = {
        each.name
        for each, size in pairs
        if each.role == "init" and size.withheld == "TooLittleHistory"
        if (each.in_force.memory_request or 0) > _free_for(each, running, pod)
    }
    if not (cut and blocking):
        return sizes
    return [size.caution("InitContainerMemory") if each.name in cut | blocking else size for each, size in pairs]


def _free_for(init: Container, running: dict[str, Size], pod: PodFacts) -> float:
    """The most that it can request without raising the pod's charge. Native sidecars before it run beside it."""
    containers = pod.shape.containers
    later = [each for each in containers[containers.index(init) :] if each.role != "init"]
    requests = (running[each.name].request or each.in_force.request(pod.resource.name) or 0 for each in later)
    return pod.resource.round_up(sum(requests))

"""The order of the sizing rules. Each sees what the earlier ones proposed, and one that withholds is the last."""

from fitgauge.analysis.sizing import (
    cpu,
    cpu_limit,
    equal,
    evidence,
    fargate,
    general,
    heap,
    horizontal,
    init_containers,
    limit_ranges,
    memory,
    memory_limit,
    threads,
    vertical,
)
from fitgauge.analysis.sizing.proposal import Facts, PodFacts, PodRule, Rule, Size

# Whether there is anything to size.
_FIRST: tuple[Rule, ...] = (
    general.ignored,
    general.reserved_on_purpose,
    general.pod_level_resources,
    general.unlike_pods,
)
# The user's cap gives way to every reason not to cut, so those come after these.
_BOUNDS: tuple[Rule, ...] = (general.user_cap, general.user_floor, general.no_cut)

RULES: dict[str, tuple[Rule, ...]] = {
    "cpu": (
        *_FIRST,
        init_containers.share_the_pods_cpu,
        general.enough_history,
        horizontal.unknown_autoscaler,
        horizontal.follow_the_target,
        horizontal.fit_in_max_replicas,
        cpu.limit_must_rise,
        *_BOUNDS,
        cpu.throttled,
        evidence.waiting,
        evidence.earlier_cpu_level,
        evidence.start_up,
        fargate.cover_the_cpu_peak,
        limit_ranges.minimum,
        threads.follow_the_request,
        cpu_limit.rise,
        threads.ray_follows_the_limit,
        limit_ranges.cpu_ratio,
        cpu.within_limit,
        cpu.guaranteed,
        general.rollback,
        general.template_ahead,
        equal.request_follows_the_limit,
        limit_ranges.maximum,
        vertical.vertical_autoscaler,
        cpu.never_under_load,
        cpu.peak_over_request,
    ),
    "memory": (
        *_FIRST,
        general.enough_history,
        horizontal.follow_the_target,
        horizontal.request_keeps_replicas_up,
        general.peak,
        memory.page_cache,
        memory.heap_follows_an_amount,
        *_BOUNDS,
        memory.oom_killed,
        evidence.killed,
        evidence.waiting,
        evidence.earlier_memory_peak,
        memory.leak,
        memory.initial_heap,
        heap.follows_the_node,
        fargate.leave_room_for_memory,
        limit_ranges.minimum,
        memory_limit.stay_or_rise,
        memory_limit.fall,
        limit_ranges.maximum,
        limit_ranges.memory_ratio,
        memory_limit.guaranteed,
        general.rollback,
        general.template_ahead,
        equal.request_follows_the_limit,
        memory_limit.heap_over_limit,
        vertical.vertical_autoscaler,
        cpu.never_under_load,
        heap.over_request,
    ),
}
_FOR_ANY_RESOURCE: tuple[Rule, ...] = (*_FIRST, general.enough_history, general.peak, general.no_cut, general.rollback)

# These run once every container has a proposal. `platforms.py` follows, and then `room.py` for the whole cluster.
POD_RULES: tuple[PodRule, ...] = (
    init_containers.follow_the_sidecar,
    init_containers.memory_blocks_the_saving,
    limit_ranges.whole_pod,
)


def size_pod(pod: PodFacts) -> tuple[Size, ...]:
    """A size for each of the pod's containers."""
    containers = pod.shape.containers
    running = {c.name: _size_container(Facts(pod, at)) for at, c in enumerate(containers) if c.role != "init"}
    sizes = tuple(
        running.get(container.name) or _size_container(Facts(pod._replace(running=running), position))
        for position, container in enumerate(containers)
    )
    for rule in POD_RULES:
        sizes = tuple(rule(sizes, pod))
    return sizes


def _size_container(facts: Facts) -> Size:
    size = Size(facts.resource.name, facts.needed, confidence=facts.confidence)
    for rule in RULES.get(facts.resource.name, _FOR_ANY_RESOURCE):
        size = rule(size, facts)
        if size.withheld:
            break
    return size

"""What a runtime's heap needs of the memory request and limit.

These read no history, so they can be asked about a heap that only Git has yet. An amount that is not set is 0.
"""

from collections.abc import Iterator

from fitgauge.analysis.sizing.cautions import Caution
from fitgauge.analysis.sizing.dead_band import is_worth_cutting
from fitgauge.analysis.sizing.proposal import Bound, Facts, Side, Size
from fitgauge.model.resources import MEMORY, MI
from fitgauge.model.runtime import Runtime

_BESIDE_THE_HEAP = 0.1
# For a runtime's stacks, code and buffers: the larger of a share of the heap and an amount.
_HEAP_ROOM, _LEAST_HEAP_ROOM = 0.25, 256 * MI
_SMALL_MACHINE = 256 * MI  # under about this, a JVM goes by MinRAMPercentage instead


def follows_the_node(size: Size, facts: Facts) -> Size:
    """The sizing rule for Strimzi without a limit, where any memory request turns a share of the node into heap."""
    if facts.limit or not facts.runtime.follows_node:
        return size
    return size.held_at(facts.request, "HeapFollowsNode") if facts.request else size.withhold("FirstRequest")


def over_request(size: Size, facts: Facts) -> Size:
    """The sizing rule for a cut to what was used, where the runtime is allowed more. It moves nothing."""
    advised, limit = size.request or 0, size.limit or facts.limit
    if not size.sets_request or not is_worth_cutting(facts.resource, facts.request, advised):
        return size
    for runtime in facts.runtimes:
        heap, share = largest(runtime, limit), runtime.heap_share or 0
        if heap > advised:
            size = size.caution("HeapOverRequest", heap=heap, share=0 if heap == runtime.max_heap else share)
        elif share and not limit:
            size = size.caution("HeapOverRequest", share_of_node=share)
        elif not heap and runtime.name == "jvm" and runtime.follows_limit and not at_start(runtime):
            size = size.caution("HeapOverRequest", limit=limit)  # its image chooses the share
        if (runtime.cache or 0) > advised:
            size = size.caution("CacheOverRequest", cache=runtime.cache or 0)
    return size


def largest(runtime: Runtime, limit: float) -> float:
    """What its heap may grow to under this limit; 0 where its settings don't tell."""
    by_share = (runtime.heap_share or 0) * limit if limit >= _SMALL_MACHINE else 0
    return max(runtime.max_heap or 0, by_share and max(by_share, runtime.initial_heap or 0))


def at_start(runtime: Runtime) -> float:
    return max(runtime.initial_heap or 0, runtime.claimed or 0)


def at_most(runtime: Runtime) -> float:
    return max(runtime.max_heap or 0, runtime.claimed or 0, runtime.cache or 0)


def least_request(runtime: Runtime, request: float) -> float:
    """A cut also leaves room for what is outside the heap. That alone is no reason for a raise."""
    with_room = MEMORY.round_up(MEMORY.round_up(at_start(runtime)) * (1 + _BESIDE_THE_HEAP))
    return max(MEMORY.round_up(runtime.initial_heap or 0), min(with_room, request))


def least_limit(heap: float) -> float:
    return MEMORY.round_up(heap + max(heap * _HEAP_ROOM, _LEAST_HEAP_ROOM)) if heap else 0


def lowest_cut(runtime: Runtime, side: Side, now: float) -> tuple[float, float | None]:
    """How far the advice lets an amount fall, and the heap that decides it. None is one that follows the amount."""
    if side == "requests":
        return (now, None) if runtime.follows_request else (least_request(runtime, now), at_start(runtime))
    return (now, None) if runtime.follows_limit else (least_limit(at_most(runtime)), at_most(runtime))


def bounds(runtime: Runtime, running: Runtime, request: float, limit: float) -> Iterator[Bound]:
    """For the next pod's `runtime`. The other three are what runs now."""
    if taken := at_start(runtime):
        # A request that is cut along with its heap need only cover that.
        least = least_request(runtime, 0 if taken < at_start(running) else request)
        yield Bound("floor", "requests", least, Caution("InitialHeap", "memory", {"heap": taken}))
    if heap := runtime.max_heap:
        # GOMEMLIMIT covers nearly all of the process, and is often set to the limit itself. Others need some room.
        least = heap if runtime.name == "go" and 0 < limit <= heap else heap + 1
        is_raised = heap > (running.max_heap or 0)
        caution = Caution("DeclaredHeap", "memory", {"heap": heap})
        yield Bound("floor", "limits", least, caution, level="error" if is_raised else None)
    if cache := runtime.cache:
        caution = Caution("DeclaredCache", "memory", {"cache": cache})
        yield Bound("floor", "limits", cache + 1, caution, level="error" if cache > (running.cache or 0) else None)
    if runtime.follows_limit:
        yield Bound("no cut", "limits", 0, Caution("HeapFollowsLimit", "memory", {}), level="warning")

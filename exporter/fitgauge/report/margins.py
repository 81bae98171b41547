"""What tells whether a change is safe: peaks, the heap, kills and the limit, as lines on a chart and in words."""

from collections import Counter
from collections.abc import Iterator

from fitgauge.analysis.records import ContainerRecord, ResourceRecord
from fitgauge.analysis.sizing import heap
from fitgauge.analysis.sizing.cautions import day_of
from fitgauge.engine.timelines import Kill, Timeline
from fitgauge.history.layout import DAY, HOUR, LOOK_BACK_SECONDS
from fitgauge.model.resources import DECLARED, Resource
from fitgauge.model.runtime import Runtime
from fitgauge.report.detail_model import Level
from fitgauge.report.units import show

_KILLS = {
    "oom_killed": "OOM kill",
    "child_killed": "OOM kill of a child process",
    "killed": "Exit code 137, which may be an OOM kill",
    "evicted": "Eviction",
}


def kill_in_words(kill: Kill) -> str:
    return _KILLS[kill.kind] + ("" if kill.is_exact else " (in this hour)")


def levels(record: ContainerRecord, resource: str) -> list[Level]:
    own, found = record.resources[resource], []
    if (old := own.earlier_peak) and old.amount > (_recent_peak(own) or 0):
        found.append(Level("peak", f"{day_of(old.at)} peak", old.amount))
    if resource != "memory" or not (runtime := record.container.runtime):
        return found
    now, after = (heap.largest(runtime, limit) for limit in _limits(record))
    if most := now or runtime.cache:
        found.append(Level("heap", "max heap" if now else "max cache", most))
    if after and after != now:
        found.append(Level("heap-after", "new max heap", after))
    if (start := heap.at_start(runtime)) and start != now:
        found.append(Level("heap-start", "initial heap" if start == runtime.initial_heap else "set size", start))
    return found


def facts(
    record: ContainerRecord, resource: str, timeline: Timeline | None, *, sees_kills: bool
) -> list[tuple[str, str]]:
    found = list(_peaks(record, DECLARED[resource], timeline))
    if resource == "memory":
        runtime = record.container.runtime or Runtime()
        if words := " ".join(_heap(runtime, *_limits(record))):
            found.append(("Heap", words))
        if runtime.cache:
            found.append(("Cache", f"It may grow to {_bytes(runtime.cache)}."))
        unseen = "None was seen." if sees_kills else "Unknown: none was seen, but this Prometheus does not record them."
        kills = _kills(timeline.kills) if timeline else ""
        found.append(("Kills", kills or (unseen if record.history_seconds else "Unknown: there is no history.")))
    return [*found, ("Limit", _limit(record, DECLARED[resource]))]


def _bytes(amount: float) -> str:
    return show(amount, "bytes")


def _amount(amount: float, resource: Resource) -> str:
    return show(amount, resource.unit) + " cores" * (resource.unit == "cores" and amount > 1)


def _recent_peak(own: ResourceRecord) -> float | None:
    return own.busiest_hour or own.peak


def _limits(record: ContainerRecord) -> tuple[float, float]:
    """Of memory, now and after the change. No brake holds a limit back."""
    own, now = record.resources["memory"], record.container.in_force.memory_limit or 0
    if record.preferences.oversize_allowed:
        return now, now
    return now, 0 if own.advice.removes_limit else own.planned.limit or now


def _peaks(record: ContainerRecord, resource: Resource, timeline: Timeline | None) -> Iterator[tuple[str, str]]:
    own = record.resources[resource.name]
    peak = _recent_peak(own)
    if peak and record.history_seconds:
        words = _amount(peak, resource) + (" for an hour" if own.busiest_hour else "")
        start, usage = (timeline.start, timeline.usage[resource.name]) if timeline else (0, [])
        low, high = peak * (1 - 1e-4), peak * (1 + 1e-4)
        if hours := [hour for hour, amount in enumerate(usage) if amount and low < amount < high]:
            words += f", {'last ' * (len(hours) > 1)}on {day_of(start + hours[-1] * HOUR)}"
        if own.busiest_hour and own.peak and own.peak > peak * 1.1:
            words += f"; {_amount(own.peak, resource)} for five minutes"
        yield f"Peak in {show(record.history_seconds, 'seconds')}", f"{words}."
    if old := own.earlier_peak:
        held = " for four hours" if resource.compressible else ""
        title = f"Peak 14 to {LOOK_BACK_SECONDS // DAY} d ago"
        yield title, f"{_amount(old.amount, resource)}{held}, on {day_of(old.at)}."


def _heap(runtime: Runtime, limit: float, new_limit: float) -> Iterator[str]:
    now, after = heap.largest(runtime, limit), heap.largest(runtime, new_limit)
    share = f"{(runtime.heap_share or 0) * 100:.3g}%"
    if now and now == runtime.max_heap:
        yield f"It may grow to {_bytes(now)}."
    elif now:
        later = _bytes(after) if after else f"{share} of its node's memory"
        when = "before and after the change" if after == now else f"now, and {later} after the change"
        yield f"It may grow to {share} of the limit: {_bytes(now)} {when}."
    elif runtime.heap_share and not limit:
        yield f"Without a limit it may grow to {share} of its node's memory."
    elif runtime.follows_request:
        yield "Its runtime takes its size from the request."
    elif runtime.follows_limit:
        source = "the limit" if limit else "its node's memory"
        yield f"Its runtime takes its maximum from {source}, by a share that the pod does not state."
    if runtime.initial_heap:
        yield f"It starts at {_bytes(runtime.initial_heap)}{' now' * (new_limit != limit and runtime.follows_limit)}."
    if (runtime.claimed or 0) > (runtime.initial_heap or 0):
        yield f"A setting gives it {_bytes(runtime.claimed or 0)}, which it may take at once."
    if runtime.unreadable:
        yield "Some of its settings are in a ConfigMap, a Secret or a file, and are not known."


def _kills(kills: list[Kill]) -> str:
    """History keeps only some of many, so there is no count."""
    counts, last = Counter(each.kind for each in kills), {each.kind: each.at for each in kills}
    said = [f"{_KILLS[kind]}, {'last ' * (counts[kind] > 1)}on {day_of(at)}." for kind, at in last.items()]
    return " ".join(said)


def _limit(record: ContainerRecord, resource: Resource) -> str:
    limit, peak = record.container.in_force.limit(resource.name), record.resources[resource.name].peak
    if not limit:
        return "None, so it may use what its node has spare."
    room = f", {show(limit / peak, 'ratio')} the peak" if peak and record.history_seconds else ""
    return f"{resource.format(limit)} now{room}. Over that it is {'throttled' if resource.compressible else 'killed'}."

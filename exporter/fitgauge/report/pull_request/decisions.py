"""What only a person can settle. Each kind is one sentence, however many containers it is true of."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fitgauge.analysis.nodes.what_if import Layout
from fitgauge.analysis.sizing.dead_band import is_worth_cutting
from fitgauge.gitops.asking import Running
from fitgauge.gitops.editing import Outcome
from fitgauge.gitops.pins import MARK
from fitgauge.history.patterns import IDLE_CORES
from fitgauge.manifests.containers import Field, Values
from fitgauge.model.resources import MEMORY
from fitgauge.model.wording import counted, some
from fitgauge.report.explain import sentence, what_was_seen
from fitgauge.report.pull_request.totals import Totals
from fitgauge.report.units import in_words, show

_NAMED = 3
_NO_AMOUNT = ("ChildKilled", "Killed", "Evicted", "WaitsForCpu", "WaitsForMemory")
_MEMORY = Field("requests", "memory"), Field("limits", "memory")


def workload_name(running: Running) -> str:
    key = running.record.key
    return f"{key.namespace}/{key.name}" + (f" in {running.cluster}" if running.cluster else "")


def decisions(outcome: Outcome, layouts: Mapping[str, Layout], unread: Sequence[str]) -> Iterator[str]:
    """The most pressing first."""
    if short := [each for each in outcome.left_out if each.needs_more]:
        short.sort(key=lambda each: not _was_killed(each.running))
        why = sentence(short[0].reason[:300]) if len(short) == 1 else "Left out has the reasons."
        yield f"Needs more, and is not raised: {_names((each.running for each in short), with_kills=True)}. {why}"
    if throttled := [each for each in outcome.here if _keeps_a_low_cpu_limit(each)]:
        yield f"Held back by a CPU limit that is not raised here: {_names(throttled)}. Raise or remove it yourself."
    if doubtful := list(_may_need_more(outcome.here)):
        yield f"May need more than it requests, by an amount that is not known: {some(doubtful, '; ', _NAMED)}."
    if standbys := outcome.standbys:
        cores = in_words(sum(each.record.container.in_force.cpu_request or 0 for each in standbys), "cores")
        asked, cores = ("Are these standbys?", f"{cores} in all") if standbys[1:] else ("Is this a standby?", cores)
        yield (
            f"{asked} {_names(standbys)} stayed under {show(IDLE_CORES, 'cores')} on a request of {cores}, so nothing "
            f"is cut. For a standby, put `{MARK}` above its resources on your main branch, or give it both `minCpu` "
            "and `minMemory` in the config's `advice.rules`. Otherwise give it `standby: false` there."
        )
    if places := [place for each in outcome.edited for place in each.comments.values()]:
        lines = some((f"{outcome.tree.shown(each.file)}:{each.line}" for each in places), most=_NAMED)
        yield f"Does a comment still hold, at {lines}? To keep that value, add `{MARK}` there on your main branch."
    if blockers := [reason for each in outcome.edited for reason in each.rollout_blockers]:
        yield f"A merge alone may not reach the pods: {some(blockers, '; ', _NAMED)}."
    if unread:
        yield f"Could not be read, so what it deploys is not changed: {some(unread, most=_NAMED)}."
    if by_hand := [each.running for each in outcome.left_out if each.values and not each.needs_more]:
        yield f"Could be cut, but not by an edit: {_names(by_hand)}. Left out has the reasons."
    yield from _lower_limits(outcome, layouts)


def _lower_limits(outcome: Outcome, layouts: Mapping[str, Layout]) -> Iterator[str]:
    """A request that must equal its limit falls only with it."""
    waiting: list[tuple[Running, Values]] = []
    for each in outcome.here:
        lowest, now = each.record.advice("memory").lowest_limit, each.record.container.in_force.memory_request or 0
        is_tied = each.record.guaranteed or each.record.advice("memory").equals_limit
        could_fall = is_tied and lowest and is_worth_cutting(MEMORY, now, lowest)
        if lowest and could_fall and outcome.may_lower(each, _MEMORY):
            waiting.append((each, dict.fromkeys(_MEMORY, MEMORY.round_number(lowest))))
    totals = Totals(layouts, waiting)
    if totals.more.memory:
        worth = f", worth {totals.in_money(totals.more.money)}," if totals.more.money else ""
        yield (
            f"`advice.lowerLimits` would free {show(-totals.more.memory, 'bytes')} more{worth} in "
            f"{counted(totals.pods, 'pod')} whose requests equal their limits: {_names(each for each, _ in waiting)}. "
            "Set it if you know what runs there: their limits would fall to twice the peak."
        )


def _keeps_a_low_cpu_limit(running: Running) -> bool:
    advice = running.record.advice("cpu")
    return advice.limit_must_rise and (advice.limit or 0) <= (running.record.container.in_force.cpu_limit or 0)


def _may_need_more(found: Iterable[Running]) -> Iterator[str]:
    """What was seen does not tell how much."""
    for each in found:
        if seen := [words for name, words in what_was_seen(each.record).items() if name in _NO_AMOUNT]:
            yield f"{workload_name(each)} ({', '.join(seen)})"


def _was_killed(running: Running) -> bool:
    return "OomKilled" in running.record.cautions or "OomKilled" in running.record.findings


def _names(found: Iterable[Running], *, with_kills: bool = False) -> str:
    names = (workload_name(each) + " (OOM-killed)" * (with_kills and _was_killed(each)) for each in found)
    return some(names, most=_NAMED)

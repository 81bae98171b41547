"""What Prometheus tells of one namespace in one span of time, besides usage: endings, waiting, requests and limits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from fitgauge.history.layout import Floats, Key
from fitgauge.history.ledger import Incident, IncidentKind
from fitgauge.history.replay import Since
from fitgauge.history.signs import WAITING, Kind, Sign
from fitgauge.model.pod import Pod
from fitgauge.model.workload import INTERMITTENT_KINDS
from fitgauge.sources.prometheus import evidence_series as series
from fitgauge.sources.prometheus.day import Day, Told, Workloads, key_of
from fitgauge.sources.prometheus.endings import Cause, Ending, find_endings
from fitgauge.sources.prometheus.evidence_series import Term
from fitgauge.sources.prometheus.glance import Glance, Subject, subject_of
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.past_amounts import PastAmounts
from fitgauge.sources.prometheus.past_ledger import PastLedger, amounts_in
from fitgauge.sources.prometheus.rows import TAG, Rows
from fitgauge.sources.prometheus.span import Span

_INCIDENTS: dict[Cause, IncidentKind] = {
    "oom_killed": "OOM kills",
    "evicted": "evictions",
    "killed": "restarts",
    "restart": "restarts",
}
_WAITING_TAGS = {each.tag for each in series.WAITING.values()}
_MOST_WAITING = 1.05  # of the time; over 1, since `rate` extrapolates


class Evidence(NamedTuple):
    signs: list[Sign]
    amounts: dict[Key, list[Since]]
    incidents: list[tuple[Key, Incident]]


async def read_evidence(
    span: Span,
    glances: Sequence[Glance],
    naming: Naming,
    ledger: PastLedger,
    lives: Rows,
    workloads: Workloads,
    *,
    look_ahead: bool,
) -> Evidence:
    """`lives` have the span's memory."""
    amounts = PastAmounts(ledger)
    found = Evidence(await _waiting(span, naming, workloads), amounts.found, [])
    for glance in glances:
        day = Day(glance, naming, workloads, lives, span.start)
        troubled = [each for each in glance.with_endings if workloads.get(each.pod)]
        if troubled and not day.was_watched:
            day.was_watched = await day.span.others_had(series.AMOUNTS, 0)
        terms = [*series.AMOUNTS, *series.ENDINGS]
        rows = await day.by_slot(troubled, terms, look_ahead=look_ahead or day.span.end < span.end)
        for subject, own in _with_the_pods(rows, naming, workloads):
            if key := day.key(subject):
                _add_endings(found, day, key, subject, own, in_ledger=ledger.follows(key))
        await amounts.add(day, found.incidents)
    return found


async def _waiting(span: Span, naming: Naming, workloads: Workloads) -> list[Sign]:
    """As a share of the hour, and for a job of the time that it ran, which is what `deriv` gives."""

    def terms(function: str) -> list[Term]:
        return [term.asked_as(f"{function}({{}}) > {WAITING[name]}") for name, term in series.WAITING.items()]

    jobs = {pod for pod, workload in workloads.items() if workload and workload.kind in INTERMITTENT_KINDS}
    of_all = await span.by_hour(terms("rate"))
    of_jobs = await span.by_hour(terms("deriv"), jobs, workloads)
    return [
        Sign(key, cast(Kind, each.name(TAG)), at - 1, min(share, 1))
        for each in (*of_all, *(each for each in of_jobs if each.name("pod") in jobs))
        if each.name(TAG) in _WAITING_TAGS and (key := key_of(subject_of(each), naming, workloads))
        for at, share in each.values
        if 0 < share <= _MOST_WAITING
    ]


def _add_endings(
    found: Evidence, day: Day, key: Key, subject: Subject, rows: dict[str, Floats], *, in_ledger: bool
) -> None:
    pod = day.naming.with_incidents.get(subject.pod)
    pod = pod if pod and subject.uid in ("", pod.uid) else None
    in_use = day.in_use.get(subject[:2], day.never)
    for told in find_endings(rows, day.span.start, in_use, was_watched=day.was_watched):
        if not (ending := _as_the_pod_has_it(told, pod, subject.container) if pod else told):
            continue
        # An in-place resize may have followed in the same slot.
        amounts = amounts_in(rows, ending.column - 1) or amounts_in(rows, ending.column)
        if ending.cause != "restart":
            limit = (amounts and ending.cause == "oom_killed" and ending.is_dated and amounts.memory_limit) or 0
            found.signs.append(Sign(key, ending.cause, ending.at, limit))
        if amounts and ending.is_dated and ending.cause in _INCIDENTS and in_ledger:
            uid = pod.uid if pod else subject.uid or subject.pod
            found.incidents.append((key, Incident(_INCIDENTS[ending.cause], ending.at, uid, amounts)))


def _as_the_pod_has_it(ending: Ending, pod: Pod, container: str) -> Ending | None:
    """A pod that is still there knows the time of its last ending, and why it was evicted."""
    if ending.cause == "evicted":
        if pod.evicted_at is None:
            return ending
        return ending._replace(at=pod.evicted_at, is_dated=True) if pod.evicted_for_memory_at else None
    states = {each.name: state for each, state in zip(pod.shape.containers, pod.states, strict=True)}
    last = states[container].last_termination if container in states else None
    if ending.cause == "child_killed" or not last or not last.finished_at:
        return ending
    return ending._replace(at=last.finished_at, is_dated=True) if last.finished_at <= ending.at else ending


def _with_the_pods(rows: Told, naming: Naming, workloads: Workloads) -> Iterator[tuple[Subject, dict[str, Floats]]]:
    """Each container's rows. What is said of a whole pod is said of each container that runs beside the others."""
    joined = {subject: dict(own) for subject, own in rows.items() if subject.container}
    for subject, own in rows.items():
        if not subject.container and (workload := workloads.get(subject.pod)):
            for name in naming.long_running[workload]:
                joined.setdefault(subject._replace(container=name), {}).update(own)
    yield from joined.items()

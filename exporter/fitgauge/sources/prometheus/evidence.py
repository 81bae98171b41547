"""What Prometheus tells of one namespace in one span of time, besides usage: endings, waiting, requests and limits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from fitgauge.history.layout import SLOT_SECONDS, Floats, Key, Mask
from fitgauge.history.ledger import Incident, IncidentKind
from fitgauge.history.replay import Since
from fitgauge.history.signs import WAITING, Kind, Sign
from fitgauge.model.pod import Pod
from fitgauge.model.workload import INTERMITTENT_KINDS, Workload
from fitgauge.sources.prometheus import evidence_series as series
from fitgauge.sources.prometheus.client import Series
from fitgauge.sources.prometheus.endings import Cause, Ending, find_endings
from fitgauge.sources.prometheus.evidence_series import Term
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.past_ledger import FIELDS, PastLedger, Values, agreed, amounts_in
from fitgauge.sources.prometheus.span import TAG, Rows, Span

_INCIDENTS: dict[Cause, IncidentKind] = {
    "oom_killed": "OOM kills",
    "evicted": "evictions",
    "killed": "restarts",
    "restart": "restarts",
}
_LIMIT_OVER_A_NODE = 4
_WAITING_TAGS = {each.tag for each in series.WAITING.values()}
_MOST_WAITING = 1.05  # of the time; over 1, since `rate` extrapolates


class Subject(NamedTuple):
    pod: str
    container: str  # empty for what is said of the whole pod
    uid: str  # tells a StatefulSet's pods of one name apart; empty in cAdvisor's series, and where it is dropped


_Rows = dict[Subject, dict[str, Floats]]  # by tag, or by the field of Amounts


class Evidence(NamedTuple):
    signs: list[Sign]
    amounts: dict[Key, list[Since]]
    incidents: list[tuple[Key, Incident]]


class Glance:
    """What one query over the whole span shows."""

    def __init__(self, result: Sequence[Series]) -> None:
        self.tags = {each.name(TAG) for each in result}
        self.amounts_before: dict[Subject, dict[str, float]] = defaultdict(dict)
        self.with_endings: set[Subject] = set()
        for each in result:
            if (name := _name(each)) in FIELDS:
                self.amounts_before[_subject(each)][name] = each.value[1]
            elif each.name("pod"):
                self.with_endings.add(_subject(each))


async def glance_at(span: Span, naming: Naming) -> Glance:
    twins = [each.of_init_containers for each in series.GLANCE if each != each.of_init_containers]
    result = await span.overall(series.GLANCE)
    return Glance([*result, *await span.overall(twins)] if naming.has_init_containers else result)


class EvidenceReader:
    """For one span. `lives` have its memory, and `workloads` are those of its pods."""

    def __init__(
        self, span: Span, naming: Naming, ledger: PastLedger, lives: Rows, workloads: Mapping[str, Workload | None]
    ) -> None:
        self._span, self._naming, self._ledger, self._workloads = span, naming, ledger, workloads
        self._never = np.zeros((span.end - span.start) // SLOT_SECONDS + 1, np.bool_)  # with the slot after it
        self._in_use: dict[tuple[str, str], Mask] = {}
        for life, memory in lives.items():
            self._in_use[life[:2]] = self._in_use.get(life[:2], self._never) | np.append(memory > 0, False)

    async def read(self, glance: Glance, *, look_ahead: bool) -> Evidence:
        found = Evidence(await self._waiting(), {}, [])
        troubled = [each for each in glance.with_endings if self._workloads.get(each.pod)]
        rows = await self._by_slot(troubled, [*series.AMOUNTS, *series.ENDINGS], look_ahead=look_ahead)
        for subject, own in _with_the_pods(rows, self._naming, self._workloads):
            if key := self._key(subject):
                self._add_endings(found, key, subject, own, was_watched=bool(glance.amounts_before))
        found.amounts.update(await self._amounts(glance, {key for key, _ in found.incidents}))
        return found

    async def _amounts(self, glance: Glance, troubled: set[Key]) -> dict[Key, list[Since]]:
        """A container that began the span with what it had next is taken to have had that all along.

        So a change that is undone within a span shows only if it did harm, as does one to a job between its runs.
        """
        before: dict[Key, list[Values]] = defaultdict(list)
        for subject, values in glance.amounts_before.items():
            if key := self._key(subject):
                before[key].append(values)
        replicas: dict[Key, list[Subject]] = defaultdict(list)
        for pod, container in self._in_use:
            if (key := self._key(subject := Subject(pod, container, ""))) and self._ledger.follows(key):
                replicas[key].append(subject)
        found, unsure = {}, []
        for key, own in replicas.items():
            if key not in troubled and (amounts := self._ledger.as_expected(key, before[key])):
                found[key] = [Since(self._span.start + SLOT_SECONDS, amounts)]
            elif before[key] or key in troubled or self._ledger.has(key):
                unsure += own
        by_pod: dict[tuple[str, str], list[Mapping[str, Floats]]] = defaultdict(list)
        for subject, rows in (await self._by_slot(unsure, series.AMOUNTS, look_ahead=False)).items():
            by_pod[subject[:2]].append(rows)
        for key in replicas.keys() - found.keys():
            if since := agreed(
                [(by_pod[each[:2]], self._in_use[each[:2]]) for each in replicas[key]], self._span.start
            ):
                found[key] = since
        return found

    def _key(self, subject: Subject) -> Key | None:
        workload = self._workloads.get(subject.pod)
        return key if workload and (key := (*workload, subject.container)) in self._naming.keys else None

    async def _waiting(self) -> list[Sign]:
        """As a share of the hour, and for a job of the time that it ran, which is what `deriv` gives."""

        def terms(function: str) -> list[Term]:
            return [term.asked_as(f"{function}({{}}) > {WAITING[name]}") for name, term in series.WAITING.items()]

        jobs = {pod for pod, workload in self._workloads.items() if workload and workload.kind in INTERMITTENT_KINDS}
        of_all = await self._span.by_hour(terms("rate"))
        of_jobs = await self._span.by_hour(terms("deriv"), jobs, len(self._workloads))
        return [
            Sign(key, cast(Kind, each.name(TAG)), at - 1, min(share, 1))
            for each in (*of_all, *(each for each in of_jobs if each.name("pod") in jobs))
            if each.name(TAG) in _WAITING_TAGS and (key := self._key(_subject(each)))
            for at, share in each.values
            if 0 < share <= _MOST_WAITING
        ]

    def _in_init_list(self, subject: Subject) -> bool:
        return bool((key := self._key(subject)) and self._naming.today[key].container.in_init_list)

    async def _by_slot(self, subjects: Sequence[Subject], terms: Sequence[Term], *, look_ahead: bool) -> _Rows:
        """An amount that can't be true is infinite, so that it is not taken for one that is not set."""
        rows: _Rows = defaultdict(dict)
        span, result = self._span, []
        for init, own in ((False, terms), (True, [each.of_init_containers for each in terms])):
            pods = {each.pod for each in subjects if self._in_init_list(each) == init}
            result += await span.by_slot(own, pods, len(self._workloads), look_ahead=look_ahead)
        for each in result:
            name, (times, values) = _name(each), np.array(each.values).reshape(-1, 2).T
            if name in FIELDS:
                resource, _, side = name.partition("_")
                most = self._naming.most[resource] * (_LIMIT_OVER_A_NODE if side == series.LIMITS.tag else 1)
                values = np.where((values >= 0) & (values <= most), values, np.inf)
            columns = ((times - span.start) // SLOT_SECONDS).astype(np.intp) - 1
            inside = (columns >= 0) & (columns < len(self._never))
            row = rows[_subject(each)].setdefault(name, np.full(len(self._never), np.nan))
            row[columns[inside]] = np.fmax(row[columns[inside]], values[inside])  # replicas of an exporter give copies
        return rows

    def _add_endings(
        self, found: Evidence, key: Key, subject: Subject, rows: dict[str, Floats], *, was_watched: bool
    ) -> None:
        pod = self._naming.with_incidents.get(subject.pod)
        pod = pod if pod and subject.uid in ("", pod.uid) else None
        in_use = self._in_use.get(subject[:2], self._never)
        for told in find_endings(rows, self._span.start, in_use, was_watched=was_watched):
            if not (ending := _as_the_pod_has_it(told, pod, subject.container) if pod else told):
                continue
            # An in-place resize may have followed in the same slot.
            amounts = amounts_in(rows, ending.column - 1) or amounts_in(rows, ending.column)
            if ending.cause != "restart":
                limit = (amounts and ending.cause == "oom_killed" and ending.is_dated and amounts.memory_limit) or 0
                found.signs.append(Sign(key, ending.cause, ending.at, limit))
            if amounts and ending.is_dated and ending.cause in _INCIDENTS and self._ledger.follows(key):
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


def _with_the_pods(
    rows: _Rows, naming: Naming, workloads: Mapping[str, Workload | None]
) -> Iterator[tuple[Subject, dict[str, Floats]]]:
    """Each container's rows. What is said of a whole pod is said of each container that runs beside the others."""
    joined = {subject: dict(own) for subject, own in rows.items() if subject.container}
    for subject, own in rows.items():
        if not subject.container and (workload := workloads.get(subject.pod)):
            for name in naming.long_running[workload]:
                joined.setdefault(subject._replace(container=name), {}).update(own)
    yield from joined.items()


def _subject(each: Series) -> Subject:
    """A scrape can add the name of the exporter's own container to a series that has none."""
    container = "" if each.name(TAG) == series.EVICTED.tag else each.name("container")
    return Subject(each.name("pod"), container, each.name("uid"))


def _name(each: Series) -> str:
    tag = each.name(TAG)
    return f"{each.name('resource')}_{tag}" if tag in (series.REQUESTS.tag, series.LIMITS.tag) else tag

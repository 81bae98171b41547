"""Asks a store who writes to it, and keeps a connection to this cluster's series."""

import asyncio
import re
import shlex
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from fitgauge.errors import FitgaugeError
from fitgauge.history.layout import DAY, HOUR
from fitgauge.net.errors import KubeError
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.prometheus.client import CONTAINERS, MEMORY, Prometheus, Series
from fitgauge.sources.prometheus.clusters import OF_A_CONTAINER, Verdict, judge, names_a_cluster
from fitgauge.sources.prometheus.promql import one_of
from fitgauge.sources.prometheus.retrying import with_retries
from fitgauge.sources.prometheus.sample import Sample
from fitgauge.sources.prometheus.writers import Sighting

# A range query would decode every sample between these moments. They reach as far back as old peaks are read.
_MOMENTS_AGO = (HOUR, 6 * HOUR, *(days * DAY for days in (*range(1, 14), *range(14, 36, 3))))
_JUST_NOW = 600  # longer than the series of a container that has ended lingers
_NAMESPACES_IN_A_URL = 50
_NODE_LABELS = ("exported_node", "node", "Hostname", "instance")
_SELECTED_LABEL = re.compile(r'(\w+)\s*(?:=|!=|=~|!~)\s*"(?:[^"\\]|\\.)*"')
_FRESH_SECONDS = 300.0

_Seen = dict[frozenset[tuple[str, str]], tuple[Series, set[int]]]  # by its labels, a series and when it was there


class Checked(NamedTuple):
    """What a look through a store's past found."""

    store: str
    matchers: str  # that select this cluster in it
    is_whole: bool  # no query failed
    until: float

    @property
    def result(self) -> tuple[str, str, bool]:
        return self.store, self.matchers, self.is_whole


class MixtureError(FitgaugeError):
    def __init__(self, store: object, verdict: Verdict, flags: str = "") -> None:
        told = f"told apart by the label {verdict.label}" if verdict.label else "under no label that tells them apart"
        selector = shlex.quote(f'{verdict.label or "LABEL"}="THIS-CLUSTER"')
        super().__init__(
            f"{store} holds several clusters, {told}, and nothing proves which is this one, "
            f"so it needs {f'{flags} ' if flags else ''}--prometheus.selector {selector}"
        )


def selects_a_cluster(selector: str) -> bool:
    return any(map(names_a_cluster, _SELECTED_LABEL.findall(selector)))


class Census:
    """Narrows `prometheus` to this cluster, unless the user's selector has said which that is."""

    def __init__(self, prometheus: Prometheus) -> None:
        self.verdict = Verdict()
        self._prometheus, self._problems = prometheus, Problems()
        self._present: Verdict | None = None
        self._nodes: frozenset[str] = frozenset()
        self._taken_at: float | None = None
        self._is_whole = True

    @property
    def is_due(self) -> bool:
        return self._taken_at is None or time.monotonic() - self._taken_at >= _FRESH_SECONDS

    @property
    def note(self) -> str:
        if not self.verdict.selector:
            return ""
        return f"Prometheus holds several clusters. Only {self.verdict.selector} is read, which has this one's pods."

    @property
    def matchers(self) -> str:
        return self.verdict.matchers

    def checked(self, until: float) -> Checked:
        return Checked(str(self._prometheus.url), self.matchers, self._is_whole, until)

    async def require(self, sample: Sample, seconds: float) -> None:
        """A verdict stands for a few minutes."""
        if self.is_due:
            await self.take(sample, seconds)
        if self.verdict.is_mixture:
            raise MixtureError(self._prometheus.url, self.verdict)

    async def take(
        self, sample: Sample, seconds: float, *, past: bool = False, earlier: Checked | None = None
    ) -> Verdict:
        """Each query has `seconds`. The past is asked for again only when the present has changed.

        What an `earlier` command checked is passed over, unless the time since then leads to another result.
        """
        if selects_a_cluster(self._prometheus.selector):
            self._taken_at = time.monotonic()
            return self.verdict
        # The series of a node linger for five minutes after it has gone.
        nodes, sample = sample.nodes, replace(sample, nodes=sample.nodes | self._nodes)
        seen: _Seen = {}
        await self._add_present(seen, sample, seconds)
        verdict = present = await _judged(seen, sample)
        if past and not present.is_mixture:
            verdict = self.verdict
            if present != self._present or verdict.is_mixture:
                verdict = await self._with_the_past(seen, sample, seconds, earlier)
        self._present, self._nodes, self._taken_at, self.verdict = present, nodes, time.monotonic(), verdict
        self._prometheus.own_cluster = self.matchers
        return verdict

    async def _with_the_past(self, seen: _Seen, sample: Sample, seconds: float, earlier: Checked | None) -> Verdict:
        agos = _MOMENTS_AGO
        if earlier and earlier.until <= sample.time:
            since = tuple(ago for ago in agos if sample.time - ago > earlier.until)
            await self._add_moments(seen, since, sample, sample.namespaces, seconds)
            verdict, agos = await _judged(seen, sample), agos[len(since) :]
            if earlier.result == (str(self._prometheus.url), verdict.matchers, True):
                return verdict
        await self._add_moments(seen, agos, sample, sample.namespaces, seconds)
        return await _judged(seen, sample)

    async def _add_present(self, seen: _Seen, sample: Sample, seconds: float) -> None:
        """Only the cheapest query must succeed: a fleet's store may be too large for the others."""
        if sampled := self._sampled(sample):
            await self._add(seen, sampled, int(sample.time), seconds)
        try:
            await self._add(seen, self._by_node(sample, ()), int(sample.time), seconds)
        except KubeError:
            if not sampled:
                raise
            await self._add_moments(seen, (0,), sample, {pod.namespace for pod in sample.pods}, seconds)
        await self._add_moments(seen, (_JUST_NOW,), sample, sample.namespaces, seconds)

    async def _add_moments(
        self, seen: _Seen, agos: Sequence[int], sample: Sample, namespaces: Collection[str], seconds: float
    ) -> None:
        try:
            for ago in agos:
                await self._add(seen, self._by_node(sample, namespaces), int(sample.time) - ago, seconds)
        except KubeError as error:
            self._is_whole = False
            self._problems.report(self, "cannot check all of Prometheus for other clusters", error=str(error))

    async def _add(self, seen: _Seen, query: str, at: int, seconds: float) -> None:
        _note(seen, await with_retries(self._prometheus.instant, query, at, seconds), at)

    def _by_node(self, sample: Sample, namespaces: Collection[str]) -> str:
        """A series for each node, beside those of the sampled pods."""
        within = one_of("namespace", sorted(namespaces)) if 0 < len(namespaces) <= _NAMESPACES_IN_A_URL else ""
        selected = self._prometheus.select_in_any_cluster(MEMORY, CONTAINERS, within)
        return " or ".join(
            filter(None, (f"count without ({', '.join(OF_A_CONTAINER)}) ({selected})", self._sampled(sample)))
        )

    def _sampled(self, sample: Sample) -> str:
        pods = [*sample.unique, *sample.alike]
        names = one_of("namespace", {pod.namespace for pod in pods}), one_of("pod", (pod.name for pod in pods))
        return self._prometheus.select_in_any_cluster(MEMORY, CONTAINERS, *names) if pods else ""


async def matchers_for(prometheus: Prometheus, selected: str, sample: Sample, seconds: float) -> str:
    """For an exporter's series, which several clusters may write to a store that has cAdvisor's of only one."""
    now = int(sample.time)
    seen: _Seen = {}
    _note(seen, await prometheus.instant(f"count without (id) ({selected})", now, seconds), now)
    verdict = await _judged(seen, sample, only_by_name=True)
    if verdict.is_mixture:
        raise MixtureError(prometheus.url, verdict)
    return verdict.selector


async def _judged(seen: _Seen, sample: Sample, *, only_by_name: bool = False) -> Verdict:
    return await asyncio.to_thread(lambda: judge(_sightings(seen), sample, only_by_name=only_by_name))


def _note(seen: _Seen, found: Sequence[Series], at: int) -> None:
    for each in found:
        seen.setdefault(frozenset(each.metric.items()), (each, set()))[1].add(at)


def _sightings(seen: _Seen) -> list[Sighting]:
    node = next((label for label in _NODE_LABELS if any(label in each.metric for each, _ in seen.values())), "")
    return [
        Sighting(each.metric, frozenset(times), each.name(node), _container(each), each.name("id"))
        for each, times in seen.values()
    ]


def _container(series: Series) -> tuple[str, str, str] | None:
    namespace, pod, name = (series.name(f"exported_{each}") or series.name(each) for each in OF_A_CONTAINER[:3])
    return (namespace, pod, name) if pod else None

"""The queries for one namespace in one span of time.

They leave as little as they can to Prometheus. For each point, `max by` and `<=` together cost it half as much again as
the bare function, and `unless` more still, so copies are folded and impossible values dropped here.
"""

import asyncio
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fitgauge.history.layout import HOUR, SLOT_SECONDS, THROTTLED_RATIO, Floats
from fitgauge.sources.prometheus.client import CONTAINERS, CPU, MEMORY, PERIODS, THROTTLED, Prometheus, Series
from fitgauge.sources.prometheus.evidence_series import Term
from fitgauge.sources.prometheus.lineage import OBJECTS, lineage_query
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.pace import Pace
from fitgauge.sources.prometheus.promql import equal, one_of, part_of, starting_with, unless_reset
from fitgauge.sources.prometheus.retrying import with_retries

Life = tuple[str, str, str]  # pod, container, and the cgroup, which tells one start of it from the next
Rows = dict[Life, Floats]  # with a column for each slot

TAG = "fitgauge_term"  # the label that tells the terms of one query apart

_HIGHEST_SHARE = 2.0  # of throttled periods; over 1, since `rate` extrapolates each young counter in its own way
_NAMES_A_QUERY = 3000  # characters, so that all of it stays within the 8 kB that proxies allow a URL
_FEW_QUERIES = 3
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


class Span:
    """Where `pace` divides the pods, the parts are joined again, since a block must hold every replica."""

    def __init__(
        self, prometheus: Prometheus, naming: Naming, pace: Pace, start: int, end: int, step: int = SLOT_SECONDS
    ) -> None:
        self.start, self.end, self.step = start, end, step
        self._prometheus, self._naming, self._pace = prometheus, naming, pace
        self._namespace = equal("namespace", naming.namespace)
        wanted = starting_with("pod", naming.pod_prefix) if naming.pod_prefix else ""
        parts = (part_of("pod", number, pace.parts) for number in range(pace.parts))
        self._parts = [",".join(filter(None, (wanted, part))) for part in parts]
        self._counter_fell = False

    async def count(self) -> int:
        """Of its series. Asked first, because the pods of today don't tell how many came and went.

        The same look shows whether any CPU counter fell, which is rare.
        """
        by_falls: Counter[str] = Counter()
        for part in self._parts:
            fell = f"resets({self._select(CPU, part)}[{self.end - self.start + self.step}s]) > bool 0"
            for series in await self._instant(f'count_values("{TAG}", {fell})'):
                by_falls[series.name(TAG)] += int(series.value[1]) if math.isfinite(series.value[1]) else 0
        self._counter_fell = by_falls["1"] > 0
        return by_falls.total()

    async def owners(self, pods: set[str], group_labels: Sequence[str]) -> list[Series]:
        """At least those of `pods`, and theirs in turn. Groups need all: any pod's label shows that labels are kept."""

        async def ask(matchers: Iterable[dict[str, str]]) -> list[Series]:
            seconds = self.end - self.start
            queries = (lineage_query(self._prometheus, self._namespace, seconds, group_labels, of) for of in matchers)
            return [each for query in queries for each in await self._instant(query)]

        parts, batches = len(self._parts), _batches(pods, mentions=1)
        if group_labels or parts > 1 or len(batches) > _FEW_QUERIES:
            return await ask({label: part_of(label, part, parts) for label in OBJECTS} for part in range(parts))
        result = await ask({"pod": batch} for batch in batches)
        for label, (kind, _) in OBJECTS.items():
            names = {each.name("owner_name") for each in result if each.name("owner_kind") == kind.lower()}
            result += await ask({label: batch} for batch in _batches(names, mentions=1, label=label))
        return result

    async def memory(self, *, look_ahead: bool) -> Rows:
        queries = (self._by_slot("max_over_time", MEMORY, part) for part in self._parts)
        return await self._rows(queries, self._naming.most["memory"], self.end + SLOT_SECONDS * look_ahead)

    async def cpu(self) -> Rows:
        return await self._cpu("rate", self._parts)

    async def cpu_slopes(self, pods: set[str], among: int) -> Rows:
        """At least those of `pods`. After a rollout they are a few of the namespace's."""
        return await self._cpu("deriv", self._parts_with(pods, among, mentions=2))

    async def cpu_samples(self, lives: Sequence[Life], start: int, end: int) -> dict[Life, tuple[Floats, Floats]]:
        """Their times and values, as they were stored."""
        found = {}
        for pods in _batches({life[0] for life in lives}, mentions=1):
            question = self._select(CPU, pods), end - start, end, self._pace.wait_seconds
            for series in await with_retries(self._prometheus.samples, *question):
                if series.values:
                    times, values = np.array(series.values).T
                    found[_life(series)] = times, values
        return found

    async def lifetimes(self, pods: set[str], prefixes: set[str]) -> dict[Life, tuple[float, float]]:
        """The times of their first and last samples. This reads every sample, so it is for brief pods."""
        by_prefix = ((starting_with("pod", prefix), part) for prefix in sorted(prefixes) for part in self._parts)
        found: dict[Life, tuple[float, float]] = {}
        for matchers in (*by_prefix, *((batch,) for batch in _batches(pods, mentions=1))):
            selector = self._prometheus.select(MEMORY, self._namespace, CONTAINERS, *matchers)
            question = selector, self.end - self.start, self.end, self._pace.wait_seconds
            for series in await with_retries(self._prometheus.samples, *question):
                if times := [*(at for at, _ in series.values), *found.get(_life(series), ())]:
                    found[_life(series)] = min(times), max(times)
        return found

    async def overall(self, terms: Sequence[Term]) -> list[Series]:
        """One value for the whole span."""
        seconds = self.end - self.start
        return [each for part in self._parts for each in await self._instant(self._joined(terms, seconds, part))]

    async def at_its_end(self, terms: Sequence[Term]) -> list[Series]:
        return await self._instant(self._joined(terms, SLOT_SECONDS, "")) if terms else []

    async def by_hour(self, terms: Sequence[Term], pods: set[str] | None = None, among: int = 0) -> list[Series]:
        """The hours of the clock that end in the span, less its first slot. At least those of `pods`, or else all."""
        first = ((self.start + self.step) // HOUR + 1) * HOUR
        parts = self._parts if pods is None else self._parts_with(pods, among, len(terms))
        return await self._over(terms, parts if first <= self.end else (), first, self.end, HOUR)

    async def by_slot(self, terms: Sequence[Term], pods: set[str], among: int, *, look_ahead: bool) -> list[Series]:
        """At least those of `pods`."""
        parts, end = self._parts_with(pods, among, len(terms)), self.end + self.step * look_ahead
        return await self._over(terms, parts, self.start + self.step, end, self.step)

    async def throttled(self) -> Rows:
        """The share of periods, in the slots where it is high enough to count."""

        def query(part: str) -> str:
            throttled, periods = (self._by_slot("rate", name, part) for name in (THROTTLED, PERIODS))
            return f"({throttled} > 0) / {periods} > {THROTTLED_RATIO}"  # most are 0, and need not be joined

        return await self._rows(map(query, self._parts), _HIGHEST_SHARE, self.end)

    async def _cpu(self, function: str, parts: Sequence[str]) -> Rows:
        def query(part: str) -> str:
            values = self._by_slot(function, CPU, part)
            return (
                unless_reset(values, self._select(CPU, part), self.step + SLOT_SECONDS)
                if self._counter_fell
                else values
            )

        return await self._rows(map(query, parts), self._naming.most["cpu"], self.end)

    def _parts_with(self, pods: set[str], among: int, mentions: int) -> list[str]:
        batches = _batches(pods, mentions)
        is_dear = len(batches) > _FEW_QUERIES and 2 * len(pods) > among
        return self._parts if is_dear or (pods and len(self._parts) > 1) else batches

    def _joined(self, terms: Sequence[Term], seconds: int, part: str) -> str:
        before = max(seconds - self.step, 1)  # the end of the slot before the span

        def tagged(term: Term) -> str:
            selector = self._prometheus.select(term.name, self._namespace, term.matcher, part)
            expression = term.expression.format(f"{selector}[{seconds}s]", before=f"{selector} offset {before}s")
            return f'label_replace({expression},"{TAG}","{term.tag}","","")'

        return " or ".join(map(tagged, terms))

    async def _over(
        self, terms: Sequence[Term], parts: Sequence[str], first: int, last: int, step: int
    ) -> list[Series]:
        result: list[Series] = []
        for part in parts:
            question = self._joined(terms, step, part), first, last, step, self._pace.wait_seconds
            result += await asyncio.to_thread(list, await with_retries(self._prometheus.over, *question))
        return result

    def _select(self, name: str, part: str) -> str:
        return self._prometheus.select(name, self._namespace, CONTAINERS, part)

    def _by_slot(self, function: str, name: str, part: str) -> str:
        return f"{function}({self._select(name, part)}[{self.step}s])"

    async def _instant(self, query: str) -> list[Series]:
        return await with_retries(self._prometheus.instant, query, self.end, self._pace.wait_seconds)

    async def _rows(self, queries: Iterable[str], most: float, end: int) -> Rows:
        rows: Rows = {}
        for query in queries:
            points = self.start + self.step, end, self.step
            result = await with_retries(self._prometheus.over, query, *points, self._pace.wait_seconds)
            rows |= await asyncio.to_thread(_by_life, result, self.start, end, self.step, min(most, _LARGEST_FLOAT))
        return rows


def _batches(objects: set[str], mentions: int, label: str = "pod") -> list[str]:
    """Matchers, for a query that has each so many times."""
    names = sorted(objects)
    size = max(_NAMES_A_QUERY // mentions // (max(map(len, names), default=0) + 3), 1)
    return [one_of(label, names[first : first + size]) for first in range(0, len(names), size)]


def _life(series: Series) -> Life:
    return series.name("pod"), series.name("container"), series.name("id")


def _by_life(result: Iterable[Series], start: int, end: int, step: int, most: float) -> Rows:
    """A point covers the slot that ends at its time. An impossible one is unknown."""
    rows: Rows = {}
    for series in result:
        points = np.fromiter(itertools.chain.from_iterable(series.values), np.float64, 2 * len(series.values))
        times, values = points[::2], points[1::2]
        columns = ((times - start) // step).astype(np.intp) - 1
        row = np.full((end - start) // step, np.nan, dtype=np.float32)
        good = (columns >= 0) & (columns < len(row)) & (values >= 0) & (values <= most)
        row[columns[good]] = values[good]
        life = _life(series)
        rows[life] = np.fmax(rows[life], row) if life in rows else row  # two replicas or scrape jobs give copies
    return _without_repeats(rows)


def _without_repeats(rows: Rows) -> Rows:
    """The kubelet's /metrics/resource repeats cAdvisor's series without the cgroup. It only fills their gaps."""
    repeats = set()
    for (pod, container, cgroup), row in rows.items():
        if cgroup and (repeat := (pod, container, "")) in rows:
            rows[repeat][~np.isnan(row)] = np.nan
            repeats.add(repeat)
    return {life: row for life, row in rows.items() if life not in repeats or not np.isnan(row).all()}

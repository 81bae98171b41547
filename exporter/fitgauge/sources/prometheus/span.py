"""The queries for one namespace in one span of time.

They leave as little as they can to Prometheus. For each point, `max by` and `<=` together cost it half as much again as
the bare function, and `unless` more still, so copies are folded and impossible values dropped here.
"""

import asyncio
import copy
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from fitgauge.history.layout import DAY, HOUR, SLOT_SECONDS, THROTTLED_RATIO, Floats, Mask
from fitgauge.sources.prometheus.batches import by_name, by_prefix, in_queries
from fitgauge.sources.prometheus.client import CONTAINERS, CPU, MEMORY, PERIODS, THROTTLED, Prometheus, Series
from fitgauge.sources.prometheus.evidence_series import Term
from fitgauge.sources.prometheus.lineage import OBJECTS, lineage_query
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.pace import Pace
from fitgauge.sources.prometheus.promql import equal, part_of, starting_with
from fitgauge.sources.prometheus.retrying import with_retries
from fitgauge.sources.prometheus.rows import (
    LARGEST_FLOAT,
    TAG,
    Labels,
    Life,
    Rows,
    by_life,
    join,
    labels_of,
    life_of,
    points_of,
    without_repeats,
)

_HIGHEST_SHARE = 2.0  # of throttled periods; over 1, since `rate` extrapolates each young counter in its own way
_FEW_QUERIES = 3
_FEW_HOURS = 8
_WORTH_READING_WHOLE = 0.25  # of a pod's hours
# Nearly halves the bytes as gzip, which earns its CPU back. With 0.00001, whose inverse is inexact, 17 digits remain.
_ROUNDED = "round({},0.0000001)"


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
        self._falls: dict[Labels, Floats] = {}  # of CPU counters: the times of the points that they spoil
        self._counter_fell = False

    @property
    def slots(self) -> range:
        """When each begins."""
        return range(self.start, self.end, self.step)

    def between(self, start: int, end: int, step: int = SLOT_SECONDS) -> "Span":
        other = copy.copy(self)
        other.start, other.end, other.step = start, end, step
        return other

    def days(self) -> list["Span"]:
        """Newest first, and cut at midnight if it is longer than one. Like the span, each has the slot before it."""
        first = self.start + self.step
        midnights = range((first // DAY + 1) * DAY, self.end, DAY) if self.end - first > DAY else ()
        borders = itertools.pairwise([first, *midnights, self.end])
        return [self.between(start - self.step, end) for start, end in borders][::-1]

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

    async def owners(self, pods: set[str], among: Collection[str], group_labels: Sequence[str]) -> list[Series]:
        """At least those of `pods`, and theirs in turn. Groups need all: any pod's label shows that labels are kept."""

        async def ask(matchers: Iterable[dict[str, str]]) -> list[Series]:
            seconds = self.end - self.start
            queries = (lineage_query(self._prometheus, self._namespace, seconds, group_labels, of) for of in matchers)
            return [each for query in queries for each in await self._instant(query)]

        parts, batches = len(self._parts), by_prefix(pods, among)
        if group_labels or parts > 1 or len(batches) > _FEW_QUERIES:
            return await ask({label: part_of(label, part, parts) for label in OBJECTS} for part in range(parts))
        result = await ask({"pod": batch} for batch in batches)
        above = []
        for label, (kind, _) in OBJECTS.items():
            names = {each.name("owner_name") for each in result if each.name("owner_kind") == kind.lower()}
            above.append([(label, batch) for batch in by_prefix(names, (), mentions=2, label=label)])
        return result + await ask(dict(filter(None, together)) for together in itertools.zip_longest(*above))

    async def memory(self, most: float | None = None) -> Rows:
        queries = (self._by_slot("max_over_time", MEMORY, part) for part in self._parts)
        return without_repeats(await self._rows(queries, most or self.most("memory")))

    async def memory_in(self, wanted: Mapping[str, Mask], there: Mapping[str, Mask]) -> Rows:
        return await self._in_slots("max_over_time", MEMORY, wanted, there, self.most("memory"))

    async def cpu(self) -> Rows:
        if self._counter_fell:
            # A cgroup's counter never falls. Beside a bad sample, `rate` would take its whole total for new use.
            for part in self._parts:
                query = f"resets({self._select(CPU, part)}[{self.step + SLOT_SECONDS}s]) > 0"
                self._falls |= {labels_of(each): points_of(each)[0] for each in await self._points(query)}
        shortened = _ROUNDED if self._prometheus.uses_gzip else "{}"
        queries = (shortened.format(self._by_slot("rate", CPU, part)) for part in self._parts)
        return without_repeats(await self._rows(queries, self.most("cpu"), self._falls))

    async def cpu_slopes(self, wanted: Mapping[str, Mask], there: Mapping[str, Mask]) -> Rows:
        """Ask for `cpu` first."""
        return await self._in_slots("deriv", CPU, wanted, there, self.most("cpu"), self._falls)

    async def cpu_samples(self, lives: Sequence[Life], start: int, end: int) -> dict[Life, tuple[Floats, Floats]]:
        """Their times and values, as they were stored."""
        found = {}
        for pods in by_name({life[0] for life in lives}):
            question = self._select(CPU, pods), end - start, end, self._pace.wait_seconds
            for series in await with_retries(self._prometheus.samples, *question):
                if series.values:
                    found[life_of(series)] = points_of(series)
        return found

    async def lifetimes(self, pods: set[str], prefixes: set[str]) -> dict[Life, tuple[float, float]]:
        """The times of their first and last samples. This reads every sample, so it is for brief pods."""
        prefixed = ((starting_with("pod", prefix), part) for prefix in sorted(prefixes) for part in self._parts)
        found: dict[Life, tuple[float, float]] = {}
        for matchers in (*prefixed, *((batch,) for batch in by_name(pods))):
            selector = self._prometheus.select(MEMORY, self._namespace, CONTAINERS, *matchers)
            question = selector, self.end - self.start, self.end, self._pace.wait_seconds
            for series in await with_retries(self._prometheus.samples, *question):
                if times := [*(at for at, _ in series.values), *found.get(life_of(series), ())]:
                    found[life_of(series)] = min(times), max(times)
        return found

    async def overall(self, terms: Sequence[Term]) -> list[Series]:
        """One value for the whole span."""
        seconds = self.end - self.start
        return [each for part in self._parts for each in await self._instant(self._joined(terms, seconds, part))]

    async def by_day(self, terms: Sequence[Term]) -> list[Series]:
        """What `overall` gives for each of its days. Both of its ends must be midnights, less its first slot."""
        first = self.start + self.step + DAY
        return await self._over(terms, self._parts, DAY + self.step, range(first, self.end + 1, DAY))

    async def at_its_end(self, terms: Sequence[Term]) -> list[Series]:
        return await self._instant(self._joined(terms, SLOT_SECONDS, "")) if terms else []

    async def others_had(self, terms: Sequence[Term], column: int) -> bool:
        """Whether the pods that `explain` leaves out had such series. They show that Prometheus's data had begun."""
        if not self._naming.pod_prefix:
            return False
        query = self._joined([each.asked_as("count(last_over_time({}))") for each in terms], self.step, "")
        return bool(await self.between(self.start, self.start + (column + 1) * self.step)._instant(query))

    async def by_hour(
        self, terms: Sequence[Term], pods: set[str] | None = None, among: Collection[str] = ()
    ) -> list[Series]:
        """The hours of the clock that end in the span, less its first slot. At least those of `pods`, or else all."""
        first = ((self.start + self.step) // HOUR + 1) * HOUR
        parts = self._parts if pods is None else self._parts_with(pods, among, len(terms))
        return await self._over(terms, parts, HOUR, range(first, self.end + 1, HOUR))

    async def by_slot(
        self, terms: Sequence[Term], pods: set[str], among: Collection[str], *, look_ahead: bool
    ) -> list[Series]:
        """At least those of `pods`, from an hour before the span."""
        parts, end = self._parts_with(pods, among, len(terms)), self.end + self.step * look_ahead
        return await self._over(terms, parts, self.step, range(self.start + self.step - HOUR, end + 1, self.step))

    async def throttled(self) -> Rows:
        """The share of periods, in the slots where it is high enough to count."""

        def query(part: str) -> str:
            throttled, periods = (self._by_slot("rate", name, part) for name in (THROTTLED, PERIODS))
            return f"({throttled} > 0) / {periods} > {THROTTLED_RATIO}"  # most are 0, and need not be joined

        return without_repeats(await self._rows(map(query, self._parts), _HIGHEST_SHARE))

    async def _in_slots(
        self,
        function: str,
        name: str,
        wanted: Mapping[str, Mask],
        there: Mapping[str, Mask],
        most: float,
        bad: Mapping[Labels, Floats] | None = None,
    ) -> Rows:
        """At least the `wanted` slots. `there` has those in which each pod of the namespace ran.

        After rollouts they are a few hours, far apart. Offsets lay these over each other, so one query gets many.
        """
        ends = np.minimum((np.array(self.slots) // HOUR + 1) * HOUR, self.end)  # of each slot's hour
        hours = {pod: set(ends[slots].tolist()) for pod, slots in wanted.items()}
        whole = {pod for pod in hours if len(hours[pod]) * HOUR >= _WORTH_READING_WHOLE * there[pod].sum() * self.step}
        if len(self._parts) > 1:
            whole = set(hours)
        elif len(set().union(*(hours[pod] for pod in whole))) <= _FEW_HOURS and len(by_name(whole)) <= 1:
            whole = set()  # not worth a query of their own
        lasting = [pod for pod, slots in there.items() if pod in whole or slots.sum() * self.step > HOUR]
        queries = (self._by_slot(function, name, part) for part in self._parts_with(whole, lasting, mentions=1))
        rows = await self._rows(queries, most, bad)

        pods_by_end = defaultdict(set)
        for pod in hours.keys() - whole:
            for end in hours[pod]:
                pods_by_end[end].add(pod)

        def term(end: int, pods: str, last: int = self.end + HOUR) -> str:
            offset = f" offset {last - end}s" if last > end else ""
            return _tagged(f"{function}({self._select(name, pods)}[{self.step}s]{offset})", str(last - end))

        windows = ((end, pods) for end in sorted(pods_by_end) for pods in by_name(pods_by_end[end]))
        for batch in in_queries(windows, lambda window: term(*window)):
            last = batch[-1][0]
            query = " or ".join(term(*window, last) for window in batch)
            join(rows, await self.between(max(last - HOUR, self.start), last)._rows([query], most, bad, self.slots))
        return without_repeats(rows)

    def _parts_with(self, pods: set[str], among: Collection[str], mentions: int) -> list[str]:
        batches = by_prefix(pods, among, mentions)
        is_dear = len(batches) > _FEW_QUERIES and 2 * len(pods) > len(among)
        return self._parts if is_dear or (pods and len(self._parts) > 1) else batches

    def _joined(self, terms: Sequence[Term], seconds: int, part: str) -> str:
        ago = max(seconds - self.step, 1)  # the end of the slot before the span

        def tagged(term: Term) -> str:
            selector = self._prometheus.select(term.name, self._namespace, term.matcher, part)
            # With a range, since VictoriaMetrics would look a whole step back.
            before = f"last_over_time({selector}[{self.step}s] offset {ago}s)"
            return _tagged(term.expression.format(f"{selector}[{seconds}s]", before=before), term.tag)

        return " or ".join(map(tagged, terms))

    async def _over(self, terms: Sequence[Term], parts: Sequence[str], seconds: int, times: range) -> list[Series]:
        result: list[Series] = []
        for part in parts if times else ():
            question = self._joined(terms, seconds, part), times[0], times[-1], times.step, self._pace.wait_seconds
            result += await asyncio.to_thread(list, await with_retries(self._prometheus.over, *question))
        return result

    def most(self, resource: str) -> float:
        return min(self._naming.most[resource], LARGEST_FLOAT)

    def _select(self, name: str, part: str) -> str:
        return self._prometheus.select(name, self._namespace, CONTAINERS, part)

    def _by_slot(self, function: str, name: str, part: str) -> str:
        return f"{function}({self._select(name, part)}[{self.step}s])"

    async def _instant(self, query: str) -> list[Series]:
        return await with_retries(self._prometheus.instant, query, self.end, self._pace.wait_seconds)

    async def _points(self, query: str) -> Iterable[Series]:
        question = query, self.start + self.step, self.end, self.step, self._pace.wait_seconds
        return await with_retries(self._prometheus.over, *question)

    async def _rows(
        self,
        queries: Iterable[str],
        most: float,
        bad: Mapping[Labels, Floats] | None = None,
        slots: range | None = None,
    ) -> Rows:
        rows: Rows = {}
        for query in queries:
            join(rows, await asyncio.to_thread(by_life, await self._points(query), slots or self.slots, most, bad))
        return rows


def _tagged(expression: str, tag: str) -> str:
    return f'label_replace({expression},"{TAG}","{tag}","","")'

"""The queries for one namespace in one span of time.

They leave as little as they can to Prometheus. For each point, `max by` and `<=` together cost it half as much again as
the bare function, and `unless` more still, so copies are folded and impossible values dropped here.
"""

import asyncio
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from fitgauge.history.layout import SLOT_SECONDS, THROTTLED_RATIO, Floats
from fitgauge.sources.prometheus.client import CONTAINERS, CPU, MEMORY, PERIODS, THROTTLED, Prometheus, Series
from fitgauge.sources.prometheus.lineage import lineage_query
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.pace import Pace
from fitgauge.sources.prometheus.promql import equal, one_of, part_of, unless_reset
from fitgauge.sources.prometheus.retrying import with_retries

Life = tuple[str, str, str]  # pod, container, and the cgroup, which tells one start of it from the next
Rows = dict[Life, Floats]  # with a column for each slot

_HIGHEST_SHARE = 2.0  # of throttled periods; over 1, since `rate` extrapolates each young counter in its own way
_PODS_A_QUERY = 20  # with names of 63 characters, well within the 8 kB that proxies allow a URL
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


class Span:
    """Where `pace` divides the pods, the parts are joined again, since a block must hold every replica."""

    def __init__(self, prometheus: Prometheus, naming: Naming, pace: Pace, start: int, end: int) -> None:
        self.start, self.end = start, end
        self._prometheus, self._naming, self._pace = prometheus, naming, pace
        self._namespace = equal("namespace", naming.namespace)
        self._parts = [part_of("pod", number, pace.parts) for number in range(pace.parts)]
        self._counter_fell: bool | None = None

    async def count(self) -> int:
        """Asked first, because the pods of today don't tell how many came and went."""
        return await self._count("count_over_time", MEMORY, self.end - self.start)

    async def owners(self, group_labels: Sequence[str]) -> list[Series]:
        seconds, parts, result = self.end - self.start, len(self._parts), []
        for part in range(parts):
            result += await self._instant(
                lineage_query(self._prometheus, self._namespace, seconds, group_labels, part, parts)
            )
        return result

    async def memory(self, *, look_ahead: bool) -> Rows:
        queries = (self._by_slot("max_over_time", MEMORY, part) for part in self._parts)
        return await self._rows(queries, self._naming.most["memory"], self.end + SLOT_SECONDS * look_ahead)

    async def cpu(self) -> Rows:
        return await self._cpu("rate", self._parts)

    async def cpu_slopes(self, pods: set[str], among: int) -> Rows:
        """At least those of `pods`. After a rollout they are a few of the namespace's."""
        if 2 * len(pods) > among or len(self._parts) > 1:
            return await self._cpu("deriv", self._parts)
        names = sorted(pods)
        batches = (names[first : first + _PODS_A_QUERY] for first in range(0, len(names), _PODS_A_QUERY))
        return await self._cpu("deriv", [one_of("pod", batch) for batch in batches])

    async def throttled(self) -> Rows:
        """The share of periods, in the slots where it is high enough to count."""

        def query(part: str) -> str:
            throttled, periods = (self._by_slot("rate", name, part) for name in (THROTTLED, PERIODS))
            return f"({throttled} > 0) / {periods} > {THROTTLED_RATIO}"  # most are 0, and need not be joined

        return await self._rows(map(query, self._parts), _HIGHEST_SHARE, self.end)

    async def _cpu(self, function: str, parts: Sequence[str]) -> Rows:
        if self._counter_fell is None:  # it seldom does, and one look at the whole span is cheap
            self._counter_fell = await self._count("resets", CPU, self.end - self.start + SLOT_SECONDS, " > 0") > 0

        def query(part: str) -> str:
            values = self._by_slot(function, CPU, part)
            return unless_reset(values, self._select(CPU, part), 2 * SLOT_SECONDS) if self._counter_fell else values

        return await self._rows(map(query, parts), self._naming.most["cpu"], self.end)

    def _select(self, name: str, part: str) -> str:
        return self._prometheus.select(name, self._namespace, CONTAINERS, part)

    def _by_slot(self, function: str, name: str, part: str) -> str:
        return f"{function}({self._select(name, part)}[{SLOT_SECONDS}s])"

    async def _instant(self, query: str) -> list[Series]:
        return await with_retries(self._prometheus.instant, query, self.end, self._pace.wait_seconds)

    async def _count(self, function: str, name: str, seconds: int, condition: str = "") -> int:
        total = 0
        for part in self._parts:
            result = await self._instant(f"count({function}({self._select(name, part)}[{seconds}s]){condition})")
            total += sum(int(series.value[1]) for series in result if math.isfinite(series.value[1]))
        return total

    async def _rows(self, queries: Iterable[str], most: float, end: int) -> Rows:
        rows: Rows = {}
        for query in queries:
            points = self.start + SLOT_SECONDS, end, SLOT_SECONDS
            result = await with_retries(self._prometheus.over, query, *points, self._pace.wait_seconds)
            rows |= await asyncio.to_thread(_by_life, result, self.start, end, min(most, _LARGEST_FLOAT))
        return rows


def _by_life(result: Iterable[Series], start: int, end: int, most: float) -> Rows:
    """A point covers the slot that ends at its time. An impossible one is unknown."""
    rows: Rows = {}
    for series in result:
        points = np.fromiter(itertools.chain.from_iterable(series.values), np.float64, 2 * len(series.values))
        times, values = points[::2], points[1::2]
        columns = ((times - start) // SLOT_SECONDS).astype(np.intp) - 1
        row = np.full((end - start) // SLOT_SECONDS, np.nan, dtype=np.float32)
        good = (columns >= 0) & (columns < len(row)) & (values >= 0) & (values <= most)
        row[columns[good]] = values[good]
        life = series.name("pod"), series.name("container"), series.name("id")
        rows[life] = np.fmax(rows[life], row) if life in rows else row  # two replicas or scrape jobs give copies
    return rows

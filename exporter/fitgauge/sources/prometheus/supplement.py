"""What only Prometheus knows of a snapshot, whatever the usage source: nodes' prices and GPUs' usage."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence

import structlog
from msgspec.structs import replace

from fitgauge.model.node import Node, ReportedPrice
from fitgauge.model.pod import Pod
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.prometheus.census import Census, matchers_for, selects_a_cluster
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.gpu_holders import Holder, holders_in
from fitgauge.sources.prometheus.gpu_series import AMD_ACTIVITY, ENGINE, UTILIZATION
from fitgauge.sources.prometheus.gpus import GpuReader
from fitgauge.sources.prometheus.karpenter import ESTIMATE, Offering, offering_of, read_offerings, type_matchers
from fitgauge.sources.prometheus.opencost import WHOLE, read_prices
from fitgauge.sources.prometheus.sample import sample_from, sample_of

log = structlog.get_logger()

_QUERY_SECONDS = 30.0
_ROUND_SECONDS = 55.0  # so that it is every second tick of 30 s, whatever their jitter
_SLOW_ROUND_SECONDS = 600.0  # for prices, and for the day's look back
_PRICES_KEPT_SECONDS = 3600.0  # through a restart of their exporter or of Prometheus
_NO_PRICES = "Prometheus could not be asked for the prices of nodes"
_NO_GPUS = "Prometheus could not be asked for the usage of GPUs"
_NO_IDLE = "Prometheus could not be asked which GPUs have been idle"


class Supplement:
    """Reads beside the ticks. A failure is logged and is no source's status, since few clusters have these series.

    `connect` gives None until the store has been found.
    """

    def __init__(self, connect: Callable[[], Prometheus | None]) -> None:
        self.failures: dict[str, str] = {}
        self._connect = connect
        self._prometheus: Prometheus | None = None
        self._gpus: GpuReader | None = None
        self._census: Census | None = None
        self._said: set[str] = set()
        self._problems = Problems()
        self._round: asyncio.Task[None] | None = None
        self._round_at = self._priced_at = self._looked_back_at = -math.inf
        # OpenCost's by node and Karpenter's by offering, and when each was read.
        self._prices: dict[str | Offering | None, tuple[float, ReportedPrice]] = {}

    async def added_to(self, snapshot: Snapshot, wait_seconds: float | None = None) -> Snapshot:
        """Begins a round if one is due. What takes longer than `wait_seconds` is there for a later snapshot."""
        self._prometheus = self._prometheus or self._connect()
        if not self._prometheus:
            return snapshot
        self._gpus = self._gpus or GpuReader(self._prometheus, _QUERY_SECONDS)
        is_due = _since(self._round_at) >= _ROUND_SECONDS and (not self._round or self._round.done())
        if is_due and not snapshot.stale:
            self._round_at = time.monotonic()
            work = self._read(self._prometheus, self._gpus, snapshot)
            self._round = asyncio.create_task(work)
            await asyncio.wait([self._round], timeout=wait_seconds)
        prices = {node.name: price for node in snapshot.nodes or () if (price := self._price_of(node))}
        return replace(  # a saved snapshot keeps what it has
            snapshot, node_prices={**prices, **snapshot.node_prices}, gpu_usage=snapshot.gpu_usage or self._gpus.usage()
        )

    async def close(self) -> None:
        if self._round:
            self._round.cancel()
            await asyncio.wait([self._round])
        if self._prometheus:
            await self._prometheus.close()

    async def _read(self, prometheus: Prometheus, gpus: GpuReader, snapshot: Snapshot) -> None:
        if snapshot.nodes and self._are_prices_due(snapshot.nodes, snapshot.time):
            await self._try(_NO_PRICES, self._read_prices(prometheus, snapshot))
        is_read = await self._try(_NO_GPUS, self._read_gpus(prometheus, gpus, snapshot))
        if is_read and _since(self._looked_back_at) >= _SLOW_ROUND_SECONDS:
            self._looked_back_at = time.monotonic()
            await self._try(_NO_IDLE, gpus.find_idle())

    def _price_of(self, node: Node) -> ReportedPrice | None:
        if not self._prices:
            return None
        known = self._prices.get(node.name) or self._prices.get(offering_of(node))
        return known[1] if known else None

    def _are_prices_due(self, nodes: Sequence[Node], now: float) -> bool:
        """Sooner for a new node, since its pool has no bill until it is priced."""
        new = (node for node in nodes if now - (node.created_at or 0) < _SLOW_ROUND_SECONDS)
        lacks_one = bool(self._prices) and not all(map(self._price_of, new))
        return lacks_one or _NO_PRICES in self.failures or _since(self._priced_at) >= _SLOW_ROUND_SECONDS

    async def _read_prices(self, prometheus: Prometheus, snapshot: Snapshot) -> None:
        self._priced_at = time.monotonic()
        self._prices = {key: own for key, own in self._prices.items() if _since(own[0]) < _PRICES_KEPT_SECONDS}
        await self._read_opencost(prometheus, snapshot)
        for matcher in type_matchers(node for node in snapshot.nodes or () if node.name not in self._prices):
            await self._read_karpenter(prometheus, snapshot, matcher)

    async def _read_opencost(self, prometheus: Prometheus, snapshot: Snapshot) -> None:
        names, prometheus.own_cluster = [node.name for node in snapshot.nodes or ()], ""
        read = await read_prices(prometheus, names, snapshot.time, _QUERY_SECONDS)
        if read and await self._narrow(prometheus, [WHOLE], snapshot, snapshot.pods):
            read = await read_prices(prometheus, names, snapshot.time, _QUERY_SECONDS)
        self._prices |= {node: (self._priced_at, price) for node, price in read.items()}

    async def _read_karpenter(self, prometheus: Prometheus, snapshot: Snapshot, matcher: str) -> None:
        prometheus.own_cluster = ""
        read = await read_offerings(prometheus, matcher, snapshot.time, _QUERY_SECONDS)
        # Another account's zone of the same name is another place, with another spot price.
        if read and await self._narrow(prometheus, [ESTIMATE], snapshot, snapshot.pods, matcher):
            read = await read_offerings(prometheus, matcher, snapshot.time, _QUERY_SECONDS)
        self._prices |= {offering: (self._priced_at, price) for offering, price in read.items()}

    async def _read_gpus(self, prometheus: Prometheus, gpus: GpuReader, snapshot: Snapshot) -> None:
        if holders := holders_in(snapshot):
            uids, names = {each.uid for each in holders}, {name for each in holders for name in _series_of(each)}
            await self._narrow(prometheus, sorted(names), snapshot, [pod for pod in snapshot.pods if pod.uid in uids])
        await gpus.read(holders, snapshot.time)

    async def _narrow(
        self, prometheus: Prometheus, names: Sequence[str], snapshot: Snapshot, pods: Sequence[Pod], matcher: str = ""
    ) -> str:
        """To this cluster's series of these names, which are about `pods`. Returns the matchers that it takes."""
        if selects_a_cluster(prometheus.selector):
            return ""
        self._census = self._census or Census(prometheus)
        await self._census.require(await asyncio.to_thread(sample_of, snapshot), _QUERY_SECONDS)
        prometheus.own_cluster = self._census.matchers
        sample = await asyncio.to_thread(sample_from, pods, snapshot.nodes, snapshot.time)
        chosen = [self._census.verdict.selector]
        for name in names:
            chosen.append(await matchers_for(prometheus, prometheus.select(name, matcher), sample, _QUERY_SECONDS))
            prometheus.own_cluster = ",".join(filter(None, (prometheus.own_cluster, chosen[-1])))
        if (selector := ",".join(filter(None, chosen))) and selector not in self._said:
            self._said.add(selector)
            log.info("Prometheus holds several clusters; prices and GPUs are read for this one", selector=selector)
        return prometheus.own_cluster

    async def _try(self, problem: str, work: Awaitable[None]) -> bool:
        try:
            await work
        except Exception as error:  # of any kind: the rest of the snapshot does not depend on this
            self.failures[problem] = str(error) or repr(error)
            self._problems.report(problem, problem, error=self.failures[problem])
            return False
        self.failures.pop(problem, None)
        self._problems.clear(problem)
        return True


def _series_of(holder: Holder) -> tuple[str, ...]:
    if holder.is_amd:
        return AMD_ACTIVITY, f"amd_{AMD_ACTIVITY}"
    return (ENGINE if holder.has_slices else UTILIZATION,)


def _since(moment: float) -> float:
    return time.monotonic() - moment

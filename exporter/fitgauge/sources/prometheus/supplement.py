"""What only Prometheus knows of a snapshot, whatever the usage source: nodes' prices and GPUs' usage."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from fitgauge.model.node import Node, ReportedPrice
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.gpu_holders import Holder, holders_in
from fitgauge.sources.prometheus.gpus import GpuReader
from fitgauge.sources.prometheus.opencost import read_prices

_QUERY_SECONDS = 30.0
_ROUND_SECONDS = 55.0  # so that it is every second tick of 30 s, whatever their jitter
_SLOW_ROUND_SECONDS = 600.0  # for prices, and for the day's look back
_PRICES_KEPT_SECONDS = 3600.0  # through a restart of OpenCost or Prometheus
_NO_PRICES = "Prometheus could not be asked for OpenCost's prices"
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
        self._problems = Problems()
        self._round: asyncio.Task[None] | None = None
        self._round_at = self._priced_at = self._looked_back_at = -math.inf
        self._prices: dict[str, tuple[float, ReportedPrice]] = {}  # and when each was read

    async def added_to(self, snapshot: Snapshot, wait_seconds: float | None = None) -> Snapshot:
        """Begins a round if one is due. What takes longer than `wait_seconds` is there for a later snapshot."""
        self._prometheus = self._prometheus or self._connect()
        if not self._prometheus:
            return snapshot
        self._gpus = self._gpus or GpuReader(self._prometheus, _QUERY_SECONDS)
        is_due = _since(self._round_at) >= _ROUND_SECONDS and (not self._round or self._round.done())
        if is_due and not snapshot.stale:
            self._round_at = time.monotonic()
            work = self._read(self._prometheus, self._gpus, snapshot.nodes or (), holders_in(snapshot), snapshot.time)
            self._round = asyncio.create_task(work)
            await asyncio.wait([self._round], timeout=wait_seconds)
        prices = {node: price for node, (_, price) in self._prices.items()}
        return replace(  # a saved snapshot keeps what it has
            snapshot, node_prices={**prices, **snapshot.node_prices}, gpu_usage=snapshot.gpu_usage or self._gpus.usage()
        )

    async def close(self) -> None:
        if self._round:
            self._round.cancel()
            await asyncio.wait([self._round])
        if self._prometheus:
            await self._prometheus.close()

    async def _read(
        self, prometheus: Prometheus, gpus: GpuReader, nodes: Sequence[Node], holders: Sequence[Holder], now: float
    ) -> None:
        if nodes and self._are_prices_due(nodes, now):
            await self._try(_NO_PRICES, self._read_prices(prometheus, nodes, now))
        if await self._try(_NO_GPUS, gpus.read(holders, now)) and _since(self._looked_back_at) >= _SLOW_ROUND_SECONDS:
            self._looked_back_at = time.monotonic()
            await self._try(_NO_IDLE, gpus.find_idle())

    def _are_prices_due(self, nodes: Sequence[Node], now: float) -> bool:
        """Sooner for a new node, since its pool has no bill until it is priced."""
        new = (node for node in nodes if now - (node.created_at or 0) < _SLOW_ROUND_SECONDS)
        lacks_one = bool(self._prices) and any(node.name not in self._prices for node in new)
        return lacks_one or _NO_PRICES in self.failures or _since(self._priced_at) >= _SLOW_ROUND_SECONDS

    async def _read_prices(self, prometheus: Prometheus, nodes: Sequence[Node], now: float) -> None:
        self._priced_at = time.monotonic()
        self._prices = {node: own for node, own in self._prices.items() if _since(own[0]) < _PRICES_KEPT_SECONDS}
        read = await read_prices(prometheus, [node.name for node in nodes], now, _QUERY_SECONDS)
        self._prices |= {node: (self._priced_at, price) for node, price in read.items()}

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


def _since(moment: float) -> float:
    return time.monotonic() - moment

"""The tick loop: read a snapshot, assess it off the event loop, and swap in the bytes that scrapes copy."""

import asyncio
import gc
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TYPE_CHECKING

import structlog
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.analysis.packing import Packing
from fitgauge.memory import Trimmer
from fitgauge.metrics.exposition import Exposition, ExpositionSettings, gzipped
from fitgauge.metrics.process import ProcessMetrics
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.source import Source

if TYPE_CHECKING:  # SQLite is loaded only where there is a state folder
    from fitgauge.store.state_folder import StateFolder

log = structlog.get_logger()

_PACKING_SHARE_OF_A_CORE = 0.0002
_FREE_PACKING_SECONDS = 0.01  # a small cluster is packed after every tick
_LONGEST_PACKING_PAUSE_SECONDS = 900.0
_FEW_PODS = 1000
_LEAST_PATIENCE_SECONDS = 300.0


class Daemon:
    def __init__(
        self,
        source: Source,
        state: engine.State,
        settings: ExpositionSettings,
        interval: float,
        *,
        backfill: Backfill | None = None,
        folder: "StateFolder | None" = None,
    ) -> None:
        self.exposition: bytes | None = None
        self.assessment: engine.Assessment | None = None
        self._source = source
        self._state = state
        self._interval = interval
        self._backfill = backfill
        self._folder = folder
        self._renderer = Exposition(settings)
        self._process = ProcessMetrics(settings.exports)
        self._snapshot: Snapshot | None = None  # to be saved on the way out
        self._packing: Packing | None = None
        self._progress_at: float | None = None
        self._trimmer = Trimmer()
        self._ticked = asyncio.Event()
        self._engine_thread = ThreadPoolExecutor(1, thread_name_prefix="engine")

    @property
    def alive(self) -> bool:
        """A tick completes in an outage too, and a restart would not speed up the first sync."""
        patience = max(5 * self._interval, _LEAST_PATIENCE_SECONDS)
        return self._progress_at is None or time.monotonic() - self._progress_at < patience

    async def run(self) -> None:
        """Until it is cancelled."""
        try:
            await self._source.start()
            await self._source.synced()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._tick_forever())
                tasks.create_task(self._pack_forever())
                if self._backfill:
                    tasks.create_task(self._fill_history(self._backfill))
        finally:
            await self._source.close()
            self._engine_thread.shutdown()
            if self._folder:
                self._folder.close(self._snapshot)

    async def _tick_forever(self) -> None:
        self._progress_at = time.monotonic()
        while True:
            started = time.monotonic()
            try:
                await self._tick()
            except Exception:
                # The old exposition keeps its old timestamps, which alerts see. If this lasts, liveness fails.
                log.exception("the tick failed; the previous exposition is still served")
                self._process.failed_ticks.inc()
            else:
                self._progress_at = time.monotonic()
            elapsed = time.monotonic() - started
            self._process.tick_seconds.observe(elapsed)
            await asyncio.sleep(max(self._interval - elapsed, self._interval / 10))

    async def _tick(self) -> None:
        if self._snapshot and len(self._snapshot.pods) > _FEW_PODS:
            self._snapshot = None  # or two ticks' usage would be held at once. A stop now keeps the view saved earlier
        snapshot = await self._source.snapshot()
        statuses = [each.status for each in (self._backfill, self._folder) if each]
        progress = self._backfill.progress if self._backfill else None
        self._snapshot = snapshot = replace(
            snapshot, sources=[*snapshot.sources, *statuses], backfill_progress=progress
        )
        first = self.exposition is None
        loop = asyncio.get_running_loop()
        self.assessment, self.exposition = await loop.run_in_executor(self._engine_thread, self._assess, snapshot)
        self._ticked.set()
        if first:
            gc.freeze()  # imports and caches are here to stay, so later collections need not visit them
            log.info("ready", pods=len(snapshot.pods), nodes=len(snapshot.nodes or ()))
        await loop.run_in_executor(self._engine_thread, self._trimmer.trim_if_shrunk, len(snapshot.pods))
        if self._folder:
            await loop.run_in_executor(self._engine_thread, self._folder.save_if_due, snapshot)

    def _assess(self, snapshot: Snapshot) -> tuple[engine.Assessment, bytes]:
        assessment = engine.step(self._state, snapshot, self._packing)
        if self.exposition is None and len(snapshot.pods) <= _FEW_PODS:  # the first exposition can wait for these
            assessment = engine.with_packing(assessment)
            self._packing = assessment.packing
        self._process.last_tick.set_to_current_time()
        return assessment, gzipped(chain(self._renderer.text(assessment), [self._process.text()]))

    async def _fill_history(self, backfill: Backfill) -> None:
        while self.assessment is None or self.assessment.snapshot.stale:
            await asyncio.sleep(min(self._interval, 1))
        loop = asyncio.get_running_loop()
        try:
            async for block in backfill.blocks(self.assessment.snapshot):
                now = self.assessment.snapshot.time
                await loop.run_in_executor(self._engine_thread, engine.learn, self._state, block, now)
        except Exception:
            log.exception("the backfill failed; history goes on from live usage")
            backfill.status = replace(backfill.status, up=False)

    async def _pack_forever(self) -> None:
        while True:
            await self._ticked.wait()
            await asyncio.sleep(self._interval / 10)  # only the next tick needs it, and scrapes may be waiting now
            self._ticked.clear()
            cpu_seconds = await asyncio.to_thread(self._pack)
            await asyncio.sleep(
                min(
                    max(cpu_seconds - _FREE_PACKING_SECONDS, 0) / _PACKING_SHARE_OF_A_CORE,
                    _LONGEST_PACKING_PAUSE_SECONDS,
                )
            )

    def _pack(self) -> float:
        started = time.thread_time()
        try:
            self._packing = engine.with_packing(self.assessment).packing if self.assessment else None
        except Exception:
            log.exception("could not work out the nodes needed")
            self._packing = None
        return time.thread_time() - started

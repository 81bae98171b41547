"""The tick loop: read a snapshot, assess it off the event loop, and swap in the bytes that scrapes copy."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import structlog
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.analysis.nodes.packing import Packing
from fitgauge.errors import ConfigError
from fitgauge.history.past_usage import PastUsage
from fitgauge.memory import Trimmer
from fitgauge.metrics.exposition import Exposition, ExpositionSettings
from fitgauge.metrics.process import ProcessMetrics
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.supplement import Supplement
from fitgauge.sources.source import Source
from fitgauge.web.sending import OpenGzip

if TYPE_CHECKING:  # SQLite is loaded only where there is a state folder
    from fitgauge.store.state_folder import StateFolder

log = structlog.get_logger()

_PACKING_SHARE_OF_A_CORE = 0.0002
_FREE_PACKING_SECONDS = 0.01  # a small cluster is packed after every tick
_LONGEST_PACKING_PAUSE_SECONDS = 900.0
_FEW_PODS = 1000
_SUPPLEMENT_WAIT_SECONDS = 1.0
_LEAST_STUCK_SECONDS = 300.0
_TICKS_BEFORE_READING_AGAIN = 10
_LONGEST_READING_PAUSE_SECONDS = 3600.0
_REFRESH_SECONDS = 1800.0  # for the evidence that only Prometheus has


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
        supplement: Supplement | None = None,
    ) -> None:
        self.assessment: engine.Assessment | None = None
        self.tick_lock = asyncio.Lock()
        self._source = source
        self._state = state
        self._interval = interval
        self._backfill = backfill
        self._folder = folder
        self._supplement = supplement
        self._renderer = Exposition(settings)
        self._process = ProcessMetrics(settings.exports)
        self._rendered: OpenGzip | None = None
        self._snapshot: Snapshot | None = None  # to be saved on the way out
        self._packing: Packing | None = None
        self._progress_at: float | None = None
        self._trimmer = Trimmer()
        self._ticked = asyncio.Event()
        self._engine_thread = ThreadPoolExecutor(1, thread_name_prefix="engine")

    @property
    def ready(self) -> bool:
        return self.assessment is not None

    @property
    def exposition(self) -> bytes | None:
        """The gzip of a scrape, once a tick has succeeded. It is a copy, which `exposition_parts` avoids."""
        return b"".join(self.exposition_parts() or ()) if self.ready else None

    def exposition_parts(self) -> tuple[bytes, bytes] | None:
        """What the last good tick rendered, and the daemon's own health as it is now."""
        return self._rendered.ending_with(self._process.text()) if self._rendered else None

    @property
    def alive(self) -> bool:
        """A tick completes in an outage too, and a restart would not speed up the first sync."""
        stuck_after_seconds = max(5 * self._interval, _LEAST_STUCK_SECONDS)
        return self._progress_at is None or time.monotonic() - self._progress_at < stuck_after_seconds

    async def run(self) -> None:
        """Until it is cancelled, or finds that the state folder is another cluster's."""
        try:
            await self._source.start()
            await self._source.synced()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._tick_forever())
                tasks.create_task(self._pack_forever())
                if self._backfill:
                    tasks.create_task(self._fill_history(self._backfill))
        except* ConfigError as refused:
            raise refused.exceptions[0] from None
        finally:
            await self._source.close()
            if self._supplement:
                await self._supplement.close()
            self._engine_thread.shutdown()
            if self._folder:
                self._folder.close(self._snapshot)

    async def _tick_forever(self) -> None:
        self._progress_at = time.monotonic()
        while True:
            started = time.monotonic()
            try:
                async with self.tick_lock:
                    await self._tick()
            except ConfigError:
                raise
            except Exception:
                # The old exposition keeps its old timestamps, which alerts see. If this lasts, liveness fails.
                log.exception("the tick failed; the previous exposition is still served")
                self._process.failed_ticks.inc()
                self._rendered = self._rendered or OpenGzip([])  # failures show even if no tick has succeeded
            else:
                self._progress_at = time.monotonic()
            elapsed = time.monotonic() - started
            self._process.tick_seconds.observe(elapsed)
            await asyncio.sleep(max(self._interval - elapsed, self._interval / 10))

    async def _tick(self) -> None:
        if self._snapshot and len(self._snapshot.pods) > _FEW_PODS:
            self._snapshot = None  # or two ticks' usage would be held at once. A stop now keeps the view saved earlier
        snapshot = await self._source.snapshot()
        if self._supplement:
            snapshot = await self._supplement.added_to(snapshot, min(self._interval / 2, _SUPPLEMENT_WAIT_SECONDS))
        if self._backfill:
            snapshot = self._backfill.added_to(snapshot)
        if self._folder:
            snapshot = replace(snapshot, sources=[*snapshot.sources, self._folder.status])
        self._snapshot = snapshot
        if self._backfill and any(status.partial for status in snapshot.sources):
            self._backfill.note_partial_usage(snapshot.time)
        first = not self.ready
        loop = asyncio.get_running_loop()
        self.assessment, self._rendered = await loop.run_in_executor(self._engine_thread, self._assess, snapshot)
        self._process.last_tick.set_to_current_time()
        self._ticked.set()
        if first:
            gc.freeze()  # imports and caches are here to stay, so later collections need not visit them
            log.info("ready", pods=len(snapshot.pods), nodes=len(snapshot.nodes or ()))
        await loop.run_in_executor(self._engine_thread, self._trimmer.trim_if_shrunk, len(snapshot.pods))
        if self._folder:
            await loop.run_in_executor(self._engine_thread, self._folder.save_if_due, snapshot)

    def _assess(self, snapshot: Snapshot) -> tuple[engine.Assessment, OpenGzip]:
        if self._folder:
            self._folder.admit(snapshot)
        clock = self._state.clock
        was_doubted = clock.held or clock.contradicted
        assessment = engine.step(self._state, snapshot, self._packing)
        if (clock.held or clock.contradicted) and not was_doubted:
            log.warning(
                "the clock does not fit history or the times of the usage samples; check it and the nodes' clocks"
            )
        if not self.ready and len(snapshot.pods) <= _FEW_PODS:  # the first exposition can wait for these
            assessment = engine.with_packing(assessment)
            self._packing = assessment.packing
        return assessment, OpenGzip(self._renderer.sections(assessment), self._rendered)

    async def _fill_history(self, backfill: Backfill) -> None:
        shortest_pause = pause = _TICKS_BEFORE_READING_AGAIN * self._interval
        try:
            await self._learn(backfill.blocks(await self._believed_snapshot()))
            while True:
                read_at = time.monotonic()
                await asyncio.sleep(pause)
                while not backfill.has_partial_hours and time.monotonic() - read_at < _REFRESH_SECONDS:
                    await asyncio.sleep(min(pause, _REFRESH_SECONDS))
                await self._learn(backfill.blocks_again(await self._believed_snapshot()))
                pause = min(2 * pause, _LONGEST_READING_PAUSE_SECONDS) if backfill.has_partial_hours else shortest_pause
        except Exception:
            log.exception("the backfill failed; history goes on from live usage")
            backfill.status = replace(backfill.status, up=False)

    async def _believed_snapshot(self) -> Snapshot:
        """Waits for current pods, and for a time at which the right 14 days would be read."""
        while True:
            if self.assessment and not self.assessment.snapshot.stale:
                clock, is_live = self._state.clock, bool(self.assessment.snapshot.whole_kinds)
                if not (is_live and (clock.held or clock.contradicted)):
                    return self.assessment.snapshot
            await asyncio.sleep(min(self._interval, 1))

    async def _learn(self, blocks: AsyncIterator[PastUsage]) -> None:
        loop = asyncio.get_running_loop()
        async for block in blocks:
            assert self.assessment
            now = self.assessment.snapshot.time
            await loop.run_in_executor(self._engine_thread, engine.learn, self._state, block, now)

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

"""A backfill that reads only this cluster's series, and nothing from a mixture."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Sequence

import structlog
from msgspec.structs import replace

from fitgauge.errors import FitgaugeError
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.snapshot import Snapshot
from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import KubeError
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.census import Census, MixtureError
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.clusters import Verdict
from fitgauge.sources.prometheus.sample import Sample, sample_of

log = structlog.get_logger()

CHECK_SECONDS = 120.0  # for each query
_PAUSES_AFTER_A_MIXTURE = 6  # to find that out took many queries


class CheckedBackfill(Backfill):
    """With `retry_forever` it tries again after `pause_seconds`; otherwise a store that can't be used is an error."""

    def __init__(
        self,
        prometheus: Prometheus,
        *,
        retry_forever: bool = False,
        group_labels: Sequence[str] = (),
        pause_seconds: float = 300.0,
    ) -> None:
        super().__init__(prometheus, retry_forever=retry_forever, group_labels=group_labels)
        self.notes: list[str] = []  # on what is read
        self._store, self._census = prometheus, Census(prometheus)
        self._keeps_trying, self._pause_seconds = retry_forever, pause_seconds
        self._is_ready = False
        self._obstacle: FitgaugeError | None = None
        self._is_waiting = False
        self._latest: Snapshot | None = None

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        """A backfill that can't begin has no progress, which would lower the confidence in live history."""
        if self._is_waiting and not snapshot.stale:
            self._latest = snapshot
        added = super().added_to(snapshot)
        if self._is_ready:
            return added
        sources = [*snapshot.sources, replace(self.status, up=not self._obstacle)]
        return replace(added, sources=sources, backfill_progress=None if self._obstacle else self.progress)

    async def blocks(self, snapshot: Snapshot) -> AsyncIterator[PastUsage]:
        backoff = Backoff()
        while not await self._can_read(snapshot):
            # The pods of the first try may be long gone by the next.
            self._is_waiting, self._latest = True, snapshot
            del snapshot
            await asyncio.sleep(self._pause(backoff))
            snapshot, self._is_waiting, self._latest = self._latest, False, None
        if self.cache:
            self.cache.checked = self._census.checked(snapshot.time)
        blocks = super().blocks(snapshot)
        del snapshot  # this can take long, and would keep every pod of that moment alive
        async for block in blocks:
            yield block

    async def blocks_again(self, snapshot: Snapshot) -> AsyncIterator[PastUsage]:
        """Another cluster may have begun to write since."""
        if await self._can_read(snapshot):
            blocks = super().blocks_again(snapshot)
            del snapshot
            async for block in blocks:
                yield block

    async def _prepare(self, sample: Sample) -> list[str]:
        """Raises if the store can't be read. Returns the notes."""
        try:
            if (verdict := await self._count_clusters(sample)).is_mixture:
                raise MixtureError(self._store.url, verdict)
        except KubeError as error:
            raise FitgaugeError(f"cannot read history from Prometheus: {error}") from None
        return [self._census.note]

    async def _count_clusters(self, sample: Sample) -> Verdict:
        if self.wanted:
            sample = dataclasses.replace(sample, namespaces=frozenset([self.wanted.namespace]))
        earlier = self.cache.last_check(sample.namespaces) if self.cache else None
        return await self._census.take(sample, CHECK_SECONDS, past=True, earlier=earlier)

    def _pause(self, backoff: Backoff) -> float:
        if isinstance(self._obstacle, MixtureError):
            return _PAUSES_AFTER_A_MIXTURE * self._pause_seconds
        return backoff.next_seconds()

    def _tell(self, obstacle: FitgaugeError) -> None:
        log.warning("no history from Prometheus; trying again now and then", error=str(obstacle))

    async def _can_read(self, snapshot: Snapshot) -> bool:
        try:
            notes = list(filter(None, await self._prepare(await asyncio.to_thread(sample_of, snapshot))))
        except FitgaugeError as error:
            if not self._keeps_trying:
                raise
            if type(error) is not type(self._obstacle):
                self._tell(error)
            self._is_ready, self._obstacle = False, error.with_traceback(None)  # whose frames hold the snapshot
            return False
        finally:
            await self._store.close()
        for note in notes:
            if note not in self.notes:
                log.info(note)
        self._is_ready, self._obstacle, self.notes = True, None, notes
        return True

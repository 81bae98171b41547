"""Reads the last 14 days, a namespace and a few hours at a time, newest first, and then the peaks before them."""

import asyncio
import itertools
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

import structlog
from msgspec import structs

from fitgauge.errors import FitgaugeError
from fitgauge.history.coverage import Coverage
from fitgauge.history.layout import DAY, HOUR, LOOK_BACK_SECONDS, SLOT_SECONDS, WINDOW_SECONDS
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.progress import Progress
from fitgauge.model.snapshot import Snapshot, SourceStatus
from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import KubeError
from fitgauge.sources.prometheus.block import Block
from fitgauge.sources.prometheus.blocks import BlockReader, hours_of
from fitgauge.sources.prometheus.cache import SETTLING_SECONDS, BlockCache
from fitgauge.sources.prometheus.client import MEMORY, Prometheus
from fitgauge.sources.prometheus.naming import Naming, Wanted, namings
from fitgauge.sources.prometheus.old_peaks import OVERLAP_SECONDS
from fitgauge.sources.prometheus.pace import Pace
from fitgauge.sources.prometheus.past_ledger import PastLedger
from fitgauge.sources.prometheus.retrying import TOO_MANY_REQUESTS

log = structlog.get_logger()

_TOO_LARGE = (400, 413, 422)  # Prometheus, Thanos and Mimir, when a query passes one of their limits
_TRIES_OF_A_ONE_SHOT = 3
_READING = "reading history from Prometheus"
_OLD_SECONDS = WINDOW_SECONDS - DAY  # a peak is read as an old one a while before it leaves the window

# One namespace's blocks. None follows a failed query, and lets the other namespaces go first.
_Blocks = AsyncIterator[PastUsage | None]


class Backfill:
    """With `retry_forever` it waits through an outage; otherwise failure is an error."""

    def __init__(
        self, prometheus: Prometheus, *, retry_forever: bool = False, group_labels: Sequence[str] = ()
    ) -> None:
        self.status = SourceStatus("prometheus_backfill", up=True)
        self.cache: BlockCache | None = None  # these two are for one-shot commands
        self.wanted: Wanted | None = None
        self._progress = Progress(_READING)
        self._prometheus, self._group_labels = prometheus, group_labels
        self._reader = BlockReader(prometheus, group_labels)
        self._retry_forever = retry_forever
        self._partial: dict[str | None, set[int]] = defaultdict(set)  # hours to read again; None is every namespace
        self._unread: set[str] = set()  # namespaces with hours that were given up
        self._partly_read: set[str] = set()  # namespaces, until all that was partial has been read again
        self._partial_old: set[str] = set()  # namespaces
        self._series, self._has_usage = 0, False

    @property
    def progress(self) -> float:
        return self._progress.share

    @property
    def has_partial_hours(self) -> bool:
        return any(self._partial.values()) or bool(self._partial_old)

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        """With how far the reading is, and what it lacks."""
        is_narrow = bool(self.wanted and self.wanted.workload)
        lacking = ""
        if self.progress == 1:
            lacking = self._reader.lacking.sentence(self._reader.newest, of_one_workload=is_narrow)
        return structs.replace(
            snapshot,
            sources=[*snapshot.sources, self.status],
            backfill_progress=self.progress,
            gaps=tuple(dict.fromkeys(filter(None, (*snapshot.gaps, lacking)))),
            partly_read=frozenset(self._partly_read),
        )

    def note_partial_usage(self, now: float) -> None:
        self._partial[None].add(int(now // HOUR))

    async def blocks(self, snapshot: Snapshot) -> AsyncIterator[PastUsage]:
        self._reader.newest = newest = int(snapshot.time // SLOT_SECONDS) * SLOT_SECONDS
        pending = await asyncio.to_thread(namings, snapshot, self._group_labels, self.wanted)
        work = WINDOW_SECONDS * sum(naming.containers for naming in pending)
        self._progress = Progress(_READING, work, is_awaited=not self._retry_forever)
        if self.cache:
            self.cache.begin([each.namespace for each in pending], newest - WINDOW_SECONDS, _look_back(newest))
        del snapshot  # this can take long, and would keep every pod of that moment alive
        try:
            async for block in _in_turn(deque(self._window(pending.pop(), newest) for _ in range(len(pending)))):
                yield block
        finally:
            await self._prometheus.close()
        self._progress.share = 1.0
        if self._has_usage:
            log.info("backfill done", series_read=self._series)
        elif not self._unread and not self.wanted:
            log.warning(f"backfill found no {MEMORY} for these pods; check --prometheus.selector and cAdvisor's scrape")

    async def blocks_again(self, snapshot: Snapshot) -> AsyncIterator[PastUsage]:
        """The hours whose answers were partial, and those since the last reading: no other source has their signs."""
        since, newest = self._reader.newest - SETTLING_SECONDS, int(snapshot.time // SLOT_SECONDS) * SLOT_SECONDS
        self._reader.newest = newest
        pending = await asyncio.to_thread(namings, snapshot, self._group_labels)
        del snapshot
        partial, self._partial = self._partial, defaultdict(set)
        self._unread.clear()
        self._reader.probed.clear()
        self._partly_read &= {naming.namespace for naming in pending}
        self._partial_old &= self._partly_read
        everywhere = partial[None].union(hours_of(max(since, newest - WINDOW_SECONDS), newest))
        queue = deque(self._again(naming, partial[naming.namespace] | everywhere, since, newest) for naming in pending)
        try:
            async for block in _in_turn(queue):
                yield block
        finally:
            await self._prometheus.close()

    async def _window(self, naming: Naming, newest: int) -> _Blocks:
        empty: set[int] = set()
        found = False
        self._reader.ledgers[naming.namespace] = PastLedger(naming.today)
        async for block in self._between(naming, Pace(naming.containers), newest - WINDOW_SECONDS, newest):
            if block and not (block.keys or block.doubted or block.signs):
                empty.update(hour for each in block.read for hour in each.hours)
            else:
                found = found or block is not None
                yield block
        if found and empty:
            keys = list(naming.keys)
            yield PastUsage([], newest, read=[Coverage(keys, hours) for hours in _runs(empty)])
        async for block in self._finish(naming, _look_back(newest) if found else newest, newest):
            yield block

    async def _again(self, naming: Naming, wanted: set[int], since: int, newest: int) -> _Blocks:
        pace = Pace(naming.containers)
        for hours in _runs(wanted):
            oldest, end = max(hours.start * HOUR, newest - WINDOW_SECONDS), min(hours.stop * HOUR, newest)
            async for block in self._between(naming, pace, oldest, end):
                yield block
        oldest = _look_back(newest)
        if naming.namespace not in self._partial_old:
            oldest = max(oldest, since - _OLD_SECONDS)
        async for block in self._finish(naming, oldest, newest):
            yield block

    async def _finish(self, naming: Naming, oldest: int, newest: int) -> _Blocks:
        """The old peaks from `oldest` on, and then the ledger's past, which is of use only if it is whole."""
        namespace, pace = naming.namespace, Pace(naming.containers, HOUR)
        oldest, end = oldest // HOUR * HOUR, (newest - _OLD_SECONDS) // HOUR * HOUR
        if not self._retry_forever:  # it has no use for a day that counts only from tomorrow on
            end = min(end, end // DAY * DAY + OVERLAP_SECONDS // 2)
        if namespace in self._unread:  # it gets no cut anyway, and more would only fail too
            self._partial_old.add(namespace)
            return
        self._partial_old.discard(namespace)
        while end > oldest:
            block, end = await self._next_block(naming, pace, oldest, end, is_old=True)
            if block and block.partial:
                self._partial_old.add(namespace)
                self._partly_read.add(namespace)
            if not block or block.signs:
                yield block
        if not self._partial[namespace]:
            if (ledger := self._reader.ledgers.pop(namespace, None)) and (entries := list(ledger.entries(newest))):
                yield PastUsage([], newest, entries=entries)
            if namespace not in self._partial_old:
                self._partly_read.discard(namespace)

    async def _between(self, naming: Naming, pace: Pace, oldest: int, end: int) -> _Blocks:
        while end > oldest:
            block, start = await self._next_block(naming, pace, oldest, end, is_old=False)
            self._progress.advance(naming.containers * (end - start))
            yield block and self._with_coverage(block, naming, start, end, oldest)
            end = start

    async def _next_block(
        self, naming: Naming, pace: Pace, oldest: int, end: int, *, is_old: bool
    ) -> tuple[PastUsage | None, int]:
        """The block that ends at `end`, and its start. None after a failure that deserves another try."""
        block, read = None, self._reader.read_old if is_old else self._reader.read
        ledger = self._reader.ledgers.get(naming.namespace)
        incidents = ledger.first_incident_at if ledger and not is_old else {}
        if self.cache:
            held, block = self.cache.newest(naming, range(oldest, end), incidents, is_old=is_old)
            if block:
                return self._taken_in(block, naming, held, is_old=is_old), held.start
            oldest = held.stop
        try:
            while block is None:
                start, began = max(oldest, pace.start(end)), time.monotonic()
                block = await read(naming, start, end, pace)
        except KubeError as error:
            seconds, too_large = time.monotonic() - began, error.status in _TOO_LARGE
            if not too_large or end - start <= pace.step:
                await self._wait_for_server(end)
            if not (skipped := pace.failed(end - start, seconds, too_large=too_large)):
                return None, end
            start = max(oldest, (end - skipped) // HOUR * HOUR)
            return self._give_up(naming, start, error), start
        pace.succeeded()
        self.status = SourceStatus(self.status.source, not self._unread, time.time())
        if self.cache:
            self.cache.keep(naming, range(start, end), block, incidents, is_old=is_old)
        return self._taken_in(block, naming, range(start, end), is_old=is_old), start

    def _taken_in(self, block: Block, naming: Naming, span: range, *, is_old: bool) -> PastUsage:
        """What is history's, after the rest has gone where it belongs."""
        self._series += block.series
        self._reader.lacking.found(block.tags)
        if block.named:
            self._has_usage = True
            self._reader.lacking.found_usage(block.seen.start)
        if not is_old and not block.usage.partial and (ledger := self._reader.ledgers.get(naming.namespace)):
            ledger.add(block.amounts, block.incidents, span)
        return replace(block.usage, signs=[naming.believed(each) for each in block.usage.signs])

    def _with_coverage(self, block: PastUsage, naming: Naming, start: int, end: int, oldest: int) -> PastUsage:
        partial, keys = self._partial[naming.namespace], list(naming.keys.union(block.keys))
        if block.partial:
            # An hour of which another part was read passes for watched, so the hour before it carries the mark too.
            hours = hours_of(max(oldest, start - HOUR), end)
            partial.update(hours)
            self._partly_read.add(naming.namespace)
            return replace(block, doubted=[Coverage(sorted(keys), hours)])
        # The newer part of an hour was read before, so the block that holds its start completes it.
        first = start // HOUR if start == oldest else -(-start // HOUR)
        whole = set(range(first, hours_of(start, end).stop)) - partial
        return replace(block, read=[Coverage(keys, each) for each in _runs(whole)])

    def _give_up(self, naming: Naming, start: int, error: KubeError) -> PastUsage:
        if naming.namespace not in self._unread:
            self._unread.add(naming.namespace)
            log.warning(
                "cannot read all of a namespace's history, even in parts; it is partial, and no basis for a cut",
                namespace=naming.namespace,
                error=str(error),
            )
        self.status = SourceStatus(self.status.source, False, self.status.last_success_at)
        return PastUsage([], start, partial=True)

    async def _wait_for_server(self, end: int) -> None:
        """Returns when Prometheus answers anything at all. An outage is no reason to give up a namespace."""
        backoff = Backoff()
        for tries in itertools.count(2):
            try:
                await self._reader.probe(end)
                return
            except KubeError as again:
                lasting = (again.status or 500) < TOO_MANY_REQUESTS
                if not self._retry_forever and (tries == _TRIES_OF_A_ONE_SHOT or lasting):
                    raise FitgaugeError(f"cannot read history from Prometheus: {again}") from None
                if self.status.up:
                    log.warning("cannot read history from Prometheus; retrying with back-off", error=str(again))
            self.status = SourceStatus(self.status.source, False, self.status.last_success_at)
            await asyncio.sleep(backoff.next_seconds())


async def _in_turn(queue: deque[_Blocks]) -> AsyncIterator[PastUsage]:
    while queue:
        blocks = queue.popleft()
        async for block in blocks:
            if block is None:
                queue.append(blocks)
                break
            yield block


def _look_back(newest: int) -> int:
    """History keeps old peaks by the day, so the first is read whole."""
    return (newest - LOOK_BACK_SECONDS) // DAY * DAY


def _runs(hours: set[int]) -> list[range]:
    firsts, lasts = (sorted(hour for hour in hours if hour + step not in hours) for step in (-1, 1))
    return [range(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]

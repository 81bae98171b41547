"""Keeps one collection's cache current: list, watch, and recover from whatever goes wrong."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable

from fitgauge.kube.client import ApiClient
from fitgauge.kube.resources import Collection, watch
from fitgauge.model.settings import Settings
from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import CredentialsError, KubeError, StatusError, TransportError
from fitgauge.sources.cluster.kinds import KINDS, Kind
from fitgauge.sources.cluster.lists import list_pages
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.watch_cache import WatchCache

POLL_SECONDS = 60.0  # for a kind that is not installed or is optional, and where `list` is granted but `watch` is not
SETTLE_SECONDS = 1.0  # an expired version is answered with 200 and only then with an error
HEALTHY_SECONDS = 30.0
REFUSALS_TO_FORGET = 3  # a starting API server refuses everything for a moment
_OPTIONAL_REFUSED = (
    "missing permission to list and watch some of "
    f"{', '.join(kind.plural for kind in KINDS if kind.optional and not kind.custom)}; "
    "owner chains and workloads without pods are left out until granted"
)


class Watch:
    def __init__(
        self,
        client: ApiClient,
        kind: Kind,
        namespace: str | None,
        settings: Settings,
        *,
        watch_seconds: float,
        start_cached: bool,
        problems: Problems,
        on_change: Callable[["Watch"], None],
    ) -> None:
        self.kind = kind
        self.cache = WatchCache(kind, settings)
        self.up = False
        self.last_success_at: float | None = None
        self.missing_permission: str | None = None
        self.error: KubeError | None = None
        self.failures = 0
        self.refusals = 0
        """Lists in a row that were answered with 403 or 404."""
        self._client = client
        self._collection = Collection(
            kind.api_version, kind.plural, namespace, kind.field_selector or "", kind.metadata_only
        )
        self._watch_seconds = watch_seconds
        self._list_cached = start_cached
        self._problems = problems
        self._on_change = on_change
        self._version: str | None = None
        self._watch_refused = False
        self._expiries = 0
        self._backoff = Backoff()
        self._server_is_back = asyncio.Event()

    @property
    def settled(self) -> bool:
        """Whether waiting longer would tell nothing new."""
        return self.cache.filled or self.refusals > 0

    @property
    def not_granted(self) -> bool:
        return self.kind.optional and self.refusals > 0

    def retry_now(self) -> None:
        """The server is known to be back, so cut a back-off short."""
        if self.error and not self.refusals and not self._watch_refused:
            self._server_is_back.set()

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            try:
                if self._version is None:
                    await self._list()
                began = time.monotonic()
                await self._watch()
                error = None
            except KubeError as caught:
                error = caught.with_traceback(None)  # whose frames would keep a half-read list alive
            lasted = time.monotonic() - began
            healthy = self.up and lasted >= min(HEALTHY_SECONDS, self._watch_seconds / 2)
            if healthy:
                self._backoff.reset()
                self._expiries = 0
            if error:
                await self._recover(error)
            elif not healthy:  # a server that ends every watch at once must not be called in a tight loop
                await asyncio.sleep(min(self._backoff.next_seconds(), self._watch_seconds))

    async def _list(self) -> None:
        # Once only: a later list must not go back in time, and a cache's version can be too old to page from.
        cached, self._list_cached = self._list_cached, False
        async with contextlib.aclosing(list_pages(self._client, self._collection, cached=cached)) as pages:
            self._version = await self.cache.replace(pages)
        self.refusals = 0
        self._succeeded()

    async def _watch(self) -> None:
        seconds = self._watch_seconds * random.uniform(0.75, 1.25)  # so that the watches do not all renew together
        async with watch(self._client, self._collection, self._version or "", seconds) as events:
            self._watch_refused = False
            settling = asyncio.get_running_loop().call_later(SETTLE_SECONDS, self._succeeded_if_failed)
            try:
                async for event in events:
                    self._version = await self.cache.apply(event) or self._version
                    self._succeeded()
            finally:
                settling.cancel()
        self._succeeded()

    def _succeeded_if_failed(self) -> None:
        if self.error:
            self._succeeded()

    def _succeeded(self) -> None:
        self.last_success_at = time.time()
        if self.error and not self._watch_refused:
            self.error = self.missing_permission = None
            self._problems.clear(self)
        if not self.up:
            self.up = True
            self._on_change(self)

    async def _recover(self, error: KubeError) -> None:
        status = error.status
        listing = self._version is None
        if isinstance(error, StatusError) and error.needs_relist:
            self._version = None
            self._expiries += 1
            if self._expiries == 1:
                return  # routine after a compaction or a restart
            if self._expiries > 2:
                self._failed(error, f"the API server keeps expiring lists and watches of {self._name}; retrying")
        elif status == 404 and listing and self.kind.custom:
            self.cache.reset(filled=True)
            self.refusals, self._watch_refused = 0, False
            self._succeeded()
            await asyncio.sleep(POLL_SECONDS)
            return
        elif status in (403, 404) and listing:
            self._list_refused(error, forbidden=status == 403)
            if self.kind.optional and not self.cache.filled:
                await asyncio.sleep(POLL_SECONDS)
                return
        elif status in (403, 404):
            self._version = None  # the list tells whether the objects may still be read
            if self._watch_refused and status == 403:
                self.error, self.missing_permission = error, f"watch {self._name}"
                self._problems.report(self, f"missing permission to watch {self._name}; listing them once a minute")
                await asyncio.sleep(POLL_SECONDS)
                return
            self._watch_refused = status == 403
        else:
            self._failed(error, _describe(error))
        await self._wait(error.retry_after_seconds)

    def _list_refused(self, error: KubeError, *, forbidden: bool) -> None:
        self.refusals += 1
        self._watch_refused = False
        if self.refusals >= REFUSALS_TO_FORGET:
            self.cache.reset(filled=False)
        if forbidden:
            self.missing_permission = f"list {self._name}"
            problem = (
                f"missing permission to list and watch {self._name}; what depends on them is left out until granted"
            )
        else:
            self.missing_permission = None
            problem = f"the API server does not serve {self._name}; what depends on them is left out"
        if self.kind.optional and self.kind.custom:
            self._failed(error, None)  # a refusal comes before "not found", and most clusters have no such resource
        else:
            self._failed(error, _OPTIONAL_REFUSED if self.kind.optional else problem)

    def _failed(self, error: KubeError, problem: str | None) -> None:
        self.up, self.error = False, error
        self.failures += 1
        if problem:
            self._problems.report(self, problem, error=str(error))
        self._on_change(self)

    async def _wait(self, at_least_seconds: float) -> None:
        self._server_is_back.clear()
        await asyncio.sleep(at_least_seconds)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(max(self._backoff.next_seconds() - at_least_seconds, 0)):
                await self._server_is_back.wait()

    @property
    def _name(self) -> str:
        return self._collection.rbac_name


def _describe(error: KubeError) -> str:
    if isinstance(error, CredentialsError) or error.status == 401:
        return "no working credentials for the API server; retrying with back-off"
    if isinstance(error, TransportError):
        return "no answer from the API server; retrying with back-off"
    return f"the API server answers HTTP {error.status}; retrying with back-off"

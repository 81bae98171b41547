"""The live cluster: a watch for each kind, and usage on each tick."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Protocol, cast

from fitgauge.errors import ConfigError, FitgaugeError
from fitgauge.kube.client import ApiClient
from fitgauge.model.controller import Namespace
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod
from fitgauge.model.record import Record
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import Snapshot, SourceStatus
from fitgauge.model.usage import Usage
from fitgauge.sources.cluster.kinds import KINDS, NAMESPACES, NODES, PODS, Kind, build_snapshot
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.settings import ClusterSettings
from fitgauge.sources.cluster.watch import Watch
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.live import PrometheusUsage
from fitgauge.sources.prometheus.service import ServiceProxy, is_in_cluster, named_service
from fitgauge.sources.usage.metrics_api import NODE_METRICS, MetricsApi

OTHER_KINDS_WAIT_SECONDS = 30.0
UNKNOWN_AFTER_SECONDS = 300.0
_NAMING_FIELDS = ("pods", "nodes", "owners", "controllers")  # old or partial records of these are better than none


class UsageSource(Protocol):
    def prefetch(self) -> None:
        """Begin the first read while the lists run, if that is possible."""

    async def read(self, pods: Sequence[Pod], nodes: Sequence[Node] | None) -> Usage: ...

    def statuses(self) -> list[SourceStatus]: ...

    async def close(self) -> None: ...


class ClusterSource:
    """Without `retry_forever`, as in a one-shot command, `synced` raises if pods cannot be listed. Closes `client`."""

    def __init__(
        self,
        client: ApiClient,
        cluster: ClusterSettings,
        settings: Settings,
        *,
        retry_forever: bool = True,
    ) -> None:
        _check_skipped(cluster.skipped_sources)
        self.client = client
        self._cluster = cluster
        self._retry_forever = retry_forever
        self._changed = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        problems = Problems()
        self._usage = _usage_source(client, cluster, problems)
        namespaces = tuple(dict.fromkeys(cluster.namespaces))
        self._by_kind = {
            kind: [
                Watch(
                    client,
                    kind,
                    namespace,
                    settings,
                    watch_seconds=cluster.watch_seconds,
                    start_cached=self._retry_forever and kind is PODS,
                    problems=problems,
                    on_change=self._on_change,
                )
                for namespace in (namespaces if namespaces and kind.namespaced else (None,))
            ]
            for kind in KINDS
            if kind.source not in cluster.skipped_sources
        }
        self._watches = [watch for watches in self._by_kind.values() for watch in watches]

    async def start(self) -> None:
        self._tasks = [asyncio.create_task(watch.run(), name=f"watch {watch.kind.source}") for watch in self._watches]
        for task in self._tasks:
            task.add_done_callback(lambda _: self._changed.set())
        if self._usage:
            self._usage.prefetch()

    async def synced(self) -> None:
        pods = self._by_kind[PODS]
        one_shot = not self._retry_forever
        await self._until(lambda: all(watch.settled or (one_shot and watch.failures > 1) for watch in pods))
        if one_shot and (failed := next((watch for watch in pods if not watch.cache.filled), None)):
            hint = ". Use --namespace for the namespaces that you may read" if failed.missing_permission else ""
            raise FitgaugeError(f"cannot list pods: {failed.error}{hint}")
        # The server answers now, so a kind that fails twice more has trouble of its own, and is not waited for.
        enough = {watch: watch.failures + 2 for watch in self._watches}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(OTHER_KINDS_WAIT_SECONDS):
                await self._until(lambda: all(watch.settled or watch.failures >= enough[watch] for watch in enough))

    async def snapshot(self) -> Snapshot:
        self._raise_if_a_watch_crashed()
        usage = Usage()
        if self._usage and not self._stale():
            pods = cast(list[Pod], self._records(PODS))
            usage = await self._usage.read(pods, cast(list[Node] | None, self._records(NODES)))
        stale = self._stale()  # the outage may have begun while usage was read
        records = {kind: found for kind in self._by_kind if (found := self._records(kind)) is not None}
        if NAMESPACES in records and (wanted := self._cluster.namespaces):
            records[NAMESPACES] = [each for each in cast(list[Namespace], records[NAMESPACES]) if each.name in wanted]
        statuses = [
            _status(kind, granted)
            for kind, watches in self._by_kind.items()
            if (granted := [watch for watch in watches if not watch.not_granted])
        ]
        # Those who read `whole_kinds` look for the objects in `owners`, where controllers are not.
        whole = [kind for kind, watches in self._by_kind.items() if not kind.optional and all(w.up for w in watches)]
        for status in self._usage.statuses() if self._usage else ():
            statuses.append(SourceStatus(status.source, False, status.last_success_at) if stale else status)
        return build_snapshot(
            time.time(),
            records,
            Usage() if stale else usage,
            statuses,
            whole_kinds=frozenset(kind.kind for kind in whole),
            all_pods_visible=not self._cluster.namespaces,
            stale=stale,
        )

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._usage:
            await self._usage.close()
        await self.client.close()

    def _stale(self) -> bool:
        known = [watch for watch in self._by_kind[PODS] if watch.cache.filled]
        return not known or not all(watch.up for watch in known)

    def _records(self, kind: Kind) -> list[Record] | None:
        watches = self._by_kind.get(kind, [])
        known = [watch for watch in watches if watch.cache.filled]
        if not known:
            return None
        # A budget or an autoscaler that is missing from a list would be taken not to exist.
        if kind.field not in _NAMING_FIELDS and (len(known) < len(watches) or any(map(self._left_behind, known))):
            return None
        if len(known) == 1:
            return known[0].cache.records()
        return [record for watch in known for record in watch.cache.records()]

    def _left_behind(self, watch: Watch) -> bool:
        """Down for long while pods are current. In a whole outage everything is kept, and marked stale together."""
        return not watch.up and not self._stale() and time.time() - (watch.last_success_at or 0) > UNKNOWN_AFTER_SECONDS

    def _on_change(self, changed: Watch) -> None:
        self._changed.set()
        if changed.kind is PODS and changed.up:
            for watch in self._watches:
                if watch.kind is not PODS:
                    watch.retry_now()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._raise_if_a_watch_crashed()
            self._changed.clear()
            await self._changed.wait()

    def _raise_if_a_watch_crashed(self) -> None:
        """A bug must not leave a frozen cache that looks current."""
        for task in self._tasks:
            if task.done():
                task.result()


def _status(kind: Kind, watches: Sequence[Watch]) -> SourceStatus:
    successes = [watch.last_success_at for watch in watches if watch.last_success_at is not None]
    return SourceStatus(
        kind.source,
        up=all(watch.up for watch in watches),
        last_success_at=min(successes, default=None),
        missing_permission=next((watch.missing_permission for watch in watches if watch.missing_permission), None),
        skipped_objects=sum(watch.cache.odd_count for watch in watches),
    )


def _usage_source(client: ApiClient, cluster: ClusterSettings, problems: Problems) -> UsageSource | None:
    if cluster.usage_source == "kubelet":
        from fitgauge.sources.usage.kubelet import Kubelets

        return Kubelets(client.credentials, cluster, problems)
    if cluster.usage_source == "prometheus" and cluster.prometheus:
        endpoint = cluster.prometheus.endpoint
        proxy = ServiceProxy(client, named_service(endpoint)) if is_in_cluster(endpoint) else None
        return PrometheusUsage(Prometheus(cluster.prometheus, proxy), cluster, problems)
    return MetricsApi(client, cluster, problems) if cluster.usage_source == "metrics-api" else None


def _check_skipped(sources: Sequence[str]) -> None:
    optional = [*(kind.source for kind in KINDS if kind is not PODS), NODE_METRICS]
    for source in sources:
        if source not in optional:
            raise ConfigError(f"--skip-source: {source!r} is not one of {', '.join(optional)}")

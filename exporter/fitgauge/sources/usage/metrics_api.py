"""Usage from metrics.k8s.io, which metrics-server serves. It has neither pages nor watches."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from fitgauge.kube.client import ApiClient
from fitgauge.kube.resources import Collection
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod
from fitgauge.model.pod_samples import PodSamples
from fitgauge.model.snapshot import SourceStatus
from fitgauge.model.usage import NodeUsage, Usage
from fitgauge.net.errors import KubeError, StatusError, TransportError
from fitgauge.sources.cluster.decode.usage import PodColumns, decode_node_list, decode_pod_list, pod_samples
from fitgauge.sources.cluster.lists import list_parts
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.settings import ClusterSettings

Part = TypeVar("Part")
Samples = TypeVar("Samples")

API_VERSION = "metrics.k8s.io/v1beta1"
POD_METRICS, NODE_METRICS = "pod_metrics", "node_metrics"
STALE_SECONDS = 300.0
PREFETCH_GOOD_SECONDS = 15.0

_ABSENT = (
    "the cluster has no metrics API; usage and ratios are absent. Install metrics-server, or use --usage-source kubelet"
)
_FAILING = (
    "the metrics API does not answer; usage and ratios are absent. "
    "Check metrics-server with `kubectl get apiservice v1beta1.metrics.k8s.io`, or use --usage-source kubelet"
)
_STALE = "the metrics API has only old samples; usage and ratios are absent. Check metrics-server's log, and the clocks"
_EMPTY = "the metrics API has no samples; usage and ratios are absent. Check that metrics-server can reach the kubelets"


class _Feed(Generic[Part, Samples]):
    """One list of samples, and how reading it last went."""

    def __init__(
        self,
        client: ApiClient,
        collection: Collection,
        decode: Callable[[bytes], tuple[Part, int]],
        join: Callable[[Sequence[Part]], tuple[Samples, float | None]],
        problems: Problems,
    ) -> None:
        self._client = client
        self._collection = collection
        self._decode = decode
        self._join = join
        self._problems = problems
        self._not_before = 0.0
        self.up = False
        self.last_success_at: float | None = None
        self.missing_permission: str | None = None
        self.odd_count = 0

    async def read(self, seconds: float) -> Samples | None:
        try:
            parts, odd_counts = zip(*await self._fetch(seconds), strict=True)
        except KubeError as error:
            status = error.status
            name = self._collection.rbac_name
            self.missing_permission = f"list {name}" if status == 403 else None
            forbidden = f"missing permission to list {name}; their usage is absent until granted"
            self._failed(forbidden if status == 403 else _ABSENT if status == 404 else _FAILING, error=str(error))
            return None
        self.missing_permission, self.odd_count = None, sum(odd_counts)
        samples, newest = self._join(parts)
        if newest is not None and time.time() - newest > STALE_SECONDS:
            self._failed(_STALE, age_seconds=round(time.time() - newest))
            return None
        self.up, self.last_success_at = True, time.time()
        self._problems.clear(self)
        return samples

    async def _fetch(self, seconds: float) -> list[tuple[Part, int]]:
        """One try, or a few if the server names a time that is soon enough. The next tick is the back-off."""
        deadline = time.monotonic() + seconds
        error: KubeError = TransportError("waiting as long as Retry-After asked")
        for _ in range(3):
            if self._not_before >= deadline - 1:
                break
            await asyncio.sleep(max(self._not_before - time.monotonic(), 0))
            try:
                # Around the call, so that it also covers a credential plugin.
                async with asyncio.timeout(deadline - time.monotonic()):
                    return [part async for part in list_parts(self._client, self._collection.path, self._decode)]
            except TimeoutError:
                raise TransportError(f"no answer in {seconds:.0f} s") from None
            except StatusError as refusal:
                if not refusal.retry_after_seconds:
                    raise
                error, self._not_before = refusal, time.monotonic() + refusal.retry_after_seconds
        raise error

    def _failed(self, problem: str, **details: object) -> None:
        self.up = False
        self._problems.report(self, problem, **details)


class MetricsApi:
    def __init__(self, client: ApiClient, cluster: ClusterSettings, problems: Problems) -> None:
        self._seconds = cluster.usage_deadline_seconds
        self._problems = problems
        self._prefetched: asyncio.Task[tuple[float, Usage]] | None = None
        self._pods = [
            _Feed(client, Collection(API_VERSION, "pods", namespace), decode_pod_list, _join_pods, problems)
            for namespace in dict.fromkeys(cluster.namespaces or (None,))
        ]
        nodes = _Feed(client, Collection(API_VERSION, "nodes"), decode_node_list, _join_nodes, problems)
        self._nodes = [] if NODE_METRICS in cluster.skipped_sources else [nodes]

    def prefetch(self) -> None:
        self._prefetched = asyncio.create_task(self._read_all(), name="first usage")

    async def read(self, pods: Sequence[Pod], nodes: Sequence[Node] | None) -> Usage:
        prefetched, self._prefetched = self._prefetched, None
        # One that failed before the lists ended may have met an API server that was not up yet.
        failed_early = prefetched and prefetched.done() and not all(feed.up for feed in self._pods)
        read_at, usage = await (prefetched if prefetched and not failed_early else self._read_all())
        if time.monotonic() - read_at > PREFETCH_GOOD_SECONDS:
            _, usage = await self._read_all()
        answered = all(feed.up for feed in self._pods)
        if answered and not usage.pods and any(pod.phase == "Running" for pod in pods):
            self._problems.report(self, _EMPTY)
        elif answered:
            self._problems.clear(self)
        return usage

    def statuses(self) -> list[SourceStatus]:
        return [
            SourceStatus(
                source,
                up=all(feed.up for feed in feeds),
                last_success_at=min((feed.last_success_at for feed in feeds if feed.last_success_at), default=None),
                missing_permission=next((feed.missing_permission for feed in feeds if feed.missing_permission), None),
                skipped_objects=sum(feed.odd_count for feed in feeds),
            )
            for source, feeds in ((POD_METRICS, self._pods), (NODE_METRICS, self._nodes))
            if feeds
        ]

    async def close(self) -> None:
        if self._prefetched:
            self._prefetched.cancel()
            await asyncio.gather(self._prefetched, return_exceptions=True)

    async def _read_all(self) -> tuple[float, Usage]:
        by_namespace, nodes = await asyncio.gather(
            asyncio.gather(*(feed.read(self._seconds) for feed in self._pods)),
            asyncio.gather(*(feed.read(self._seconds) for feed in self._nodes)),
        )
        answers = [each for each in by_namespace if each is not None]
        pods = answers[0] if len(answers) == 1 else {key: usage for each in answers for key, usage in each.items()}
        return time.monotonic(), Usage(pods, (nodes[0] if nodes else None) or {})


def _join_pods(parts: Sequence[PodColumns]) -> tuple[PodSamples, float | None]:
    """The samples, and the time of the newest."""
    samples = pod_samples(parts)
    return samples, float(samples.timestamps.max()) if samples else None


def _join_nodes(parts: Sequence[dict[str, NodeUsage]]) -> tuple[dict[str, NodeUsage], float | None]:
    samples = {name: sample for part in parts for name, sample in part.items()}
    return samples, max((sample.timestamp for sample in samples.values()), default=None)

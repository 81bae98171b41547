"""Prometheus as the live usage source."""

import time
from collections import defaultdict
from collections.abc import Sequence

from fitgauge.kube.errors import KubeError
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod
from fitgauge.model.snapshot import SourceStatus
from fitgauge.model.usage import ContainerUsage, NodeUsage, PodUsage, Usage, pod_usage
from fitgauge.sources.cluster_problems import Problems
from fitgauge.sources.cluster_settings import ClusterSettings
from fitgauge.sources.prometheus.client import CONTAINERS, CPU, MEMORY, PERIODS, THROTTLED, Prometheus

_Values = dict[tuple[str, ...], float]
_CONTAINER = ("namespace", "pod", "container", "id")
_LAG_SECONDS = 45.0  # a container further behind its pod's newest sample has ended
_FAILING = "Prometheus gives no usage; usage and ratios are absent"
_EMPTY = f"Prometheus has no recent {MEMORY}; usage is absent. Check --prometheus.selector and cAdvisor's scrape"


class PrometheusUsage:
    def __init__(self, prometheus: Prometheus, cluster: ClusterSettings, problems: Problems) -> None:
        self._prometheus, self._problems = prometheus, problems
        self._seconds = cluster.usage_deadline_seconds
        self._namespaces = f'namespace=~"{"|".join(cluster.namespaces)}"' if cluster.namespaces else ""
        self._status = SourceStatus("prometheus", up=False)

    def prefetch(self) -> None:
        """The queries are quick."""

    def statuses(self) -> list[SourceStatus]:
        return [self._status]

    async def close(self) -> None:
        await self._prometheus.close()

    async def read(self, pods: Sequence[Pod], nodes: Sequence[Node] | None) -> Usage:
        try:
            usage = await self._read(time.time(), time.monotonic() + self._seconds)
        except KubeError as error:
            self._problems.report(self, _FAILING, error=str(error))
            self._status = SourceStatus(self._status.source, False, self._status.last_success_at)
            return Usage()
        if usage.pods or not any(pod.phase == "Running" for pod in pods):
            self._problems.clear(self)
        else:
            self._problems.report(self, _EMPTY)
        self._status = SourceStatus(self._status.source, True, time.time())
        return usage

    async def _read(self, now: float, deadline: float) -> Usage:
        async def query(pattern: str, name: str, labels: tuple[str, ...], *matchers: str) -> _Values:
            text = f"max by ({', '.join(labels)}) ({pattern.format(self._prometheus.select(name, *matchers))})"
            result = await self._prometheus.instant(text, now, max(deadline - time.monotonic(), 0.1))
            return {tuple(series.metric.get(label, "") for label in labels): series.value[1] for series in result}

        # irate reads the last two samples. rate would spread a new container's use over time before it existed.
        wanted = [("timestamp({})", MEMORY), ("{}", MEMORY), *(("irate({}[5m])", n) for n in (CPU, THROTTLED, PERIODS))]
        of_containers = [await query(*each, _CONTAINER, CONTAINERS, self._namespaces) for each in wanted]
        times, memory, cpu = [await query(*each, ("node", "instance"), 'id="/"') for each in wanted[:3]]
        nodes = {key[0] or key[1]: NodeUsage(at, cpu.get(key), memory.get(key)) for key, at in times.items()}
        return Usage(_pod_usage(*of_containers), nodes)


def _pod_usage(
    times: _Values, memory: _Values, cpu: _Values, throttled: _Values, periods: _Values
) -> dict[tuple[str, str], PodUsage]:
    samples: dict[tuple[str, str], dict[str, tuple[float, ContainerUsage]]] = defaultdict(dict)
    # The series of a container that restarted lingers for five minutes. The newest sample replaces it.
    for key, at in sorted(times.items(), key=lambda pair: pair[1]):
        share = throttled[key] / periods[key] if key in throttled and periods.get(key) else None
        samples[key[0], key[1]][key[2]] = at, ContainerUsage(cpu.get(key), memory.get(key), throttled_ratio=share)
    return {pod: pod_usage(by_name, _LAG_SECONDS) for pod, by_name in samples.items()}

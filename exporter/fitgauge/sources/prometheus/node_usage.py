"""Nodes' usage, from the best series that Prometheus keeps for each node."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from fitgauge.model.measuring import largest_capacity
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod
from fitgauge.model.usage import NodeUsage
from fitgauge.sources.prometheus.client import CPU, MEMORY, Prometheus, Series
from fitgauge.sources.prometheus.promql import at_most, unless_reset

Ask = Callable[[str], Awaitable[list[Series]]]
_TARGET = "node, instance, namespace, pod"
_UNAME = "node_uname_info"
_Queries = tuple[str, str, str]  # for the sample's time, cores and bytes


async def read_node_usage(
    prometheus: Prometheus, ask: Ask, pods: Sequence[Pod], nodes: Sequence[Node] | None
) -> dict[str, NodeUsage]:
    names = _NodeNames(pods, nodes)
    most_cpu, most_memory = largest_capacity(nodes, "cpu"), largest_capacity(nodes, "memory")

    async def by_node(expression: str, most: float) -> dict[str, float]:
        result = await ask(f"max by ({_TARGET}) ({at_most(expression, most)})")
        values: dict[str, float] = {}
        for series in result:
            if not names.of(series) and not names.has_host_names:
                names.add_host_names(await ask(f"count by (instance, nodename) ({prometheus.select(_UNAME)})"))
            if (name := names.of(series)) and math.isfinite(value := series.value[1]) and value >= 0:
                values[name] = max(value, values.get(name, 0))
        return values

    usage: dict[str, NodeUsage] = {}
    wanted = {node.name for node in nodes or () if node.ready and not node.virtual}
    for time_query, cpu_query, memory_query in _best_first(prometheus):
        if times := await by_node(time_query, math.inf):
            cpu, memory = await by_node(cpu_query, most_cpu), await by_node(memory_query, most_memory)
            for name in times.keys() & (cpu.keys() | memory.keys()) - usage.keys():
                usage[name] = NodeUsage(times[name], cpu.get(name), memory.get(name))
        if wanted <= usage.keys():
            break
    return usage


def _best_first(prometheus: Prometheus) -> list[_Queries]:
    def of_root_cgroup(cpu: str, memory: str) -> _Queries:
        return f"timestamp({memory})", f"({unless_reset(f'irate({cpu}[5m])', cpu, 300)})", memory

    select = prometheus.select
    busy = select("node_cpu_seconds_total", 'mode!~"idle|iowait|steal"')
    total, available = select("node_memory_MemTotal_bytes"), select("node_memory_MemAvailable_bytes")
    return [
        of_root_cgroup(select(CPU, 'id="/"'), select(MEMORY, 'id="/"')),
        of_root_cgroup(select("node_cpu_usage_seconds_total"), select("node_memory_working_set_bytes")),
        (
            f"timestamp({available})",
            # `max` folds the copies that two Prometheus replicas give.
            f"sum by ({_TARGET}) (max by ({_TARGET}, cpu, mode) (irate({busy}[5m])))",
            f"({total} - {available})",
        ),
    ]


class _NodeNames:
    """Which node a scrape target is on. Where the nodes can't be listed, the labels are believed."""

    def __init__(self, pods: Sequence[Pod], nodes: Sequence[Node] | None) -> None:
        self.has_host_names = False
        self._pods, self._listed = pods, bool(nodes)
        owners = defaultdict(set)
        for node in nodes or ():
            for alias in (node.name.partition(".")[0], *(address for _, address in node.addresses)):
                owners[alias.lower()].add(node.name)
        self._by_alias = {alias: names.pop() for alias, names in owners.items() if len(names) == 1}
        self._by_alias |= {node.name: node.name for node in nodes or ()}
        self._by_pod: dict[tuple[str, str], str | None] | None = None

    def of(self, series: Series) -> str | None:
        node, instance = series.name("node"), series.name("instance")
        if node or not self._listed:
            return node or instance
        host = instance.rpartition(":")[0].strip("[]")
        return self._by_alias.get(instance) or self._by_alias.get(host) or self._of_pod(series)

    def add_host_names(self, result: Sequence[Series]) -> None:
        self.has_host_names = True
        for series in result:
            if name := self._by_alias.get(series.name("nodename")):
                self._by_alias.setdefault(series.name("instance"), name)

    def _of_pod(self, series: Series) -> str | None:
        if self._by_pod is None:
            self._by_pod = {(pod.namespace, pod.name): pod.node for pod in self._pods}
        return self._by_pod.get((series.name("namespace"), series.name("pod")))

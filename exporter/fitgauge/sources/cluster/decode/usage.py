"""PodMetrics and NodeMetrics of metrics.k8s.io, from JSON to records."""

from array import array
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from sys import intern

import msgspec
import numpy as np

from fitgauge.model.arrays import by_resource
from fitgauge.model.pod_samples import PodKey, PodSamples
from fitgauge.model.quantity import parse_quantities, parse_quantity
from fitgauge.model.usage import ContainerUsage, NodeUsage, PodUsage
from fitgauge.sources.cluster.decode.wire import Wire, seconds


class _Name(Wire):
    name: str
    namespace: str = "default"


class _Amounts(Wire):
    cpu: str | float | None = None
    memory: str | float | None = None


class _Container(Wire):
    name: str
    usage: _Amounts


class _PodMetrics(Wire):
    metadata: _Name
    timestamp: str
    containers: list[_Container] | None = None


class _NodeMetrics(Wire):
    metadata: _Name
    timestamp: datetime
    usage: _Amounts


_decode_pod = msgspec.json.Decoder(_PodMetrics).decode
_decode_node = msgspec.json.Decoder(_NodeMetrics).decode


def decode_pod_usage(raw: bytes | msgspec.Raw) -> tuple[tuple[str, str], PodUsage]:
    pod = _decode_pod(raw)
    containers = {}
    for container in pod.containers or ():
        cpu, memory = container.usage.cpu, container.usage.memory
        containers[intern(container.name)] = ContainerUsage(
            None if cpu is None else parse_quantity(cpu), None if memory is None else parse_quantity(memory)
        )
    return (intern(pod.metadata.namespace), pod.metadata.name), PodUsage(_seconds(pod.timestamp), containers)


class PodSampleReader:
    """Gathers the items of lists into columns."""

    def __init__(self) -> None:
        self._keys: list[PodKey] = []
        self._names: list[str] = []
        self._timestamps, self._counts, self._cpu, self._memory = array("d"), array("q"), array("d"), array("d")

    def add(self, items: Sequence[msgspec.Raw]) -> None:
        """All of them, or none if one is odd."""
        pods = list(map(_decode_pod, items))
        containers = [container for pod in pods for container in pod.containers or ()]
        timestamps = [_seconds(pod.timestamp) for pod in pods]
        cpu = parse_quantities([each.usage.cpu for each in containers], "n")
        memory = parse_quantities([each.usage.memory for each in containers], "Ki")
        self._keys += [(intern(pod.metadata.namespace), pod.metadata.name) for pod in pods]
        self._names += [intern(each.name) for each in containers]
        self._counts.extend([len(pod.containers or ()) for pod in pods])
        self._timestamps.extend(timestamps)
        self._cpu.extend(cpu)
        self._memory.extend(memory)

    def samples(self) -> PodSamples:
        unknown = np.broadcast_to(np.nan, len(self._names))
        amounts = {"cpu": np.array(self._cpu), "memory": np.array(self._memory)}
        return PodSamples(
            dict(zip(self._keys, range(len(self._keys)), strict=True)),
            np.array(self._timestamps),
            np.array(self._counts, dtype=np.intp),
            None,
            self._names,
            by_resource(lambda name: amounts.get(name, unknown)),
            memory_rss=unknown,
            throttled_ratio=unknown,
        )


@lru_cache(maxsize=1024)  # the pods of a node are sampled in the same few seconds
def _seconds(timestamp: str) -> float:
    return seconds(msgspec.convert(timestamp, datetime)) or 0.0


def decode_node_usage(raw: bytes | msgspec.Raw) -> tuple[str, NodeUsage]:
    node = _decode_node(raw)
    cpu, memory = (None if amount is None else parse_quantity(amount) for amount in (node.usage.cpu, node.usage.memory))
    return node.metadata.name, NodeUsage(seconds(node.timestamp) or 0.0, cpu, memory)

"""PodMetrics and NodeMetrics of metrics.k8s.io, from JSON to records."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain
from sys import intern
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fitgauge.kube.resources import PAGE_DECODER, ListMetadata
from fitgauge.model.arrays import Floats, Ints, by_resource, floats, ints
from fitgauge.model.pod_samples import PodKey, PodSamples, hashes
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.usage import ContainerUsage, NodeUsage, PodUsage
from fitgauge.sources.cluster.decode.wire import ODD_OBJECT_ERRORS, Wire, seconds

# What metrics-server writes, each followed by a comma. So few digits are exact as floats.
_WHOLE_AMOUNTS = re.compile(r"(?:[0-9]{1,14}+(?:[num]|Ki|Mi|),)*+")
_FACTORS, _DIVISORS = np.ones((2, 128))  # by the suffix's letter
_FACTORS[list(b"KM")] = 2**10, 2**20
_DIVISORS[list(b"num")] = 1e9, 1e6, 1e3
_LARGEST_BINARY = 2.0**63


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


class _PodMetricsList(Wire):
    metadata: ListMetadata
    items: list[_PodMetrics] | None


_unpack_keys = msgspec.msgpack.Decoder(list[PodKey]).decode
_decode_pods = msgspec.json.Decoder(_PodMetricsList).decode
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


class PodColumns(NamedTuple):
    keys: bytes  # packed, since a tick does not read them. This and the next three: for each pod
    key_hashes: Ints
    timestamps: Floats
    container_counts: Ints
    names: list[str]  # this and the next two: for each container
    cpu: Floats
    memory: Floats


def decode_pod_list(body: bytes) -> tuple[PodColumns, int]:
    """And the number of odd items, which are left out."""
    with contextlib.suppress(*ODD_OBJECT_ERRORS):
        return _columns(_decode_pods(body).items or ()), 0
    items, sound = PAGE_DECODER.decode(body).items or (), []
    for item in items:
        with contextlib.suppress(*ODD_OBJECT_ERRORS):
            decode_pod_usage(item)
            sound.append(_decode_pod(item))
    return _columns(sound), len(items) - len(sound)


def decode_node_list(body: bytes) -> tuple[dict[str, NodeUsage], int]:
    items, sound = PAGE_DECODER.decode(body).items or (), []
    for item in items:
        with contextlib.suppress(*ODD_OBJECT_ERRORS):
            sound.append(decode_node_usage(item))
    return dict(sound), len(items) - len(sound)


def pod_samples(parts: Sequence[PodColumns]) -> PodSamples:
    keys, key_hashes, timestamps, counts, names, cpu, memory = zip(*parts, strict=True)
    amounts = {"cpu": np.concatenate(cpu), "memory": np.concatenate(memory)}
    unknown = np.broadcast_to(np.nan, len(amounts["cpu"]))
    return PodSamples(
        lambda: chain.from_iterable(map(_unpack_keys, keys)),
        np.concatenate(key_hashes),
        np.concatenate(timestamps),
        np.concatenate(counts),
        None,
        list(chain.from_iterable(names)),
        by_resource(lambda name: amounts.get(name, unknown)),
        memory_rss=unknown,
        throttled_ratio=unknown,
    )


def _columns(pods: Sequence[_PodMetrics]) -> PodColumns:
    containers = [container for pod in pods for container in pod.containers or ()]
    keys = [(pod.metadata.namespace, pod.metadata.name) for pod in pods]
    return PodColumns(
        msgspec.msgpack.encode(keys),
        hashes(keys),
        floats([_seconds(pod.timestamp) for pod in pods]),
        ints([len(pod.containers or ()) for pod in pods]),
        [intern(each.name) for each in containers],
        _parse_quantities([each.usage.cpu for each in containers]),
        _parse_quantities([each.usage.memory for each in containers]),
    )


def _parse_quantities(values: list[Any]) -> Floats:
    """NaN for None. The usual forms are read all at once, which is several times faster."""
    try:
        text = ",".join(values) + ","
    except TypeError:
        text = ""
    if text.count(",") != len(values) or not _WHOLE_AMOUNTS.fullmatch(text):
        return floats([None if value is None else parse_quantity(value) for value in values])
    written = text.encode().translate(None, b"i")
    characters = np.frombuffer(written, np.uint8)
    suffixes = characters[np.flatnonzero(characters == ord(",")) - 1]
    numbers = np.fromstring(written.translate(None, b"numKM"), np.int64, len(values), sep=",")
    amounts: Floats = np.minimum(numbers * _FACTORS[suffixes], _LARGEST_BINARY) / _DIVISORS[suffixes]
    return amounts


@lru_cache(maxsize=1024)  # the pods of a node are sampled in the same few seconds
def _seconds(timestamp: str) -> float:
    return seconds(msgspec.convert(timestamp, datetime)) or 0.0


def decode_node_usage(raw: bytes | msgspec.Raw) -> tuple[str, NodeUsage]:
    node = _decode_node(raw)
    cpu, memory = (None if amount is None else parse_quantity(amount) for amount in (node.usage.cpu, node.usage.memory))
    return node.metadata.name, NodeUsage(seconds(node.timestamp) or 0.0, cpu, memory)

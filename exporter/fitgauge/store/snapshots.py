"""The snapshot file: the model's records as JSON. They hold no environment values, commands or foreign annotations.

A field added to a record needs a default. Any other change to one needs a new version, and a migration here.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from fitgauge.errors import InputError
from fitgauge.model.controller import Controller
from fitgauge.model.pod import Labels, Pod, PodShape
from fitgauge.model.snapshot import SNAPSHOT_KIND, Snapshot
from fitgauge.model.usage import NodeUsage, PodUsage, Usage
from fitgauge.model.workload import Owner

VERSION = 1
_LAST_SECOND = 253_402_300_800  # the end of the year 9999
_RECORDS_AT_ONCE = 1000
_AnyPod = TypeVar("_AnyPod", bound=Pod)
_Shared = TypeVar("_Shared", bound=Hashable)


class _Header(msgspec.Struct):
    kind: str
    version: int


class _Pod(Pod, frozen=True, omit_defaults=True):
    """What replicas share is written once, and named by its position."""

    shape: int  # type: ignore[assignment]
    labels: int  # type: ignore[assignment]


class _File(_Header):
    cluster: Snapshot  # less what follows, which JSON can't key or would repeat
    shapes: list[PodShape]
    labels: list[Labels]
    pods: list[_Pod]
    owners: list[Owner]
    pod_usage: list[tuple[str, str, PodUsage]]
    node_usage: dict[str, NodeUsage]
    controllers: list[Controller] = []


def encode_snapshot(snapshot: Snapshot) -> Iterator[bytes]:
    """The fields of _File, in pieces: the daemon has no room for the whole text, nor time to hold the GIL for it."""
    shapes: list[PodShape] = []
    labels: list[Labels] = []
    shape_number, labels_number = _numbering(shapes), _numbering(labels)
    lists: dict[str, Iterable[object]] = {
        "pods": (_recast(p, _Pod, shape=shape_number(p.shape), labels=labels_number(p.labels)) for p in snapshot.pods),
        "shapes": shapes,  # these two are filled while the pods are written
        "labels": labels,
        "owners": snapshot.owners.values(),
        "controllers": snapshot.controllers.values(),
        "pod_usage": ((*key, usage) for key, usage in snapshot.usage.pods.items()),
    }
    cluster = replace(snapshot, pods=(), owners={}, controllers={}, usage=Usage(), backfill_progress=None)
    head = {"kind": SNAPSHOT_KIND, "version": VERSION, "cluster": cluster, "node_usage": snapshot.usage.nodes}
    yield msgspec.json.encode(head)[:-1]
    for name, records in lists.items():
        yield f',\n"{name}":['.encode()
        remaining, separator = iter(records), b""
        while part := list(islice(remaining, _RECORDS_AT_ONCE)):
            yield separator + msgspec.json.encode(part)[1:-1]
            separator = b","
        yield b"]"
    yield b"}\n"


def decode_snapshot(content: bytes | msgspec.Raw, place: str) -> Snapshot:
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version != VERSION:
            raise InputError(
                f"{place}: the snapshot has format {version}, and this fitgauge reads {VERSION}; upgrade it"
            )
        file = msgspec.json.decode(content, type=_File)
        pods = [_recast(pod, Pod, shape=file.shapes[pod.shape], labels=file.labels[pod.labels]) for pod in file.pods]
        if not 0 <= file.cluster.time < _LAST_SECOND:
            raise ValueError("its time is impossible")
        if any(len(pod.states) != len(pod.shape.containers) for pod in pods):
            raise ValueError("a pod's states do not match its containers")
    except (ValueError, IndexError) as error:
        raise InputError(f"{place}: the snapshot is damaged: {error}") from None
    usage = Usage({(namespace, name): each for namespace, name, each in file.pod_usage}, file.node_usage)
    owners = {owner.identity: owner for owner in file.owners}
    controllers = {controller.identity: controller for controller in file.controllers}
    return replace(file.cluster, pods=pods, owners=owners, controllers=controllers, usage=usage)


def _recast(pod: Pod, kind: type[_AnyPod], **fields: Any) -> _AnyPod:
    return kind(**asdict(pod) | fields)


def _numbering(records: list[_Shared]) -> Callable[[_Shared], int]:
    numbers: dict[int, int] = {}

    def number(record: _Shared) -> int:
        if id(record) not in numbers:
            numbers[id(record)] = len(records)
            records.append(record)
        return numbers[id(record)]

    return number

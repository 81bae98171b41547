"""A block as the cache keeps it: replicas folded, and ready to be cut to any part of its span."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from fitgauge.history.layout import HOUR, SLOT_SECONDS, THROTTLED_RATIO, Key, decode_memory, encode_memory
from fitgauge.history.ledger import Incident
from fitgauge.history.past_usage import PastUsage, by_key
from fitgauge.history.replay import Since
from fitgauge.history.signs import Sign
from fitgauge.sources.prometheus.block import Block

# Each is as coarse as it can be without a change to what history makes of it.
_TYPES = {
    "cpu_cores": "<f4",
    "cpu_in_total": "<f4",
    "memory_bytes": "<u2",
    "replicas": "<u2",
    "throttled_ratio": "?",
    "restarts": "?",
}
_JUST_UNDER = 1 - 1e-5  # so that a memory code, which rounds up, comes out as itself again


class PackedBlock(msgspec.Struct):
    start: int
    end: int
    keys: list[Key]
    matrices: dict[str, bytes]  # the first column is the slot before `start`
    signs: list[Sign]
    series: int
    first_seen_at: int
    named: frozenset[Key]
    strays: frozenset[str]
    tags: frozenset[str]
    amounts: dict[Key, list[Since]]
    incidents: list[tuple[Key, Incident]]

    def unpacked(self, span: range, advised: Container[Key], is_named: Callable[[Key], bool]) -> Block:
        """As a reading of only `span` would give it, for today's containers."""

        def is_inside(at: float) -> bool:  # what is dated before its own span was found in it all the same
            return at <= span.stop and not self.start <= at < span.start

        matrices = {name: _unpacked(name, data, len(self.keys)) for name, data in self.matrices.items()}
        signs = [each for each in self.signs if each.key in advised and is_inside(each.at)]
        usage = PastUsage(self.keys, self.start - SLOT_SECONDS, SLOT_SECONDS, signs=signs, **matrices)
        if matrices:
            usage = _within(usage, span, np.array([is_named(key) for key in self.keys]))
        used = set(usage.keys)
        return Block(
            usage,
            self.series,
            range(max(self.first_seen_at, span.start - SLOT_SECONDS), span.stop),
            frozenset(filter(is_named, self.named)),
            self.strays,
            self.tags,
            _amounts_within({key: own for key, own in self.amounts.items() if key in advised and key in used}, span),
            [(key, each) for key, each in self.incidents if key in advised and is_inside(each.at)],
        )


def packed(block: Block, span: range, end: int) -> PackedBlock:
    """Up to `end`."""
    parts = list(by_key(block.usage))
    columns = (end - block.usage.start) // SLOT_SECONDS
    return PackedBlock(
        span.start,
        end,
        [key for part in parts for key in part.keys],
        {name: _packed(name, (getattr(part, name)[:, :columns] for part in parts)) for name in _TYPES if parts},
        list(block.usage.signs),
        block.series,
        block.seen.start,
        block.named,
        block.strays,
        block.tags,
        dict(block.amounts),
        list(block.incidents),
    )


def _within(usage: PastUsage, span: range, wanted: NDArray[np.bool_]) -> PastUsage:
    assert usage.memory_bytes is not None
    if span.start > usage.start + SLOT_SECONDS and span.start % HOUR == 0:
        usage.memory_bytes[:, : (span.start - usage.start) // SLOT_SECONDS] = np.nan  # it may be its whole hour's peak
    columns = slice(*((at - usage.start) // SLOT_SECONDS for at in (span.start - SLOT_SECONDS, span.stop)))
    has_usage = ~np.isnan(usage.memory_bytes[:, columns]).all(axis=1)
    usage = usage.cut(np.flatnonzero(wanted & has_usage), columns)
    # Of the slot before a span, only memory is read.
    for name, unknown in (("cpu_cores", np.nan), ("cpu_in_total", 0), ("replicas", 0), ("restarts", False)):
        getattr(usage, name)[:, 0] = unknown
    return usage


def _amounts_within(amounts: Mapping[Key, Sequence[Since]], span: range) -> dict[Key, list[Since]]:
    within = {}
    for key, own in amounts.items():
        at_first = [each._replace(at=span.start) for each in own if each.at <= span.start][-1:]
        if kept := at_first + [each for each in own if span.start < each.at < span.stop]:
            within[key] = kept
    return within


def _packed(name: str, parts: Iterable[NDArray[Any]]) -> bytes:
    if name == "memory_bytes":
        parts = map(encode_memory, parts)
    elif name == "throttled_ratio":
        parts = (each > THROTTLED_RATIO for each in parts)
    numbers = np.concatenate([each.astype(_TYPES[name]).ravel() for each in parts])
    # Neighbours are alike in their high bytes, which compress only if they stand together.
    return isal_zlib.compress(numbers.view(np.uint8).reshape(len(numbers), -1).T.tobytes())


def _unpacked(name: str, data: bytes, rows: int) -> Any:
    kind = np.dtype(_TYPES[name])
    by_byte = np.frombuffer(isal_zlib.decompress(data), np.uint8).reshape(kind.itemsize, -1)
    matrix = np.ascontiguousarray(by_byte.T).view(kind).reshape(rows, -1)
    if name == "memory_bytes":
        return (decode_memory(matrix) * _JUST_UNDER).astype(np.float32)
    return matrix if name == "restarts" else matrix.astype(np.float32, copy=False)

"""Pods' usage as columns. It reads as a mapping of records too, but a tick never makes those.

With a record for each sample, decoding and joining them took two fifths of a tick. Pods are found by a 64-bit hash of
their key: a dictionary of the keys took a fifth of the decoding, and 200 bytes for each pod.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fitgauge.model.arrays import Floats, Ints, by_resource, floats, ints, optional
from fitgauge.model.resources import AXIS, COMPUTE, FURTHER, RESOURCES
from fitgauge.model.usage import ContainerUsage, PodUsage, amounts_used, shares_waiting

PodKey = tuple[str, str]  # namespace and name


@dataclass(frozen=True, eq=False)
class PodSamples(Mapping[PodKey, PodUsage]):
    read_keys: Callable[[], Iterable[PodKey]]  # this and the next four: for each row
    key_hashes: Ints
    timestamps: Floats
    container_counts: Ints
    uids: Sequence[str | None] | None  # None where the source names none
    names: Sequence[str]  # this and the rest: for each container. A pod's are adjacent
    amounts: Floats  # with a row for each resource
    memory_rss: Floats
    throttled_ratio: Floats
    waiting: Floats | None = None  # with a row for each resource; None where the source has no pressure

    @classmethod
    def of(cls, pods: Mapping[PodKey, PodUsage]) -> "PodSamples":
        if isinstance(pods, cls):
            return pods
        usages = list(pods.values())
        samples = [sample for usage in usages for sample in usage.containers.values()]
        uids = [usage.uid for usage in usages]
        has_pressure = any(each.cpu_waiting is not None or each.memory_waiting is not None for each in samples)
        return cls(
            pods.keys,
            hashes(pods),
            floats([usage.timestamp for usage in usages]),
            ints([len(usage.containers) for usage in usages]),
            uids if any(uids) else None,
            [name for usage in usages for name in usage.containers],
            by_resource(lambda name: amounts_used(samples, name)),
            floats([sample.memory_rss_bytes for sample in samples]),
            floats([sample.throttled_ratio for sample in samples]),
            by_resource(lambda name: shares_waiting(samples, name)) if has_pressure else None,
        )

    def rows_of(self, keys: Iterable[PodKey]) -> Ints:
        """-1 for a pod without a sample."""
        wanted, (known, rows) = hashes(keys), self._index
        if not len(known):
            return np.full(len(wanted), -1)
        at = np.searchsorted(known, wanted, side="right") - 1
        return np.where(known[at] == wanted, rows[at], -1)

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        """The hashes in order, and the last row with each."""
        known, from_the_end = np.unique(self.key_hashes[::-1], return_index=True)
        return known, len(self.key_hashes) - 1 - from_the_end

    def find(self, rows: Ints, names: Sequence[str]) -> Ints:
        """The position of each container, which is given by its pod's row and its name; or -1."""
        numbers = {name: number for number, name in enumerate({*names, *self.names})}
        own = np.repeat(np.arange(len(self.timestamps)), self.container_counts) * len(numbers)
        own += ints(list(map(numbers.__getitem__, self.names)))
        wanted = rows * len(numbers) + ints(list(map(numbers.__getitem__, names)))
        if not len(own):
            return np.full(len(wanted), -1)
        order = np.argsort(own, kind="stable")
        found = order[np.searchsorted(own[order], wanted, side="right") - 1]
        return np.where(own[found] == wanted, found, -1)

    @cached_property
    def _ends(self) -> Ints:
        return self.container_counts.cumsum()

    def __getitem__(self, key: PodKey) -> PodUsage:
        (known, rows), wanted = self._index, hash(key)
        place = known.searchsorted(wanted)
        if place == len(known) or known.item(place) != wanted:
            raise KeyError(key)
        row, containers = rows.item(place), {}
        for at in range(self._ends[row] - self.container_counts[row], self._ends[row]):
            *amounts, rss, throttled = (
                None if math.isnan(each) else each
                for each in (*self.amounts[:, at].tolist(), self.memory_rss.item(at), self.throttled_ratio.item(at))
            )
            used = dict(zip(RESOURCES, amounts, strict=True))
            others = tuple([(name, amount) for name in FURTHER if (amount := used[name]) is not None])
            waiting = () if self.waiting is None else optional(self.waiting[[AXIS[name] for name in COMPUTE], at])
            containers[self.names[at]] = ContainerUsage(used["cpu"], used["memory"], rss, throttled, others, *waiting)
        return PodUsage(self.timestamps.item(row), containers, self.uids[row] if self.uids else None)

    def __iter__(self) -> Iterator[PodKey]:
        counts = np.bincount(self._index[1], minlength=len(self.key_hashes))  # 0 for a row that a later one replaces
        return compress(self.read_keys(), counts.tolist())

    def __len__(self) -> int:
        return len(self._index[0])


def hashes(keys: Iterable[PodKey]) -> Ints:
    """They hold only within one process."""
    return np.fromiter(map(hash, keys), np.intp)


def sample_times(pods: Mapping[PodKey, PodUsage]) -> Iterator[float]:
    if isinstance(pods, PodSamples):
        return map(float, pods.timestamps)
    return (usage.timestamp for usage in pods.values())

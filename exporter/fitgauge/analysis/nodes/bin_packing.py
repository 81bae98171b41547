"""First-fit decreasing, with all the replicas of a kind placed at once."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.model.arrays import Bools, Floats, Ints

_NOISE = 1e-9
NO_ZONE = -1


class Item(NamedTuple):
    size: Floats  # an amount for each resource
    replicas: int
    exclusive: tuple[Hashable, ...] = ()  # no two pods on a node share one of these
    allowed: Bools | None = None  # for each bin, at least one of them; by default all
    spread: bool = False  # evenly over the zones, which satisfies any skew


class Filled(NamedTuple):
    bins: Ints  # for each node that is needed, the row of `bins` that it is, or is a copy of
    all_fit: bool  # else a pod that is too large for any bin was given one of its own


def fill(items: Sequence[Item], bins: Floats, zones: Ints | None = None) -> Filled:
    """`bins` has a row for each node there is, in the order to use them. More are copies of the first that will do."""
    scale = np.where(bins[0] > 0, bins[0], np.inf)

    def hardest_first(item: Item) -> tuple[bool, int, bool, float]:
        choice = len(bins) if item.allowed is None else int(item.allowed.sum())
        return not item.exclusive, choice, not item.spread, -(item.size / scale).max()

    nodes = _Nodes(bins, np.full(len(bins), NO_ZONE) if zones is None else zones)
    for item in sorted(items, key=hardest_first):
        nodes.place(item)
    return Filled(nodes.bin[nodes.opened], nodes.all_fit)


class _Nodes:
    """The bins, followed by the copies made so far."""

    def __init__(self, bins: Floats, zones: Ints) -> None:
        self._empty, self._zones = bins.T, zones
        self._room = bins.T.copy()  # a row for each resource
        self._taken: dict[Hashable, list[int]] = {}
        self.bin: Ints = np.arange(len(bins))
        self.opened: Bools = np.zeros(len(bins), dtype=bool)
        self.all_fit = True

    def place(self, item: Item) -> None:
        allowed = np.ones(len(self._zones), dtype=bool) if item.allowed is None else item.allowed
        zones = np.unique(self._zones[allowed & (self._zones != NO_ZONE)]).tolist() if item.spread else []
        if len(zones) < 2:
            self._put(item, item.replicas, allowed)
            return
        in_each, left = divmod(item.replicas, len(zones))
        for zone in zones if in_each else ():
            self._put(item, in_each, allowed & (self._zones == zone))
        allowed = allowed & (self._zones != NO_ZONE)
        for _ in range(left):
            [node] = self._put(item, 1, allowed)
            allowed = allowed & (self._zones != self._zones[self.bin[node]])

    def _put(self, item: Item, replicas: int, allowed: Bools) -> list[int]:
        """Returns the nodes that got some."""
        fits = np.floor(_times_over(self._room, item.size)).clip(0, 1 if item.exclusive else None) * allowed[self.bin]
        for mark in item.exclusive:
            fits[self._taken.get(mark, [])] = 0
        placed = _first_fit(fits * self.opened, replicas)
        if placed.sum() < replicas:
            placed += _first_fit(fits * ~self.opened, replicas - placed.sum())
        if placed.sum() < replicas:
            placed = self._with_more_nodes(item, placed, replicas, allowed)
        used = np.flatnonzero(placed)
        self._room[:, used] -= item.size[:, None] * placed[used]
        self.opened[used] = True
        nodes: list[int] = used.tolist()
        for mark in item.exclusive:
            self._taken.setdefault(mark, []).extend(nodes)
        return nodes

    def _with_more_nodes(self, item: Item, placed: Floats, replicas: int, allowed: Bools) -> Floats:
        times = np.where(allowed, _times_over(self._empty, item.size), -np.inf)
        if (times >= 1).any():
            kind = int((times >= 1).argmax())
            on_each = 1 if item.exclusive else int(times[kind])
        else:  # too large for any: it takes the roomiest, headroom and all
            self.all_fit, kind, on_each = False, int(times.argmax()), 1
            placed = _first_fit(((times[self.bin] == times[kind]) & ~self.opened).astype(np.float64), replicas)
        left = replicas - int(placed.sum())
        copies = -(-left // on_each)
        self._room = np.hstack([self._room, np.repeat(self._empty[:, [kind]], copies, axis=1)])
        self.bin = np.append(self.bin, np.full(copies, kind))
        self.opened = np.append(self.opened, np.zeros(copies, dtype=bool))
        return np.append(placed, _first_fit(np.full(copies, float(on_each)), left))


def _times_over(room: Floats, size: Floats) -> Floats:
    """How many times each column of `room` holds `size`."""
    needed = np.flatnonzero(size)
    times: Floats = (room[needed] / size[needed, None]).min(axis=0) + _NOISE
    return np.minimum(times, 1e9)


def _first_fit(fits: Floats, replicas: float) -> Floats:
    placed: Floats = np.minimum(fits, np.maximum(replicas - (fits.cumsum() - fits), 0))
    return placed

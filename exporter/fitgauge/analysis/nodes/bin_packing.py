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


class Nodes:
    """`bins` has a row for each node there is, in the order to use them. More are copies of those."""

    def __init__(self, bins: Floats, zones: Ints) -> None:
        self._empty, self._zones = bins.T, zones
        self._bin: Ints = np.arange(len(bins))  # this and the next: for the bins, followed by the copies made so far
        self._opened: Bools = np.zeros(len(bins), dtype=bool)
        self.all_fit = True  # else a pod that is too large for any bin was given one of its own
        self._vacate()

    @property
    def needed(self) -> list[int]:
        """For each node, the row of `bins` that it is, or is a copy of."""
        rows: list[int] = self._bin[self._opened].tolist()
        return rows

    def hold(self, items: Sequence[Item]) -> None:
        """In place of the pods held before, and on their nodes first, so that one set of nodes does for every call."""
        scale = np.where(self._empty[:, 0] > 0, self._empty[:, 0], np.inf)

        def hardest_first(item: Item) -> tuple[bool, int, bool, float]:
            choice = len(self._zones) if item.allowed is None else int(item.allowed.sum())
            return not item.exclusive, choice, not item.spread, -(item.size / scale).max()

        self._vacate()
        for item in sorted((each for each in items if each.replicas), key=hardest_first):
            self._place(item)

    def add(self, count: int, allowed: Bools | None = None) -> None:
        """The next that are unused, and then copies of the first that is in use."""
        may = np.ones(len(self._bin), dtype=bool) if allowed is None else allowed[self._bin]
        unused = np.flatnonzero(may & ~self._opened)[:count]
        self._opened[unused] = True
        self._copy(int(self._bin[(may & self._opened).argmax()]), count - len(unused), opened=True)

    def _vacate(self) -> None:
        self._room = self._empty[:, self._bin].copy()  # a row for each resource
        self._vacant: Bools = np.ones(len(self._bin), dtype=bool)
        self._taken: dict[Hashable, list[int]] = {}

    def _copy(self, row: int, count: int, *, opened: bool = False) -> None:
        self._room = np.hstack([self._room, np.repeat(self._empty[:, [row]], count, axis=1)])
        self._bin = np.append(self._bin, np.full(count, row))
        self._opened = np.append(self._opened, np.full(count, opened))
        self._vacant = np.append(self._vacant, np.ones(count, dtype=bool))

    def _opened_first(self, fits: Floats, replicas: int) -> Floats:
        placed = _first_fit(fits * self._opened, replicas)
        if placed.sum() < replicas:
            placed += _first_fit(fits * ~self._opened, replicas - placed.sum())
        return placed

    def _place(self, item: Item) -> None:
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
            allowed = allowed & (self._zones != self._zones[self._bin[node]])

    def _put(self, item: Item, replicas: int, allowed: Bools) -> list[int]:
        """Returns the nodes that got some."""
        fits = np.floor(_times_over(self._room, item.size)).clip(0, 1 if item.exclusive else None) * allowed[self._bin]
        for mark in item.exclusive:
            fits[self._taken.get(mark, [])] = 0
        placed = self._opened_first(fits, replicas)
        if placed.sum() < replicas:
            placed = self._with_more_nodes(item, placed, replicas, allowed)
        used = np.flatnonzero(placed)
        self._room[:, used] -= item.size[:, None] * placed[used]
        self._opened[used], self._vacant[used] = True, False
        nodes: list[int] = used.tolist()
        for mark in item.exclusive:
            self._taken.setdefault(mark, []).extend(nodes)
        return nodes

    def _with_more_nodes(self, item: Item, placed: Floats, replicas: int, allowed: Bools) -> Floats:
        times = np.where(allowed, _times_over(self._empty, item.size), -np.inf)
        if (times >= 1).any():
            # The smallest that takes all the rest costs least. Without one, they go on the first that takes any.
            enough = times >= (1 if item.exclusive else replicas - placed.sum())
            kind = int(np.where(enough, times, np.inf).argmin() if enough.any() else (times >= 1).argmax())
            on_each = 1 if item.exclusive else int(times[kind])
        else:  # too large for any: it takes the roomiest, headroom and all
            self.all_fit, kind, on_each = False, int(times.argmax()), 1
            placed = self._opened_first(((times[self._bin] == times[kind]) & self._vacant).astype(np.float64), replicas)
        left = replicas - int(placed.sum())
        copies = -(-left // on_each)
        self._copy(kind, copies)
        return np.append(placed, _first_fit(np.full(copies, float(on_each)), left))


def _times_over(room: Floats, size: Floats) -> Floats:
    """How many times each column of `room` holds `size`."""
    needed = np.flatnonzero(size)
    times: Floats = (room[needed] / size[needed, None]).min(axis=0) + _NOISE
    return np.minimum(times, 1e9)


def _first_fit(fits: Floats, replicas: float) -> Floats:
    placed: Floats = np.minimum(fits, np.maximum(replicas - (fits.cumsum() - fits), 0))
    return placed

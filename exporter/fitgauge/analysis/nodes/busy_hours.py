"""The few moments of the history that are worth packing.

Packing all 337 hours would take minutes in a large cluster. Sums are cheap, so each way of filling a node names the
moment at which its sum is highest. A service counts for its whole hour, and a job only for the five-minute slots in
which it ran, so that jobs that follow one another within an hour are not added up.
"""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from fitgauge.analysis.nodes.bin_packing import Item
from fitgauge.analysis.nodes.demand import Replicas
from fitgauge.history.layout import HOURS, SLOT_BITS, SLOTS_AN_HOUR, Bits
from fitgauge.model.arrays import Floats, Ints, ints, numbered

_MOST_CONSTRAINTS = 6  # that name a moment of their own
_AMPLE = 0.7  # the share of a resource up to which its own peak is not packed
_ROWS_AT_ONCE = 1024  # bounds numpy's temporary copies
_ALL_SLOTS = np.full(HOURS, SLOT_BITS, "<u2").tobytes()
_NOISE = 1 + 1e-9


def busy_hours(
    items: Sequence[Item], varying: Sequence[tuple[int, Replicas]], bins: Floats
) -> Iterator[tuple[int, list[Item]]]:
    """Each that may need more than this moment: its column of history, and `items` with the replicas that they had."""
    if not varying:
        return
    item_of, now = ints([at for at, _ in varying]), ints([each.replicas for _, each in varying])
    pasts = [each.past for _, each in varying if each.past]
    counts, slots = _matrix([each.counts for each in pasts]), _matrix([each.slots or _ALL_SLOTS for each in pasts])
    growth = np.bincount(item_of, np.maximum(counts.max(axis=1) - now, 0), len(items))
    measures = _measures(items, growth, bins)
    # The sums are of all pods, those that are always there too.
    replicas = ints([item.replicas for item in items])
    held = measures @ replicas
    sums = _sums(measures[:, item_of], counts, slots) + (held - measures[:, item_of] @ now)[:, None]
    for measure, own in enumerate(sums):
        moment = np.flatnonzero(own * _NOISE >= own.max())[-1]  # of equals, the latest is easiest to look up
        if own[moment] > max(held[measure] * _NOISE, _ample(held, bins)[measure]):
            held = np.maximum(held, sums[:, moment])
            hour, slot = divmod(int(moment), SLOTS_AN_HOUR)
            more = np.bincount(item_of, counts[:, hour] * (slots[:, hour] >> slot & 1) - now, len(items)).tolist()
            yield hour, [each._replace(replicas=each.replicas + int(n)) for each, n in zip(items, more, strict=True)]


def _ample(held: Floats, bins: Floats) -> Floats:
    """For each measure, a sum that is not worth a packing, since the nodes needed so far have much more room."""
    resources, largest = slice(1, 1 + bins.shape[1]), bins.max(axis=0)
    least_nodes = (held[resources] / np.where(largest > 0, largest, np.inf)).max()
    ample = np.zeros(len(held))
    if least_nodes:
        ample[resources] = _AMPLE * least_nodes * bins.min(axis=0)
    return ample


def _matrix(rows: list[bytes]) -> Bits:
    return np.frombuffer(b"".join(rows), "<u2").reshape(len(rows), HOURS)


def _measures(items: Sequence[Item], growth: Ints, bins: Floats) -> Floats:
    """A row for each way of filling a node, with what one pod of each item adds to it. Resources begin at row 1."""
    sizes = np.array([item.size for item in items])
    of_a_node = (sizes / np.maximum(bins.max(axis=0), 1e-9)).max(axis=1)
    # A pod of 0.4 nodes takes half a node among its like.
    alone = 1 / np.maximum(np.floor(_NOISE / np.maximum(of_a_node, 1e-9)), 1)
    constraints, kind = numbered(map(_constraint, items))
    grown = np.bincount(kind, growth * np.where([bool(item.exclusive) for item in items], 1, alone))
    chosen = [at for at in np.argsort(-grown, kind="stable") if grown[at] and constraints[at]][:_MOST_CONSTRAINTS]
    return np.array([alone, *sizes.T, of_a_node > 0.5, *(alone * (kind == at) for at in chosen)])


def _constraint(item: Item) -> Hashable:
    """None for a pod that may go anywhere."""
    nodes = None if item.allowed is None or item.allowed.all() else item.allowed.tobytes()
    return (nodes, item.exclusive, item.spread) if nodes or item.exclusive or item.spread else None


def _sums(weights: Floats, counts: Bits, slots: Bits) -> Floats:
    """For each measure, and each slot of the history."""
    sums = np.zeros((len(weights), HOURS, SLOTS_AN_HOUR))
    whole_hours = (slots == SLOT_BITS).all(axis=1)
    for first in range(0, len(counts), _ROWS_AT_ONCE):
        services, jobs = (first + np.flatnonzero(e[first : first + _ROWS_AT_ONCE]) for e in (whole_hours, ~whole_hours))
        sums += (weights[:, services] @ counts[services])[:, :, None]
        for slot in range(SLOTS_AN_HOUR):
            sums[:, :, slot] += weights[:, jobs] @ (counts[jobs] * (slots[jobs] >> slot & 1))
    return sums.reshape(len(weights), -1)

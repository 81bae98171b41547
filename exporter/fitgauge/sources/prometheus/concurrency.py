"""How many replicas ran at once in each slot. That is not how many were seen in it, since they may have taken turns.

A pod that lasts counts for the slots that it lived through, and one that ends counts together with one that starts.
So a rollout adds nothing unless its surge lasts a slot. Slots are too coarse for brief pods: five jobs of a minute
look the same side by side as in a row. Where that matters, the times of their samples tell.

Matrices have a row for each life. The first column is the slot before the block, which only shows who was there.
"""

import os
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fitgauge.history.layout import SLOT_SECONDS, Floats, Key, Mask
from fitgauge.model.arrays import numbered
from fitgauge.model.workload import INTERMITTENT_KINDS
from fitgauge.sources.prometheus.rows import Life, grouped
from fitgauge.sources.prometheus.span import Span

_BRIEF_SLOTS = 4
_LEAST_SECONDS = 15  # for a life of one sample: cAdvisor dates the samples of one moment up to so far apart
_MANY_NAMES = 50


async def count_replicas(span: Span, keys: Mapping[Life, Key], there: Mask, gone_after: Mask) -> Floats:
    """Each key's count is in the row of one of its lives."""
    lives = list(keys)
    pods, pod_of = numbered((key, life[0]) for life, key in keys.items())  # a restart is no second replica
    _, key_of = numbered(key for key, _ in pods)
    with_the_next = np.column_stack([there, there[:, -1] & ~gone_after])  # the slot after the block
    present = grouped(np.logical_or, with_the_next, pod_of)
    is_job = np.array([key[1] in INTERMITTENT_KINDS for key, _ in pods], dtype=bool)
    # A pod that the block's border cuts off may be of any length. A job is taken for brief, and a replica is not.
    brief = (present[:, :-1].sum(axis=1) <= _BRIEF_SLOTS) & (is_job | ~(present[:, 0] | present[:, -1]))
    before, during, after = present[:, :-2], present[:, 1:-1], present[:, 2:]

    def by_key(cells: Mask) -> Floats:
        return grouped(np.add, cells.astype(np.float32), key_of)

    lasting = during & ~brief[:, None]
    ending, starting = by_key(lasting & ~after), by_key(lasting & ~before)
    counts = by_key(lasting & before & after) + np.minimum(ending, starting)
    of_brief = by_key(during & brief[:, None])

    unsure = np.count_nonzero((of_brief > 0) & (counts + of_brief > 1), axis=1) > 0
    rows_of: dict[int, list[int]] = defaultdict(list)
    for row in np.flatnonzero((brief & unsure[key_of])[pod_of] & there.any(axis=1)).tolist():
        rows_of[int(key_of[pod_of[row]])].append(row)
    wanted = [{lives[row][0] for row in rows} for rows in rows_of.values()]
    times = await span.lifetimes(*_names_and_prefixes(wanted, {life[0] for life in lives}))
    for at, rows in rows_of.items():
        periods = [times.get(lives[row]) or _by_its_slots(there[row], span.start) for row in rows]
        of_brief[at] = _most_at_once(np.array(periods, dtype=np.float64) - span.start, there.shape[1])[1:]

    result = np.zeros(there.shape, np.float32)
    result[np.unique(key_of[pod_of], return_index=True)[1], 1:] = counts + of_brief
    return result


def _names_and_prefixes(wanted: list[set[str]], all_pods: set[str]) -> tuple[set[str], set[str]]:
    """A job of every minute has too many pods to name. A prefix will do, unless it is mostly of other pods."""
    everyone = set().union(*wanted)
    others = all_pods - everyone
    prefixes = set()
    for names in wanted:
        prefix = os.path.commonprefix(list(names))  # noqa: RUF071 (these are no paths)
        if len(names) > _MANY_NAMES and sum(pod.startswith(prefix) for pod in others) * _MANY_NAMES <= len(names):
            prefixes.add(prefix)
    return {pod for pod in everyone if not pod.startswith(tuple(prefixes))}, prefixes


def _by_its_slots(there: Mask, start: int) -> tuple[float, float]:
    """Without its samples: from the middle of its first slot to the middle of its last."""
    first, last = start + (np.flatnonzero(there)[[0, -1]] + 0.5) * SLOT_SECONDS
    return first, last


def _most_at_once(periods: Floats, slots: int) -> Floats:
    """`periods` has a start and an end in each row, in seconds from the first slot."""
    starts = np.sort(periods[:, 0])
    ends = np.sort(np.where(periods[:, 1] > periods[:, 0], periods[:, 1], periods[:, 0] + _LEAST_SECONDS))
    moments = np.concatenate([starts[(starts >= 0) & (starts < slots * SLOT_SECONDS)], np.arange(slots) * SLOT_SECONDS])
    running = np.searchsorted(starts, moments, "right") - np.searchsorted(ends, moments, "right")
    most = np.zeros(slots)
    np.maximum.at(most, (moments // SLOT_SECONDS).astype(np.intp), running)
    return most

"""The replicas that a workload would have in each hour of the history, if those hours came again as it is today."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from fitgauge.history.layout import HOUR, HOURS, PARTIAL_BIT, SLOT_BITS, Bits, Key
from fitgauge.history.ledger import Change
from fitgauge.history.replicas import PastReplicas
from fitgauge.model.arrays import Ints
from fitgauge.model.charging import charge_with
from fitgauge.model.pod import PodShape
from fitgauge.model.record import Record

_DAY, _WEEK = 24, 168
_HOURS = np.arange(HOURS)


class Hourly(Record, frozen=True, omit_defaults=True):
    """A cohort's past, as 16 bits for each hour, so that a large cluster's is small enough to send."""

    counts: bytes  # the most at once
    slots: bytes = b""  # for a job, a bit for each five minutes in which it ran

    def __post_init__(self) -> None:
        if len(self.counts) != 2 * HOURS or len(self.slots) not in (0, 2 * HOURS):
            raise ValueError(f"a past of {HOURS} hours is expected")

    @classmethod
    def of(cls, counts: Ints, slots: Bits | None, now: int) -> "Hourly | None":
        """None where the past says no more than this moment does."""
        if (counts == now).all():
            return None
        # A run too brief for a rate of CPU has no slot, and may have been in any.
        bits = b"" if slots is None else np.where(slots, slots, SLOT_BITS).astype("<u2").tobytes()
        return cls(np.minimum(counts, 2**16 - 1).astype("<u2").tobytes(), bits)


def expected_counts(
    past: PastReplicas, row: int, shape: PodShape, container: str, now: int, *, is_job: bool, is_new: bool
) -> Ints:
    """With `is_new`, a service adds to the hours from before its first, since it will be there the next time."""
    counts: Ints = past.counts[row].astype(np.intp)
    if is_job:
        return counts
    if not counts.any():
        return np.full(HOURS, now)
    first = int((counts > 0).argmax())
    unsure = ~past.observed | (past.marks[row] & PARTIAL_BIT > 0)
    unsure[-1] = True
    if changes := [each for each in past.changes[row] if each.resource == "cpu"]:
        counts = _at_todays_size(counts, changes, past.start, shape, container, now)
    counts[unsure] = np.maximum(counts[unsure], now)
    if is_new and first:
        # It has what it has now, but no more than at that hour of a later week or day: it may sleep at night.
        earlier = _HOURS[:first]
        weekly, daily = (first + (earlier - first) % period for period in (_WEEK, _DAY))
        later = np.append(counts, now)[np.minimum(np.where(weekly < HOURS, weekly, daily), HOURS)]
        counts[:first] = np.where(past.observed[:first], np.minimum(later, now), now)
    return counts


def _at_todays_size(counts: Ints, changes: list[Change], start: int, shape: PodShape, container: str, now: int) -> Ints:
    """Twelve replicas of one core are six of two, unless more than six of those have been seen."""
    shares = np.ones(HOURS)
    for change in sorted(changes, key=lambda each: -each.at):
        had = charge_with(shape, "cpu", {container: change.before.cpu_request})
        share = had / max(had, shape.scheduled.of("cpu")) if change.before.cpu_request else 1
        shares[start + _HOURS * HOUR <= change.at] = share
    seen = counts[shares == 1].max(initial=now)
    fewer: Ints = np.maximum(np.ceil(counts * shares - 1e-9).astype(np.intp), np.minimum(counts, seen))
    return fewer


def last_hours(past: PastReplicas, keys: Sequence[Key]) -> dict[str, set[int]]:
    """By namespace, the hours in which these services stopped."""
    ends: dict[str, set[int]] = defaultdict(set)
    for key, counts in zip(keys, past.counts, strict=True):
        if counts.any() and not counts[-1]:
            ends[key[0]].add(int(np.flatnonzero(counts)[-1]))
    return ends


def is_successor(past: PastReplicas, row: int, ends: Collection[int]) -> bool:
    """Whether it began as a service of its namespace stopped for good, as green follows blue."""
    first = int((past.counts[row] > 0).argmax()) if ends else 0
    return any(-1 <= end - first < _DAY for end in ends)

"""When one pod's container restarted, was killed or was evicted, from its series in one span.

Rows have a column for each slot. The first is the slot before the span, which shows what was so already, and the last
is the slot after it.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from fitgauge.history.layout import DAY, HOUR, SLOT_SECONDS, Floats, Mask
from fitgauge.model.pod import KILLED
from fitgauge.sources.prometheus import evidence_series as series

Cause = Literal["restart", "oom_killed", "killed", "evicted", "child_killed"]

_MOST_IN_A_SLOT = 10_000  # more is no count
_OLDEST_SECONDS = 1000 * DAY
_RESTARTS_TOLD = 3  # of one slot
_BACK_OFF_SLOTS = 2  # a restart is counted up to 5 minutes after the kill


class Ending(NamedTuple):
    cause: Cause
    column: int
    at: float
    is_dated: bool = True  # otherwise it was so when Prometheus first saw the pod, and may be much older


def find_endings(rows: Mapping[str, Floats], start: int, in_use: Mask, *, was_watched: bool) -> list[Ending]:
    """`rows` are by tag, and `in_use` has the slots with usage of the container.

    `was_watched` says that the namespace had such series before the span, so that a pod that lacks them there is new.
    """
    unknown = np.full(len(in_use), np.nan)
    restarts, was_killed, was_lost, exit_code, ended_at, is_killed, evicted, children = (
        rows.get(each.tag, unknown) for each in series.ENDINGS
    )
    of_the_pod = (row for tag, row in rows.items() if tag != series.CHILD_KILLS.tag)  # which is cAdvisor's
    first_seen = min((_first(~np.isnan(row)) for row in of_the_pod), default=0)
    # Where the data begins, every pod looks new. But only a Job that was killed at once has usage just then.
    used = np.flatnonzero(in_use)
    is_brief = len(used) > 0 and used[-1] < min(first_seen + _BACK_OFF_SLOTS + 1, len(in_use) - 2)
    is_new = first_seen > 0 and not in_use[: first_seen - 1].any() and (was_watched or bool(is_brief))
    is_bare = (exit_code == KILLED) & (was_killed != 1) & (was_lost != 1)

    def ending(cause: Cause, column: int, told_at: float = np.nan) -> Ending:
        end = start + (column + 1) * SLOT_SECONDS
        if (start - HOUR if column > first_seen else end - _OLDEST_SECONDS) < told_at <= end:
            return Ending(cause, column, told_at)
        return Ending(cause, column, end - 1, is_dated=column > first_seen or is_new)

    found, rises = [], dict(_rises(restarts, from_zero=is_new))
    if np.isnan(restarts).all():
        rises = dict.fromkeys((np.flatnonzero(ended_at[1:] > ended_at[:-1]) + 1).tolist(), 1)
    for column, count in rises.items():
        # The slot of the restart can still hold what was said of the one before.
        said = column + 1 if column + 1 < len(restarts) and restarts[column + 1] == restarts[column] else column
        cause: Cause = "oom_killed" if was_killed[said] == 1 else "killed" if is_bare[said] else "restart"
        last = ending(cause, column, ended_at[column])
        # The kubelet counts one for a container that it loses, as in an eviction.
        real = count - int(was_lost[said] == 1 and was_lost[column - 1] != 1)
        found += [last._replace(at=last.at - earlier) for earlier in range(min(real, _RESTARTS_TOLD))]
    flags: dict[Cause, Mask] = {"oom_killed": was_killed == 1, "killed": is_bare}
    for cause, flag in flags.items():
        if (column := _first(flag)) and not any(e.cause == cause and _is_near(e, column) for e in found):
            found.append(ending(cause, column, ended_at[column]))
    if (column := _first(is_killed == 1)) and not any(e.cause == "oom_killed" and _is_near(e, column) for e in found):
        found.append(ending("oom_killed", column))
    if column := _first(evicted == 1):
        found.append(ending("evicted", column))
    # This counter begins again with each life, so one that falls is no bad sample.
    for column, _ in _rises(children, from_zero=bool(np.isnan(children[0])), may_fall=True):
        found.append(ending("child_killed", column))
    return [each for each in found if each.column < len(in_use) - 1]


def _rises(counter: Floats, *, from_zero: bool, may_fall: bool = False) -> Iterator[tuple[int, int]]:
    """Each column in which it rose, and by how much. One that falls again at once was a bad sample."""
    columns = np.flatnonzero(np.isfinite(counter) & (counter >= 0) & (counter == counter.round()))
    counts = counter[columns]
    steps = np.diff(counts, prepend=0 if from_zero else counts[:1])
    falls_next = (np.diff(counts, append=counts[-1:]) < 0) & (not may_fall)
    recovers = np.roll(steps, 1) == -steps
    for position in np.flatnonzero((steps > 0) & (steps <= _MOST_IN_A_SLOT) & ~falls_next & ~recovers).tolist():
        yield int(columns[position]), int(steps[position])


def _first(flag: Mask) -> int:
    """0 if it never holds, or held before the span."""
    return int(flag.argmax())


def _is_near(ending: Ending, column: int) -> bool:
    return abs(ending.column - column) <= _BACK_OFF_SLOTS

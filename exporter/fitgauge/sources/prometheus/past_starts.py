"""What the starts of containers that have probes took, from the raw samples of their CPU counters."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fitgauge.history.layout import DAY, SLOT_SECONDS, Floats, Key
from fitgauge.history.signs import Sign
from fitgauge.history.starts import LEAST_STEADY_SECONDS, STEADY_SECONDS, start_cpu_seconds
from fitgauge.sources.prometheus.client import CONTAINERS, MEMORY
from fitgauge.sources.prometheus.evidence_series import Term
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.rows import Life, Rows
from fitgauge.sources.prometheus.span import Span

# Each costs a query. The latest are read for the CPU before the first scrape, which no rate shows.
_LATEST_STARTS, _MOST_STARTS, _HEAVIER = 2, 6, 1.2
_LONGEST_START_SECONDS = 1800
_MOST_BEFORE_THE_FIRST_SAMPLE = 1000  # seconds of CPU
_ANY_USAGE = Term("usage", MEMORY, CONTAINERS)


class _Start(NamedTuple):
    cores: float  # in its first two steps
    column: int
    life: Life


async def read_starts(
    span: Span, naming: Naming, lives: Rows, cpu: Rows, keys: Mapping[Life, Key], newest: int
) -> list[Sign]:
    """The heaviest of each container and day. `lives` have the memory, whose first column only shows who was there."""
    starts: dict[tuple[int, Key], list[_Start]] = defaultdict(list)
    for life, key in keys.items():
        if allowed := _allowed_seconds(naming, key):
            there = np.flatnonzero(~np.isnan(lives[life]))
            if not len(there) or not there[0]:
                continue
            began, last_seen = span.start + there[[0, -1]] * span.step
            lasted = last_seen + span.step >= min(began + allowed + LEAST_STEADY_SECONDS, span.end)
            is_over = began + allowed + LEAST_STEADY_SECONDS <= newest
            if lasted and is_over and began - SLOT_SECONDS < naming.started_at.get(life[:2], np.inf):
                cores = float(np.nansum(cpu[life][there[0] : there[0] + 2])) if life in cpu else 0
                starts[int(began) // DAY, key].append(_Start(cores, int(there[0]), life))
    by_column: dict[int, list[Life]] = defaultdict(list)
    for (day, key), own in sorted(starts.items(), reverse=True):
        read, start = naming.starts_read[key], max(own)
        # On the span's edge, the rates don't show yet how heavy it is.
        is_on_the_edge = start.column == len(lives[start.life]) - 1
        may_be_heavier = is_on_the_edge or start.cores > max((cores for _, cores in read), default=0) * _HEAVIER
        # Old spans overlap the window's first day, and outlast it in the cache.
        is_read_again = span.step > SLOT_SECONDS and day in dict(read)
        if is_read_again or len(read) < (_MOST_STARTS if may_be_heavier else _LATEST_STARTS):
            read.append((day, start.cores))
            together = [each.life for each in sorted(own, reverse=True) if each.column == start.column]
            by_column[start.column] += together[:_MOST_STARTS]

    signs = []
    for column, starting in by_column.items():
        began, longest = span.start + column * span.step, max(_allowed_seconds(naming, keys[e]) for e in starting)
        until = min(began + span.step + longest + STEADY_SECONDS, newest)
        samples = await span.cpu_samples(starting, began - SLOT_SECONDS, until)
        was_watched = any(not np.isnan(row[column - 1]) for row in lives.values())
        was_watched = was_watched or await span.others_had([_ANY_USAGE], column - 1)
        for life in samples.keys() & starting:
            (times, used), allowed = samples[life], _allowed_seconds(naming, keys[life])
            wanted = times <= times[0] + allowed + STEADY_SECONDS + SLOT_SECONDS / 2
            if _is_a_start(times, used, naming.most["cpu"], is_known=was_watched or life[:2] in naming.started_at):
                took = start_cpu_seconds(times[wanted], used[wanted], allowed)
                signs += [] if took is None else [Sign(keys[life], "start", float(times[0]), took)]
    return signs


def _allowed_seconds(naming: Naming, key: Key) -> int:
    today = naming.today.get(key)
    return int(min(today.container.start_seconds or 0, _LONGEST_START_SECONDS)) if today else 0


def _is_a_start(times: Floats, used: Floats, most_cores: float, *, is_known: bool) -> bool:
    """Where Prometheus's data begins, an old counter looks like a new one that has done all its work at once."""
    if len(times) < 2 or not np.isfinite(used).all():
        return False
    steps = np.diff(used)
    most_at_first = _MOST_BEFORE_THE_FIRST_SAMPLE if is_known else 2 * steps.max()
    return bool(0 <= used[0] <= most_at_first and (steps >= 0).all() and (steps <= most_cores * np.diff(times)).all())

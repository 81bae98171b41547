"""How many replicas ran at once, hour by hour."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.history.layout import HOUR, HOURS, Bits, Key, Mask
from fitgauge.history.ledger import Change, Entry
from fitgauge.history.usage import NO_ROW, UsageHistory


class PastReplicas(NamedTuple):
    """A copy. The matrices have a row for each key, which is zeros without history, and a column for each hour."""

    start: int  # of the first hour
    observed: Mask  # the hours in which any container was measured
    counts: Bits
    marks: Bits
    changes: list[tuple[Change, ...]]


def past_replicas(history: UsageHistory, ledger: Mapping[Key, Entry], keys: Sequence[Key]) -> PastReplicas:
    rows, records = history.find(keys), history.records
    counts, marks = np.zeros((2, len(keys), HOURS), np.uint16)
    found = rows != NO_ROW
    counts[found], marks[found] = records["replicas"][rows[found]], records["marks"][rows[found]]
    changes = [entry.changes if (entry := ledger.get(key)) else () for key in keys]
    start = ((history.hour or 0) + 1 - HOURS) * HOUR
    return PastReplicas(start, records["replicas"].max(axis=0, initial=0) > 0, counts, marks, changes)

"""Which hours of a container's history are whole, and which may lack some of its pods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitgauge.history.layout import HOURS, PARTIAL_BIT, READ_BIT, SLOT_BITS, Indexes, Key
from fitgauge.history.usage import NO_ROW, UsageHistory


class Coverage(NamedTuple):
    keys: Sequence[Key]
    hours: range  # since the epoch


def mark_partial(history: UsageHistory, rows: Indexes, hours: range) -> None:
    """But for the hours that were watched, or read in full."""
    rows, columns = rows[rows != NO_ROW], _columns(history, hours)
    marks = history.records["marks"][rows, columns]
    _write(history, rows, columns, np.where(marks & (SLOT_BITS | READ_BIT), marks, marks | PARTIAL_BIT))


def mark_read(history: UsageHistory, read: Coverage, doubted: Sequence[Coverage]) -> None:
    rows = history.find(read.keys)
    whole = np.zeros((len(rows), HOURS), np.bool_)
    whole[:, _columns(history, read.hours)] = True
    position = {key: index for index, key in enumerate(read.keys)}
    for each in doubted:
        whole[[position[key] for key in each.keys if key in position], _columns(history, each.hours)] = False
    rows, whole = rows[rows != NO_ROW], whole[rows != NO_ROW]
    marks = history.records["marks"][rows]
    _write(history, rows, slice(None), np.where(whole, marks & ~np.uint16(PARTIAL_BIT) | READ_BIT, marks))


def mark_watched(history: UsageHistory, rows: Indexes, column: int) -> None:
    history.records["marks"][rows, column] &= ~np.uint16(PARTIAL_BIT)


def _columns(history: UsageHistory, hours: range) -> slice:
    assert history.hour is not None
    first_hour = history.hour - HOURS + 1
    return slice(max(hours.start - first_hour, 0), max(hours.stop - first_hour, 0))


def _write(history: UsageHistory, rows: Indexes, columns: slice, marks: np.ndarray) -> None:
    changed = rows[(history.records["marks"][rows, columns] != marks).any(axis=1)]
    history.records["marks"][rows, columns] = marks
    history.touch(changed)
    history.rewritten[changed] = True

"""Columns of numbers, in which NaN is unknown, and the sums that keep it so."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fitgauge.model.resources import AXIS, RESOURCES

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
_Item = TypeVar("_Item")


def floats(values: Sequence[float | None]) -> Floats:
    return np.fromiter(values, np.float64, len(values))  # twice as fast as np.array, which first looks for a shape


def ints(values: Sequence[int]) -> Ints:
    return np.fromiter(values, np.intp, len(values))


def count_by(index: Ints, where: Bools, size: int) -> Floats:
    return np.bincount(index[where], minlength=size).astype(np.float64)


def sum_by(index: Ints, values: Floats, size: int) -> Floats:
    """For each index, the sum of its known values; unknown if it has none."""
    known = ~np.isnan(values)
    index = index[known]
    sums = np.bincount(index, values[known], size).astype(np.float64)
    sums[np.bincount(index, minlength=size) == 0] = np.nan
    # Quantities are exact to a nano, so that 0.1 + 0.2 is 0.3. Large sums have no such digits to clean.
    return np.where(np.abs(sums) < 1e5, sums.round(9), sums)


def strict_sum_by(index: Ints, values: Floats, size: int) -> Floats:
    """For each index, the sum of its values; unknown if any is. An index of -1 is left out."""
    return np.bincount(index + 1, values, size + 1)[1:].astype(np.float64)


def mean_by(index: Ints, values: Floats, size: int) -> Floats:
    """For each index, the mean of its known values."""
    return ratio(sum_by(index, values, size), count_by(index, ~np.isnan(values), size))


def max_by(index: Ints, values: Floats, size: int) -> Floats:
    largest = np.full(size, np.nan)
    np.fmax.at(largest, index, values)
    return largest


def min_by(index: Ints, values: Floats, size: int) -> Floats:
    return -max_by(index, -values, size)


def argmax_by(index: Ints, values: Floats, size: int) -> Ints:
    """For each index, the position of its largest value; -1 if it has none."""
    positions = np.full(size, -1, dtype=np.intp)
    winners = np.flatnonzero(values == max_by(index, values, size)[index])
    positions[index[winners]] = winners
    return positions


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Unknown where the denominator is 0."""
    quotient: Floats = np.divide(numerator, denominator, out=np.full(numerator.shape, np.nan), where=denominator > 0)
    return quotient


def only(values: Floats, where: Bools) -> Floats:
    return np.where(where, values, np.nan)


def take(values: Floats, index: Ints) -> Floats:
    """`values[index]` along the last axis, and unknown where the index is -1."""
    unknown = np.full((*values.shape[:-1], 1), np.nan)
    return np.concatenate([values, unknown], axis=-1)[..., index]


def by_resource(column: Callable[[str], Sequence[float | None] | Floats]) -> Floats:
    """An array with a resource axis, from a function that gives each resource's row."""
    rows = map(column, RESOURCES)
    return np.array([row if isinstance(row, np.ndarray) else floats(row) for row in rows], dtype=np.float64)


def row_of(amounts: Floats, resource: str) -> Floats:
    row: Floats = amounts[AXIS[resource]]
    return row


def optional(values: Floats) -> list[float | None]:
    """With None for what is unknown."""
    listed: list[float | None] = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
    return listed


def numbered(items: Iterable[_Item]) -> tuple[list[_Item], Ints]:
    """The different items in the order in which they first come, and each item's position among those."""
    positions: dict[_Item, int] = {}
    index = ints([positions.setdefault(item, len(positions)) for item in items])
    return list(positions), index


def positions_in(earlier: Sequence[_Item], items: Sequence[_Item]) -> Ints:
    """Of each item; -1 if it is not there. Mostly nothing has changed, which takes no hashing to see."""
    if earlier == items:
        return np.arange(len(items))
    positions = {item: position for position, item in enumerate(earlier)}
    return ints([positions.get(item, -1) for item in items])

"""From the series of an answer to a row for each life of a container."""

import itertools
from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fitgauge.history.layout import Floats, Indexes, Mask
from fitgauge.sources.prometheus.client import Series

Life = tuple[str, str, str]  # pod, container, and the cgroup, which tells one start of it from the next
Rows = dict[Life, Floats]  # with a column for each slot
Labels = frozenset[tuple[str, str]]
_Cell = TypeVar("_Cell", bound=np.generic)

TAG = "fitgauge_term"  # the label that tells the terms of one query apart
LARGEST_FLOAT = float(np.finfo(np.float32).max)


def life_of(series: Series) -> Life:
    return series.name("pod"), series.name("container"), series.name("id")


def labels_of(series: Series) -> Labels:
    return frozenset((label, series.name(label)) for label in series.metric if label != TAG)


def points_of(series: Series) -> tuple[Floats, Floats]:
    """Times and values."""
    points = np.fromiter(itertools.chain.from_iterable(series.values), np.float64, 2 * len(series.values))
    return points[::2], points[1::2]


def by_life(result: Iterable[Series], slots: range, most: float, bad: Mapping[Labels, Floats] | None = None) -> Rows:
    """A point covers the slot that ends at its time. An impossible one is unknown, as are those at the `bad` times.

    A series with a tag was asked for with an offset of so many seconds.
    """
    rows: Rows = {}
    for series in result:
        times, values = points_of(series)
        times -= int(series.metric.get(TAG, 0))
        columns: Indexes = ((times - slots.start) // slots.step).astype(np.intp) - 1
        good = (columns >= 0) & (columns < len(slots)) & (values >= 0) & (values <= most)
        if bad:
            good &= ~np.isin(times, bad.get(labels_of(series), ()))
        if (life := life_of(series)) not in rows:
            rows[life] = np.full(len(slots), np.nan, dtype=np.float32)
        row, columns = rows[life], columns[good]
        row[columns] = np.fmax(row[columns], np.minimum(values[good], LARGEST_FLOAT))  # two scrape jobs give copies
    return rows


def by_pod(masks: Iterable[tuple[Life, Mask]]) -> dict[str, Mask]:
    """Where any of its lives has it."""
    found: dict[str, Mask] = {}
    for (pod, _, _), mask in masks:
        found[pod] = found[pod] | mask if pod in found else mask
    return found


def grouped(how: np.ufunc, rows: NDArray[_Cell], group_of_row: Indexes) -> NDArray[_Cell]:
    """A row for each group, from zeros on. `how.at` takes ten times as long for rows of some days."""
    result = np.zeros((group_of_row.max() + 1, rows.shape[1]), rows.dtype)
    for row, group in zip(rows, group_of_row.tolist(), strict=True):
        how(result[group], row, out=result[group])
    return result


def join(rows: Rows, more: Rows) -> None:
    for life, row in more.items():
        rows[life] = np.fmax(rows[life], row) if life in rows else row


def without_repeats(rows: Rows) -> Rows:
    """The kubelet's /metrics/resource repeats cAdvisor's series without the cgroup. It only fills their gaps."""
    repeats = set()
    for (pod, container, cgroup), row in rows.items():
        if cgroup and (repeat := (pod, container, "")) in rows:
            rows[repeat][~np.isnan(row)] = np.nan
            repeats.add(repeat)
    return {life: row for life, row in rows.items() if life not in repeats or not np.isnan(row).all()}

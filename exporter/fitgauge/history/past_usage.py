"""Usage from before we watched, by the life of each container, and how replicas are folded into what history keeps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fitgauge.history.coverage import Coverage
from fitgauge.history.layout import HOUR, SLOT_SECONDS, Floats, Indexes, Key, Mask
from fitgauge.history.replay import PastEntry
from fitgauge.history.signs import Sign
from fitgauge.model.arrays import numbered

_CELLS_AT_ONCE = 100_000  # bounds numpy's temporary copies
_MATRICES = ("cpu_cores", "memory_bytes", "throttled_ratio", "cpu_in_total", "replicas", "restarts")


@dataclass(frozen=True, slots=True)
class PastUsage:
    """Matrices with one row for each series and one column for each period; NaN is unknown.

    A series is one life of one container. Column `j` covers `start + j * step` to `start + (j + 1) * step`.
    A block must hold every replica that a key had in its periods: the first block to bring CPU for a slot wins.
    """

    keys: Sequence[Key]  # for each series; replicas repeat their key
    start: int  # a multiple of `step`
    step: int = SLOT_SECONDS  # 300, 600, 900, 1200, 1800 or 3600
    cpu_cores: Floats | None = None  # the period's mean
    memory_bytes: Floats | None = None  # the period's highest working set
    throttled_ratio: Floats | None = None  # throttled CFS periods over all periods; read only with cpu_cores
    others: Mapping[str, Floats] = field(default_factory=dict)  # the highest use of further resources
    cpu_in_total: Floats | None = None  # what each series adds to its replicas' sum, where that is not cpu_cores
    replicas: Floats | None = None  # what each adds to the number that ran at once, where they may have taken turns
    restarts: Mask | None = None  # where series are folded by key: the periods before which the largest one ended
    later_seconds: int = 0  # from its end to that of the whole reading
    partial: bool = False  # some series may be missing, so these only raise peaks
    read: Sequence[Coverage] = ()  # the hours that were read in full, with or without usage
    doubted: Sequence[Coverage] = ()  # the hours that may lack some of these containers' pods
    signs: Sequence[Sign] = ()
    entries: Sequence[PastEntry] = ()  # for the ledger

    def __post_init__(self) -> None:
        if self.step <= 0 or self.step % SLOT_SECONDS or HOUR % self.step or self.start % self.step:
            raise ValueError(f"periods of {self.step} s from {self.start} do not line up with history's slots")
        shapes = {matrix.shape for matrix in self._matrices}
        if len(shapes) > 1 or any(len(shape) != 2 or shape[0] != len(self.keys) for shape in shapes):
            raise ValueError(f"{len(self.keys)} series do not match matrices of shape {sorted(shapes)}")

    @property
    def periods(self) -> int:
        return max((matrix.shape[1] for matrix in self._matrices), default=0)

    def cut(self, rows: Indexes, periods: slice) -> Self:
        """A copy with only these series and periods."""
        matrices: dict[str, Any] = {name: each[rows, periods] for name, each in self._given.items()}
        others = {name: each[rows, periods] for name, each in self.others.items()}
        keys, start = [self.keys[row] for row in rows.tolist()], self.start + int(periods.start) * self.step
        return replace(self, keys=keys, start=start, others=others, **matrices)

    @property
    def _given(self) -> dict[str, Floats]:
        return {name: matrix for name in _MATRICES if (matrix := getattr(self, name)) is not None}

    @property
    def _matrices(self) -> list[Floats]:
        return [*self._given.values(), *self.others.values()]


def by_key(past: PastUsage, periods: slice = slice(0, None)) -> Iterator[PastUsage]:
    """Its matrices with one row for each key, a few keys at a time. Merging these gives what merging `past` does."""
    _, key_of_series = numbered(past.keys)
    order = np.argsort(key_of_series, kind="stable")
    first_series = np.unique(key_of_series[order], return_index=True)[1]
    bounds = np.append(first_series, len(order))
    keys_at_once = max(1, _CELLS_AT_ONCE * len(first_series) // max(1, len(order) * past.periods))
    for first in range(0, len(first_series), keys_at_once):
        chunk = bounds[first : first + keys_at_once + 1]
        yield _folded(past.cut(order[chunk[0] : chunk[-1]], periods), chunk[:-1] - chunk[0])


def _folded(past: PastUsage, groups: Indexes) -> PastUsage:
    """`groups` has the first row of each key."""
    measured = np.zeros((len(past.keys), past.periods), np.bool_)
    matrices: dict[str, Any] = {"others": {name: _largest(each, groups) for name, each in past.others.items()}}
    if past.cpu_cores is not None:
        cores = np.where(np.isfinite(past.cpu_cores) & (past.cpu_cores >= 0), past.cpu_cores, np.nan)
        measured |= ~np.isnan(cores)
        in_total = np.nan_to_num(cores if past.cpu_in_total is None else past.cpu_in_total)
        matrices |= {"cpu_cores": _largest(cores, groups), "cpu_in_total": _sum(in_total, groups)}
        if past.throttled_ratio is not None:
            matrices["throttled_ratio"] = _largest(past.throttled_ratio, groups)
    if past.memory_bytes is not None:
        memory = np.where(np.isfinite(past.memory_bytes) & (past.memory_bytes > 0), past.memory_bytes, np.nan)
        measured |= ~np.isnan(memory)
        largest = matrices["memory_bytes"] = _largest(memory, groups)
        matrices["restarts"] = _restarts(memory, largest, groups, past) if past.restarts is None else past.restarts
    replicas = _sum(measured.astype(np.float32) if past.replicas is None else past.replicas, groups)
    keys = [past.keys[row] for row in groups.tolist()]
    return PastUsage(keys, past.start, past.step, replicas=replicas, partial=past.partial, **matrices)


def _largest(by_series: Floats, groups: Indexes) -> Floats:
    return by_series if len(groups) == len(by_series) else np.fmax.reduceat(by_series, groups, axis=0)


def _sum(by_series: Floats, groups: Indexes) -> Floats:
    return by_series if len(groups) == len(by_series) else np.add.reduceat(by_series, groups, axis=0)


def _restarts(by_series: Floats, largest: Floats, groups: Indexes, past: PastUsage) -> Mask:
    series = np.arange(len(by_series))
    group = np.searchsorted(groups, series, side="right") - 1
    last, last_of_group = _last_known(by_series), _last_known(largest)[group]
    # A series that stops just short of the reading's end may only be late.
    silent_seconds = (past.periods - 1 - last) * past.step
    ended = (last < last_of_group) | ((silent_seconds > 0) & (silent_seconds + past.later_seconds >= HOUR))
    restarted = ended & (by_series[series, last] >= largest[group, last])
    restarts = np.zeros(largest.shape, np.bool_)
    restarts[group[restarted], last[restarted] + 1] = True
    return restarts


def _last_known(matrix: Floats) -> Indexes:
    last: Indexes = matrix.shape[1] - 1 - np.isnan(matrix[:, ::-1]).argmin(axis=1)
    return last

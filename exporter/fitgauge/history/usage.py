"""Fourteen days of usage for every workload container, as the rows of one array."""

from collections.abc import Iterator, Sequence

import numpy as np

from fitgauge.history.layout import (
    DAY,
    HOUR,
    ROW,
    WINDOW_SECONDS,
    Indexes,
    Key,
    Mask,
    Records,
)
from fitgauge.history.rows import age, decode_row, encode_row, joined

DEFAULT_MAX_ROWS = 100_000
NO_ROW = -1


_ROWS_AT_ONCE = 512  # bounds numpy's temporary copies


class UsageHistory:
    """Owns the rows and their place in time. Not thread-safe: use it from the thread that steps the engine."""

    def __init__(self, max_rows: int = DEFAULT_MAX_ROWS) -> None:
        self.max_rows = max_rows
        self.hour: int | None = None
        self.evicted_total = 0  # rows of absent workloads, given up early to stay under the cap
        self.refused_total = 0  # times that a container got no row, since every row was in use
        # Zeroed pages cost nothing until they are written, and an array that never grows is never copied.
        self._records: Records = np.zeros(max_rows, ROW)
        self._row_of: dict[Key, int] = {}
        self._keys: list[Key] = []
        self._removed: set[Key] = set()
        self._has_reader = False
        self._most_rows = 0
        # Not saved: for each row, whether its bytes are newer than the last save and than the last summary.
        self._unsaved: Mask = np.zeros(max_rows, np.bool_)
        self.rewritten: Mask = np.zeros(max_rows, np.bool_)
        self.numbering = 0  # changes whenever rows move, which voids every row number held elsewhere

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: Key) -> bool:
        return key in self._row_of

    @property
    def records(self) -> Records:
        return self._records[: len(self._keys)]

    @property
    def keys(self) -> Sequence[Key]:
        return self._keys

    def find(self, keys: Sequence[Key]) -> Indexes:
        row_of = self._row_of.get
        return np.array([row_of(key, NO_ROW) for key in keys], np.intp)

    def claim(self, keys: Sequence[Key], seen_at: float, wanted: Mask | None = None) -> Indexes:
        """The row of each key. A new key gets one if it is `wanted` and there is room, else NO_ROW."""
        rows = self.find(keys)
        found = rows[rows != NO_ROW]
        self._records["seen_at"][found] = np.maximum(self._records["seen_at"][found], seen_at)
        missing = np.flatnonzero((rows == NO_ROW) if wanted is None else (rows == NO_ROW) & wanted)
        if not len(missing):
            return rows
        new_keys = list(dict.fromkeys(keys[index] for index in missing.tolist()))
        self._evict(len(self) + len(new_keys) - self.max_rows, seen_at)
        room = self.max_rows - len(self)
        self.refused_total += len(new_keys[room:])
        first = len(self)
        for key in new_keys[:room]:
            self._row_of[key] = len(self._keys)
            self._keys.append(key)
            self._removed.discard(key)
        self._records["seen_at"][first : len(self)] = seen_at
        self._unsaved[first : len(self)] = self.rewritten[first : len(self)] = True
        self._most_rows = max(self._most_rows, len(self))
        return self.find(keys)

    def touch(self, rows: Indexes) -> None:
        """Notes that these rows need saving."""
        self._unsaved[rows] = True

    def advance(self, now: float) -> None:
        """Moves the window so that its last column is the hour of `now`."""
        hour = int(now // HOUR)
        if self.hour is None:
            self.hour = hour
        elif hour > self.hour:
            self.forget_absent(now)
            self._age(self.hour, hour)
        elif hour < self.hour - 1:
            if self.has_samples_after(now + HOUR):
                # The clock was set back. What was seen still happened, so it is redated to end now.
                _redate(self.records, (hour - self.hour) * HOUR)
            else:  # only the window had run ahead
                self._age(self.hour, hour)
                self.records["seen_at"] = np.minimum(self.records["seen_at"], now)
            self._unsaved[: len(self)] = self.rewritten[: len(self)] = True
            self.hour = hour

    def has_samples_after(self, time: float) -> bool:
        return bool((self.records["last_sample_at"] > time).any())

    def clear(self) -> None:
        self._remove(np.arange(len(self)))
        self.hour = None

    def forget_absent(self, now: float) -> None:
        self._remove(np.flatnonzero(now - self.records["seen_at"] >= WINDOW_SECONDS))

    def forget_brief(self, keys: Sequence[Key]) -> None:
        """For one-off workloads that have ended. One that lasted a day may be a service that is being replaced."""
        rows = self.find(keys)
        rows = rows[rows != NO_ROW]
        self._remove(rows[self._records["last_sample_at"][rows] - self._records["first_sample_at"][rows] < DAY])

    def dump_row(self, key: Key) -> bytes:
        """Everything that must survive a restart. It stays valid as time passes: `load_row` ages it."""
        row = self._row_of[key]
        self._records["hour"][row] = self.hour
        return encode_row(self._records[row : row + 1])

    def load_row(self, key: Key, data: bytes) -> None:
        """Adds a row from `dump_row` to what is known of the key. Raises ValueError if it can't be one."""
        record = decode_row(data)
        hour = int(record["hour"][0])
        if self.hour is None or hour > self.hour:
            self.advance(hour * HOUR)
        assert self.hour is not None
        if hour < self.hour:
            age(record, hour, self.hour)
        row = self._row_of.get(key)
        known = row is not None
        if row is None:
            if len(self) == self.max_rows:
                self.refused_total += 1
                return
            row = self._row_of[key] = len(self._keys)
            self._keys.append(key)
            self._most_rows = max(self._most_rows, len(self))
        self._records[row] = (joined(record, self._records[row : row + 1]) if known else record)[0]
        self._unsaved[row], self.rewritten[row] = known, True
        self._has_reader = True

    def take_changes(self) -> tuple[list[Key], list[Key]]:
        """The keys to save and the keys to delete since the last call. Give them to `put_back` if saving fails."""
        changed = [self._keys[row] for row in np.flatnonzero(self._unsaved[: len(self)])]
        removed, self._removed = list(self._removed), set()
        self._unsaved[: len(self)] = False
        self._has_reader = True
        return changed, removed

    def put_back(self, changed: Sequence[Key], removed: Sequence[Key]) -> None:
        rows = self.find(changed)
        self._unsaved[rows[rows != NO_ROW]] = True
        self._removed.update(key for key in removed if key not in self._row_of)

    def chunks(self, rows: Indexes) -> Iterator[Indexes]:
        """`rows` in pieces small enough that working on whole columns of them takes little memory."""
        for first in range(0, len(rows), _ROWS_AT_ONCE // 8):
            yield rows[first : first + _ROWS_AT_ONCE // 8]

    def _age(self, from_hour: int, to_hour: int) -> None:
        for first in range(0, len(self), _ROWS_AT_ONCE):
            age(self.records[first : first + _ROWS_AT_ONCE], from_hour, to_hour)
        self.hour = to_hour

    def _evict(self, count: int, seen_at: float) -> None:
        if count <= 0:
            return
        last_seen = self.records["seen_at"]
        absent = np.flatnonzero(last_seen < seen_at - HOUR)
        longest_absent = absent[np.argsort(last_seen[absent], kind="stable")[:count]]
        self.evicted_total += len(longest_absent)
        self._remove(longest_absent)

    def _remove(self, rows: Indexes) -> None:
        """Fills each gap with the last row, so that the rows in use stay together."""
        if not len(rows):
            return
        for row in np.sort(rows)[::-1]:
            key, last = self._keys[row], len(self) - 1
            self._records[row] = self._records[last]
            self._unsaved[row], self.rewritten[row] = self._unsaved[last], True
            self._keys[row] = self._keys[last]
            self._row_of[self._keys.pop()] = int(row)
            del self._row_of[key]
            self._records[last] = 0
            if self._has_reader:  # with no state file nobody collects these, and the set would only grow
                self._removed.add(key)
        self.numbering += 1
        if len(self) < self._most_rows // 2:
            self._release_memory()

    def _release_memory(self) -> None:
        fresh = np.zeros(self.max_rows, ROW)
        fresh[: len(self)] = self.records
        self._records, self._row_of, self._most_rows = fresh, dict(self._row_of), len(self)


def _redate(records: Records, seconds: int) -> None:
    # OOM kills and container starts are dated by the cluster's clocks, not by ours.
    for field in ("seen_at", "first_sample_at", "last_sample_at"):
        records[field] += seconds

"""Signs that take several ticks to see: what a start takes, and how much of an hour a container waits."""

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

import numpy as np

from fitgauge.analysis.cohorts import Roster, kept_with_roster
from fitgauge.analysis.tables import Tables
from fitgauge.analysis.usage import MAX_SAMPLE_AGE_SECONDS
from fitgauge.history.layout import HOUR, SLOT_SECONDS, Key
from fitgauge.history.signs import WAITING, Kind, Sign
from fitgauge.history.starts import STEADY_SECONDS, start_cpu_seconds
from fitgauge.model.arrays import Floats, floats, max_by, min_by, row_of
from fitgauge.model.workload import INTERMITTENT_KINDS

_LONGEST_GAP_SECONDS = 150  # between samples, and before the first
_YOUNG_SECONDS = HOUR + STEADY_SECONDS
_LEAST_RUN_SECONDS = 120
_LEAST_WAITING = 0.01  # less adds little to an hour, and is true of most containers


@kept_with_roster
def _start_seconds(roster: Roster) -> Floats:
    return floats([each.start_seconds or None for each in roster.specs])


class Watch:
    def __init__(self) -> None:
        self._starts: dict[tuple[str, str, float], list[tuple[float, float]]] = {}  # times, and CPU used until then
        self._waited: dict[tuple[Key, str], float] = defaultdict(float)  # seconds of the hour in progress
        self._time = 0.0

    def signs(self, tables: Tables) -> list[Sign]:
        found = [*self._of_starts(tables), *self._of_waiting(tables)]
        self._time = tables.snapshot.time
        return found

    def _of_starts(self, tables: Tables) -> Iterator[Sign]:
        containers, earlier = tables.containers, self._starts
        times = containers.usage.sampled_at
        self._starts = {}
        now, allowed = tables.snapshot.time, _start_seconds(tables.roster)[containers.spec]
        # The last sample that counts follows closely on one from the start, and none is used long after it was taken.
        sampled_after = np.fmax(times, now - MAX_SAMPLE_AGE_SECONDS) - containers.started_at
        in_time = sampled_after <= allowed + STEADY_SECONDS + _LONGEST_GAP_SECONDS
        rows = np.flatnonzero(in_time & (now - containers.started_at < _YOUNG_SECONDS))
        columns = (containers.pod, containers.started_at, times, containers.used("cpu"), allowed)
        for row, pod, started_at, at, cores, seconds in zip(
            rows.tolist(), *(each[rows].tolist() for each in columns), strict=True
        ):
            life = tables.pods.records[pod].uid, containers.records[row].name, started_at
            samples = self._starts[life] = earlier.get(life) or [(started_at, 0.0)]
            last, used = samples[-1]
            wanted_until = started_at + seconds + STEADY_SECONDS
            if last < wanted_until and 0 < at - last <= _LONGEST_GAP_SECONDS and cores >= 0:
                samples.append((at, used + cores * (at - last)))
                if at >= wanted_until:
                    moments, total = np.array(samples).T
                    took = start_cpu_seconds(moments, total, seconds)
                    yield Sign(tables.keys[containers.key[row]], "start", started_at, took or 0)

    def _of_waiting(self, tables: Tables) -> Iterator[Sign]:
        containers, now = tables.containers, tables.snapshot.time
        if now // HOUR != self._time // HOUR:
            self._waited.clear()
        seconds = now - self._time if 0 < now - self._time <= SLOT_SECONDS else 0
        for resource, enough in WAITING.items():
            waiting = row_of(containers.usage.waiting, resource)
            if not (waiting > _LEAST_WAITING).any():
                continue
            shares = max_by(containers.key, waiting, len(tables.keys))
            ages = now - min_by(containers.key, containers.started_at, len(tables.keys))
            for position in np.flatnonzero(shares > _LEAST_WAITING).tolist():
                key = tables.keys[position]
                self._waited[key, resource] += shares[position] * seconds
                ran = max(np.fmin(ages[position], HOUR), _LEAST_RUN_SECONDS)
                if (share := self._waited[key, resource] / (ran if key.kind in INTERMITTENT_KINDS else HOUR)) > enough:
                    yield Sign(key, cast(Kind, f"{resource}_waiting"), now, min(share, 1))

"""How busy each container's GPUs are, and whether they have been idle for a day."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from fitgauge.model.gpus import IDLE_RATIO, IDLE_SECONDS, GpuUsage
from fitgauge.net.errors import StatusError
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.gpu_holders import Holder, HolderIndex, Tied, tie
from fitgauge.sources.prometheus.gpu_series import (
    AMD_ACTIVITY,
    ENGINE,
    LABELS,
    UTILIZATION,
    Device,
    Reading,
    ratio_of,
    reading_of,
)
from fitgauge.sources.prometheus.promql import one_of

_AMD_NAME = f"[a-zA-Z0-9_]*{AMD_ACTIVITY}"
_USUAL_AMD_NAMES = (AMD_ACTIVITY, f"amd_{AMD_ACTIVITY}")
_STEP_SECONDS = 600
_LEAST_WATCHED = 0.95  # of the steps: an exporter or a Prometheus may restart
_PODS_A_QUERY = 50  # their names go into a URL


class GpuReader:
    def __init__(self, prometheus: Prometheus, seconds: float) -> None:
        self._prometheus, self._seconds = prometheus, seconds
        self._idle: set[Holder] = set()
        self._ratios: dict[Holder, list[float]] = {}
        self._quiet: Tied = {}
        self._read_at = 0.0

    def usage(self) -> list[GpuUsage]:
        return [
            GpuUsage(each.namespace, each.pod, each.uid, each.container, self._read_at, fmean(own), each in self._idle)
            for each, own in self._ratios.items()
        ]

    async def read(self, holders: Sequence[Holder], now: float) -> None:
        values = await self._current(holders, now) if holders else {}
        tied = await asyncio.to_thread(tie, holders, list(values)) if values else {}
        self._ratios, self._read_at = {}, now
        for holder, devices in tied.items():
            known = [ratio for own in devices.values() if (ratio := _best(own, values)) is not None]
            if len(known) == len(devices):
                self._ratios[holder] = known
        self._quiet = {holder: tied[holder] for holder, own in self._ratios.items() if max(own) <= IDLE_RATIO}
        self._idle -= self._ratios.keys() - self._quiet.keys()

    async def find_idle(self) -> None:
        """Looks back over a day, for those that were quiet at the last `read`."""
        now, idle = self._read_at, set[Holder]()
        old = {holder: own for holder, own in self._quiet.items() if (holder.since or now) <= now - IDLE_SECONDS}
        try:
            idle = await self._idle_all_day(old, int(now))
        finally:
            self._idle = idle

    async def _current(self, holders: Sequence[Holder], now: float) -> dict[Reading, float | None]:
        names = [UTILIZATION, ENGINE] if not all(each.is_amd for each in holders) else []
        if any(each.is_amd for each in holders):
            names += await self._amd_names(now)
        values: dict[Reading, float | None] = {}
        for name in names:
            query = f"max by ({LABELS}) ({self._prometheus.select(name)})"
            for series in await self._prometheus.instant(query, now, self._seconds):
                reading, ratio = reading_of(name, series), ratio_of(name, series.value[1])
                values[reading] = values.get(reading) if ratio is None else max(ratio, values.get(reading) or 0)
        return values

    async def _amd_names(self, now: float) -> Sequence[str]:
        selected = self._prometheus.select("", f'__name__=~"{_AMD_NAME}"')
        try:
            found = await self._prometheus.instant(f"count by (__name__) ({selected})", now, self._seconds)
        except StatusError:  # Google's and Azure's stores take no pattern for a name
            return _USUAL_AMD_NAMES
        return [name for each in found if re.fullmatch(_AMD_NAME, name := each.metric.get("__name__", ""))]

    async def _idle_all_day(self, tied: Tied, now: int) -> set[Holder]:
        index, first = HolderIndex(list(tied)), now - IDLE_SECONDS + _STEP_SECONDS
        watched: dict[tuple[Holder, Device], set[float]] = defaultdict(set)
        busy = set()
        self._prometheus.take_warnings()
        for name, query in self._peak_queries(tied):
            for series in await self._prometheus.over(query, first, now, _STEP_SECONDS, self._seconds):
                reading = reading_of(name, series)
                if holder := index.of(reading):
                    peaks = {at: peak for at, value in series.values if (peak := ratio_of(name, value)) is not None}
                    if max(peaks.values(), default=0) > IDLE_RATIO:
                        busy.add(holder)
                    if any(each.metric == name for each in tied[holder].get(reading.device, ())):
                        watched[holder, reading.device].update(peaks)
        if self._prometheus.take_warnings():  # what was left out may be the work
            return set()
        enough = _LEAST_WATCHED * IDLE_SECONDS / _STEP_SECONDS
        return {each for each in tied.keys() - busy if all(len(watched[each, own]) >= enough for own in tied[each])}

    def _peak_queries(self, tied: Tied) -> list[tuple[str, str]]:
        pods: dict[tuple[str, str], set[str]] = defaultdict(set)
        for holder, devices in tied.items():
            for reading in (each for own in devices.values() for each in own):
                pods[reading.metric, reading.pod_label].add(holder.pod)
        queries = []
        for (name, label), own in pods.items():
            names = sorted(own)
            for at in range(0, len(names), _PODS_A_QUERY):
                selected = self._prometheus.select(name, one_of(label, names[at : at + _PODS_A_QUERY]))
                queries.append((name, f"max by ({LABELS}) (max_over_time({selected}[{_STEP_SECONDS}s]))"))
        return queries


def _best(readings: Sequence[Reading], values: dict[Reading, float | None]) -> float | None:
    """The utilization is what nvidia-smi shows, so the engine's activity only stands in for it."""
    known = [(each.metric != ENGINE, ratio) for each in readings if (ratio := values[each]) is not None]
    return max(known)[1] if known else None

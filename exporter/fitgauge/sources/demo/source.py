"""The demo as a source, with two weeks behind it.

History is kept by the hours of the clock. So the past ends at the last full hour, and the present goes on from there
after a gap: the figures are then the same whenever the demo starts, and its time is still the real one.
"""

import asyncio
import time
from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from fitgauge.history.layout import HOUR, SLOT_SECONDS, WINDOW_SECONDS
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.gpus import GpuUsage
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import Usage
from fitgauge.sources.demo.objects import objects_at
from fitgauge.sources.demo.scenario import APPS
from fitgauge.sources.demo.usage import running_boxes, usage_at
from fitgauge.sources.files.collector import Collector

_THROTTLED = {(app.name, app.main.name): app.main.throttled for app in APPS if app.main.throttled}
_GPU_BUSY = {app.name: app.main.gpu_busy for app in APPS if app.main.gpus}


class DemoSource:
    def __init__(self, settings: Settings, namespaces: tuple[str, ...] = (), now: float | None = None) -> None:
        self._settings, self._namespaces = settings, namespaces
        self.began_at = float(int(time.time() if now is None else now))
        self._past_ends_at = self.began_at // HOUR * HOUR
        self._first_read_at: float | None = None

    def earlier_snapshots(self) -> Iterator[Snapshot]:
        """Around each resize, so that the ledger sees them happen."""
        resized_at = {self._past_ends_at - resize.hours_ago * HOUR for app in APPS for resize in app.resizes}
        for moment in sorted({at + offset for at in resized_at for offset in (-HOUR, 0, 60, HOUR)}):
            yield self._snapshot_at(moment)

    def past_usage(self) -> PastUsage:
        start = int(self._past_ends_at - WINDOW_SECONDS)
        seconds = np.arange(-WINDOW_SECONDS, -SLOT_SECONDS, SLOT_SECONDS, dtype=np.float64) + SLOT_SECONDS / 2
        series = [
            (app, box, replica)
            for app in APPS
            if not self._namespaces or app.namespace in self._namespaces
            for box in (*running_boxes(app), *app.inits)
            for replica, node in enumerate(app.nodes)
            if node
        ]
        usage = np.array([usage_at(*each, seconds) for each in series]).reshape(len(series), 2, len(seconds))
        throttled = np.array([box.throttled for _, box, _ in series])[:, None] * np.ones(len(seconds))
        keys = [(app.namespace, app.kind, app.name, box.name) for app, box, _ in series]
        return PastUsage(keys, start, SLOT_SECONDS, usage[:, 0], usage[:, 1], throttled)

    async def start(self) -> None:
        pass

    async def synced(self) -> None:
        pass

    async def snapshot(self) -> Snapshot:
        now = time.monotonic()
        self._first_read_at = self._first_read_at or now
        return await asyncio.to_thread(self._snapshot_at, self.began_at + (now - self._first_read_at))

    async def close(self) -> None:
        pass

    def _snapshot_at(self, now: float) -> Snapshot:
        collector = Collector(self._settings, self._namespaces)
        for each in objects_at(self._past_ends_at if now < self.began_at else self.began_at, now):
            collector.add(msgspec.json.encode(each))
        snapshot = collector.snapshot(now, demo=True)
        return replace(snapshot, usage=_with_throttling(snapshot), gpu_usage=list(_gpu_usage(snapshot)))


def _gpu_usage(snapshot: Snapshot) -> Iterator[GpuUsage]:
    for pod in snapshot.pods:
        if (busy := _GPU_BUSY.get(pod.shape.workload.name)) is not None:
            container = pod.shape.containers[-1].name
            yield GpuUsage(pod.namespace, pod.name, pod.uid, container, snapshot.time, busy, idle=not busy)


def _with_throttling(snapshot: Snapshot) -> Usage:
    """A kubelet's summary has none; a live kubelet source adds it from another page."""
    pods = dict(snapshot.usage.pods)
    for pod in snapshot.pods:
        name, key = pod.shape.containers[-1].name, (pod.namespace, pod.name)
        if share := _THROTTLED.get((pod.shape.workload.name, name)):
            throttled = replace(pods[key].containers[name], throttled_ratio=share)
            pods[key] = replace(pods[key], containers={**pods[key].containers, name: throttled})
    return replace(snapshot.usage, pods=pods)

"""Saved kubectl output as a source."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import structlog

from fitgauge.errors import InputError
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.files.collector import Collector
from fitgauge.sources.files.dump import Dump
from fitgauge.sources.files.folders import contents_of, name_of
from fitgauge.sources.files.gaps import usage_gaps, with_gaps

log = structlog.get_logger()


def read_files(
    paths: Sequence[Path],
    settings: Settings,
    namespaces: tuple[str, ...],
    now: float | None,
    decode_snapshot: Callable[[msgspec.Raw, str], Snapshot],
) -> Snapshot:
    collector = Collector(settings, namespaces)
    dump = Dump(collector)
    for file in contents_of(paths):
        dump.add(file)
    if dump.foreign_files:
        log.info("skipped files that hold nothing that fitgauge reads", files=dump.foreign_files)
    if collector.saved_snapshots:
        content, place = collector.saved_snapshots[0]
        if collector.skipped or len(collector.saved_snapshots) > 1:
            raise InputError(f"{place}: a snapshot is a whole cluster, so it can't be read together with other files")
        saved = decode_snapshot(content, place).within(namespaces)
        if now is None:
            return saved
        moved = msgspec.structs.replace(saved, time=now)
        return msgspec.structs.replace(moved, gaps=(*saved.gaps, *usage_gaps(moved)))
    if now is None:
        now = collector.newest_time or time.time()
    snapshot = with_gaps(collector.snapshot(now), dump)
    if not snapshot.pods and not snapshot.nodes and collector.first_problem:
        raise InputError(collector.first_problem)
    if not {"pods", "nodes"} & collector.skipped.keys():
        if dump.damaged_files:
            raise InputError(dump.damaged_files[0])
        raise InputError(
            f"{', '.join(map(name_of, paths))}: no pods or nodes; save them with kubectl get pods,nodes -A -o json"
        )
    for gap in snapshot.gaps:
        log.warning(gap)
    if not snapshot.usage.pods:
        log.warning(
            "the files hold no pod usage, so usage and ratios are absent",
            remedy="add the output of kubectl get --raw /apis/metrics.k8s.io/v1beta1/pods (not of kubectl top)",
        )
    if "poddisruptionbudgets" not in collector.skipped and snapshot.budgets is not None:
        log.info("the files hold no PodDisruptionBudgets, so the cluster is taken to have none")
    return snapshot


class FixedSource:
    """One moment, served for ever."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    async def start(self) -> None:
        pass

    async def synced(self) -> None:
        pass

    async def snapshot(self) -> Snapshot:
        return self._snapshot

    async def close(self) -> None:
        pass

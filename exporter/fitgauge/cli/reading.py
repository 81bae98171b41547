"""From the shared flags to a source, a state and, for one-shot commands, an assessment."""

from collections.abc import Sequence
from pathlib import Path

import structlog
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.cli.options import Options
from fitgauge.cli.running import result_of
from fitgauge.kube.client import ApiClient
from fitgauge.kube.discovery import NoClusterError
from fitgauge.model.errors import ConfigError
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.cluster import ClusterSource
from fitgauge.sources.files import FixedSource, read_files
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.source import Source
from fitgauge.store.snapshots import decode_snapshot

log = structlog.get_logger()


def open_source(options: Options, state: engine.State, *, patient: bool) -> Source:
    """A `patient` source waits through an outage. The demo first plays its past into `state`."""
    if options.demo:
        from fitgauge.sources.demo.source import DemoSource

        demo = DemoSource(options.settings, options.namespaces, options.now)
        if not state.ledger.entries:
            for snapshot in demo.earlier_snapshots():
                engine.step(state, snapshot)
        engine.learn(state, demo.past_usage(), demo.began_at)
        return demo
    if options.files:
        return FixedSource(read_saved(options.files, options, options.now))
    if options.now is not None:
        raise ConfigError("--now goes with --from or --demo; a live cluster has its own time")
    client = ApiClient.discover(options.kubeconfig, options.context)
    return ClusterSource(client, options.cluster, options.settings, patient=patient)


def open_backfill(options: Options, *, patient: bool) -> Backfill | None:
    settings = options.cluster.prometheus
    return Backfill(Prometheus(settings), patient=patient) if settings else None


def read_saved(paths: Sequence[Path], options: Options, now: float | None) -> Snapshot:
    return read_files(paths, options.settings, options.namespaces, now, decode_snapshot)


def snapshot_once(options: Options) -> Snapshot:
    return result_of(_read_once(_one_shot_source(options, engine.State(options.settings))))


def assess_once(options: Options) -> engine.Assessment:
    state = engine.State(options.settings)
    backfill = open_backfill(options, patient=False)
    snapshot = result_of(_read_once(_one_shot_source(options, state)))
    if options.state_dir:
        from fitgauge.store.state_folder import read_state

        read_state(options.state_dir, state, demo=snapshot.demo)
    if backfill:
        result_of(_fill(backfill, state, snapshot))
        snapshot = replace(snapshot, sources=[*snapshot.sources, backfill.status], backfill_progress=backfill.progress)
    return engine.with_packing(engine.step(state, snapshot))


def _one_shot_source(options: Options, state: engine.State) -> Source:
    try:
        return open_source(options, state, patient=False)
    except NoClusterError:
        if not options.state_dir:
            raise
    from fitgauge.store.state_folder import read_last_snapshot

    log.info("no cluster is configured, so this is the cluster as the exporter last saved it")
    return FixedSource(read_last_snapshot(options.state_dir).within(options.namespaces))


async def _read_once(source: Source) -> Snapshot:
    try:
        await source.start()
        await source.synced()
        return await source.snapshot()
    finally:
        await source.close()


async def _fill(backfill: Backfill, state: engine.State, snapshot: Snapshot) -> None:
    async for block in backfill.blocks(snapshot):
        engine.learn(state, block, snapshot.time)

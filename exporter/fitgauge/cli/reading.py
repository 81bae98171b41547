"""From the shared flags to the sources that they name."""

from collections.abc import Sequence
from pathlib import Path

import structlog

from fitgauge import engine
from fitgauge.cli.options import NEEDS_URL, Options
from fitgauge.errors import ConfigError
from fitgauge.kube.client import ApiClient
from fitgauge.kube.discovery import in_cluster
from fitgauge.model.snapshot import Snapshot
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.sources.cluster.settings import PrometheusSettings
from fitgauge.sources.files import FixedSource, read_files
from fitgauge.sources.live import ClusterSource
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.checked import CheckedBackfill
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.finding import WHAT_TO_PASS, ClusterBackfill
from fitgauge.sources.prometheus.service import AUTO, is_in_cluster, runs_inside
from fitgauge.sources.prometheus.supplement import Supplement
from fitgauge.sources.source import Source
from fitgauge.store.snapshots import decode_snapshot

log = structlog.get_logger()

FIND_IT = EndpointSettings("--prometheus", AUTO)
_TICKS_BETWEEN_TRIES = 10


def open_source(options: Options, state: engine.State, *, retry_forever: bool) -> Source:
    """With `retry_forever` the source waits through an outage. The demo first plays its past into `state`."""
    if options.demo:
        from fitgauge.sources.demo.source import DemoSource

        demo = DemoSource(options.settings, options.namespaces, options.now)
        if not state.has_seen_pods:
            for snapshot in demo.earlier_snapshots():
                engine.step(state, snapshot)
        engine.learn(state, demo.past_usage(), demo.began_at)
        return demo
    if options.files:
        return FixedSource(read_saved(options.files, options, options.now))
    if options.now is not None:
        raise ConfigError("--now goes with --from or --demo; a live cluster has its own time")
    client = ApiClient.discover(options.kubeconfig, options.context)
    return ClusterSource(client, options.cluster, options.settings, retry_forever=retry_forever)


def open_daemons_backfill(options: Options) -> CheckedBackfill | None:
    """Inside its cluster, `auto` is the default, and goes to a Service's own address."""
    url = options.prometheus.url if options.prometheus else None
    if url in (None, AUTO) and in_cluster() and not (options.demo or options.files):
        client = ApiClient.discover(options.kubeconfig, options.context)
        if runs_inside(client):
            return ClusterBackfill(
                client,
                PrometheusSettings(options.prometheus or FIND_IT, options.prometheus_selector),
                retry_forever=True,
                group_labels=options.settings.workloads.group_by_labels,
                pause_seconds=_TICKS_BETWEEN_TRIES * options.interval,
                direct=True,
                optional=url is None,
            )
    return open_backfill(options, retry_forever=True)


def open_backfill(options: Options, *, retry_forever: bool) -> CheckedBackfill | None:
    settings = options.cluster.prometheus
    if not settings:
        if options.prometheus_selector:
            raise ConfigError(NEEDS_URL)
        return None
    labels, pause = options.settings.workloads.group_by_labels, _TICKS_BETWEEN_TRIES * options.interval
    if not is_in_cluster(settings.endpoint):
        return CheckedBackfill(
            Prometheus(settings), retry_forever=retry_forever, group_labels=labels, pause_seconds=pause
        )
    try:
        client = ApiClient.discover(options.kubeconfig, options.context)
    except ConfigError as error:
        if settings.endpoint.url != AUTO:
            raise
        if options.files or options.state_dir:  # otherwise the source fails for the same reason, and says so
            log.warning(f"No history from Prometheus: {error}. {WHAT_TO_PASS}.")
        return None
    return ClusterBackfill(
        client, settings, options.namespaces, retry_forever=retry_forever, group_labels=labels, pause_seconds=pause
    )


def open_supplement(options: Options, backfill: Backfill | None) -> Supplement | None:
    """It reads the store that `backfill` does."""
    if isinstance(backfill, ClusterBackfill):
        return Supplement(backfill.connect)
    settings = options.cluster.prometheus
    return Supplement(lambda: Prometheus(settings)) if backfill and settings else None


def read_saved(paths: Sequence[Path], options: Options, now: float | None) -> Snapshot:
    return read_files(paths, options.settings, options.namespaces, now, decode_snapshot)

"""`fitgauge serve`."""

import asyncio
import contextlib
import signal
import sys
from pathlib import Path

import click
import structlog

from fitgauge import __version__, engine
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.reading import open_daemons_backfill, open_source, open_supplement
from fitgauge.daemon import Daemon
from fitgauge.memory import share_one_arena, shrink_tls_buffers
from fitgauge.sources.live import ClusterSource
from fitgauge.web.report import report_route
from fitgauge.web.server import serve_web
from fitgauge.web.settings import WebSettings

log = structlog.get_logger()

# A request needs the GIL several times over, and each time waits this long for a running tick (default 5 ms).
_SWITCH_INTERVAL_SECONDS = 0.001
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@click.command("serve")
@shared_options
@click.option(
    "--web.listen-address",
    "listen_address",
    metavar="HOST:PORT",
    help="By default port 10093: on every interface inside a cluster, on loopback outside.",
)
@click.option("--web.config.file", "config_file", type=PATH, help="TLS and basic auth, in the exporter-toolkit's keys.")
@click.option("--web.kubernetes-auth", "kubernetes_auth", is_flag=True, help="Check bearer tokens with the cluster.")
@click.option("--web.probe-address", "probe_address", metavar="HOST:PORT", help="An open listener for the probes.")
def command(
    options: Options,
    listen_address: str | None,
    config_file: Path | None,
    kubernetes_auth: bool,
    probe_address: str | None,
) -> None:
    """Run the exporter: /metrics, /report, /healthz and /readyz."""
    web = WebSettings(
        listen_address=listen_address,
        config_file=config_file,
        kubernetes_auth=kubernetes_auth,
        probe_address=probe_address,
    )
    for stop in _STOP_SIGNALS:  # until the event loop takes them over
        signal.signal(stop, lambda *_: sys.exit(0))
    share_one_arena()
    shrink_tls_buffers()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    state = engine.State(options.settings)
    log.info("starting", version=__version__)
    if options.demo:
        log.warning("this is a demo: the cluster is simulated")
    backfill, folder = open_daemons_backfill(options), None
    if options.state_dir:
        from fitgauge.store.state_folder import StateFolder

        folder = StateFolder(options.state_dir, state, options.interval, demo=options.demo)
    source = open_source(options, state, retry_forever=True)
    supplement = open_supplement(options, backfill)
    daemon = Daemon(
        source, state, options.exposition, options.interval, backfill=backfill, folder=folder, supplement=supplement
    )
    asyncio.run(_serve(daemon, web, source if isinstance(source, ClusterSource) else None, options))
    log.info("stopped")


async def _serve(daemon: Daemon, web: WebSettings, cluster: ClusterSource | None, options: Options) -> None:
    client, routes = cluster.client if cluster else None, [report_route(lambda: daemon.assessment, daemon.tick_lock)]
    links = {"/report": "What to resize, and why nodes stay: a page, with downloads"}
    async with serve_web(web, daemon, client=client, demo=options.demo, routes=routes, links=links):
        running = asyncio.create_task(daemon.run())
        for stop in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(stop, running.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await running

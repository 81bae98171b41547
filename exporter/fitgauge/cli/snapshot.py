"""`fitgauge snapshot`."""

import gzip
from pathlib import Path

import click
import structlog

from fitgauge.cli.assessing import snapshot_once, supplemented
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.store.output import replacing
from fitgauge.store.snapshots import encode_snapshot

log = structlog.get_logger()


@click.command("snapshot")
@click.option("--output", "-o", type=PATH, help="The file to write, packed if it ends in .gz; by default stdout.")
@shared_options
def command(options: Options, output: Path | None) -> None:
    """Save the cluster's requests and usage, for a later compare or --from."""
    [snapshot] = supplemented(options, snapshot_once(options))
    content = b"".join(encode_snapshot(snapshot))
    with replacing(output) as file:
        file.write(gzip.compress(content, 6) if output and output.suffix == ".gz" else content)
    log.info("saved", pods=len(snapshot.pods), nodes=len(snapshot.nodes or ()), measured_pods=len(snapshot.usage.pods))

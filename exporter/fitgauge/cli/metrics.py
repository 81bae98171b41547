"""`fitgauge metrics`."""

import sys

import click

from fitgauge.cli.assessing import assess_once
from fitgauge.cli.options import Options, shared_options
from fitgauge.metrics.exposition import Exposition


@click.command("metrics")
@shared_options
def command(options: Options) -> None:
    """Print one exposition and exit."""
    sys.stdout.buffer.writelines(Exposition(options.exposition).text(assess_once(options)))
    sys.stdout.buffer.flush()

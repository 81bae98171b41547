"""`fitgauge explain`."""

from itertools import islice

import click

from fitgauge.cli.choosing import BrakeFlags, brake_options
from fitgauge.cli.fetching import exporter_options, get_details
from fitgauge.cli.options import Options, shared_options
from fitgauge.errors import ConfigError, InputError
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.report.formats import details, text_chart
from fitgauge.sources.prometheus.naming import Wanted
from fitgauge.store.output import replacing


@click.command("explain")
@click.argument("name", metavar="NAMESPACE/WORKLOAD[/CONTAINER]")
@click.option("--kind", "kinds", multiple=True, help="Only this kind, where workloads share a name; repeatable.")
@brake_options(min_confidence="low")
@exporter_options
@shared_options
def command(
    options: Options, name: str, kinds: tuple[str, ...], braking: BrakeFlags, exporter: EndpointSettings | None
) -> None:
    """Show a workload's usage, and why it gets its advice."""
    parts = name.split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise ConfigError(f"{name!r} is not NAMESPACE/WORKLOAD, as in shop/cart, or NAMESPACE/WORKLOAD/CONTAINER")
    namespace, workload, *container = parts
    report = get_details(options, exporter, Wanted(namespace, workload), kinds)
    found = list(report.details(islice(report.containers(), details.MOST)))
    if not found:
        raise InputError(
            f"there is no workload {namespace}/{workload} with a pod on a node. `fitgauge report -n {namespace}` "
            "lists those, and with `--table findings` the ones whose pods are refused or can't be scheduled"
        )
    chosen = [each for each in found if not container or each.key.container in container]
    if not chosen:
        names = ", ".join(each.key.container for each in found)
        raise InputError(f"{namespace}/{workload} has no container {container[0]}; it has {names}")
    with replacing(None) as file:
        text_chart.write(report, sorted(chosen, key=lambda each: each.role != "app"), braking.brakes, file)

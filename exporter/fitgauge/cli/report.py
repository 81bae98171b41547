"""`fitgauge report`."""

from dataclasses import replace
from pathlib import Path

import click
import msgspec

from fitgauge.cli.choosing import BrakeFlags, Choice, brake_options, choice_options
from fitgauge.cli.fetching import exporter_options, get_page, get_report
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.presenting import Presentation, presentation_options
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.report.model import ALL_TABLES
from fitgauge.store.output import replacing


@click.command("report")
@presentation_options(ALL_TABLES, "patch")
@click.option("--templates", type=PATH, multiple=True, help="For patches: the overlay's folder, or the manifests.")
@choice_options
@brake_options(min_confidence="low")
@exporter_options
@shared_options
def command(
    options: Options,
    presentation: Presentation,
    choice: Choice,
    braking: BrakeFlags,
    templates: tuple[Path, ...],
    exporter: EndpointSettings | None,
) -> None:
    """Show requests against usage, with advice and findings."""
    filters = replace(presentation.filters(options.namespaces), workloads=choice.workloads, selector=choice.selector)
    if exporter and presentation.format == "html":
        page = get_page(options, exporter, filters, braking.brakes, presentation.table)
        with replacing(presentation.output) as file:
            file.write(page)
        return
    report = get_report(options, exporter, filters, as_records=presentation.format == "patch")
    report = msgspec.structs.replace(report, brakes=braking.brakes)
    if presentation.format == "patch":
        from fitgauge.cli.patches import write_patches  # slow to load

        write_patches(report, options, choice, templates, presentation.output)
    else:
        presentation.write(report)

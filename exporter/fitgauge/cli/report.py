"""`fitgauge report`."""

from dataclasses import replace
from pathlib import Path

import click
import msgspec

from fitgauge.cli.choosing import BrakeFlags, Choice, brake_options, choice_options
from fitgauge.cli.fetching import exporter_options, get_page, get_report
from fitgauge.cli.fleet import Cluster, fleet_option, read_fleet, reports_of
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.presenting import Presentation, presentation_options
from fitgauge.errors import ConfigError, FitgaugeError
from fitgauge.model.wording import counted
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.report.fleet import fleet_report
from fitgauge.report.model import ALL_TABLES, Filters, Report
from fitgauge.store.output import replacing


@click.command("report")
@presentation_options(ALL_TABLES, "patch")
@click.option("--templates", type=PATH, multiple=True, help="For patches: the overlay's folder, or the manifests.")
@choice_options
@brake_options(min_confidence="low")
@fleet_option
@exporter_options
@shared_options
def command(
    options: Options,
    presentation: Presentation,
    choice: Choice,
    braking: BrakeFlags,
    templates: tuple[Path, ...],
    fleet: Path | None,
    exporter: EndpointSettings | None,
) -> None:
    """Show requests against usage, with advice and findings.

    Rows are ranked by what the advice would free, or without advice by what is unused now. Without prices, and in a
    fleet, a core weighs as much as 8 GiB.
    """
    filters = replace(presentation.filters(options.namespaces), workloads=choice.workloads, selector=choice.selector)
    if fleet:
        if presentation.format == "patch":
            raise ConfigError("a patch is for one cluster; `fitgauge edit --fleet` puts a fleet's advice into Git")
        _write_fleet(read_fleet(fleet, options, exporter, needs_entries=False), filters, presentation)
        return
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


def _write_fleet(clusters: list[Cluster], filters: Filters, presentation: Presentation) -> None:
    answers = reports_of(clusters, filters, as_records=False)
    failures = [str(each) for each in answers.values() if isinstance(each, FitgaugeError)]
    if reports := {name: each for name, each in answers.items() if isinstance(each, Report)}:
        presentation.write(fleet_report(reports, failures))
    if failures:
        raise FitgaugeError("\n".join([f"no report from {counted(len(failures), 'cluster')}:", *failures]))

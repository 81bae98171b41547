"""`fitgauge compare`."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from fitgauge.cli.choosing import Choice, choice_options
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.presenting import Presentation, presentation_options
from fitgauge.cli.reading import read_saved, snapshot_once, supplemented
from fitgauge.errors import CHECK_FAILED, ConfigError, InputError
from fitgauge.report.compare import TABLES, build_comparison
from fitgauge.report.expectations import unmet
from fitgauge.report.units import printable
from fitgauge.sources.files.templates import read_templates


@click.command("compare")
@click.argument("before", type=PATH)
@click.argument("after", type=PATH, required=False)
@click.option("--expect", type=PATH, multiple=True, help="Rendered manifests or patches to check for; repeatable.")
@click.option("--strict", is_flag=True, help="Exit 3 unless everything that --expect gives is applied.")
@presentation_options(TABLES)
@choice_options
@shared_options
def command(
    options: Options,
    presentation: Presentation,
    choice: Choice,
    before: Path,
    after: Path | None,
    expect: tuple[Path, ...],
    strict: bool,
) -> None:
    """Show requests and usage before and after.

    Each side is a snapshot, or saved kubectl output. AFTER defaults to the live cluster.
    """
    if after and (options.files or options.demo):
        raise ConfigError("give either AFTER, or --from or --demo, not both")
    if strict and not expect:
        raise ConfigError("--strict needs --expect")
    templates = read_templates(expect) if expect else None
    if expect and not templates:
        raise InputError(f"--expect: no workload's manifest is in {', '.join(map(str, expect))}")
    # --now is the time of AFTER. At that time, all of BEFORE's usage would be stale.
    earlier = read_saved([before], options, now=None)
    later = read_saved([after], options, options.now) if after else snapshot_once(options)
    earlier, later = supplemented(options, earlier, later)
    filters = replace(presentation.filters(options.namespaces), workloads=choice.workloads, selector=choice.selector)
    report = build_comparison(
        earlier, later, templates, filters, options.settings.prices, options.settings.teams.labels
    )
    presentation.write(report)
    if strict and not any(row["expected"] for row in report.table("workloads").records()):
        raise InputError("--strict: the manifests set no request or limit of the workloads that are compared")
    if strict and (missing := unmet(report)):
        for line in missing:
            click.echo(printable(line), err=True)
        sys.exit(CHECK_FAILED)

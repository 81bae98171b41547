"""The flags that `report` and `compare` share, and writing what they made."""

import sys
from dataclasses import dataclass
from pathlib import Path

import click
import structlog

from fitgauge.cli.parameters import PATH, Decorator, option_group
from fitgauge.errors import ConfigError
from fitgauge.report.formats import terminal
from fitgauge.report.model import Filters, Report
from fitgauge.report.writing import FORMATS, write_report
from fitgauge.store.output import replacing

log = structlog.get_logger()


@dataclass(frozen=True)
class Presentation:
    chosen_format: str | None
    output: Path | None
    table: str | None
    rows: int | None
    pools: tuple[str, ...]
    kinds: tuple[str, ...]
    teams: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.format in ("ods", "xlsx") and not self.output and sys.stdout.isatty():
            raise ConfigError(f"a workbook is not for a terminal; add --output report.{self.format}")

    @property
    def format(self) -> str:
        suffix = self.output.suffix[1:].lower() if self.output else ""
        return self.chosen_format or (suffix if suffix in FORMATS else "table")

    def filters(self, namespaces: tuple[str, ...]) -> Filters:
        return Filters(self.pools, namespaces, self.kinds, teams=self.teams)

    def write(self, report: Report) -> None:
        if self.pools and not report.table("pools").rows:
            log.warning("there is no such node pool", node_pool=", ".join(self.pools))
        if self.teams and not report.table("workloads").rows:
            log.warning("no workload of this team is shown; --table teams lists the teams", team=", ".join(self.teams))
        if self.table:
            report = report.only(self.table, self.format)
        if self.format == "csv":  # which has no place for them
            for note in report.notes:
                log.info(note)
        with replacing(self.output) as file:
            if self.format == "table":
                terminal.write(report, file, self.rows)
            else:
                write_report(report, self.format, file)


def presentation_options(tables: tuple[str, ...], *more_formats: str) -> Decorator:
    formats = click.Choice([*FORMATS, *more_formats])
    return option_group(
        "presentation",
        Presentation,
        click.option("--format", "chosen_format", type=formats, help="By default --output's suffix, else table."),
        click.option("--output", "-o", type=PATH, help="The file to write; by default standard output."),
        click.option(
            "--table", type=click.Choice(tables), help="Only this table. CSV holds one: workloads by default."
        ),
        click.option(
            "--rows",
            type=click.IntRange(0),
            help="Show every table in a terminal, with at most this many rows; 0 for all.",
        ),
        click.option("--node-pool", "pools", multiple=True, help="Only this node pool; repeatable."),
        click.option("--kind", "kinds", multiple=True, help="Only this kind of workload; repeatable."),
        click.option("--team", "teams", multiple=True, help="Only this team's workloads; repeatable."),
    )

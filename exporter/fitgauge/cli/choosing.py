"""The flags that choose workloads, and the brakes on cuts."""

from dataclasses import dataclass

import click

from fitgauge.analysis.sizing.cautions import CONFIDENCE
from fitgauge.analysis.steps import Brakes, parse_share
from fitgauge.cli.parameters import Decorator, option_group, selector


@dataclass(frozen=True)
class Choice:
    workloads: tuple[str, ...]
    selector: str


@dataclass(frozen=True)
class BrakeFlags:
    min_confidence: str
    max_cut: float | None

    @property
    def brakes(self) -> Brakes:
        return Brakes(self.min_confidence, self.max_cut)


choice_options = option_group(
    "choice",
    Choice,
    click.option(
        "--workload", "workloads", multiple=True, metavar="GLOB", help="Only this name, or namespace/name; repeatable."
    ),
    click.option(
        "--selector", "-l", type=selector, default="", metavar="LABELS", help="Only workloads with these labels."
    ),
)


def brake_options(min_confidence: str) -> Decorator:
    return option_group(
        "braking",
        BrakeFlags,
        click.option(
            "--min-confidence",
            type=click.Choice(CONFIDENCE, case_sensitive=False),
            default=min_confidence,
            show_default=True,
            help="Write no cut that is less sure than this.",
        ),
        click.option(
            "--max-cut",
            type=parse_share,
            metavar="PERCENT",
            help="The most to lower a request by, as in 30%. By default 50% unless confidence is high.",
        ),
    )

"""The demo's figures are the same whenever it starts. Only its dates differ."""

import json
import re

import pytest

from tests.builders import cli

ON_THE_HOUR = "2026-01-15T12:00:00Z"


def figures(now):
    scrape = cli("metrics", "--demo", f"--now={now}").stdout
    report = json.loads(
        re.sub(r"\b\d+ [A-Z][a-z]{2}\b", "a day", cli("report", "--demo", f"--now={now}", "--format=json").stdout)
    )
    return [line for line in scrape.splitlines() if "timestamp" not in line], undated(report)


def undated(value):
    if isinstance(value, dict):
        return {key: undated(each) for key, each in value.items() if key not in ("time", "timestamp", "busiest_hour")}
    if isinstance(value, list):
        return list(map(undated, value))
    return f"{value:.6g}" if isinstance(value, int | float) else value


@pytest.fixture(scope="module")
def on_the_hour():
    return figures(ON_THE_HOUR)


@pytest.mark.parametrize(
    "now", ["2026-01-15T12:03:17Z", "2026-01-18T23:59:59Z", "2026-01-19T00:11:00Z", "2028-02-29T05:40:01Z"]
)
def test_no_figure_depends_on_the_start(on_the_hour, now):
    assert figures(now) == on_the_hour

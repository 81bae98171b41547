"""The chart, rendered."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.lab.processes import run
from tests.lab.programs import program

CHART = Path(__file__).parents[2] / "deploy/helm/fitgauge"
RELEASED = "49714e0"
OPERATOR = "--api-versions=monitoring.coreos.com/v1"


def released_chart(folder):
    """The chart that users upgrade from."""
    archive = folder / "released.tar"
    command = "git", "-C", CHART.parents[2], "archive", f"--output={archive}", f"{RELEASED}:deploy/helm/fitgauge"
    if not shutil.which("git") or run(*command, check=False).returncode:
        pytest.skip(f"the released chart is in commit {RELEASED}, which this copy does not have")
    (chart := folder / "fitgauge").mkdir()
    run("tar", "-xf", archive, "-C", chart)
    return chart


def template(values, *flags, chart=CHART, **options):
    command = program("helm"), "template", "fitgauge", chart, "--namespace=monitoring", "--kube-version=1.34.0"
    return run(*command, "--values=-", *flags, stdin=json.dumps(values), **options)


def render(values, *flags, chart=CHART):
    """By kind, the objects."""
    by_kind = {}
    for each in filter(None, yaml.safe_load_all(template(values, *flags, chart=chart))):
        by_kind.setdefault(each["kind"], []).append(each)
    return by_kind


def rule_file(folder, values):
    (path := folder / "rules.yaml").write_text(json.dumps(render(values, OPERATOR)["PrometheusRule"][0]["spec"]))
    return path

"""`python -m scripts.generate` rewrites every generated file. A test fails while one is out of date."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from fitgauge import __version__
from grafana.build import dashboards
from scripts import reference
from scripts.values_schema import values_schema
from tests.lab.programs import program

ROOT = Path(__file__).parents[1]
CHART = ROOT / "deploy/helm/fitgauge"
Files = Iterator[tuple[Path, str]]

_RENDERED = "# Rendered from the Helm chart by `python -m scripts.generate`.\n"
_SECTION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_IMAGE_TAG = re.compile(r"(?<=\$REPOSITORY:)\d[\w.+-]*")
_GOLDEN = ("metrics", "--demo", "--now=2026-01-15T12:00:00Z", "--compat.softtainter", "--metric-denylist=.*build_info")


def dashboard_files() -> Files:
    for name, dashboard in dashboards().items():
        yield ROOT / "grafana/dashboards" / name, json.dumps(dashboard, indent=1) + "\n"
        yield (
            CHART / "dashboards" / name,
            json.dumps(dashboard, separators=(",", ":")) + "\n",
        )  # Helm reads nothing outside


def chart_file() -> Files:
    text = (CHART / "Chart.yaml").read_text()
    text = re.sub(r"(?m)^version: .*", f"version: {__version__}", text)
    yield CHART / "Chart.yaml", re.sub(r"(?m)^appVersion: .*", f'appVersion: "{__version__}"', text)


def schema_file() -> Files:
    schema = values_schema(yaml.safe_load((CHART / "values.yaml").read_text()))
    yield CHART / "values.schema.json", json.dumps(schema, indent=1) + "\n"


def manifest_files() -> Files:
    template = [program("helm"), "template", "fitgauge", CHART, "--namespace=fitgauge", "--kube-version=1.34.0"]
    yield ROOT / "deploy/manifests/fitgauge.yaml", _RENDERED + _output(*template)
    only = ["--api-versions=monitoring.coreos.com/v1", "--show-only=templates/prometheusrule.yaml"]
    monitoring = _output(*template, *only, "--show-only=templates/servicemonitor.yaml")
    yield ROOT / "deploy/manifests/monitoring.yaml", _RENDERED + monitoring
    groups = _output(*template, *only).partition("\nspec:\n")[2]
    yield ROOT / "deploy/prometheus/rules.yaml", _RENDERED + re.sub(r"(?m)^  ", "", groups)


def doc_files() -> Files:
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text, count = _SECTION.subn(lambda m: f"{m[1]}{getattr(reference, m[2])()}\n{m[3]}", path.read_text())
        text, tags = _IMAGE_TAG.subn(__version__, text)
        if count or tags:
            yield path, text


def golden_file() -> Files:
    exposition = _output(sys.executable, "-m", "fitgauge", *_GOLDEN)
    # The last digits of a sine or a power differ from one processor to the next.
    rounded = re.sub(r"(?m) (-?\d+\.\d{7,})$", lambda m: f" {float(m[1]):.6g}", exposition)
    yield ROOT / "tests/metrics/golden.prom", rounded


GENERATORS: tuple[Callable[[], Files], ...] = (
    chart_file,
    dashboard_files,
    schema_file,
    manifest_files,
    doc_files,
    golden_file,
)


def _output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    for generator in GENERATORS:
        for path, text in generator():
            path.write_text(text)

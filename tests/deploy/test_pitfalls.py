"""What goes wrong only once an exporter is installed, and needs no other program to check."""

import json
import re
from pathlib import Path

import pytest

from fitgauge.cli.serve import command as serve
from fitgauge.metrics.catalog import METRICS
from tests.builders import container, node, pod, scrape
from tests.lab.exporter import Exporter

ROOT = Path(__file__).parents[2]
DASHBOARDS = [*ROOT.glob("grafana/dashboards/*.json"), *ROOT.glob("deploy/helm/fitgauge/dashboards/*.json")]


def test_a_service_link_overwrites_no_setting(tmp_path):
    """A Service named `fitgauge` gives its namespace's pods FITGAUGE_PORT=tcp://..., and so on for other names."""
    link = "tcp://127.0.0.1:1"
    flags = {re.sub(r"\W", "_", flag.lstrip("-")) for each in serve.params for flag in (each.name, *each.opts)}
    names = {"PORT", "SERVICE_HOST", "SERVICE_PORT", *(flag.upper() for flag in flags)}
    links = {f"{prefix}_{name}": link for prefix in ("FITGAUGE", "FITGAUGE_SERVE") for name in names}

    with Exporter(tmp_path, "--demo", env=links) as daemon:
        assert daemon.scrape().value("demo") == 1
        assert link not in daemon.log()


def test_kubernetes_labels_that_would_collide_as_prometheus_labels_stay_apart():
    """Both would become `app_name`, and one repeated label name fails the whole scrape."""
    labels = {"app.name": "dot", "app/name": "slash", "namespace": "theirs"}
    metrics = scrape(
        node(labels=labels),
        pod("a", [container(cpu="1")], owner=None, labels=labels),
        pod("b", [container(cpu="2")], owner=None, labels={"app/name": "slash"}),
        config={"workloads": {"groupByLabels": ["app.name", "app/name"]}},
        pod_detail=True,
    )
    assert metrics.by("workload", "workload_cpu_request_cores", namespace="shop") == {"dot": 1, "slash": 2}
    declared = {metric.name: set(metric.labels) for metric in METRICS}
    assert all(sample.labels.keys() == declared[sample.name] for sample in metrics.samples)


def test_no_metric_repeats_a_label_name_or_takes_one_of_the_scrapers():
    for metric in METRICS:
        names = [*metric.labels, "job", "instance", "cluster"]
        assert len(set(names)) == len(names), metric.name


def data_sources(part):
    if isinstance(part, dict) and "datasource" in part:
        yield part["datasource"]
    if isinstance(part, dict | list):
        for child in part.values() if isinstance(part, dict) else part:
            yield from data_sources(child)


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_dashboard_finds_its_data_source_when_it_is_provisioned(path):
    """Grafana fills in `__inputs` and ${DS_...} on an import by hand, and never from a file or a ConfigMap."""
    board = json.loads(text := path.read_text())
    assert "__inputs" not in board and "${DS_" not in text
    [variable] = (each for each in board["templating"]["list"] if each["type"] == "datasource")
    assert (variable["name"], variable["query"]) == ("datasource", "prometheus")
    assert {each["uid"] for each in data_sources(board)} == {"${datasource}"}
    assert all("datasource" in panel for panel in board["panels"] if panel.get("targets"))


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: str(path.relative_to(ROOT)))
def test_timelines_keep_their_colours_and_links_need_no_new_grafana(path):
    board = json.loads(path.read_text())
    for panel in (each for each in board["panels"] if each["type"] == "state-timeline"):
        assert panel["fieldConfig"]["defaults"]["color"]["mode"] == "fixed"
    assert board["links"]
    assert not [each for each in board["links"] + board["annotations"].get("list", []) if "placement" in each]
    for name, query in re.findall(r'/d/fitgauge-([\w-]+)\?([^"]*)', path.read_text()):
        variables = json.loads((path.parent / f"{name}.json").read_text())["templating"]["list"]
        assert set(re.findall(r"var-(\w+)", query)) <= {each["name"] for each in variables}

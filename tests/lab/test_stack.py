"""Our values for kube-prometheus-stack, on a real Prometheus and Alertmanager that are set up as it sets them up."""

import json

import pytest
import yaml

from tests.deploy.chart import CHART, OPERATOR, render, rule_file
from tests.lab.control_plane import fetch
from tests.lab.exporter import Exporter
from tests.lab.monitoring import Alertmanager, Prometheus
from tests.lab.waiting import eventually

pytestmark = pytest.mark.lab
VALUES_FILE = CHART / "values-kube-prometheus-stack.yaml"
OVERSIZED, RISK = "FitgaugeWorkloadOversized", "FitgaugeOomRisk"
# The stack's rule: it fires in a namespace that has an info alert, even a pending one, and nothing worse.
INHIBITOR = {
    "alert": "InfoInhibitor",
    "expr": 'group by (namespace) (ALERTS{severity="info"})'
    ' unless group by (namespace) (ALERTS{severity=~"critical|warning",alertstate="firing"})',
    "labels": {"severity": "none"},
}


def stack_config(url):
    """Its inhibitions and its route, with shorter waits, and a webhook where it has a receiver that drops all."""

    def mutes(source, target, *equal):
        return {"source_matchers": [source], "target_matchers": [target], "equal": ["namespace", *equal]}

    return {
        "inhibit_rules": [
            mutes('severity="critical"', 'severity=~"info|warning"', "alertname"),
            mutes('severity="warning"', 'severity="info"', "alertname"),
            mutes('alertname="InfoInhibitor"', 'severity="info"'),
            {"target_matchers": ['alertname="InfoInhibitor"']},
        ],
        "route": {"receiver": "null", "group_by": ["namespace"], "group_wait": "1s", "group_interval": "1s"},
        "receivers": [{"name": "null", "webhook_configs": [{"url": url}]}],
    }


def with_our_routes(url):
    """Merged as Helm merges values."""
    config = stack_config(url)
    ours = yaml.safe_load((CHART.parents[1] / "prometheus/stack-routes.yaml").read_text())["alertmanager"]["config"]
    config["route"]["routes"] = [
        route | {"group_wait": "1s", "group_interval": "1s"} for route in ours["route"]["routes"]
    ]
    config["receivers"] = [each | {"webhook_configs": [{"url": url}]} for each in ours["receivers"]]
    return config


def stack_values():
    return yaml.safe_load(VALUES_FILE.read_text())


def test_the_values_label_the_objects_name_the_backfill_and_leave_no_info_alert():
    objects = render({}, f"--values={VALUES_FILE}")
    [monitor], [rules] = objects["ServiceMonitor"], objects["PrometheusRule"]
    assert {each["metadata"]["labels"]["release"] for each in (monitor, rules)} == {"kube-prometheus-stack"}
    assert stack_values()["backfill"]["url"] in json.dumps(objects["Deployment"])

    def severities(rule):
        return {
            each["alert"]: each["labels"]["severity"] for each in rule["spec"]["groups"][0]["rules"] if "for" in each
        }

    defaults = severities(render({}, OPERATOR)["PrometheusRule"][0])
    assert severities(rules) == {name: "advice" if old == "info" else old for name, old in defaults.items()}


def stack_prometheus(folder, exporter, alertmanager, values):
    (theirs := folder / "stack.yaml").write_text(json.dumps({"groups": [{"name": "stack", "rules": [INHIBITOR]}]}))
    rule_files = [rule_file(folder, values), theirs]
    config = {"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}}
    return Prometheus(folder, exporter.address, rule_files=rule_files, alertmanager=alertmanager, config=config)


@pytest.fixture(scope="module")
def exporter(tmp_path_factory):
    with Exporter(tmp_path_factory.mktemp("stack"), "--demo", "--now=2026-01-15T12:00:00Z", interval="1h") as demo:
        yield demo


def test_without_the_values_the_stack_mutes_the_oversize_alert(tmp_path, exporter):
    warnings = {name: {"enabled": False} for name in ("oomRisk", "oomKilled", "regressedAfterResize")}
    values = {"alerts": warnings | {"workloadOversized": {"for": "6s"}}}
    with Alertmanager(tmp_path, stack_config) as manager, stack_prometheus(tmp_path, exporter, manager, values):
        alerts = eventually(lambda: fetch(f"{manager.url}/api/v2/alerts?filter=alertname={OVERSIZED}").json())
        assert all(each["status"]["inhibitedBy"] for each in alerts)
        assert not manager.delivered(OVERSIZED)


@pytest.mark.parametrize(
    ("config", "receivers"), [(stack_config, ["null", "null"]), (with_our_routes, ["tickets", "on-call"])]
)
def test_with_them_both_alerts_arrive_through_a_restart(tmp_path, exporter, config, receivers):
    values = stack_values()
    values["alerts"]["workloadOversized"]["for"] = "12s"
    values["alerts"]["oomRisk"] = {"for": "12s"}
    watched = {OVERSIZED: "storefront", RISK: "checkout"}

    with Alertmanager(tmp_path, config) as manager, stack_prometheus(tmp_path, exporter, manager, values) as prometheus:

        def since():
            alerts = [(each["labels"], each["activeAt"]) for each in prometheus.api("alerts")["alerts"]]
            return {x["alertname"]: at for x, at in alerts if watched.get(x["alertname"], "") == x.get("workload")}

        eventually(lambda: since().keys() == watched.keys())
        before = since()
        exporter.stop()
        eventually(lambda: prometheus.value("up") == 0)
        for (name, workload), receiver in zip(watched.items(), receivers, strict=True):
            delivered = eventually(lambda name=name, workload=workload: manager.delivered(name, workload=workload))
            assert {each["receiver"] for each in delivered} == {receiver}
        assert prometheus.value('count(ALERTS{alertname="InfoInhibitor"})') is None

        exporter.start()
        eventually(lambda: prometheus.value("min_over_time(up[6s])") == 1)
        assert since() == before
        assert not [
            name for name, workload in watched.items() if manager.delivered(name, "resolved", workload=workload)
        ]

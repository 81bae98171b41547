"""Each case runs with one replica and no cluster label, and with two replicas in each of two clusters."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.lab.processes import run
from tests.lab.programs import program

ROOT = Path(__file__).parents[2]
RULES_FILE = ROOT / "deploy/prometheus/rules.yaml"
ALERTS = {
    each["alert"]: each for each in yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"] if "alert" in each
}
GI = 2**30
WORKLOAD = {"namespace": "shop", "workload_kind": "Deployment", "workload": "web"}
CONTAINER = WORKLOAD | {"container": "app"}
GROUP = CONTAINER | {"node_pool": "a", "role": "app"}
NODE, POOL = {"node": "n1", "node_pool": "a"}, {"node_pool": "a"}
MINUTES = 480


def s(name, value, labels=GROUP, **more):
    """A series: constant, or in promtool's notation with a sample a minute."""
    return name, labels | more, value if isinstance(value, str) else f"{value}x{MINUTES}"


def cpu_waste(unused, scheduled, pool="a"):
    return [
        s("workload_cpu_unused_cores", unused, node_pool=pool),
        s("workload_cpu_scheduled_cores", scheduled, WORKLOAD, node_pool=pool),
    ]


def finding(reason):
    return [s("workload_finding", 1, CONTAINER, reason=reason)]


def pool_load(cpu, memory, nodes=3):
    amounts = {
        "cpu_request_cores": cpu,
        "cpu_allocatable_cores": 1,
        "memory_request_bytes": memory,
        "memory_allocatable_bytes": 1,
    }
    return [*(s(f"node_{name}", value, NODE) for name, value in amounts.items()), s("node_pool_nodes", nodes, POOL)]


def above_request(ratio, excess):
    return [s("workload_usage_to_request_ratio", ratio, resource="memory"), s("workload_memory_excess_bytes", excess)]


def sidecar(share, cores):
    share = s("sidecar_overhead_ratio", share, WORKLOAD, resource="cpu", basis="requests")
    return [share, s("workload_cpu_request_cores", cores, role="sidecar")]


WORST = s("workload_memory_worst_replica_info", 1, CONTAINER, worst_pod="web-1", node="n1")
BLOCKER = s("scale_down_blocker", 1, NODE, namespace="shop", pod="web-1", reason="NotEnoughPdb")
PODS_UP = s("source_up", 1, {}, source="pods")
MEMORY_WASTE = [
    s("workload_memory_unused_bytes", 3 * GI),
    s("workload_memory_scheduled_bytes", 4 * GI, WORKLOAD | POOL),
]
# By alert: its labels, inputs on which it fires, and inputs on which it stays quiet.
CASES = {
    "WorkloadOversized": (
        WORKLOAD,
        [
            cpu_waste(200, 200),
            cpu_waste(0.3, 0.4) + cpu_waste(0.3, 0.4, "b"),
            cpu_waste(3, 4) + MEMORY_WASTE,
            cpu_waste("3x300 stale _x20 3x160", 4),
            [*cpu_waste(0.1, 4), s("workload_cpu_reclaimable_cores", 3)],
        ],
        [
            cpu_waste(0.3, 0.3),
            cpu_waste(4, 10),
            cpu_waste("0x300 3x180", 4),
            [*cpu_waste(3, 4), s("workload_cpu_reclaimable_cores", 0)],
            [*cpu_waste(3, 4), s("workload_oversize_allowed", 1, WORKLOAD)],
        ],
    ),
    "OomRisk": (
        CONTAINER,
        [[s("workload_usage_to_limit_ratio", 0.95, resource="memory"), WORST]],
        [
            [
                s("workload_usage_to_limit_ratio", 0.85, resource="memory"),
                s("workload_usage_to_limit_ratio", 1, resource="cpu"),
            ]
        ],
    ),
    "OomKilled": (
        CONTAINER,
        [[s("workload_last_oom_timestamp_seconds", (MINUTES - 10) * 60, CONTAINER)]],
        [[s("workload_last_oom_timestamp_seconds", 60, CONTAINER)]],
    ),
    "UsageAboveRequest": (
        CONTAINER | {"resource": "memory"},
        [above_request(6, GI)],
        [above_request(6, GI / 5), above_request(1.5, GI)],
    ),
    "SidecarOverheadHigh": (WORKLOAD, [sidecar(0.6, 1)], [sidecar(0.6, 0.2), sidecar(0.2, 1)]),
    "NodeOverUtilized": (
        NODE,
        [[s("node_utilization_ratio", 0.95, NODE, basis="usage", resource=name) for name in ("cpu", "memory")]],
        [[s("node_utilization_ratio", 0.95, NODE, basis="requests", resource="cpu")]],
    ),
    "NodePoolUnderUtilized": (POOL, [pool_load(0.2, 0.2)], [pool_load(0.2, 0.8), pool_load(0.2, 0.2, nodes=2)]),
    "IdleNodeBlocked": (
        NODE,
        [[s("node_scale_down_blocked", 1, NODE), BLOCKER]],
        [[s("node_scale_down_blocked", "0x400 1x80", NODE)]],
    ),
    "SandboxFailure": (WORKLOAD, [finding("SandboxFailure")], [finding("OomKilled")]),
    "QuotaRejectsPods": (WORKLOAD, [finding("QuotaRejectsPods")], [finding("OomKilled")]),
    "CpuThrottled": (CONTAINER, [[s("workload_cpu_throttled_ratio", 0.5)]], [[s("workload_cpu_throttled_ratio", 0.2)]]),
    "MemoryLeak": (
        CONTAINER,
        [[s("workload_memory_exhaustion_seconds", 86400, CONTAINER), WORST]],
        [[s("workload_memory_exhaustion_seconds", 30 * 86400, CONTAINER)]],
    ),
    "RequestReverted": (CONTAINER, [finding("RequestReverted")], [finding("RegressedAfterResize")]),
    "RegressedAfterResize": (CONTAINER, [finding("RegressedAfterResize")], [finding("RequestReverted")]),
    "ExporterAbsent": ({}, [[s("build_info", "1x400", {})]], [[s("build_info", "1x400 _x8 1x72", {})]]),
    "DataStale": (
        {"source": "pods"},
        [[s("source_up", 0, {}, source="pods")]],
        [[s("source_up", "1x475 0x5", {}, source="pods")]],
    ),
    "HistoryNotKept": (
        {},
        [[PODS_UP], [PODS_UP, s("source_up", 1, {}, source="prometheus_backfill")]],
        [
            [PODS_UP, s("source_up", 1, {}, source="state_file")],
            [PODS_UP, s("source_up", 0, {}, source="state_file")],  # a full volume, which is DataStale's
            # The upgrade that brings the volume replaces the pod.
            [
                s("source_up", "1x470 stale", {}, source="pods", pod_ip="old"),
                *(s("source_up", "_x473 1x7", {}, source=name, pod_ip="new") for name in ("pods", "state_file")),
            ],
        ],
    ),
}
FLEETS = {
    "single": ([{}], [{"instance": "a"}]),
    "fleet": ([{"cluster": "east"}, {"cluster": "west"}], [{"instance": "a"}, {"instance": "b"}]),
}


def text(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def inputs(series, fleet, *, in_each_replica=True):
    clusters, replicas = FLEETS[fleet]
    return [
        {"series": text(f"fitgauge_{name}", labels | cluster | replica), "values": values}
        for name, labels, values in series
        for cluster in clusters
        for replica in (replicas if in_each_replica else [{}])
    ]


def promtool(tmp_path, tests, every="5m", rules=RULES_FILE):
    suite = {
        "rule_files": [str(rules)],
        "evaluation_interval": every,
        "tests": [t | {"interval": "1m"} for t in tests],
    }
    (path := tmp_path / "test.yaml").write_text(json.dumps(suite))
    done = run(program("promtool"), "test", "rules", path, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def query_test(expression, expected):
    samples = [{"labels": labels, "value": value} for labels, value in expected]
    return [{"expr": expression, "eval_time": f"{MINUTES}m", "exp_samples": samples}]


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_fires_once_and_stays_quiet(tmp_path, alert):
    labels, firing, quiet = CASES[alert.removeprefix("Fitgauge")]
    query = f'sum without (alertname, alertstate, severity) (ALERTS{{alertname="{alert}",alertstate="firing"}})'
    tests = [
        {
            "name": f"{fleet} {number}",
            "input_series": inputs(series, fleet),
            "promql_expr_test": query_test(
                query, [(text("", labels | c), 1) for c in FLEETS[fleet][0] if series in firing]
            ),
        }
        for fleet in FLEETS
        for number, series in enumerate(firing + quiet)
    ]
    promtool(tmp_path, tests)


@pytest.mark.parametrize(
    ("alert", "case", "description"),
    [
        (
            "OomRisk",
            0,
            "Container app of Deployment shop/web (pod web-1 on n1) uses 95% of its memory limit. "
            "Raise the limit, or find out what grew.",
        ),
        (
            "IdleNodeBlocked",
            0,
            "Node n1 is idle, but pinned by shop/web-1 (NotEnoughPdb). Apply the remedy for each reason.",
        ),
        (
            "WorkloadOversized",
            2,
            "Deployment shop/web could give up 3.00 cores and 3GiB. "
            "Lower its requests to the advice in `fitgauge report`.",
        ),
    ],
)
def test_descriptions_name_the_pod_and_the_amount(tmp_path, alert, case, description):
    labels, firing, _ = CASES[alert]
    rule = ALERTS[f"Fitgauge{alert}"]
    tests = []
    for fleet, (clusters, _) in FLEETS.items():
        annotations = rule["annotations"] | {"description": description}
        alerts = [
            {"exp_labels": labels | rule["labels"] | cluster, "exp_annotations": annotations} for cluster in clusters
        ]
        check = {"alertname": rule["alert"], "eval_time": f"{MINUTES}m", "exp_alerts": alerts}
        tests.append({"input_series": inputs(firing[case], fleet), "alert_rule_test": [check]})
    promtool(tmp_path, tests)


def test_of_two_replicas_the_smaller_saving_counts_and_an_exporter_never_seen_is_absent(tmp_path):
    series = [s("workload_cpu_reclaimable_cores", cores, replica=cores) for cores in (2, 3)]
    checks = query_test("sum(namespace:fitgauge_cpu_reclaimable_cores:sum)", [("{}", 2)])
    checks += query_test('count(ALERTS{alertname="FitgaugeExporterAbsent",alertstate="firing"})', [("{}", 1)])
    promtool(tmp_path, [{"input_series": inputs(series, "single"), "promql_expr_test": checks}])


def test_every_alert_has_a_runbook():
    headings = re.findall(r"(?m)^## (\w+)$", (ROOT / "docs/runbooks.md").read_text())
    assert sorted(headings) == sorted(ALERTS)


@pytest.mark.parametrize(
    ("alert", "receiver"), [("FitgaugeWorkloadOversized", "weekly-digest"), ("FitgaugeOomRisk", "on-call")]
)
def test_the_example_route(alert, receiver):
    config = f"--config.file={ROOT / 'deploy/prometheus/alertmanager.yaml'}"
    labels = f"alertname={alert}", f"severity={ALERTS[alert]['labels']['severity']}"
    assert run(program("amtool"), "config", "routes", "test", config, *labels).strip() == receiver

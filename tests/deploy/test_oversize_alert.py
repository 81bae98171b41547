"""From Kubernetes objects, through the engine's exposition, to the oversize alert in Prometheus's own rule engine."""

import pytest

from tests.builders import GI, MI, container, manifest, new_state, node, pod, pod_usage, scrape, with_history
from tests.deploy.test_rules import MINUTES, promtool, query_test, text

FIRING = 'count(ALERTS{alertname="FitgaugeWorkloadOversized",alertstate="firing"})'
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
CPU_TARGET = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 30}},
}
HPA = manifest(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    "web",
    spec={"scaleTargetRef": TARGET, "maxReplicas": 10, "metrics": [CPU_TARGET]},
)
IGNORE_APP = {"advice": {"rules": [{"match": {"container": "app"}, "ignore": True}]}}


def vpa(*resources):
    policy = {"containerPolicies": [{"containerName": "*", "controlledResources": resources}]}
    spec = {"targetRef": TARGET, "updatePolicy": {"updateMode": "Recreate"}, "resourcePolicy": policy}
    return manifest("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "web", spec=spec)


def case(app=None, others=(), around=(), config=None, history=None, **pod_options):
    """Unless told otherwise, it requests 4 cores and 8Gi, and uses 1.2 cores and 1Gi."""

    def exposition(days):
        state = new_state(config)
        if history and "throttled_ratio" in history:
            days = days or 0.25  # too little for advice; PodMetrics alone can't show throttling
        if days:
            with_history(**{"cpu": 1.2, "memory": GI} | (history or {}), days=days, state=state)
        containers = [container(**{"cpu": "4", "memory": "8Gi"} | (app or {})), *others]
        usage = pod_usage(app=("1200m", "1Gi"), **{each["name"]: ("10m", "50Mi") for each in others})
        objects = node(cpu="32", memory="128Gi"), pod(containers=containers, **pod_options), usage, *around
        return scrape(*objects, config=config, state=state)

    return exposition


SPARED_AT_ONCE = {
    "placeholder": case({"image": "registry.k8s.io/pause:3.10"}, spec={"priority": -10}),
    "virtual machine": case(owner=("VirtualMachineInstance", "web"), labels={"kubevirt.io": "virt-launcher"}),
    "ignored": case(config=IGNORE_APP),
    "ignored, beside a small container": case(others=[container("log", "100m", "128Mi")], config=IGNORE_APP),
    "opted out": case(annotations={"fitgauge.io/allow-oversize": "true"}),
    "Guaranteed": case({"cpu_limit": "4", "memory_limit": "8Gi"}),
    "VPA": case(around=[vpa("cpu", "memory")]),
    "HPA": case({"memory": "1200Mi"}, around=[HPA]),
    "throttled": case({"memory": "1200Mi", "cpu_limit": "4"}, history={"throttled_ratio": 0.6}),
    "initial heap": case({"cpu": "1400m", "env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-Xms6g -Xmx6g"}]}),
}
SPARED_BY_ADVICE = {
    "leak": case({"cpu": "1400m"}, history={"memory": lambda seconds: GI + seconds / 86400 * 90 * MI}),
}
OVERSIZED = {
    "plain": case(),
    "a VPA sets only its CPU": case(around=[vpa("cpu")]),
    "an HPA holds only its CPU": case(around=[HPA]),
    "a large container beside an ignored one": case(others=[container("log", "16", "128Mi")], config=IGNORE_APP),
}


def check(tmp_path, *phases, fires):
    """Each phase is an exposition, and for how many minutes it is scraped."""
    values = [
        {
            text(each.name, dict(sorted(each.labels.items()))): each.value
            for each in metrics.samples
            if "workload" in each.labels
        }
        for metrics, _ in phases
    ]

    def notation(series):
        return " ".join(
            f"{own[series]}x{minutes - 1}" if series in own else f"stale _x{minutes - 1}"
            for own, (_, minutes) in zip(values, phases, strict=True)
        )

    series = [{"series": each, "values": notation(each)} for each in sorted(set().union(*values))]
    promtool(tmp_path, [{"input_series": series, "promql_expr_test": query_test(FIRING, [("{}", 1)] if fires else [])}])


@pytest.mark.parametrize("days", [0, 9])
@pytest.mark.parametrize("name", OVERSIZED)
def test_it_fires_on_what_can_be_cut(tmp_path, name, days):
    check(tmp_path, (OVERSIZED[name](days), MINUTES + 1), fires=True)


@pytest.mark.parametrize("days", [0, 9])
@pytest.mark.parametrize("name", SPARED_AT_ONCE)
def test_it_is_quiet_on_what_no_history_would_get_cut(tmp_path, name, days):
    check(tmp_path, (SPARED_AT_ONCE[name](days), MINUTES + 1), fires=False)


@pytest.mark.parametrize("name", SPARED_BY_ADVICE)
def test_it_is_quiet_as_soon_as_the_advice_holds_a_request(tmp_path, name):
    exposition = SPARED_BY_ADVICE[name]
    check(tmp_path, (exposition(0), MINUTES - 2), (exposition(9), 3), fires=False)


@pytest.mark.parametrize(("request_", "fires"), [("34m", False), ("36m", True)])
def test_it_is_quiet_inside_the_dead_band_however_many_replicas_there_are(tmp_path, request_, fires):
    pods = [pod(f"web-{at}", [container(cpu=request_)]) for at in range(30)]
    check(tmp_path, (scrape(*pods, state=with_history(0.001, MI)), MINUTES + 1), fires=fires)


def test_it_goes_on_firing_when_advice_confirms_the_waste(tmp_path):
    check(tmp_path, (case()(0), MINUTES - 2), (case()(9), 3), fires=True)

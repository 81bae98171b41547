"""Findings and blockers that the real admission plugins and controllers bring about, and that go with their cause."""

import pytest

from fitgauge.store.snapshots import decode_snapshot
from tests.lab.exporter import fitgauge
from tests.lab.manifests import container, deployment, manifest, pod

pytestmark = pytest.mark.lab
SMALL = container(cpu="100m", memory="64Mi")


def found(exporter, reason, *workloads):
    return exporter.until(lambda m: sorted(m.by("workload", "workload_finding", reason=reason)) == sorted(workloads))


def test_a_limit_ranges_defaults_and_refusals(sandbox):
    sandbox.add_node()
    limits = {"type": "Container", "defaultRequest": {"cpu": "100m"}, "max": {"memory": "1Gi"}}
    sandbox.create(manifest("v1", "LimitRange", "defaults", spec={"limits": [limits]}))
    sandbox.create(deployment("puller", container("pause"), replicas=2, initContainers=[container("pull")]))
    sandbox.create(deployment("large", container(cpu=1, memory_limit="2Gi")))
    exporter = sandbox.exporter()
    metrics = exporter.until(lambda m: m.value("namespace_cpu_defaulted_request_cores") == 0.2)
    assert set(metrics.by("container", "workload_finding", reason="LimitRangeDefault")) == {"pause", "pull"}
    found(exporter, "QuotaRejectsPods", "large")

    sandbox.delete("LimitRange", "defaults")
    sandbox.kubectl("rollout", "restart", "deployment/puller")
    assert not found(exporter, "LimitRangeDefault").select("namespace_cpu_defaulted_request_cores")
    found(exporter, "QuotaRejectsPods")


def test_a_quotas_refusal(sandbox):
    sandbox.add_node()
    sandbox.create(manifest("v1", "ResourceQuota", "compute", spec={"hard": {"requests.cpu": "250m"}}))
    sandbox.create(deployment("web", SMALL, replicas=3))
    exporter = sandbox.exporter()
    found(exporter, "QuotaRejectsPods", "web")
    exporter.until(lambda m: m.value("quota_used_ratio", quota="compute") == 0.8)

    sandbox.patch("ResourceQuota", "compute", {"spec": {"hard": {"requests.cpu": "1"}}})
    found(exporter, "QuotaRejectsPods")


def test_a_budget_whose_status_the_controller_computed(sandbox):
    node = sandbox.add_node(cpu=4)
    sandbox.create(deployment("web", SMALL, replicas=2))
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
    sandbox.create(manifest("policy/v1", "PodDisruptionBudget", "web", spec={"minAvailable": 2, "selector": selector}))
    names = sandbox.wait_running(2)
    exporter = sandbox.exporter()
    metrics = exporter.scrape()
    assert sorted(metrics.by("pod", "scale_down_blocker", node=node, reason="NotEnoughPdb")) == names
    assert metrics.value("node_pool_cpu_blocked_cores") == 4

    blind = sandbox.exporter(kubeconfig=sandbox.account(without=["poddisruptionbudgets.policy"]).kubeconfig()).scrape()
    assert (blind.value("node_scale_down_blockers_unknown"), blind.value("node_scale_down_blocked")) == (1, None)

    sandbox.kubectl("scale", "deployment/web", "--replicas=3")
    assert not exporter.until(lambda m: m.value("node_scale_down_blocked") == 0).select("scale_down_blocker")


def test_what_the_scheduler_and_the_kubelets_report(sandbox):
    node = sandbox.add_node(cpu=4)
    proxy = sandbox.proxy()
    exporter = sandbox.exporter(server=proxy)
    sandbox.create(pod("huge", container(cpu=100)))
    sandbox.create(pod("stuck", SMALL, node=node, annotations={"lab/state": "creating"}))
    for name in ("grows", "evicted", "killed"):
        sandbox.create(pod(name, SMALL, node=node))
    sandbox.warn("stuck", "FailedCreatePodSandBox", "container init was OOM-killed (memory limit too low?)")
    sandbox.resize("grows", container(cpu=50, memory="64Mi"))
    sandbox.evict("evicted")
    sandbox.oom_kill("killed")
    causes = {
        "Unschedulable": "huge",
        "SandboxFailure": "stuck",
        "ResizeInfeasible": "grows",
        "Evicted": "evicted",
        "OomKilled": "killed",
    }
    for reason, name in causes.items():
        found(exporter, reason, name)
    for reason, name in causes.items():
        sandbox.delete("Pod", name)
        found(exporter, reason)
    assert {each.query["fieldSelector"] for each in proxy.requests("/events")} == {
        "reason=FailedCreate",
        "reason=FailedCreatePodSandBox",
    }
    assert {each.method for each in proxy.requests()} == {"GET"}


def test_kubelets_as_the_usage_source(sandbox, lab, tmp_path):
    alive, dead = sandbox.add_node(), sandbox.add_node()
    sandbox.set_usage("web", cpu="250m", memory="300Mi", page_cache="100Mi", throttled="0.6", waiting="0.4")
    sandbox.create(pod("web", container(cpu="100m", cpu_limit="250m"), node=alive))
    sandbox.create(pod("other", SMALL, node=dead))
    sandbox.wait_running(2)
    flags = "--usage-source=kubelet", "--kubelet.timeout=1s"
    exporter = sandbox.exporter(*flags)
    metrics = found(exporter, "CpuThrottled", "web")
    assert metrics.value("workload_cpu_usage_cores", workload="web") == pytest.approx(0.25, rel=0.01)
    assert metrics.value("workload_memory_rss_max_bytes", workload="web") == 200 * 2**20
    saved = decode_snapshot(fitgauge("snapshot", f"--kubeconfig={lab.kubeconfig}", *flags).encode(), "stdout")
    usage = saved.usage.pods[sandbox.namespace, "web"].containers["app"]
    assert (usage.cpu_waiting, usage.memory_waiting) == (0.4, None)

    lab.kubelets.nodes[dead].hangs = True
    exporter.until(lambda m: m.by("workload", "workload_measured_replicas") == {"web": 1, "other": 0})

    stranger = lab.credentials.front_proxy_ca.file
    distrustful = sandbox.exporter(*flags, f"--kubelet.ca-file={stranger}")
    assert not distrustful.scrape().select("workload_memory_usage_bytes")
    assert "kubelet certificates are not trusted" in distrustful.log()
    trusting = sandbox.exporter(*flags, "--kubelet.insecure-skip-tls-verify")
    assert trusting.scrape().select("workload_memory_usage_bytes")
    assert "not verified" in trusting.log()

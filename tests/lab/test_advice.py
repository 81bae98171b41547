"""The patches against a real API server, its admission plugins and the real scheduler."""

import json

import pytest
import yaml
from kubernetes.utils import parse_quantity

from tests.lab.exporter import fitgauge
from tests.lab.manifests import POOL_LABEL, container, daemon_set, deployment, manifest
from tests.lab.waiting import eventually

pytestmark = pytest.mark.lab
MI, GI = 2**20, 2**30
CONFIG = {"advice": {"minHistory": "2s"}}
# A role from an earlier chart does not grant these.
NEWER_KINDS = ("deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch", "namespaces")


def amounts(pod, name="app"):
    """{"requests.cpu": 0.1, ...}"""
    [found] = (
        each for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", []) if each["name"] == name
    )
    return {
        f"{side}.{resource}": float(parse_quantity(amount))
        for side, own in found["resources"].items()
        for resource, amount in own.items()
    }


def test_patches_are_admitted_and_their_pods_placed(sandbox, lab):
    plain, ranged, capped = sandbox.namespace, sandbox.add_namespace("ranged"), sandbox.add_namespace("capped")
    for _ in range(3):
        sandbox.add_node(cpu=8, memory="16Gi")
    # Nodes of its own for `huge` and for its rollout's second pod, so that no other pod's place depends on timing.
    for _ in range(2):
        sandbox.add_node("large", cpu=8, memory="16Gi", taints=[{"key": "large", "effect": "NoSchedule"}])
    apart = {"nodeSelector": {POOL_LABEL: "large"}, "tolerations": [{"key": "large", "operator": "Exists"}]}
    ratio = {"type": "Container", "maxLimitRequestRatio": {"cpu": "4", "memory": "3"}}
    sandbox.create(manifest("v1", "LimitRange", "ratio", spec={"limits": [ratio]}), ranged)
    # Room for the old pod and an equal new one, and for no more.
    sandbox.create(manifest("v1", "ResourceQuota", "memory", spec={"hard": {"requests.memory": "2Gi"}}), capped)
    eventually(lambda: sandbox.get("ResourceQuota", "memory", capped)["status"]["used"])

    oversized = container(cpu=1, memory="1Gi", memory_limit="2Gi")
    full = container(cpu=1, memory="1Gi", memory_limit="1Gi")
    workloads = {
        "ratio": (ranged, deployment("ratio", container(cpu=1, memory="1Gi", cpu_limit=2, memory_limit="2Gi"))),
        "guaranteed": (
            plain,
            deployment("guaranteed", container(cpu=1, memory="1Gi", cpu_limit=1, memory_limit="1Gi")),
        ),
        "killed": (plain, deployment("killed", full)),
        "huge": (plain, deployment("huge", container(cpu=1, memory="14Gi", memory_limit="14Gi"), **apart)),
        "capped": (capped, deployment("capped", full)),
        "migrating": (plain, deployment("migrating", oversized, initContainers=[container("migrate", 1, "64Mi")])),
        "agent": (plain, daemon_set("agent", container(cpu="500m", memory="512Mi"))),
        "asleep": (plain, deployment("asleep", oversized)),
    }
    replicas = dict.fromkeys(workloads, 1) | {"agent": 3}

    def settled(name):
        """One of its pods, once the rollout is over."""
        namespace, workload = workloads[name]
        lab.kubectl(f"--namespace={namespace}", "rollout", "status", f"{workload['kind']}/{name}", "--timeout=60s")
        sandbox.wait_running(replicas[name], name, namespace)
        return sandbox.pods(name, namespace)[0]

    for namespace in (plain, ranged, capped):
        lab.kubelets.set_usage(namespace, cpu="100m", memory="200Mi")
    for namespace, workload in workloads.values():
        sandbox.create(workload, namespace)
    before = {name: settled(name) for name in workloads}
    kubeconfig = sandbox.account().kubeconfig()
    daemon = sandbox.exporter(kubeconfig=kubeconfig, config=CONFIG)
    daemon.until(lambda m: m.by("workload", "workload_cpu_recommended_cores", container="app").keys() == before.keys())

    for name in ("killed", "huge", "capped"):
        lab.kubelets.oom_kill(workloads[name][0], before[name]["metadata"]["name"])
    sandbox.patch("Deployment", "asleep", {"spec": {"replicas": 0}})

    def ready(metrics):
        assert metrics.value("workload_advice_caution", workload="killed", reason="OomKilled")
        assert metrics.value("workload_advice_withheld", workload="huge", resource="memory", reason="NoNodeFits")
        assert metrics.value("workload_advice_withheld", workload="capped", resource="memory", reason="QuotaForbids")
        assert not metrics.total("workload_replicas", workload="asleep")

    daemon.until(ready)

    def patched_from_the_originals():
        """As kustomize does it: the newest patch file is laid over manifests that never change."""
        text = fitgauge(
            "report", f"--kubeconfig={kubeconfig}", "--exporter", daemon.url, "--format=patch", "--max-cut=100%"
        )
        print(text)
        patches = {each["metadata"]["name"]: each for each in yaml.safe_load_all(text)}
        assert patches.keys() == workloads.keys()
        for name, (namespace, original) in workloads.items():
            local = ("--local", "--filename=-", "--output=json", "--patch", json.dumps(patches[name]))
            merged = lab.kubectl("patch", *local, stdin=json.dumps(original))
            lab.kubectl(f"--namespace={namespace}", "replace", "--filename=-", stdin=merged)
        return {name: settled(name) for name in workloads}

    after = patched_from_the_originals()
    old, new = ({name: amounts(pod) for name, pod in pods.items()} for pods in (before, after))
    assert after["guaranteed"]["status"]["qosClass"] == "Guaranteed"
    assert new["guaranteed"] == old["guaranteed"]
    assert new["ratio"]["requests.cpu"] == 2 / 4
    assert 2 * GI / 3 <= new["ratio"]["requests.memory"] < GI
    assert new["killed"]["limits.memory"] >= new["killed"]["requests.memory"] >= 1.2 * GI
    for name in ("huge", "capped"):
        assert new[name] | {"requests.cpu": 1} == old[name]
    for name in ("migrating", "agent", "asleep"):
        assert 200 * MI <= new[name]["requests.memory"] < 400 * MI
        assert new[name].get("limits.memory") == old[name].get("limits.memory")
    for name in workloads.keys() - {"ratio", "guaranteed"}:
        assert 0.1 <= new[name]["requests.cpu"] < 0.2
    assert amounts(after["migrating"], "migrate")["requests.cpu"] <= new["migrating"]["requests.cpu"]

    def sees_the_new_pods(metrics):
        expected = {name: new[name]["requests.cpu"] * replicas[name] for name in workloads}
        assert metrics.by("workload", "workload_cpu_request_cores", container="app") == pytest.approx(expected)
        assert metrics.by("workload", "workload_measured_replicas", container="app") == replicas

    daemon.until(sees_the_new_pods)
    again = patched_from_the_originals()
    assert {name: amounts(pod) for name, pod in again.items()} == new
    assert amounts(again["migrating"], "migrate") == amounts(after["migrating"], "migrate")
    assert not [each for each in lab.api.list("Event", ranged) if each["reason"] == "FailedCreate"]


def test_under_a_role_without_the_controllers_there_is_advice_one_log_line_and_no_alert(sandbox):
    sandbox.add_node()
    sandbox.set_usage(cpu="100m", memory="200Mi")
    sandbox.create(deployment("web", container(cpu=1, memory="1Gi")))
    daemon = sandbox.exporter(kubeconfig=sandbox.account(without=NEWER_KINDS).kubeconfig(), config=CONFIG)

    metrics = daemon.until(lambda m: m.value("workload_cpu_recommended_cores", workload="web") is not None)
    assert 0.1 <= metrics.value("workload_cpu_recommended_cores", workload="web") < 0.2
    assert 200 * MI <= metrics.value("workload_memory_recommended_bytes", workload="web") < 400 * MI
    assert set(metrics.by("source", "source_up").values()) == {1}
    plurals = [kind.partition(".")[0] for kind in NEWER_KINDS]
    [line] = (line for line in daemon.log().splitlines() if any(plural in line.lower() for plural in plurals[:-1]))
    assert all(plural in line.lower() for plural in plurals[:-1])

"""Controllers, namespaces, and what a pod's spec says about where and what it is."""

import json

import pytest

from fitgauge.manifests.containers import in_template
from fitgauge.model.injection import annotations_for
from fitgauge.model.pod import Amounts
from fitgauge.model.policies import ContainerPolicy
from fitgauge.model.settings import Settings
from fitgauge.model.workload import Workload
from fitgauge.sources.files.collector import Collector
from fitgauge.sources.files.templates import decode_manifest
from fitgauge.store.snapshots import decode_snapshot, encode_snapshot

APP = {"name": "app", "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [APP]}}
WEB = Workload("shop", "Deployment", "web")


def item(kind, name="web", owner=None, labels=None, **more):
    owners = [{"kind": owner[0], "name": owner[1]}] if owner else None
    return {
        "kind": kind,
        "metadata": {"name": name, "namespace": "shop", "ownerReferences": owners, "labels": labels},
    } | more


def read(*items):
    collector = Collector(Settings())
    for each in items:
        collector.add(json.dumps(each).encode())
    return collector.snapshot(0)


@pytest.mark.parametrize(
    ("kind", "spec", "status", "kept"),
    [
        ("Deployment", {"replicas": 0, "template": TEMPLATE}, None, True),
        ("Deployment", {"replicas": 2, "template": TEMPLATE}, None, False),
        ("StatefulSet", {"replicas": 2, "template": TEMPLATE}, {"replicas": 0}, True),
        ("DaemonSet", {"template": TEMPLATE}, {"currentNumberScheduled": 3}, False),
        ("CronJob", {"jobTemplate": {"spec": {"template": TEMPLATE}}}, None, True),
    ],
)
def test_a_template_is_kept_where_there_is_no_pod(kind, spec, status, kept):
    snapshot = read(item(kind, spec=spec, status=status), item("Namespace", "shop"))
    [controller] = snapshot.controllers.values()
    assert (controller.shape and controller.shape.qos_class) == ("Guaranteed" if kept else None)
    saved = decode_snapshot(b"".join(encode_snapshot(snapshot)), "file")
    assert (saved.controllers, saved.namespaces) == (snapshot.controllers, snapshot.namespaces)
    assert (saved.within(["other"]).controllers, saved.within(["other"]).namespaces) == ({}, [])


def test_a_template_lent_to_a_rollout_is_no_workload():
    labels = {"app": "web", "rollouts-pod-template-hash": "bcd"}
    pod = item("Pod", "p", ("ReplicaSet", "canary-bcd"), labels, spec=TEMPLATE["spec"])
    assert read(item("Deployment", spec={"replicas": 0, "template": TEMPLATE}), pod).controllers[WEB].shape is None


def test_revisions_are_one_workload_only_when_grouped():
    snapshot = read(item("Deployment", owner=("Revision", "r1")), item("ReplicaSet", "rs", ("Deployment", "web")))
    owner = Workload("shop", "ReplicaSet", "rs")
    assert snapshot.workload_above(owner, "hello") == ("shop", "Revision", "hello")
    assert snapshot.workload_above(owner, None) == WEB


def test_node_names_do_not_split_a_shape_and_numbers_are_compared():
    def pod(node):
        term = {
            "matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["8"]}],
            "matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}],
        }
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
        return item("Pod", node, ("DaemonSet", "d"), spec={"containers": [APP], "affinity": affinity})

    snapshot = read(pod("a"), pod("b"), *(item("Node", n, labels={"cores": n}) for n in ("8", "16", "many")))
    first, second = snapshot.pods
    assert first.shape is second.shape
    assert [node.name for node in snapshot.nodes if first.shape.node_filter.admits(node)] == ["16"]


@pytest.mark.parametrize(
    ("priority", "container", "expected"),
    [
        (-10, {"image": "example/pause:3.10"}, True),
        (0, {"image": "example/pause:3.10"}, False),
        (-1, {"command": ["sh", "-c", "while true; do sleep 30; done"]}, True),
        (-1, {"command": ["sh", "-c", "sleep 5; ./work"]}, False),
    ],
)
def test_placeholders(priority, container, expected):
    [pod] = read(item("Pod", spec={"priority": priority, "containers": [APP | container]})).pods
    assert pod.shape.placeholder is expected


def test_a_vertical_autoscalers_policies():
    listed = [
        {"containerName": "*", "controlledResources": ["cpu"], "controlledValues": "RequestsOnly"},
        {"containerName": "proxy", "mode": "Off"},
    ]
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "resourcePolicy": {"containerPolicies": listed}}
    [found] = read(item("VerticalPodAutoscaler", spec=spec)).vertical_autoscalers
    assert found.policies == (ContainerPolicy("*", ("cpu",), False), ContainerPolicy("proxy", ()))


@pytest.mark.parametrize(
    ("container", "limits"), [("gke-gcsfuse-sidecar", ["0", "0"]), ("vault-agent", ["", ""]), ("daprd", [])]
)
def test_an_injected_sidecars_absent_limits_stay_absent(container, limits):
    amounts = Amounts(cpu_request=0.05, memory_request=2**26)
    annotations = annotations_for(container, amounts)
    assert [value for key, value in annotations.items() if "limit" in key] == limits
    patch = item("Deployment", spec={"template": {"metadata": {"annotations": annotations}}})
    declared = in_template(decode_manifest(json.dumps(patch).encode(), "Deployment", "apps/v1").found)
    assert {each.container: each.amounts for each in declared if each.amounts != Amounts()} == {container: amounts}

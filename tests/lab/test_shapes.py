"""The real scheduler, on nodes of the advised shape."""

import json
import time

import pytest

from fitgauge.store.state_folder import StateFolder
from tests.builders import GI, new_state, with_history
from tests.lab.control_plane import PACKING_SCHEDULER
from tests.lab.exporter import fitgauge
from tests.lab.manifests import POOL_LABEL, container, daemon_set, deployment
from tests.lab.waiting import eventually

pytestmark = pytest.mark.lab

ZONE = "topology.kubernetes.io/zone"
CANDIDATES = [
    {"name": "small", "cpu": "2", "memory": "4Gi", "hour": 0.12},
    {"name": "roomy", "cpu": "4", "memory": "16Gi", "hour": 0.2},
    {"name": "large", "cpu": "16", "memory": "64Gi", "hour": 0.8},
]
SPREAD = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
# Replicas, the cores and GiB that each uses, and where it may go.
WORKLOADS = {
    "spread": (
        6,
        0.6,
        2,
        {"topologySpreadConstraints": [SPREAD | {"labelSelector": {"matchLabels": {"app": "spread"}}}]},
    ),
    "pinned": (4, 1.0, 1, {"nodeSelector": {ZONE: "a"}}),
    "anywhere": (4, 0.3, 2, {}),
}


def test_the_real_scheduler_places_the_advised_pods_on_the_advised_nodes(sandbox, lab, tmp_path):
    def add_nodes(zones, cpu, memory):
        return [sandbox.add_node("shaped", cpu=cpu, memory=memory, labels={ZONE: zone}) for zone in zones]

    def placed(requests):
        """Whether the scheduler finds a node for every pod, the most constrained first."""
        for name, (replicas, _, _, spec) in WORKLOADS.items():
            sandbox.create(
                deployment(
                    name, container(**requests[name]), replicas=replicas, schedulerName=PACKING_SCHEDULER, **spec
                )
            )
            eventually(lambda name=name, replicas=replicas: sum(map(is_decided, sandbox.pods(name))) == replicas)
        return all("nodeName" in each["spec"] for name in WORKLOADS for each in sandbox.pods(name))

    def is_decided(pod):
        return "nodeName" in pod["spec"] or bool(pod["status"].get("conditions"))

    def clear(nodes):
        for name in WORKLOADS:
            sandbox.api.delete("Deployment", name, sandbox.namespace)
        eventually(lambda: not sandbox.api.list("Pod", sandbox.namespace, labelSelector="app!=agent"))
        for name in nodes:  # a tainted node is no zone to spread over only if its label goes too
            sandbox.api.patch("Node", name, {"spec": {"unschedulable": True}, "metadata": {"labels": {ZONE: None}}})

    old = add_nodes("aaaabbbb", 8, "32Gi")
    sandbox.create(daemon_set("agent", container(cpu="200m", memory="256Mi"), nodeSelector={POOL_LABEL: "shaped"}))
    sandbox.wait_running(len(old))
    assert placed({name: {"cpu": "2", "memory": "6Gi"} for name in WORKLOADS})

    state = new_state()
    folder = StateFolder(tmp_path / "state", state, 30, demo=False)
    for name, (_, cores, gib, _) in WORKLOADS.items():
        with_history(
            cores,
            gib * GI,
            9,
            until=time.time() // 300 * 300,
            state=state,
            key=(sandbox.namespace, "Deployment", name, "app"),
        )
    folder.close(None)
    (config := tmp_path / "config.json").write_text(json.dumps({"packing": {"candidates": CANDIDATES}}))
    flags = f"--kubeconfig={lab.kubeconfig}", f"--state-dir={tmp_path / 'state'}", f"--config={config}"
    report = json.loads(fitgauge("report", *flags, "--node-pool=shaped", "--format=json"))
    [pool] = report["pools"]
    advised = {
        row["workload"]: {"cpu": str(row["cpu_recommended_cores"]), "memory": str(row["memory_recommended_bytes"])}
        for row in report["workloads"]
    }
    # With their headroom the pods take over 8.8 cores: more than two nodes of 4 have.
    assert (pool["best_shape"], pool["best_shape_nodes"]) == ("roomy", 3)
    assert pool["best_shape_zones"] == "2 in a, 1 in b"

    clear(old)
    new = add_nodes("aab", 4, "16Gi")
    sandbox.wait_running(len(old) + len(new))
    assert placed(advised)
    clear(new[:1])
    assert not placed(advised)

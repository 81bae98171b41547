"""Downsizing a pool from start to finish, and the nodes needed against the real scheduler."""

import json
import random

import pytest
import yaml
from kubernetes.utils import parse_quantity

from tests.deploy.chart import rule_file
from tests.lab.control_plane import PACKING_SCHEDULER
from tests.lab.exporter import fitgauge
from tests.lab.manifests import POOL_LABEL, container, daemon_set, deployment
from tests.lab.waiting import eventually
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
APPS = ("unsynced", "reverted", "killed", "fine")


def test_the_whole_job(sandbox, lab, tmp_path):
    sandbox.add_node(cpu=32, memory="64Gi")
    sandbox.set_usage(cpu="100m", memory="200Mi")
    for name in APPS:
        sandbox.create(deployment(name, container(cpu=1, memory="1Gi", memory_limit="2Gi"), replicas=2))
    sandbox.wait_measured(8)
    access = f"--kubeconfig={sandbox.account().kubeconfig()}"
    daemon = sandbox.exporter(f"--state-dir={tmp_path / 'state'}", config={"advice": {"minHistory": "2s"}})
    alertmanager = sandbox.alertmanager()
    rules = rule_file(
        tmp_path, {"alerts": {name: {"for": "1s"} for name in ("requestReverted", "regressedAfterResize")}}
    )
    sandbox.prometheus(daemon.address, rule_files=[rules], alertmanager=alertmanager)
    daemon.until(lambda m: len(m.select("workload_cpu_recommended_cores")) == len(APPS))

    before, advice = tmp_path / "before.json", tmp_path / "advice.yaml"
    fitgauge("snapshot", access, "--output", before)
    fitgauge("report", access, "--exporter", daemon.url, "--format=patch", "--max-cut=100%", "--output", advice)
    patches = {each["metadata"]["name"]: each for each in yaml.safe_load_all(advice.read_text())}

    def roll_out(name, *command):
        sandbox.kubectl(*command)
        sandbox.kubectl("rollout", "status", f"deployment/{name}")
        sandbox.wait_running(2, name)

    for name in APPS[1:]:
        roll_out(name, "patch", "deployment", name, "--patch", json.dumps(patches[name]))
    daemon.until(lambda m: set(m.by("workload", "workload_request_change_timestamp_seconds")) == set(APPS[1:]))
    daemon.stop()
    assert not daemon.start().scrape().select("workload_finding")
    roll_out("reverted", "rollout", "undo", "deployment/reverted")
    sandbox.oom_kill(sandbox.wait_running(2, "killed")[0])

    # Four replicas kept their cut: from 1 core and 1Gi to their use of 100m and 200Mi, with a margin.
    advised = patches["fine"]["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
    cpu_request, memory_request = (float(parse_quantity(advised[name])) for name in ("cpu", "memory"))
    assert 0.1 < cpu_request < 0.2 and 200 * 2**20 < memory_request < 400 * 2**20
    cores, memory = 4 * (1 - cpu_request), 4 * (2**30 - memory_request)
    result = json.loads(fitgauge("compare", before, access, "--expect", advice, "--format=json"))
    verdicts = {row["workload"]: row["expected"] for row in result["workloads"]}
    assert verdicts == dict(zip(APPS, ("not applied", "not applied", "applied", "applied"), strict=True))
    [pool] = result["pools"]
    assert (pool["cpu_saved_cores"], pool["memory_saved_bytes"]) == (pytest.approx(cores, abs=0.01), memory)
    assert pool["cpu_scheduled_after_cores"] == pytest.approx(8 - pool["cpu_saved_cores"])

    flagged = {"RequestReverted": "reverted", "RegressedAfterResize": "killed"}
    for reason, name in flagged.items():
        eventually(lambda reason=reason: alertmanager.delivered(f"Fitgauge{reason}"))
        assert {each["labels"]["workload"] for each in alertmanager.delivered(f"Fitgauge{reason}")} == {name}
        assert daemon.scrape().by("workload", "workload_finding", reason=reason) == {name: 1}
    assert daemon.scrape().value("node_pool_memory_saved_bytes") == memory


ALONE = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "w0"}}}
REPELS = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [ALONE]}}
GPU = "example.com/gpu"


def mixed_pool(seed):
    seeded = random.Random(seed)
    for number in range(9):
        sized = container(
            cpu=f"{seeded.choice([100, 250, 500, 750, 1000, 1500])}m",
            memory=f"{seeded.choice([256, 1024, 2048, 5120])}Mi",
        )
        options = {"affinity": REPELS} if number == 0 else {}
        if number == 1:
            sized["ports"] = [{"containerPort": 80, "hostPort": 80}]
        if number == 2:
            sized["resources"]["limits"] = {GPU: 1}
        yield deployment(f"w{number}", sized, replicas=seeded.randint(2, 6), schedulerName=PACKING_SCHEDULER, **options)


@pytest.mark.parametrize("seed", [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 11))])
def test_the_real_scheduler_fits_the_pods_on_the_predicted_nodes_and_hardly_on_fewer(sandbox, lab, seed):
    nodes = [sandbox.add_node("packed", cpu=4, memory="16Gi", pods=12, extended={GPU: 1}) for _ in range(16)]
    sandbox.create(daemon_set("agent", container(cpu="200m", memory="256Mi"), nodeSelector={POOL_LABEL: "packed"}))
    sandbox.wait_running(len(nodes))
    workloads = list(mixed_pool(seed))
    total = sum(each["spec"]["replicas"] for each in workloads)

    def fits():
        """In the order in which the workloads were drawn, not the largest first."""
        for each in workloads:
            sandbox.api.delete("Deployment", each["metadata"]["name"], sandbox.namespace)
        eventually(lambda: not sandbox.api.list("Pod", sandbox.namespace, labelSelector="app!=agent"))
        for each in workloads:
            sandbox.create(each)
            eventually(
                lambda each=each: len(sandbox.pods(each["metadata"]["name"])) == each["spec"]["replicas"], interval=0.02
            )

        def decided():
            pods = sandbox.api.list("Pod", sandbox.namespace, labelSelector="app!=agent")
            assert len(pods) == total
            assert all("nodeName" in each["spec"] or each["status"]["conditions"] for each in pods)
            return [all("nodeName" in each["spec"] for each in pods)]

        return eventually(decided)[0]

    def keep(count):
        for name in nodes[count:]:
            sandbox.api.patch("Node", name, {"spec": {"unschedulable": True}})

    assert fits()
    predicted = int(Scrape(fitgauge("metrics", f"--kubeconfig={lab.kubeconfig}")).value("node_pool_nodes_needed"))
    keep(predicted)
    assert fits()
    keep(predicted - max(predicted // 10, 1) - 1)
    assert not fits()

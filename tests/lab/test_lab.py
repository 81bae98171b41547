"""The lab itself: other tests mean little unless the simulated kubelets satisfy the real servers."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.lab.control_plane import fetch
from tests.lab.manifests import container, deployment, pod
from tests.lab.waiting import eventually

pytestmark = pytest.mark.lab


def test_the_real_controllers_finish_a_rollout(sandbox):
    sandbox.add_node()
    sandbox.create(deployment("web", container(cpu="100m"), replicas=2))
    before = sandbox.wait_running(2)

    sandbox.kubectl("set", "resources", "deployment/web", "--requests=cpu=50m")
    sandbox.kubectl("rollout", "status", "deployment/web", "--timeout=90s")

    assert not set(before) & set(sandbox.wait_running(2))


def test_the_packing_profile_fills_one_node_first(sandbox):
    for _ in range(3):
        sandbox.add_node(cpu=4)
    sandbox.create(deployment("web", container(cpu="1", memory="1Gi"), replicas=4, schedulerName="pack"))
    sandbox.wait_running(4)

    assert len({each["spec"]["nodeName"] for each in sandbox.pods()}) == 1


def test_kubelets_report_resizes_kills_and_evictions(sandbox):
    sandbox.create(pod("db", container(cpu="1"), node=sandbox.add_node(cpu=4)))
    sandbox.wait_running(1)

    def status():
        return sandbox.get("Pod", "db")["status"]

    def resize_pending():
        return [each["reason"] for each in status()["conditions"] if each["type"] == "PodResizePending"]

    sandbox.resize("db", container(cpu="5"))
    eventually(lambda: resize_pending() == ["Infeasible"])
    assert status()["containerStatuses"][0]["resources"] == {"requests": {"cpu": "1"}}

    updates = statuses_from_now(sandbox, "db")
    sandbox.resize("db", container(cpu="2"))
    allocated = next(each for each in updates if each["allocatedResources"] == {"cpu": "2"})
    assert [allocated["resources"], next(updates)["resources"]] == [{"requests": {"cpu": cpu}} for cpu in "12"]
    assert not resize_pending()

    for waiting, restarts in (("CrashLoopBackOff", 0), (None, 1)):
        sandbox.oom_kill("db", waiting=waiting)
        [own] = status()["containerStatuses"]
        assert (own["lastState"]["terminated"]["reason"], own["restartCount"]) == ("OOMKilled", restarts)

    sandbox.evict("db")
    [own] = status()["containerStatuses"]
    assert (status()["phase"], status()["reason"], own["restartCount"]) == ("Failed", "Evicted", 2)
    assert status()["message"].endswith(
        "Container app was using 32768Ki, request is 0, has larger consumption of memory. "
    )
    assert (own["state"]["terminated"]["reason"], own["state"]["terminated"]["finishedAt"]) == (
        "ContainerStatusUnknown",
        None,
    )


def statuses_from_now(sandbox, name):
    """Of the pod's first container."""
    version = sandbox.api.request("GET", "/api/v1/pods", limit=1)["metadata"]["resourceVersion"]
    pods = (event["object"] for event in sandbox.api.watch("Pod", version))
    return (each["status"]["containerStatuses"][0] for each in pods if each["metadata"].get("name") == name)


def test_a_deleted_pod_tells_how_it_ended_before_it_goes(sandbox):
    sandbox.create(pod("db", node=sandbox.add_node()))
    sandbox.wait_running(1)
    updates = statuses_from_now(sandbox, "db")
    sandbox.kubectl("delete", "pod", "db")
    assert list(next(updates)["state"]) == ["running"]
    assert next(updates)["state"]["terminated"]["exitCode"] == 137


def test_kubelets_check_access_with_the_api_server(sandbox, lab):
    server = lab.kubelets.nodes[sandbox.add_node()].server
    token = sandbox.account(without=["nodes/stats"]).token

    def status(path, token):
        url = f"https://{server.host}:{server.port}{path}"
        return fetch(url, ca_file=lab.ca.file, headers={"Authorization": f"Bearer {token}"}).status

    assert status("/metrics/cadvisor", token) == 200
    assert status("/stats/summary", token) == 403
    assert status("/metrics/resource", "wrong") == 401


@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs setpriv, from util-linux")
def test_a_child_dies_with_a_killed_parent(tmp_path):
    script = (
        "import sys, time; from tests.lab.processes import Process;"
        "child = Process(['sleep', '600'], sys.argv[1]).start(); print(child.pid, flush=True); time.sleep(600)"
    )
    command = [sys.executable, "-c", script, tmp_path / "log"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as parent:
        try:
            child = psutil.Process(int(parent.stdout.readline()))
            eventually(lambda: child.name() == "sleep")
        finally:
            parent.send_signal(signal.SIGKILL)

    def dead():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(dead, timeout=30)

import time

import pytest

from fitgauge.sources.cluster.settings import KubeletSettings
from fitgauge.sources.usage import kubelet_node
from tests.builders import MI, container, node, pod, stamp
from tests.lab.pki import Authority
from tests.live.server import GARBAGE, HANG
from tests.live.waiting import status_of

RESOURCE, SUMMARY, CADVISOR = "/metrics/resource", "/stats/summary", "/metrics/cadvisor"
WEB, LABELS = ("shop", "web-1"), '{container="app",namespace="shop",pod="web-1"}'
BEGAN = int(time.time()) - 60


def kubelet_at(port, name="n1"):
    addresses = [{"type": "InternalIP", "address": "127.0.0.1"}]
    return node(name, status={"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}})


def measure(server, after_seconds, cpu_seconds, started=BEGAN - 1000, periods=0, throttled=0):
    at = BEGAN + after_seconds
    server.pages[RESOURCE] = (
        f"container_cpu_usage_seconds_total{LABELS} {cpu_seconds} {at * 1000}\n"
        f"container_memory_working_set_bytes{LABELS} {100 * MI} {at * 1000}\n"
        f"container_start_time_seconds{LABELS} {started}\n"
    )
    app = {
        "name": "app",
        "startTime": stamp(started),
        "cpu": {"time": stamp(at), "usageNanoCores": 125_000_000, "usageCoreNanoSeconds": cpu_seconds * 10**9},
        "memory": {"time": stamp(at), "workingSetBytes": 100 * MI, "rssBytes": 60 * MI},
    }
    pods = [{"podRef": {"namespace": "shop", "name": "web-1"}, "containers": [app]}]
    server.pages[SUMMARY] = {"node": {"nodeName": "n1"}, "pods": pods}
    server.pages[CADVISOR] = (
        f"container_cpu_cfs_periods_total{LABELS} {periods}\n"
        f"container_cpu_cfs_throttled_periods_total{LABELS} {throttled}\n"
    )


@pytest.fixture(autouse=True)
def one_node(server):
    server.put(pod(), kubelet_at(server.port))
    measure(server, 0, 100)


async def app_usage(source):
    return (await source.snapshot()).usage.pods[WEB].containers["app"]


async def test_cpu_is_the_counters_rate_and_a_restart_gives_none(server, synced):
    source = await synced(usage_source="kubelet")
    first = await app_usage(source)
    assert (first.cpu_cores, first.memory_bytes, first.memory_rss_bytes) == (0.125, 100 * MI, 60 * MI)

    measure(server, 20, 110)
    assert (await app_usage(source)).cpu_cores == 10 / 20
    measure(server, 40, 500, started=BEGAN + 30)
    assert (await app_usage(source)).cpu_cores is None
    assert not server.asked("get", CADVISOR)  # nothing here has a CPU limit


async def test_throttling_is_read_for_a_cpu_limit_and_not_on_every_tick(server, synced):
    server.put(pod(containers=[container(cpu_limit="1")]))
    measure(server, 0, 100, periods=1000, throttled=500)
    source = await synced(usage_source="kubelet")
    assert (await app_usage(source)).throttled_ratio is None

    measure(server, 20, 110, periods=1200, throttled=550)
    assert [(await app_usage(source)).throttled_ratio for _ in range(2)] == [50 / 200] * 2
    assert len(server.asked("get", CADVISOR)) == 2


@pytest.mark.parametrize(("page", "permission"), [(RESOURCE, "get nodes/metrics"), (SUMMARY, "get nodes/stats")])
async def test_either_page_is_enough_and_a_refused_one_is_asked_for_rarely(
    server, synced, move_clock, page, permission
):
    server.fail(403, page)
    source = await synced(usage_source="kubelet")
    assert (await app_usage(source)).memory_bytes == 100 * MI
    status = status_of(await source.snapshot(), "kubelet")
    assert (status.up, status.missing_permission, len(server.asked("get", page))) == (True, permission, 1)

    server.recover()
    move_clock(kubelet_node, 4 * 30)
    assert status_of(await source.snapshot(), "kubelet").missing_permission is None


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(403, "nodes/metrics and nodes/stats"), (401, "webhook"), (500, "gave no usage"), (GARBAGE, "gave no usage")],
)
async def test_a_kubelet_that_refuses_is_explained_and_tried_again(server, synced, logged, answer, cause):
    server.fail(answer, verb="get")
    source = await synced(usage_source="kubelet")
    snapshot = await source.snapshot()
    assert (snapshot.usage.pods, status_of(snapshot, "kubelet").up, logged(cause)) == ({}, False, 1)

    server.recover()
    assert (await app_usage(source)).memory_bytes == 100 * MI


async def test_a_node_that_hangs_is_waited_for_once(server, synced):
    server.fail(HANG, verb="get")
    source = await synced(usage_source="kubelet", kubelet=KubeletSettings(timeout_seconds=0.1))
    assert not status_of(await source.snapshot(), "kubelet").up
    assert not server.asked("get", SUMMARY)


async def test_a_node_without_an_address_costs_only_its_own_pods_whoever_else_lists_them(server, synced):
    server.put(node("n2"), pod(node="n2"))
    snapshot = await (await synced(usage_source="kubelet")).snapshot()
    status = status_of(snapshot, "kubelet")
    assert (snapshot.usage.pods, status.up, status.skipped_objects) == ({}, True, 1)


async def test_an_untrusted_kubelet_is_not_sent_the_token(server, synced, logged, tmp_path):
    settings = KubeletSettings(ca_file=Authority(tmp_path, "another").file)
    snapshot = await (await synced(usage_source="kubelet", kubelet=settings)).snapshot()
    assert (snapshot.usage.pods, logged("--kubelet.ca-file")) == ({}, 1)
    assert not server.asked("get", RESOURCE)


async def test_without_nodes_there_are_no_kubelets(server, synced, logged):
    server.fail(403, "nodes")
    snapshot = await (await synced(usage_source="kubelet")).snapshot()
    assert (status_of(snapshot, "kubelet").up, logged("without the list of nodes")) == (False, 1)

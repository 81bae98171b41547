import time

import pytest

from fitgauge.sources.cluster.settings import ClusterSettings
from tests.builders import GI, MI, node, node_usage, pod, pod_usage
from tests.live.server import GARBAGE, HANG, NODE_METRICS, POD_METRICS
from tests.live.waiting import seen, status_of

WEB = ("shop", "web-1")


@pytest.fixture
async def source(server, synced):
    """Past its first read, which begins before the lists end."""
    server.put(pod(), node())
    server.pages[POD_METRICS]["items"] = [pod_usage(time=time.time(), app=("250m", "100Mi"))]
    server.pages[NODE_METRICS]["items"] = [node_usage(cpu="1500m", memory="4Gi", time=time.time())]
    source = await synced(usage_source="metrics-api")
    assert (await source.snapshot()).usage.pods
    return source


async def test_usage_is_read_for_each_snapshot_and_an_odd_sample_costs_only_itself(server, source):
    server.pages[POD_METRICS]["items"].append({"metadata": {"name": "odd"}, "containers": 7})
    snapshot = await source.snapshot()

    app, of_node = snapshot.usage.pods[WEB].containers["app"], snapshot.usage.nodes["n1"]
    assert (app.cpu_cores, app.memory_bytes, of_node.cpu_cores, of_node.memory_bytes) == (0.25, 100 * MI, 1.5, 4 * GI)
    assert status_of(snapshot, "pod_metrics").skipped_objects == 1
    assert len(server.asked("get", POD_METRICS)) == 2


@pytest.mark.parametrize(
    ("answer", "cause", "permission"),
    [
        (404, "no metrics API", None),
        (503, "does not answer", None),
        (GARBAGE, "does not answer", None),
        (403, "missing permission", "list pods.metrics.k8s.io"),
    ],
)
async def test_usage_is_absent_while_the_api_fails(server, source, logged, answer, cause, permission):
    server.fail(answer, POD_METRICS)
    for _ in range(2):
        snapshot = await source.snapshot()
    status = status_of(snapshot, "pod_metrics")
    assert (snapshot.usage.pods, status.up, status.missing_permission) == ({}, False, permission)
    assert snapshot.usage.nodes and not snapshot.stale
    assert logged(cause) == 1

    server.recover()
    snapshot = await source.snapshot()
    assert snapshot.usage.pods and status_of(snapshot, "pod_metrics").missing_permission is None


async def test_an_api_that_hangs_does_not_hold_up_the_tick(server, synced, monkeypatch, logged):
    monkeypatch.setattr(ClusterSettings, "usage_deadline_seconds", 0.1)
    server.fail(HANG, POD_METRICS)
    snapshot = await (await synced(usage_source="metrics-api")).snapshot()
    assert logged("does not answer") == 1
    assert not status_of(snapshot, "pod_metrics").up


async def test_old_samples_are_not_passed_off_as_current(server, source, logged):
    server.pages[POD_METRICS]["items"] = [pod_usage(time=time.time() - 400, app=("250m", "100Mi"))]
    snapshot = await source.snapshot()
    assert (snapshot.usage.pods, status_of(snapshot, "pod_metrics").up) == ({}, False)
    assert logged("only old samples") == 1


async def test_no_samples_for_running_pods_is_explained(server, source, logged):
    server.pages[POD_METRICS]["items"] = []
    await source.snapshot()
    assert logged("has no samples") == 1


async def test_a_short_retry_after_is_waited_for_and_a_long_one_outlasts_the_tick(server, source, waits):
    server.fail(429, POD_METRICS, times=1, headers={"Retry-After": "3"})
    assert (await source.snapshot()).usage.pods
    assert any(2 < seconds <= 3 for seconds in waits.sleeps)

    server.fail(429, POD_METRICS, times=1, headers={"Retry-After": "200"})
    before = len(server.asked("get", POD_METRICS))
    assert [(await source.snapshot()).usage.pods for _ in range(2)] == [{}, {}]
    assert len(server.asked("get", POD_METRICS)) == before + 1


async def test_usage_is_withheld_while_pods_are_stale(server, source):
    server.fail(503, "pods")
    server.end_watches("pods")
    snapshot = await seen(source, lambda now: now.stale)
    assert (snapshot.usage.pods, snapshot.usage.nodes, status_of(snapshot, "pod_metrics").up) == ({}, {}, False)

import time

import pytest

from fitgauge.errors import FitgaugeError
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.sources.cluster.settings import PrometheusSettings
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.client import Prometheus
from tests.builders import pod, snapshot
from tests.live.server import GARBAGE
from tests.live.waiting import status_of

QUERY, QUERY_RANGE = "/api/v1/query", "/api/v1/query_range"
MEASURES = ("timestamp(", "memory_working_set", "cpu_usage", "throttled_periods", "cfs_periods")
APP = {"namespace": "shop", "pod": "web-1", "container": "app"}


def answers(containers, nodes=()):
    """Each series is its labels, and then a value for each of MEASURES."""

    def answer(query):
        column = next(index for index, text in enumerate(MEASURES) if text in query["query"])
        series = nodes if 'id="/"' in query["query"] else containers
        result = [{"metric": labels, "value": [time.time(), str(values[column])]} for labels, *values in series]
        return {"status": "success", "data": {"resultType": "vector", "result": result}}

    return answer


@pytest.fixture
def settings(server):
    return PrometheusSettings(EndpointSettings("--prometheus", server.plain_url), 'cluster="east"')


@pytest.fixture
async def source(server, synced, settings):
    server.put(pod())
    return await synced(usage_source="prometheus", prometheus=settings, namespaces=("shop",))


async def test_the_newest_life_of_a_container_gives_its_usage(server, source):
    now = time.time()
    lives = [(APP | {"id": "/new"}, now, 1000, 0.25, 2, 8), (APP | {"id": "/old"}, now - 20, 9000, 3, 8, 8)]
    server.pages[QUERY] = answers(lives, [({"node": "n1"}, now, 5000, 1.5)])
    usage = (await source.snapshot()).usage

    app = usage.pods["shop", "web-1"].containers["app"]
    assert (app.cpu_cores, app.memory_bytes, app.throttled_ratio) == (0.25, 1000, 2 / 8)
    assert (usage.nodes["n1"].cpu_cores, usage.nodes["n1"].memory_bytes) == (1.5, 5000)
    for call in server.asked("get", QUERY):
        assert 'cluster="east"' in call.query["query"]
        assert 'id="/"' in call.query["query"] or 'namespace=~"shop"' in call.query["query"]
        assert "Authorization" not in call.headers


@pytest.mark.parametrize("answer", [401, 503, GARBAGE])
async def test_usage_is_absent_while_prometheus_fails(server, source, logged, answer):
    server.pages[QUERY] = answers([(APP, time.time(), 1000, 0.25, 0, 0)])
    server.fail(answer, QUERY, times=2)
    for _ in range(2):
        failed = await source.snapshot()
        assert (failed.usage.pods, status_of(failed, "prometheus").up, failed.stale) == ({}, False, False)

    recovered = await source.snapshot()
    assert recovered.usage.pods["shop", "web-1"].containers["app"].throttled_ratio is None
    assert status_of(recovered, "prometheus").up
    assert (logged("Prometheus gives no usage"), logged("recovered")) == (1, 1)


async def test_no_series_for_running_pods_points_to_the_selector(server, source, logged):
    server.pages[QUERY] = answers([])
    assert (await source.snapshot()).usage.pods == {}
    assert logged("--prometheus.selector") == 1


async def test_only_the_daemons_backfill_waits_through_an_outage(server, settings):
    async def run(backfill):
        server.fail(503, QUERY_RANGE, times=5)
        assert [block async for block in backfill.blocks(snapshot(pod()))] == []
        return backfill.progress, backfill.status.up

    server.pages[QUERY] = server.pages[QUERY_RANGE] = {"status": "success", "data": {"result": []}}
    assert await run(Backfill(Prometheus(settings), retry_forever=True)) == (1, True)
    with pytest.raises(FitgaugeError, match=r"cannot read history from Prometheus: .*503"):
        await run(Backfill(Prometheus(settings), retry_forever=False))

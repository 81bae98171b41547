"""What is not a whole, successful answer is a failed query, for everything that asks."""

import json

import pytest

from fitgauge.errors import FitgaugeError
from fitgauge.history.layout import PARTIAL_BIT, READ_BIT
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.net.errors import KubeError
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.settings import ClusterSettings, PrometheusSettings
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.holdings import examine
from fitgauge.sources.prometheus.live import PrometheusUsage
from fitgauge.sources.prometheus.sample import sample_of
from fitgauge.sources.prometheus.supplement import Supplement
from tests.builders import NOW, node, pod, snapshot
from tests.live.test_supplement import with_gpu
from tests.sources.test_backfill import DAY, Server, hours_with
from tests.sources.test_backfill_failures import PODS, Failing, cut_in


def success(data):
    return json.dumps({"status": "success", "data": data}).encode()


EMPTY = {"resultType": "matrix", "result": []}
FAILED = json.dumps({"status": "error", "errorType": "timeout", "error": "query timed out", "data": EMPTY}).encode()
NO_ANSWERS = {
    "empty": b"",
    "blank": b"\n",
    "{}": b"{}",
    "null": b"null",
    "a login page": b"<html>Please sign in</html>",
    "not text": b'{"status":"\xff"}',
    "too deep": success(EMPTY).replace(b"[]", b"[" * 100_000),
    "error with data": FAILED,
    "error alone": b'{"status":"error"}',
    "success with an error": FAILED.replace(b'"status": "error"', b'"status": "success"'),
    "no status": json.dumps({"data": EMPTY}).encode(),
    "no data": b'{"status":"success"}',
    "null data": success(None),
    "no result": success({"resultType": "matrix"}),
    "null result of no type": success({"result": None}),
    "a scalar": success({"resultType": "scalar", "result": [NOW, "1"]}),
    "no samples": success({"resultType": "vector", "result": [{"metric": {"pod": "web-1"}}]}),
}
every_kind = pytest.mark.parametrize("body", NO_ANSWERS.values(), ids=NO_ANSWERS)


class Fixed:
    url = "http://prometheus.invalid"

    def __init__(self, body):
        self.body = body

    async def get(self, path, query, seconds):
        return bytearray(self.body)

    async def close(self):
        pass


def answering(body):
    return Prometheus(PrometheusSettings(EndpointSettings("--prometheus", Fixed.url)), Fixed(body))


@every_kind
async def test_both_kinds_of_query_fail_in_one_line(body):
    with pytest.raises(KubeError, match=r"^.+\Z"):
        await answering(body).instant("up", NOW)
    with pytest.raises(KubeError, match=r"^.+\Z"):
        list(await answering(body).over("up", 0, 300, 300))


async def test_an_answer_that_is_cut_at_any_byte_fails():
    whole = success({"resultType": "vector", "result": [{"metric": {}, "value": [NOW, "12"]}]})
    assert [each.value for each in await answering(whole).instant("up", NOW)] == [(NOW, 12)]
    for length in range(len(whole)):
        with pytest.raises(KubeError):
            await answering(whole[:length]).instant("up", NOW)


@pytest.mark.parametrize("result", [[], None])
async def test_no_series_is_an_answer(result):
    assert await answering(success({"resultType": "vector", "result": result})).instant("up", NOW) == []


@every_kind
async def test_usage_prices_gpus_and_the_search_all_see_a_failure(body):
    usage = PrometheusUsage(answering(body), ClusterSettings(), Problems())
    assert ((await usage.read(snapshot(pod()).pods, None)).pods, usage.statuses()[0].up) == ({}, False)

    supplement = Supplement(lambda: answering(body))
    await supplement.added_to(with_gpu())
    assert [problem.rpartition(" the ")[2] for problem in supplement.failures] == ["prices of nodes", "usage of GPUs"]

    with pytest.raises(KubeError):
        await examine(answering(body), sample_of(snapshot(node(), pod())), 1)


async def test_a_one_shot_command_stops_with_the_servers_reason():
    server = Server()
    server.get = Fixed(FAILED).get
    with pytest.raises(FitgaugeError, match=r"cannot read history from Prometheus: .*query timed out$"):
        await server.fill()


@pytest.mark.parametrize("kind", ["empty", "error with data", "no status", "no samples"])
async def test_a_span_that_failed_is_not_recorded_as_read(monkeypatch, kind):
    server = Failing(monkeypatch, OSError(), lambda first, last: first > 13 * DAY)
    server.url, real = Fixed.url, server.get

    async def get(*arguments):
        try:
            return await real(*arguments)
        except OSError:
            return NO_ANSWERS[kind]

    server.get = get
    state = await server.fill(*PODS)
    shop = [key[0] for key in state.history.keys].index("shop")
    assert hours_with(state, READ_BIT)[shop] <= 13 * 24
    assert hours_with(state, PARTIAL_BIT)[shop] >= 24
    assert (cut_in(state), server.backfill.status.up) == ({"alpha", "zulu"}, False)

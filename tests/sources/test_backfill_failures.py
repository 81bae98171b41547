"""The backfill when queries fail. Time-outs move a clock of the test's own."""

import random
import re
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from fitgauge.errors import FitgaugeError
from fitgauge.history.layout import PARTIAL_BIT, SLOT_BITS
from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import StatusError, TransportError
from tests.builders import GI, NOW, assess, container, node, pod
from tests.sources.test_backfill import DAY, HOUR, Server, hours_with

NAMESPACES = ("alpha", "shop", "zulu")
PODS = [pod(containers=[container(cpu="2", memory="4Gi")], namespace=each) for each in NAMESPACES]
TIME_OUT = TransportError("timed out")
FAULTS = [TIME_OUT, *(StatusError(status, "no") for status in (400, 422, 429, 500, 503, 504))]


class Failing(Server):
    """Raises `fault` for the range queries on `shop` that `fails(first, last)` picks, in seconds before NOW."""

    def __init__(self, monkeypatch, fault, fails):
        super().__init__(("web-1", 14 * DAY, 0, 0.2, GI))
        self.fault, self.fails, self.clock, self.failures, self.last_answer_at = fault, fails, 0, 0, {}
        clocks = SimpleNamespace(monotonic=lambda: self.clock, time=lambda: NOW)
        monkeypatch.setattr("fitgauge.sources.prometheus.backfill.time", clocks)
        monkeypatch.setattr(Backoff, "next_seconds", lambda _: 0)

    async def get(self, path, query, seconds):
        namespace = re.search('namespace="(.*?)"', query["query"])[1]
        if namespace == "shop" and "end" in query and self.fails(NOW - int(query["start"]), NOW - int(query["end"])):
            self.failures += 1
            self.clock += seconds if self.fault is TIME_OUT else 0
            raise self.fault
        self.last_answer_at[namespace] = self.clock
        return await super().get(path, query, seconds)


def cut_in(state):
    records = assess(node(), *PODS, state=state).containers()
    return {each.key.namespace for each in records if (each.advice("memory").request or 4 * GI) < 4 * GI}


@pytest.mark.parametrize("fault", FAULTS, ids=str)
async def test_a_namespace_that_fails_for_long_spans_is_read_in_short_ones(monkeypatch, fault):
    server = Failing(monkeypatch, fault, lambda first, last: first - last > 7 * HOUR)
    state = await server.fill(*PODS)
    assert (hours_with(state, SLOT_BITS), hours_with(state, PARTIAL_BIT)) == ([14 * 24] * 3, [0] * 3)
    assert (cut_in(state), server.backfill.status.up) == (set(NAMESPACES), True)


@pytest.mark.parametrize("fault", FAULTS, ids=str)
async def test_a_namespace_that_always_fails_holds_up_no_other_and_gets_no_cut(monkeypatch, fault):
    server = Failing(monkeypatch, fault, lambda first, last: first > 9 * DAY)
    with capture_logs() as lines:
        state = await server.fill(*PODS)
    assert cut_in(state) == {"alpha", "zulu"}
    assert [line["namespace"] for line in lines if line["log_level"] == "warning"] == ["shop"]
    assert (server.backfill.progress, server.backfill.status.up) == (1, False)
    assert max(server.last_answer_at["alpha"], server.last_answer_at["zulu"]) <= 30  # one time-out
    assert server.failures < 200  # a try for each slot would make 1,440

    server.fails = lambda first, last: False
    await server.fill(*PODS, state=state, again=True)
    assert (cut_in(state), server.backfill.status.up) == (set(NAMESPACES), True)
    assert (hours_with(state, SLOT_BITS), server.backfill.has_partial_hours) == ([14 * 24] * 3, False)


@pytest.mark.parametrize("minutes", [5, 30, 55])
async def test_one_unreadable_slot_stops_cuts_however_often_it_is_asked_for(monkeypatch, minutes):
    bad = 3 * DAY + minutes * 60
    server = Failing(monkeypatch, StatusError(500, "a corrupt chunk"), lambda first, last: first >= bad >= last)
    state = None
    for again in (False, True, True):
        state = await server.fill(*PODS, state=state, again=again)
        assert cut_in(state) == {"alpha", "zulu"}
        assert min(hours_with(state, SLOT_BITS)) >= 14 * 24 - 4  # what lies beyond it is still read


@pytest.mark.parametrize("status", [429, 502])
async def test_chance_refusals_cost_no_history_and_few_queries(monkeypatch, status):
    chance = random.Random(1)
    server = Failing(monkeypatch, StatusError(status, "busy"), lambda first, last: chance.random() < 0.2)
    state = await server.fill(*PODS)
    assert (hours_with(state, SLOT_BITS), hours_with(state, PARTIAL_BIT)) == ([14 * 24] * 3, [0] * 3)
    assert 0 < server.failures < 30  # a fifth of about 50 queries


@pytest.mark.parametrize(
    "body",
    [
        "not PromQL",
        '{"status":"error","errorType":"bad_data","error":"not PromQL"}',
        '{ "error": { "code": 400, "message": "not PromQL", "status": "INVALID_ARGUMENT" } }',
    ],
)
async def test_a_server_that_fails_every_query_ends_a_one_shot_command(monkeypatch, body):
    async def refuse(*_):
        raise StatusError(400, body)

    server = Failing(monkeypatch, None, None)
    server.get = refuse
    with pytest.raises(FitgaugeError, match=r"cannot read history from Prometheus: HTTP 400: not PromQL$"):
        await server.fill(*PODS)

"""A week in one span, with its old memory read by the hour, teaches what spans of a few hours do."""

import random
from urllib.parse import urlencode

import numpy as np
import pytest

from fitgauge import engine
from fitgauge.history.layout import RESTART_BIT, decode_memory
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.client import CPU, MEMORY
from tests.builders import GI, MI, container, new_state, node, pod, snapshot
from tests.lab.past import NOW, Past, thanos, victoria_metrics
from tests.lab.test_stores import Through

pytestmark = pytest.mark.lab
HOUR, DAY = 3600, 86400
FIRST = NOW - 8 * DAY
LETTERS = "bcdfghjklmnpqrstvwxz2456789"
KINDS = dict.fromkeys(("rolled", "gaps", "spike", "idle", "tried"), "Deployment") | {"mail": "CronJob"}
OBJECTS = [
    node(),
    *(pod(f"{name}-now", [container(cpu=1, memory="2Gi")], owner=(kind, name)) for name, kind in KINDS.items()),
]


def the_past():
    past, chance = Past(), random.Random(0)

    def life(name, first, last, *, gaps=(), memory=None, cores=0.2, request=lambda at: 1):
        times = [at for at in range(first, last, 60) if not any(at in gap for gap in gaps)]
        own = {"namespace": "shop", "pod": name, "container": "app"}
        used = np.cumsum([chance.uniform(30, 90) * cores for _ in times]).tolist()
        past.put(CPU, own | {"id": name}, zip(times, used, strict=True))
        past.put(MEMORY, own | {"id": name}, ((at, (memory or {}).get(at, chance.randrange(MI, GI))) for at in times))
        past.put("kube_pod_container_resource_requests", own | {"resource": "cpu"}, ((at, request(at)) for at in times))

    # Borders fall on the hour, and leave one sample or two in a slot.
    borders = [FIRST + hours * 7 * HOUR + seconds for hours, seconds in enumerate([0, 1, 250, 3550, 190, 61] * 4)]
    for number, (first, last) in enumerate(zip(borders, [*borders[1:], NOW], strict=True)):
        for replica in "bc":
            life(f"rolled-5d4b9c7f6-{replica}xx{LETTERS[number]}z", first, last)
    life("gaps-now", FIRST, NOW, gaps=[range(at, at + 700) for at in range(FIRST + 5000, NOW, 11 * HOUR + 500)])
    life("spike-now", FIRST, NOW, memory={FIRST + DAY + 60: 1e14, FIRST + DAY + 1800: 3 * GI})
    life("idle-now", FIRST, NOW, cores=0)
    life("tried-now", FIRST, NOW, request=lambda at: 2 if 6 * DAY > NOW - at >= 4 * DAY else 1)
    for first in range(FIRST + 100, NOW - HOUR, HOUR):
        life(f"mail-{first // 60}-bcdfg", first, first + 240)
    return past


@pytest.fixture(
    scope="module", params=[None, *(pytest.param(each, marks=pytest.mark.long) for each in (victoria_metrics, thanos))]
)
def server(request, tmp_path_factory):
    with (request.param or Past.prometheus)(the_past(), tmp_path_factory.mktemp("week")) as running:
        yield running


async def read(server):
    state, queries, points = new_state(), [], []

    def count(answer):
        if f"max_over_time({MEMORY}" in queries[-1]["query"]:
            points.extend(len(each["values"]) for each in answer["data"]["result"])

    async for block in Backfill(Through(server, queries.append, count).client).blocks(snapshot(*OBJECTS, time=NOW)):
        engine.learn(state, block, NOW)
    keys = [("shop", kind, name, "app") for name, kind in KINDS.items()]
    return state, state.history.records[state.history.find(keys)], queries, sum(points)


async def test_history_is_the_same_for_fewer_queries_and_points(server, monkeypatch):
    _, long, queries, points = await read(server)
    monkeypatch.setattr("fitgauge.sources.prometheus.pace._LONGEST_SECONDS", 20 * HOUR)
    _, short, more_queries, more_points = await read(server)
    for name in ("memory_peaks", "memory_floors", "replicas", "cpu_means", "cpu_peaks", "cpu_totals", "marks"):
        assert long[name].tolist() == short[name].tolist(), name
    assert long["cpu_weights"] == pytest.approx(short["cpu_weights"], rel=1e-4)
    assert np.count_nonzero(long["marks"][-1] & RESTART_BIT) == 8 * 24 - 1  # each run of the job
    assert decode_memory(long["memory_peaks"][2].max()) == pytest.approx(3 * GI, rel=0.001)
    assert len(queries) < len(more_queries) / 4
    assert points < 0.8 * more_points  # half of the days are by the hour, but for edges and the idle one
    assert max(len(urlencode(each)) for each in queries) < 7500


async def test_a_change_that_was_undone_days_later_is_in_the_ledger(server):
    state, *_ = await read(server)
    changes = state.ledger.entries["shop", "Deployment", "tried", "app"].changes
    assert [(round((NOW - each.at) / HOUR), each.after.cpu_request) for each in changes] == [(144, 2), (96, 1)]

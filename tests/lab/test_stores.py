"""The queries of the backfill and of live usage on real stores. The managed ones' habits are laid over Prometheus."""

import json
import time
from types import SimpleNamespace

import numpy as np
import pytest

from fitgauge import engine
from fitgauge.history.layout import PARTIAL_BIT, SLOT_BITS, THROTTLED_BIT, decode_memory
from fitgauge.model.usage import ContainerUsage
from fitgauge.net.endpoint import Endpoint, EndpointSettings
from fitgauge.net.errors import StatusError
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.settings import ClusterSettings, PrometheusSettings
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.client import CPU, MEMORY, PERIODS, THROTTLED, Prometheus
from fitgauge.sources.prometheus.live import PrometheusUsage
from tests.builders import GI, MI, container, new_state, node, pod, snapshot
from tests.lab.past import NOW, Past, thanos, victoria_metrics

pytestmark = pytest.mark.lab
HOUR = 3600
ODD = 'a"} or {b=~".*\\|.+'  # no cluster allows this namespace, but a file can hold it
WEB = "web-5d4b9c7f6-bcdfg"
KEYS = [("shop", "Deployment", "web", "app"), ("shop", "CronJob", "mail", "app"), (ODD, "StatefulSet", "db", "app")]
NODES = ("root", "resource", "by-name", "by-address", "by-pod", "by-uname.internal", "broken")
OBJECTS = [
    *(node(name) for name in NODES if name != "by-address"),
    node("by-address", status={"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}),
    pod(WEB, [container(cpu="2", memory="4Gi")], node="root"),
    pod("mail-29472160-bcdfg", owner=("CronJob", "mail"), phase="Succeeded"),
    pod("db-0", namespace=ODD, owner=("StatefulSet", "db"), node="root"),
    pod("exporter-x7k2p", namespace="monitoring", owner=("DaemonSet", "exporter"), node="by-pod"),
]


def between(first, last, step=30):
    return range(NOW - first, NOW - last + 1, step)


def the_past():
    past = Past()
    past.life(WEB, between(2 * HOUR, 0), 0.25, 200 * MI)
    past.life("renamed", between(4 * HOUR, 2 * HOUR), 0.5, 1500 * MI, owner=("ReplicaSet", "web-7c9d8b5f4"))
    past.life("db-0", between(HOUR, 0), 1, 3 * GI, namespace=ODD)
    for number, first in enumerate(range(4 * HOUR - 235, 600, -1200)):  # each run lies across two slots
        past.life(f"mail-2947{number:04}-bcdf{'bcdfghjklmnpq'[number]}", between(first, first - 120, 10), 2, 100 * MI)

    # For half an hour in each of four hours: throttled much, a little, not at all, and beyond belief.
    for hours, share in {4: 0.3, 3: 0.2, 2: 0, 1: 1e6}.items():
        name, times = "renamed" if hours > 2 else WEB, between(hours * HOUR - 600, hours * HOUR - 2400)
        for job in ("cadvisor", "scraped-twice"):
            labels = {"namespace": "shop", "pod": name, "container": "app", "id": f"/kubepods/{name}", "job": job}
            past.put(PERIODS, labels, ((at, 10 * (at - NOW + 5 * HOUR)) for at in times))
            past.put(THROTTLED, labels, ((at, 10 * (at - NOW + 5 * HOUR) * share) for at in times))

    web = {"namespace": "shop", "pod": WEB, "container": "app"}
    for number, value in enumerate(("+Inf", "-Inf", "NaN", -5, 1e14)):
        for name in (MEMORY, CPU):
            points = [(at, value if at % 60 else 0) for at in between(HOUR, 0) if at % 60 or name == CPU]
            past.put(name, web | {"id": f"/odd{number}"}, points if name == MEMORY or number == 4 else points[1::2])

    recent = between(600, 0)

    def gauge(name, labels, value):
        past.put(name, labels, ((at, value) for at in recent))

    def counter(name, labels, rate):
        past.put(name, labels, ((at, (at - recent[0]) * rate) for at in recent))

    counter(CPU, {"id": "/", "node": "root"}, 0.5)
    gauge(MEMORY, {"id": "/", "node": "root"}, GI)
    counter("node_cpu_usage_seconds_total", {"instance": "resource"}, 1)
    gauge("node_memory_working_set_bytes", {"instance": "resource"}, 2 * GI)
    gauge("node_uname_info", {"instance": "192.0.2.3:9100", "nodename": "by-uname"}, 1)
    gauge(MEMORY, {"id": "/", "node": "broken"}, 1e14)
    instances = ("root", "resource", "by-name", "192.0.2.1:9100", "192.0.2.3:9100", "no-node-of-ours:9100")
    by_pod = {"instance": "192.0.2.2:9100", "namespace": "monitoring", "pod": "exporter-x7k2p"}
    for target in (*({"instance": each} for each in instances), by_pod):
        for job in ("node-exporter", "scraped-twice"):
            labels = target | {"job": job}
            gauge("node_memory_MemTotal_bytes", labels, 16 * GI)
            gauge("node_memory_MemAvailable_bytes", labels, 13 * GI)
            for cpu in "01":
                for mode, rate in {"user": 0.5, "system": 0.25, "idle": 0.125, "iowait": 0.125}.items():
                    counter("node_cpu_seconds_total", labels | {"cpu": cpu, "mode": mode}, rate)
    return past


class Through(Endpoint):
    """Has `before(query)` refuse, and `after(answer)` rewrite."""

    def __init__(self, server, before=None, after=None):
        super().__init__(EndpointSettings("--prometheus", server.url))
        self.before, self.after = before, after
        self.client = Prometheus(PrometheusSettings(self._settings, ""), self)

    async def get(self, path, query, seconds):
        if self.before:
            self.before(query)
        answer = json.loads(await super().get(path, query, seconds))
        if self.after:
            self.after(answer)
        return json.dumps(answer, indent=1).encode()


def as_google(query):
    if query.keys() - {"query", *(("time",) if "time" in query else ("start", "end", "step"))}:
        raise StatusError(400, '{"error": {"code": 400, "message": "Unknown name"}}')


def as_azure(answer):
    for number, series in enumerate(answer["data"]["result"]):
        series["metric"] = {key: text.upper() if number % 2 else text.lower() for key, text in series["metric"].items()}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with the_past().prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        yield server


@pytest.fixture(scope="module", name="victoria-metrics")
def _victoria_metrics(tmp_path_factory):
    with victoria_metrics(the_past(), tmp_path_factory.mktemp("victoria-metrics")) as server:
        yield server


@pytest.fixture(scope="module", name="thanos")
def _thanos(tmp_path_factory):
    with thanos(the_past(), tmp_path_factory.mktemp("thanos")) as server:
        yield server


@pytest.fixture(
    params=[
        *("prometheus", "google", "azure"),
        *(pytest.param(name, marks=pytest.mark.long) for name in ("victoria-metrics", "thanos")),
    ]
)
def client(request):
    habits = {"google": {"before": as_google}, "azure": {"after": as_azure}}.get(request.param, {})
    return Through(request.getfixturevalue("prometheus" if habits else request.param), **habits).client


async def history_from(client, objects=OBJECTS):
    state = new_state()
    async for block in Backfill(client).blocks(snapshot(*objects, time=NOW)):
        engine.learn(state, block, NOW)
    return state.history


async def records_from(client):
    history = await history_from(client)
    return history.records[history.find(KEYS)]


async def usage_from(client, monkeypatch, **cluster):
    clocks = SimpleNamespace(time=lambda: NOW, monotonic=time.monotonic)
    monkeypatch.setattr("fitgauge.sources.prometheus.live.time", clocks)
    view, source = snapshot(*OBJECTS, time=NOW), PrometheusUsage(client, ClusterSettings(**cluster), Problems())
    try:
        return await source.read(view.pods, view.nodes)
    finally:
        await source.close()


async def test_history_has_each_workloads_true_peaks(client):
    records = await records_from(client)
    assert records["cpu_peaks"].max(axis=1) == pytest.approx([0.5, 2, 1], rel=0.01)
    assert decode_memory(records["memory_peaks"].max(axis=1)) == pytest.approx([1500 * MI, 100 * MI, 3 * GI], rel=0.01)
    assert np.count_nonzero(records["marks"] & SLOT_BITS, axis=1).tolist() == [4, 4, 1]
    assert not (records["marks"] & PARTIAL_BIT).any()


async def test_only_hours_with_over_a_quarter_of_their_periods_throttled_are_marked(client):
    marks = (await records_from(client))["marks"][0, -5:-1]
    assert (marks & THROTTLED_BIT > 0).tolist() == [True, False, False, False]


async def test_copies_count_once_and_short_lives_among_many_keep_their_level(tmp_path):
    past, queries = Past(), []
    for number in range(30):  # the first was there before the others came, so their starts are no edges
        past.life(f"db-{number}", between(3 * HOUR + (0 if number else 900), 0), 1, GI)
    for number in range(25):  # only the last, whose name sorts last, takes 2 cores
        first = 3 * HOUR - 100 - number * 300
        past.life(f"mail-2947{number:04}-bcdfg", between(first, first - 50, 10), 2 if number == 24 else 1, MI)
    copy = {"namespace": "shop", "pod": "db-0", "container": "app", "id": "/kubepods/db-0", "replica": "b"}
    past.put(MEMORY, copy, ((at, 1e14 if at == NOW - HOUR else 2 * GI) for at in between(2 * HOUR, 0)))
    past.put(CPU, copy, ((at, at - NOW + 3 * HOUR) for at in between(2 * HOUR, 0)))
    with past.prometheus(tmp_path) as server:
        client = Through(server, lambda query: queries.append(query["query"])).client
        history = await history_from(client, [*OBJECTS, pod("db-0", owner=("StatefulSet", "db"))])
    db, mail = history.records[history.find([("shop", "StatefulSet", "db", "app"), KEYS[1]])]
    assert (db["replicas"].max(), db["cpu_totals"].max()) == pytest.approx((30, 30), rel=0.01)
    assert decode_memory(db["memory_peaks"].max()) == pytest.approx(2 * GI, rel=0.01)
    assert mail["cpu_peaks"].max() == pytest.approx(2, rel=0.01)
    slopes = [each for each in queries if f"deriv({CPU}" in each]
    assert (sum(each.count("mail-") for each in slopes), any("db-" in each for each in slopes)) == (25, False)
    assert all("pod=~" in each for each in slopes)


async def test_live_usage_has_no_impossible_sample(client, monkeypatch):
    usage = await usage_from(client, monkeypatch)
    assert usage.pods["shop", WEB].containers == {"app": ContainerUsage(0.25, 200 * MI)}


async def test_a_namespaces_name_selects_only_that_namespace(client, monkeypatch):
    assert list((await usage_from(client, monkeypatch, namespaces=(ODD, "s.op"))).pods) == [(ODD, "db-0")]


async def test_each_node_gets_usage_from_the_best_series_that_it_has(client, monkeypatch):
    nodes = (await usage_from(client, monkeypatch)).nodes
    of_node_exporter = dict.fromkeys(NODES[2:-1], (2 * (0.5 + 0.25), (16 - 13) * GI))
    expected = {"root": (0.5, GI), "resource": (1, 2 * GI)} | of_node_exporter
    assert {name: (each.cpu_cores, each.memory_bytes) for name, each in nodes.items()} == expected


@pytest.mark.parametrize("limit", ["hour", "slot", "pods", "cells"])
async def test_history_is_the_same_however_it_is_split(prometheus, monkeypatch, limit):
    def refuse(query):
        first, last = int(query.get("start", 0)), int(query.get("end", 0))
        too_large = {
            "hour": last - first > HOUR + 300,
            "slot": last - first > 600,
            "pods": "pod=~" not in query["query"] and "pod!~" not in query["query"],
        }
        if last > NOW - 4 * HOUR and '"shop"' in query["query"] and too_large.get(limit):
            raise StatusError(422, "query processing would load too many samples")

    whole = await records_from(Through(prometheus).client)
    if limit == "cells":
        monkeypatch.setattr("fitgauge.sources.prometheus.pace._MOST_CELLS", 300)
    split = await records_from(Through(prometheus, refuse).client)
    for name in ("cpu_weights", "cpu_peaks", "cpu_totals", "cpu_means", "replicas", "memory_peaks", "memory_floors"):
        assert split[name] == pytest.approx(whole[name], rel=1e-3), name
    assert ((split["marks"] ^ whole["marks"]) & (SLOT_BITS | PARTIAL_BIT) == 0).all()


@pytest.mark.long
async def test_thanos_without_its_store_gives_a_partial_history(tmp_path):
    with thanos(the_past(), tmp_path) as querier:
        querier.store.kill()
        records = await records_from(Through(querier).client)
    assert (records["marks"][:, -5:-1] & PARTIAL_BIT).all()  # the four hours that the store holds

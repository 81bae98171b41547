"""Who writes to a real Prometheus. This cluster's containers use 500 MiB, and any other's 6 GiB."""

import json
import time
from types import SimpleNamespace

import pytest

from fitgauge.net.endpoint import EndpointSettings
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.settings import ClusterSettings, PrometheusSettings
from fitgauge.sources.prometheus.checked import CheckedBackfill
from fitgauge.sources.prometheus.client import CPU, MEMORY, Prometheus
from fitgauge.sources.prometheus.live import PrometheusUsage
from fitgauge.sources.prometheus.supplement import Supplement
from tests.builders import GI, MI, cli, container, node, pod, saved, snapshot, stamp
from tests.lab.past import NOW, Past

pytestmark = pytest.mark.lab
DAY, OWN, OTHER = 86400, 500 * MI, 6 * GI
UID, OTHER_UID = "0b7e4a52-1111-4c3e-9d55-3f0a6c1d2e47", "7c1d9e03-2222-4b8a-8e66-5a2b7d3f4c58"
WEB, OTHER_WEB, EARLIER_WEB = (f"web-5d4b9c7f6-{end}" for end in ("x7k2p", "b4m9q", "c5n8r"))
PODS = {
    "db": pod("db-0", [container(cpu=1, memory="8Gi")], owner=("StatefulSet", "db"), metadata={"uid": UID}),
    "web": pod(WEB, [container(cpu=1, memory="8Gi")]),
}


def writer(name, memory=OWN, days=(4, 0), **labels):
    return {"pod": name} | labels, memory, days


def east(name, days=(4, 0), **labels):
    return writer(name, OWN, days, **{"cluster": "east", "id": "/a"} | labels)


def west(name, days=(4, 0), **labels):
    return writer(name, OTHER, days, **{"cluster": "west", "id": "/b"} | labels)


def stored(writers):
    past = Past()
    for own, memory, (first, last) in writers:
        labels = {"namespace": "shop", "container": "app"} | {key: value for key, value in own.items() if value}
        times = range(NOW - int(first * DAY), NOW - int(last * DAY) + 1, 120)
        past.put(CPU, labels, ((at, 0.1 * (at - times[0])) for at in times))
        past.put(MEMORY, labels, ((at, memory) for at in times))
    return past


@pytest.fixture
def report(tmp_path):
    def report(workload, writers, *flags):
        files = saved(tmp_path / "cluster.json", node(), PODS[workload])
        with stored(writers).prometheus(tmp_path) as server:
            sources = f"--from={files}", f"--now={stamp(NOW)}", f"--prometheus.url={server.url}"
            return cli("report", "--format=json", *sources, *flags)

    return report


def peak_and_days(result):
    assert result.exit_code == 0, result.stderr
    [row] = json.loads(result.stdout)["workloads"]
    return pytest.approx(row["memory_peak_bytes"], rel=0.02), round(row["history_seconds"] / DAY)


def under(label, *writers):
    return [
        ({label if key == "cluster" else key: value for key, value in own.items()}, *rest) for own, *rest in writers
    ]


PROVEN = {
    "by its pods": ("web", [east(WEB), west(OTHER_WEB)], 'cluster="east"', 4),
    "by its nodes": ("db", [east("db-0", node="n1"), west("db-0", node="far")], 'cluster="east"', 4),
    "by a UID": (
        "db",
        [east("db-0", node="n1", id=f"/pod{UID.replace('-', '_')}"), west("db-0", node="n1", id=f"/pod{OTHER_UID}")],
        'cluster="east"',
        4,
    ),
    "another name": ("web", under("site", east(WEB), west(OTHER_WEB)), 'site="east"', 4),
    "stopped": ("web", [east(WEB), west(OTHER_WEB, (9, 7))], 'cluster="east"', 4),
    "stopped, another name": (
        "web",
        under("site", east(WEB, node="n1"), west(OTHER_WEB, (4, 1.5), node="far")),
        'site="east"',
        4,
    ),
    "ours has no label": ("web", [east(WEB, cluster=""), west(OTHER_WEB)], 'cluster=""', 4),
    "the other has none": ("web", [east(WEB), west(OTHER_WEB, cluster="")], 'cluster="east"', 4),
    "both had none": (
        "web",
        [
            east(WEB, (2, 0)),
            west(OTHER_WEB, (2, 0)),
            east(WEB, (4, 2), cluster=""),
            west(OTHER_WEB, (4, 2), cluster=""),
        ],
        'cluster="east"',
        2,
    ),
    "both are HA pairs": (
        "web",
        [each(name, replica=replica) for each, name in ((east, WEB), (west, OTHER_WEB)) for replica in "ab"],
        'cluster="east"',
        4,
    ),
}


@pytest.mark.parametrize("case", PROVEN)
def test_the_cluster_that_is_provably_this_one_is_read_alone(report, case):
    workload, writers, selector, days = PROVEN[case]
    result = report(workload, writers)
    assert peak_and_days(result) == (OWN, days)
    assert any(f"Only {selector} is read" in note for note in json.loads(result.stdout)["notes"])


UNPROVEN = {
    "namesakes": ([east("db-0"), west("db-0")], "cluster"),
    "on nodes of one name": ([east("db-0", node="n1"), west("db-0", node="n1")], "cluster"),
    "another name": (under("site", east("db-0"), west("db-0")), "site"),
    "stopped": ([east("db-0", (9, 0)), west("db-0", (9, 7))], "cluster"),
    "no label": ([east("db-0", cluster="", node="n1"), west("db-0", cluster="", node="far")], "LABEL"),
}


@pytest.mark.parametrize("case", UNPROVEN)
def test_a_mixture_gives_no_advice_and_names_the_label(report, case):
    writers, label = UNPROVEN[case]
    result = report("db", writers)
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"--prometheus.selector '{label}=" in result.stderr


def test_a_selector_that_leaves_a_mixture_is_not_enough(report):
    result = report("db", [east("db-0", job="kubelet"), west("db-0", job="kubelet")], '--prometheus.selector=job!="a"')
    assert (result.exit_code, "label cluster" in result.stderr) == (1, True)


# The peak is in the part that would be lost if it were taken for another cluster's.
ONE_CLUSTER = {
    "an HA pair": [east(WEB, prometheus="a", node="n1"), writer(WEB, GI, cluster="east", id="/a", prometheus="b")],
    "a label was added": [east(WEB, (2, 0)), writer(EARLIER_WEB, GI, (4, 2))],
    "renamed": [east(WEB, (2, 0), node="n1"), writer(EARLIER_WEB, GI, (4, 2.1), cluster="old", node="n1")],
    "a pool is gone": [
        east(WEB, node="n1", pool="main"),
        writer(EARLIER_WEB, GI, (4, 1), cluster="east", node="n0", pool="old"),
    ],
    "two jobs": [east(WEB, node="n1", job="a"), writer(WEB, GI, cluster="east", id="/a", node="n1", job="b")],
    "two paths": [
        east(WEB, node="n1", id=f"/kubepods/pod{UID}"),
        writer(WEB, GI, cluster="east", node="n1", id=f"/system.slice/pod{UID.replace('-', '_')}"),
    ],
}


@pytest.mark.parametrize("case", ONE_CLUSTER)
def test_one_cluster_is_read_whole(report, case):
    result = report("web", ONE_CLUSTER[case])
    assert (peak_and_days(result), "several clusters" in result.stdout + result.stderr) == ((GI, 4), False)


def test_a_store_too_large_to_count_is_known_by_the_sampled_pods(tmp_path):
    crowd = [west(f"other-{number}", (0.1, 0), namespace="far", node=f"far-{number}") for number in range(50)]
    files = saved(tmp_path / "cluster.json", node(), PODS["db"])
    past = stored([east("db-0", (0.1, 0)), west("db-0", (0.1, 0)), *crowd])
    with past.prometheus(tmp_path, flags=["--query.max-samples=20"]) as server:
        result = cli("report", f"--from={files}", f"--now={stamp(NOW)}", f"--prometheus.url={server.url}")
    assert (result.exit_code, "label cluster" in result.stderr) == (1, True)


def connected(server):
    return Prometheus(PrometheusSettings(EndpointSettings("--prometheus", server.url)))


@pytest.mark.parametrize(("other_node", "expected"), [("far", OWN), ("n1", None)])
async def test_live_usage_is_this_clusters_or_absent(tmp_path, monkeypatch, other_node, expected):
    clocks = SimpleNamespace(time=lambda: NOW, monotonic=time.monotonic)
    monkeypatch.setattr("fitgauge.sources.prometheus.live.time", clocks)
    view = snapshot(node(), PODS["db"], time=NOW)
    with stored([east("db-0", (1, 0), node="n1"), west("db-0", (1, 0), node=other_node)]).prometheus(
        tmp_path
    ) as server:
        source = PrometheusUsage(connected(server), ClusterSettings(), Problems())
        used = (await source.read(view.pods, view.nodes)).pods.get(("shop", "db-0"))
        await source.close()
    assert (used and used.containers["app"].memory_bytes, source.statuses()[0].up) == (expected, bool(expected))


async def test_the_daemon_stops_reading_when_a_namesake_begins_to_write(tmp_path):
    then, now = (snapshot(node(), PODS["db"], time=at) for at in (NOW - DAY, NOW))
    with stored([east("db-0", (2, 0)), west("db-0", (0.5, 0))]).prometheus(tmp_path) as server:
        backfill = CheckedBackfill(connected(server), retry_forever=True)
        assert [block async for block in backfill.blocks(then)]
        assert backfill.added_to(then).sources[-1].up
        assert not [block async for block in backfill.blocks_again(now)]
    assert not backfill.added_to(now).sources[-1].up


@pytest.mark.parametrize(
    ("writers", "expected"),
    [
        ([east(WEB, (1, 0)), west(OTHER_WEB, (1, 0))], ([1], [0.1])),
        ([east(WEB, (1, 0))], ([1], [0.1])),
        ([east(WEB, (1, 0), cluster="")], ([], [])),
    ],
    ids=["both have cAdvisor", "only this one has", "nothing proves"],
)
async def test_prices_and_gpus_are_this_clusters_or_absent(tmp_path, writers, expected):
    past, times = stored(writers), range(NOW - 600, NOW + 1, 60)
    for cluster, price, percent in (("east", 1, 10), ("west", 5, 90)):
        past.put("node_total_hourly_cost", {"cluster": cluster, "node": "n1"}, ((at, price) for at in times))
        user = {"cluster": cluster, "namespace": "shop", "pod": "llm-0", "container": "app", "gpu": "0"}
        past.put("DCGM_FI_DEV_GPU_UTIL", user, ((at, percent) for at in times))
    llm = pod("llm-0", [container(resources={"requests": {"nvidia.com/gpu": 1}})], owner=("StatefulSet", "llm"))
    with past.prometheus(tmp_path) as server:
        supplement = Supplement(lambda: connected(server))
        seen = await supplement.added_to(snapshot(node(), PODS["web"], llm, time=NOW))
        await supplement.close()
    assert ([each.node for each in seen.node_prices.values()], [each.ratio for each in seen.gpu_usage]) == expected
    assert all("--prometheus.selector 'cluster=" in each for each in supplement.failures.values())


@pytest.mark.parametrize(
    ("days", "first_days_ago"),
    [((1.6, 0.9), 2), ((3.5, 2.5), 1)],
    ids=["it wrote between two commands", "it wrote before the first"],
)
def test_a_second_command_keeps_out_a_cluster_that_writes_no_more(tmp_path, days, first_days_ago):
    files = saved(tmp_path / "cluster.json", node(), PODS["web"])
    with stored([east(WEB, node="n1"), west(OTHER_WEB, days, node="far")]).prometheus(tmp_path) as server:
        command = "report", "--format=json", f"--from={files}", f"--prometheus.url={server.url}"
        assert cli(*command, f"--now={stamp(NOW - first_days_ago * DAY)}").exit_code == 0
        assert peak_and_days(cli(*command, f"--now={stamp(NOW)}")) == (OWN, 4)

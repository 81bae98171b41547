"""Nodes needed over the history. Nodes have 4 cores and 16Gi, and no headroom is kept."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest

from fitgauge import engine
from fitgauge.analysis.nodes import occupants
from fitgauge.analysis.nodes.what_if import effect_of, packed_with
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.replay import PastEntry, Since
from fitgauge.model.pod import Amounts
from fitgauge.model.workload import WorkloadContainer
from fitgauge.report.build import build_report
from fitgauge.report.formats import records
from fitgauge.report.model import Filters
from fitgauge.store.state_folder import StateFolder
from tests.builders import GI, NOW, assess, cli, container, manifest, new_state, node, pod, pod_usage, saved, stamp
from tests.scrape import Scrape

HOUR, DAY = 3600, 86400
TYPE, ZONE, GPU = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone", "nvidia.com/gpu"
MIDNIGHT = NOW - 8 * HOUR
NODES = [node(f"n{n}", pods="20", labels={TYPE: "m"}, status={"allocatable": {GPU: 2}}) for n in range(1, 9)]
BATCH = node("b1", pool="batch", labels={"for": "batch"})
DONE = pod("done", owner=None, phase="Succeeded")  # files without any pod are taken to have left them out
SHAPE = {"name": "double", "cpu": 8, "memory": "32Gi", "hour": 1.5}


def daily(start, end, count, otherwise=0):
    """Between these hours of each day."""
    return lambda at: np.where((at % DAY >= start * HOUR) & (at % DAY < end * HOUR), count, otherwise)


class Cluster:
    def __init__(self, nodes=NODES, prices=None, **packing):
        self.objects = [*nodes, DONE]
        self.config = {"packing": {"headroom": 0} | packing} | ({"prices": prices} if prices else {})
        self.state = new_state(self.config)

    def had(self, name, replicas, kind="Deployment", days=3, cores=0.1, memory=GI):
        at = np.arange(NOW - days * DAY, NOW, 300)
        counts = replicas(at) if callable(replicas) else np.full(len(at), replicas)
        there = np.where(np.arange(max(counts.max(), 1))[:, None] < counts, 1.0, np.nan)
        keys = [("shop", kind, name, "app")] * len(there)
        engine.learn(self.state, PastUsage(keys, int(at[0]), 300, there * cores, there * memory), NOW)
        return self

    def runs(self, name, on, kind="Deployment", spec=None, phase="Running", **requests):
        box, options = container(**requests or {"cpu": 1}), {"owner": (kind, name), "spec": spec or {}, "phase": phase}
        self.objects += [pod(f"{name}-{at}-{n}", [box], node=at, **options) for n, at in enumerate(on)]
        return self

    def declares(self, name, kind="CronJob", spec=None, **requests):
        template = {"template": {"spec": {"containers": [container(**requests or {"cpu": 1})]} | (spec or {})}}
        whole = {"jobTemplate": {"spec": template}} if kind == "CronJob" else template | {"replicas": 0}
        self.objects.append(manifest("batch/v1" if kind == "CronJob" else "apps/v1", kind, name, spec=whole))
        return self

    def cron_job(self, name, replicas, spec=None, **requests):
        return self.declares(name, spec=spec, **requests).had(name, replicas, "CronJob")

    def assess(self):
        return assess(*self.objects, config=self.config, state=self.state)

    def pool(self):
        return self.assess().packing["main"]

    def needs(self):
        return {pool: each.needed["current"].nodes for pool, each in self.assess().packing.items()}


def web(**options):
    """One replica of a core now, and twelve each afternoon."""
    return Cluster(**options).runs("web", ["n1"], cpu=1, memory="1Gi").had("web", daily(13, 17, 12, 1), cores=0.9)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_the_afternoon_decides_at_night(kind):
    pool = Cluster().runs("web", ["n1"], kind).had("web", daily(13, 17, 12, 1), kind).pool()
    assert pool.needed["current"][:3] == (3, "cpu", MIDNIGHT - 8 * HOUR)
    assert pool.history_hours == 72


@pytest.mark.parametrize("new_hour_after_read", [None, 2])
def test_history_that_is_read_in_parts_lines_up(monkeypatch, new_hour_after_read):
    """The two peaks follow one another, and would overlap if one were shifted by an hour."""
    monkeypatch.setattr(occupants, "_KEYS_AT_ONCE", 1)
    cluster = Cluster().runs("a", ["n1"]).had("a", daily(13, 14, 11, 1))
    assessment, reads = cluster.runs("b", ["n1"]).had("b", daily(14, 15, 11, 1)).assess(), []

    def read(keys):
        if len(reads) == new_hour_after_read:
            cluster.state.history.advance(NOW + HOUR)
        reads.append(keys)
        return assessment.past_replicas(keys)

    assert engine.with_packing(replace(assessment, past_replicas=read)).packing["main"].needed["current"].nodes == 3


def test_without_history_it_is_this_moment_and_says_so():
    pool = Cluster().runs("web", ["n1"] * 5).pool()
    assert (pool.needed["current"][:3], pool.history_hours) == ((2, "cpu", None), 0)


def test_this_moment_can_be_the_busiest():
    assert Cluster().runs("web", ["n1"] * 9).had("web", daily(13, 17, 6, 1)).pool().needed["current"][::2] == (3, None)


@pytest.mark.parametrize(("hours", "nodes"), [((1, 3), 3), ((17, 18), 3), ((16, 18), 5)])
def test_a_job_and_a_peak_add_up_only_where_they_overlap(hours, nodes):
    assert web().cron_job("report", daily(*hours, 8)).needs() == {"main": nodes}


@pytest.mark.parametrize(("second", "nodes"), [((2.5, 2.75), 2), ((2, 2.75), 4)])
def test_jobs_of_one_hour_add_up_only_where_they_overlap(second, nodes):
    assert Cluster().cron_job("a", daily(2, 2.25, 8)).cron_job("b", daily(*second, 8)).needs() == {"main": nodes}


@pytest.mark.parametrize(
    ("count", "options", "expected"),
    [
        (5, {"cpu": "10m", "memory": "15Gi"}, (5, "memory")),
        (99, {"cpu": "10m"}, (5, "pods")),
        (9, {"resources": {"requests": {GPU: 1}}}, (5, GPU)),
        (5, {"cpu": "2100m"}, (5, "cpu")),  # fewer cores than in the afternoon, but one to a node
        (5, {"cpu": "10m", "ports": [{"hostPort": 80}]}, (5, "hostPorts")),
    ],
)
def test_the_busiest_hour_need_not_be_that_of_the_most_cores(count, options, expected):
    needed = web().cron_job("night", daily(1, 2, count), **options).pool().needed["current"]
    assert needed[:3] == (*expected, MIDNIGHT + HOUR)


def test_the_advice_moves_the_busiest_hour():
    cluster = Cluster().runs("web", ["n1"], cpu=2).had("web", daily(13, 17, 12, 1), cores=0.1, memory=GI / 8)
    cluster.declares("night", cpu=1).had("night", daily(1, 5, 10), "CronJob", cores=0.9)
    needed = cluster.pool().needed
    assert (needed["current"].nodes, needed["current"].busiest_hour % DAY // HOUR) == (6, 16)
    assert needed["recommended"].nodes >= 3
    assert needed["recommended"].busiest_hour % DAY // HOUR == 4


def test_the_same_nodes_do_for_every_hour():
    cluster = Cluster([node(f"{zone}{n}", labels={ZONE: zone}) for zone in "ab" for n in range(3)])
    for zone, hour in (("a", 1), ("b", 5)):
        cluster.cron_job(zone, daily(hour, hour + 1, 8), {"nodeSelector": {ZONE: zone}})
    assert cluster.needs() == {"main": 4}


def test_a_pod_too_large_for_the_headroom_keeps_its_node_from_hour_to_hour():
    cluster = Cluster(headroom=0.1).runs("large", ["n1"], cpu=4).had("large", 1)
    assert cluster.cron_job("night", daily(1, 2, 3)).needs() == {"main": 2}


def test_scaled_to_zero_holds_its_room_and_deleted_holds_none():
    assert Cluster().declares("web", "Deployment").had("web", daily(13, 17, 12)).needs() == {"main": 3}
    assert Cluster().had("web", daily(13, 17, 12)).had("old", daily(1, 2, 12), "CronJob").needs() == {"main": 0}
    assert Cluster().declares("never").needs() == {"main": 0}


def test_pods_that_are_ending_tell_of_a_workload_scaled_to_zero():
    cluster = Cluster().had("web", daily(13, 17, 12))
    cluster.objects.append(pod(containers=[container(cpu=1)], metadata={"deletionTimestamp": stamp(NOW)}))
    assert cluster.needs() == {"main": 3}


@pytest.mark.parametrize(
    ("ran_on", "spec", "expected"),
    [
        (["b1"], {}, {"main": 0, "batch": 2}),
        (["b1", "n1"], {}, {"main": 1, "batch": 1}),
        (["gone"], {"nodeSelector": {"for": "batch"}}, {"main": 0, "batch": 2}),
        (["gone"], {}, {"main": 2, "batch": 0}),
        (["gone"], {"nodeSelector": {"for": "a pool that is at zero"}}, {"main": 0, "batch": 0}),
    ],
)
def test_a_finished_job_is_sized_and_placed_by_its_pods(ran_on, spec, expected):
    cluster = Cluster([*NODES, BATCH]).runs("load", ran_on, "Job", spec, "Succeeded").had("load", daily(1, 2, 8), "Job")
    assert cluster.needs() == expected


def test_a_template_goes_to_a_pool_whose_nodes_hold_it():
    cluster = Cluster([*NODES, node("big", pool="large", cpu="16")]).cron_job("night", daily(1, 2, 2), cpu=10)
    assert cluster.needs() == {"main": 0, "large": 2}


def test_a_workload_in_two_pools_is_shared_as_it_is_today():
    cluster = Cluster([*NODES, BATCH]).runs("web", ["n1", "n1", "b1"]).had("web", daily(13, 17, 24, 3))
    assert cluster.needs() == {"main": 4, "batch": 2}


def test_daemons_are_no_replicas():
    cluster = Cluster().runs("agent", ["n1", "n2"], "DaemonSet").had("agent", 40, "DaemonSet").runs("web", ["n1"])
    assert cluster.needs() == {"main": 1}


def test_a_new_service_will_be_there_for_the_next_weekly_job():
    cluster = Cluster().declares("weekly").had("weekly", lambda at: 8 * (at < NOW - 5.9 * DAY), "CronJob", days=6)
    assert cluster.runs("new", ["n1"] * 4).had("new", 4, days=1).needs() == {"main": 3}


def test_a_service_that_sleeps_at_night_did_so_before_its_first_day():
    cluster = Cluster().cron_job("night", daily(1, 2, 8)).runs("office", ["n1"] * 8)
    assert cluster.had("office", daily(7, 18, 8), days=2).needs() == {"main": 2}


def test_green_is_not_added_to_the_blue_that_it_replaced():
    cluster = Cluster().declares("blue", "Deployment").had("blue", lambda at: 8 * (at < NOW - DAY))
    assert cluster.runs("green", ["n1"] * 8).had("green", 8, days=1).needs() == {"main": 2}


@pytest.mark.parametrize(("before", "since", "nodes"), [(0.5, 2, 2), (0.5, 10, 5), (4, 2, 8)])
def test_many_small_replicas_are_fewer_of_todays_larger_ones(before, since, nodes):
    cluster = Cluster().runs("web", ["n1"] * 2, cpu=2)
    cluster.had("web", lambda at: np.where(at < NOW - 2 * DAY, 16, daily(13, 17, since, 2)(at)))
    amounts = [Since(NOW - 3 * DAY, Amounts(before)), Since(NOW - 2 * DAY - 60, Amounts(2))]
    entry = PastEntry(("shop", "Deployment", "web", "app"), amounts, ())
    engine.learn(cluster.state, PastUsage([], 0, entries=[entry]), NOW)
    assert cluster.needs() == {"main": nodes}


@pytest.mark.parametrize(
    ("workloads", "expected"),
    [
        ([("web", ["n1", "n2", "n3"])], {"main": 2, "batch": 0}),
        ([("db", ["n1", "n2"], "StatefulSet")], {"main": 2, "batch": 0}),
        ([("web", ["n1", "n1"])], {"main": 1, "batch": 0}),
        ([("a", ["n1"]), ("b", ["n2"])], {"main": 1, "batch": 0}),
        ([("web", ["n1", "b1"])], {"main": 1, "batch": 1}),
        ([("load", ["n1", "n2"], "Job")], {"main": 1, "batch": 0}),
    ],
)
def test_replicas_on_separate_nodes_keep_two(workloads, expected):
    cluster = Cluster([*NODES, BATCH])
    for each in workloads:
        cluster.runs(*each)
    assert cluster.needs() == expected


def test_the_second_node_is_one_that_the_replicas_may_run_on():
    nodes = [node(f"{zone}{n}", labels={ZONE: zone}) for zone in "ab" for n in range(2)]
    cluster = Cluster(nodes).runs("web", ["b0", "b1"], spec={"nodeSelector": {ZONE: "b"}})
    assert cluster.runs("other", ["a0"], spec={"nodeSelector": {ZONE: "a"}}).needs() == {"main": 3}
    pinned = Cluster(nodes)
    for zone in "ab":
        pinned.runs("db", [f"{zone}0"], "StatefulSet", {"nodeSelector": {ZONE: zone}})
    assert pinned.needs() == {"main": 2}


@pytest.mark.parametrize(("spare", "nodes", "cost"), [(0, 2, 3 + 1), (1, 3, 3 + 1 + 1), (2, 4, 3 + 1 + 1 + 3)])
def test_the_second_and_the_spare_nodes_are_paid_for(spare, nodes, cost):
    own = [node("large", cpu="16", labels={TYPE: "l"}), *NODES[:2], BATCH]
    cluster = Cluster(own, {"instanceTypes": {"l": 3, "m": 1}}, spareNodes=spare, candidates=[SHAPE])
    packing = cluster.runs("web", ["n1", "n2"]).runs("agent", ["b1"], "DaemonSet").assess().packing
    assert packing["main"].needed["current"] == (nodes, "secondNode", None, spare)
    assert packing["main"].hourly_cost["current"] == cost
    assert packing["main"].best_shape[:2] == (1.5 * nodes, nodes)
    assert packing["batch"].needed["current"].nodes == 0


def test_the_best_shape_holds_the_busiest_hour():
    cluster = Cluster(candidates=[SHAPE]).runs("load", ["n1"], "Job", phase="Succeeded", cpu=2)
    assert cluster.had("load", daily(1, 2, 12), "Job").pool().best_shape.nodes == 3


def test_nodes_whose_pods_are_billed_are_not_needed_and_leave_the_cost_known():
    fargate = node("f1", labels={"eks.amazonaws.com/compute-type": "fargate"})
    cluster = Cluster([*NODES, fargate, node("gk3-a", pool="auto")], {"instanceTypes": {"m": 1}})
    cluster.runs("web", ["n1", "f1"]).had("web", daily(13, 17, 16, 2)).runs("api", ["gk3-a"])
    assessment = cluster.assess()
    assert {pool: each.hourly_cost["current"] for pool, each in assessment.packing.items()} == {"main": 2}
    assert len(assessment.layout().nodes) == len(NODES)


def test_an_edit_is_weighed_against_the_history_that_an_exporter_sends():
    sent = io.BytesIO()
    records.write(build_report(web(spareNodes=1).cron_job("night", daily(1, 2, 7)).assess(), Filters()), sent)
    layout = records.read(sent.getvalue()).layout()

    def after(kind, name, cpu):
        requests = {WorkloadContainer("shop", kind, name, "app"): {"cpu": cpu}}
        return packed_with(layout, requests, effect_of(layout, requests).pools)["main"].needed["current"].nodes

    assert after("Deployment", "web", 1) == 3 + 1
    assert after("Deployment", "web", 0.1) == 2 + 1  # the night is now the busiest
    assert after("CronJob", "night", 4) == 8 + 1


def test_a_state_folder_keeps_the_busiest_hour(tmp_path):
    cluster = Cluster()
    folder = StateFolder(tmp_path / "state", cluster.state, 30, demo=False)
    cluster.cron_job("a", daily(2, 2.25, 9)).cron_job("b", daily(2.5, 2.75, 9))
    folder.close(None)
    flags = "--from", saved(tmp_path / "cluster.json", *cluster.objects), "--now", stamp(NOW)
    metrics = Scrape(cli("metrics", *flags, "--state-dir", tmp_path / "state").stdout)
    assert metrics.value("node_pool_nodes_needed", sizing="current") == 3  # three to a node, with the usual headroom


def watch(state, seconds_ago, *pods):
    time = NOW - seconds_ago
    usage = [pod_usage(each["metadata"]["name"], time=time, app=("100m", "100Mi")) for each in pods]
    return assess(*NODES, DONE, *pods, *usage, time=time, state=state).packing["main"].needed["current"].nodes


def test_a_job_that_was_watched_holds_its_room_while_a_pod_of_it_is_left():
    state = Cluster().state
    pods = [pod(f"load-{n}", [container(cpu=2)], owner=("Job", "load")) for n in range(6)]
    finished = pod("load-0", [container(cpu=2)], owner=("Job", "load"), phase="Succeeded")
    assert [watch(state, HOUR, *pods), watch(state, 60, finished), watch(state, 30)] == [3, 3, 0]
    assert not len(state.history)


@pytest.mark.parametrize(
    ("new", "old", "nodes"),
    [
        ({"created": NOW - HOUR - 60}, {}, 1),
        ({}, {"metadata": {"deletionTimestamp": stamp(NOW - HOUR)}}, 1),
        ({}, {}, 2),  # both for long, as in a canary
    ],
)
def test_a_rollout_that_was_watched_counts_only_if_its_surge_lasts(new, old, nodes):
    state = Cluster().state
    olds = [pod(f"old-{n}", [container(cpu=1)], **old) for n in range(4)]
    news = [pod(f"new-{n}", [container(cpu=1)], labels={"pod-template-hash": "bcdfg"}, **new) for n in range(4)]
    watch(state, HOUR, *olds, *news)
    assert watch(state, 0, *news) == nodes


@pytest.mark.parametrize("seed", range(30))
def test_the_nodes_needed_hold_every_moment_and_no_sum_of_peaks(seed):
    chance, at = random.Random(seed), np.arange(NOW - 3 * DAY, NOW, 300)
    cluster, alone, used = Cluster(), Cluster(), np.zeros((3, len(at)))
    for number in range(chance.randint(1, 8)):
        name, start, most = f"w{number}", chance.randint(9, 22), chance.randint(2, 30)
        cpu, memory = chance.choice([0.1, 0.5, 1, 2]), chance.choice([0.25, 1, 4, 8])
        if chance.random() < 0.5:
            replicas = daily(start + chance.randint(0, 5) / 12, start + chance.randint(6, 20) / 12, most)
            cluster.cron_job(name, replicas, cpu=cpu, memory=f"{memory}Gi")
        else:
            replicas = daily(start, start + chance.randint(1, 6), most, 1)
            for each in (cluster.had(name, replicas), alone):
                each.runs(name, ["n1"], cpu=cpu, memory=f"{memory}Gi")
        used += np.array([[cpu / 4], [memory / 16], [1 / 20]]) * replicas(at)
    nodes = cluster.needs()["main"]
    assert nodes >= max(used.max() - 1e-9, alone.needs()["main"])
    # No pod is over half a node, so each node but the last is over half full of something.
    assert nodes <= 2 * used.sum(axis=0).max() + 1

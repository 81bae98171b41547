"""Needs that usage does not show, read from real stores. Each workload is alike but for what its name says."""

import pytest

from fitgauge import engine
from fitgauge.analysis.sizing.cautions import day_of
from fitgauge.model.snapshot import LACKS
from fitgauge.net.errors import StatusError
from fitgauge.report.explain import what_was_seen
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.client import CPU, MEMORY
from tests.builders import GI, MI, container, new_state, node, pod, snapshot, status
from tests.lab.past import NOW, Past, thanos, victoria_metrics
from tests.lab.test_stores import Through, as_azure

pytestmark = pytest.mark.lab
HOUR, DAY, STEP = 3600, 86400, 100
SEEN = 3 * DAY  # Prometheus has this much of the pods that run
PROBE = {
    "livenessProbe": {"initialDelaySeconds": 90}
}  # its third try comes at 110 s, which the margin of 10% makes up for
POD = "kube_pod_container_"
RESTARTS, REASON = f"{POD}status_restarts_total", f"{POD}status_last_terminated_reason"
REMEDY = "docs/history.md#evidence says how to get it."
ABSURD = ("NaN", "+Inf", -5, 1e30)


class World:
    def __init__(self):
        self.past, self.objects = Past(), [node(cpu="16", memory="64Gi")]

    def put(self, name, of, first, last, value, **labels):
        """From `first` to `last` seconds ago. `value` is a number, or a function of the seconds ago."""
        points = ((NOW - ago, value(ago) if callable(value) else value) for ago in range(first, last - 1, -STEP))
        self.past.put(name, {"namespace": "shop", "pod": of, "container": "app"} | labels, points)

    def life(self, name, first, last, cores=0.1, memory=400 * MI, at_first=0, **labels):
        used = {first: at_first}
        for ago in range(first, last, -STEP):
            used[ago - STEP] = used[ago] + (cores(ago) if callable(cores) else cores) * STEP
        labels = {"id": f"/{name}"} | labels
        self.put(CPU, name, first, last, used.get, **labels)
        self.put(MEMORY, name, first, last, memory, **labels)

    def workload(self, name, since=SEEN, started=None, spec=(), **use):
        """Returns its pod's name, and one for a pod that is gone."""
        own, started = container(cpu=1, memory="2Gi", memory_limit="3Gi", **dict(spec)), NOW - (started or since)
        running, states = f"{name}-5d4b9c7f6-bcdfg", [status(started=started)]
        self.objects.append(pod(running, [own], owner=("Deployment", name), statuses=states, created=started))
        self.life(running, since, 0, **use)
        return running, f"{name}-7c9d8b5f4-x7k2p"

    def amounts(self, of, first, last, cpu=1, limit=3 * GI):
        self.put(f"{POD}resource_requests", of, first, last, cpu, resource="cpu")
        self.put(f"{POD}resource_requests", of, first, last, 2 * GI, resource="memory")
        self.put(f"{POD}resource_limits", of, first, last, limit, resource="memory")

    def killed(self, name, *, limit=3 * GI, ago=2 * DAY):
        """In a pod that was replaced a day ago."""
        running, gone = self.workload(name, DAY)
        self.life(gone, SEEN, DAY)
        self.put(RESTARTS, gone, SEEN, DAY, lambda at: int(at <= ago))
        if limit:
            self.amounts(gone, SEEN, DAY, limit=limit)
            self.amounts(running, DAY, 0)
        return gone

    def changed(self, name, restarts, cpu=2):
        """From `cpu` to 1, a day and a half ago."""
        running, gone = self.workload(name, 36 * HOUR)
        self.life(gone, SEEN, 36 * HOUR)
        self.amounts(gone, SEEN, 36 * HOUR, cpu=cpu)
        self.amounts(running, 36 * HOUR, 0)
        self.put(RESTARTS, running, 36 * HOUR, 0, lambda ago: min(restarts, (36 * HOUR - ago) // (6 * HOUR)))

    def waits(self, name, resource, share):
        waited, (running, _) = {SEEN: 0}, self.workload(name)
        for ago in range(SEEN, 0, -STEP):
            waited[ago - STEP] = waited[ago] + share(ago) * STEP
        self.put(f"container_pressure_{resource}_waiting_seconds_total", running, SEEN, 0, waited.get)


def the_world():
    w = World()
    w.workload("twin")
    for name, limit in {"oom": 3 * GI, "oom-at-less": GI, "oom-no-limits": 0, "oom-absurd-limit": 1e30}.items():
        w.put(REASON, w.killed(name, limit=limit), 2 * DAY, DAY, 1, reason="OOMKilled")
    for name, code in {"exit-137": 137, "exit-1": 1}.items():
        w.put(f"{POD}status_last_terminated_exitcode", w.killed(name), 2 * DAY, DAY, code)
    # Its series lasts as long as the pod, and another ending follows the kill.
    gone = w.killed("oom-long-ago", ago=2 * DAY)
    w.put(REASON, gone, SEEN, 2 * DAY + STEP, 1, reason="OOMKilled")
    w.put(
        f"{POD}status_last_terminated_timestamp", gone, SEEN, DAY, lambda ago: NOW - (20 if ago > 2 * DAY else 2) * DAY
    )
    w.put(REASON, gone := w.killed("oom-undated", ago=SEEN), SEEN, DAY, 1, reason="OOMKilled")
    w.put("container_oom_events_total", gone, SEEN + HOUR, DAY, 0)
    w.put(REASON, gone := w.killed("oom-bad-time"), 2 * DAY, DAY, 1, reason="OOMKilled")
    w.put(f"{POD}status_last_terminated_timestamp", gone, 2 * DAY, DAY, 1)
    running, _ = w.workload("oom-limit-told-late")
    w.put(f"{POD}resource_requests", running, SEEN, 0, 2 * GI, resource="memory")
    w.put(f"{POD}resource_limits", running, 2 * DAY, 0, 3 * GI, resource="memory")
    w.put(RESTARTS, running, SEEN, 0, lambda ago: int(ago <= DAY))
    w.put(REASON, running, DAY, 0, 1, reason="OOMKilled")
    w.put("kube_pod_status_reason", w.workload("evicted")[1], DAY, DAY - 600, 1, reason="Evicted", container="")
    w.put("kube_pod_status_reason", w.workload("not-evicted")[0], SEEN, 0, 0, reason="Evicted", container="")
    w.put("container_oom_events_total", w.workload("child")[0], SEEN, 0, lambda ago: int(ago < DAY))
    w.put("container_oom_events_total", w.workload("child-reset")[0], SEEN, 0, lambda ago: int(DAY - 600 < ago < DAY))

    w.waits("waits-cpu", "cpu", lambda ago: 0.3 * (HOUR < ago % DAY <= 3 * HOUR))
    w.waits("waits-cpu-once", "cpu", lambda ago: 0.3 * (DAY < ago <= DAY + HOUR))
    w.waits("waits-cpu-little", "cpu", lambda ago: 0.08)
    w.waits("waits-memory", "memory", lambda ago: 0.2 * (DAY < ago <= DAY + HOUR))
    w.objects.append(pod("run", [container(cpu=1, memory="2Gi")], owner=("CronJob", "waits-in-runs"), phase="Failed"))
    for ago in range(SEEN - HOUR // 2, 0, -6 * HOUR):
        w.life(run := f"waits-in-runs-{29_000_000 + ago}-bcdfg", ago, ago - 600)
        w.put("container_pressure_cpu_waiting_seconds_total", run, ago, ago - 600, lambda at, a=ago: 0.4 * (a - at))
    w.waits("waits-absurdly", "cpu", lambda ago: 50)

    for name, ago in {"month": 30 * DAY, "too-old": 37 * DAY}.items():
        w.life(w.workload(name)[1], ago, ago - 4 * HOUR, cores=1.2, memory=1536 * MI)
    w.life(w.workload("month-brief")[1], 30 * DAY, 30 * DAY - 2 * HOUR, cores=1.2)
    w.life(w.workload("month-large")[1], 30 * DAY, 30 * DAY - 5 * HOUR, cores=8, memory=6 * GI)

    # A start of 50 s more than the steady 0.1: between two scrapes, before the first, and long ago.
    heavy = lambda since: {"cores": lambda ago: 0.6 if ago == since else 0.1}  # noqa: E731
    w.workload("start", spec=PROBE, **heavy(SEEN))
    w.workload("start-unscraped", spec=PROBE, at_first=60)
    w.workload("start-long", spec=PROBE, cores=lambda ago: 0.6 if ago > SEEN - 500 else 0.1)
    w.workload("start-as-any-burst", spec=PROBE, cores=lambda ago: 0.1 if ago % 600 else 0.6)
    w.workload("start-among-light", spec=PROBE, **heavy(SEEN - STEP))  # inside a slot, where a rate shows it
    for number, ago in enumerate((SEEN, 60 * HOUR, 36 * HOUR, 10 * HOUR)):
        w.life(f"start-among-light-5d4b9c7f6-zzzz{number}", ago, ago - HOUR)
    w.workload("start-no-probe", **heavy(SEEN))
    w.workload("start-light", spec=PROBE, cores=0.3)
    w.workload("start-before-the-data", started=40 * DAY, spec=PROBE, at_first=500)
    running, _ = w.workload("start-old", started=20 * DAY, spec=PROBE, at_first=150_000)
    w.life(running, 20 * DAY, 20 * DAY - 2 * HOUR, **heavy(20 * DAY))

    w.changed("cut-harmful", restarts=3)
    w.changed("cut-harmless", restarts=1)
    w.changed("cut-from-more-than-a-node", restarts=3, cpu=20)
    w.changed("unchanged", restarts=3, cpu=1)
    w.changed("cut-then-lost", restarts=0)
    for name in "cd":  # as a kubelet tells of an eviction: with a restart, and an ending in the year 1
        w.life(lost := f"cut-then-lost-5d4b9c7f6-zzzz{name}", 30 * HOUR, 20 * HOUR)
        w.amounts(lost, 30 * HOUR, 10 * HOUR)
        w.put(RESTARTS, lost, 30 * HOUR, 10 * HOUR, lambda ago: int(ago <= 20 * HOUR))
        w.put(REASON, lost, 20 * HOUR, 10 * HOUR, 1, reason="ContainerStatusUnknown")
        w.put(f"{POD}status_last_terminated_exitcode", lost, 20 * HOUR, 10 * HOUR, 137)
        w.put(f"{POD}status_last_terminated_timestamp", lost, 20 * HOUR, 10 * HOUR, -62135596800)
    # Lost once, as when its node restarts, and then two real restarts in slots that follow one another.
    running, _ = w.workload("cut-lost-then-crashed")
    w.amounts(running, SEEN, 0, cpu=lambda ago: 2 if ago > DAY else 1)
    w.put(
        RESTARTS, running, SEEN, 0, lambda ago: sum(ago < each for each in (9 * HOUR, 5 * HOUR - 100, 5 * HOUR - 400))
    )
    w.put(REASON, running, 9 * HOUR - STEP, 5 * HOUR - 100, 1, reason="ContainerStatusUnknown")
    running, _ = w.workload("cut-in-place")
    w.amounts(running, SEEN, 0, cpu=lambda ago: 2 if ago > DAY else 1)
    w.put(RESTARTS, running, SEEN, 0, lambda ago: int(ago < 9 * HOUR) + int(ago < 5 * HOUR))
    running, canary = w.workload("canary-in-a-gap")
    w.amounts(running, SEEN, 50 * HOUR)
    w.amounts(running, 46 * HOUR, 0)
    w.life(canary, 50 * HOUR, 46 * HOUR)
    w.amounts(canary, 50 * HOUR, 46 * HOUR, cpu=4)
    w.put(RESTARTS, running, SEEN, 0, lambda ago: int(ago < 9 * HOUR) + int(ago < 5 * HOUR))
    running, _ = w.workload("other-pods-series")
    w.amounts(running, SEEN, 0, cpu=lambda ago: 8 if ago > DAY else 4)
    w.put(RESTARTS, running, SEEN, 0, lambda ago: int(ago < 9 * HOUR) + int(ago < 5 * HOUR))

    running, _ = w.workload("absurd")
    junk = lambda ago: ABSURD[ago // HOUR % len(ABSURD)]  # noqa: E731
    w.amounts(running, SEEN, 0, cpu=junk, limit=junk)
    for name in (RESTARTS, "container_oom_events_total", "container_pressure_memory_waiting_seconds_total"):
        w.put(name, running, SEEN, 0, junk)
    w.put(REASON, running, SEEN, 0, junk, reason="OOMKilled")

    running, _ = w.workload("both-endpoints", cores=0.5)
    w.life(running, SEEN, 0, cores=0.5, id="", metrics_path="/metrics/resource")
    return w


@pytest.fixture(scope="module")
def world():
    return the_world()


@pytest.fixture(scope="module")
def prometheus(world, tmp_path_factory):
    with world.past.prometheus(tmp_path_factory.mktemp("evidence")) as server:
        yield server


async def read(world, client, backfill=None, state=None):
    state, view = state or new_state(), snapshot(*world.objects, time=NOW)
    blocks = backfill.blocks_again if backfill else (backfill := Backfill(client)).blocks
    async for block in blocks(view):
        engine.learn(state, block, NOW)
    return engine.step(state, backfill.added_to(view)), backfill, state


def held(assessment):
    """Of what is not plainly cut: the CPU request, the memory request in MiB, and what was seen."""
    found = {}
    for each in assessment.containers():
        cpu, memory = each.advice("cpu"), each.advice("memory")
        if cpu.bound_by or memory.bound_by:
            cores, mib = cpu.bound_by and round(cpu.request, 2), memory.bound_by and round(memory.request / MI, -1)
            found[each.key.name] = cores or None, mib or None, ", ".join(what_was_seen(each).values())
    return found


def day(ago):
    return day_of(NOW - ago)


HELD = {
    "oom": (None, 3690, f"OOM-killed at 3Gi on {day(2 * DAY)}"),  # 20% over 3Gi
    "oom-at-less": (None, 2050, f"OOM-killed at 1Gi on {day(2 * DAY)}"),
    "oom-no-limits": (None, 2050, f"OOM-killed on {day(2 * DAY)}"),
    "oom-absurd-limit": (None, 2050, f"OOM-killed on {day(2 * DAY)}"),
    "oom-undated": (None, 2050, f"OOM-killed on {day(SEEN)}"),
    "exit-137": (None, 2050, f"ended with exit code 137 on {day(2 * DAY)}"),
    "evicted": (None, 2050, f"evicted on {day(DAY)}"),
    "child": (None, 2050, f"a process was OOM-killed on {day(DAY)}"),
    "child-reset": (None, 2050, f"a process was OOM-killed on {day(DAY)}"),
    "oom-bad-time": (None, 3690, f"OOM-killed at 3Gi on {day(2 * DAY)}"),
    "oom-limit-told-late": (None, 3690, f"OOM-killed at 3Gi on {day(DAY)}"),
    "start-long": (1, None, f"its start took 100 s of CPU on {day(SEEN)}"),  # until the sample after the probes
    "start-among-light": (0.5, None, f"its start took 50 s of CPU on {day(SEEN)}"),
    "waits-in-runs": (1, None, f"waited for CPU 40% of the time on {day(0)}"),
    "waits-cpu": (1, None, f"waited for CPU 30% of the time on {day(0)}"),
    "waits-memory": (None, 2050, f"waited for memory 20% of the time on {day(DAY)}"),
    "month": (0.66, 1540, f"used 1.2 CPU for four hours on {day(30 * DAY)}, peaked at 1.5Gi on {day(30 * DAY)}"),
    "month-large": (1, 2050, f"used 8 CPU for four hours on {day(30 * DAY)}, peaked at 6Gi on {day(30 * DAY)}"),
    "start": (0.5, None, f"its start took 50 s of CPU on {day(SEEN)}"),
    "start-unscraped": (0.5, None, f"its start took 50 s of CPU on {day(SEEN)}"),
    "start-old": (0.5, None, f"its start took 50 s of CPU on {day(20 * DAY)}"),
    "cut-harmful": (2, None, ""),
    "cut-in-place": (2, None, ""),
    "cut-lost-then-crashed": (2, None, ""),
}


@pytest.mark.parametrize("habit", [None, as_azure])
async def test_each_kind_of_evidence_holds_its_cut_and_no_other(world, prometheus, habit):
    assessment, _, _ = await read(world, Through(prometheus, after=habit).client)
    assert held(assessment) == HELD
    assert assessment.snapshot.gaps == (f"{LACKS}: usage from over 30 days ago. {REMEDY}",)


@pytest.mark.long
@pytest.mark.parametrize("store", [victoria_metrics, thanos])
async def test_other_stores_give_the_same(world, store, tmp_path):
    with store(world.past, tmp_path) as server:
        assessment, _, _ = await read(world, Through(server).client)
    assert {name: each[:2] for name, each in held(assessment).items()} == {name: e[:2] for name, e in HELD.items()}


async def test_the_ledger_has_the_past_and_a_second_reading_adds_nothing(world, prometheus):
    client = Through(prometheus).client
    first, _, state = await read(world, client)
    second, _, _ = await read(world, client, state=state)
    changes = {
        key.name: [(e.resource, round((NOW - e.at) / HOUR), e.regression) for e in own]
        for key, own in first.changes.recorded.items()
    }
    assert changes == {
        "cut-harmful": [("cpu", 36, "restarts")],
        "cut-harmless": [("cpu", 36, "")],
        "cut-then-lost": [("cpu", 36, "")],
        "cut-lost-then-crashed": [("cpu", 24, "restarts")],
        "cut-in-place": [("cpu", 24, "restarts")],
        "oom-at-less": [("memory", 24, "")],
    }
    assert (second.changes.recorded, held(second)) == (first.changes.recorded, HELD)


async def test_a_container_that_both_kubelet_endpoints_tell_of_counts_once(world, prometheus):
    _, _, state = await read(world, Through(prometheus).client)
    [record] = state.history.records[state.history.find([("shop", "Deployment", "both-endpoints", "app")])]
    assert (record["replicas"].max(), record["cpu_totals"].max()) == pytest.approx((1, 0.5), rel=0.01)


async def test_evidence_is_the_same_in_short_spans(world, prometheus):
    def refuse(query):
        first, last = int(query.get("start", 0)), int(query.get("end", 0))
        if last - first > (5 * HOUR if query.get("step") == "300" and last > NOW - SEEN else 2 * DAY):
            raise StatusError(422, "query processing would load too many samples")

    assert held((await read(world, Through(prometheus, refuse).client))[0]) == HELD


@pytest.mark.parametrize("mark", ["changes(", '"POD"}[3600s])'], ids=["endings", "old peaks"])
async def test_a_partial_answer_allows_no_cut_until_it_is_read_again(world, prometheus, mark):
    """Usage was read in full before, so only the evidence is in doubt."""
    asked = []

    def warn(answer):
        if mark in asked[-1] and "pressure" not in asked[-1]:
            answer["warnings"] = ["one store did not answer"]

    *_, state = await read(world, Through(prometheus).client)
    through = Through(prometheus, lambda query: asked.append(query["query"]), warn)
    partial, backfill, _ = await read(world, through.client, state=state)
    assert all(each.advice("cpu").request >= 1 for each in partial.containers())
    assert all(each.advice("memory").request >= 2 * GI for each in partial.containers())
    through.after = None
    assert held((await read(world, None, backfill, state))[0]) == HELD
    assert max(map(len, asked)) < 5000  # with its escapes, within the 8 kB that proxies allow a URL


async def test_the_daemon_reads_on_from_where_it_was(world, prometheus):
    backfill, state = Backfill(Through(prometheus).client), new_state()
    async for block in backfill.blocks(snapshot(*world.objects, time=NOW - 26 * HOUR)):
        engine.learn(state, block, NOW - 26 * HOUR)
    later = held((await read(world, None, backfill, state))[0])
    assert [later[name] for name in ("child", "evicted", "waits-memory")] == [
        HELD[name] for name in ("child", "evicted", "waits-memory")
    ]


async def test_a_report_names_what_a_plain_prometheus_lacks(tmp_path):
    w = World()
    running, _ = w.workload("web")
    for name in ("container_oom_events_total", "container_pressure_cpu_waiting_seconds_total"):
        w.put(name, running, SEEN, 0, 0)  # false zeros
    with w.past.prometheus(tmp_path) as server:
        assessment, _, _ = await read(w, Through(server).client)
    assert assessment.snapshot.gaps == (
        f"{LACKS}: past requests, restarts, OOM kills, evictions, killed child processes, "
        f"pressure, usage from over 3 days ago. {REMEDY}",
    )


async def test_a_prometheus_of_an_hour_has_the_requests_that_it_was_given(tmp_path):
    w = World()
    w.amounts(w.workload("web", since=HOUR)[0], HOUR, 0)
    with w.past.prometheus(tmp_path) as server:
        assessment, _, _ = await read(w, Through(server).client)
    [lacking] = assessment.snapshot.gaps
    assert ("past requests" in lacking, "usage from over 1 day ago" in lacking) == (False, True)

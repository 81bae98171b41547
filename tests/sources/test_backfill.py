"""The backfill against canned answers. The lab runs its queries on a real Prometheus."""

import json
import re

import numpy as np
import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.history.layout import PARTIAL_BIT, SLOT_BITS
from fitgauge.model.snapshot import SourceStatus
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.sources.cluster.settings import PrometheusSettings
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.client import Prometheus, Series
from fitgauge.sources.prometheus.lineage import Lineage, read_lineage
from fitgauge.sources.prometheus.naming import namings
from fitgauge.sources.prometheus.rows import TAG
from tests.builders import GI, MI, NOW, assess, new_state, node, pod, pod_usage, snapshot

HOUR, DAY = 3600, 86400
LONG = "payments-platform-invoice-reconciliation-scheduler-of-the-eastern-region"
GROUPED = {"workloads": {"groupByLabels": ["ci/pipelineName"]}}


class Server:
    """A life is a pod, its first and last second before NOW, its cores and its bytes."""

    uses_gzip = False

    def __init__(self, *lives, **extra):
        self.lives, self.extra = lives, extra
        prometheus = Prometheus(PrometheusSettings(EndpointSettings("--prometheus", "http://127.0.0.1:1"), ""), self)
        self.backfill = Backfill(prometheus)

    async def get(self, path, query, seconds):
        result = []
        if path.endswith("range") and "cfs" not in query["query"]:
            for term in query["query"].split(" or "):
                result += self.series(term, range(int(query["start"]), int(query["end"]) + 1, int(query["step"])))
        return json.dumps({"status": "success", "data": {"result": result}} | self.extra).encode()

    def series(self, term, times):
        if "cpu_usage" not in term and "working_set" not in term:
            return
        offset = int(found[1]) if (found := re.search(r"offset (\d+)s", term)) else 0
        for name, first, last, cores, memory in self.lives:
            values = []
            for at in times:
                if (alive := min(at - offset, NOW - last) - max(at - offset - times.step, NOW - first)) > 0:
                    cpu = cores if "deriv" in term else cores * alive / times.step
                    values.append([at, str(memory if "memory" in term else cpu)])
            if values:
                yield {"metric": {"pod": name, "container": "app", TAG: str(offset)}, "values": values}

    async def close(self):
        pass

    async def fill(self, *objects, state=None, again=False):
        state, view = state or new_state(), snapshot(node(), *(objects or [pod()]))
        async for block in (self.backfill.blocks_again if again else self.backfill.blocks)(view):
            engine.learn(state, block, NOW)
        return state


def hours_with(state, bits):
    return np.count_nonzero(state.history.records["marks"] & bits, axis=1).tolist()


def peak(state, series="cpu_peaks"):
    return state.history.records[series].max(initial=0)


@pytest.mark.parametrize("length", range(44, 64))
@pytest.mark.parametrize(
    ("kind", "middle", "index"),
    [
        ("Deployment", "-7c9d8b5f44", ""),
        ("DaemonSet", "", ""),
        ("CronJob", "-29472160", ""),
        ("CronJob", "-29472160", "-12"),
        ("Job", "", "-3"),
    ],
)
def test_a_name_that_was_cut_anywhere_finds_its_workload(length, kind, middle, index):
    name = LONG.replace("-", "a")[:length]
    [naming] = namings(snapshot(pod(owner=(kind, name)), pod("other", owner=(kind, f"a{name}"))))
    gone = f"{name}{middle}"[: 57 - len(index)] + f"{index}-" if index else f"{name}{middle}-"[:58]
    assert naming.workload_of(f"{gone}x7k2p", {}) == ("shop", kind, name)


async def test_a_pod_of_two_possible_workloads_makes_both_partial():
    pods = [pod(name, owner=("Deployment", f"{LONG}-{name}")) for name in "ab"]
    state = await Server((f"{LONG[:58]}x7k2p", 5 * HOUR, 2 * HOUR, 1, GI)).fill(*pods)
    assert (hours_with(state, PARTIAL_BIT), peak(state)) == ([3, 3], 0)


def test_labels_name_the_group_and_without_them_a_like_name_is_a_doubt():
    running = pod("run-17-bcdfg", owner=("Job", "run-17"), labels={"ci/pipelineName": "etl"})
    [naming] = namings(snapshot(running, config=GROUPED))
    owner = Series({"pod": "run-9-x7k2p", "owner_kind": "Job", "owner_name": "run-9"})
    for subject in ({"pod": "run-9-x7k2p"}, {"job_name": "run-9"}):
        for group in ("etl", "other"):
            result = [owner, Series(subject | {"label_ci_pipeline_name": group})]
            lineage = read_lineage("shop", result, ["ci/pipelineName"])
            assert naming.match("run-9-x7k2p", lineage).workload == ("shop", "Job", group)
    assert naming.match("run-9-x7k2p", Lineage()) == (None, {("shop", "Job", "etl")})
    assert naming.match("backup-9-x7k2p", Lineage()) == (None, set())


@pytest.mark.parametrize(
    ("lives", "level", "total"),
    [
        ([(2990, 2900, 1)], 1, 1),
        ([(2990, 2900, 1), (2990, 2900, 1)], 1, 2),
        ([(DAY, 0, 0.5), (2730, 2700, 3)], 0.5, 0.8),  # a burst of 30 s beside an older replica
        ([(DAY, 2850, 1), (2850, 0, 1)], 1, 1),  # a rollout in the middle of a slot
    ],
)
async def test_short_lives_give_what_watching_gives(lives, level, total):
    named = [(f"web-5d4b9c7f6-bcdf{number}", *life, GI) for number, life in enumerate(lives)]
    filled, watched = await Server(*named).fill(), new_state()
    for ago in range(3000, 2660, -10):
        running = [(name, cores) for name, first, last, cores, _ in named if first >= ago > last]
        usage = [pod_usage(name, time=NOW - ago, app=(str(cores), "1Gi")) for name, cores in running]
        assess(*(pod(name) for name, _ in running), *usage, time=NOW - ago, state=watched)
    assert (peak(filled), peak(filled, "cpu_totals")) == pytest.approx((level, total))
    assert peak(watched, "cpu_totals") == pytest.approx(total)


@pytest.mark.parametrize("extra", [{"warnings": ["store is down"]}, {"isPartial": True}])
async def test_a_partial_answer_only_raises_peaks_until_a_whole_one_comes(extra):
    server = Server(("web-1", DAY, 0, 2, GI), **extra)
    state = await server.fill()
    assert (hours_with(state, PARTIAL_BIT), hours_with(state, SLOT_BITS), peak(state)) == ([14 * 24], [0], 2)
    server.extra = {"infos": ["a hint"], "warnings": ["PromQL info: metric might not be a counter"]}
    await server.fill(state=state, again=True)
    assert (hours_with(state, PARTIAL_BIT), hours_with(state, SLOT_BITS)) == ([0], [24])
    assert not server.backfill.has_partial_hours
    await Server(("web-1", DAY, 0, 2, GI), **extra).fill(state=state)
    assert hours_with(state, PARTIAL_BIT) == [0]


def test_a_partial_live_answer_counts_no_slot_and_a_watched_slot_clears_it():
    state = new_state()

    def watch(times, partial):
        for time in times:
            view = snapshot(pod(), pod_usage(time=time, app=("1", "1Gi")), time=time)
            engine.step(state, replace(view, sources=[SourceStatus("prometheus", True, partial=partial)]))
        return hours_with(state, PARTIAL_BIT), hours_with(state, SLOT_BITS), peak(state)

    assert watch([NOW, NOW + 300], partial=True) == ([1], [0], 1)
    assert watch([NOW + 600, NOW + 900], partial=False) == ([0], [1], 1)


@pytest.mark.parametrize(
    ("runtime", "cores", "memory", "counts"),
    [
        (None, 0, 0, False),
        ("kata", 0, MI, False),
        ("kata", 1, MI, True),
        (None, 0, MI, True),
        (None, 5, 17 * GI, False),
    ],
)
async def test_a_sandboxs_zeros_and_impossible_samples_are_unknown(runtime, cores, memory, counts):
    running = pod(spec={"runtimeClassName": runtime})
    filled = await Server(("web-1", HOUR, 0, cores, memory)).fill(running)
    assert (hours_with(filled, SLOT_BITS), peak(filled, "memory_peaks") > 0) == ([int(counts)], counts)
    assert assess(node(), running, pod_usage(app=(str(cores), str(memory)))).has_usage == counts

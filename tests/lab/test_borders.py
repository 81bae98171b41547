"""Evidence across a border of what is read: midnight, the cache's end, or the pods that `explain` asks for."""

import json

import pytest

from tests.builders import MI, container, pod
from tests.lab.test_cache import Commands, by_workload
from tests.lab.test_evidence import DAY, HOUR, PROBE, REASON, RESTARTS, World

pytestmark = pytest.mark.lab
MIDNIGHT = 12 * HOUR  # ago
EARLIER = 6 * HOUR  # a command then keeps all but its last hour
OVER_THE_KILL = 3687 * MI  # 20% over 3Gi


@pytest.fixture(scope="module")
def world():
    w = World()
    w.amounts(w.workload("twin", 15 * DAY)[0], 15 * DAY, 0)

    for name, at in {"gap-at-midnight": DAY + MIDNIGHT, "gap-at-the-caches-end": EARLIER + HOUR}.items():
        running, gone = w.workload(name, 2 * HOUR)
        w.amounts(running, 2 * HOUR, 0)
        w.life(gone, 10 * DAY, 2 * HOUR)
        for first, last, restarts in ((10 * DAY, at + 600, 0), (at - 600, 2 * HOUR, 1)):
            w.amounts(gone, first, last)
            w.put(RESTARTS, gone, first, last, restarts)
        w.put(REASON, gone, at - 600, 2 * HOUR, 1, reason="OOMKilled")

    # Raised to 2 and cut again within one day, which only the restarts give a reason to look at.
    for name, (raised, cut, restarts) in {
        "harm-the-next-day": (2 * DAY + 10 * HOUR, 2 * DAY - 10 * HOUR, (30, 20, 15)),
        "harm-after-the-caches-end": (DAY + 11 * HOUR, DAY + 9 * HOUR, (4, 3, 2)),
    }.items():
        running, _ = w.workload(name, 10 * DAY)
        w.amounts(running, 10 * DAY, 0, cpu=lambda ago, a=raised, b=cut: 2 if a > ago >= b else 1)
        w.put(RESTARTS, running, 10 * DAY, 0, lambda ago, own=restarts: sum(ago < each * HOUR for each in own))

    w.objects.append(pod("backup-29000000-bcdfg", [container(cpu=1, memory="2Gi")], owner=("CronJob", "backup")))
    for ago in range(10 * DAY + 2 * HOUR, 0, -DAY):
        w.life(f"backup-{29_000_000 + ago}-bcdfg", ago, ago - HOUR)
    run = "by-hand-x7k2p", 2 * DAY, 2 * DAY - HOUR
    w.life(*run, memory=2800 * MI)
    w.put("kube_pod_owner", *run, 1, owner_kind="Job", owner_name="by-hand", container="")
    w.put(
        "kube_job_owner", "", *run[1:], 1, job_name="by-hand", owner_kind="CronJob", owner_name="backup", container=""
    )

    # Each was scaled up from zero, so only other workloads show that Prometheus was there before.
    run = 2 * DAY - 100, 2 * DAY - 2 * HOUR
    running, gone = w.workload("killed-at-once", DAY)
    w.amounts(running, DAY, 0)
    w.life(gone, *run)
    w.amounts(gone, *run)
    w.put(RESTARTS, gone, *run, lambda ago: int(ago < run[0]))
    w.put(REASON, gone, run[0] - 100, run[1], 1, reason="OOMKilled")
    w.life(w.workload("heavy-start", DAY, spec=PROBE)[1], *run, at_first=60)

    # The second latest start, which leaves the window between two commands.
    gone = w.workload("old-start", DAY, spec=PROBE)[1]
    w.life(gone, 14 * DAY + 2 * HOUR - 100, 13 * DAY, at_first=60)
    return w


@pytest.fixture(scope="module")
def prometheus(world, tmp_path_factory):
    with world.past.prometheus(tmp_path_factory.mktemp("borders")) as server:
        yield server


@pytest.fixture
def commands(world, prometheus, tmp_path):
    commands = Commands(world, prometheus, tmp_path)
    yield commands
    commands.proxy.stop()


@pytest.mark.parametrize("earlier", [(), (EARLIER,), (EARLIER, 3 * HOUR, HOUR)], ids=["first", "second", "fourth"])
def test_kills_starts_and_harmful_cuts_count_wherever_the_borders_fall(commands, earlier):
    for ago in earlier:
        commands.run("report", ago=ago)
    report = json.loads(commands.run("report", "--format=json"))
    memory, cpu = (by_workload(report, each) for each in ("memory_recommended_bytes", "cpu_recommended_cores"))
    assert (memory["gap-at-midnight"], memory["gap-at-the-caches-end"]) == (OVER_THE_KILL, OVER_THE_KILL)
    assert (cpu["harm-the-next-day"], cpu["harm-after-the-caches-end"]) == (2, 2)
    assert cpu["old-start"] == 0.5  # 50 s more than its steady use, in the 100 s that the probes allow


def test_only_the_days_before_a_new_incident_are_read_again_and_only_once(commands):
    commands.run("report", ago=EARLIER)
    assert commands.share_read() < 0.75  # four of ten days; the older have no slots of memory
    assert commands.share_read() < 0.1


@pytest.mark.parametrize(
    ("name", "said"),
    [("backup", "is 2.73Gi"), ("killed-at-once", "killed at 3Gi"), ("heavy-start", "a start took 50 s of CPU")],
)
def test_explain_alone_knows_what_a_report_does(commands, name, said):
    assert said in " ".join(commands.run("explain", f"shop/{name}").split())

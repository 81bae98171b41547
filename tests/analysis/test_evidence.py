"""Needs that usage does not show, as the pods and the kubelets tell of them, and what the rules make of them."""

import pytest

from fitgauge import engine
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.rows import decode_row, joined
from fitgauge.history.signs import Sign
from fitgauge.report.explain import what_was_seen
from tests.builders import (
    GI,
    MI,
    NOW,
    assess,
    container,
    limit_range,
    manifest,
    new_state,
    node,
    pod,
    pod_usage,
    stamp,
    status,
    with_history,
)
from tests.sources.test_pressure import psi, summary

HOUR, DAY = 3600, 86400  # NOW is 08:00 on 15 January
KEY = ("shop", "Deployment", "web", "app")
APP = container(cpu=1, memory="2Gi", memory_limit="3Gi")
PROBED = APP | {
    "livenessProbe": {"initialDelaySeconds": 90}
}  # its third try comes at 110 s, which the margin of 10% makes up for
LOWER = {"advice": {"lowerLimits": True}}


def quiet(*signs, until=NOW, state=None, config=None):
    state = with_history(0.1, 400 * MI, days=9, until=until, state=state, config=config)
    engine.learn(state, PastUsage([], until, signs=[Sign(KEY, *each) for each in signs]), until)
    return state


def record(*objects, state, time=NOW):
    [found] = assess(*objects, state=state, time=time).containers()
    return found


def web(own=APP, name="web-1", **more):
    return pod(name, [own], statuses=[status(**more)])


def ended(code, reason="Error", ago=DAY):
    return {"terminated": {"reason": reason, "exitCode": code, "finishedAt": stamp(NOW - ago)}}


def evicted(message):
    return pod("web-2", [APP], phase="Failed", created=NOW - DAY, status={"reason": "Evicted", "message": message})


def stopped(**more):
    return pod("web-2", [APP], statuses=[{"name": "app", "state": ended(137)}], **more)


@pytest.mark.parametrize(
    ("other", "seen"),
    [
        (web(name="web-2", restarts=1, lastState=ended(137)), "ended with exit code 137 on 14 Jan"),
        (stopped(phase="Failed"), "ended with exit code 137 on 14 Jan"),
        (
            evicted("The node was low on resource: memory. Container app was using 5242880Ki, request is 2Gi."),
            "evicted using 5Gi on 14 Jan",
        ),
        (evicted(""), "evicted on 14 Jan"),
        (web(name="web-2", restarts=1, lastState=ended(137, ago=15 * DAY)), None),
        (web(name="web-2", restarts=1, lastState=ended(143)), None),
        (web(name="web-2", restarts=1, lastState=ended(137, "ContainerStatusUnknown")), None),
        (stopped(metadata={"deletionTimestamp": stamp(NOW)}), None),
        (stopped(phase="Failed", status={"reason": "DeadlineExceeded"}), None),
        (evicted("The node was low on resource: ephemeral-storage. Container app was using 9Gi, request is 0."), None),
        (evicted('Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". '), None),
        (evicted("Pod was rejected: The node had condition: [DiskPressure]. "), None),
    ],
)
def test_a_kill_that_may_be_for_memory_holds_it_and_raises_nothing(other, seen):
    found = record(web(), other, state=quiet(config=LOWER))
    memory = found.advice("memory")
    assert next(iter(what_was_seen(found).values()), None) == seen
    assert (memory.request, memory.limit) == (2 * GI, 3 * GI) if seen else memory.limit < GI
    assert found.advice("cpu").request < 0.2


def test_a_native_sidecar_that_is_stopped_with_its_failed_pod_was_not_killed():
    def sidecar(name, phase, **more):
        return pod(name, [container("job")], init=[APP | {"restartPolicy": "Always"}], phase=phase, **more)

    def cautions(**last):
        failed = sidecar("web-2", "Failed", statuses=[{"name": "app", "state": ended(137)} | last])
        found = assess(sidecar("web-1", "Running"), failed, state=quiet()).containers()
        return next(each for each in found if each.key.container == "app").advice("memory").cautions

    assert "Killed" not in cautions()
    assert "Killed" in cautions(lastState=ended(137, ago=2 * DAY))


@pytest.mark.parametrize(
    ("sign", "resource", "held", "days"),
    [
        (("evicted", NOW), "memory", 2 * GI, 14),
        (("child_killed", NOW), "memory", 2 * GI, 14),
        (("memory_waiting", NOW, 0.2), "memory", 2 * GI, 14),
        (("oom_killed", NOW, 5 * GI), "memory", 6 * GI, 14),
        (("old_memory", NOW - 20 * DAY, GI), "memory", GI, 15),
        (("old_cpu", NOW - 20 * DAY, 1), "cpu", 0.55, 15),
    ],
)
def test_a_sign_outlasts_a_restart_and_ends_with_its_time(sign, resource, held, days):
    def advised(after_days):
        now, state = NOW + int(after_days * DAY), new_state()
        state.history.load_row(KEY, quiet(sign).history.dump_row(KEY))
        state.history.records["seen_at"] = now
        return record(web(), state=quiet(until=now, state=state), time=now).advice(resource).request

    assert advised(days - 0.125) == pytest.approx(held, rel=0.002)
    assert advised(days + 1) < held / 2


def test_the_kill_at_the_highest_limit_counts_whatever_the_order():
    kills = [("oom_killed", NOW - days * DAY, gib * GI) for days, gib in ((1, 1), (5, 5), (9, 2))]
    for signs in (kills, kills[::-1], kills * 2):
        assert what_was_seen(record(web(), state=quiet(*signs))) == {"OomKilled": "OOM-killed at 5Gi on 10 Jan"}
    older, newer = (decode_row(quiet(each).history.dump_row(KEY)) for each in kills[:2])
    assert joined(older, newer)["oom_killed_amount"] == 5 * GI


@pytest.mark.parametrize(("old_gib", "limit_gib"), [(1, 2), (2, 3), (9, 3)])
def test_a_limit_stays_twice_an_earlier_peak_and_is_not_raised_for_it(old_gib, limit_gib):
    memory = record(web(), state=quiet(("old_memory", NOW - 20 * DAY, old_gib * GI), config=LOWER)).advice("memory")
    assert (memory.request / GI, memory.limit / GI) == pytest.approx((min(old_gib, 2), limit_gib), rel=0.002)


@pytest.mark.parametrize(("days", "is_lowered"), [(8, True), (10, False)])
def test_a_limit_falls_only_if_a_start_is_in_the_history(days, is_lowered):
    memory = record(web(started=NOW - days * DAY), state=quiet(config=LOWER)).advice("memory")
    assert (memory.limit < GI, "StartUnseen" in memory.cautions) == (is_lowered, not is_lowered)


@pytest.mark.parametrize(
    ("probes", "cores"),
    [
        ({"livenessProbe": {"initialDelaySeconds": 90}}, 0.6),
        ({"livenessProbe": {}}, 1),  # 3.3 would be a raise
        ({"livenessProbe": {}, "startupProbe": {"periodSeconds": 5, "failureThreshold": 45}}, 0.3),
        ({"readinessProbe": {}}, None),
    ],
)
def test_a_start_gets_the_cpu_to_finish_in_the_time_of_its_probes_however_old(probes, cores):
    cpu = record(web(APP | probes), state=quiet(("start", NOW - 30 * DAY, 60))).advice("cpu")
    assert cpu.request == cores if cores else cpu.request < 0.2


def test_a_lighter_start_takes_the_place_of_a_heavy_one_only_after_14_days():
    def advised(days_ago):
        return record(web(PROBED), state=quiet(("start", NOW, 30), ("start", NOW - days_ago * DAY, 60))).advice("cpu")

    assert (advised(13).request, advised(15).request) == (0.6, 0.3)


@pytest.mark.parametrize(("first_seen", "cores"), [(30, 0.6), (200, None)])
def test_the_daemon_measures_a_start_that_it_sees_from_the_beginning(first_seen, cores):
    state = quiet()
    for age in range(first_seen, 1700, 30):  # 1 core over the steady level, for 60 s
        sample = pod_usage(time=NOW + age, app=("1100m" if age <= 60 else "100m", "400Mi"))
        cpu = record(web(PROBED, started=NOW), sample, state=state, time=NOW + age).advice("cpu")
    assert cpu.request == pytest.approx(cores, abs=0.002) if cores else cpu.request < 0.2


@pytest.mark.parametrize(
    ("cpu", "memory", "minutes", "cautions"),
    [(40, 0, 125, ("WaitsForCpu",)), (40, 0, 50, ()), (8, 4, 125, ()), (0, 30, 15, ("WaitsForMemory",))],
)
def test_the_daemon_reads_waiting_from_the_kubelets_summary(cpu, memory, minutes, cautions):
    state = quiet()
    for now in range(NOW, NOW + minutes * 60, 120):
        found = record(web(), summary(psi(cpu), psi(memory), now), state=state, time=now)
    assert found.cautions == cautions


def test_a_jobs_waiting_is_a_share_of_its_run():
    state, key = new_state(), ("shop", "CronJob", "web", "app")
    with_history(0.1, 400 * MI, days=9, state=state, key=key)
    run = pod(containers=[APP], owner=key[1:3], statuses=[status(started=NOW)])
    for now in range(NOW, NOW + 300, 60):
        found = record(run, summary(psi(0), psi(20), now), state=state, time=now)
    assert found.cautions == ("WaitsForMemory",)


def throttled(*others, limit=0.333, share=0.7, memory_limit=None, started=NOW - 9 * DAY, state=None):
    """What a patch sets its CPU request and limit to."""
    state = state or with_history(0.3, 400 * MI, days=9, throttled_ratio=share)
    own = container(cpu=limit if memory_limit else 0.1, cpu_limit=limit, memory="1Gi", memory_limit=memory_limit)
    step = next_step(record(web(own, started=started), *others, state=state), Brakes())
    return step.requests.get("cpu"), step.limits.get("cpu")


def cpu_quota(left):
    return manifest("v1", "ResourceQuota", "q", status={"hard": {"limits.cpu": 5 + left}, "used": {"limits.cpu": 5}})


@pytest.mark.parametrize(
    ("others", "given", "limit"),
    [
        ([], {}, 0.666),
        ([], {"share": 0.2}, None),
        ([], {"share": lambda seconds: 0.7 * (seconds > -HOUR)}, None),
        ([], {"memory_limit": "1Gi"}, None),  # Guaranteed
        ([], {"started": NOW - 60}, None),  # the throttling was of earlier pods
        ([], {"started": NOW - 5 * DAY}, None),  # nothing tells that its limit was not raised then
        ([limit_range(max={"cpu": "500m"})], {}, 0.5),
        ([limit_range("Pod", max={"cpu": "500m"})], {}, None),
        ([node(cpu="600m")], {}, 0.6),
        ([cpu_quota(0.666)], {}, 0.666),  # with the surge pod of its rollout
        ([cpu_quota(0.6)], {}, None),
        ([web(container(cpu=0.1, cpu_limit=0.2, memory="1Gi"), "web-0", started=NOW - 9 * DAY)], {}, None),
    ],
)
def test_lasting_throttling_doubles_a_cpu_limit_where_there_is_room(others, given, limit):
    others = [each | {"metadata": each["metadata"] | {"creationTimestamp": stamp(0)}} for each in others]
    request, advised = throttled(*others, **given)
    assert advised == limit
    assert 0.3 < request <= 0.34  # it rises all the same, to the old limit or the next round number


@pytest.mark.parametrize(("days", "limit"), [(13, None), (15, 0.8)])
def test_a_cpu_limit_rises_once_in_14_days(days, limit):
    state, then = new_state(), NOW - days * DAY
    for seconds, cores in enumerate((0.2, 0.4, 0.4, 0.4)):
        assess(web(container(cpu=0.1, cpu_limit=cores, memory="1Gi")), state=state, time=then + seconds)
    state.ledger.entries[KEY].seen_at = NOW
    with_history(0.3, 400 * MI, days=9, throttled_ratio=0.7, state=state)
    assert throttled(limit=0.4, state=state, started=NOW - 5 * DAY)[1] == limit

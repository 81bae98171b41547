"""What is written for the advice: the dead band, round numbers, and a large idle request.

With 14 days of steady usage, memory is advised at the peak x 1.0714, and CPU at about 1.115 times its level.
"""

import numpy as np
import pytest

from fitgauge import engine
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.resources import CPU, MEMORY
from tests.analysis.test_advice_properties import autoscaler
from tests.analysis.test_surroundings import Rollout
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
    status,
    with_history,
)

DAY = 86400
LOWER = {"lowerLimits": True}


def records(*objects, cpu=0.2, memory=1000, rule=None, **history):
    config = {"advice": {"rules": [rule or {}]}}
    state = new_state(config)
    for key in assess(*objects).advice.keys:
        with_history(cpu, memory * MI, days=14, state=state, key=key, **history)
    return list(assess(*objects, state=state, config=config).containers())


def written(record, brakes=None):
    step = next_step(record, brakes or Brakes())
    amounts = step.applied_to(record.container.in_force)
    return amounts.cpu_request, amounts.memory_request / MI, amounts.memory_limit and amounts.memory_limit / MI


def memory_for(request, limit=None, *around, env=(), killed=False, **usage):
    box = container(cpu="250m", memory=request and f"{request}Mi", memory_limit=limit and f"{limit}Mi", env=list(env))
    web = pod(containers=[box], statuses=[status(oom_at=NOW - 60 if killed else None)])
    return written(records(web, *around, **usage)[0])[1:]


def quota(**hard):
    """Each is (hard, used) in Mi."""
    amounts = [{key.replace("_", "."): f"{pair[at]}Mi" for key, pair in hard.items()} for at in (0, 1)]
    return manifest("v1", "ResourceQuota", "team", status={"hard": amounts[0], "used": amounts[1]})


@pytest.mark.parametrize(
    ("resource", "exact", "rounded"),
    [
        *(
            (CPU, *pair)
            for pair in [(0.01, 0.01), (0.099, 0.099), (0.101, 0.11), (0.73, 0.73), (0.991, 1), (1.01, 1.1)]
        ),
        (CPU, 12.001, 13),
        *((MEMORY, a * MI, b * MI) for a, b in [(49, 49), (121, 128), (129, 130), (1001, 1024), (1139, 1152)]),
        *((MEMORY, a * MI, b * MI) for a, b in [(1153, 1200), (2048, 2048), (16385, 16448), (16999, 17000)]),
    ],
)
def test_round_numbers(resource, exact, rounded):
    assert resource.round_number(exact) == rounded == resource.round_number(rounded)


@pytest.mark.parametrize(
    ("now", "peak", "after"),
    [
        (4096, 1000, 1088),
        (1340, 1000, 1088),  # 1072 is 80% of it
        (1339, 1000, 1339),
        (1002, 1000, 1002),  # only the margin has shrunk
        (999, 1000, 1088),
        (None, 1000, 1088),
        (0, 1000, 1088),
        (75, 40, 43),  # frees 32Mi
        (74, 40, 74),
    ],
)
def test_the_dead_band_of_memory(now, peak, after):
    assert memory_for(now, memory=peak) == (after, None)


@pytest.mark.parametrize(
    ("now", "used", "moves"),
    [(0.035, 0.001, True), (0.034, 0.001, False), (0.005, 0.001, False), (1, 0.7, True), (1, 0.74, False),
     (1, 0.93, False), (1, 1.01, True)],
)  # fmt: skip
def test_the_dead_band_of_cpu(now, used, moves):
    [record] = records(pod(containers=[container(cpu=now)]), cpu=used)
    assert record.advice("cpu").request != now
    assert (written(record)[0] != now) == moves


def test_a_request_over_the_peak_is_raised_for_a_floor_a_heap_or_after_harm():
    assert memory_for(1010, rule={"minMemory": "1020Mi"}) == (1088, None)
    assert memory_for(1010, rule={"minMemory": "1005Mi"}) == (1010, None)
    assert memory_for(1010, env=[{"name": "JAVA_TOOL_OPTIONS", "value": "-Xms1024m"}]) == (1088, None)
    assert memory_for(1010, killed=True) == (1088, None)


@pytest.mark.parametrize(("now", "after"), [(1.3, 1.4), (1.35, 1.35)])
def test_an_hpa_at_its_maximum_gets_a_raise_of_over_five_percent(now, after):
    [record] = records(pod(containers=[container(cpu=now)]), autoscaler("cpu", 80, 2), cpu=1)
    assert (record.advice("cpu").request, written(record)[0]) == (1.394, after)  # 1.115 / 0.8


def test_a_limit_makes_room_only_for_a_request_that_is_written():
    java = [{"name": "JAVA_TOOL_OPTIONS", "value": "-Xmx512m"}]
    config = {"advice": {"profile": "conservative"}}
    web = pod(containers=[container(memory="1200Mi", memory_limit="1200Mi", env=java)])
    [record] = assess(web, state=with_history(0.2, 1000 * MI, config=config), config=config).containers()
    assert record.advice("memory").limit > record.advice("memory").request > 1200 * MI
    assert written(record)[1:] == (1200, 1200)


@pytest.mark.parametrize(("limit", "after"), [(4096, 2048), (2400, 2400)])
def test_a_limit_has_a_band_too(limit, after):
    assert memory_for(1100, limit, rule=LOWER) == (1100, after)


@pytest.mark.parametrize(("now", "after"), [("4Gi", 2048), ("2400Mi", 2400)])
def test_a_guaranteed_pod_stays_so(now, after):
    own = pod(containers=[container("app", 2, now, 2, now)], statuses=[status()])
    assert written(records(own, rule=LOWER)[0]) == (2, after, after)


@pytest.mark.parametrize(
    ("limit", "around", "rule"),
    [
        (1080, [], None),
        (None, [], {"maxMemory": "1080Mi"}),
        (None, [limit_range(max={"memory": "1080Mi"})], None),
        (None, [limit_range("Pod", max={"memory": "1080Mi"})], None),
        (None, [quota(requests_memory=(1580, 500))], None),  # the last old pod counts too
        (None, [node(memory="1140Mi")], None),  # less 5% of headroom
    ],
)
def test_rounding_crosses_no_ceiling(limit, around, rule):
    assert memory_for(500, limit, *around, rule=rule) == (1072, limit)


def test_rounding_makes_no_pod_guaranteed():
    [record] = records(pod(containers=[container("app", "250m", "500Mi", "250m", "1Gi")]), memory=940)
    assert written(record) == (0.25, 1008, 1024)


def test_rounding_takes_no_room_that_anothers_raise_was_granted():
    pods = [pod(name, [container(memory="500Mi")], owner=("StatefulSet", name)) for name in "ab"]
    for hard, after in ((2 * 1088, [1088, 1088]), (1088 + 1072, [1072, 1072]), (2 * 1072, [1072, 1072])):
        assert [written(each)[1] for each in records(*pods, quota(requests_memory=(hard, 1000)))] == after


def test_rounding_keeps_an_hpas_threshold_under_the_limit():
    web = pod(containers=[container(cpu="250m", cpu_limit=1)])
    [record] = records(web, autoscaler("cpu", 300, 2), cpu=0.95)
    assert written(record)[0] == 0.303  # 1 / (3 x 1.1)


def test_a_limit_ranges_ratio_holds_whatever_is_rounded_or_left():
    ratio = limit_range(maxLimitRequestRatio={"memory": 2})
    assert memory_for(4096, 4096, ratio, rule=LOWER) == (1088, 2048)
    # The limit's own cut is in the band, and the request's needs it.
    request, limit = memory_for(2400, 2400, ratio, rule=LOWER)
    assert (request, limit) == (1072, pytest.approx(2001, abs=1))


def test_no_raise_counts_on_a_cut_to_fit_the_pods_limit_range():
    web = pod(containers=[container("a", memory="500Mi"), container("b", memory="1300Mi")])
    found = records(web, limit_range("Pod", max={"memory": "2200Mi"}))
    assert [(each.advice("memory").withheld, written(each)[1]) for each in found] == [
        ("LimitRangeForbids", 500),
        ("LimitRangeForbids", 1300),
    ]


def test_a_rollback_is_exact():
    rollout = Rollout()
    rollout.run((2001, 4001))
    rollout.run((400, 500), oom=True)
    assert written(next(rollout.assessment.containers()))[1:] == (2001, 4001)


def test_a_template_that_is_ahead_is_kept_as_it_is():
    template = {"template": {"spec": {"containers": [container(memory="1139Mi")]}}}
    assert memory_for(1100, None, manifest("apps/v1", "Deployment", "web", spec=template)) == (1139, None)


def test_a_braked_cut_is_round_unless_that_would_undo_it():
    [record] = records(pod(containers=[container(cpu="1100m", memory="4100Mi")]))
    assert written(record, Brakes(max_cut=0.3))[:2] == (0.77, 2880)
    assert written(record, Brakes(max_cut=0.05))[:2] == (1.045, 3900)


def idle(cores=0.004, request=2, rule=None, **pod_options):
    [record] = records(pod(containers=[container(cpu=request, memory="8Gi")], **pod_options), cpu=cores, rule=rule)
    return record.confidence, written(record, Brakes("high"))[:2] == (request, 8192)


STANDBY, CUT = ("medium", True), ("high", False)


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        ({}, STANDBY),
        ({"request": 1, "cores": 0.029}, STANDBY),
        ({"cores": lambda t: np.where(t < -14 * DAY + 600, 1.5, 0.029)}, STANDBY),  # its start
        ({"request": 0.99}, CUT),
        ({"cores": 0.035}, CUT),
        ({"cores": lambda t: np.where(t % DAY < 600, 1.5, 0.004)}, CUT),
        ({"cores": lambda t: np.where(abs(t + 3 * DAY) < 1800, 1.5, 0.004)}, CUT),
        ({"rule": {"standby": False}}, CUT),
        ({"rule": {"standby": True}}, ("high", True)),
        ({"rule": {"minCpu": "500m"}}, CUT),
        ({"rule": {"match": {"workload": "web"}, "minMemory": "2Gi"}}, CUT),
        ({"annotations": {"fitgauge.io/min-cpu": "50m"}}, CUT),
        ({"rule": {"minCpu": "25m", "minMemory": "64Mi"}}, STANDBY),  # for everything, so it says nothing of this one
    ],
)
def test_a_large_idle_request_may_be_a_standby(given, verdict):
    assert idle(**given) == verdict


def test_a_standby_that_is_deployed_every_day_is_still_one():
    day = np.arange(14 * 288) // 288
    lives = np.where(day == np.arange(14)[:, None], 1.0, np.nan)
    cores = lives * np.where(np.arange(14 * 288) % 288 < 2, 1.5, 0.004)
    state = new_state()
    engine.learn(
        state, PastUsage([("shop", "Deployment", "web", "app")] * 14, NOW - 14 * DAY, 300, cores, lives * GI), NOW
    )
    [record] = assess(pod(containers=[container(cpu=2)]), state=state).containers()
    assert (record.confidence, record.cautions) == ("medium", ("NeverUnderLoad", "PossibleStandby", "PeakOverRequest"))


def test_a_standbys_limit_does_not_fall():
    web = pod(containers=[container(cpu=2, memory="8Gi", memory_limit="8Gi")])
    assert records(web, cpu=0.004, rule=LOWER)[0].advice("memory").limit == 8 * GI

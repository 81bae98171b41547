import numpy as np
import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.history.past_usage import PastUsage
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import (
    MI,
    NOW,
    budget,
    container,
    exposition_of,
    manifest,
    merged,
    new_state,
    node,
    pod,
    snapshot,
    status,
)

CPU = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 50}}}
QUEUE = {"type": "External", "external": {"target": {"value": "5"}}}
OURS = {"selector": {"matchLabels": {"app": "web"}}}


def assessed(
    cpu=0.1, memory=300 * MI, days=9, metrics=(CPU,), since=None, budgets=(), killed=False, minimum=10, **of_hpa
):
    """Ten replicas of 1 core and 1Gi. Eight of them have run only `since` then."""
    seconds = np.arange(-days * 86400, 0, 300)
    amounts = [np.ones((10, len(seconds))) * (each(seconds) if callable(each) else each) for each in (cpu, memory)]
    for each in amounts if since else ():
        each[2:, seconds < since] = np.nan
    state = new_state()
    engine.learn(
        state, PastUsage([("shop", "Deployment", "web", "app")] * 10, int(NOW + seconds[0]), 300, *amounts), NOW
    )
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": minimum, "maxReplicas": 30}
    hpa = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec | {"metrics": metrics})
    hpa = merged(hpa, of_hpa)
    options = {"labels": {"app": "web"}, "statuses": [status(oom_at=NOW - 3600 if killed else None)]}
    pods = [pod(f"web-{n}", [container(cpu=1, memory="1Gi")], **options) for n in range(10)]
    seen = snapshot(node(cpu="16"), hpa, *pods, *budgets or ())
    return engine.step(state, replace(seen, budgets=None if budgets is None else seen.budgets or []))


def an_hour_a_day(usual, busy):
    return lambda seconds: np.where(seconds % 86400 < 3600, busy, usual)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, 3),  # 1 core and a tenth, at half a core each
        ({"cpu": 0.01}, 2),
        ({"cpu": an_hour_a_day(0.01, 0.25)}, 6),
        ({"cpu": 0.45}, None),
        ({"memory": an_hour_a_day(300 * MI, 600 * MI)}, 5),  # 3000Mi follow the load, and each has 724Mi of room
        ({"memory": 1100 * MI}, None),
        ({"days": 5}, None),
        ({"since": -2 * 86400}, None),  # someone has just raised the minimum
        ({"minimum": 4}, None),  # something holds it above its minimum
        ({"metrics": (CPU, QUEUE)}, None),
        ({"killed": True}, None),
        ({"metadata": {"annotations": {"autoscaling.keda.sh/paused-scale-out": "true"}}}, None),
        # It sheds a replica only under 55% of its target, which is 0.275 cores each, and 1 / 0.275 is 3.6.
        ({"spec": {"behavior": {"scaleDown": {"tolerance": "450m"}}}}, 4),
        ({"spec": {"behavior": {"scaleDown": {"tolerance": 1}}}}, None),
        ({"spec": {"behavior": {"scaleUp": {"tolerance": "450m"}}}}, 3),
        ({"budgets": [budget(minAvailable=5, **OURS)]}, 6),
        ({"budgets": [budget(minAvailable="80%", **OURS)]}, 5),
        ({"budgets": [budget(minAvailable=9, **OURS)]}, None),
        ({"budgets": [budget(minAvailable="100%", **OURS)]}, None),
        ({"budgets": [budget(maxUnavailable=1, **OURS)]}, 3),
        ({"budgets": None}, None),
    ],
)
def test_a_lower_minimum(given, expected):
    advised = exposition_of(assessed(**given)).by("workload", "workload_min_replicas_recommended")
    assert advised == ({"web": expected} if expected else {})


def test_it_is_an_alternative_that_adds_nothing_to_what_is_freed():
    [row] = build_report(assessed(), Filters()).table("workloads").records()
    assert row["min_replicas_recommended"] == 3
    assert "from 10 to 3; never do both" in row["notes"]
    assert row["cpu_reclaimable_cores"] == pytest.approx(10 * (1 - row["cpu_recommended_cores"]))

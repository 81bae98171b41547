"""Pods whose names never come again, each with usage, so that history and the ledger see them."""

import pytest

from tests.builders import NOW, assess, container, exposition_of, new_state, node, pod, pod_usage

WAVE, CAP = 1000, 600


def cluster(time, numbers=()):
    pods = [pod(containers=[container(cpu=1)]), *(pod(f"run-{n}", [container(cpu="1m")], owner=None) for n in numbers)]
    return [node(), *pods, *(pod_usage(each["metadata"]["name"], time=time, app=("2m", "1Mi")) for each in pods)]


@pytest.mark.parametrize("pods", [2000, pytest.param(100_000, marks=pytest.mark.long)])
def test_the_caps_cost_no_total_and_ended_pods_leave_nothing_behind(pods):
    state = new_state({"advice": {"maxContainers": CAP}, "workloads": {"maxExported": 10}})
    baseline = exposition_of(assess(*cluster(NOW), state=state))
    for wave, first in enumerate(range(0, pods, WAVE), 1):
        time = NOW + 30 * wave
        busy = exposition_of(assess(*cluster(time, range(first, first + WAVE)), time=time, state=state))
        assert busy.total("workload_cpu_request_cores") == pytest.approx(1 + WAVE * 0.001)
        assert busy.total("workload_cpu_usage_cores") == pytest.approx((1 + WAVE) * 0.002)
        assert busy.value("folded_workloads") == 1 + WAVE - 10
        assert busy.value("history_containers") == CAP
        assert busy.value("history_dropped_total") == wave * 2 * (1 + WAVE - CAP)  # history, and the ledger

    after = exposition_of(assess(*cluster(time + 30), time=time + 30, state=state))
    assert len(after.samples) == len(baseline.samples)
    assert list(state.history.keys) == list(state.ledger.entries) == [("shop", "Deployment", "web", "app")]

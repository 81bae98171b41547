import numpy as np
import pytest

from fitgauge import engine
from fitgauge.history.live import Recorder, Replicas
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.statistics import Statistics
from fitgauge.history.usage import UsageHistory
from tests.builders import (
    GI,
    MI,
    NOW,
    container,
    new_state,
    node,
    node_usage,
    pod,
    pod_usage,
    scrape,
    status,
    with_history,
)

HOUR, DAY = 3600, 86400
GROWTH, LEFT = "workload_memory_growth_bytes_per_second", "workload_memory_exhaustion_seconds"


def noise(seconds, size=30):
    return np.random.default_rng(7).normal(0, size, len(seconds))


def forecast(state, now=NOW, used="1000Mi", limit="2000Mi", statuses=()):
    given = pod(containers=[container(memory_limit=limit)], statuses=statuses)
    return scrape(node(), node_usage(time=now), given, pod_usage(time=now, app=("1m", used)), time=now, state=state)


def test_a_leak_has_a_rate_a_deadline_and_a_named_replica():
    metrics = forecast(with_history(0.1, lambda s: (1000 + 200 * s / DAY + noise(s)) * MI))
    assert metrics.value(GROWTH) == pytest.approx(200 * MI / DAY, rel=0.1)
    assert metrics.value(LEFT) == pytest.approx(5 * DAY, rel=0.1)
    assert metrics.value("workload_memory_worst_replica_info", worst_pod="web-1") == 1


def test_without_a_limit_the_deadline_is_the_nodes_free_memory():
    metrics = forecast(with_history(0.1, lambda s: (1000 + 200 * s / DAY) * MI), limit=None)
    assert metrics.value(LEFT) == pytest.approx(12 * GI / (200 * MI) * DAY, rel=0.02)


def test_a_noisy_leak_that_restarts_every_three_days():
    seconds = np.arange(-11 * DAY, 0, 300)
    life, age = np.divmod(seconds + 11 * DAY, 3 * DAY)
    memory = np.where(life == np.arange(4)[:, None], (600 + 200 * age / DAY + noise(seconds, 50)) * MI, np.nan)
    state = new_state()
    engine.learn(state, PastUsage([("shop", "Deployment", "web", "app")] * 4, NOW - 11 * DAY, memory_bytes=memory), NOW)
    assert forecast(state).value(GROWTH) == pytest.approx(200 * MI / DAY, rel=0.2)


def test_a_leak_under_a_daily_cycle():
    state = with_history(0.1, lambda s: (2000 + 150 * s / DAY + 300 * np.sin(s / DAY * 2 * np.pi)) * MI, days=5)
    assert forecast(state, used="2000Mi").value(GROWTH) == pytest.approx(150 * MI / DAY, rel=0.2)


def test_after_an_oom_kill_a_few_hours_of_growth_are_enough():
    def state():
        return with_history(0.1, lambda s: (1000 + 100 * s / HOUR) * MI, days=1 / 3)

    assert forecast(state()).value(GROWTH) is None
    killed = [status(started=NOW - 8 * HOUR, oom_at=NOW - 8 * HOUR)]
    assert forecast(state(), statuses=killed).value(LEFT) == pytest.approx(10 * HOUR, rel=0.05)


QUIET = {
    "flat": lambda age: 1000 + noise(age),
    "quick-warm-up": lambda age: 1000 - 800 * np.exp(-age / (2 * HOUR)),
    "slow-warm-up": lambda age: 1000 - 800 * np.exp(-age / DAY),
    "cache-that-fills": lambda age: 200 + np.minimum(age / HOUR, 18) * 40,
    "daily-cycle": lambda age: 1000 + 400 * np.sin(age / DAY * 2 * np.pi) + noise(age),
    "sawtooth": lambda age: 600 + 600 * (age % 1200) / 1200,
    "slow-sawtooth": lambda age: 600 + 600 * (age % (7 * HOUR)) / (7 * HOUR),
    "one-step": lambda age: 600 + 600 * (age > 2 * DAY),
}


@pytest.mark.parametrize("shape", QUIET.values(), ids=QUIET)
def test_what_is_no_leak_at_any_hour_of_five_days(shape):
    memory = shape(np.arange(0, 5 * DAY, 300.0))[None] * MI
    past, state = PastUsage([("shop", "Deployment", "web", "app")], NOW, memory_bytes=memory), new_state()
    for hour in range(1, 120):
        engine.learn(state, past, NOW + hour * HOUR)
        assert forecast(state, NOW + hour * HOUR, str(int(memory[0, hour * 12]))).value(GROWTH) is None, hour


def test_in_a_large_cluster_a_leak_is_found_as_soon_as_in_a_small_one():
    """A large one looks for leaks only when an hour is new."""

    def found_after_minutes(rows):
        history, keys = UsageHistory(), [("shop", "Deployment", f"w{number}", "app") for number in range(rows)]
        statistics, recorder = Statistics(history), Recorder()
        for minutes in range(0, 48 * 60, 20):
            now = NOW + minutes * 60
            history.advance(now)
            own, same = history.claim(keys, now), np.ones(rows)
            memory = same * (2**30 + minutes * 2**20)
            recorder.record(history, now, Replicas(own, np.arange(rows), same, same, memory, same * 0))
            if (statistics.read(own, now)["memory_growth"] > 0).all():
                return minutes
        raise AssertionError("the leak was never found")

    assert found_after_minutes(300) == found_after_minutes(1)

import numpy as np
import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.history.backfill import merge
from fitgauge.history.layout import DAY, HOUR
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.statistics import Statistics
from fitgauge.history.usage import UsageHistory
from tests.builders import GI, NOW, container, exposition_of, manifest, pod, scrape, snapshot, with_history

MONDAY = 20_003 * DAY
KEY = ("shop", "Deployment", "web", "app")


def past_of(now, days, cpu=None, memory=None):
    """`cpu` and `memory` are functions of the time, which give a row for each life or a single one."""
    start = int(now - days * DAY) // 300 * 300
    minutes = np.arange(start, now // 300 * 300, 60)
    cpu, memory = (f and np.atleast_2d(f(minutes)).reshape(-1, len(minutes) // 5, 5).mean(2) for f in (cpu, memory))
    history = UsageHistory(1)
    merge(history, PastUsage([KEY] * len(memory if cpu is None else cpu), start, 300, cpu, memory), now)
    return {name: column[0] for name, column in Statistics(history).read(np.array([0]), now).items()}


@pytest.mark.parametrize(("days_a_week", "pieces", "least_days"), [(7, 1, 2), (7, 4, 2), (5, 1, 5), (5, 2, 7)])
def test_two_hours_a_day_are_covered_at_any_hour(days_a_week, pieces, least_days):
    rng = np.random.default_rng(1)
    for _ in range(100):
        phase = rng.integers(DAY)

        def cores(t, phase=phase):
            day, second = np.divmod(t - MONDAY - phase, DAY)
            busy = (day % 7 < days_a_week) & (second < pieces * 3 * HOUR) & (second % (3 * HOUR) < 2 * HOUR / pieces)
            return np.where(busy, 2, 0.05)

        past = past_of(MONDAY + rng.integers(7 * DAY), rng.uniform(least_days, 14), cores)
        assert past["cpu_least_cores"] == pytest.approx(2, rel=0.001)


def test_four_hours_once_count_for_55_percent():
    for ago in np.random.default_rng(2).integers(8 * HOUR, 14 * DAY, 50):
        past = past_of(MONDAY, 14, lambda t, at=MONDAY - ago: np.where((t >= at) & (t < at + 4 * HOUR), 2, 0.05))
        assert past["cpu_least_cores"] == pytest.approx(1.1, rel=0.001)


@pytest.mark.parametrize("one_series", [True, False])
@pytest.mark.parametrize("hours_ago", [0.5, 5.3, 20, 50])
@pytest.mark.parametrize(
    ("shape", "leaks"),
    [
        (lambda age: 500 + 200 * age / DAY, True),
        (lambda age: 1000 - 800 * np.exp(-age / DAY), False),
        (lambda age: 1000 + 400 * np.sin(age / DAY * 2 * np.pi), False),
    ],
)
def test_a_leak_stays_known_after_a_restart(shape, leaks, hours_ago, one_series):
    restart = MONDAY - hours_ago * HOUR

    def memory(t):
        lives = np.where([t < restart, t >= restart], [shape(t - restart + 3 * DAY), np.full(len(t), 300)], np.nan)
        return (np.nansum(lives, axis=0) if one_series else lives) * 2**20

    assert past_of(MONDAY, 3 + hours_ago / 24, memory=memory)["leaking"] == leaks


@pytest.mark.parametrize("days_since", [0.01, 3, 6.99])
def test_a_weekly_job_keeps_the_advice_of_its_two_runs(days_since):
    def weekly(amount):
        return lambda seconds: np.where((seconds + days_since * DAY + 600) % (7 * DAY) < 300, amount, np.nan)

    state = with_history(weekly(0.5), weekly(GI), days=14, key=("shop", "CronJob", "mail", "app"))
    job = manifest("batch/v1", "Job", "mail-1", metadata={"ownerReferences": [{"kind": "CronJob", "name": "mail"}]})
    metrics = scrape(job, pod(owner=("Job", "mail-1"), phase="Succeeded"), state=state)
    assert 0.5 <= metrics.value("workload_cpu_recommended_cores", workload="mail") <= 0.56


def web():
    return pod(containers=[container(cpu=4, memory="4Gi")])


def confidence(metrics):
    return metrics.value("workload_advice_confidence")


@pytest.mark.parametrize(("hours", "level"), [(24, 0), (71, 0), (72, 1), (191, 1), (192, 2)])
def test_confidence_rises_at_3_and_8_days(hours, level):
    assert confidence(scrape(web(), state=with_history(0.2, GI, days=hours / 24))) == level


@pytest.mark.parametrize(("days", "progress", "level"), [(5, 0.5, 0), (5, 1, 1), (8, 0.5, 2)])
def test_a_backfill_keeps_confidence_low_until_it_ends_or_has_8_days(days, progress, level):
    assessment = engine.step(with_history(0.2, GI, days=days), replace(snapshot(web()), backfill_progress=progress))
    assert confidence(exposition_of(engine.with_packing(assessment))) == level


def test_a_format_1_row_gives_advice_with_low_confidence():
    state = with_history(0.2, GI, days=10)
    state.history.records["cpu_means"] = 0  # that format has none
    metrics = scrape(web(), state=state)
    assert metrics.value("workload_cpu_recommended_cores") == pytest.approx(0.2 * 1.115, abs=0.002)
    assert confidence(metrics) == 0


@pytest.mark.parametrize(("days_since", "is_cut"), [(0, False), (4, False), (4.7, True)])
def test_throttling_that_has_ended_fades_by_the_day(days_since, is_cut):
    """Its share halves each day, so it is under 5% after 4.3."""
    state = with_history(0.2, GI, days=14, throttled_ratio=lambda t: np.where(t < -days_since * DAY, 0.6, 0))
    limited = pod(containers=[container(cpu=1, cpu_limit=2)])
    assert (scrape(limited, state=state).value("workload_cpu_recommended_cores") < 1) == is_cut


def advised_after(resource, earlier, cpu):
    state = with_history(cpu, GI, days=2)
    state.history.records[f"advised_{resource}"] = earlier
    name, unit = resource.split("_")
    return scrape(web(), state=state).value(f"workload_{name}_recommended_{unit}")


@pytest.mark.parametrize(("earlier", "expected"), [(1.05, 1.115), (1.09, 1.09), (1.15, 1.15), (1.17, 1.115)])
def test_a_move_of_cpu_under_4_percent_is_held_back(earlier, expected):
    assert advised_after("cpu_cores", earlier, 1) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("earlier", "expected"), [(1.99, 2.04), (2.03, 2.03)])
def test_holding_back_never_leaves_a_recurring_level_uncovered(earlier, expected):
    """The last two hours were at 2 cores, which takes 2% more, and at least 1%."""
    advised = advised_after("cpu_cores", earlier, lambda t: np.where(t >= -(NOW % HOUR) - 2 * HOUR, 2, 0.05))
    assert advised == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("earlier", "expected"), [(1.18, 1.2), (1.23, 1.23)])
def test_only_a_fall_of_memory_is_held_back(earlier, expected):
    assert advised_after("memory_bytes", earlier * GI, 1) == pytest.approx(expected * GI, rel=0.002)

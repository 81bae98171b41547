import pytest

from fitgauge.sources.usage.kubelet_pages import Periods, read_resource
from fitgauge.sources.usage.kubelet_rates import Rates

APP = ("shop", "web-1", "app")


def cores(rates, time, cpu_seconds, started=100):
    labels = '{container="app",namespace="shop",pod="web-1"}'
    values = {"cpu_usage_seconds_total": cpu_seconds, "memory_working_set_bytes": 1e6, "start_time_seconds": started}
    text = "".join(f"container_{name}{labels} {value} {time * 1000}\n" for name, value in values.items())
    return rates.complete(read_resource(text.encode(), time))[APP].cpu_cores


@pytest.mark.parametrize(
    ("second", "expected"),
    [((1020, 55), 0.25), ((1020, 3), None), ((1020, 60, 1010), None), ((1000, 50), None), ((5000, 90), None)],
    ids=["rate", "reset", "restart-with-a-higher-counter", "repeated-sample", "after-an-outage"],
)
def test_a_rate_needs_two_counters_of_one_life(second, expected):
    rates = Rates()
    assert cores(rates, 1000, 50) is None
    assert cores(rates, *second) == expected


@pytest.mark.parametrize(
    ("cgroup", "after", "expected"), [("a", (300, 110), 0.5), ("a", (20, 5), None), ("b", (300, 110), None)]
)
def test_throttling_is_the_share_of_new_periods_in_one_cgroup(cgroup, after, expected):
    rates = Rates()
    rates.update_throttling({(APP, "a"): Periods(100, 10)}, 1000)
    rates.update_throttling({(APP, cgroup): Periods(*after)}, 1020)
    text = b'container_memory_working_set_bytes{container="app",namespace="shop",pod="web-1"} 1 1020000\n'
    assert rates.complete(read_resource(text, 1020))[APP].throttled_ratio == expected

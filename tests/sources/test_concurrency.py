"""Replicas at once, from lives given as a pod and its first and last second. A sample comes every 30 s."""

import numpy as np
import pytest

from fitgauge.sources.prometheus.concurrency import count_replicas

SLOTS = 24


class Samples:
    start = 0

    def __init__(self, times):
        self._times, self.asked = times, None

    async def lifetimes(self, pods, prefixes):
        self.asked = pods, prefixes
        wanted = (life for life in self._times if life[0] in pods or life[0].startswith(tuple(prefixes)))
        return {life: (self._times[life][0], self._times[life][-1]) for life in wanted}


async def count(kind, lives, *, closed=False):
    """With `closed` a sample on a border is in both slots, as it is before Prometheus 3."""
    times = {(pod, "app", str(first)): np.arange(first, last + 1, 30) for pod, first, last in lives}
    ends = np.arange(1, SLOTS + 2)[:, None] * 300
    there = np.array([((at <= ends) & (at + closed > ends - 300)).any(axis=1) for at in times.values()])
    span, keys = Samples(times), dict.fromkeys(times, ("shop", kind, "w", "app"))
    counts = await count_replicas(span, keys, there[:, :-1], ~there[:, -1])
    return counts.sum(axis=0).max(), span.asked


def pods(prefix, number, first, last, apart=0):
    return [(f"{prefix}-{n}", first + n * apart, last + n * apart) for n in range(number)]


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    ("kind", "lives", "most"),
    [
        ("CronJob", pods("a", 60, 600, 660, apart=60), 1),
        ("CronJob", pods("a", 60, 600, 600, apart=60), 1),
        ("CronJob", pods("a", 5, 630, 690), 5),
        ("CronJob", pods("a", 5, 630, 630, apart=2), 5),
        ("CronJob", pods("a", 40, 600, 780, apart=60), 3),
        ("CronJob", pods("a", 8, 600, 1200, apart=600), 1),
        ("CronJob", pods("a", 3, 600, 2400, apart=1800), 1),
        ("CronJob", pods("a", 10, 610, 1270, apart=60), 10),
        ("CronJob", pods("a", 5, 240, 420), 5),  # across the block's border
        ("CronJob", pods("long", 2, 0, 9000) + pods("a", 20, 600, 660, apart=60), 3),
        ("Deployment", pods("old", 4, 0, 3000) + pods("new", 4, 3000, 9000), 4),
        ("Deployment", pods("old", 4, 0, 3060) + pods("new", 4, 2940, 9000), 4),
        ("Deployment", pods("old", 4, 0, 3030, apart=30) + pods("new", 4, 3000, 9000, apart=30), 4),
        ("Deployment", pods("old", 4, 0, 300) + pods("new", 4, 300, 9000), 4),
        ("Deployment", pods("old", 4, 0, 4000) + pods("new", 4, 3000, 9000), 8),
        ("Deployment", pods("base", 2, 0, 9000) + pods("burst", 6, 3030, 3390), 8),
        ("StatefulSet", [("db-0", first, first + 30) for first in range(0, 9000, 60)], 1),
    ],
)
async def test_the_most_at_once(kind, lives, most, closed):
    assert (await count(kind, lives, closed=closed))[0] == most


async def test_samples_are_read_only_of_brief_pods_that_share_a_slot():
    assert (await count("CronJob", pods("a", 5, 610, 670, apart=900)))[1] == (set(), set())
    assert (await count("Deployment", pods("old", 4, 0, 3000) + pods("new", 4, 3000, 9000)))[1] == (set(), set())
    assert (await count("CronJob", pods("a", 2, 610, 670)))[1] == ({"a-0", "a-1"}, set())
    assert (await count("CronJob", pods("a", 90, 600, 630, apart=60)))[1] == (set(), {"a-"})

"""Many pods in few queries, and how much of a namespace is asked for at once."""

import json
import re

import pytest

from fitgauge.net.endpoint import Endpoint, EndpointSettings
from fitgauge.sources.prometheus.batches import by_prefix
from fitgauge.sources.prometheus.pace import Pace

HOUR, DAY = 3600, 86400
RUNS = [f"mail.v2-{29_000_000 + 60 * number}-bcdfg" for number in range(400)]


def selected(matchers, names):
    patterns = [json.loads(each.removeprefix("pod=~")) for each in matchers]
    return {name for name in names if any(re.fullmatch(each, name) for each in patterns)}


@pytest.mark.parametrize("others", [[], ["mail.v2-api-x7k2p", "mailXv2-29000000-bcdfg", "mail"], RUNS[7::90]])
def test_prefixes_select_the_wanted_pods_and_no_other(others):
    wanted = {*RUNS, "db-1", "solo"} - set(others)
    everyone = [*wanted, *others, "db-10", "solo-2"]
    matchers = by_prefix(wanted, everyone)
    assert (selected(matchers, everyone), len(matchers)) == (wanted, 1)


@pytest.mark.parametrize(("lasting", "new_a_day", "counts"), [(10, 0, 2), (40, 24, 2), (40, 70_000, 3), (5000, 0, 1)])
def test_a_span_is_found_in_few_counts_and_fills_a_block(lasting, new_a_day, counts):
    pace, end, counted = Pace(lasting), 100 * DAY, []
    while True:
        span = end - max(pace.start(end), end - 14 * DAY)
        counted.append(span)
        if pace.fits(series := lasting + new_a_day * span // DAY, span):
            break
    assert len(counted) <= counts
    assert counted[0] <= DAY
    assert max(counted) == max(span, counted[0])  # much churn is never counted over many days
    assert series * (span // 300 + 40) <= max(500_000, 2 * lasting * 52)
    assert span == 14 * DAY or series * (span // 300 + 40) > 125_000


@pytest.mark.parametrize(
    ("url", "headers", "gzip"),
    [
        ("http://prometheus.monitoring.svc:9090", (), False),
        ("http://prometheus.monitoring.svc.cluster.local.:9090", (), False),
        ("http://prometheus.monitoring.svc:9090", ("accept-encoding: gzip",), True),
        ("http://localhost:9090", (), True),  # perhaps a port-forward
        ("https://prometheus.svc.example.com", (), True),
        ("https://prometheus.example.com", ("Accept-Encoding: identity",), False),
    ],
)
def test_gzip_is_left_out_only_at_a_services_own_address(url, headers, gzip):
    assert Endpoint(EndpointSettings("--prometheus", url, headers=headers)).uses_gzip == gzip

"""A list of samples is read into columns, by a fast path where its amounts have the usual forms."""

import json

import pytest

from fitgauge.sources.cluster.decode.usage import decode_pod_list, pod_samples


def part(**amounts):
    items = [
        {
            "metadata": {"namespace": "shop", "name": name},
            "timestamp": "1970-01-01T00:01:00Z",
            "containers": [{"name": "app", "usage": {"cpu": amount, "memory": amount}}],
        }
        for name, amount in amounts.items()
    ]
    return decode_pod_list(json.dumps({"metadata": {}, "items": items}).encode())


@pytest.mark.parametrize(
    ("written", "amount"),
    [
        ("123456789n", 0.123456789),
        ("1234u", 0.001234),
        ("009m", 0.009),
        ("0", 0),
        ("3", 3),
        ("5Ki", 5 * 1024),
        ("120Mi", 120 * 2**20),
        ("99999999999999Mi", 2.0**63),  # apimachinery's cap
        ("2Gi", 2 * 2**30),
        ("5M", 5e6),
        ("1.5", 1.5),
        (0.25, 0.25),
        (None, None),
    ],
)
def test_each_form_of_amount(written, amount):
    columns, odd_count = part(before="1m", it=written, after="1Ki")
    used = {name: usage.containers["app"] for (_, name), usage in pod_samples([columns]).items()}
    assert {name: each.cpu_cores for name, each in used.items()} == {"before": 0.001, "it": amount, "after": 1024}
    assert (used["it"].memory_bytes, odd_count) == (amount, 0)


@pytest.mark.parametrize("written", ["1,2", "", "m", "1i", "1K", "1mi", "\u0661m", ["1"]])
def test_an_odd_amount_costs_only_its_pod(written):
    columns, odd_count = part(before="1m", it=written, after="2m")
    samples = pod_samples([part()[0], columns, part(next="3m")[0]])
    cores = {name: usage.containers["app"].cpu_cores for (_, name), usage in samples.items()}
    assert (cores, odd_count) == ({"before": 0.001, "after": 0.002, "next": 0.003}, 1)


def test_the_later_of_two_samples_of_a_pod_counts():
    samples = pod_samples([part(a="1m", b="2m")[0], part(a="3m")[0]])
    assert [(name, usage.containers["app"].cpu_cores) for (_, name), usage in samples.items()] == [
        ("b", 0.002),
        ("a", 0.003),
    ]
    assert len(samples) == 2
    assert samples.rows_of([("shop", "a"), ("bank", "a"), ("shop", "b")]).tolist() == [2, -1, 1]
    assert ("bank", "a") not in samples
    assert pod_samples([part()[0]]).rows_of([("shop", "a")]).tolist() == [-1]

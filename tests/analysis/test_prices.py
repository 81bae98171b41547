"""Which price a node takes. tests/lab/test_karpenter.py reads Karpenter's from real stores."""

import pytest

from fitgauge.analysis.cost.prices import price_node
from fitgauge.model.node import ReportedPrice
from fitgauge.model.settings.prices import Price, PriceSettings
from tests.builders import node, pod, snapshot

UNITS = {"cpu_core_hour": 0.5, "memory_gib_hour": 0.25}  # 6 for 4 cores and 16 GiB


def priced(settings, reported=None, **labels):
    [machine] = snapshot(node(labels={"node.kubernetes.io/instance-type": "m"} | labels), pod()).nodes
    cost = price_node(machine, PriceSettings(**settings), reported)
    return cost and (cost.whole, cost.source)


@pytest.mark.parametrize(
    ("settings", "currency", "expected"),
    [
        ({"instance_types": {"m": 1}}, "USD", (1, "instanceType")),
        (UNITS, "USD", (2, "karpenter")),
        ({"node_pools": {"main": Price(**UNITS)}}, "USD", (6, "resources")),
        ({"currency": "usd"}, "USD", (2, "karpenter")),
        ({"currency": "CNY"}, "CNY", (2, "karpenter")),
        ({"currency": "EUR"} | UNITS, "USD", (6, "resources")),
        ({"currency": "EUR"}, "USD", None),
        ({}, "CNY", None),
    ],
)
def test_karpenters_price_counts_only_in_its_own_currency(settings, currency, expected):
    assert priced(settings, ReportedPrice(2, source="karpenter", currency=currency)) == expected


@pytest.mark.parametrize("labels", [{"machine.openshift.io/interruptible-instance": ""}, {"node-lifecycle": "spot"}])
def test_a_spot_node_takes_the_spot_price(labels):
    settings = {"instance_types": {"m": 1}, "spot_instance_types": {"m": 0.25}}
    assert (priced(settings)[0], priced(settings, **labels)[0]) == (1, 0.25)

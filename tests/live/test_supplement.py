"""When prices and GPUs' usage are asked for, and what a failure does. The lab runs the queries on a real Prometheus."""

import asyncio
import json

import pytest

from fitgauge.net.endpoint import EndpointSettings
from fitgauge.net.errors import StatusError
from fitgauge.sources.cluster.settings import PrometheusSettings
from fitgauge.sources.prometheus import supplement
from fitgauge.sources.prometheus.client import Prometheus
from tests.builders import NOW, container, node, pod, snapshot, stamp

PRICE, UTIL = "node_total_hourly_cost", "DCGM_FI_DEV_GPU_UTIL"
ESTIMATE = "karpenter_cloudprovider_instance_type_offering_price_estimate"
OFFERING = {"instance_type": "m5.large", "capacity_type": "on-demand", "zone": "a"}
USER = {"namespace": "shop", "pod": "web-1", "container": "app"}


def with_gpu(resource="nvidia.com/gpu"):
    return snapshot(node(), pod(containers=[container(resources={"requests": {resource: 1}})], created=NOW - 10**6))


class Store:
    """`series` has labels and a steady value, by name. A query that holds `refused` fails."""

    def __init__(self, **series):
        self.series, self.asked, self.refused, self.warnings = series, [], None, []
        self.answers = asyncio.Event()
        self.answers.set()
        prometheus = Prometheus(PrometheusSettings(EndpointSettings("--prometheus", "http://127.0.0.1:1")), self)
        self.supplement = supplement.Supplement(lambda: prometheus)

    async def get(self, path, query, seconds):
        self.asked.append(text := query["query"])
        await self.answers.wait()
        if self.refused and self.refused in text:
            raise StatusError(400, "refused")
        times = range(int(query["start"]), int(query["end"]) + 1, int(query["step"])) if "step" in query else ()
        result = [
            {"metric": labels, "value": [NOW, str(value)], "values": [[at, str(value)] for at in times]}
            for name, (labels, value) in self.series.items()
            if f"({name}{{" in text
        ]
        return json.dumps({"status": "success", "data": {"result": result}, "warnings": self.warnings}).encode()

    async def close(self):
        pass

    async def read(self, view=None, wait=None):
        return await self.supplement.added_to(view or snapshot(node(), pod()), wait)


async def test_without_opencost_or_gpus_it_is_one_query_in_ten_minutes(move_clock, logged):
    store = Store()
    for seconds in range(0, 1200, 30):
        move_clock(supplement, seconds)
        seen = await store.read()
    assert [PRICE in each for each in store.asked] == [True, True]
    assert (seen.node_prices, seen.sources, logged("Prometheus")) == ({}, snapshot(node(), pod()).sources, 0)


async def test_a_new_node_is_asked_for_soon(move_clock):
    store = Store(**{PRICE: ({"node": "n1"}, 2)})
    await store.read()
    store.series[PRICE] = {"node": "n2"}, 3
    move_clock(supplement, 60)
    seen = await store.read(snapshot(node(), node("n2", metadata={"creationTimestamp": stamp(NOW - 50)}), pod()))
    assert {name: price.node for name, price in seen.node_prices.items()} == {"n1": 2, "n2": 3}


async def test_prices_outlast_an_hours_outage_and_no_more(move_clock, logged):
    store = Store(**{PRICE: ({"node": "n1"}, 2)})
    await store.read()
    store.refused = PRICE
    for seconds, priced in ((700, ["n1"]), (3500, ["n1"]), (3700, [])):
        move_clock(supplement, seconds)
        assert list((await store.read()).node_prices) == priced
    assert logged("prices of nodes") == 1


def machine(name, instance_type="m5.large"):
    labels = {"node.kubernetes.io/instance-type": instance_type, "topology.kubernetes.io/zone": "a"}
    return node(name, labels=labels | {"karpenter.sh/capacity-type": "on-demand"})


async def test_a_new_node_of_a_known_type_has_karpenters_price_at_once():
    store = Store(**{ESTIMATE: (OFFERING, 0.096)})
    await store.read(snapshot(machine("n1"), pod()))
    store.asked.clear()
    seen = await store.read(snapshot(machine("n2"), pod()))
    assert ({name: price.node for name, price in seen.node_prices.items()}, store.asked) == ({"n2": 0.096}, [])


async def test_karpenter_stands_in_for_opencost_only_after_an_hour(move_clock):
    store, sources = Store(**{PRICE: ({"node": "n1"}, 2), ESTIMATE: (OFFERING, 0.096)}), []
    for seconds in (0, 700, 3700):
        move_clock(supplement, seconds)
        sources.append((await store.read(snapshot(machine("n1"), pod()))).node_prices["n1"].source)
        store.series.pop(PRICE, None)
    assert sources == ["opencost", "opencost", "karpenter"]


async def test_only_the_types_in_use_are_asked_for_and_in_short_urls():
    store = Store(**{ESTIMATE: (OFFERING, 0.096)})
    await store.read(snapshot(*(machine(f"n{each}", f"m{each}.24xlarge") for each in range(600)), pod()))
    asked = [each for each in store.asked if ESTIMATE in each]
    assert all("{instance_type=~" in each and len(each) < 2500 for each in asked)
    assert all(any(f"m{number}\\\\.24xlarge" in each for each in asked) for number in range(600))


async def test_a_store_that_hangs_holds_up_no_tick(move_clock):
    store = Store(**{PRICE: ({"node": "n1"}, 2)})
    store.answers.clear()
    for seconds in (0, 700):
        move_clock(supplement, seconds)
        assert not (await store.read(wait=0.01)).node_prices
    assert len(store.asked) == 1
    await store.supplement.close()


async def test_work_ends_idleness_before_the_next_look_back(move_clock):
    store, idle = Store(), []
    for minute, percent in enumerate((0, 0, 50, 0)):
        move_clock(supplement, 60 * minute)
        store.series[UTIL] = USER, percent
        idle += [each.idle for each in (await store.read(with_gpu())).gpu_usage]
    assert idle == [True, True, False, False]
    assert sum("over_time" in each for each in store.asked) == 1


@pytest.mark.parametrize("fault", [{"refused": "over_time"}, {"warnings": ["a store is down"]}])
async def test_a_day_that_is_refused_or_partial_is_not_idle(fault):
    store = Store(**{UTIL: (USER, 0)})
    vars(store).update(fault)
    assert [(each.ratio, each.idle) for each in (await store.read(with_gpu())).gpu_usage] == [(0, False)]


async def test_amds_usual_names_where_a_store_takes_no_pattern():
    store = Store(amd_gpu_gfx_activity=(USER, 30))
    store.refused = "__name__"
    assert [each.ratio for each in (await store.read(with_gpu("amd.com/gpu"))).gpu_usage] == [0.3]

import json

import msgspec
import pytest

from fitgauge.kube.resources import Event, ListMetadata, Page
from fitgauge.model.settings import Settings
from fitgauge.sources.cluster.kinds import PODS
from fitgauge.sources.cluster.watch_cache import WatchCache

SERVER_ORDER = ("name", "generateName", "namespace", "uid", "resourceVersion")


def raw(order, namespace, version, node):
    values = dict(zip(SERVER_ORDER, ("web-1", "web-", namespace, "a-b", version), strict=True))
    manifest = {"metadata": {key: values[key] for key in order}, "spec": {"containers": [], "nodeName": node}}
    return msgspec.Raw(json.dumps(manifest, separators=(",", ":")))


async def one_page(*items):
    yield Page(ListMetadata("9"), list(items))


@pytest.mark.parametrize("order", [SERVER_ORDER, ("name", "uid", "resourceVersion", "namespace"), SERVER_ORDER[::-1]])
async def test_objects_are_known_by_namespace_and_name_whatever_the_order_of_their_keys(order):
    cache = WatchCache(PODS, Settings())
    await cache.replace(one_page(raw(SERVER_ORDER, "a", "1", "n1"), raw(SERVER_ORDER, "b", "2", "n1")))
    assert await cache.apply(Event("MODIFIED", raw(order, "b", "10", "n2"))) == "10"
    assert [(pod.namespace, pod.node) for pod in cache.records()] == [("a", "n1"), ("b", "n2")]
    await cache.apply(Event("DELETED", raw(order, "a", "11", "n1")))
    [kept] = cache.records()
    assert kept.namespace == "b"

    await cache.replace(one_page(raw(SERVER_ORDER, "b", "10", "n2")))
    assert cache.records()[0] is kept

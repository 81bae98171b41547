"""The API server's own way of writing an object has a fast path, which must name it as any other way does."""

import json

import msgspec
import pytest

from fitgauge.kube.resources import Event
from fitgauge.model.settings import Settings
from fitgauge.sources.cluster.kinds import PODS
from fitgauge.sources.cluster.watch_cache import WatchCache


def event(kind, name, version, head, **options):
    metadata = {"name": name, "generateName": "web-", "namespace": "shop", "uid": "a-1", "resourceVersion": version}
    pod = head | {"metadata": metadata, "spec": {"containers": [{"name": "app"}]}}
    return Event(kind, msgspec.Raw(json.dumps(pod, **options).encode()))


@pytest.mark.parametrize("head", [{}, {"kind": "Pod", "apiVersion": "v1"}])
@pytest.mark.parametrize("name", ["web-1.a", 'w"eb', "wéb"])
async def test_an_object_is_the_same_however_it_is_written(head, name):
    cache, compact = WatchCache(PODS, Settings()), {"separators": (",", ":")}
    assert await cache.apply(event("ADDED", name, "7", head, **compact)) == "7"
    (first,) = cache.records()
    await cache.apply(event("ADDED", "other", "8", head, **compact))
    assert [pod.name for pod in cache.records()] == [name, "other"]
    assert cache.records()[0] is first

    assert await cache.apply(event("DELETED", name, "9", head, indent=1)) == "9"
    assert [pod.name for pod in cache.records()] == ["other"]

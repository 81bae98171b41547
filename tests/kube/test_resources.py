import asyncio
import json

import pytest
from aiohttp import web

from fitgauge.kube.resources import Collection, watch
from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import StatusError, TransportError
from fitgauge.sources.cluster.lists import list_pages
from tests.kube.mock_server import MockServer, line, refusal

PODS = Collection("v1", "pods")


def page(items, token=""):
    return {"metadata": {"resourceVersion": "7", "continue": token}, "items": items}


def streaming(*chunks, then="end"):
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
        if then == "silence":
            await asyncio.Event().wait()
        if then == "drop":
            request.transport.close()
        return response

    return answer


async def listed(client, collection=PODS):
    return [json.loads(bytes(raw)) async for each in list_pages(client, collection) for raw in each.items or ()]


async def watched(client, into, seconds=60):
    async with watch(client, PODS, "7", seconds) as events:
        async for event in events:
            into.append(json.loads(bytes(event.object)))
    return into


async def test_a_list_is_paged_consistent_and_narrowed():
    pages = {"": page([1, 2], "next+/="), "next+/=": page(None, "last"), "last": page([3])}
    owners = Collection("apps/v1", "replicasets", "shop", field_selector="a=b", metadata_only=True)
    async with (
        MockServer(lambda request: pages[request.query.get("continue", "")]) as server,
        server.client() as client,
    ):
        assert await listed(client, owners) == [1, 2, 3]

    first = server.seen[0]
    assert (first.method, first.path) == ("GET", "/apis/apps/v1/namespaces/shop/replicasets")
    assert first.query == {"limit": "500", "fieldSelector": "a=b"}  # with a resourceVersion, limit would be ignored
    assert first.headers["Accept"].startswith("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,")


async def test_retry_after_is_waited_for_and_the_list_goes_on_where_it_was():
    answers = [page([1], "next"), refusal(429, **{"Retry-After": "1"}), page([2])]
    async with MockServer(lambda _: answers.pop(0)) as server, server.client() as client:
        assert await listed(client) == [1, 2]

    assert server.seen[2].time - server.seen[1].time >= 0.99
    assert server.seen[2].query["continue"] == "next"


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda: web.Response(text="<html>sign in</html>"), TransportError, "did not answer as a Kubernetes API"),
        (lambda: {"metadata": {}}, TransportError, "missing required field `items`"),
        (lambda: web.Response(status=502, text="no\nupstream"), StatusError, "HTTP 502: no upstream"),
        (lambda: web.Response(status=302, headers={"Location": "/elsewhere"}), StatusError, "HTTP 302"),
    ],
)
async def test_an_answer_that_is_no_list_is_not_an_empty_one(answer, error, message):
    async with MockServer(lambda _: answer()) as server, server.client() as client:
        with pytest.raises(error, match=message):
            await listed(client)

    assert len(server.seen) == 1


async def test_events_of_any_size_split_anywhere():
    big = {"note": "x" * 2_000_000}
    stream = line("ADDED", big) + b"\n" + line("MODIFIED", 2) + line("BOOKMARK", 3)
    async with MockServer(streaming(stream[:10], stream[10:-9], stream[-9:])) as server, server.client() as client:
        assert await watched(client, []) == [big, 2, 3]

    expected = {"watch": "true", "resourceVersion": "7", "allowWatchBookmarks": "true", "timeoutSeconds": "60"}
    assert server.seen[0].query == expected


@pytest.mark.parametrize("then", ["end", "drop"])
async def test_half_an_event_is_an_error_and_never_an_event(then):
    events = []
    answer = streaming(line("ADDED", 1), line("ADDED", 22)[:-3], then=then)
    async with MockServer(answer) as server, server.client() as client:
        with pytest.raises(TransportError, match=r"cut short|middle of an event"):
            await watched(client, events)

    assert events == [1] or (then == "drop" and not events)  # a drop may overtake what was not yet read


async def test_a_silent_watch_meets_our_own_deadline():
    async with MockServer(streaming(then="silence")) as server, server.client() as client:
        with pytest.raises(TransportError, match="did not answer in time"):
            await watched(client, [], seconds=0.05)


@pytest.mark.parametrize(
    ("status", "needs_relist", "retry_after"),
    [
        ({"code": 410, "message": "too old resource version"}, True, 0),
        ({"code": 504, "message": "Timeout: Too large resource version: 9, current: 7"}, True, 0),
        ({"code": 429, "details": {"retryAfterSeconds": 3}}, False, 3),
    ],
)
async def test_error_events_are_raised(status, needs_relist, retry_after):
    async with MockServer(streaming(line("ERROR", status))) as server, server.client() as client:
        with pytest.raises(StatusError) as caught:
            await watched(client, [])

    assert (caught.value.needs_relist, caught.value.retry_after_seconds) == (needs_relist, retry_after)


def test_back_off_doubles_up_to_a_cap_with_jitter():
    backoff = Backoff()
    for floor in (0.8, 1.6, 3.2, 6.4, 12.8, *[15] * 2000):
        assert floor <= backoff.next_seconds() <= 2 * floor
    backoff.reset()
    assert backoff.next_seconds() <= 1.6

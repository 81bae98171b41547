"""A list is decoded in parts as it arrives. Wherever it is cut, its items are those that `json` finds in the whole."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web

from fitgauge.kube.resources import Collection
from fitgauge.net.errors import TransportError
from fitgauge.sources.cluster import lists
from fitgauge.sources.cluster.lists import list_pages
from tests.kube.mock_server import MockServer
from tests.kube.test_resources import listed, page, streaming

PODS = Collection("v1", "pods")
PLAIN = [{"metadata": {"name": f"web-{number}"}} for number in range(40)]
# Each has what looks like the end of an item: in a nested list, or in a string.
MISLEADING = [each | {"claims": [{}, {"metadata": {}}, {"kind": "a"}], 'x},{"metadata"': "},{"} for each in PLAIN]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(lists, "PART_BYTES", 100)


def compact(document, **options):
    return json.dumps(document, **{"separators": (",", ":")} | options).encode()


@pytest.mark.parametrize("items", [PLAIN, MISLEADING, [*PLAIN[:9], None, 7, "text", *PLAIN[9:]]])
@pytest.mark.parametrize("options", [{}, {"indent": 2}, {"sort_keys": True}], ids=["compact", "pretty", "items first"])
@pytest.mark.parametrize("size", [7, 333, 1 << 20])
async def test_items_are_the_same_wherever_the_answer_is_cut(items, options, size):
    body = compact(page(items), **options)
    answer = streaming(*(body[at : at + size] for at in range(0, len(body), size)))
    async with MockServer(answer) as server, server.client() as client:
        assert await listed(client) == items


async def test_the_next_page_is_asked_for_before_this_one_has_ended():
    body, asked = compact(page(PLAIN, "next")), asyncio.Event()

    async def answer(request):
        if "continue" in request.query:
            asked.set()
            return web.json_response(page([1]))
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(body[:-50])
        await asked.wait()
        await response.write(body[-50:])
        return response

    async with MockServer(answer) as server, server.client() as client:
        assert await asyncio.wait_for(listed(client), 20) == [*PLAIN, 1]


@pytest.mark.parametrize("then", ["end", "drop"])
async def test_a_list_that_stops_between_two_items_is_an_error(then):
    body = compact(page(PLAIN)).removesuffix(b"]}")
    async with MockServer(streaming(body, then=then)) as server, server.client() as client:
        with pytest.raises(TransportError, match=r"cut short|did not answer as a Kubernetes API"):
            await listed(client)


async def test_a_reader_that_leaves_early_leaves_no_request_open():
    answer = streaming(compact(page(PLAIN, "next"))[:-50], then="silence")
    async with MockServer(answer) as server, server.client() as client:
        async with contextlib.aclosing(list_pages(client, PODS)) as pages:
            await anext(pages)
            while len(server.seen) < 2:
                await asyncio.sleep(0.01)
        assert not client._session.connector._acquired

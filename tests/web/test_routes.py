import asyncio
import gzip
import random
import socket
import tracemalloc
import zlib

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from fitgauge.errors import ConfigError, FitgaugeError
from fitgauge.web import sending
from fitgauge.web.report import report_route
from fitgauge.web.settings import default_listen_address, split_address
from tests.builders import GI, assess, container, node, pod, with_history

MIB = 1 << 20


@pytest.mark.parametrize(
    ("accept", "packed"),
    [("gzip", True), ("zstd, GZIP;q=0.5", True), ("*", True), ("", False), ("br", False), ("gzip; q=0.0, *", False)],
)
async def test_metrics_are_sent_as_stored_or_unpacked(start, get, served, accept, packed):
    parts = [b"a 1\n" * 100_000, b"", random.Random(1).randbytes(200_000), b"b" * sending.SLICE_BYTES]
    served.exposition = b"".join(map(gzip.compress, parts))

    response = await get((await start()).url + "/metrics", headers={"Accept-Encoding": accept})

    assert response.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert response.headers.get("Content-Encoding") == ("gzip" if packed else None)
    assert response.body == (served.exposition if packed else b"".join(parts))


@pytest.mark.parametrize("size", [0, 10, 20 * sending.SLICE_BYTES])
@pytest.mark.parametrize("ending", [b"", b"up 1\n" * 500], ids=["none", "some"])
async def test_an_open_gzip_and_its_ending_are_one_member(start, get, served, size, ending):
    text = [random.Random(1).randbytes(size), b"", b"up 1\n" * size]
    parts = sending.OpenGzip([("key", text)]).ending_with(ending)
    served.ready, served.exposition_parts = True, lambda: parts
    url = (await start()).url + "/metrics"

    first_member = zlib.decompressobj(31)
    packed = await get(url, headers={"Accept-Encoding": "gzip"})
    assert first_member.decompress(packed.body) == (await get(url)).body == b"".join([*text, ending])
    assert first_member.eof and not first_member.unused_data


async def test_readiness_and_liveness_are_separate(start, get, served):
    url = (await start()).url

    async def statuses():
        return [(await get(url + path)).status for path in ("/metrics", "/readyz", "/healthz")]

    assert await statuses() == [200, 200, 200]
    assert (await get(url + "/metrics", "HEAD")).status == 200
    served.alive = False
    assert await statuses() == [200, 200, 503]
    served.alive, served.exposition = True, None
    assert await statuses() == [503, 503, 200]


async def test_the_probe_listener_has_nothing_else(start, get):
    url = (await start({"probe_address": "127.0.0.1:0"})).probe_url

    assert [(await get(url + path)).status for path in ("/healthz", "/readyz", "/metrics", "/")] == [200, 200, 404, 404]


@pytest.mark.parametrize("demo", [True, False])
async def test_the_landing_page_links_to_added_routes_and_owns_up_to_a_demo(start, get, demo):
    async def report(request):
        return await sending.send_bytes(request, b"the report", {})

    url = (await start(demo=demo, routes=[web.get("/report", report)], links={"/report": "What to resize"})).url
    page = (await get(url)).body.decode()

    assert ("This is a demo" in page) == demo
    assert 'href="./report"' in page
    assert 'href="./metrics"' in page
    assert (await get(url + "/report")).body == b"the report"


async def stalled_scraper(url, accept):
    """Asks, takes the first byte, and reads no more."""
    loop, scraper = asyncio.get_running_loop(), socket.socket()
    scraper.setblocking(False)
    scraper.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    await loop.sock_connect(scraper, ("127.0.0.1", URL(url).port))
    await loop.sock_sendall(scraper, f"GET /metrics HTTP/1.1\r\nHost: a\r\nAccept-Encoding: {accept}\r\n\r\n".encode())
    await loop.sock_recv(scraper, 1)
    return scraper


async def test_fifty_stalled_scrapers_hold_slices_and_others_are_served(start, get, served):
    served.exposition = gzip.compress(bytes(16 * MIB), 0)
    url = (await start()).url
    tracemalloc.start()
    try:
        scrapers = [await stalled_scraper(url, accept) for accept in ("gzip", "identity") * 25]
        for _ in range(2 * 16 * MIB // sending.SLICE_BYTES):  # enough turns for each to write all of it, if it would
            await asyncio.sleep(0)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert held < 50 * MIB // 2  # whole copies would be 800 MiB
    assert (await get(url + "/metrics", headers={"Accept-Encoding": "gzip"})).body == served.exposition
    for scraper in scrapers:
        scraper.close()


async def test_a_stalled_scraper_is_dropped(start, monkeypatch):
    monkeypatch.setattr(sending, "STALL_SECONDS", 0.2)
    dropped = asyncio.Event()

    async def endless(request):
        response = await sending.send_bytes(request, bytes(32 * MIB), {})
        dropped.set()
        return response

    port = URL((await start(routes=[web.get("/large", endless)])).url).port
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"GET /large HTTP/1.1\r\nHost: a\r\n\r\n")
    await asyncio.wait_for(dropped.wait(), 60)

    assert len(await asyncio.wait_for(reader.read(), 60)) < 32 * MIB
    writer.close()


async def test_a_malformed_request_is_not_logged(start, caplog):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL((await start()).url).port)
    writer.write(b"GET / HTTP/1.1\r\nAuthorization : Bearer secret\r\n\r\n")

    assert b" 400 " in await reader.readline()
    assert "secret" not in caplog.text
    writer.close()


async def test_a_port_in_use_is_named(start):
    address = (await start()).url.removeprefix("http://")

    with pytest.raises(FitgaugeError, match=f"cannot listen on {address}: Address already in use"):
        await start({"listen_address": address})


def test_addresses(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert split_address(default_listen_address(), "") == ("127.0.0.1", 10093)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert split_address(default_listen_address(), "") == (None, 10093)
    assert split_address("[::1]:80", "") == ("::1", 80)
    for wrong in ("9100", "::1:80", "host:", "host:70000", "tcp://127.0.0.1:80"):
        with pytest.raises(ConfigError, match=r"--flag: .* is not HOST:PORT"):
            split_address(wrong, "--flag")


async def test_the_report_follows_history_that_arrives_while_the_time_stands_still(start, get):
    objects = node(), pod(containers=[container(cpu=1)])
    latest = [assess(*objects)]
    url = (await start(routes=[report_route(lambda: latest[-1])])).url + "/report?format=csv&table=workloads"
    before = (await get(url)).body

    latest.append(assess(*objects, state=with_history(0.2, GI)))

    assert latest[0].snapshot.time == latest[1].snapshot.time
    assert (await get(url)).body != before


@pytest.mark.parametrize(("most_pods", "waits"), [(0, True), (1, False)])
async def test_in_a_large_cluster_a_report_waits_for_the_tick(start, monkeypatch, most_pods, waits):
    monkeypatch.setattr("fitgauge.web.report.MOST_PODS_BESIDE_A_TICK", most_pods)
    assessment, tick_lock = assess(pod()), asyncio.Lock()
    url = (await start(routes=[report_route(lambda: assessment, tick_lock)])).url + "/report?format=csv"
    async with aiohttp.ClientSession() as session:
        async with tick_lock:
            asked = asyncio.ensure_future(session.get(url))
            await asyncio.wait([asked], timeout=0.5 if waits else None)
            assert asked.done() != waits
        assert "shop,Deployment,web" in await (await asked).text()

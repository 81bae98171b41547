"""Clients that connect and then do not behave. `benchmarks.connections` has what they cost."""

import asyncio
import contextlib
import gzip
import json
import socket

import pytest
from aiohttp import web
from yarl import URL

from fitgauge.web import connections, sending, server
from tests.lab.pki import Authority

CAP = 8
PROBE = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
SCRAPE = b"GET /metrics HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n"
LARGE = gzip.compress(bytes(8 << 20), 0)
# What each sends before it falls silent. None is not even a TLS handshake.
SILENT = {"no handshake": None, "no request": b"", "half a request": PROBE[:-2], "idle": PROBE, "not reading": SCRAPE}


class Site:
    def __init__(self, url, trust):
        self.url, self.trust, self.writers = url, trust, []

    async def connect(self, sent=b"", address="127.0.0.1"):
        trust = None if sent is None else self.trust
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", URL(self.url).port, ssl=trust, local_addr=(address, 0)
        )
        self.writers.append(writer)
        writer.write(sent or b"")
        if sent in (PROBE, SCRAPE):
            assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"
        return reader, writer


@pytest.fixture(params=["http", "https"])
async def open_site(request, start, served, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", CAP)
    served.exposition, settings, trust, sites = LARGE, {}, None, []
    if request.param == "https":
        authority = Authority(tmp_path, "ca")
        files = dict(zip(("cert_file", "key_file"), map(str, authority.issue("server")), strict=True))
        (tmp_path / "web.yml").write_text(json.dumps({"tls_server_config": files}))
        settings, trust = {"config_file": tmp_path / "web.yml"}, authority.client_context()

    async def open_site(**options):
        sites.append(Site((await start(settings, **options)).url, trust))
        return sites[-1]

    yield open_site
    for site in sites:
        for writer in site.writers:
            writer.transport.abort()


async def rest_of(reader):
    """What comes until the server ends the connection."""
    async with asyncio.timeout(8):  # under each of the real time limits
        with contextlib.suppress(OSError):
            return await reader.read()
    return b""


async def is_served(reader, writer):
    writer.write(b"GET /readyz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
    return (await rest_of(reader)).rpartition(b"HTTP/1.1 ")[2].endswith(b"close\r\n\r\nok\n")


@pytest.mark.parametrize("sent", SILENT.values(), ids=SILENT)
async def test_a_crowd_is_capped_and_a_scrape_and_a_probe_get_in(open_site, get, sent):
    site = await open_site()
    crowd = [await site.connect(sent) for _ in range(2 * CAP)]

    for reader, _ in crowd[:CAP]:
        assert len(await rest_of(reader)) < len(LARGE)
    scraper = await site.connect()
    assert (await get(site.url + "/healthz", ssl=site.trust or True)).status == 200
    assert await is_served(*scraper)


async def test_a_crowd_pushes_out_only_its_own_kind(open_site):
    site = await open_site()
    scraping, between_scrapes = await site.connect(SCRAPE), await site.connect(PROBE)
    crowd = [await site.connect(None) for _ in range(3 * CAP)]

    assert await rest_of(crowd[CAP][0]) == b""
    await scraping[0].readuntil(b"\r\n\r\n")
    assert await scraping[0].readexactly(len(LARGE)) == LARGE
    assert await is_served(*between_scrapes)


async def test_a_crowd_from_one_address_does_not_push_out_another(open_site):
    with socket.socket() as check:
        try:
            check.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("loopback has only one address here")
    site = await open_site()
    slow = await site.connect(address="127.0.0.2")
    crowd = [await site.connect() for _ in range(3 * CAP)]

    assert await rest_of(crowd[CAP][0]) == b""
    assert await is_served(*slow)


@pytest.mark.parametrize("kind", ["no handshake", "no request", "half a request", "idle"])
async def test_a_silent_connection_is_ended(open_site, monkeypatch, kind):
    monkeypatch.setattr(server, "IDLE_SECONDS" if kind == "idle" else "FIRST_REQUEST_SECONDS", 0.3)
    reader, _ = await (await open_site()).connect(SILENT[kind])
    assert (await rest_of(reader)).endswith(b"ok\n") == (kind == "idle")


@pytest.mark.parametrize("before", [b"", PROBE], ids=["first", "second"])
async def test_dripping_headers_wins_no_time(open_site, monkeypatch, before):
    monkeypatch.setattr(server, "IDLE_SECONDS" if before else "FIRST_REQUEST_SECONDS", 0.3)
    reader, writer = await (await open_site()).connect(before)
    writer.write(b"GET / HTTP/1.1\r\nX: ")
    ended = asyncio.create_task(rest_of(reader))
    while not (await asyncio.wait([ended], timeout=0.05))[0]:
        writer.write(b"a")
    assert b"HTTP" not in await ended


async def test_a_slow_answer_is_not_taken_for_silence(open_site, monkeypatch):
    async def slow(request):
        await asyncio.sleep(0.6)
        return await sending.send_bytes(request, b"the report", {})

    monkeypatch.setattr(server, "FIRST_REQUEST_SECONDS", 0.5)
    site = await open_site(routes=[web.get("/slow", slow)])
    reader, _ = await site.connect(b"GET /slow HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
    assert (await rest_of(reader)).endswith(b"the report")


@pytest.mark.parametrize(
    "sent", [PROBE[:-2] + b"X: %s\r\n" % (b"a" * 8000) * 5, SCRAPE * 1000], ids=["headers", "pipelined"]
)
async def test_a_client_that_sends_too_much_is_dropped(open_site, sent):
    reader, _ = await (await open_site()).connect(sent)
    assert len(await rest_of(reader)) < len(LARGE)


async def test_a_scraper_keeps_its_connection_however_much_it_has_sent(open_site):
    reader, writer = await (await open_site()).connect()
    for _ in range(50):
        writer.write(PROBE[:-2] + b"Authorization: Bearer %s\r\n\r\n" % (b"a" * 8000))
        assert (await reader.readuntil(b"ok\n")).startswith(b"HTTP/1.1 200")

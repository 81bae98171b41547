"""The tick loop and the routes, on the small server."""

import asyncio
import contextlib
import gc
import gzip
import zlib
from types import SimpleNamespace

import aiohttp
import pytest

from fitgauge import daemon as daemon_module
from fitgauge import engine
from fitgauge.daemon import Daemon
from fitgauge.metrics.exposition import Exposition, ExpositionSettings
from fitgauge.web.server import serve_web
from fitgauge.web.settings import WebSettings
from tests.builders import container, new_state, node, pod
from tests.live.waiting import until
from tests.scrape import Scrape

FAILURES, LAST_TICK, REQUEST = "tick_failures_total", "last_tick_timestamp_seconds", "workload_cpu_request_cores"


@pytest.fixture
async def running(server, new_source, logged):
    server.put(pod(containers=[container(cpu="500m")]), node())
    daemon = Daemon(new_source(), new_state(), ExpositionSettings(), 30)
    async with (
        serve_web(WebSettings(listen_address="127.0.0.1:0"), daemon) as listening,
        aiohttp.ClientSession(listening.url, auto_decompress=False) as session,
    ):

        async def status(path):
            async with session.get(path) as response:
                return response.status

        async def scrape(encoding="gzip"):
            async with session.get("/metrics", headers={"Accept-Encoding": encoding}) as response:
                assert response.status == 200
                body = await response.read()
            if encoding == "gzip":
                one_member = zlib.decompressobj(31)
                body = one_member.decompress(body)
                assert one_member.eof and not one_member.unused_data
            return Scrape(body.decode())

        def start():
            tasks.append(asyncio.create_task(daemon.run()))

        tasks = []
        yield SimpleNamespace(daemon=daemon, start=start, status=status, scrape=scrape)
        for task in tasks:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
    gc.unfreeze()


def broken(*_):
    raise RuntimeError("a bug")


async def test_it_is_ready_once_the_cluster_is_read_and_alive_through_an_outage(server, running):
    server.fail(503)
    running.start()
    await until(lambda: len(server.asked("list", "pods")) > 2)
    assert [await running.status(path) for path in ("/healthz", "/readyz", "/metrics")] == [200, 503, 503]

    server.recover()
    await until(lambda: running.daemon.ready)
    metrics = await running.scrape()
    assert (metrics.value(REQUEST), metrics.value("data_stale")) == (0.5, 0)

    server.fail(503)
    server.end_watches()
    await until(lambda: running.daemon.assessment.snapshot.stale)
    metrics = await running.scrape()
    assert (metrics.value(REQUEST), metrics.value("data_stale"), metrics.value(FAILURES)) == (0.5, 1, 0)
    assert [await running.status(path) for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize(("owner", "name"), [(engine, "step"), (Exposition, "sections")])
async def test_its_own_health_is_current_while_every_tick_fails(running, logged, monkeypatch, move_clock, owner, name):
    running.start()
    await until(lambda: running.daemon.ready)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        await until(lambda: logged("the tick failed"))
        first, shared = await running.scrape(), running.daemon.exposition_parts()[0]
        wanted = first.value(FAILURES) + 2
        await until(lambda: logged("the tick failed") >= wanted)

        whole = Scrape(gzip.decompress(running.daemon.exposition).decode())
        for later in (whole, await running.scrape(), await running.scrape("identity")):
            assert later.value(FAILURES) >= wanted
            assert later.value("tick_duration_seconds_count") >= first.value("tick_duration_seconds_count") + 2
            assert (later.value(LAST_TICK), later.value(REQUEST)) == (first.value(LAST_TICK), 0.5)
        assert running.daemon.exposition_parts()[0] is shared

        move_clock(daemon_module, 301)
        assert await running.status("/healthz") == 503


async def test_failures_show_when_no_tick_has_ever_succeeded(running, logged, monkeypatch):
    monkeypatch.setattr(engine, "step", broken)
    running.start()
    await until(lambda: logged("the tick failed"))

    metrics = await running.scrape()
    assert metrics.value(FAILURES) >= 1
    assert (metrics.value(LAST_TICK), metrics.value("build_info"), running.daemon.exposition) == (None, None, None)
    assert await running.status("/readyz") == 503

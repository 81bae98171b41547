import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from fitgauge.kube.client import ApiClient
from fitgauge.model.settings import Settings
from fitgauge.net.backoff import Backoff
from fitgauge.sources.cluster.kinds import KINDS
from fitgauge.sources.cluster.settings import ClusterSettings
from fitgauge.sources.live import ClusterSource
from tests.lab.pki import Authority
from tests.live.server import TOKEN, Server

MOMENT_SECONDS = 0.005


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Every wait takes a moment. What was asked for is noted in `sleeps` and `backoffs`."""
    noted = SimpleNamespace(sleeps=[], backoffs=[], backoff_seconds=MOMENT_SECONDS)
    sleep, next_seconds = asyncio.sleep, Backoff.next_seconds

    async def short_sleep(seconds):
        noted.sleeps.append(seconds)
        await sleep(min(seconds, MOMENT_SECONDS))

    def short_backoff(self):
        noted.backoffs.append(next_seconds(self))
        return noted.backoff_seconds

    monkeypatch.setattr(asyncio, "sleep", short_sleep)
    monkeypatch.setattr(Backoff, "next_seconds", short_backoff)
    monkeypatch.setattr("fitgauge.sources.cluster.watch.SETTLE_SECONDS", 4 * MOMENT_SECONDS)
    return noted


@pytest.fixture
def move_clock(monkeypatch):
    """Moves the clocks of one module ahead, and not the event loop's."""

    def move(module, seconds):
        ahead = SimpleNamespace(time=lambda: time.time() + seconds, monotonic=lambda: time.monotonic() + seconds)
        monkeypatch.setattr(module, "time", ahead)

    return move


@pytest.fixture
def logged():
    """Counts the log lines that hold a text."""
    with capture_logs() as lines:
        yield lambda text: sum(text in line["event"] for line in lines)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("pki"), "cluster")


@pytest.fixture
async def server(authority, tmp_path, monkeypatch):
    """With TLS on `port`, which `kubeconfig` names, and without at `plain_url`."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    served, app = Server(), web.Application()
    app.add_routes([web.get("/{path:.*}", served.answer)])
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=MOMENT_SECONDS)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=authority.server_context("127.0.0.1")).start()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    served.port, served.plain_url = runner.addresses[0][1], f"http://127.0.0.1:{runner.addresses[1][1]}"
    cluster = {"server": f"https://127.0.0.1:{served.port}", "certificate-authority": str(authority.file)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    served.kubeconfig = tmp_path / "kubeconfig"
    served.kubeconfig.write_text(json.dumps(config))
    yield served
    await runner.cleanup()


@pytest.fixture
async def new_source(server):
    """With `kinds`, only those are read beside pods, which keeps a test quick."""
    made = []

    def new_source(kinds=("nodes",), usage_source="none", options=None, **cluster):
        skipped = tuple(kind.source for kind in KINDS if kind.source not in ("pods", *kinds))
        settings = ClusterSettings(usage_source=usage_source, skipped_sources=skipped, **cluster)
        made.append(ClusterSource(ApiClient.discover(server.kubeconfig), settings, Settings(), **options or {}))
        return made[-1]

    yield new_source
    for source in made:
        await source.close()
    assert not [task for task in asyncio.all_tasks() if task.get_name().startswith(("watch", "first usage"))]


@pytest.fixture
def synced(new_source):
    async def synced(*arguments, **options):
        source = new_source(*arguments, **options)
        await source.start()
        await asyncio.wait_for(source.synced(), 20)
        return source

    return synced

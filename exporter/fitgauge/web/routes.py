"""/metrics, the probes and the landing page."""

import html
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from aiohttp import web

from fitgauge import __version__
from fitgauge.web.runbooks import runbooks
from fitgauge.web.sending import send_gzip

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LANDING = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>fitgauge</title>
<style>
body {{ font: 1rem/1.6 system-ui, sans-serif; max-width: 42rem; margin: 3rem auto; padding: 0 1rem }}
h1 small {{ font-size: 1rem; font-weight: normal; opacity: .7 }}
dl {{ display: grid; grid-template-columns: max-content auto; gap: .4rem 1.5rem }}
dd {{ margin: 0 }}
.note {{ border-left: .25rem solid #d98e04; background: #d98e0422; padding: .5rem 1rem }}
</style>
<h1>fitgauge <small>{version}</small></h1>
<p>What to resize in a Kubernetes cluster, which nodes that frees, and whether the change held.</p>
{notes}
<dl>
{links}
</dl>
</html>
"""
_DEMO_NOTE = "This is a demo. The cluster is simulated, and none of its numbers describe a real one."
_WAITING_NOTE = "No data yet: the cluster is still being read. If this lasts, the log says why."
_LINKS = {
    "/metrics": "The gauges, for Prometheus",
    "/runbooks": "What to do about each alert",
    "/healthz": "Liveness: the exporter's own loop is running",
    "/readyz": "Readiness: the cluster has been read",
}


class Served(Protocol):
    """What the routes show. Read on every request, so neither may do any work."""

    @property
    def exposition(self) -> bytes | None:
        """The gzip of the latest exposition. Until there is one, the exporter is not ready."""

    @property
    def alive(self) -> bool:
        """Whether the tick loop makes progress, whatever the API server does."""


@runtime_checkable
class ServedInParts(Protocol):
    """Takes the place of `Served.exposition` where each scrape differs, so that none holds a copy of the whole."""

    @property
    def ready(self) -> bool: ...

    def exposition_parts(self) -> Sequence[bytes] | None:
        """One gzip, when they are joined."""


def _ready(served: Served) -> bool:
    return served.ready if isinstance(served, ServedInParts) else served.exposition is not None


def probe_routes(served: Served) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if served.alive else web.Response(status=503, text="the loop is stuck\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if _ready(served) else not_ready()

    return [web.get("/healthz", healthz), web.get("/readyz", readyz)]


def main_routes(served: Served, *, demo: bool, links: Mapping[str, str]) -> list[web.RouteDef]:
    async def metrics(request: web.Request) -> web.StreamResponse:
        exposition = served.exposition_parts() if isinstance(served, ServedInParts) else served.exposition
        if exposition is None:
            return not_ready()
        return await send_gzip(request, exposition, {"Content-Type": CONTENT_TYPE})

    async def landing(_: web.Request) -> web.Response:
        notes = [_DEMO_NOTE] if demo else []
        if not _ready(served):
            notes.append(_WAITING_NOTE)
        page = _LANDING.format(
            version=__version__,
            notes="\n".join(f'<p class="note">{note}</p>' for note in notes),
            links="\n".join(_link(path, text) for path, text in {**links, **_LINKS}.items()),
        )
        return web.Response(text=page, content_type="text/html")

    return [web.get("/", landing), web.get("/metrics", metrics), web.get("/runbooks", runbooks), *probe_routes(served)]


def _link(path: str, text: str) -> str:
    # Relative, so that it works behind `kubectl proxy` or an ingress prefix.
    return f'<dt><a href=".{html.escape(path)}">{html.escape(path)}</a></dt><dd>{html.escape(text)}</dd>'


def not_ready() -> web.Response:
    return web.Response(status=503, text="not ready: the cluster has not been read yet\n")

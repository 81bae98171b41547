"""Starts and stops the listeners."""

import asyncio
import contextlib
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import NamedTuple

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from fitgauge.errors import ConfigError, FitgaugeError
from fitgauge.kube.client import ApiClient
from fitgauge.web.auth import config_guard, kubernetes_guard
from fitgauge.web.connections import Connections, track_requests
from fitgauge.web.rotation import RotatingConfig, RotatingContext
from fitgauge.web.routes import Served, main_routes, probe_routes
from fitgauge.web.settings import WebSettings, default_listen_address, split_address

log = structlog.get_logger()

FIRST_REQUEST_SECONDS = 10.0  # from the connection's start, the TLS handshake included
IDLE_SECONDS = 150.0  # longer than any usual scrape interval, so that Prometheus keeps its connection
SHUTDOWN_SECONDS = 1.0
_BACKLOG = 1024  # a connection that finds it full is tried again only after a second, when a probe has given up


class Listening(NamedTuple):
    url: str
    probe_url: str | None


@contextlib.asynccontextmanager
async def serve_web(
    settings: WebSettings,
    served: Served,
    *,
    client: ApiClient | None = None,
    demo: bool = False,
    routes: Iterable[web.AbstractRouteDef] = (),
    links: Mapping[str, str] | None = None,
) -> AsyncIterator[Listening]:
    """Listens for as long as the block runs.

    `routes` are served behind the same protection as the rest; `links` (path: description) go on the landing page.
    `client` reviews tokens when `settings.kubernetes_auth` is set.
    """
    app = web.Application()
    tls = _protect(app, settings, client)
    app.add_routes([*main_routes(served, demo=demo, links=links or {}), *routes])
    async with contextlib.AsyncExitStack() as stack:
        address = settings.listen_address or default_listen_address()
        url = await stack.enter_async_context(_listen(app, address, "--web.listen-address", tls))
        probe_url = None
        if settings.probe_address:
            probes = web.Application()
            probes.add_routes(probe_routes(served))
            probe_url = await stack.enter_async_context(_listen(probes, settings.probe_address, "--web.probe-address"))
        log.info("listening", url=url, **({"probes": probe_url} if probe_url else {}))
        yield Listening(url, probe_url)


def _protect(app: web.Application, settings: WebSettings, client: ApiClient | None) -> ssl.SSLContext | None:
    tls = None
    if settings.config_file:
        config = RotatingConfig(settings.config_file, kubernetes_auth=settings.kubernetes_auth)
        app.middlewares.append(config_guard(config))
        if config.current().context:
            tls = RotatingContext.following(config)
        elif config.current().config.basic_auth_users:
            log.warning("basic auth without TLS sends passwords in the clear; add tls_server_config")
    if settings.kubernetes_auth:
        if tls is None:
            raise ConfigError(
                "--web.kubernetes-auth needs TLS, or tokens would cross the network in the clear: "
                "set tls_server_config in --web.config.file"
            )
        if client is None:
            raise ConfigError("--web.kubernetes-auth needs a cluster to review tokens; --demo and --from have none")
        app.middlewares.append(kubernetes_guard(client))
    return tls


@contextlib.asynccontextmanager
async def _listen(
    app: web.Application, address: str, flag: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[str]:
    host, port = split_address(address, flag)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    app.middlewares.insert(0, track_requests)
    runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    assert runner.server
    connections = Connections(runner.server, tls, FIRST_REQUEST_SECONDS, IDLE_SECONDS)
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(connections.drop_all)
        stack.push_async_callback(runner.cleanup)
        try:
            # asyncio only binds. Its own accepting has no limit, and tells nobody of a handshake that is under way.
            bound = await asyncio.get_running_loop().create_server(asyncio.Protocol, host, port, start_serving=False)
            with contextlib.closing(bound):
                listeners = [stack.enter_context(each.dup()) for each in bound.sockets]
            for listener in listeners:
                listener.listen(_BACKLOG)
        except (OSError, UnicodeError) as error:
            number = None if isinstance(error, socket.gaierror | UnicodeError) else error.errno
            reason = os.strerror(number) if number else "unknown host"
            raise FitgaugeError(f"cannot listen on {address}: {reason}. Choose another with {flag}") from None
        for listener in listeners:
            stack.enter_context(connections.accepting(listener))
        shown = f"[{host}]" if host and ":" in host else host or "0.0.0.0"
        yield f"{'https' if tls else 'http'}://{shown}:{listeners[0].getsockname()[1]}"


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, quoting its bytes, which may hold a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))

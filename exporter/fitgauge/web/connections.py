"""Bounds a listener's connections: their number, how long each may be silent, and how much it may send.

A full listener never turns the newcomer away, since that may be the scraper or a probe. It sorts its connections by
address and stage, and drops the oldest of the largest group. So a crowd pushes out its own kind: a thousand that never
send a request cost neither a scrape in progress nor Prometheus's idle connection.
"""

import asyncio
import contextlib
import math
import socket
import ssl
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal, cast

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

log = structlog.get_logger()

MAX_CONNECTIONS = 128  # asyncio gives each TLS connection a buffer of 256 KiB
MAX_REQUEST_BYTES = 32 << 10  # as nginx allows for headers. No route takes a body
_MOST_UNSENT_BYTES = 128 << 10
_WARNING_PAUSE_SECONDS = 600.0

Stage = Literal["new", "asking", "idle"]


class Connections:
    def __init__(
        self,
        new_handler: Callable[[], asyncio.Protocol],
        tls: ssl.SSLContext | None,
        first_request_seconds: float,
        idle_seconds: float,
    ) -> None:
        self._new_handler, self._tls = new_handler, tls
        self._seconds = {"new": first_request_seconds, "idle": idle_seconds}  # `sending` bounds an answer's time
        self._groups: dict[_Connection, tuple[str, Stage]] = {}  # in the order in which they reached their stage
        self._deadlines: dict[_Connection, asyncio.TimerHandle] = {}
        self._loop = asyncio.get_running_loop()
        self._warned_at = -math.inf

    @contextlib.contextmanager
    def accepting(self, listener: socket.socket) -> Iterator[None]:
        listener.setblocking(False)
        self._loop.add_reader(listener, self._accept, listener)
        try:
            yield
        finally:
            self._loop.remove_reader(listener)

    def drop_all(self) -> None:
        for connection in list(self._groups):
            connection.drop()

    def move(self, connection: "_Connection", stage: Stage) -> None:
        self.forget(connection)
        self._groups[connection] = connection.address, stage
        if stage in self._seconds:
            self._deadlines[connection] = self._loop.call_later(self._seconds[stage], connection.drop)

    def forget(self, connection: "_Connection") -> None:
        self._groups.pop(connection, None)
        if deadline := self._deadlines.pop(connection, None):
            deadline.cancel()

    def _accept(self, listener: socket.socket) -> None:
        """One to a turn of the loop, so that a newcomer can make its request before a flood has made it the oldest."""
        try:
            accepted, (address, *_) = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # out of descriptors or memory, and the listener stays readable until there are some
            self._make_room()
            return
        if len(self._groups) >= MAX_CONNECTIONS:
            self._make_room()
        self.move(_Connection(self, accepted, address, self._new_handler(), self._tls), "new")

    def _make_room(self) -> None:
        for largest, count in Counter(self._groups.values()).most_common(1):
            next(each for each, group in self._groups.items() if group == largest).drop()
            if self._loop.time() - self._warned_at > _WARNING_PAUSE_SECONDS:
                self._warned_at = self._loop.time()
                log.warning("too many connections; the oldest are dropped", address=largest[0], connections=count)


class _Connection(asyncio.Protocol):
    """Stands between the transport and aiohttp's handler."""

    def __init__(
        self,
        owner: Connections,
        accepted: socket.socket,
        address: str,
        handler: asyncio.Protocol,
        tls: ssl.SSLContext | None,
    ) -> None:
        self.address = address
        self._owner, self._handler = owner, handler
        self._transport: asyncio.Transport | None = None
        self._unanswered_bytes = 0
        self._dropped = False
        self._socket = accepted
        self._opening = asyncio.create_task(self._open(tls))

    async def _open(self, tls: ssl.SSLContext | None) -> None:
        # Or the kernel holds megabytes for each client that does not read, and they count against the pod's limit.
        with contextlib.suppress(AttributeError, OSError):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _MOST_UNSENT_BYTES)
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: self, self._socket, ssl=tls)
        except OSError as error:  # a failed handshake
            error.__traceback__ = None  # a cycle through it would keep the buffer until the next collection
            self.drop()

    def drop(self) -> None:
        """At once: closing would wait for the client to read what is buffered."""
        self._dropped = True
        self._owner.forget(self)
        if self._transport:
            self._transport.abort()
        with contextlib.suppress(OSError):  # ends a handshake too, which has no transport of ours yet
            self._socket.shutdown(socket.SHUT_RDWR)

    def reach(self, stage: Stage, answered_bytes: int = 0) -> None:
        self._unanswered_bytes = max(self._unanswered_bytes - answered_bytes, 0)
        if not self._dropped:
            self._owner.move(self, stage)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._handler.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._unanswered_bytes += len(data)
        if self._unanswered_bytes > MAX_REQUEST_BYTES:  # aiohttp would hold a megabyte for each request
            self.drop()
        else:
            self._handler.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self.drop()
        self._handler.connection_lost(error)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()


@web.middleware
async def track_requests(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.transport is None or request.transport.is_closing():
        raise web.HTTPServiceUnavailable  # nobody is left to work for
    connection = cast(_Connection, request.transport.get_protocol())
    connection.reach("asking")
    try:
        return await handler(request)
    finally:
        headers = sum(len(name) + len(value) + len(": \r\n") for name, value in request.raw_headers)
        connection.reach("idle", len(f"{request.method} {request.raw_path} HTTP/1.1\r\n\r\n") + headers)

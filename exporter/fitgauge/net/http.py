"""What all HTTP calls share: the session, network errors, bodies and lines."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator

import aiohttp

from fitgauge import __version__
from fitgauge.net.errors import TransportError, UntrustedError

CONNECT_TIMEOUT_SECONDS = 10.0
_TRICKLE_BYTES = 32 << 10
_GATHER_BYTES = 128 << 10
_GATHER_SECONDS = 0.25


def new_session(keepalive_seconds: float = 15.0) -> aiohttp.ClientSession:
    """A session with no deadline of its own, since aiohttp's would end watches. Every caller sets one."""
    return aiohttp.ClientSession(
        # No limit: each watch holds a connection, and there is one for each kind and namespace.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=keepalive_seconds),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"fitgauge/{__version__}"},
        read_bufsize=1 << 18,
    )


@contextlib.contextmanager
def transport_errors(peer: str) -> Iterator[None]:
    """Turns whatever the network can raise into a TransportError that names `peer`."""
    try:
        yield
    except TimeoutError:
        raise TransportError(f"{peer} did not answer in time") from None
    except aiohttp.ClientConnectorCertificateError as error:
        reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
        raise UntrustedError(f"the certificate of {peer} is not trusted: {reason}") from None
    except aiohttp.ClientHttpProxyError as error:  # its text would quote the proxy's URL, password included
        raise TransportError(f"the proxy refused the connection to {peer} with HTTP {error.status}") from None
    except aiohttp.ClientPayloadError:
        raise TransportError(f"the answer from {peer} was cut short") from None
    except aiohttp.ClientResponseError:
        raise TransportError(f"the answer from {peer} is not valid HTTP") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise TransportError(f"cannot reach {peer}: {error or type(error).__name__}") from None


async def read_body(response: aiohttp.ClientResponse, max_bytes: int | None = None) -> bytearray:
    """Grows one buffer; `response.read()` would hold a large body twice."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if max_bytes is not None and len(body) > max_bytes:
            raise TransportError(f"the answer from {response.url.host} is larger than {max_bytes} bytes")
    return body


async def read_lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytearray]:
    """Whole lines of any length; aiohttp's own reader has a limit."""
    pending = bytearray()
    async for chunk in response.content.iter_any():
        pending += chunk
        if b"\n" in chunk:
            while (end := pending.find(b"\n")) >= 0:  # several times faster than split, for long lines
                line = pending[:end]
                del pending[: end + 1]
                if line and not line.isspace():
                    yield line
            await let_gather(response, len(chunk), _GATHER_SECONDS)
    if pending.strip():
        raise TransportError(f"the stream from {response.url.host} ended in the middle of an event")


async def let_gather(response: aiohttp.ClientResponse, last_bytes: int, seconds: float) -> None:
    """Waking for each piece of a trickle costs as much again as the piece does.

    Under TLS a paused transport still wakes the loop, so it is the kernel that is told to hold small amounts back.
    """
    transport = response.connection and response.connection.transport
    if last_bytes < _TRICKLE_BYTES and transport and not transport.is_closing():
        connected = transport.get_extra_info("socket")
        _wake_at(connected, _GATHER_BYTES)
        try:
            await asyncio.sleep(seconds)
        finally:
            _wake_at(connected, 1)


def _wake_at(connected: socket.socket, size: int) -> None:
    with contextlib.suppress(OSError):  # it has been closed, or the system has no such option
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

"""The API server's and the kubelets' error answers, as errors."""

import aiohttp
import msgspec

from fitgauge.net.errors import StatusError, TransportError
from fitgauge.net.http import read_body

MAX_RETRY_AFTER_SECONDS = 300


class _Details(msgspec.Struct, rename="camel"):
    retry_after_seconds: int = 0


class _Status(msgspec.Struct):
    code: int = 500
    message: str = ""
    details: _Details | None = None


async def response_error(response: aiohttp.ClientResponse) -> StatusError:
    try:
        body = await read_body(response, 1 << 16)
    except TransportError:
        body = bytearray()
    retry_after = response.headers.get("Retry-After", "")
    seconds = int(retry_after[:9]) if retry_after.isascii() and retry_after.isdigit() else 0
    message = _read_status(body).message or response.reason or ""
    return StatusError(response.status, message, min(seconds, MAX_RETRY_AFTER_SECONDS))


def event_error(status_object: bytes) -> StatusError:
    status = _read_status(status_object)
    seconds = status.details.retry_after_seconds if status.details else 0
    return StatusError(status.code, status.message, min(seconds, MAX_RETRY_AFTER_SECONDS))


def _read_status(body: bytes | bytearray) -> _Status:
    try:
        return msgspec.json.decode(body, type=_Status)
    except (msgspec.MsgspecError, UnicodeError):  # kubelets and load balancers answer in plain text or HTML
        return _Status(message=" ".join(body[:200].decode(errors="replace").split()))

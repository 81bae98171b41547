"""Sends a large body in slices of one shared buffer, so that a client that stops reading holds only a slice."""

import asyncio
import io
import struct
from collections.abc import Awaitable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from aiohttp import web
from isal import isal_zlib

SLICE_BYTES = 64 << 10
STALL_SECONDS = 30.0
TOTAL_SECONDS = 300.0  # a slow reader keeps an old tick's buffer alive
_TURN_SECONDS = 0.003  # with one slice to a turn, a large scrape would wait hundreds of times for a relist
_GZIP = 16 + isal_zlib.MAX_WBITS
_RAW_DEFLATE = -isal_zlib.MAX_WBITS
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # RFC 1952: deflate, with no name and no time


class _Section(NamedTuple):
    place: slice  # of its compressed bytes
    crc: int  # this and the next: of its text
    size: int


class OpenGzip:
    """Text that is compressed once, and then given any ending. Some clients read only a gzip's first member."""

    def __init__(self, sections: Iterable[tuple[Hashable, Iterable[bytes]]], earlier: "OpenGzip | None" = None) -> None:
        """A section whose key `earlier` has is copied from there, and its text is not read."""
        compressor = isal_zlib.compressobj(1, isal_zlib.DEFLATED, _RAW_DEFLATE)
        self._crc = self._size = 0
        self._sections: dict[Hashable, _Section] = {}
        whole = io.BytesIO()  # hands over its buffer, where joining pieces would hold all of it twice
        whole.write(_GZIP_HEADER)
        for key, text in sections:
            offset, crc, size = whole.tell(), 0, 0
            if earlier and (known := earlier._sections.get(key)):
                crc, size = known.crc, known.size
                whole.write(memoryview(earlier._start)[known.place])
            else:
                for lines in text:
                    crc, size = isal_zlib.crc32(lines, crc), size + len(lines)
                    whole.write(compressor.compress(lines))
                # This flush ends on a whole byte, leaves the stream open, and lets nothing later refer back.
                whole.write(compressor.flush(isal_zlib.Z_FULL_FLUSH))
            self._sections[key] = _Section(slice(offset, whole.tell()), crc, size)
            self._crc, self._size = isal_zlib.crc32_combine(self._crc, crc, size), self._size + size
        self._start: bytes = whole.getvalue()

    def ending_with(self, text: bytes) -> tuple[bytes, bytes]:
        """One gzip member in two parts. The first is shared by all callers."""
        trailer = struct.pack("<II", isal_zlib.crc32(text, self._crc), (self._size + len(text)) % 2**32)
        return self._start, isal_zlib.compress(text, 1, _RAW_DEFLATE) + trailer


async def send_gzip(
    request: web.Request, compressed: bytes | Sequence[bytes], headers: Mapping[str, str]
) -> web.StreamResponse:
    """As it is to a client that accepts gzip, and unpacked on the way to one that does not."""
    headers = {**headers, "Vary": "Accept-Encoding"}
    if accepts_gzip(request.headers.get("Accept-Encoding", "")):
        return await send_bytes(request, compressed, {**headers, "Content-Encoding": "gzip"})
    return await _send(request, web.StreamResponse(headers=headers), _unpacked(compressed))


async def send_bytes(
    request: web.Request, body: bytes | Sequence[bytes], headers: Mapping[str, str]
) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    response.content_length = sum(map(len, _slices(body)))
    return await _send(request, response, _slices(body))


async def send_gzip_as_it_grows(
    request: web.Request, start: bytes, whole: Awaitable[bytes], headers: Mapping[str, str]
) -> web.StreamResponse:
    """`whole` will begin with `start`, which ends on a flush, so that a browser can show that much meanwhile."""
    if request.method == "HEAD" or not accepts_gzip(request.headers.get("Accept-Encoding", "")):
        return await send_gzip(request, await whole, headers)
    response = web.StreamResponse(headers={**headers, "Vary": "Accept-Encoding", "Content-Encoding": "gzip"})
    await _send(request, response, _slices(start), ends=False)
    return await _send(request, response, _slices((await whole)[len(start) :]))


def accepts_gzip(header: str) -> bool:
    accepted = {}
    for entry in header.lower().replace(" ", "").split(","):
        coding, _, weight = entry.partition(";q=")
        accepted[coding] = not weight or bool(weight.strip("0."))
    return accepted.get("gzip", accepted.get("*", False))


def _slices(body: bytes | Sequence[bytes]) -> Iterator[memoryview]:
    for part in [body] if isinstance(body, bytes | bytearray | memoryview) else body:
        for start in range(0, len(part), SLICE_BYTES):
            yield memoryview(part)[start : start + SLICE_BYTES]


def _unpacked(compressed: bytes | Sequence[bytes]) -> Iterator[bytes]:
    unpacker = isal_zlib.decompressobj(_GZIP)
    for piece in _slices(compressed):
        pending = bytes(piece)
        while True:
            if unpacker.eof:  # gzip members may follow one another
                unpacker = isal_zlib.decompressobj(_GZIP)
            text = unpacker.decompress(pending, SLICE_BYTES)
            if text:
                yield text
            pending = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
            if not pending and (unpacker.eof or not text):
                break


async def _send(
    request: web.Request, response: web.StreamResponse, slices: Iterable[bytes | memoryview], *, ends: bool = True
) -> web.StreamResponse:
    transport = request.transport
    if transport is None:
        return response
    transport.set_write_buffer_limits(high=SLICE_BYTES)  # over TLS the default is eight times that
    clock = asyncio.get_running_loop().time
    last_moment, turn_ends = clock() + TOTAL_SECONDS, clock() + _TURN_SECONDS
    try:
        async with asyncio.timeout(STALL_SECONDS) as deadline:
            await response.prepare(request)
            for piece in () if request.method == "HEAD" else slices:
                await response.write(piece)
                deadline.reschedule(min(clock() + STALL_SECONDS, last_moment))
                if clock() > turn_ends:  # a write to a fast client never waits, and probes need their turn
                    await asyncio.sleep(0)
                    turn_ends = clock() + _TURN_SECONDS
            if ends:
                await response.write_eof()
    except (TimeoutError, ConnectionError):
        transport.abort()  # close() would wait for the client to read what is buffered
    return response

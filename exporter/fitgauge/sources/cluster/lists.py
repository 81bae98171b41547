"""Reads a list as it arrives, in parts that are each a list themselves, so that no large answer is ever held whole.

`{"metadata":{…},"items":[A,B,C]}` may become `{"metadata":{…},"items":[A,B]}` and `{"metadata":{},"items":[C]}`. Where
an item ends is only guessed. A part that decodes proves the guess, as any other cut leaves a bracket or a quote open.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import TypeVar

import aiohttp
import msgspec

from fitgauge.kube.client import JSON, MAX_RETRIES, REQUEST_TIMEOUT_SECONDS, ApiClient
from fitgauge.kube.resources import PAGE_DECODER, Collection, Page
from fitgauge.net.errors import StatusError, TransportError
from fitgauge.net.http import let_gather

_Part = TypeVar("_Part")

PAGE_SIZE = 500
PART_BYTES = 128 << 10  # stays in the CPU's cache while it is decoded, and keeps a probe waiting for a millisecond
_GATHER_SECONDS = 0.01
_BETWEEN_ITEMS = re.compile(rb'\}\s*,\s*(?=\{\s*"(?:metadata|kind)")')
_OPENING, _CLOSING = b'{"metadata":{},"items":[', b"}]}"
_NO_LIST = (msgspec.MsgspecError, UnicodeError, RecursionError)
# Version 0 says the same, but the server then ignores `limit`.
_ANY_VERSION = {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}


async def list_pages(client: ApiClient, collection: Collection, *, cached: bool = False) -> AsyncGenerator[Page]:
    """A list of one moment, whose version is in the first page.

    A `cached` one spares etcd but may be behind it, so it is only for a caller that knows nothing newer and will watch.
    An expired continue token raises 410: the caller starts over, since going on would mix two states.
    """

    async def begin(start: Mapping[str, str]) -> tuple[Page, AsyncGenerator[Page]]:
        parts = list_parts(
            client,
            collection.path,
            PAGE_DECODER.decode,
            query=collection.query(limit=str(PAGE_SIZE), **start),
            accept=collection.accept("PartialObjectMetadataList"),
            retries=MAX_RETRIES,
        )
        return await anext(parts), parts

    following: asyncio.Task[tuple[Page, AsyncGenerator[Page]]] | None
    following = asyncio.create_task(begin(_ANY_VERSION if cached else {}))
    try:
        while following:
            first, rest = await following
            # The token comes before the items, so the server can write the next page beside this one.
            token = first.metadata.continue_token
            following = asyncio.create_task(begin({"continue": token})) if token else None
            async with contextlib.aclosing(rest):
                yield first
                async for part in rest:
                    yield part
    finally:
        if following:
            following.cancel()
            (begun,) = await asyncio.gather(following, return_exceptions=True)
            if isinstance(begun, tuple):
                await begun[1].aclose()


async def list_parts(
    client: ApiClient,
    path: str,
    decode: Callable[[bytes], _Part],
    *,
    query: Mapping[str, str] | None = None,
    accept: str = JSON,
    retries: int = 0,
) -> AsyncGenerator[_Part]:
    """The parts of one answer. `decode` raises msgspec's errors for what is no list. Retries are for Retry-After."""
    while True:
        try:
            async with (
                client.stream(path, query, accept=accept, timeout_seconds=REQUEST_TIMEOUT_SECONDS) as response,
                contextlib.aclosing(_parts(response, decode)) as parts,
            ):
                async for part in parts:
                    yield part
            return
        except _NO_LIST as error:
            raise TransportError(f"{client.server} did not answer as a Kubernetes API server does: {error}") from None
        except StatusError as error:  # which comes before any part
            if not retries or not error.retry_after_seconds:
                raise
            retries -= 1
            await asyncio.sleep(error.retry_after_seconds)


async def _parts(response: aiohttp.ClientResponse, decode: Callable[[bytes], _Part]) -> AsyncGenerator[_Part]:
    opening, pending, search_from = b"", bytearray(), PART_BYTES
    async for chunk in response.content.iter_any():
        pending += chunk
        while between := _BETWEEN_ITEMS.search(pending, search_from):
            try:
                part = decode(b"".join([opening, memoryview(pending)[: between.start()], _CLOSING]))
            except _NO_LIST:
                search_from = 2 * between.end()  # so that wrong guesses cost no more than a second reading
                continue
            del pending[: between.end()]
            opening, search_from = _OPENING, PART_BYTES
            yield part
            await asyncio.sleep(0)
        search_from = max(search_from, len(pending))
        await let_gather(response, len(chunk), _GATHER_SECONDS)
    yield decode(opening + pending)

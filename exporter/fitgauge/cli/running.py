"""Runs a coroutine for a one-shot command."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

_Result = TypeVar("_Result")


def result_of(work: Awaitable[_Result]) -> _Result:
    """Python 3.11's asyncio.run takes the repr of its result, which for a large cluster is hundreds of megabytes."""
    results = []

    async def keep() -> None:
        results.append(await work)

    asyncio.run(keep())
    return results.pop()

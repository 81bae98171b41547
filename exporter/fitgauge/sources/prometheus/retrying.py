"""Asks again after a refusal that may be chance.

A block takes several queries. Were it split after each such refusal, it would take more, and meet more refusals.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import StatusError

TOO_MANY_REQUESTS = 429
_FURTHER_TRIES = 2
_QUICK_SECONDS = 2.0  # a slower failure is the query's own fault

_Result = TypeVar("_Result")


async def with_retries(ask: Callable[..., Awaitable[_Result]], *arguments: object) -> _Result:
    backoff = Backoff()
    for _ in range(_FURTHER_TRIES):
        began = time.monotonic()
        try:
            return await ask(*arguments)
        except StatusError as error:
            if (error.status or 0) < TOO_MANY_REQUESTS or time.monotonic() - began > _QUICK_SECONDS:
                raise
            if error.status == TOO_MANY_REQUESTS:
                await asyncio.sleep(backoff.next_seconds())
    return await ask(*arguments)

"""PromQL queries over HTTP."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

import msgspec

from fitgauge.errors import ConfigError
from fitgauge.net.endpoint import Endpoint
from fitgauge.net.errors import StatusError, TransportError
from fitgauge.sources.cluster.settings import PrometheusSettings

CPU = "container_cpu_usage_seconds_total"
MEMORY = "container_memory_working_set_bytes"
PERIODS = "container_cpu_cfs_periods_total"
THROTTLED = "container_cpu_cfs_throttled_periods_total"
# cAdvisor also has a series for the whole pod and one for its sandbox.
CONTAINERS = 'container!="",container!="POD"'

_MATCHER = r'\s*[A-Za-z_]\w*\s*(?:=|!=|=~|!~)\s*"(?:[^"\\]|\\.)*"\s*'
_SELECTOR = re.compile(rf"{_MATCHER}(?:,{_MATCHER})*")
_QUERY_SECONDS = 120.0
# The query engine's remarks on a query. Any other warning is taken to mean that data was left out.
_HINTS = ("PromQL info:", "PromQL warning:")
_WARNING_CHARACTERS = 300
# Prometheus has `error`; Google and Azure have `error.message`. The text may be cut short, so it is not parsed.
_REASON = re.compile(r'"(?:error|message)"\s*:\s*"((?:[^"\\]|\\.)+)')


class Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, float] = (0.0, 0.0)
    values: list[tuple[float, float]] = []

    def name(self, label: str) -> str:
        """Kubernetes names are in lower case, and Azure returns label values in any case."""
        return self.metric.get(label, "").lower()


class _Instant(Series, kw_only=True):
    value: tuple[float, float]  # required, or a series without one would read as zero


class _Range(Series, kw_only=True):
    values: list[tuple[float, float]]


class _Data(msgspec.Struct, rename="camel"):
    result: list[msgspec.Raw] | None
    result_type: str | None = None


class _Answer(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: object = None
    warnings: list[str] | None = None
    is_partial: bool | None = msgspec.field(default=None, name="isPartial")  # VictoriaMetrics


_decode_instant = msgspec.json.Decoder(_Instant, strict=False).decode  # values come as text
_decode_range = msgspec.json.Decoder(_Range, strict=False).decode
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


class Transport(Protocol):
    @property
    def url(self) -> object:
        """For messages."""

    @property
    def uses_gzip(self) -> bool: ...

    async def get(self, path: str, query: Mapping[str, str], seconds: float) -> bytearray: ...

    async def close(self) -> None: ...


class Prometheus:
    def __init__(self, settings: PrometheusSettings, transport: Transport | None = None) -> None:
        self.selector = settings.selector.strip().removeprefix("{").removesuffix("}")
        if self.selector and not _SELECTOR.fullmatch(self.selector):
            raise ConfigError(f'--prometheus.selector: expected matchers such as cluster="prod", not {self.selector}')
        self._endpoint: Transport = transport or Endpoint(settings.endpoint)
        self._warnings: list[str] = []
        self.own_cluster = ""  # matchers that a Census found

    @property
    def url(self) -> object:
        return self._endpoint.url

    @property
    def uses_gzip(self) -> bool:
        return self._endpoint.uses_gzip

    def select(self, name: str, *matchers: str) -> str:
        return self.select_in_any_cluster(name, *matchers, self.own_cluster)

    def select_in_any_cluster(self, name: str, *matchers: str) -> str:
        return f"{name}{{{','.join(filter(None, (*matchers, self.selector)))}}}"

    async def instant(self, query: str, time: float, seconds: float = _QUERY_SECONDS) -> list[Series]:
        result = await self._get("query", seconds, query=query, time=time)
        return await asyncio.to_thread(lambda: [_series(raw, _decode_instant) for raw in result])

    async def samples(self, selector: str, seconds: int, time: float, wait_seconds: float) -> list[Series]:
        """As they were stored, in the `seconds` up to `time`."""
        result = await self._get("query", wait_seconds, query=f"{selector}[{seconds}s]", time=time)
        return await asyncio.to_thread(lambda: [_series(raw, _decode_range) for raw in result])

    async def over(
        self, query: str, first: int, last: int, step: int, seconds: float = _QUERY_SECONDS
    ) -> Iterator[Series]:
        """Decoded one series at a time, as the result is read."""
        result = await self._get("query_range", seconds, query=query, start=first, end=last, step=step)
        return (_series(raw, _decode_range) for raw in result)

    def take_warnings(self) -> str:
        """Why the answers since the last call may lack data. Empty if they are whole."""
        warnings, self._warnings = self._warnings, []
        return "; ".join(dict.fromkeys(warnings))[:_WARNING_CHARACTERS]

    async def close(self) -> None:
        await self._endpoint.close()

    async def _get(self, path: str, seconds: float, **fields: object) -> list[msgspec.Raw]:
        # Only Prometheus's own parameters: Google refuses others. Thanos and VictoriaMetrics say when they are partial.
        query = {name: str(value) for name, value in fields.items()}
        try:
            body = await self._endpoint.get(f"api/v1/{path}", query, seconds)
        except StatusError as error:
            if error.status and (reason := _REASON.search(error.message)):
                raise StatusError(error.status, reason[1].replace('\\"', '"'), error.retry_after_seconds) from None
            raise
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except _UNREADABLE as error:
            raise self._no_answer(str(error) if body.strip() else "the body is empty") from None
        if answer.status != "success" or answer.error:
            raise StatusError(200, " ".join(f"the query failed: {answer.error or answer.status}".split())[:300])
        # Go writes an empty list as null, but then the type is there too.
        if answer.data is None or (answer.data.result is None and not answer.data.result_type):
            raise self._no_answer("it holds no result")
        self._warnings += [each for each in answer.warnings or () if each and not any(h in each for h in _HINTS)]
        if answer.is_partial:
            self._warnings.append("isPartial")
        return answer.data.result or []

    def _no_answer(self, cause: str) -> TransportError:
        return TransportError(f"{self._endpoint.url} did not answer as Prometheus does: {cause}")


def _series(raw: msgspec.Raw, decode: Callable[[bytes], Series]) -> Series:
    try:
        return decode(bytes(raw).replace(b'"+Inf"', b'"Inf"'))  # msgspec reads no plus sign
    except _UNREADABLE as error:
        raise TransportError(f"a series is not as Prometheus writes them: {error}") from None

"""Reads one node's kubelet directly. Going through the API server would need nodes/proxy, which is not read-only."""

import math
import random
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp
from yarl import URL

from fitgauge.kube.status import response_error
from fitgauge.model.node import Node
from fitgauge.model.usage import Usage
from fitgauge.net.errors import KubeError, TransportError
from fitgauge.net.http import new_session, read_body, transport_errors
from fitgauge.net.proxy import proxy_for
from fitgauge.sources.cluster.decode.wire import ODD_OBJECT_ERRORS
from fitgauge.sources.cluster.settings import KubeletSettings
from fitgauge.sources.usage.kubelet_pages import Reading, Subject, read_cadvisor, read_resource, read_summary, to_usage
from fitgauge.sources.usage.kubelet_rates import Rates, merge

RESOURCE, SUMMARY, CADVISOR = "/metrics/resource", "/stats/summary?only_cpu_and_memory=true", "/metrics/cadvisor"
PERMISSIONS = {RESOURCE: "get nodes/metrics", SUMMARY: "get nodes/stats", CADVISOR: "get nodes/metrics"}
MAX_BODY_BYTES = 64 << 20
CADVISOR_SECONDS = 120.0  # its page is megabytes, and throttling matters only when it lasts
REFUSED_TICKS = 4  # how long a page that is refused is left alone, as long as another one answers


@dataclass(frozen=True, repr=False)
class Caller:
    """How every kubelet is called on this tick."""

    settings: KubeletSettings
    tls: ssl.SSLContext
    headers: Mapping[str, str]
    proxy_url: str
    interval_seconds: float


class Kubelet:
    def __init__(self) -> None:
        self.failed = False
        self.tried_at = -math.inf
        self.errors: dict[str, KubeError] = {}
        """By page, from its latest request."""
        self._rates = Rates()
        self._asked_at: dict[str, float] = {}
        self._cadvisor_due = -math.inf
        self._cadvisor_reads = 0

    async def read(self, node: Node, caller: Caller, *, throttling: bool) -> Usage:
        """Either of the first two pages is enough. Raises KubeError when neither gives anything."""
        was_failing, self.tried_at = self.failed, time.monotonic()
        if was_failing:
            self.errors.clear()
        self.failed = True
        origin = _origin(node, caller.settings)
        # A session for each read: a TLS connection kept open to every node would take a quarter of a MiB each.
        async with new_session() as session:
            resource = await self._get(session, origin, RESOURCE, caller)
            if isinstance(error := self.errors.get(RESOURCE), TransportError):
                raise error  # a dead node is waited for once, not three times
            summary = await self._get(session, origin, SUMMARY, caller)
            readings = merge(read_resource(resource or b"", time.time()), self._read_summary(summary))
            if not readings:
                raise self.errors.get(RESOURCE) or TransportError(f"{origin} gave no samples")
            self.failed = False
            if not throttling:
                self._forget_throttling()
            elif time.monotonic() >= self._cadvisor_due:
                self._read_throttling(await self._get(session, origin, CADVISOR, caller), caller)
        return to_usage(node.name, self._rates.complete(readings))

    def _read_summary(self, body: bytearray | None) -> dict[Subject, Reading]:
        try:
            return read_summary(body)[1] if body else {}
        except ODD_OBJECT_ERRORS as error:
            self.errors[SUMMARY] = TransportError(f"the summary cannot be read: {error}")
            return {}

    def _read_throttling(self, body: bytearray | None, caller: Caller) -> None:
        if body is None:
            self._rates.forget_throttling()
            self._cadvisor_reads = 0
        else:
            self._rates.update_throttling(read_cadvisor(body), time.monotonic())
            self._cadvisor_reads += 1
        # The second read follows at once, to have a ratio soon. Jitter then spreads the nodes over the ticks.
        period = min(4 * caller.interval_seconds, CADVISOR_SECONDS) * random.uniform(0.5, 1)
        self._cadvisor_due = time.monotonic() + (0 if self._cadvisor_reads == 1 else period)

    def _forget_throttling(self) -> None:
        self._rates.forget_throttling()
        self._cadvisor_reads = 0
        self.errors.pop(CADVISOR, None)

    async def _get(self, session: aiohttp.ClientSession, origin: URL, page: str, caller: Caller) -> bytearray | None:
        error = self.errors.get(page)
        refused = error is not None and error.status in (403, 404)
        if refused and time.monotonic() - self._asked_at[page] < REFUSED_TICKS * caller.interval_seconds:
            return None
        self._asked_at[page] = time.monotonic()
        self.errors.pop(page, None)
        try:
            with transport_errors(str(origin)):
                async with session.get(
                    origin.join(URL(page)),
                    headers=caller.headers,
                    ssl=caller.tls,
                    proxy=proxy_for(origin, caller.proxy_url),
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(total=caller.settings.timeout_seconds, ceil_threshold=math.inf),
                ) as response:
                    if response.status == 200:
                        return await read_body(response, MAX_BODY_BYTES)
                    self.errors[page] = await response_error(response)
        except KubeError as failure:
            failure.__context__ = None  # it is kept, and must not keep a connection's buffers
            self.errors[page] = failure.with_traceback(None)
        return None


def _origin(node: Node, settings: KubeletSettings) -> URL:
    for wanted in settings.address_types:
        for address_type, address in node.addresses:
            if address_type == wanted and address:
                try:
                    return URL.build(scheme="https", host=address, port=node.kubelet_port)
                except ValueError:
                    continue
    raise TransportError(f"node {node.name} has no address of type {', '.join(settings.address_types)}")

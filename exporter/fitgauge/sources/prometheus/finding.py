"""A backfill that first finds its Prometheus in the cluster, or checks the Service that it was given."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

import structlog
from msgspec import structs

from fitgauge.errors import FitgaugeError
from fitgauge.history.past_usage import PastUsage
from fitgauge.kube.client import ApiClient
from fitgauge.model.snapshot import Snapshot
from fitgauge.net.backoff import Backoff
from fitgauge.net.errors import KubeError
from fitgauge.sources.cluster.settings import PrometheusSettings
from fitgauge.sources.prometheus.candidates import USUAL_NAMESPACES, Candidates, list_candidates, list_usual_candidates
from fitgauge.sources.prometheus.census import Census, MixtureError
from fitgauge.sources.prometheus.checked import CHECK_SECONDS, CheckedBackfill
from fitgauge.sources.prometheus.client import MEMORY, Prometheus
from fitgauge.sources.prometheus.holdings import Holdings, examine
from fitgauge.sources.prometheus.sample import Sample, sample_of
from fitgauge.sources.prometheus.service import AUTO, Service, ServiceAddress, ServiceProxy, named_service, tenant_of

log = structlog.get_logger()

LIST_SECONDS = 10.0
PROBE_SECONDS = 10.0  # for each of a candidate's two queries
_MOST_PROBED = 8
_MOST_REASONS = 3
_NOT_FOUND_YET = Service("", "", "")
WHAT_TO_PASS = "Pass --prometheus.url with a URL, with service:NAMESPACE/NAME:PORT, or with none"
_WHAT_TO_SET = "Pass --prometheus.url (the chart's backfill.url) with a URL, or with none"
_OPENSHIFT = (
    "OpenShift's monitoring wants a token. With the role cluster-monitoring-view, pass "
    "--prometheus.url https://HOST (from oc get route thanos-querier -n openshift-monitoring) and "
    "--prometheus.bearer-token-file with a file that holds the output of oc whoami -t"
)


class ClusterBackfill(CheckedBackfill):
    """For `auto` and `service:`.

    With `direct`, only the usual namespaces are searched, and the API server's proxy is not used.
    With `optional`, to find none is no fault.
    """

    def __init__(
        self,
        client: ApiClient,
        settings: PrometheusSettings,
        namespaces: Sequence[str] = (),
        *,
        retry_forever: bool = False,
        group_labels: Sequence[str] = (),
        pause_seconds: float = 300.0,
        direct: bool = False,
        optional: bool = False,
    ) -> None:
        self._client, self._settings, self._own_namespaces = client, settings, namespaces
        self._is_direct, self._is_optional, self._tenant = direct, optional, tenant_of(settings.endpoint)
        self._named = None if settings.endpoint.url == AUTO else named_service(settings.endpoint)
        self._route = self._route_to(self._named or _NOT_FOUND_YET, client)
        self._routes = [self._route]  # and those that `connect` gave, which follow when another store is chosen
        self._origin = ""  # a sentence on the store, once it is chosen
        super().__init__(
            Prometheus(settings, self._route),
            retry_forever=retry_forever,
            group_labels=group_labels,
            pause_seconds=pause_seconds,
        )

    async def find(self, snapshot: Snapshot) -> None:
        """Only chooses the store, for a command that reads no history."""
        try:
            await self._prepare(sample_of(snapshot))
        finally:
            await self._store.close()

    def connect(self) -> Prometheus | None:
        """A connection of the caller's own to the store, once that is chosen."""
        if not self._origin:
            return None
        self._routes.append(self._route_to(self._route.service, ApiClient(self._client.credentials)))
        return Prometheus(self._settings, self._routes[-1])

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        added = super().added_to(snapshot)
        if self._is_optional and not self._is_ready:
            return structs.replace(added, sources=snapshot.sources, backfill_progress=None)
        return added

    async def blocks(self, snapshot: Snapshot) -> AsyncIterator[PastUsage]:
        blocks = super().blocks(snapshot)
        del snapshot  # this can take long, and would keep every pod of that moment alive
        try:
            async for block in blocks:
                yield block
        except FitgaugeError as error:
            if not self._is_ready:
                raise
            raise FitgaugeError(f"{self._route.service}: {error}. {WHAT_TO_PASS}") from None

    def _route_to(self, service: Service, client: ApiClient) -> ServiceAddress | ServiceProxy:
        return ServiceAddress(service) if self._is_direct else ServiceProxy(client, service)

    def _pause(self, backoff: Backoff) -> float:
        return max(super()._pause(backoff), self._pause_seconds)

    def _tell(self, obstacle: FitgaugeError) -> None:
        if self._is_optional and not isinstance(obstacle, MixtureError):
            log.info(
                "found no Prometheus, so history is from live usage; looking again now and then", why=str(obstacle)
            )
        else:
            super()._tell(obstacle)

    async def _prepare(self, sample: Sample) -> list[str]:
        if self._origin:
            with contextlib.suppress(KubeError):  # it may have moved, or be gone
                await self._take_census(sample)
                return [self._origin, self._census.note]
        self._origin = ""
        async with self._client:
            holdings = await (self._check(self._named, sample) if self._named else self._search(sample))
        self._origin = f"History is from {self._route.service}, which holds {holdings.days_text}."
        return [self._origin, self._census.note]

    async def _take_census(self, sample: Sample) -> None:
        if (verdict := await self._count_clusters(sample)).is_mixture:
            raise MixtureError(self._route.service, verdict, "" if self._is_direct else self._route.service.flags)

    async def _adopt(self, service: Service, holdings: Holdings, sample: Sample) -> Holdings:
        for route in self._routes:
            route.service = service
        self._census = Census(self._store)
        await self._take_census(sample)
        # The days that were measured may be another cluster's.
        return await examine(self._store, sample, CHECK_SECONDS) if self._census.verdict.selector else holdings

    async def _check(self, service: Service, sample: Sample) -> Holdings:
        try:
            return await self._adopt(service, await self._examine(service, sample, CHECK_SECONDS), sample)
        except KubeError as error:
            raise FitgaugeError(f"cannot read history from Prometheus: {_why_not(service, error)}") from None

    async def _search(self, sample: Sample) -> Holdings:
        remedy = _WHAT_TO_SET if self._is_direct else WHAT_TO_PASS
        if not sample.pods:
            raise FitgaugeError(f"no pod is running, by which to know this cluster's Prometheus. {remedy}")
        try:
            candidates = await self._candidates()
        except (KubeError, TimeoutError) as error:
            raise FitgaugeError(f"cannot list Services: {str(error) or 'no answer in time'}. {remedy}") from None
        services = [replace(each, tenant=self._tenant or each.tenant) for each in candidates.services[:_MOST_PROBED]]
        results = await asyncio.gather(*(self._probe(service, sample) for service in services))
        reasons = [each for each in results if isinstance(each, str)]
        usable = [(service, each) for service, each in zip(services, results, strict=True) if not isinstance(each, str)]
        mixtures = []
        for service, holdings in sorted(
            usable, key=lambda each: _merit(*each), reverse=True
        ):  # equals keep their order
            try:
                return await self._adopt(service, holdings, sample)
            except MixtureError as error:
                mixtures.append(error)
            except KubeError as error:
                reasons.append(_why_not(service, error))
        if mixtures:
            raise mixtures[0]
        if candidates.has_openshift_monitoring:
            raise FitgaugeError(". ".join([*reasons[:_MOST_REASONS], _OPENSHIFT]))
        where = " in the usual namespaces" if self._is_direct else ""
        said = reasons[:_MOST_REASONS] or [f"no Service{where} looks like a Prometheus"]
        raise FitgaugeError(". ".join([*said, remedy]))

    async def _candidates(self) -> Candidates:
        async with asyncio.timeout(LIST_SECONDS):
            if self._is_direct:
                return await list_usual_candidates(self._client)
            return await list_candidates(self._client, self._own_namespaces)

    async def _probe(self, service: Service, sample: Sample) -> Holdings | str:
        """Or why it can't be used."""
        try:
            holdings = await self._examine(service, sample, PROBE_SECONDS)
        except KubeError as error:
            return _why_not(service, error)
        narrowed = " under --prometheus.selector" if self._settings.selector else ""
        return holdings if holdings.pod_share else f"{service} has no {MEMORY} for this cluster's pods{narrowed}"

    async def _examine(self, service: Service, sample: Sample, seconds: float) -> Holdings:
        route = self._route_to(service, ApiClient(self._client.credentials))
        try:
            return await examine(Prometheus(self._settings, route), sample, seconds)
        finally:
            await route.close()


def _why_not(service: Service, error: KubeError) -> str:
    if error.status == 403 and "services/proxy" in str(error):
        return f"{service} needs get on services/proxy in {service.namespace} ({error})"
    return f"{service} gives no usable answer ({error})"


def _merit(service: Service, holdings: Holdings) -> tuple[bool, bool, bool, int]:
    """A Prometheus may keep hours and leave the rest to Thanos. But any team can make a Service that claims more."""
    days = holdings.days or 0
    return holdings.pod_share >= 0.5, days >= 1, service.namespace in USUAL_NAMESPACES, round(days)

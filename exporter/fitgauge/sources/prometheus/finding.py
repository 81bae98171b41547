"""A backfill that first finds its Prometheus in the cluster, or checks the Service that it was given."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

import structlog
from msgspec import structs

from fitgauge.errors import FitgaugeError
from fitgauge.history.backfill import PastUsage
from fitgauge.kube.client import ApiClient
from fitgauge.model.snapshot import Snapshot
from fitgauge.net.errors import KubeError
from fitgauge.sources.cluster.settings import PrometheusSettings
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.candidates import USUAL_NAMESPACES, Candidates, list_candidates
from fitgauge.sources.prometheus.client import MEMORY, Prometheus
from fitgauge.sources.prometheus.holdings import Holdings, Sample, examine, sample_of
from fitgauge.sources.prometheus.service import AUTO, Service, ServiceProxy, named_service, tenant_of

log = structlog.get_logger()

LIST_SECONDS = 10.0
PROBE_SECONDS = 10.0  # for each of a candidate's three queries
_NAMED_PROBE_SECONDS = 120.0
_MOST_PROBED = 8
_MOST_REASONS = 3
_SEARCH_AGAIN_SECONDS = 300.0
_NOT_FOUND_YET = Service("", "", "")
WHAT_TO_PASS = "Pass --prometheus.url with a URL, with service:NAMESPACE/NAME:PORT, or with none"
_OPENSHIFT = (
    "OpenShift's monitoring can't be reached through the API server. With the role cluster-monitoring-view, pass "
    "--prometheus.url https://HOST (from oc get route thanos-querier -n openshift-monitoring) and "
    "--prometheus.bearer-token-file with a file that holds the output of oc whoami -t"
)


class ClusterBackfill(Backfill):
    """For `auto` and `service:`. With `retry_forever` it keeps looking; otherwise finding none is an error."""

    def __init__(
        self,
        client: ApiClient,
        settings: PrometheusSettings,
        namespaces: Sequence[str] = (),
        *,
        retry_forever: bool = False,
        group_labels: Sequence[str] = (),
    ) -> None:
        self.origin = ""  # a sentence on the store that was taken
        self._client, self._settings, self._own_namespaces = client, settings, namespaces
        self._keeps_looking, self._tenant = retry_forever, tenant_of(settings.endpoint)
        self._named = None if settings.endpoint.url == AUTO else named_service(settings.endpoint)
        self._proxy = ServiceProxy(client, self._named or _NOT_FOUND_YET)
        self._is_chosen = False
        super().__init__(Prometheus(settings, self._proxy), retry_forever=retry_forever, group_labels=group_labels)

    async def find(self, snapshot: Snapshot) -> None:
        """Only chooses the store, for a command that reads no history."""
        async with self._client:
            self._proxy.service, _ = await self._choose_with_retries(sample_of(snapshot))
            self._is_chosen = True

    def connect(self) -> Prometheus | None:
        """A connection of the caller's own to the store, once that is chosen."""
        if not self._is_chosen:
            return None
        return Prometheus(self._settings, ServiceProxy(ApiClient(self._client.credentials), self._proxy.service))

    async def blocks(self, snapshot: Snapshot) -> AsyncIterator[PastUsage]:
        async with self._client:
            sample = await asyncio.to_thread(sample_of, snapshot)
            self._proxy.service, holdings = await self._choose_with_retries(sample)
            self._is_chosen = True
            self.origin = f"History is from {self._proxy.service}, which holds {holdings.days_text}."
            log.info(self.origin)
            blocks = super().blocks(snapshot)
            del snapshot  # this can take long, and would keep every pod of that moment alive
            try:
                async for block in blocks:
                    yield block
            except FitgaugeError as error:
                raise FitgaugeError(f"{self._proxy.service}: {error}. {WHAT_TO_PASS}") from None

    async def _choose_with_retries(self, sample: Sample) -> tuple[Service, Holdings]:
        logged = ""
        while True:
            try:
                return await (self._check(self._named, sample) if self._named else self._search(sample))
            except FitgaugeError as error:
                if not self._keeps_looking:
                    raise
                if str(error) != logged:
                    log.warning("no history from Prometheus; trying again every 5 minutes", error=str(error))
                logged = str(error)
            self.status = structs.replace(self.status, up=False)
            await asyncio.sleep(_SEARCH_AGAIN_SECONDS)

    async def _check(self, service: Service, sample: Sample) -> tuple[Service, Holdings]:
        found = await self._examine(service, sample, _NAMED_PROBE_SECONDS)
        if isinstance(found, str):
            raise FitgaugeError(f"cannot read history from Prometheus: {found}")
        return service, found

    async def _search(self, sample: Sample) -> tuple[Service, Holdings]:
        if not sample.pods:
            raise FitgaugeError(f"no pod is running, by which to know this cluster's Prometheus. {WHAT_TO_PASS}")
        candidates = await self._candidates()
        services = [replace(each, tenant=self._tenant or each.tenant) for each in candidates.services[:_MOST_PROBED]]
        results = await asyncio.gather(*(self._examine(service, sample, PROBE_SECONDS) for service in services))
        usable, reasons = [], []
        for service, found in zip(services, results, strict=True):
            if isinstance(found, str):
                reasons.append(found)
            elif not found.pod_share:
                narrowed = " under --prometheus.selector" if self._settings.selector else ""
                reasons.append(f"{service} has no {MEMORY} for this cluster's pods{narrowed}")
            else:
                usable.append((service, found))
        if usable:
            return max(usable, key=lambda each: _merit(*each))  # of equals, the first
        said = reasons[:_MOST_REASONS] or ["no Service looks like a Prometheus"]
        if candidates.has_openshift_monitoring:
            raise FitgaugeError(". ".join([*reasons[:_MOST_REASONS], _OPENSHIFT]))
        raise FitgaugeError(". ".join([*said, WHAT_TO_PASS]))

    async def _candidates(self) -> Candidates:
        try:
            async with asyncio.timeout(LIST_SECONDS):
                return await list_candidates(self._client, self._own_namespaces)
        except (KubeError, TimeoutError) as error:
            raise FitgaugeError(f"cannot list Services: {str(error) or 'no answer in time'}. {WHAT_TO_PASS}") from None

    async def _examine(self, service: Service, sample: Sample, seconds: float) -> Holdings | str:
        """Or why it can't be used."""
        prometheus = Prometheus(self._settings, ServiceProxy(self._client, service))
        try:
            holdings = await examine(prometheus, sample, seconds, has_selector=bool(self._settings.selector))
        except KubeError as error:
            if error.status == 403 and "services/proxy" in str(error):
                return f"{service} needs get on services/proxy in {service.namespace} ({error})"
            return f"{service} gives no usable answer ({error})"
        if holdings.several_clusters and (holdings.pod_share or self._named):
            selector = shlex.quote(holdings.selector or 'LABEL="THIS-CLUSTER"')
            return f"{service} holds several clusters, so it needs {service.flags} --prometheus.selector {selector}"
        return holdings


def _merit(service: Service, holdings: Holdings) -> tuple[bool, bool, bool, int]:
    """A Prometheus may keep hours and leave the rest to Thanos. But any team can make a Service that claims more."""
    days = holdings.days or 0
    return holdings.pod_share >= 0.5, days >= 1, service.namespace in USUAL_NAMESPACES, round(days)

"""A Prometheus inside the cluster, reached through the API server's service proxy or at its own address."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

import aiohttp
from yarl import URL

from fitgauge.errors import ConfigError
from fitgauge.kube.client import ApiClient
from fitgauge.kube.discovery import in_cluster
from fitgauge.net.endpoint import MAX_ANSWER_BYTES, NO_GZIP, EndpointSettings, get_answer
from fitgauge.net.http import new_session, transport_errors

AUTO, NONE, SERVICE = "auto", "none", "service:"
_NAME = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
# No part of the prefix begins with a dot, so that it can't lead out of the proxy to the API itself.
_SERVICE = re.compile(rf"{SERVICE}({_NAME})/((?:https:)?{_NAME}):({_NAME})((?:/[\w~:-][\w.~:-]*)*)/?", re.ASCII)
_TENANT_HEADER = "X-Scope-OrgID"
_TENANT = re.compile(rf"{_TENANT_HEADER}\s*[:=]\s*([!-?A-~][!-~]*)", re.IGNORECASE)  # not @file, which is for secrets


@dataclass(frozen=True)
class Service:
    namespace: str
    name: str  # after "https:" if it serves TLS
    port: str
    prefix: str = ""
    tenant: str = ""
    address: str = ""  # a URL that works inside the cluster, if the Service was listed

    def __str__(self) -> str:
        return f"{SERVICE}{self.namespace}/{self.name}:{self.port}{self.prefix}"

    @property
    def headers(self) -> dict[str, str]:
        return {_TENANT_HEADER: self.tenant} if self.tenant else {}

    @property
    def flags(self) -> str:
        """What to pass for this one."""
        header = f" --prometheus.header {shlex.quote(f'{_TENANT_HEADER}: {self.tenant}')}" if self.tenant else ""
        return f"--prometheus.url {self}{header}"


def is_in_cluster(endpoint: EndpointSettings) -> bool:
    return endpoint.url == AUTO or endpoint.url.startswith(SERVICE)


def runs_inside(client: ApiClient) -> bool:
    """Whether this is a pod of the cluster that `client` reads. Elsewhere, a Service's address is a stranger's."""
    own = os.environ.get("KUBERNETES_SERVICE_HOST", "").strip("[]")
    host = URL(client.server).host or ""
    return in_cluster() and (host == own or f"{host}.".startswith("kubernetes.default.svc."))


def named_service(endpoint: EndpointSettings) -> Service:
    if not (found := _SERVICE.fullmatch(endpoint.url)):
        raise ConfigError(f"{endpoint.flag}.url: expected service:NAMESPACE/NAME:PORT[/PREFIX]")
    return Service(found[1], found[2], found[3], found[4], tenant_of(endpoint))


def tenant_of(endpoint: EndpointSettings) -> str:
    """The one setting that may pass through the API server. Any other is refused, since it may be a secret."""
    tenants = [found[1] for header in endpoint.headers if (found := _TENANT.fullmatch(header.strip()))]
    bare = EndpointSettings(endpoint.flag, endpoint.url)
    if len(tenants) < len(endpoint.headers) or replace(endpoint, headers=()) != bare:
        raise ConfigError(
            f"{endpoint.flag}.url auto and service: send none of Prometheus's credentials, "
            f"and no header but '{_TENANT_HEADER}: TENANT'. For those, pass an http:// or https:// URL"
        )
    return tenants[-1] if tenants else ""


class ServiceProxy:
    """A transport for Prometheus. It closes `client`."""

    uses_gzip = True

    def __init__(self, client: ApiClient, service: Service) -> None:
        self._client, self.service = client, service

    @property
    def url(self) -> str:
        return str(self.service)

    async def get(self, path: str, query: Mapping[str, str], seconds: float) -> bytearray:
        service = self.service
        proxy = f"/api/v1/namespaces/{service.namespace}/services/{service.name}:{service.port}/proxy"
        return await self._client.get_proxied(
            f"{proxy}{service.prefix}/{path}",
            query,
            service.headers,
            timeout_seconds=seconds,
            max_bytes=MAX_ANSWER_BYTES,
        )

    async def close(self) -> None:
        await self._client.close()


class ServiceAddress:
    """A transport for Prometheus, from inside the cluster. It has no credentials to send, and uses no proxy."""

    uses_gzip = False

    def __init__(self, service: Service) -> None:
        self.service = service
        self._session: aiohttp.ClientSession | None = None

    @property
    def url(self) -> str:
        return self.service.address

    async def get(self, path: str, query: Mapping[str, str], seconds: float) -> bytearray:
        self._session = self._session or new_session()
        with transport_errors(self.url):
            url = f"{self.url}{self.service.prefix}/{path}"
            return await get_answer(self._session, url, seconds, params=query, headers=self.service.headers | NO_GZIP)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

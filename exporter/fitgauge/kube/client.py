"""The API client. It can GET, and ask for token and access reviews, which store nothing. It has no other verb."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import aiohttp
import msgspec
from yarl import URL

from fitgauge.kube.credentials import Credentials
from fitgauge.kube.discovery import find_access
from fitgauge.kube.status import response_error
from fitgauge.net.errors import StatusError, TransportError
from fitgauge.net.http import new_session, read_body, transport_errors
from fitgauge.net.proxy import is_loopback, proxy_for

T = TypeVar("T")

JSON = "application/json"
REQUEST_TIMEOUT_SECONDS = 70.0  # the API server gives up on a request after 60
REVIEW_TIMEOUT_SECONDS = 8.0  # within a scrape's default 10
MAX_RETRIES = 10
_ERROR_BYTES = 1 << 16


class User(msgspec.Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class _Verdict(msgspec.Struct):
    authenticated: bool = False
    user: User | None = None
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Verdict


class _Refusal(msgspec.Struct):
    kind: str = ""
    message: str = ""


class ApiClient:
    """Use it as an async context manager. Every failure of a call is a KubeError."""

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        cluster = credentials.access.cluster
        self.server = cluster.server
        self._proxy = proxy_for(URL(self.server), cluster.proxy_url)
        nearby = cluster.disable_compression or (is_loopback(URL(self.server)) and not self._proxy)
        self._encoding = "identity" if nearby else "gzip"
        self._session: aiohttp.ClientSession | None = None

    @classmethod
    def discover(cls, kubeconfig: str | Path | None = None, context: str | None = None) -> Self:
        """A client for the cluster that kubectl would use. Raises ConfigError; calls nobody yet."""
        return cls(Credentials(lambda: find_access(kubeconfig, context)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def get(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        accept: str = JSON,
        timeout_seconds: float = REQUEST_TIMEOUT_SECONDS,
        retries: int = MAX_RETRIES,
    ) -> bytearray:
        """The whole body. Waits and tries again when the server asks for that with Retry-After."""
        while True:
            try:
                async with self.stream(path, query, accept=accept, timeout_seconds=timeout_seconds) as response:
                    return await read_body(response)
            except StatusError as error:
                if not retries or not error.retry_after_seconds:
                    raise
                retries -= 1
                await asyncio.sleep(error.retry_after_seconds)

    async def get_proxied(
        self, path: str, query: Mapping[str, str], headers: Mapping[str, str], *, timeout_seconds: float, max_bytes: int
    ) -> bytearray:
        """From a server behind the API server's proxy, which passes on `headers` and not our credentials."""
        async with self._request(path, query, JSON, timeout_seconds, review=None, passed_on=headers) as response:
            return await read_body(response, max_bytes)

    def stream(
        self, path: str, query: Mapping[str, str] | None, *, accept: str, timeout_seconds: float
    ) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """An open, successful response. The deadline covers reading it."""
        return self._request(path, query, accept, timeout_seconds, review=None)

    async def review_token(self, token: str) -> User | None:
        """Whose token this is, or None if the cluster does not accept it."""
        verdict = await self._review("authentication.k8s.io", "TokenReview", {"token": token})
        return verdict.user if verdict.authenticated else None

    async def review_access(self, user: User, path: str) -> bool:
        """Whether `user` may `get` the non-resource URL `path`."""
        subject = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        spec = {**subject, "nonResourceAttributes": {"path": path, "verb": "get"}}
        return (await self._review("authorization.k8s.io", "SubjectAccessReview", spec)).allowed

    def decode(self, body: bytes | bytearray, decoder: msgspec.json.Decoder[T]) -> T:
        try:
            return decoder.decode(body)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise TransportError(f"{self.server} did not answer as a Kubernetes API server does: {error}") from None

    async def _review(self, group: str, kind: str, spec: dict[str, Any]) -> _Verdict:
        review = msgspec.json.encode({"apiVersion": f"{group}/v1", "kind": kind, "spec": spec})
        async with self._request(
            f"/apis/{group}/v1/{kind.lower()}s", None, JSON, REVIEW_TIMEOUT_SECONDS, review
        ) as response:
            return self.decode(await read_body(response), msgspec.json.Decoder(_Review)).status

    @contextlib.asynccontextmanager
    async def _request(
        self,
        path: str,
        query: Mapping[str, str] | None,
        accept: str,
        timeout_seconds: float,
        review: bytes | None,
        passed_on: Mapping[str, str] | None = None,  # None if the API server itself answers
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._session = self._session or new_session()
        headers = [("Accept", accept), ("Accept-Encoding", self._encoding), *(passed_on or {}).items()]
        if review:
            headers.append(("Content-Type", JSON))
        secure = self.server.startswith("https:")
        for may_retry in (True, False):
            identity = await self.credentials.current()
            with transport_errors(self.server):
                async with self._session.request(
                    "POST" if review else "GET",
                    self.server + path,
                    params=query,
                    data=review,
                    # Like kubectl, send no credentials in the clear.
                    headers=[*headers, *identity.headers] if secure else headers,
                    ssl=identity.tls,
                    server_hostname=self.credentials.access.cluster.tls_server_name or None if secure else None,
                    proxy=self._proxy,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(
                        total=timeout_seconds, sock_connect=self._session.timeout.sock_connect
                    ),
                ) as response:
                    if 200 <= response.status < 300:
                        yield response
                        return
                    if passed_on is None:
                        error = await response_error(response)
                    else:
                        error = await _own_error_or_raise(response)
            if error.status != 401:
                raise error
            if may_retry:
                self.credentials.refused(identity)
        origin = self.credentials.access.origin
        raise StatusError(401, f"{self.server} does not accept the credentials of {origin}")


async def _own_error_or_raise(response: aiohttp.ClientResponse) -> StatusError:
    """The API server's error. That of a server behind it is raised, since its 401 says nothing of our credentials."""
    body = await read_body(response, _ERROR_BYTES)
    with contextlib.suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
        if (refusal := msgspec.json.decode(body, type=_Refusal)).kind == "Status":
            return StatusError(response.status, " ".join(refusal.message[:300].split()))
    raise StatusError(response.status, " ".join(body[:300].decode(errors="replace").split()))

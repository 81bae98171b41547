"""Keeps credentials fresh: files are read again, and plugins run again, before they expire and after a 401."""

import asyncio
import base64
import math
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from fitgauge.errors import ConfigError
from fitgauge.kube.access import Access, UserEntry
from fitgauge.kube.plugins import Issued, run_auth_provider, run_exec_plugin
from fitgauge.net.errors import CredentialsError
from fitgauge.net.small_file import read_small_file
from fitgauge.net.tls import TlsMaterial, client_context

REREAD_SECONDS = 60.0  # as client-go rereads a token file
RENEW_EARLY_SECONDS = 10.0
RETRY_SECONDS = 1.0  # every watch asks at once; one run of a failing plugin answers them all


@dataclass(frozen=True, repr=False, eq=False)
class Identity:
    headers: tuple[tuple[str, str], ...]
    material: TlsMaterial
    tls: ssl.SSLContext


class Credentials:
    """`find` is called again on each refresh, so that a kubeconfig rewritten by a new login takes effect."""

    def __init__(self, find: Callable[[], Access]) -> None:
        self._find = find
        self.access = find()
        self._lock = asyncio.Lock()
        self._identity: Identity | None = None
        self._reread_at = -math.inf
        self._issued: Issued | None = None
        self._renew_at = math.inf
        self._failure: tuple[float, str] = (-math.inf, "")

    async def current(self) -> Identity:
        async with self._lock:
            if time.time() >= self._renew_at:
                self._forget()
            if self._identity and time.monotonic() < self._reread_at:
                return self._identity
            if time.monotonic() < self._failure[0]:
                raise CredentialsError(self._failure[1])
            try:
                self._identity = await self._load()
            except CredentialsError as error:
                self._failure = (time.monotonic() + RETRY_SECONDS, f"{self.access.origin}: {error}")
                raise CredentialsError(self._failure[1]) from None
            self._reread_at = time.monotonic() + REREAD_SECONDS
            return self._identity

    def refused(self, identity: Identity) -> None:
        """The server did not accept `identity`. Of many callers who saw that, only the first causes a refresh."""
        if identity is self._identity and not self._lock.locked():
            self._forget()

    def _forget(self) -> None:
        self._issued = None
        self._renew_at = math.inf
        self._reread_at = -math.inf

    async def _load(self) -> Identity:
        if self._identity:
            await self._reread_access()
        cluster, user = self.access.cluster, self.access.user
        ca = cluster.certificate_authority_data or _read(cluster.certificate_authority)
        certificate = user.client_certificate_data or _read(user.client_certificate)
        key = user.client_key_data or _read(user.client_key)
        token = _read(user.token_file).decode(errors="replace").strip() or user.token.strip()
        if not token and (issued := await self._issue(ca)):
            token = issued.token.strip()
            if issued.client_certificate_data:
                certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
        material = TlsMaterial(ca, certificate, key, verify=not cluster.insecure_skip_tls_verify)
        # Connections are pooled by context, so keep it for as long as it is right.
        unchanged = self._identity and self._identity.material == material
        tls = self._identity.tls if self._identity and unchanged else client_context(material)
        return Identity(_headers(user, token), material, tls)

    async def _reread_access(self) -> None:
        try:
            access = await asyncio.to_thread(self._find)
        except ConfigError:
            return  # half written or removed; what was read before may well still work
        # `kubectl config use-context` in another terminal must not move a running exporter to another cluster.
        if (access.origin, access.cluster.server) == (self.access.origin, self.access.cluster.server):
            if access.user != self.access.user:
                self._forget()
            self.access = access

    async def _issue(self, ca: bytes) -> Issued | None:
        user = self.access.user
        if self._issued is None:
            if user.exec:
                self._issued = await run_exec_plugin(user.exec, self.access.cluster, ca)
            elif user.auth_provider:
                self._issued = await run_auth_provider(user.auth_provider)
            if self._issued and self._issued.expiration_timestamp:
                now = time.time()
                left = self._issued.expiration_timestamp.timestamp() - now
                self._renew_at = now + max(left - RENEW_EARLY_SECONDS, left / 2, RETRY_SECONDS)
        return self._issued


def _read(path: str) -> bytes:
    return read_small_file(Path(path)) if path else b""


def _headers(user: UserEntry, token: str) -> tuple[tuple[str, str], ...]:
    headers = []
    if token:
        headers.append(("Authorization", f"Bearer {token}"))
    elif user.username:
        headers.append(
            ("Authorization", "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode())
        )
    if user.as_user:
        headers.append(("Impersonate-User", user.as_user))
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for name, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    for name, value in headers:
        if not value.isprintable():
            raise CredentialsError(f"the value for the {name} header holds a line break or a control character")
    return tuple(headers)

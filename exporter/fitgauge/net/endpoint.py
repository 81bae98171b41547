"""An HTTP server that is not the cluster: Prometheus, or another fitgauge. It never sees the cluster's credentials."""

import base64
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from fitgauge.errors import ConfigError
from fitgauge.net.clouds import CloudSignIn
from fitgauge.net.errors import CredentialsError, StatusError
from fitgauge.net.http import new_session, read_body, transport_errors
from fitgauge.net.proxy import is_loopback, proxy_for
from fitgauge.net.small_file import read_small_file
from fitgauge.net.tls import TlsMaterial, client_context

_HEADER = re.compile(r"([A-Za-z0-9_-]+)\s*[:=]\s*([ -~]+)")
MAX_ANSWER_BYTES = 512 << 20
# For a Service's own address. Gzip is a third of Prometheus's work, which is worth it only on a slower network.
# Loopback is no sign of a fast one: it is often `kubectl port-forward`.
NO_GZIP = {"Accept-Encoding": "identity"}
_SERVICE_DOMAINS = (".svc", ".svc.cluster.local")


@dataclass(frozen=True)
class EndpointSettings:
    flag: str  # the prefix of its flags, for messages
    url: str
    bearer_token_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    headers: tuple[str, ...] = ()  # "Name: value", or "Name: @file"
    auth: str | None = None  # one of CLOUDS


async def get_answer(session: aiohttp.ClientSession, url: URL | str, seconds: float, **options: Any) -> bytearray:
    """Raises StatusError for any status but 200. A redirect is one, since it would take our headers to another host."""
    timeout = aiohttp.ClientTimeout(total=seconds)
    async with session.get(url, allow_redirects=False, timeout=timeout, **options) as response:
        body = await read_body(response, MAX_ANSWER_BYTES)
    if response.status != 200:
        raise StatusError(response.status, " ".join(body[:300].decode(errors="replace").split()))
    return body


class Endpoint:
    """Secrets are read for each request, so that rotation needs no restart."""

    def __init__(self, settings: EndpointSettings) -> None:
        self._settings = settings
        self.url = checked_url(settings)
        self._session: aiohttp.ClientSession | None = None
        self._tls: tuple[TlsMaterial, ssl.SSLContext] | None = None
        if bool(settings.username) != bool(settings.password_file):
            raise ConfigError(f"{settings.flag}.username and {settings.flag}.password-file go together")
        if settings.username and settings.bearer_token_file:
            raise ConfigError(f"{settings.flag}: choose a bearer token or a password, not both")
        try:
            headers = self._headers()
            self._context()
        except CredentialsError as error:
            raise ConfigError(f"{settings.flag}: {error}") from None
        self.uses_gzip = {name.lower(): value for name, value in headers.items()}.get("accept-encoding") != "identity"
        self._cloud: CloudSignIn | None = None
        if settings.auth:
            if "authorization" in map(str.lower, headers):
                raise ConfigError(f"{settings.flag}.auth can't be used with a bearer token or a password")
            if self.url.scheme != "https" and not is_loopback(self.url):
                raise ConfigError(f"{settings.flag}.auth needs an https:// URL, or the credentials could be overheard")
            self._cloud = CloudSignIn(f"{settings.flag}.auth", settings.auth, self.url)

    async def get(self, path: str, query: Mapping[str, str] | list[tuple[str, str]], seconds: float) -> bytearray:
        self._session = self._session or new_session()
        # Encoded as a signature needs it, and then sent as it is.
        url = URL(f"{self.url / path}?{urlencode(query, quote_via=quote)}", encoded=True)
        signed = await self._cloud.headers(url, seconds) if self._cloud else {}
        with transport_errors(str(self.url)):
            headers, proxy = self._headers() | signed, proxy_for(self.url, "")
            return await get_answer(self._session, url, seconds, headers=headers, ssl=self._context(), proxy=proxy)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    def _headers(self) -> dict[str, str]:
        settings, headers = self._settings, {}
        for text in settings.headers:
            if not (found := _HEADER.fullmatch(text.strip())):
                raise CredentialsError("a header is written as 'Name: value', or 'Name: @file' for a secret")
            headers[found[1]] = _secret(Path(found[2][1:])) if found[2].startswith("@") else found[2]
        is_a_service = (self.url.host or "").rstrip(".").endswith(_SERVICE_DOMAINS)
        if is_a_service and "accept-encoding" not in map(str.lower, headers):
            headers |= NO_GZIP
        if settings.bearer_token_file:
            headers["Authorization"] = f"Bearer {_secret(settings.bearer_token_file)}"
        if settings.password_file:
            pair = f"{settings.username}:{_secret(settings.password_file)}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        return headers

    def _context(self) -> ssl.SSLContext | bool:
        settings = self._settings
        if self.url.scheme != "https":
            return True
        files = (settings.ca_file, settings.cert_file, settings.key_file)
        ca, certificate, key = (_read(path) if path else b"" for path in files)
        material = TlsMaterial(ca, certificate, key)
        if not self._tls or self._tls[0] != material:
            self._tls = material, client_context(material)
        return self._tls[1]


def checked_url(settings: EndpointSettings) -> URL:
    try:
        url = URL(settings.url)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError(f"{settings.flag}: the URL must begin with http:// or https:// and name a host")
    if url.user or url.password:
        raise ConfigError(f"{settings.flag}: the URL would be logged; use {settings.flag}.password-file for a password")
    return url


def _read(path: Path) -> bytes:
    content = read_small_file(path)
    if not content.strip():
        raise CredentialsError(f"{path} is empty")
    return content


def _secret(path: Path) -> str:
    text = _read(path).decode("utf-8-sig", errors="replace").strip()
    if not text.isprintable():
        raise CredentialsError(f"{path} must hold one line of text")
    return text

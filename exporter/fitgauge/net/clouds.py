"""Signing in to a cloud's managed Prometheus. Each maker's own library finds, keeps and renews the credentials."""

import asyncio
import functools
import importlib
import os
import re
import threading
from collections.abc import Callable

from yarl import URL

from fitgauge.errors import ConfigError
from fitgauge.net.errors import CredentialsError

_Sign = Callable[[URL], dict[str, str]]  # the headers for a GET of this URL; it may block

_AWS_REGION = re.compile(r"(?:^|\.)aps-workspaces(?:-fips)?\.([a-z0-9-]+)\.")
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/monitoring.read"
_AZURE_SCOPE = "https://prometheus.monitor.azure.com/.default"
_CALL_SECONDS = 20  # for one call to a token service; a thread can't be cancelled, so it must end by itself
_ERROR_CHARACTERS = 400


def _aws(server: URL) -> _Sign:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.session import Session

    session = Session()
    in_host = _AWS_REGION.search(server.host or "")
    region = in_host[1] if in_host else os.environ.get("AWS_REGION") or session.get_config_variable("region")
    if not region:
        raise CredentialsError("the URL names no region; set AWS_REGION")
    if not (credentials := session.get_credentials()):
        raise CredentialsError("no credentials were found; set AWS_PROFILE, or give the pod a role")

    def sign(url: URL) -> dict[str, str]:
        request = AWSRequest("GET", str(url))
        SigV4Auth(credentials.get_frozen_credentials(), "aps", region).add_auth(request)
        return dict(request.headers)

    return sign


def _gcp(server: URL) -> _Sign:
    import google.auth
    from google.auth.transport.requests import Request

    credentials, _ = google.auth.default(scopes=[_GOOGLE_SCOPE])
    request = functools.partial(Request(), timeout=_CALL_SECONDS)

    def sign(url: URL) -> dict[str, str]:
        if not credentials.valid:
            credentials.refresh(request)
        headers: dict[str, str] = {}
        credentials.apply(headers)
        return headers

    return sign


def _azure(server: URL) -> _Sign:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    # Discovery would ask the public cloud about the user's own authority, which a private network can't do.
    credential = DefaultAzureCredential(
        disable_instance_discovery=True, connection_timeout=_CALL_SECONDS, read_timeout=_CALL_SECONDS, retry_total=1
    )
    token = get_bearer_token_provider(credential, _AZURE_SCOPE)  # keeps it, or `az` would be run for every query
    return lambda url: {"Authorization": f"Bearer {token()}"}


# By the name of the flag's value and of the extra: a module that the extra brings, and how to begin.
CLOUDS: dict[str, tuple[str, Callable[[URL], _Sign]]] = {
    "aws": ("botocore.session", _aws),
    "gcp": ("google.auth.transport.requests", _gcp),
    "azure": ("azure.identity", _azure),
}


class CloudSignIn:
    def __init__(self, flag: str, cloud: str, server: URL) -> None:
        module, self._begin = CLOUDS[cloud]
        try:
            importlib.import_module(module)
        except ImportError:
            raise ConfigError(
                f"{flag} {cloud} needs an extra: in fitgauge's source folder, run pip install '.[{cloud}]', "
                f"or build the image with --build-arg EXTRA={cloud}"
            ) from None
        self._cloud, self._server = cloud, server
        self._sign: _Sign | None = None
        self._lock = threading.Lock()

    async def headers(self, url: URL, seconds: float) -> dict[str, str]:
        try:
            return await asyncio.wait_for(asyncio.to_thread(self._headers, url), seconds)
        except TimeoutError:
            raise CredentialsError(f"cannot sign in to {self._cloud}: no answer in time") from None

    def _headers(self, url: URL) -> dict[str, str]:
        # Without a limit, each tick would leave one more thread waiting for a token service that hangs.
        if not self._lock.acquire(timeout=_CALL_SECONDS):
            raise CredentialsError(f"cannot sign in to {self._cloud}: an earlier try still waits for its answer")
        try:
            self._sign = self._sign or self._begin(self._server)
            return self._sign(url)
        except Exception as error:  # the libraries' errors have no common base
            self._sign = None  # the next try looks for credentials anew
            reason = " ".join(str(error).split())[:_ERROR_CHARACTERS] or type(error).__name__
            raise CredentialsError(f"cannot sign in to {self._cloud}: {reason}") from None
        finally:
            self._lock.release()

"""Gets the files and repositories that a checkout names by URL, and decides which URLs it may name.

helm and kustomize are not left to do that: they follow an index or a redirect to any address, over plain HTTP too, and
kustomize would build a remote base before anything had looked at it.
"""

import base64
import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

import certifi

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.tools import SECONDS, run_tool

_OVER_TLS = ("https", "oci")
_MOST_REDIRECTS = 10
_SILENCE_SECONDS = 60
_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]*|[0-9a-f:.]+")
_REF = re.compile(r"\w[\w./@+-]*")


def permit(checkout: Checkout, url: str, schemes: tuple[str, ...] = ()) -> SplitResult:
    """Raises unless it may be pulled from. `schemes` are those that the caller can speak, if not all."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not _HOST.fullmatch(host) or re.search(r"[\s\\]", url) or (schemes and parts.scheme not in schemes):
        raise CannotEditError(f"it names a URL that is not one of {', '.join(schemes) or 'a server'}", url)
    if checkout.tls_only and parts.scheme not in _OVER_TLS and not is_allowed(checkout, parts):
        remedy = f"if you trust that host, add --allow-host {host}"
        raise CannotEditError(f"it pulls from {host} over {parts.scheme}, not verified TLS; {remedy}")
    return parts


def is_allowed(checkout: Checkout, url: SplitResult) -> bool:
    return bool(checkout.allowed_hosts & {url.hostname, _address(url)})


def download(checkout: Checkout, url: str, most_bytes: int) -> bytes:
    """A user and a password in the URL go to its own scheme, host and port alone."""
    first = permit(checkout, url, ("https", "http"))
    for _ in range(_MOST_REDIRECTS):
        parts = permit(checkout, url, ("https", "http"))
        request = urllib.request.Request(
            parts._replace(netloc=_address(parts)).geturl(), headers={"User-Agent": "Helm"}
        )
        if first.username and (parts.scheme, _address(parts)) == (first.scheme, _address(first)):
            login = unquote(f"{first.username}:{first.password or ''}").encode()
            request.add_header("Authorization", f"Basic {base64.b64encode(login).decode()}")
        try:
            with _opener().open(request, timeout=_SILENCE_SECONDS) as response:
                if response.status == 200:
                    return _body(response, parts, most_bytes)
                if "Location" not in response.headers:
                    raise CannotEditError(f"the pull from {parts.hostname} failed with HTTP {response.status}", url)
                url = urljoin(request.full_url, response.headers["Location"])
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            raise CannotEditError(f"the pull from {parts.hostname} failed", f"{url} {cause}") from None
    raise CannotEditError(f"the pull from {first.hostname} was redirected more than {_MOST_REDIRECTS} times")


def clone(checkout: Checkout, url: str, ref: str, *, submodules: bool) -> Path:
    """As kustomize does it. `url` may be in scp's form, user@host:path."""
    parts = permit(checkout, url if "://" in url else f"ssh://{url.replace(':', '/', 1)}", ("https", "http", "ssh"))
    if not _REF.fullmatch(ref):
        raise CannotEditError("the ref of a remote base is no branch, tag or commit", ref)
    folder = checkout.new_folder()

    def git(schemes: str, *arguments: str) -> None:
        # A header that the runner set for no host in particular would go to this one.
        settings = ["-c", "http.sslVerify=true", "-c", "http.extraHeader=", "-c", "core.hooksPath=/dev/null"]
        variables = {"GIT_ALLOW_PROTOCOL": schemes, "GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
        try:
            run_tool(checkout, "git", ["-C", folder, *settings, *arguments], pulling=variables)
        except CannotEditError as error:
            raise error.after(f"the pull from {parts.hostname} failed: ") from None

    git("", "init")
    git("", "remote", "add", "--", "origin", url)
    git(f"https:{parts.scheme}", "fetch", "--depth=1", "--", "origin", ref)
    git("", "checkout", "FETCH_HEAD")
    if submodules and (folder / ".gitmodules").exists():  # they may be on any host
        git("https" if checkout.tls_only else "https:http:ssh", "submodule", "update", "--init", "--recursive")
    return folder


def _address(url: SplitResult) -> str:
    return url.netloc.rpartition("@")[2].lower()


def _body(response: Any, url: SplitResult, most_bytes: int) -> bytes:
    body, deadline = bytearray(), time.monotonic() + SECONDS
    while chunk := response.read1(1 << 16):
        body += chunk
        if len(body) > most_bytes:
            raise CannotEditError(f"a file from {url.hostname} is larger than the limit of {most_bytes >> 20} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError(f"not finished in {SECONDS} s")
    if response.length:  # bytes that it announced, and never sent
        raise ConnectionError("the answer was cut off")
    return bytes(body)


def _opener() -> urllib.request.OpenerDirector:
    """Without the handlers that follow redirects, or open files."""
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        _https(ssl.get_default_verify_paths()),
    ):
        opener.add_handler(handler)
    return opener


@cache
def _https(places: ssl.DefaultVerifyPaths) -> urllib.request.HTTPSHandler:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(places.cafile or certifi.where(), places.capath)  # Python on macOS has no CAs
    return urllib.request.HTTPSHandler(context=context)

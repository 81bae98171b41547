"""Who may ask: allowed certificate names, basic auth, and Kubernetes' token and access reviews."""

import asyncio
import base64
import hashlib
import math
import os
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from fitgauge.kube.client import ApiClient
from fitgauge.net.errors import KubeError, StatusError
from fitgauge.web.rotation import RotatingConfig

log = structlog.get_logger()

ALLOWED_SECONDS = 60.0
REFUSED_SECONDS = 10.0
MAX_VERDICTS = 1024
MAX_WAITING = 64


class Verdicts:
    """Remembers answers briefly, and bounds the work that strangers can cause. It holds no password or token."""

    def __init__(self, concurrency: int, *, final: bool = False) -> None:
        """`final`: a question that was once allowed always will be."""
        self._final = final
        self._salt = os.urandom(16)
        # Apart, so that a flood of wrong guesses cannot push out the scraper's entry.
        self._allowed: dict[bytes, float] = {}
        self._refused: dict[bytes, tuple[float, HTTPStatus]] = {}
        self._turn = asyncio.Semaphore(concurrency)
        self._turn_of_the_known = asyncio.Semaphore(concurrency)
        self._waiting = 0

    async def decide(self, question: object, ask: Callable[[], Awaitable[HTTPStatus]]) -> HTTPStatus:
        key = hashlib.blake2b(ascii(question).encode(), key=self._salt).digest()
        if verdict := self._remembered(key):
            return verdict
        if key in self._allowed:  # it has run out, and is renewed without queueing behind strangers
            async with self._turn_of_the_known:
                return self._remembered(key) or self._remember(key, await ask())
        if self._waiting >= MAX_WAITING:
            return HTTPStatus.TOO_MANY_REQUESTS
        self._waiting += 1
        try:
            async with self._turn:
                return self._remembered(key) or self._remember(key, await ask())
        finally:
            self._waiting -= 1

    def _remembered(self, key: bytes) -> HTTPStatus | None:
        if time.monotonic() < self._allowed.get(key, -math.inf):
            return HTTPStatus.OK
        until, verdict = self._refused.get(key, (-math.inf, None))
        return verdict if time.monotonic() < until else None

    def _remember(self, key: bytes, verdict: HTTPStatus) -> HTTPStatus:
        if verdict == HTTPStatus.OK:
            self._allowed[key] = math.inf if self._final else time.monotonic() + ALLOWED_SECONDS
        elif verdict < HTTPStatus.INTERNAL_SERVER_ERROR:
            self._allowed.pop(key, None)
            self._refused[key] = time.monotonic() + REFUSED_SECONDS, verdict
        for entries in (self._allowed, self._refused):
            if len(entries) > MAX_VERDICTS:
                del entries[next(iter(entries))]
        return verdict


def config_guard(config: RotatingConfig) -> Middleware:
    """Enforces `client_allowed_sans` and `basic_auth_users`."""
    # bcrypt is slow on purpose, and the tick needs the processor too. The hash is part of each question.
    verdicts = Verdicts(concurrency=1, final=True)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        current = config.current().config
        tls = current.tls_server_config
        if tls and tls.client_allowed_sans and _certificate_names(request).isdisjoint(tls.client_allowed_sans):
            return _refusal(HTTPStatus.FORBIDDEN, "")
        if users := current.basic_auth_users:
            verdict = await _check_password(_credentials(request, "basic"), users, verdicts)
            if verdict != HTTPStatus.OK:
                return _refusal(verdict, "Basic")
        return await handler(request)

    return guard


def kubernetes_guard(client: ApiClient) -> Middleware:
    """Lets in the bearer of a token that the cluster accepts, if RBAC lets that user `get` the path."""
    verdicts = Verdicts(concurrency=4)
    last_error = ""

    async def review(token: str, path: str) -> HTTPStatus:
        nonlocal last_error
        try:
            user = await client.review_token(token)
            allowed = user is not None and await client.review_access(user, path)
            if user and allowed and path == "/report":  # it must tell nobody more than /metrics would
                allowed = await client.review_access(user, "/metrics")
        except KubeError as error:
            if str(error) != last_error:
                forbidden = isinstance(error, StatusError) and error.status == HTTPStatus.FORBIDDEN
                remedy = ": bind the ClusterRole system:auth-delegator to fitgauge's account" if forbidden else ""
                log.warning(f"cannot review tokens, so requests get 500{remedy}", error=str(error))
            last_error = str(error)
            return HTTPStatus.INTERNAL_SERVER_ERROR
        last_error = ""
        return HTTPStatus.OK if allowed else HTTPStatus.FORBIDDEN if user else HTTPStatus.UNAUTHORIZED

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        token, path = _credentials(request, "bearer"), request.path
        if not token or not token.isascii():
            return _refusal(HTTPStatus.UNAUTHORIZED, "Bearer")
        verdict = await verdicts.decide((token, path), lambda: review(token, path))
        return await handler(request) if verdict == HTTPStatus.OK else _refusal(verdict, "Bearer")

    return guard


async def _check_password(encoded: str, users: dict[str, str], verdicts: Verdicts) -> HTTPStatus:
    import bcrypt

    try:
        name, colon, password = base64.b64decode(encoded, validate=True).partition(b":")
    except ValueError:
        return HTTPStatus.UNAUTHORIZED
    if not colon:
        return HTTPStatus.UNAUTHORIZED
    hashed = users.get(name.decode(errors="replace"))

    async def compare() -> HTTPStatus:
        # An unknown user costs the same time, or timing would tell the names. bcrypt reads 72 bytes.
        against = hashed or next(iter(users.values()))
        matches = await asyncio.to_thread(bcrypt.checkpw, password[:72], against.encode())
        return HTTPStatus.OK if matches and hashed else HTTPStatus.UNAUTHORIZED

    return await verdicts.decide((name, password, hashed), compare)


def _credentials(request: web.Request, scheme: str) -> str:
    given, _, value = request.headers.get("Authorization", "").partition(" ")
    return value.strip() if given.lower() == scheme else ""


def _certificate_names(request: web.Request) -> set[str]:
    certificate = request.get_extra_info("peercert") or {}
    return {name for _, name in certificate.get("subjectAltName", ()) if isinstance(name, str)}


def _refusal(status: HTTPStatus, scheme: str) -> web.Response:
    challenge = {"WWW-Authenticate": f'{scheme} realm="fitgauge"'} if status == HTTPStatus.UNAUTHORIZED else None
    return web.Response(status=status, text=f"{status.phrase}\n", headers=challenge)

"""Follows changes to the web config file and the certificates that it names, with no restart."""

import ssl
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from fitgauge.errors import ConfigError
from fitgauge.web.config_file import WebConfig, read_web_config, server_context

log = structlog.get_logger()


class Protection(NamedTuple):
    config: WebConfig
    context: ssl.SSLContext | None


class RotatingConfig:
    """Looks at the files on every handshake and request. A change that does not load leaves the last good one."""

    def __init__(self, path: Path, *, kubernetes_auth: bool) -> None:
        self._path = path
        self._kubernetes_auth = kubernetes_auth
        self._stamps: dict[Path, object] = {}
        self._protection = self._load()

    def current(self) -> Protection:
        if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
            try:
                self._reload()
            except ConfigError as error:
                log.warning("the changed web config does not load; the previous one stays in force", error=str(error))
        return self._protection

    def _reload(self) -> None:
        protection = self._load()
        if (protection.context is None) != (self._protection.context is None):
            raise ConfigError(f"{self._path}: turning TLS on or off needs a restart")
        if removed := _checks(self._protection.config) - _checks(protection.config):
            # This is also how a file looks while it is rewritten in place, or when its disk is full.
            raise ConfigError(f"{self._path}: removing {' and '.join(sorted(removed))} needs a restart")
        self._protection = protection
        log.info("loaded the changed web config and certificates", file=str(self._path))

    def _load(self) -> Protection:
        # Stamped before reading, so that a write in between is noticed next time.
        self._stamps = {self._path: _stamp(self._path)}
        config = read_web_config(self._path)
        self._stamps |= {path: _stamp(path) for path in config.files(self._path.parent)}
        if self._kubernetes_auth and config.basic_auth_users:
            raise ConfigError(
                f"{self._path}: basic_auth_users and --web.kubernetes-auth both need the Authorization header; use one"
            )
        tls = config.tls_server_config
        return Protection(config, server_context(tls, self._path) if tls else None)


class RotatingContext(ssl.SSLContext):
    """A listener keeps one context for life. This one hands each new connection to the current one.

    An SNI callback could swap the certificate, but not the protocol versions, client policy or session tickets.
    """

    _config: RotatingConfig

    @classmethod
    def following(cls, config: RotatingConfig) -> "RotatingContext":
        context = cls(ssl.PROTOCOL_TLS_SERVER)
        context._config = config
        return context

    def wrap_bio(self, *args: Any, **kwargs: Any) -> ssl.SSLObject:
        context = self._config.current().context
        assert context is not None  # a reload never turns TLS off
        return context.wrap_bio(*args, **kwargs)


def _checks(config: WebConfig) -> set[str]:
    """The settings in force that turn a client away."""
    tls = config.tls_server_config
    in_force = {
        "basic_auth_users": config.basic_auth_users,
        "client_ca_file": tls and tls.client_ca_file,
        "RequireAndVerifyClientCert": tls and tls.client_auth_type == "RequireAndVerifyClientCert",
        "client_allowed_sans": tls and tls.client_allowed_sans,
        "min_version: TLS13": tls and tls.min_version == "TLS13",
    }
    return {name for name, value in in_force.items() if value}


def _stamp(path: Path) -> object:
    """Follows symlinks, which is how the kubelet swaps a mounted Secret."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

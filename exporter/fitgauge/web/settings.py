"""The --web.* flags."""

import os
from pathlib import Path

import msgspec

from fitgauge.errors import ConfigError

DEFAULT_PORT = 10093


class WebSettings(msgspec.Struct, frozen=True, kw_only=True):
    listen_address: str | None = None
    """HOST:PORT or :PORT. By default every interface inside a cluster, and loopback outside."""
    config_file: Path | None = None
    kubernetes_auth: bool = False
    probe_address: str | None = None
    """A plain, open listener with nothing but /healthz and /readyz."""


def default_listen_address() -> str:
    return f":{DEFAULT_PORT}" if os.environ.get("KUBERNETES_SERVICE_HOST") else f"127.0.0.1:{DEFAULT_PORT}"


def split_address(address: str, flag: str) -> tuple[str | None, int]:
    """The host, which is None for every interface, and the port."""
    host, colon, port = address.rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    valid_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535
    if not colon or not valid_port or (":" in host and not bracketed):
        raise ConfigError(f"{flag}: {address!r} is not HOST:PORT, [IPv6]:PORT or :PORT")
    return host.strip("[]") or None, int(port)

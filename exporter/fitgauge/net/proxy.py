"""Which proxy a call goes through. Follows Go's rules, because Python's know nothing of CIDR ranges in NO_PROXY."""

import ipaddress
import os

from yarl import URL

from fitgauge.errors import ConfigError


def proxy_for(url: URL, configured: str = "") -> URL | None:
    """`configured` is a kubeconfig's `proxy-url`, which applies whatever the environment says."""
    if configured:
        return _parse(configured, "proxy-url")
    variable = f"{url.scheme.upper()}_PROXY"
    proxy = _environment(variable)
    if not proxy or is_loopback(url):
        return None
    if any(_excludes(entry.strip().lower(), url) for entry in _environment("NO_PROXY").split(",")):
        return None
    return _parse(proxy, variable)


def is_loopback(url: URL) -> bool:
    address = _address(url.host or "")
    return address.is_loopback if address else url.host == "localhost"


def _environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(proxy: str, origin: str) -> URL:
    try:
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
    except ValueError:
        raise ConfigError(f"{origin} is not a URL") from None  # not quoted: it may hold a password
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError(f"{origin} must name an http:// or https:// proxy; {url.scheme}:// is not supported")
    return url


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _excludes(entry: str, url: URL) -> bool:
    host = url.host or ""
    address = _address(host)
    if entry == "*":
        return True
    try:
        network = ipaddress.ip_network(entry, strict=False)
    except ValueError:
        pass
    else:
        return address is not None and address in network
    name, _, port = entry.rpartition(":") if ":" in entry.rpartition("]")[2] else (entry, "", "")
    if not name or (port and port != str(url.port)):
        return False
    if address:
        return address == _address(name.strip("[]"))
    name = name.removeprefix("*")
    return host.endswith(name) if name.startswith(".") else host == name or host.endswith(f".{name}")

"""The URL of a remote base, taken apart as kustomize does it in `api/internal/git/repospec.go`."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs

from fitgauge.errors import CannotEditError

_REMOTE = re.compile(r"(git::)?([a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])", re.IGNORECASE)
_HOST = re.compile(r"[a-z][a-z0-9+.-]*://[^/]*/|[^/:]*[/:]", re.IGNORECASE)
# In the order in which they are tried: Azure's marker, a double slash, a .git, or else an owner and a name.
_REPOSITORY = (r"(.*?_git/[^/]*)(.*)", r"(.*?)//(.*)", r"(.*?\.git)(.*)", r"([^/]+/[^/]+)(.*)")


class RemoteBase(NamedTuple):
    url: str
    folder: str
    ref: str
    submodules: bool


def is_remote(name: str) -> bool:
    return bool(_REMOTE.match(name))


def remote_base(name: str) -> RemoteBase:
    address, _, query = re.sub(r"(?i)^git::", "", name).partition("?")
    address = re.sub(r"(?i)^(ssh://)?(\w+@)github\.com[/:]", r"\2github.com:", address)
    address = re.sub(r"(?i)^(https?://)?github\.com[/:]", "https://github.com/", address)
    host = _HOST.match(address)
    splits = (re.fullmatch(pattern, address[host.end() :]) for pattern in _REPOSITORY) if host else ()
    split = next(filter(None, splits), None)
    if not host or not split:
        raise CannotEditError("a URL is neither a file's nor a repository's", name)
    options = {key: values[0] for key, values in parse_qs(query).items()}
    ref = options.get("ref") or options.get("version") or "HEAD"
    submodules = options.get("submodules", "").lower() not in ("false", "f", "0")
    return RemoteBase(host[0] + split[1], split[2].lstrip("/"), ref, submodules)

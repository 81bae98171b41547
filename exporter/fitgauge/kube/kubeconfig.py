"""Merges kubeconfig files and picks a context, as kubectl does."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace
from yarl import URL

from fitgauge.errors import ConfigError
from fitgauge.kube.access import Access, ClusterEntry, UserEntry
from fitgauge.kube.yaml_file import read_yaml_mapping

T = TypeVar("T")

_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class _Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""


class _Named(msgspec.Struct):
    """Only the chosen entries are validated further, so that a broken one for another cluster does no harm."""

    name: str = ""
    cluster: dict[str, Any] = {}
    user: dict[str, Any] = {}
    context: dict[str, Any] = {}


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


class _Merged(NamedTuple):
    listed: str  # the files, for messages
    entries: dict[tuple[str, str], tuple[Path, dict[str, Any]]]  # by kind and name, with the file that defines each


def read_kubeconfig(paths: Sequence[Path], context_name: str | None = None) -> Access:
    """The first file to set the current context, or to define a name, wins."""
    listed = ", ".join(map(str, paths))
    merged = _Merged(listed, {})
    for path in paths:
        file = _convert(read_yaml_mapping(path), _File, str(path))
        context_name = context_name or file.current_context
        for kind, entries in (("cluster", file.clusters), ("user", file.users), ("context", file.contexts)):
            for entry in entries:
                merged.entries.setdefault((kind, entry.name), (path, getattr(entry, kind)))
    if not context_name:
        raise ConfigError(f"{listed}: no current-context is set; pass --context{_choices(merged, 'context')}")

    context = _entry(merged, "context", context_name, _Context)
    cluster = _entry(merged, "cluster", context.cluster, ClusterEntry)
    cluster = replace(cluster, server=_server_url(cluster.server, f"{listed}: cluster {context.cluster!r}"))
    user = _entry(merged, "user", context.user, UserEntry) if context.user else UserEntry()
    return Access(cluster, user, f"context {context_name!r}")


def _entry(merged: _Merged, kind: str, name: str, shape: type[T]) -> T:
    """Its paths start from the folder of the file that defines it."""
    if (kind, name) not in merged.entries:
        raise ConfigError(f"{merged.listed}: there is no {kind} named {name!r}{_choices(merged, kind, name)}")
    path, entry = merged.entries[kind, name]
    folder = path.parent.absolute()
    for key, value in entry.items():
        if key in _PATH_KEYS and value and isinstance(value, str):
            entry[key] = str(folder / value)
        elif key.endswith("-data") and isinstance(value, str):
            entry[key] = "".join(value.split())  # Go accepts base64 that is wrapped, as `base64` prints it
        elif key == "exec" and isinstance(value, dict) and os.sep in str(value.get("command")):
            value["command"] = str(folder / str(value["command"]))  # a bare name is looked up in $PATH
    return _convert(entry, shape, f"{path}: {kind} {name!r}")


def _convert(value: object, shape: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{place}: {error}") from None


def _choices(merged: _Merged, kind: str, wanted: str = "") -> str:
    names = sorted(name for its_kind, name in merged.entries if its_kind == kind)
    if close := difflib.get_close_matches(wanted, names, n=1):
        return f" (did you mean {close[0]!r}?)"
    return f" (defined: {', '.join(names[:10])})" if names else f" (no {kind} is defined)"


def _server_url(server: str, place: str) -> str:
    server = server.strip().rstrip("/")
    if "://" not in server:
        server = f"https://{server}"
    try:
        url = URL(server)
        if url.host and url.scheme in ("http", "https") and not url.user:
            return server
    except ValueError:
        pass
    raise ConfigError(f"{place}: `server` must be a URL such as https://host:6443")

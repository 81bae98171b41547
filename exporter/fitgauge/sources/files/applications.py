"""Argo CD's Applications: from a dump, or from the cluster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from fitgauge.errors import InputError
from fitgauge.kube.client import ApiClient
from fitgauge.kube.resources import Collection
from fitgauge.manifests.objects import Object
from fitgauge.sources.cluster.lists import list_pages
from fitgauge.sources.files.documents import parse_documents
from fitgauge.sources.files.folders import contents_of
from fitgauge.sources.files.objects import objects_in
from fitgauge.sources.files.text import UnreadableError, as_utf8

_COLLECTION = Collection("argoproj.io/v1alpha1", "applications")


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    namespace: str = ""
    owner_references: list[dict[str, Any]] | None = None


class _Application(msgspec.Struct):
    """Without its status, which is most of a live one."""

    metadata: _Metadata
    spec: dict[str, Any]


def read_applications(paths: Sequence[Path]) -> list[Object]:
    """One that can't be read is an error: without it, a cluster could be overlooked."""
    applications = []
    for file in contents_of(paths):
        try:
            content = as_utf8(file.content) if b"argoproj.io/" in file.content.replace(b"\0", b"") else b""
            for document in parse_documents(content, file.name) if b"ApplicationSet" in content else ():
                for found in objects_in(document.json, foreign=[]):
                    if (found.api_version, found.kind) == (_COLLECTION.api_version, "Application"):
                        applications.append(_decoded(found.json))
        except UnreadableError as error:
            raise InputError(f"{file.name}: {error}") from None
    return applications


async def list_applications(client: ApiClient) -> list[Object]:
    async with client:
        return [_decoded(raw) async for page in list_pages(client, _COLLECTION) for raw in page.items or ()]


def _decoded(raw: msgspec.Raw) -> Object:
    try:
        return {"kind": "Application", **msgspec.to_builtins(msgspec.json.decode(raw, type=_Application))}
    except ValueError as error:
        raise InputError(f"an Application can't be read: {error}") from None

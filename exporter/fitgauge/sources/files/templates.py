"""Workloads' manifests: from files, from our patches, or from the cluster."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fitgauge.errors import InputError
from fitgauge.kube.client import ApiClient
from fitgauge.kube.resources import Collection
from fitgauge.manifests.kinds import PATCHABLE_KINDS, WORKLOAD_KINDS
from fitgauge.manifests.workloads import RENAMED, Manifest
from fitgauge.model.injection import RESOURCE_ANNOTATIONS, annotated_amounts
from fitgauge.model.workload import Workload
from fitgauge.sources.cluster.decode.wire import Metadata, Quantities, Wire, amounts
from fitgauge.sources.cluster.lists import list_pages
from fitgauge.sources.files.documents import parse_documents
from fitgauge.sources.files.folders import File, contents_of
from fitgauge.sources.files.layouts import place_of
from fitgauge.sources.files.objects import Foreign, Object, objects_in
from fitgauge.sources.files.text import UnreadableError, as_utf8
from fitgauge.yamltext import at


class _Annotated(Wire):
    annotations: dict[str, str | float | None] | None = None


class _Resources(Wire):
    requests: Quantities | None = None
    limits: dict[str, str | float | None] | None = None  # a patch removes one with null


class _Container(Wire):
    name: str
    resources: _Resources | None = None


class _PodSpec(Wire):
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None


class _Pod(Wire):
    metadata: _Annotated | None = None
    spec: _PodSpec | None = None


class _Metadata(Metadata):
    namespace: str = ""


class _Workload(Wire):
    """Without its status and managed fields, which are most of a live one."""

    metadata: _Metadata
    spec: dict[str, Any] | None = None


class _Names(Wire):
    name: str | None = None
    generate_name: str | None = None


class _Generated(Wire):
    metadata: _Names


_NAMES = RENAMED.format(kind=r"(\w+)", written=r"(?:([\w-]+)/)?([\w.-]+)", live=r"([\w-]+)/([\w.-]+)")
_RENAMED = re.compile(rf"^# {_NAMES}\r?$".encode(), re.MULTILINE)
UNRENDERED = ("kustomization.", "chart.", "values.")
_LONGEST_PREAMBLE = 1 << 16
_PART_OF_AN_OBJECT = re.compile(rb"""\b(?:kind|apiVersion|metadata|spec|items)["']?\s*:""")
_RELEASE = re.compile(rb"^REVISION: \d", re.MULTILINE)
_NOTES = re.compile(rb"^NOTES:\r?$", re.MULTILINE)


def decode_manifest(raw: bytes | msgspec.Raw, kind: str, api_version: str) -> Manifest:
    """Raises ValueError unless its containers and their amounts can be read."""
    found = {"apiVersion": api_version or WORKLOAD_KINDS[kind].api_version, "kind": kind}
    found |= msgspec.to_builtins(msgspec.json.decode(raw, type=_Workload))
    pod = msgspec.convert(at(found, WORKLOAD_KINDS[kind].template) or {}, _Pod)
    spec = pod.spec or _PodSpec()
    for container in (spec.init_containers or []) + (spec.containers or []):
        if container.resources:
            amounts(container.resources.requests)
            amounts({name: each for name, each in (container.resources.limits or {}).items() if each is not None})
    if pod.metadata and pod.metadata.annotations:
        for sidecar, *_ in RESOURCE_ANNOTATIONS.values():
            annotated_amounts(sidecar, pod.metadata.annotations)
    return Manifest.of(found)


def read_templates(paths: Sequence[Path], *, is_dump: bool = False) -> list[Manifest]:
    """Under the names that they run with, where a patch file of ours gives those.

    With `is_dump`, only those for patches. What can't be read is passed over: reading the dump itself has reported it.
    """
    templates = []
    everywhere: dict[Workload, Workload] = {}
    for file in contents_of(paths):
        if not (is_dump or file.is_named) and file.parts[-1].lower().startswith(UNRENDERED):
            raise InputError(f"{file.name}: render the folder first, with kustomize build or helm template")
        try:
            content = as_utf8(file.content)
            if is_dump and b"ontainers" not in content:
                continue
            found = _templates_in(content, file, is_dump)
        except UnreadableError as error:
            if is_dump:
                continue
            raise InputError(f"{file.name}: {error}") from None
        live = {}
        for match in _RENAMED.findall(content):
            kind, namespace, name, live_namespace, live_name = (each.decode() for each in match)
            live[Workload(namespace, kind, name)] = Workload(live_namespace, kind, live_name)
        templates += _renamed(found, live)
        everywhere |= live
    return _renamed(templates, everywhere)  # a base's manifests may be given beside the patches


def _templates_in(content: bytes, file: File, is_dump: bool) -> list[Manifest]:
    likely_kind = place_of(file.parts).kind if is_dump else ""
    templates = []
    for document in parse_documents(_without_helms_words(content), file.name):
        foreign: list[Foreign] = []
        try:
            for found in objects_in(document.json, likely_kind=likely_kind, foreign=foreign):
                if template := _template_of(found, is_dump):
                    templates.append(template)
            for each in foreign:  # a workload that lost its kind must not pass --strict unchecked
                if not is_dump and b'"containers"' in bytes(each.json):
                    raise ValueError(each.cause)
        except ValueError as error:
            raise UnreadableError(document.located(file.name, error)) from None
    return templates


def _template_of(found: Object, is_dump: bool) -> Manifest | None:
    if found.kind not in (PATCHABLE_KINDS if is_dump else WORKLOAD_KINDS):
        return None
    try:
        metadata = msgspec.json.decode(found.json, type=_Generated).metadata
        if metadata.generate_name and not metadata.name:  # a hook, which has another name each time
            return None
        return decode_manifest(found.json, found.kind, found.api_version)
    except ValueError:
        group = found.api_version.rpartition("/")[0]
        is_namesake = "." in group and b'"containers"' not in bytes(found.json)  # an operator's own Job, say
        if is_dump or is_namesake:
            return None
        raise


def _without_helms_words(content: bytes) -> bytes:
    """Helm prints what it pulls above the manifests, and after a dry run the chart's notes. Neither need be YAML."""
    start = content.find(b"\n---", 0, _LONGEST_PREAMBLE)
    if start < 0 or _PART_OF_AN_OBJECT.search(content, 0, start):
        return content
    manifests = content[start:]
    if _RELEASE.search(content, 0, start):
        manifests = _NOTES.split(manifests, maxsplit=1)[0]
    return b"\n" * content.count(b"\n", 0, start) + manifests  # lines keep their numbers


def _renamed(templates: list[Manifest], live: dict[Workload, Workload]) -> list[Manifest]:
    return [each._replace(workload=live.get(each.workload, each.workload)) for each in templates]


async def list_templates(client: ApiClient, kinds: Iterable[str], namespaces: Sequence[str]) -> list[Manifest]:
    templates = []
    async with client:
        for kind in kinds:
            api_version = WORKLOAD_KINDS[kind].api_version
            for namespace in namespaces or (None,):
                collection = Collection(api_version, f"{kind.lower()}s", namespace)
                async for page in list_pages(client, collection):
                    for raw in page.items or ():
                        with contextlib.suppress(ValueError):  # it is then listed as having no template
                            templates.append(decode_manifest(raw, kind, api_version))
    return templates

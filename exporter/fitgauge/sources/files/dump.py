"""Reads files into a collector, and notes what they tell of the dump as a whole."""

import re
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from fitgauge.errors import InputError
from fitgauge.sources.cluster.kinds import KINDS
from fitgauge.sources.files.collector import Collector
from fitgauge.sources.files.documents import LOGS_START, parse_documents
from fitgauge.sources.files.folders import File
from fitgauge.sources.files.layouts import CLUSTER_INFO, MUST_GATHER, Place, place_of
from fitgauge.sources.files.objects import Foreign, Object, objects_in
from fitgauge.sources.files.text import UnreadableError, as_utf8

_NAMES = "|".join(sorted({kind.kind for kind in KINDS} | {"PodMetrics", "NodeMetrics", "FitgaugeSnapshot"}))
_KIND = re.compile(rf"""kind["']?: *["']?({_NAMES})(?:List)?\b""".encode())
_KINDLESS = {b'"containerStatuses"': "Pod", b'"nodeName"': "Pod", b'"allocatable"': "Node"}
_NEEDED = {"Pod", "Node", "FitgaugeSnapshot"}
_PAGED = {"Pod", "Node", "HorizontalPodAutoscaler", "PodDisruptionBudget", "LimitRange", "ResourceQuota"}
_NOTHING = re.compile(rb"\s*(null|\[\s*\]|\{\s*\})?\s*")


class _Paging(msgspec.Struct):
    token: str | None = msgspec.field(default=None, name="continue")


class _List(msgspec.Struct):
    items: list[msgspec.Raw] | None = None
    metadata: _Paging | None = None


@dataclass
class Dump:
    collector: Collector
    tools: set[str] = field(default_factory=set)
    lists: Counter[str] = field(default_factory=Counter)  # typed lists, by kind
    has_empty_pod_list: bool = False
    saved_namespaces: set[str] = field(default_factory=set)  # those that have a file for their pods
    failed_kinds: set[str] = field(default_factory=set)  # some of these are lost
    continued_kinds: set[str] = field(default_factory=set)  # a list of these says that it has a next page
    ended_kinds: set[str] = field(default_factory=set)  # a list of these does not
    autoscaler_namespaces: set[str] = field(default_factory=set)  # those for which a tool saved HPAs; "" is all
    foreign_files: int = 0
    damaged_files: list[str] = field(default_factory=list)  # each with its cause

    def lacks_some(self, kind: str) -> bool:
        return kind in self.failed_kinds or kind in self.continued_kinds - self.ended_kinds

    def add(self, file: File) -> None:
        place, content = place_of(file.parts), file.content
        if place.lists_errors and not file.is_named:
            if place.kind and not _NOTHING.fullmatch(content):
                self.failed_kinds.add(place.kind)
            self.foreign_files += 1
            return
        if place.tool and place.kind:
            self.tools.add(place.tool)
        try:
            content = as_utf8(content)
            # Most of a dump is of other kinds, and YAML is slow to parse.
            is_foreign = place.tool and not (place.kind or file.is_named or _KIND.search(content))
            if is_foreign or not self._read(file, content, place):
                self.foreign_files += 1
        except UnreadableError as error:
            self._damaged(file, content, place, str(error))
        if place.kind == "Pod" and place.namespace:
            self.saved_namespaces.add(place.namespace)

    def _read(self, file: File, content: bytes, place: Place) -> bool:
        """Whether it held anything that we read."""
        if place.kind and len(content) < 10 and content.strip() == b"null":  # how Go writes an empty array
            content = b"[]"
        has_logs = LOGS_START in content
        if has_logs:
            self.tools.add(CLUSTER_INFO)
        is_strict = (file.is_named and not has_logs) or place.kind in _NEEDED
        foreign: list[Foreign] | None = None if is_strict else []
        documents = taken = 0
        for document in parse_documents(content, file.name):
            documents += 1
            try:
                for found in objects_in(document.json, likely_kind=place.kind, foreign=foreign):
                    self._count(found)
                    if found.kind.startswith("HorizontalPodAutoscaler"):
                        self.autoscaler_namespaces.add(place.namespace if place.tool else "")
                    taken += self.collector.take(found, document.place)
            except UnreadableError as error:
                raise UnreadableError(document.located(file.name, error)) from None
        if not documents and place.tool != MUST_GATHER:  # which leaves empty files for empty lists
            raise UnreadableError("the file is empty; the command that wrote it may have failed")
        if foreign and not taken and (place.kind or content.lstrip()[:5].lower() == b"error"):
            raise UnreadableError(foreign[0].cause)
        return bool(taken)

    def _count(self, found: Object) -> None:
        if not found.kind.endswith("List"):
            return
        self.lists[found.kind] += 1
        if (kind := found.kind.removesuffix("List")) not in _PAGED:
            return
        try:
            is_array = bytes(memoryview(found.json)[:1]) == b"["
            listed = _List() if is_array else msgspec.json.decode(found.json, type=_List)
        except ValueError as error:
            raise UnreadableError(f"not a Kubernetes list: {error}") from None
        self.has_empty_pod_list |= kind == "Pod" and not listed.items
        (self.continued_kinds if listed.metadata and listed.metadata.token else self.ended_kinds).add(kind)

    def _damaged(self, file: File, content: bytes, place: Place, cause: str) -> None:
        """Without some of its pods or nodes, every sum would be too low."""
        if place.kind:
            kinds = {place.kind}
        elif place.tool:
            kinds = set()
        else:
            kinds = {name.decode() for name in _KIND.findall(content)}
            kinds |= {kind for key, kind in _KINDLESS.items() if key in content}
        if file.is_named or kinds & _NEEDED:
            raise InputError(f"{file.name}: {cause}") from None
        if place.tool and not place.kind:
            self.foreign_files += 1
            return
        self.failed_kinds |= kinds
        self.damaged_files.append(f"{file.name}: {cause}")

"""Where each part of a YAML text is, and which part a path leads to."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.data import MERGE, events, load, scalar_value
from fitgauge.yamltext.paths import KeyPath

INSIDE = "\0inside"  # in a path: go into the YAML that a string holds

GAP = r"(?:[\s\ufeff]|#[^\n]*)*+"
_PROPERTY = re.compile(r"!<[^>]*>|[&!][^\s,\]}]*")
_GAP = re.compile(GAP)
_INDICATOR = re.compile(GAP + "[-:]")


@dataclass(eq=False)
class Node:
    """Positions count characters. An anchor or a tag lies before `start`, a trailing comment after `end`."""

    kind: str  # mapping, list, scalar or alias
    lead: int  # just after the colon, dash, anchor or tag that comes before it
    start: int
    end: int
    parent: "Node | None"
    style: str = ""  # a scalar's quote, | or >
    flow: bool = False
    value: Any = None  # of a scalar
    target: "Node | None" = None  # of an alias
    entries: list["Entry"] = field(default_factory=list)

    @property
    def real(self) -> "Node":
        return self.target or self

    @property
    def is_block(self) -> bool:
        return self.kind in ("mapping", "list") and not self.flow


class Entry(NamedTuple):
    key: str | int | None  # None for a merge key
    start: int  # of the key or the dash
    node: Node


class Reached(NamedTuple):
    node: Node  # the deepest that exists, with aliases followed
    rest: KeyPath
    holder: tuple[Node, Entry] | None  # the last entry on the way, and the collection in which it is written


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def refusal(text: str, node: Node, cause: str) -> CannotEditError:
    return CannotEditError(f"line {line_at(text, node.start)}: {cause}")


def error_inside(line: int, error: CannotEditError) -> CannotEditError:
    return error.after(f"line {line}: in the text that starts here, ")


@contextmanager
def inside(text: str, node: Node) -> Iterator[None]:
    """Says in which string an error is."""
    try:
        yield
    except CannotEditError as error:
        raise error_inside(line_at(text, node.start), error) from None


def merged_into(node: Node) -> list[Node]:
    """The mappings that a mapping's merge keys name, the strongest first."""
    sources = []
    for entry in node.entries:
        if entry.key is None:
            source = entry.node.real
            sources += [item.node.real for item in source.entries] if source.kind == "list" else [source]
    return sources


def _find(node: Node, key: str | int) -> tuple[Node, Entry] | None:
    for entry in node.entries:
        if entry.key == key:
            return node, entry
    for source in merged_into(node):
        if found := _find(source, key):
            return found
    return None


def reach(root: Node, path: KeyPath) -> Reached:
    node, holder = root, None
    for position, key in enumerate(path):
        found = _find(node, key)
        if found is None:
            return Reached(node, path[position:], holder)
        node, holder = found[1].node.real, found
    return Reached(node, (), holder)


class _Composer:
    """Reads meaning from the parser that `load` uses, and positions from ruamel's."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.pairs = zip(events(text), YAML(typ="safe", pure=True).parse(_without_tabs(text)), strict=True)
        self.anchors: dict[str, Node] = {}

    def documents(self) -> list[Node]:
        roots = []
        for event, marked in self.pairs:
            if isinstance(event, yaml.DocumentStartEvent):
                lead = marked.end_mark.index if event.explicit else marked.start_mark.index
                roots.append(self.node(*next(self.pairs), None, lead))
        return roots

    def after(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self.text, position)
        return found.end() if found else position

    def node(self, event: Any, marked: Any, parent: Node | None, lead: int) -> Node:
        start, end = marked.start_mark.index, marked.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return Node("alias", lead, start, end, parent, target=self.anchors[str(event.anchor)])
        for written in (event.anchor, event.tag):
            if written:
                lead = self.after(_PROPERTY, self.after(_GAP, lead))
                start = self.after(_GAP, lead)
        node = Node("scalar", lead, start, end, parent)
        if event.anchor:
            self.anchors[event.anchor] = node
        if isinstance(event, yaml.ScalarEvent):
            node.style, node.value = event.style or "", scalar_value(event)
            if node.style in ("|", ">"):
                node.end = self.block_scalar_end(node)
            elif not node.style and not event.value:
                node.start = node.end = lead
        else:
            node.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
            node.flow = bool(event.flow_style)
            self.fill(node)
        return node

    def block_scalar_end(self, node: Node) -> int:
        """The parser counts the blank lines after it, which are its own only under `+`."""
        written = self.text[node.start : node.end]
        if "+" in written.split()[0]:
            return node.start + len(written.removesuffix("\n").removesuffix("\r"))
        lines = written.split("\n")
        own = lines[: 1 + len(node.value.removesuffix("\n").split("\n"))] if node.value else lines[:1]
        last = len("\n".join(own).removesuffix("\r")) if node.style == "|" else 0
        return node.start + max(last, len(written.rstrip()))

    def fill(self, node: Node) -> None:
        node.end = node.start
        for event, marked in self.pairs:
            if isinstance(event, yaml.CollectionEndEvent):
                if node.flow:
                    node.end = marked.end_mark.index
                return
            start = lead = marked.start_mark.index
            key: str | int | None = len(node.entries)
            if node.kind == "mapping":
                key = None if event.value == MERGE and not event.style else event.value
                lead = self.after(_INDICATOR, self.node(event, marked, node, start).end)
                event, marked = next(self.pairs)
            elif not node.flow:
                lead = self.after(_INDICATOR, node.end)
                start = lead - 1
            child = self.node(event, marked, node, lead)
            node.entries.append(Entry(key, start, child))
            node.end = child.end


def _without_tabs(text: str) -> str:
    """ruamel refuses tabs between tokens, which Helm accepts. Spaces in their place keep every position."""
    if text.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
        return text.replace("\t", " ")
    return re.sub(r"\S[^\n]*", lambda line: line[0].replace("\t", " "), text)


@lru_cache(maxsize=16)
def roots(text: str) -> list[Node]:
    """Of every document. They are shared between callers."""
    load(text)  # refuses what is malformed or past a limit
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Composer(text).documents()
    except (YAMLError, ValueError, AssertionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise CannotEditError(
            f"line {line}: YAML that can't be edited", str(getattr(error, "problem", error))
        ) from None

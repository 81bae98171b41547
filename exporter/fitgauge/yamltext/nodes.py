"""Where each value of a YAML text is written, and which one a path leads to."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import ref

import yaml

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.loading import is_document_start, is_merge_key, parser, scalar_text, scalar_value
from fitgauge.yamltext.paths import KeyPath

INSIDE = "\0inside"  # in a path: go into the YAML that a string holds
BOM = "\ufeff"

GAP = re.compile(r"(?:[\s\ufeff]|#[^\n]*)*+")  # between two tokens
_PROPERTY = re.compile(GAP.pattern + r"(?:!<[^>]*>|[&!][^\s,\]}]*)")
_COLON_OR_DASH = re.compile(GAP.pattern + "[-:]")


@dataclass(eq=False, slots=True, weakref_slot=True, repr=False)
class Node:
    """A value in a text. Positions count characters:

    cpu: &small 100m  # why
    ^entry     ^lead
                ^start..end
    """

    text: str
    up: "ref[Node] | None"  # weak, so that a document's nodes are freed at once, and not by the garbage collector
    lead: int  # just after the colon, dash, anchor or tag that comes before it
    start: int
    end: int
    entry: int = 0  # where its key or its dash is
    key: str | int | None = None  # None under a merge key
    kind: str = "scalar"  # or mapping, list, alias, key
    style: str = ""  # a scalar's quote, | or >
    is_block: bool = False  # a collection without brackets
    value: Any = None  # of a scalar
    anchor: "Node | None" = None  # of an alias
    children: list["Node"] = field(default_factory=list)

    @property
    def parent(self) -> "Node | None":
        return self.up() if self.up else None

    @property
    def real(self) -> "Node":
        """Where an edit goes. A key is never edited, so an alias of one is replaced."""
        return self.anchor if self.anchor and self.anchor.kind != "key" else self

    @property
    def line(self) -> int:
        """A block counts from the line of its key."""
        return self.text.count("\n", 0, self.lead if self.is_block else self.start) + 1

    @property
    def holders(self) -> list["Node"]:
        return [self.parent, *self.parent.holders] if self.parent else []

    @property
    def merged(self) -> list["Node"]:
        """The mappings that its merge keys name, the strongest first."""
        sources = []
        for source in (child.real for child in self.children if child.key is None):
            sources += [item.real for item in source.children] if source.kind == "list" else [source]
        return sources


def past(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


class Composer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.next_event = parser(text.encode())
        self.anchors: dict[str, Node] = {}
        self.aliases: list[tuple[int, int]] = []  # where each is, and its anchor
        self.roots: list[Node] = []
        while event := self.next_event():
            if is_document_start(event):
                self.roots.append(self.node(self.next_event(), None, _end(event)))

    def node(self, event: Any, parent: Node | None, lead: int) -> Node:
        node = Node(self.text, ref(parent) if parent else None, lead, event.start_mark.index, _end(event))
        if isinstance(event, yaml.AliasEvent):
            node.kind, node.anchor = "alias", self.anchors[str(event.anchor)]
            self.aliases.append((node.start, node.anchor.lead))
            return node
        for written in (event.anchor, event.tag):
            if written:  # the parser counts them as part of the value
                node.lead = past(_PROPERTY, self.text, node.lead)
                node.start = past(GAP, self.text, node.lead)
        if event.anchor:
            self.anchors[event.anchor] = node
        if isinstance(event, yaml.ScalarEvent):
            node.style, node.value = event.style or "", scalar_value(event)
            if node.style in ("|", ">"):
                node.end = _block_scalar_end(node, event.value)
            elif not node.style and not event.value:
                node.start = node.end = node.lead
        else:
            node.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
            node.is_block = not event.flow_style
            self.fill(node)
        return node

    def fill(self, node: Node) -> None:
        node.end = node.start
        while not isinstance(event := self.next_event(), yaml.CollectionEndEvent):
            entry = lead = event.start_mark.index
            key: str | int | None = len(node.children)
            if node.kind == "mapping":
                written = self.node(event, node, entry)
                key = None if is_merge_key(event) else written.anchor.value if written.anchor else scalar_text(event)
                written.kind = "key"
                lead, event = past(_COLON_OR_DASH, self.text, written.end), self.next_event()
            elif node.is_block:
                lead = past(_COLON_OR_DASH, self.text, node.end)
                entry = lead - 1
            child = self.node(event, node, lead)
            child.entry, child.key, node.end = entry, key, child.end
            node.children.append(child)
        if not node.is_block:
            node.end = _end(event)


def _end(event: Any) -> int:
    return int(event.end_mark.index)


def _block_scalar_end(node: Node, content: str) -> int:
    """The parser counts the blank lines after it, which are its own only under `+`."""
    written = node.text[node.start : node.end]
    if "+" in written.split()[0]:
        return node.start + len(written.removesuffix("\n").removesuffix("\r"))
    lines = written.split("\n")
    own = lines[: 1 + len(content.removesuffix("\n").split("\n"))] if content else lines[:1]
    last = len("\n".join(own).removesuffix("\r")) if node.style == "|" else 0
    return node.start + max(last, len(written.rstrip()))


def find(node: Node, path: KeyPath) -> tuple[Node, KeyPath]:
    """The deepest node on the path, which may be an alias, and the rest of the path."""
    while path and (child := _child(node.real, path[0])):
        node, path = child, path[1:]
    return node, path


def _child(node: Node, key: str | int) -> Node | None:
    for child in node.children:
        if child.key == key:
            return child
    return next(filter(None, (_child(source, key) for source in node.merged)), None)


def goes_inside(node: Node, rest: KeyPath) -> bool:
    return rest[:1] == (INSIDE,) and isinstance(node.real.value, str)


@contextmanager
def errors_at(node: Node, inside: bool = False) -> Iterator[None]:
    try:
        yield
    except CannotEditError as error:
        raise error.after(f"line {node.line}: {'in the text that starts here, ' if inside else ''}") from None

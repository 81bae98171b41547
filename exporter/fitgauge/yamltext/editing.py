"""Works out what values by path do to a document's nodes, makes the splices, and reads the result back."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.yamltext import splices
from fitgauge.yamltext.loading import Fault, YamlError, plain_value
from fitgauge.yamltext.nodes import BOM, INSIDE, Node, errors_at, find, goes_inside
from fitgauge.yamltext.parts import Text, remembered
from fitgauge.yamltext.paths import KeyPath
from fitgauge.yamltext.reading import line_of, load, value_at
from fitgauge.yamltext.writing import Style


class _Null:
    def __repr__(self) -> str:
        return "NULL"


NULL = _Null()  # as a value: write `null`, since None removes the key

_NUMBER = re.compile(r"(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
_Values = Mapping[KeyPath, Any]


def set_values(text: str, document: int, values: _Values) -> str:
    """None removes a key. A value that is reached through an alias or a merge key is edited at its anchor."""
    return _set(remembered(text), document, values, None)


def _set(text: Text, document: int, values: _Values, style: Style | None) -> Text:
    """In one part, if all the values lie within it."""
    part = text.part_at((document, *next(iter(values), ())))
    if part and all(part.holds((document, *path)) for path in values):
        inner = {part.inner(path): value for path, value in values.items()}
        if result := part.replaced(part.ask(lambda own: _set(own, 0, inner, style or part.cut.style))):
            return result
    return _set_in_whole(text, document, values, style)


def _set_in_whole(text: Text, document: int, values: _Values, style: Style | None) -> Text:
    if text.startswith(BOM):
        body = Text(text.lstrip(BOM))
        return Text(text.removesuffix(body) + _set_in_whole(body, document, values, style))
    count = len(load(text))
    if document > count:
        raise CannotEditError(f"line {line_of(text, document, ())}: the file has no document {document}")
    if document == count:
        if all(value is None for value in values.values()):
            return text
        text = Text(_with_empty_document(_closed(text)))
    root = text.roots[document]
    plan = _Plan(root, values)
    if not (plan.replaced or plan.added or plan.removed):
        return text
    if any(node.end == len(text) for node in plan.added) and _closed(text) != text:
        return _set_in_whole(_closed(text), document, values, style)
    style = style or splices.style_of(root if document < count else text.roots[0])
    spliced = plan.spliced(text if text.endswith("\n") else text + style.newline, style, root)
    with errors_at(find(root, next(iter(values)))[0].real):
        result = _read_back(text, spliced, document, plan)
    for path, value in values.items():
        if value is None and isinstance(path[-1], str) and value_at(result, document, path) is not None:
            line = line_of(text, document, path)
            raise CannotEditError(f"line {line}: without this {path[-1]}, the one from a merge key would apply")
    return result


def _read_back(text: Text, spliced: str, document: int, plan: "_Plan") -> Text:
    # A text without a last line end gains one only if a literal now comes last, and needs it.
    unended = [] if text.endswith("\n") else [spliced.removesuffix("\n").removesuffix("\r")]
    for result in map(Text, (*unended, spliced)):
        try:
            found = load(result)
        except YamlError as error:
            if error.fault is Fault.ALIAS:
                raise CannotEditError("an alias needs the anchor here") from None
            continue
        if found == [*load(text)[:document], plan.data(plan.root), *load(text)[document + 1 :]]:
            return result
    raise CannotEditError("the YAML here is written in a way that can't be edited safely")


class _Plan:
    """What happens to each node of one document."""

    def __init__(self, root: Node, values: _Values) -> None:
        self.root = root
        self.replaced: dict[Node, Any] = {}
        self.added: dict[Node, Any] = {}  # further entries, as a mapping or a list
        self.removed: set[Node] = set()
        wanted: dict[Node, dict[KeyPath, Any]] = defaultdict(dict)  # by the rest of their paths
        for path, value in values.items():
            node, rest = find(root, path)
            if value is None and path and not rest:
                self.removed.add(node)
            elif value is not None or goes_inside(node, rest):
                earlier = wanted[node.real].setdefault(rest, value)
                if earlier != value:
                    raise _refusal(node.real, f"one place, shared by an anchor, can't be both {earlier} and {value}")
        for node, own in wanted.items():
            if node in self.removed or any(each in self.removed or () in wanted.get(each, ()) for each in node.holders):
                raise _refusal(node, "this can't be set, since what holds it is removed or replaced")
            if all(goes_inside(node, rest) for rest in own):
                own = {(): _edited_string(node, {rest[1:]: value for rest, value in own.items()})}
            with errors_at(node):
                self.set(node, own)

    def set(self, node: Node, values: _Values) -> None:
        value = _built(values, len(node.children) if node.kind == "list" else 0)
        if () in values or (node.kind == "scalar" and node.value is None):
            self.assign(node, value)
        elif _KINDS[type(value)] == f"a {node.kind}":
            self.add(node, value)
        else:
            raise CannotEditError(f"expected {_KINDS[type(value)]}, but found a {node.kind}")

    def assign(self, node: Node, value: Any) -> None:
        if _KINDS.get(type(value)) == f"a {node.kind}" and not node.merged:
            # Entry by entry, so that those that stay the same keep their lines.
            entries = dict(value if node.kind == "mapping" else enumerate(value))
            for child in node.children:
                if child.key in entries:
                    self.assign(child, entries.pop(child.key))
                else:
                    self.removed.add(child)
            self.add(node, entries if node.kind == "mapping" else list(entries.values()))
            return
        if type(node.value) in (int, float) and isinstance(value, str) and _NUMBER.fullmatch(value):
            value = plain_value(value)  # `cpu: 1` becomes `cpu: 2`, without quotes
        old = self.data(node)
        if value != old or isinstance(value, bool) != isinstance(old, bool) or node.start == node.end:
            self.replaced[node] = value

    def add(self, node: Node, entries: Any) -> None:
        if entries:
            self.added[node] = entries

    def data(self, node: Node) -> Any:
        """What it must read as afterwards."""
        if node in self.replaced:
            return self.replaced[node]
        if node.kind not in ("mapping", "list"):
            return self.data(node.anchor) if node.anchor else node.value
        own = (child for child in node.children if child.key is not None and child not in self.removed)
        kept = {child.key: self.data(child) for child in own}
        if node.kind == "list":
            return [*kept.values(), *self.added.get(node, ())]
        for source in node.merged:
            if not isinstance(merged := self.data(source), dict):
                raise CannotEditError("what is merged elsewhere must stay a mapping")
            kept = merged | kept
        return kept | self.added.get(node, {})

    def spliced(self, text: str, style: Style, node: Node) -> str:
        """From back to front, so that no splice moves a node that is still to come."""
        is_emptied = node.children and self.removed.issuperset(node.children)
        if node in self.added and node.children:
            text = splices.add(text, style, node, self.added[node])
        elif node in self.added or node in self.replaced or is_emptied:
            return splices.replace(text, style, node, self.data(node))
        for child in reversed(node.children):
            text = splices.remove(text, node, child) if child in self.removed else self.spliced(text, style, child)
        return text


def _refusal(node: Node, cause: str) -> CannotEditError:
    return CannotEditError(f"line {node.line}: {cause}")


def _edited_string(node: Node, values: _Values) -> str:
    if node.style != "|" and node.value.strip() and "\n" in node.text[node.start : node.end]:
        raise _refusal(node, "YAML in a folded string can't be edited: write it as a block with |")
    with errors_at(node, inside=True):
        return str(set_values(node.value, 0, values))


def _with_empty_document(text: Text) -> str:
    newline = splices.newline_of(text)
    document = f"---{newline}null" if text.roots else "null"
    return text + (document + newline if not text or text.endswith("\n") else newline + document)


def _closed(text: Text) -> Text:
    """A literal at the very end has no line end. With `-` in its header, it gains none from lines after it."""
    if not text.roots:
        return text
    last = text.roots[-1]
    while last.children:
        last = last.children[-1]
    if last.style not in ("|", ">") or last.end < len(text):
        return text
    header = text[last.start :].split()[0]
    return Text(text[: last.start] + re.sub("[-+]|$", "-", header, count=1) + text[last.start + len(header) :])


def _built(values: _Values, length: int = 0) -> Any:
    """The value that holds these, for a place where nothing is yet, or for after the `length` items of a list."""
    if () in values:
        if len(values) > 1:
            raise CannotEditError("a value and a part of it can't both be set")
        return _plain(values[()])
    groups: dict[str | int, dict[KeyPath, Any]] = defaultdict(dict)
    for path, value in values.items():
        groups[path[0]][path[1:]] = value
    if list(groups) == [INSIDE]:
        return str(set_values("", 0, groups[INSIDE]))
    if all(isinstance(key, str) and key != INSIDE for key in groups):
        return {key: _built(group) for key, group in groups.items()}
    positions = range(length, length + len(groups))
    if strays := [key for key in groups if key not in positions]:
        raise CannotEditError(f"this is a list of {length}, which has no item {strays[0]!r}")
    return [_built(groups[position]) for position in positions]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if value is NULL else str(value) if isinstance(value, Text) else value

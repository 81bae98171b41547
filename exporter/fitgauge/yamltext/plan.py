"""Works out what a set of values does to the nodes of a YAML document, and what it must then read as."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.data import plain_value
from fitgauge.yamltext.nodes import INSIDE, Entry, Node, inside, line_at, merged_into, reach, refusal
from fitgauge.yamltext.paths import KeyPath
from fitgauge.yamltext.splices import Bare, Splices
from fitgauge.yamltext.style import Style


class _Null:
    def __repr__(self) -> str:
        return "NULL"


NULL = _Null()  # as a value: write `null`, since None removes the key

_NUMBER = re.compile(r"(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
PathValues = dict[KeyPath, Any]
Edit = Callable[[str, int, PathValues], str]  # `set_values`, for the YAML inside a string


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if value is NULL else value


def _children(values: PathValues, line: int, edit: Edit) -> dict[Any, Any]:
    groups: dict[str | int, PathValues] = {}
    for path, value in values.items():
        if value is not None:
            groups.setdefault(path[0], {})[path[1:]] = value
    return {key: built(group, line, edit) for key, group in groups.items()}


def built(values: PathValues, line: int, edit: Edit) -> Any:
    """The value that holds these, for a place where nothing is yet."""
    if () in values:
        if len(values) > 1:
            raise CannotEditError(f"line {line}: a value and a part of it can't both be set")
        return _plain(values[()])
    children = _children(values, line, edit)
    if list(children) == [INSIDE]:
        return edit("", 0, {path[1:]: value for path, value in values.items()})
    if all(isinstance(key, str) and key != INSIDE for key in children):
        return children
    return list(_appended(children, 0, line).values())


def _appended(children: dict[Any, Any], length: int, line: int) -> dict[Any, Any]:
    positions = range(length, length + len(children))
    if set(children) != set(positions):
        missing = next(key for key in children if key not in positions)
        raise CannotEditError(f"line {line}: this is a list of {length}, which has no item {missing!r}")
    return {position: children[position] for position in positions}


class Plan:
    """What happens to each node of one document."""

    def __init__(self, text: str, root: Node, values: Mapping[KeyPath, Any], edit: Edit) -> None:
        self.text = text
        self.root = root
        self.edit = edit
        self.replaced: dict[Node, Any] = {}
        self.added: dict[Node, dict[Any, Any]] = {}
        self.removed: dict[Node, set[Entry]] = {}
        self.written: set[Node] = set()
        self.wanted: dict[Node, PathValues] = {}
        for path, value in values.items():
            node, rest, holder = reach(root, path)
            if value is None and not rest and holder:
                self.removed.setdefault(holder[0], set()).add(holder[1])
            elif value is not None or (rest[:1] == (INSIDE,) and isinstance(node.value, str)):
                earlier = self.wanted.setdefault(node, {}).setdefault(rest, value)
                if earlier != value:
                    raise refusal(text, node, f"one place, shared by an anchor, can't be both {earlier} and {value}")
        for node, inner in self.wanted.items():
            self.decide(node, inner)

    def decide(self, node: Node, values: PathValues) -> None:
        line = line_at(self.text, node.start)
        if isinstance(node.value, str) and all(path[:1] == (INSIDE,) for path in values):
            self.assign(node, self.edited_string(node, {path[1:]: value for path, value in values.items()}))
        elif () in values or (node.kind == "scalar" and node.value is None):
            self.assign(node, built(values, line, self.edit))
        elif node.kind == "list":
            self.add(node, _appended(_children(values, line, self.edit), len(node.entries), line))
        elif node.kind == "mapping" and all(isinstance(path[0], str) and path[0] != INSIDE for path in values):
            self.add(node, _children(values, line, self.edit))
        else:
            key = next(iter(values))[0]
            needed = "text" if key == INSIDE else "a list" if isinstance(key, int) else "a mapping"
            raise refusal(self.text, node, f"expected {needed}, but found a {node.kind}")

    def add(self, node: Node, children: dict[Any, Any]) -> None:
        if children and node.entries:
            self.added[node] = children
        elif children:
            self.replaced[node] = children if node.kind == "mapping" else list(children.values())

    def assign(self, node: Node, value: Any) -> None:
        if (node.kind, type(value)) in (("mapping", dict), ("list", list)) and not merged_into(node):
            self.assign_entries(node, dict(value if node.kind == "mapping" else enumerate(value)))
            return
        meant = value
        if type(node.value) in (int, float) and isinstance(value, str) and _NUMBER.fullmatch(value):
            meant, value = plain_value(value), Bare(value)
        old = self.data(node)
        if meant != old or isinstance(meant, bool) != isinstance(old, bool) or node.start == node.end:
            self.replaced[node] = value

    def assign_entries(self, node: Node, children: dict[Any, Any]) -> None:
        """One by one, so that those that stay the same keep their lines."""
        for entry in node.entries:
            if entry.node in self.wanted:
                raise refusal(self.text, entry.node, "a value and a part of it can't both be set")
            if entry.key in children:
                self.assign(entry.node, children.pop(entry.key))
            else:
                self.removed.setdefault(node, set()).add(entry)
        self.add(node, children)

    def edited_string(self, node: Node, values: PathValues) -> str:
        if node.style != "|" and node.value.strip() and "\n" in self.text[node.start : node.end]:
            raise refusal(self.text, node, "YAML in a folded string can't be edited: write it as a block with |")
        with inside(self.text, node):
            return self.edit(node.value, 0, values)

    def kept(self, node: Node) -> list[Entry]:
        return [entry for entry in node.entries if entry not in self.removed.get(node, ())]

    def data(self, node: Node) -> Any:
        """What it must read as afterwards."""
        if node in self.replaced:
            value = self.replaced[node]
            return plain_value(value.word) if isinstance(value, Bare) else value
        if node.target:
            return self.data(node.target)
        if node.kind == "scalar":
            return node.value
        data = {entry.key: self.data(entry.node) for entry in self.kept(node) if entry.key is not None}
        data |= self.added.get(node, {})
        if node.kind == "list":
            return list(data.values())
        for source in merged_into(node):
            if not isinstance(merged := self.data(source), dict):
                raise refusal(self.text, source, "this is merged elsewhere, so it must stay a mapping")
            data = merged | data
        return data

    def splices(self) -> Splices:
        splices = Splices(self.text, Style(self.text, self.root))
        self.write(self.root, splices)
        for node in (*self.replaced, *self.added):
            if node not in self.written:
                raise refusal(self.text, node, "this can't be set, since what holds it is removed or replaced")
        return splices

    def write(self, node: Node, splices: Splices) -> None:
        """In the order of the text, leaving out what lies in a part that goes."""
        self.written.add(node)
        if node in self.replaced:
            splices.replace(node, self.replaced[node])
            return
        if node.target and node.target not in self.written:
            raise refusal(self.text, node.target, f"line {line_at(self.text, node.start)} needs the anchor here")
        for entry in self.kept(node):
            self.write(entry.node, splices)
        if node in self.added or node in self.removed:
            splices.change_entries(node, self.removed.get(node, ()), self.added.get(node, {}))

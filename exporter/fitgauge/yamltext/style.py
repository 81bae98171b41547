"""Writes new values in the style of the YAML text that they go into."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fitgauge.yamltext.data import plain_value
from fitgauge.yamltext.nodes import Node

_WORD = re.compile(r"[\w/][\w./+=-]*", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def line_start(text: str, position: int) -> int:
    start = text.rfind("\n", 0, position) + 1
    return 1 if start == 0 and text.startswith("\ufeff") else start


def column(text: str, position: int) -> int:
    return position - line_start(text, position)


def quoted(value: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _nested_blocks(node: Node) -> Iterator[tuple[int, Node]]:
    """Each block collection that is the value of a key, with the position of that key."""
    for entry in node.entries:
        if entry.node.is_block:
            if node.kind == "mapping":
                yield entry.start, entry.node
            yield from _nested_blocks(entry.node)


class Style:
    def __init__(self, text: str, root: Node | None) -> None:
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self.is_json = root is not None and root.flow and _is_json(text)
        first_indent = re.search(r"\n([ \t]+)\S", text)
        self.json_step = first_indent[1] if first_indent else "  "
        steps: dict[str, Counter[int]] = {"mapping": Counter(), "list": Counter()}
        for key_start, node in _nested_blocks(root) if root else ():
            steps[node.kind][column(text, node.entries[0].start) - column(text, key_start)] += 1
        self.step = max(steps["mapping"], key=steps["mapping"].__getitem__, default=2)
        self.list_step = max(steps["list"], key=steps["list"].__getitem__, default=self.step)

    def scalar(self, value: Any, quote: str = "") -> str:
        if not isinstance(value, str):
            return json.dumps(value)
        if self.is_json or quote == '"' or not value.isprintable():
            return quoted(value)
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
        if _WORD.fullmatch(value) and plain_value(value) == value and not _DATE.match(value):
            return value
        return quoted(value)

    def flow(self, value: Any, margin: str | None = None) -> str:
        """On one line, unless it is JSON and has the margin of a line of its own."""
        if self.is_json and margin is not None:
            return json.dumps(value, indent=self.json_step, ensure_ascii=False).replace("\n", self.newline + margin)
        if isinstance(value, dict):
            return "{" + ", ".join(self.flow_entry(key, item) for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self.flow(item) for item in value) + "]"
        return self.scalar(value)

    def flow_entry(self, key: str | int, value: Any, margin: str | None = None) -> str:
        return (f"{self.scalar(key)}: " if isinstance(key, str) else "") + self.flow(value, margin)

    def below(self, value: Any, indent: int) -> tuple[str, list[str]]:
        """For a key at that indentation: what follows it on its line, and the lines under it."""
        if isinstance(value, dict | list) and value:
            return "", self.block(value, indent + (self.step if isinstance(value, dict) else self.list_step))
        if isinstance(value, str) and "\n" in value and _fits_literal(value):
            lines = value.removesuffix("\n").split("\n")
            margin = " " * (indent + self.step)
            return "|" if value.endswith("\n") else "|-", [margin + line if line else "" for line in lines]
        return self.flow(value), []

    def block(self, value: dict[Any, Any] | list[Any], indent: int) -> list[str]:
        """Whole numbers as keys stand for the items of a list."""
        lines = []
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, int) and isinstance(item, dict | list) and item:
                first, *rest = self.block(item, indent + 2)
                head = first.lstrip(" ")
            else:
                head, rest = self.below(item, indent)
            label = "-" if isinstance(key, int) else f"{self.scalar(key)}:"
            lines += [" " * indent + (f"{label} {head}" if head else label), *rest]
        return lines


def _fits_literal(value: str) -> bool:
    return not value[0].isspace() and not value.endswith("\n\n") and value.replace("\n", "").isprintable()


def _is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"))
    except ValueError:
        return False
    return True

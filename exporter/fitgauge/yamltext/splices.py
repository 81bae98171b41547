"""Turns changes to nodes into changes to the characters of a YAML text."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from fitgauge.yamltext.nodes import GAP, Entry, Node, refusal
from fitgauge.yamltext.style import Style, column, line_start

_COMMENT = re.compile(r"( +)#")
_COMMA = re.compile(GAP + ",")
_LINE_END = re.compile(r"[ \t]*(#[^\n]*)?\r?\n")
_NEXT_COMMENT = re.compile(r"(?:[ \t\r]*\n)*( *)#[^\n]*\n")
_SPACES = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class Bare:
    """A number that is written as it was given."""

    word: str


class Splices:
    def __init__(self, text: str, style: Style) -> None:
        self.style = style
        self.text = text if text.endswith("\n") else text + style.newline
        self.splices: list[tuple[int, int, float, str]] = []

    def result(self) -> str:
        """It always ends in a line end."""
        parts, position = [], 0
        for start, end, _, new in sorted(self.splices, key=lambda splice: splice[:3]):
            parts += [self.text[position:start], new]
            position = max(position, end)
        return "".join(parts) + self.text[position:]

    def put(self, start: int, end: int, new: str = "") -> None:
        self.splices.append((start, end, 0, new))

    def put_lines(self, position: int, lines: list[str]) -> None:
        """Of lines that meet at one position, the deepest go first. A list is deeper than the key that it is under."""
        if lines:
            content = lines[0].lstrip(" ")
            depth = len(lines[0]) - len(content) + (0.5 if content.startswith("-") else 0)
            self.splices.append((position, position, -depth, "".join(line + self.style.newline for line in lines)))

    def put_value(self, start: int, end: int, new: str) -> None:
        """Keeps a trailing comment at its column, unless it just follows the value after one space."""
        comment = _COMMENT.match(self.text, end)
        if comment and "\n" not in self.text[start:end] + new and (len(comment[1]) > 1 or self.is_aligned(end + 1)):
            new = (new + comment[1][:2]).ljust(comment.end(1) - start)  # linters want two spaces kept
            end = comment.end(1)
        self.put(start, end, new)

    def is_aligned(self, comment: int) -> bool:
        """Whether the line above or below has a comment at the same column."""
        start, at = line_start(self.text, comment), column(self.text, comment)
        neighbours = (line_start(self.text, max(start - 1, 0)), self.next_line(comment))
        return any(re.compile(f".{{{at}}}#").match(self.text, line) for line in neighbours if line != start)

    def next_line(self, position: int) -> int:
        return self.text.index("\n", position) + 1

    def margin(self, position: int) -> str | None:
        """What is before that position on its line, if it is all blank."""
        before = self.text[line_start(self.text, position) : position]
        return None if before.strip() else before

    def indent(self, node: Node) -> int:
        return column(self.text, node.entries[0].start)

    def past_comments(self, position: int, indent: int) -> int:
        """Comments that are indented deeper belong to what is above them."""
        while (comment := _NEXT_COMMENT.match(self.text, position)) and len(comment[1]) > indent:
            position = comment.end()
        return position

    def replace(self, node: Node, value: Any) -> None:
        parent = node.parent
        is_collection = isinstance(value, dict | list)
        if node.style == "|" and node.value.strip() and isinstance(value, str) and _same_ending(node.value, value):
            self.rewrite_literal(node, value)
        elif (parent and parent.flow) or (node.flow and (node.entries or self.style.is_json)):
            self.replace_in_flow(node, value)
        elif parent is None:
            self.replace_root(node, value)
        else:
            head, lines = (value.word, []) if isinstance(value, Bare) else self.style.below(value, self.indent(parent))
            if not is_collection and (not lines or (node.style in ("'", '"') and node.value.strip())):
                head, lines = self.word(node, value), []
            elif parent.kind == "list" and is_collection and value:
                lines = self.style.block(value, self.indent(parent) + 2)
                if self.text[node.lead - 1] == "-" and not node.is_block:
                    head = lines.pop(0).lstrip(" ")
            self.replace_in_block(node, head, lines, self.indent(parent))

    def word(self, node: Node, value: Any) -> str:
        return value.word if isinstance(value, Bare) else self.style.scalar(value, node.style)

    def replace_in_flow(self, node: Node, value: Any) -> None:
        if isinstance(value, dict | list):
            line = self.text[line_start(self.text, node.start) : node.start]
            spread = node.parent is None or self.margin(node.parent.entries[-1].start) is not None
            new = self.style.flow(value, line[: len(line) - len(line.lstrip())] if spread else None)
        else:
            new = self.word(node, value)
        self.put_value(node.start, node.end, " " + new if node.start == node.end else new)

    def replace_root(self, node: Node, value: Any) -> None:
        lines = self.style.block(value, 0) if isinstance(value, dict | list) and value else [self.style.flow(value)]
        if node.is_block:
            for entry in node.entries:
                self.remove_lines(entry)
        elif node.start < node.end:
            self.remove_lines(Entry(None, node.start, node))
        position = self.next_line(node.end)
        self.put_lines(self.past_comments(position, -1) if node.start == node.end else position, lines)

    def replace_in_block(self, node: Node, head: str, lines: list[str], indent: int) -> None:
        end = node.end
        if node.style in ("|", ">"):  # its header may have a comment
            end = node.start + len(self.text[node.start : node.end].split()[0])
            self.put(self.next_line(end), self.next_line(node.end))
        if node.is_block:
            self.put(node.lead, node.lead, " " + head if head else "")
            for entry in node.entries:
                self.remove_lines(entry)
        elif head:
            self.put_value(node.start, end, " " + head if node.start == end else head)
        elif "\n" in self.text[node.lead : node.start]:
            self.remove_lines(Entry(None, node.start, node))
        else:
            self.put_value(node.lead, end, "")
        position = self.next_line(node.end)
        # A literal would swallow the indented comments after it, so they can't stay under its header.
        if head.startswith("|") and (past := self.past_comments(position, indent)) > position:
            comments = self.text[position:past].split("\n")[:-1]
            self.put(position, past, "".join(" " * indent + line.lstrip(" ") + "\n" for line in comments))
        self.put_lines(position, lines)

    def rewrite_literal(self, node: Node, value: str) -> None:
        start, end = self.next_line(node.start), self.next_line(node.end)
        written = [line + "\n" for line in self.text[start:end].split("\n")[:-1]]
        old, new = (content.removesuffix("\n").split("\n") for content in (node.value, value))
        if len(written) != len(old):
            raise refusal(self.text, node, "this block of text has unusual line ends")
        indent = next(len(line.rstrip("\r\n")) - len(own) for line, own in zip(written, old, strict=True) if own)
        lines = []
        for action, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
            if action == "equal":  # blank lines keep their spaces
                lines += written[old_from:old_to]
            else:
                lines += [(" " * indent + line if line else "") + self.style.newline for line in new[new_from:new_to]]
        self.put(start, end, "".join(lines))

    def remove_lines(self, entry: Entry) -> None:
        start, end = line_start(self.text, entry.start), self.next_line(entry.node.end)
        if self.margin(entry.start) is None:  # it shares its line with a dash
            start += len(self.text[start : entry.start].rstrip())
            end = len(self.text[: end - 1].removesuffix("\r"))
        self.put(start, end)

    def change_entries(self, node: Node, removed: Collection[Entry], added: dict[Any, Any]) -> None:
        if not added and len(removed) == len(node.entries):
            self.replace(node, {} if node.kind == "mapping" else [])
        elif node.flow:
            self.change_flow_entries(node, removed, added)
        else:
            for entry in removed:
                self.remove_lines(entry)
            indent = self.indent(node)
            self.put_lines(self.past_comments(self.next_line(node.end), indent), self.style.block(added, indent))

    def change_flow_entries(self, node: Node, removed: Collection[Entry], added: dict[Any, Any]) -> None:
        last = node.entries[-1]
        last_comma = _COMMA.match(self.text, last.node.end)
        end = last_comma.end() if last_comma else last.node.end
        kept = [entry for entry in node.entries if entry not in removed]
        for entry in removed:
            self.remove_flow_entry(entry, is_tail=not kept or entry.start > kept[-1].start, keep_space=not kept)
        if kept:
            comma = _COMMA.match(self.text, kept[-1].node.end)
            if comma and not added and not last_comma:
                self.put(comma.end() - 1, comma.end())
            elif added and not comma:
                self.put(last.node.end, last.node.end, ",")
        if not added:
            return
        margin = self.margin(last.start)
        items = [self.style.flow_entry(key, value, margin) for key, value in added.items()]
        trailing = "," if last_comma else ""
        if margin is not None and _LINE_END.match(self.text, end):
            self.put_lines(self.next_line(end), [margin + f",{self.style.newline}{margin}".join(items) + trailing])
        else:
            self.put(end, end, (" " if kept else "") + ", ".join(items) + trailing)

    def remove_flow_entry(self, entry: Entry, is_tail: bool, keep_space: bool) -> None:
        comma = _COMMA.match(self.text, entry.node.end)
        start, end = entry.start, comma.end() if comma else entry.node.end
        if self.margin(start) is not None and _LINE_END.match(self.text, end):
            start, end = line_start(self.text, start), self.next_line(end)
        elif is_tail and not keep_space:
            start = len(self.text[:start].rstrip(" "))
        elif comma and (spaces := _SPACES.match(self.text, end)) and self.text[spaces.end()] != "#":
            end = spaces.end()
        self.put(start, end)


def _same_ending(old: str, new: str) -> bool:
    """Whether a literal's header fits both."""
    return len(old) - len(old.rstrip("\n")) == len(new) - len(new.rstrip("\n")) and bool(new.strip())

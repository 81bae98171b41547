"""The three changes to a text: replace a node, add entries to one, remove one.

Each takes a text that ends in a line end, and in which only what follows the node may have changed already.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.nodes import GAP, Node, past
from fitgauge.yamltext.writing import Style, quoted

_COMMENT = re.compile(r"( +)#")
_COMMA = re.compile(GAP.pattern + ",")
_LINE_END = re.compile(r"[ \t]*(#[^\n]*)?\r?\n")
_NEXT_COMMENT = re.compile(r"(?:[ \t\r]*\n)*( *)#[^\n]*\n")
_SPACES = re.compile(r"[ \t]*+(?!#)")


def newline_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def style_of(root: Node) -> Style:
    newline = newline_of(root.text)
    with suppress(ValueError):
        if isinstance(json.loads(root.text), dict | list):
            indented = re.search(r"\n([ \t]+)\S", root.text)
            return Style(quoted, newline=newline, json_step=indented[1] if indented else "  ")
    steps: dict[str, Counter[int]] = {"mapping": Counter(), "list": Counter()}
    for node in _blocks_under_keys(root):
        steps[node.kind][_indent(node) - _column(root.text, node.entry)] += 1
    step = max(steps["mapping"], key=steps["mapping"].__getitem__, default=2)
    list_step = max(steps["list"], key=steps["list"].__getitem__, default=step)
    return Style(step=step, list_step=list_step, newline=newline)


def _blocks_under_keys(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.is_block and node.kind == "mapping":
            yield child
        yield from _blocks_under_keys(child)


def replace(text: str, style: Style, node: Node, value: Any) -> str:
    parent = node.parent
    if node.style == "|" and isinstance(value, str) and _fits_header(node.value, value):
        return _rewrite_literal(text, style, node, value)
    if (parent and not parent.is_block) or (node.children and not node.is_block) or style.json_step:
        line = text[_line_start(text, node.start) : node.start]
        is_spread = parent is None or _margin(node.text, parent.children[-1].entry) is not None
        margin = line[: len(line) - len(line.lstrip())] if is_spread else None
        return _put_value(text, node, node.start, node.end, _inline(style, node, value, margin))
    below = _next_line(text, node.end)
    if parent is None:
        if node.start == node.end:
            return _insert(text, _past_comments(text, below, -1), style.joined(style.block(value)))
        return _cut_node(_insert(text, below, style.joined(style.block(value))), node)

    indent = _indent(parent)
    follows_dash = parent.kind == "list" and node.lead == node.entry + 1 and not node.is_block
    head, lines = style.after_dash(value, indent) if follows_dash else style.after_key(value, indent)
    if isinstance(value, str) and (not lines or (node.style in ("'", '"') and node.value.strip())):
        head, lines = _inline(style, node, value), []
    elif parent.kind == "list" and not head:
        lines = style.block(value, indent + 2)
    if head.startswith("|"):  # a literal would swallow the indented comments after it
        end = _past_comments(text, below, indent)
        text = text[:below] + re.sub(r"(?m)^ *#", " " * indent + "#", text[below:end]) + text[end:]
    return _replace_head(_insert(text, below, style.joined(lines)), node, head)


def _inline(style: Style, node: Node, value: Any, margin: str | None = None) -> str:
    """A string keeps the node's quotes."""
    if isinstance(value, str) and node.style == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return quoted(value) if isinstance(value, str) and node.style == '"' else style.flow(value, margin)


def _replace_head(text: str, node: Node, head: str) -> str:
    """Takes the node away, and puts `head` on its first line."""
    start, end = node.start, node.end
    if node.is_block:
        return _insert(_cut_node(text, node), node.lead, f" {head}" if head else "")
    if node.style in ("|", ">"):  # its header may have a comment
        text = text[: _next_line(text, start)] + text[_next_line(text, end) :]
        end = start + len(node.text[start:end].split()[0])
    if head:
        return _put_value(text, node, start, end, head)
    if "\n" in text[node.lead : start]:
        return _cut_lines(text, start, end)
    return _put_value(text, node, node.lead, end, "")


def _fits_header(old: str, new: str) -> bool:
    """A literal's header says how many line ends it has at its end."""
    return len(old) - len(old.rstrip("\n")) == len(new) - len(new.rstrip("\n")) and bool(old.strip() and new.strip())


def _rewrite_literal(text: str, style: Style, node: Node, value: str) -> str:
    start, end = _next_line(text, node.start), _next_line(text, node.end)
    written = [line + "\n" for line in text[start:end].split("\n")[:-1]]
    old, new = (content.removesuffix("\n").split("\n") for content in (node.value, value))
    if len(written) != len(old):
        raise CannotEditError("this block of text has unusual line ends")
    indent = next(len(line.rstrip("\r\n")) - len(own) for line, own in zip(written, old, strict=True) if own)
    lines = [(" " * indent + line if line else "") + style.newline for line in new]
    for was, now, length in SequenceMatcher(None, old, new).get_matching_blocks():
        lines[now : now + length] = written[was : was + length]  # blank lines keep their spaces
    return text[:start] + "".join(lines) + text[end:]


def add(text: str, style: Style, node: Node, entries: Any) -> str:
    """After the last entry of a collection that has some."""
    if node.is_block:
        below = _past_comments(text, _next_line(text, node.end), _indent(node))
        return _insert(text, below, style.joined(style.block(entries, _indent(node))))
    last = node.children[-1]
    margin, end = _margin(text, last.entry), past(_COMMA, text, last.end)
    if node.kind == "mapping":
        items = [f"{style.flow(key)}: {style.flow(value, margin)}" for key, value in entries.items()]
    else:
        items = [style.flow(value, margin) for value in entries]
    trailing = "," if end > last.end else ""
    if margin is not None and _LINE_END.match(text, end):
        new = margin + f",{style.newline}{margin}".join(items) + trailing + style.newline
        text = _insert(text, _next_line(text, end), new)
    else:
        text = _insert(text, end, " " + ", ".join(items) + trailing)
    return text if trailing else _insert(text, last.end, ",")


def remove(text: str, parent: Node, node: Node) -> str:
    """From a collection that has other entries."""
    if parent.is_block:
        return _cut_lines(text, node.entry, node.end)
    start, end = node.entry, past(_COMMA, text, node.end)
    if _margin(text, start) is not None and _LINE_END.match(text, end):
        text = _cut_lines(text, start, end)
    elif text[past(GAP, text, end)] in "]}":
        text = text[:start].rstrip(" ") + text[end:]
    else:
        text = text[:start] + text[past(_SPACES, text, end) :]
    if end == node.end:  # it was the last, and had no comma, so the one before it loses its own
        comma = past(_COMMA, text, parent.children[parent.children.index(node) - 1].end)
        text = text[: comma - 1] + text[comma:]
    return text


def _insert(text: str, position: int, new: str) -> str:
    return text[:position] + new + text[position:]


def _put_value(text: str, node: Node, start: int, end: int, new: str) -> str:
    """Keeps a trailing comment at its column, unless it just follows the value after one space."""
    if start == end and new:
        new = " " + new
    comment = _COMMENT.match(text, end)
    if comment and "\n" not in text[start:end] + new and (len(comment[1]) > 1 or _is_aligned(node.text, end + 1)):
        new = (new + comment[1][:2]).ljust(comment.end(1) - start)  # linters want two spaces kept
        end = comment.end(1)
    return text[:start] + new + text[end:]


def _is_aligned(text: str, comment: int) -> bool:
    """Whether the line above or below has a comment at the same column."""
    start, at_column = _line_start(text, comment), re.compile(f".{{{_column(text, comment)}}}#")
    neighbours = (_line_start(text, max(start - 1, 0)), _next_line(text + "\n", comment))
    return any(at_column.match(text, line) for line in neighbours if line != start)


def _cut_node(text: str, node: Node) -> str:
    """The comments between a block's entries stay."""
    for child in reversed(node.children):
        text = _cut_lines(text, child.entry, child.end)
    return text if node.children else _cut_lines(text, node.start, node.end)


def _cut_lines(text: str, start: int, end: int) -> str:
    before, after = text[: _line_start(text, start)], _next_line(text, end)
    if _margin(text, start) is None:  # a dash before it stays, with the line's end
        before, after = text[:start].rstrip(), len(text[: after - 1].removesuffix("\r"))
    return before + text[after:]


def _past_comments(text: str, position: int, indent: int) -> int:
    """Comments that are indented deeper belong to what is above them."""
    while (comment := _NEXT_COMMENT.match(text, position)) and len(comment[1]) > indent:
        position = comment.end()
    return position


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _next_line(text: str, position: int) -> int:
    return text.index("\n", position) + 1


def _column(text: str, position: int) -> int:
    return position - _line_start(text, position)


def _indent(block: Node) -> int:
    return _column(block.text, block.children[0].entry)


def _margin(text: str, position: int) -> str | None:
    """What is before that position on its line, if it is all blank."""
    before = text[_line_start(text, position) : position]
    return None if before.strip() else before

"""What a text holds, and where."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

from fitgauge.yamltext.nodes import INSIDE, errors_at, find, goes_inside
from fitgauge.yamltext.parts import remembered
from fitgauge.yamltext.paths import KeyPath, at


def load(text: str) -> list[Any]:
    """Every document. Callers share them and must not change them. One that an edit leaves is the same object."""
    return remembered(text).loaded.documents


def value_at(text: str, document: int, path: KeyPath) -> Any:
    """None if it is absent."""
    text = remembered(text)
    if INSIDE in path and (part := text.part_at((document, *path))):
        return part.ask(lambda own: value_at(own, 0, part.inner(path)))
    if INSIDE in path and document < len(text.roots):
        node, rest = find(text.roots[document], path)
        if goes_inside(node, rest):
            with errors_at(node.real, inside=True):
                return value_at(node.real.value, 0, rest[1:])
    return at(load(text), (document, *path))


def line_of(text: str, document: int, path: KeyPath) -> int:
    """Of the value, or else of the deepest part that exists."""
    text = remembered(text)
    if part := text.part_at((document, *path)):
        return part.lines_before + part.ask(lambda own: line_of(own, 0, part.inner(path)))
    if document >= len(text.roots):
        return text.rstrip().count("\n") + 1
    node, rest = find(text.roots[document], path)
    node = node.real
    if goes_inside(node, rest) and node.style == "|" and node.value.strip():
        with errors_at(node, inside=True):
            return node.line + line_of(node.value, 0, rest[1:])
    return node.line


def alias_lines(text: str, document: int, path: KeyPath) -> list[int]:
    """Of the aliases on the way to a value, which `line_of` passes through to their anchors."""
    text = remembered(text)
    if part := text.part_at((document, *path)):
        return [part.lines_before + each for each in part.ask(lambda own: alias_lines(own, 0, part.inner(path)))]
    if "*" not in text or document >= len(text.roots):
        return []
    nodes = [find(text.roots[document], path[:length])[0] for length in range(len(path) + 1)]
    lines = [node.line for node in nodes if node.anchor]
    for holder, node in pairwise(nodes):
        if node is not holder and node.parent is not holder.real:  # it came by a merge key
            lines += [child.line for child in holder.real.children if child.key is None]
    node, rest = find(text.roots[document], path)
    if goes_inside(node, rest) and node.real.style == "|" and node.real.value.strip():
        with errors_at(node.real, inside=True):
            lines += [node.real.line + each for each in alias_lines(node.real.value, 0, rest[1:])]
    return lines


def origin(text: str, document: int, path: KeyPath) -> Hashable:
    """Equal for two paths when `set_values` would edit or create the same place for both."""
    text = remembered(text)
    if part := text.part_at((document, *path)):
        return part.place, part.ask(lambda own: origin(own, 0, part.inner(path)))
    if document >= len(text.roots):
        return document, None, path
    node, rest = find(text.roots[document], path)
    node = node.real
    if goes_inside(node, rest):
        with errors_at(node, inside=True):
            return document, node.start, INSIDE, origin(node.value, 0, rest[1:])
    return document, node.start, node.kind, node.end, rest

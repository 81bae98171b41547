"""Reads and edits YAML text by path, so that only the edited lines differ."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.data import load
from fitgauge.yamltext.nodes import INSIDE, Node, error_inside, inside, line_at, reach, roots
from fitgauge.yamltext.paths import KeyPath
from fitgauge.yamltext.plan import PathValues, Plan, built
from fitgauge.yamltext.style import Style


def value_at(text: str, document: int, path: KeyPath) -> Any:
    """None if it is absent."""
    documents = load(text)
    value = documents[document] if document < len(documents) else None
    for position, key in enumerate(path):
        if key == INSIDE and isinstance(value, str):
            try:
                return value_at(value, 0, path[position + 1 :])
            except CannotEditError as error:
                raise error_inside(line_of(text, document, path[:position]), error) from None
        if isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value):
            value = value[key]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def line_of(text: str, document: int, path: KeyPath) -> int:
    """Of the value, or else of the deepest part that exists. A block counts from the line of its key."""
    if document >= len(roots(text)):
        return line_at(text, len(text.rstrip()))
    node, rest, _ = reach(roots(text)[document], path)
    line = line_at(text, node.lead if node.is_block else node.start)
    if rest[:1] == (INSIDE,) and node.style == "|" and node.value.strip():
        with inside(text, node):
            return line + line_of(node.value, 0, rest[1:])
    return line


def origin(text: str, document: int, path: KeyPath) -> Hashable:
    """Equal for two paths when `set_values` would edit or create the same place for both."""
    if document >= len(roots(text)):
        return document, None, path
    node, rest, _ = reach(roots(text)[document], path)
    if rest[:1] == (INSIDE,) and isinstance(node.value, str):
        with inside(text, node):
            return document, node.start, INSIDE, origin(node.value, 0, rest[1:])
    return document, node.start, node.kind, node.end, rest


def set_values(text: str, document: int, values: Mapping[KeyPath, Any]) -> str:
    """None removes a key. A value that is reached through an alias or a merge key is edited at its anchor."""
    count = len(roots(text))
    if document > count:
        raise CannotEditError(f"line {line_of(text, document, ())}: the file has no document {document}")
    if document == count:
        return _add_document(text, dict(values))
    root = roots(text)[document]
    plan = Plan(text, root, values, set_values)
    if document == count - 1 and plan.added.keys() & _last_nodes(root) and (closed := _closed(text)) != text:
        return set_values(closed, document, values)
    expected = list(load(text))
    expected[document] = plan.data(root)
    splices = plan.splices()
    if not splices.splices:
        return text
    result = _checked(text, splices.result(), expected, line_of(text, document, next(iter(values))))
    for path, value in values.items():
        if value is None and isinstance(path[-1], str) and value_at(result, document, path) is not None:
            line = line_of(text, document, path)
            raise CannotEditError(f"line {line}: without this {path[-1]}, the one from a merge key would apply")
    return result


def _checked(text: str, result: str, expected: list[Any], line: int) -> str:
    if text.lstrip("\ufeff") and not text.endswith("\n"):
        unended = result.removesuffix("\n").removesuffix("\r")
        with suppress(CannotEditError):
            if load(unended) == expected:  # not so if a block of text now comes last, and needs its line end
                return unended
    try:
        if load(result) == expected:
            return result
    except CannotEditError:
        pass
    raise CannotEditError(f"line {line}: the YAML here is written in a way that can't be edited safely")


def _add_document(text: str, values: PathValues) -> str:
    if all(value is None for value in values.values()):
        return text
    text = _closed(text)
    line = line_of(text, len(roots(text)), ())
    value = built(values, line, set_values)
    style = Style(text, next((root for root in roots(text) if root.is_block), None))
    lines = style.block(value, 0) if isinstance(value, dict | list) and value else [style.flow(value)]
    if roots(text):
        lines.insert(0, "---")
    if text.lstrip("\ufeff") and not text.endswith("\n"):
        lines.insert(0, "")
    return _checked(text, text + style.newline.join(lines) + style.newline, [*load(text), value], line)


def _last_nodes(root: Node) -> list[Node]:
    nodes = [root]
    while nodes[-1].entries:
        nodes.append(nodes[-1].entries[-1].node)
    return nodes


def _closed(text: str) -> str:
    """A block of text at the very end has no line end. With `-` in its header, it gains none from lines after it."""
    last = _last_nodes(roots(text)[-1])[-1] if roots(text) else None
    if last is None or last.style not in ("|", ">") or last.end < len(text):
        return text
    header = text[last.start :].split()[0]
    if "-" in header:
        return text
    return text[: last.start] + header.replace("+", "") + "-" + text[last.start + len(header) :]

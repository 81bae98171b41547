"""YAML as plain data, built from parser events so that limits hold before any memory is spent."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
import yaml

from fitgauge.sources.files.redaction import REDACTED
from fitgauge.sources.files.text import MAX_FILE_BYTES, UnreadableError, check_size

MAX_YAML_BYTES = MAX_FILE_BYTES
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(?:[0-9]{1,30}\.[0-9]*|\.[0-9]+|[0-9]{1,30}(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?")
# Kubernetes has only text here, however it looks.
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector"})
_TEXT_FIELDS = frozenset({"name", "namespace", "uid", "resourceVersion", "nodeName", "key", "value", "values"})
_REDACTED_AS_TEXT = "\u2217\u2217\u2217HIDDEN***"  # to YAML, a value that starts with * is an alias
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def yaml_documents(content: bytes, *, unique_keys: bool = False, as_json: bool = False) -> Iterator[tuple[int, Any]]:
    """Each document that is not empty, with the line on which it starts.

    With `as_json` the entries of `items` come encoded, which takes a fraction of the memory.
    """
    check_size(len(content), MAX_YAML_BYTES)
    content = content.replace(REDACTED.encode(), _REDACTED_AS_TEXT.encode())
    builder = _Builder(yaml.parse(content, _Loader), unique_keys, as_json)
    try:
        for event in builder.events:
            if isinstance(event, yaml.NodeEvent) and (document := builder.value(event, 0)) is not None:
                yield _line(event), document
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        hint = _hint(content, mark.line) if mark else ""
        raise UnreadableError(f"{place}not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise UnreadableError(f"line {line}: not text in UTF-8 or UTF-16: {error.reason}") from None


def _hint(content: bytes, line: int) -> str:
    """What pasting leaves behind, and the parser does not name."""
    text = next(islice(io.BytesIO(content), line, None), b"").lstrip(b" ")
    if text.startswith(b"```"):
        return "; remove the Markdown fence"
    if text.startswith(b"\t"):
        return "; indent with spaces, not tabs"
    return "; the line has a no-break space" if "\u00a0".encode() in text else ""


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], unique_keys: bool, as_json: bool) -> None:
        self._as_json = as_json
        self.events = events
        self._unique_keys = unique_keys
        self._anchors: dict[str | None, tuple[Any, int, int]] = {}  # the value, its size and its height
        self._values = 0
        self._aliased_values = 0
        self._deepest = 0

    def value(self, event: yaml.Event, depth: int, text: bool = False) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values_before, deepest_before = self._values, self._deepest
        self._values += 1
        self._deepest = depth
        self._check_depth(event)
        if isinstance(event, yaml.ScalarEvent):
            built = _scalar(event, text)
            is_outer = self._unique_keys or depth == 0  # deep in a dump, it may be prose
            if is_outer and event.implicit[0] and ":\u00a0" in event.value:
                raise UnreadableError(f"line {_line(event)}: a no-break space follows a colon; type a plain space")
        elif isinstance(event, yaml.SequenceStartEvent):
            built = [self.value(item, depth + 1, text) for item in self._until_end()]
        else:
            built = self._mapping(depth + 1, text)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = built, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return built

    def _mapping(self, depth: int, text: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._until_end():
            key = self.value(event, depth, text=True)
            if not isinstance(key, str):
                raise UnreadableError(f"line {_line(event)}: a key must be plain text")
            if key in own and (self._unique_keys or key in ("kind", "items")):
                raise UnreadableError(f"line {_line(event)}: {key} is set twice; documents are separated by ---")
            start = next(self.events)
            if self._as_json and depth == 1 and key == "items" and _starts_plain_list(start):
                own[key] = [msgspec.Raw(msgspec.json.encode(self.value(item, 2))) for item in self._until_end()]
                continue
            value = self.value(start, depth, text or key in _TEXT_MAPS or key in _TEXT_FIELDS)
            if key != "<<":
                own[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise UnreadableError(f"line {_line(event)}: << merges mappings only")
                inherited = merged | inherited
        # To Kubernetes a null is the same as an absent key.
        return {key: value for key, value in (inherited | own).items() if value is not None}

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise UnreadableError(f"line {_line(event)}: the alias *{event.anchor} has no finished anchor before it")
        value, size, height = self._anchors[event.anchor]
        size += len(value) // 100 if isinstance(value, str) else 0
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise UnreadableError(
                f"line {_line(event)}: aliases expand beyond the limit of {MAX_ALIASED_VALUES} values"
            )
        self._deepest = max(self._deepest, depth + height)
        self._check_depth(event)
        return value

    def _until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _check_depth(self, event: yaml.Event) -> None:
        if self._deepest > MAX_DEPTH:
            raise UnreadableError(f"line {_line(event)}: nested beyond the limit of {MAX_DEPTH} levels")


def _starts_plain_list(event: yaml.Event) -> bool:
    return isinstance(event, yaml.SequenceStartEvent) and not event.anchor


def _scalar(event: yaml.ScalarEvent, text: bool) -> Any:
    value = event.value.replace(_REDACTED_AS_TEXT, REDACTED)
    if not event.implicit[0] or (text and value not in ("", "~", "null")):
        return value
    if len(value) < 6 and value.lower() in _WORDS:
        return _WORDS[value.lower()]
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _FLOAT.fullmatch(value) else value


def _line(event: yaml.Event) -> int:
    return int(event.start_mark.line) + 1 if event.start_mark else 0

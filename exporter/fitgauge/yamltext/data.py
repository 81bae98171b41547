"""YAML as plain data, read the way Helm and Kubernetes read it."""

import base64
import contextlib
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from fitgauge.errors import CannotEditError

MAX_DEPTH = 150
MAX_VALUES = 5_000_000  # in one text
MAX_ALIASED = 1_000_000  # values that the aliases of one text stand for
_CHARACTERS_A_VALUE = 16  # so that a long string counts as many values: an alias is cheap only until it is written out
MERGE = "<<"

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, Any] = {
    spelling: value
    for words, value in (
        (("", "~", "null"), None),
        (("y", "yes", "on", "true"), True),
        (("n", "no", "off", "false"), False),
        ((".inf", "+.inf"), math.inf),
        (("-.inf",), -math.inf),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
} | dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_ANCHOR = re.compile(rb"[\s\[{,:]&\w")
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


class InvalidYamlError(CannotEditError):
    """No parser would take it, as opposed to a text that is past one of our limits."""


def plain_value(word: str) -> Any:
    """What an unquoted scalar means."""
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in "+-.0123456789":
        return word
    digits = word.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return word


def scalar_value(event: Any) -> Any:
    return plain_value(event.value) if event.tag in _TYPED or not (event.style or event.tag) else _text(event)


def _text(event: Any) -> str:
    """To Kubernetes, !!binary is one more way to spell a string, or a key."""
    if event.tag == "tag:yaml.org,2002:binary":
        with contextlib.suppress(ValueError):
            return base64.b64decode(event.value).decode()
    return str(event.value)


def events(text: str) -> Iterator[Any]:
    try:
        yield from yaml.parse(text, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidYamlError(f"line {line}: not valid YAML", str(error.problem)) from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise InvalidYamlError(f"line {line}: not valid YAML: it has a character that is not printable") from None


def _refusal(event: Any, cause: str, detail: str = "") -> CannotEditError:
    return InvalidYamlError(f"line {event.start_mark.line + 1}: {cause}", detail)


def _past_limit(event: Any, cause: str) -> CannotEditError:
    return CannotEditError(f"line {event.start_mark.line + 1}: {cause}")


class _Reader:
    """Builds data from the parser's events, so that limits apply before the rest is read."""

    def __init__(self, text: str, allow_duplicates: bool) -> None:
        self.events = events(text)
        self.allow_duplicates = allow_duplicates
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.count = self.size = self.aliased = self.deepest = 0

    def documents(self) -> list[Any]:
        found = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                self.anchors = {}
                found.append(self.value(next(self.events), 0))
        return found

    def reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _past_limit(event, f"nested more than {MAX_DEPTH} levels deep")
        self.deepest = max(self.deepest, depth)

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        self.count += 1
        if self.count > MAX_VALUES:
            raise _past_limit(event, f"more than the limit of {MAX_VALUES:,} values")
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        if event.anchor:
            self.anchors.pop(event.anchor, None)
            size, deepest, self.deepest = self.size, self.deepest, depth
        self.size += 1
        if kind is yaml.ScalarEvent:
            value = scalar_value(event)
            self.size += len(event.value) // _CHARACTERS_A_VALUE
        else:
            self.reach(event, depth + 1)
            value = self.mapping(depth + 1) if kind is yaml.MappingStartEvent else self.sequence(depth + 1)
        if event.anchor:
            self.anchors.setdefault(event.anchor, (value, self.size - size, self.deepest - depth))
            self.deepest = max(self.deepest, deepest)
        return value

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise _refusal(event, "an alias has no finished anchor before it", f"*{event.anchor}")
        value, size, height = self.anchors[event.anchor]
        self.reach(event, depth + height)
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIASED:
            most = f"{MAX_ALIASED:,} values or {MAX_ALIASED * _CHARACTERS_A_VALUE // 10**6} MB"
            raise _past_limit(event, f"aliases stand for more than the limit of {most}")
        return value

    def sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := next(self.events)) is not yaml.SequenceEndEvent:
            items.append(self.value(event, depth))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := next(self.events)) is not yaml.MappingEndEvent:
            key = self.key(event, depth)
            value = self.value(next(self.events), depth)
            if key == MERGE and not event.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _refusal(event, "only mappings can be merged with <<")
                    merged = source | merged
                if clashes := [each for each in own if each in merged and merged[each] != own[each]]:
                    # kustomize keeps the earlier key, and kubectl and helm take the merged one.
                    if not self.allow_duplicates:
                        raise _refusal(
                            event, "a merge key follows a key that it sets too, which tools read differently"
                        )
                    own |= {each: merged[each] for each in clashes}
            elif key in own and not self.allow_duplicates:
                raise _refusal(event, "duplicate key", key)
            else:
                own[key] = value
        return merged | own if merged else own

    def key(self, event: Any, depth: int) -> str:
        if type(event) is not yaml.ScalarEvent:
            raise _refusal(event, "a key is not text, as in a template that was not rendered")
        if event.anchor:
            self.value(event, depth)
        self.size += len(event.value) // _CHARACTERS_A_VALUE
        return _text(event)


@lru_cache(maxsize=32)
def load(text: str) -> list[Any]:
    """Every document. The result is shared between callers, who must not change it."""
    return _Reader(text, allow_duplicates=False).documents()


def load_leniently(text: str) -> list[Any]:
    """Every document of a text that we never edit. As in Helm, the last of two equal keys wins."""
    return _Reader(text, allow_duplicates=True).documents()


def check_aliases(data: bytes) -> None:
    """Of a file that only a tool reads, which would take seconds to meet its memory limit. The rest is the tool's."""
    if _ANCHOR.search(data) and b"*" in data:
        with contextlib.suppress(InvalidYamlError):
            load_leniently(data.decode(errors="replace"))

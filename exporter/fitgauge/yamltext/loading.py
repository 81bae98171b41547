"""YAML as plain data. It is built from the parser's events, so that limits hold before any memory is spent."""

import base64
import contextlib
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, NamedTuple, Protocol

import yaml

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.paths import KeyPath

MAX_ALIASED = 1_000_000  # values that the aliases of one text stand for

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


class Fault(Enum):
    SYNTAX = "not valid YAML"
    CHARACTER = "not valid YAML: it has a character that is not printable"
    KEY = "a key is not text, as in a template that was not rendered"
    DUPLICATE = "duplicate key"
    ALIAS = "an alias has no finished anchor before it"
    MERGE = "only mappings can be merged with <<"
    LATE_MERGE = "a merge key follows a key that it sets too, which tools read differently"
    DEPTH = "nested more than {limit} levels deep"
    VALUES = "more than the limit of {limit:,} values"
    ALIASED = "aliases stand for more than the limit of 1,000,000 values or {limit} MB"


class YamlError(CannotEditError):
    """Only its `detail` quotes the text."""

    def __init__(self, fault: Fault, line: int, detail: str = "", *, column: int = 0, limit: int = 0) -> None:
        super().__init__(f"line {line}: {fault.value.format(limit=limit)}", detail)
        self.fault, self.line, self.column = fault, line, column


class InvalidYamlError(YamlError):
    """No parser would take it, as opposed to a text that is past one of our limits."""


class Scalar(Protocol):
    value: str
    style: str | None  # its quote, | or >
    tag: str | None
    start_mark: Any


def line_number(event: Any) -> int:
    return int(event.start_mark.line) + 1


def plain_value(word: str) -> Any:
    """What an unquoted scalar means to go-yaml."""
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


def scalar_value(scalar: Scalar, path: KeyPath = ()) -> Any:
    if scalar.tag in _TYPED or not (scalar.style or scalar.tag):
        return plain_value(scalar.value)
    return scalar_text(scalar)


def scalar_text(scalar: Scalar) -> str:
    """To go-yaml, !!binary is one more way to spell a string, or a key."""
    if scalar.tag == "tag:yaml.org,2002:binary":
        with contextlib.suppress(ValueError):
            return base64.b64decode(scalar.value).decode()
    return scalar.value


def is_document_start(event: Any) -> bool:
    return type(event) is yaml.DocumentStartEvent


def is_merge_key(event: Any) -> bool:
    return type(event) is yaml.ScalarEvent and event.value == "<<" and not event.style


@dataclass(frozen=True)
class Dialect:
    """What readers of YAML differ in. By default scalars read as in go-yaml, and what is ambiguous is refused."""

    key: Callable[[Scalar], str | None] = scalar_text  # None refuses it
    scalar: Callable[[Scalar, KeyPath], Any] = scalar_value
    item: Callable[[Any, KeyPath], Any] = lambda value, path: value  # what a list keeps of each item
    may_repeat: Callable[[str], bool] = lambda key: False  # if so, the last of equal keys wins
    # Of a merge key after a key that it sets too. It loses in the specification and in kustomize, and wins in helm.
    late_merge: Literal["refused", "loses", "wins"] = "refused"
    keeps_nulls: bool = True  # in mappings
    max_depth: int = 150
    max_values: int = 5_000_000
    characters_a_value: int = 16  # a long string counts as many values: an alias is cheap only until it is written out


def parser(content: bytes) -> Callable[[], Any]:
    """Gives libyaml's next event at each call. Its composer is not used, since deep nesting crashes it."""
    return yaml.CSafeLoader(content).get_event


def documents(content: bytes, dialect: Dialect) -> Iterator[tuple[int, Any]]:
    """Each document of a text in UTF-8 or UTF-16, with the line on which its value starts."""
    return _documents(content, _Builder(content, dialect))


def _documents(content: bytes, builder: "_Builder") -> Iterator[tuple[int, Any]]:
    try:
        while event := builder.next_event():
            if isinstance(event, yaml.NodeEvent):
                builder.anchors.clear()
                yield line_number(event), builder.value(event, ())
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        raise InvalidYamlError(Fault.SYNTAX, mark.line + 1, str(error.problem), column=mark.column + 1) from None
    except yaml.reader.ReaderError as error:
        raise InvalidYamlError(Fault.CHARACTER, content.count(b"\n", 0, error.position) + 1, error.reason) from None


class _Builder:
    def __init__(self, content: bytes, dialect: Dialect) -> None:
        self.next_event = parser(content)
        self.dialect = dialect
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.count = self.size = self.aliased = self.deepest = 0

    def value(self, event: Any, path: KeyPath) -> Any:
        kind = type(event)
        self.count += 1
        if self.count > self.dialect.max_values:
            raise YamlError(Fault.VALUES, line_number(event), limit=self.dialect.max_values)
        if kind is yaml.AliasEvent:
            return self.alias(event, len(path))
        if event.anchor:
            self.anchors.pop(event.anchor, None)
            size, deepest, self.deepest = self.size, self.deepest, len(path)
        self.size += 1
        if kind is yaml.ScalarEvent:
            value = self.dialect.scalar(event, path)
            self.size += len(event.value) // self.dialect.characters_a_value
        else:
            self.reach(event, len(path) + 1)
            value = self.mapping(path) if kind is yaml.MappingStartEvent else self.sequence(path)
        if event.anchor:
            self.anchors.setdefault(event.anchor, (value, self.size - size, self.deepest - len(path)))
            self.deepest = max(self.deepest, deepest)
        return value

    def reach(self, event: Any, depth: int) -> None:
        if depth > self.dialect.max_depth:
            raise YamlError(Fault.DEPTH, line_number(event), limit=self.dialect.max_depth)
        self.deepest = max(self.deepest, depth)

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise InvalidYamlError(Fault.ALIAS, line_number(event), f"*{event.anchor}")
        value, size, height = self.anchors[event.anchor]
        self.reach(event, depth + height)
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIASED:
            raise YamlError(Fault.ALIASED, line_number(event), limit=self.dialect.characters_a_value)
        return value

    def sequence(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            place = (*path, len(items))
            items.append(self.dialect.item(self.value(event, place), place))
        return items

    def mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.key(event, path)
            if key == "<<" and is_merge_key(event):
                merged = self.merge(event, self.value(self.next_event(), (*path, key)), own, merged)
            elif key in own and not self.dialect.may_repeat(key):
                raise InvalidYamlError(Fault.DUPLICATE, line_number(event), key)
            else:
                own[key] = self.value(self.next_event(), (*path, key))
        whole = merged | own if merged else own
        return whole if self.dialect.keeps_nulls else {key: each for key, each in whole.items() if each is not None}

    def merge(self, event: Any, value: Any, own: dict[str, Any], merged: dict[str, Any]) -> dict[str, Any]:
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise InvalidYamlError(Fault.MERGE, line_number(event))
            merged = source | merged
        clashes = {key: merged[key] for key in own if key in merged and merged[key] != own[key]}
        if clashes and self.dialect.late_merge == "refused":
            raise InvalidYamlError(Fault.LATE_MERGE, line_number(event))
        if self.dialect.late_merge == "wins":
            own.update(clashes)
        return merged

    def key(self, event: Any, path: KeyPath) -> str:
        key = None
        if type(event) is yaml.ScalarEvent:
            key = self.dialect.key(event)
            self.size += len(event.value) // self.dialect.characters_a_value
            if event.anchor:
                self.value(event, (*path, event.value))
        elif type(event) is yaml.AliasEvent:
            key = self.value(event, path)
        if not isinstance(key, str):
            raise InvalidYamlError(Fault.KEY, line_number(event))
        return key


_STRICT = Dialect()
_AS_HELM = Dialect(may_repeat=lambda key: True, late_merge="wins")


class Loaded(NamedTuple):
    documents: list[Any]
    share: float  # of the limits on values and on aliases, summed
    depth: int

    @property
    def may_be_past_limits(self) -> bool:
        return self.share >= 1 or self.depth > _STRICT.max_depth


def load_strictly(text: str) -> Loaded:
    content = text.encode(errors="surrogatepass")
    builder = _Builder(content, _STRICT)
    found = [document for _, document in _documents(content, builder)]
    return Loaded(found, builder.count / _STRICT.max_values + builder.aliased / MAX_ALIASED, builder.deepest)


def load_leniently(text: str) -> list[Any]:
    """Every document of a text that we never edit. As in Helm, the last of two equal keys wins."""
    return [document for _, document in documents(text.encode(errors="surrogatepass"), _AS_HELM)]


def check_aliases(data: bytes) -> None:
    """Of a file that only a tool reads, which would take seconds to meet its memory limit. The rest is the tool's."""
    if _ANCHOR.search(data) and b"*" in data:
        with contextlib.suppress(InvalidYamlError):
            load_leniently(data.decode(errors="replace"))

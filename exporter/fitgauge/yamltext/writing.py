"""Data as YAML: whole documents, and new values in the style of the text that they go into."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from fitgauge.yamltext.loading import plain_value

_WORD = re.compile(r"[\w/][\w./+=-]*", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_TYPED = yaml.resolver.Resolver.yaml_implicit_resolvers  # what PyYAML takes for no string, by first character
_LONGEST_KEY = 1024  # a longer one needs a `?`


def quoted(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _quoted_if_needed(text: str) -> str:
    return text if _WORD.fullmatch(text) and plain_value(text) == text and not _DATE.match(text) else quoted(text)


@lru_cache(1024)
def _as_in_pyyaml(text: str) -> str:
    # Asking the emitter about each name would take three times as long.
    if _WORD.fullmatch(text) and not any(typed.match(text) for _, typed in _TYPED.get(text[0], ())):
        return text
    return yaml.dump([text], Dumper=yaml.CSafeDumper, width=1 << 30).removeprefix("- ").removesuffix("\n")


@dataclass(frozen=True)
class Style:
    string: Callable[[str], str] = _quoted_if_needed
    step: int = 2  # by which a mapping is indented under its key
    list_step: int = 2
    newline: str = "\n"
    json_step: str = ""  # only in a text that is JSON

    def flow(self, value: Any, margin: str | None = None) -> str:
        """On one line, unless it is JSON and has the margin of a line of its own."""
        if isinstance(value, str):
            return self.string(value)
        if self.json_step and margin is not None:
            return json.dumps(value, indent=self.json_step, ensure_ascii=False).replace("\n", self.newline + margin)
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.flow(key)}: {self.flow(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self.flow(item) for item in value) + "]"
        return json.dumps(value).replace("Infinity", ".inf").replace("NaN", ".nan")

    def block(self, value: Any, indent: int = 0) -> list[str]:
        margin, lines = " " * indent, []
        if value and isinstance(value, dict):
            for key, item in value.items():
                label = self.flow(key)
                if len(label) > _LONGEST_KEY:
                    label = f"? {label}{self.newline}{margin}"
                head, rest = self.after_key(item, indent)
                lines += [f"{margin}{label}: {head}" if head else f"{margin}{label}:", *rest]
        elif value and isinstance(value, list):
            for item in value:
                head, rest = self.after_dash(item, indent)
                lines += [f"{margin}- {head}", *rest]
        return lines or [margin + self.flow(value)]

    def after_key(self, value: Any, indent: int) -> tuple[str, list[str]]:
        """For a key at that indentation: what follows it on its line, and the lines under it."""
        if value and isinstance(value, dict | list):
            return "", self.block(value, indent + (self.step if isinstance(value, dict) else self.list_step))
        if isinstance(value, str) and "\n" in value and self.string is not quoted and _fits_literal(value):
            margin = " " * (indent + self.step)
            lines = [margin + line if line else "" for line in value.removesuffix("\n").split("\n")]
            return "|" if value.endswith("\n") else "|-", lines
        return self.flow(value), []

    def after_dash(self, value: Any, indent: int) -> tuple[str, list[str]]:
        if isinstance(value, dict | list):
            first, *rest = self.block(value, indent + 2)
            return first.lstrip(" "), rest
        return self.after_key(value, indent)

    def joined(self, lines: list[str]) -> str:
        return "".join([line + self.newline for line in lines])


def _fits_literal(text: str) -> bool:
    return not text[0].isspace() and not text.endswith("\n\n") and text.replace("\n", "").isprintable()


def dump(value: object) -> str:
    """One document, laid out as kubectl does."""
    style = Style(_as_in_pyyaml, list_step=0)
    return style.joined(style.block(value))


def dump_quoted(documents: Sequence[Any]) -> str:
    """For a tool alone to read. Every string is quoted, since parsers differ in which they take for numbers."""
    style = Style(quoted, list_step=0)
    return "---\n".join(style.joined(style.block(document)) for document in documents)

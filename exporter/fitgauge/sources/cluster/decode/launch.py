"""A container's variables and command line, as its process would see them. Never keep one: they can hold secrets."""

import math
import re
from collections.abc import Mapping
from typing import Any

from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import parse_quantity
from fitgauge.sources.cluster.decode.wire import text_of

HIDDEN = "\x00"  # stands for a value that the pod's spec does not show
FED = "\x01"  # precedes a number that the downward API takes from the container's memory

_MILLICORE = 0.001
_MOST_EXPANDED = 1 << 20  # characters: references to references can double the text at each step
_REFERENCE = re.compile(r"\$\$|\$\(([\w.-]{1,253})\)")
_SHELL_REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^${}]*))?\}")
_WORD = re.compile(r"""(?:[^\s"';&|]+|"[^"]*"|'[^']*')+|[;&|]""")
_ASSIGNMENT = re.compile(r"([A-Z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)


class Launch:
    def __init__(self, env: list[Any], command: list[str], amounts: Amounts, *, imports: bool) -> None:
        self.imports = imports
        self.variables: dict[str, str] = {}
        self.fed_by: set[str] = set()
        self.cpu_divisors: dict[str, float] = {}  # by the container whose CPU request is read; "" is its own
        self.words: list[str] = []
        self._room = _MOST_EXPANDED
        for entry in env:
            if isinstance(entry, dict):
                self.variables[text_of(entry.get("name"))] = self._value(entry, amounts)
        for argument in command:
            self._add_argument(_REFERENCE.sub(self._referred, argument))

    def _value(self, entry: Mapping[str, Any], amounts: Amounts) -> str:
        source = entry.get("valueFrom")
        if not source or not isinstance(source, dict):
            text = text_of(entry.get("value"))
            return _REFERENCE.sub(self._referred, text) if "$" in text else text
        field = source.get("resourceFieldRef")
        if not isinstance(field, dict):
            return HIDDEN
        if field.get("resource") == "requests.cpu":
            name = text_of(field.get("containerName") or "")
            self.cpu_divisors[name] = min(self.cpu_divisors.get(name, math.inf), _divisor(field) or _MILLICORE)
        if field.get("resource") not in ("limits.memory", "requests.memory"):
            return HIDDEN
        self.fed_by.add(field["resource"])
        amount = amounts.memory_limit if field["resource"] == "limits.memory" else amounts.memory_request
        try:
            return f"{FED}{math.ceil((amount or 0) / _divisor(field))}"
        except ArithmeticError:
            return HIDDEN

    def _add_argument(self, argument: str) -> None:
        """Any argument may be a line for a shell, but a Java property is one word whatever it holds."""
        if argument.startswith("-D"):
            self.words.append(argument)
            return
        if "=" in argument:
            for word in split(argument):
                if assignment := _ASSIGNMENT.fullmatch(word):
                    self.variables[assignment[1]] = _SHELL_REFERENCE.sub(self._shell_referred, assignment[2])
        for word in split(_SHELL_REFERENCE.sub(self._shell_referred, argument)):
            whole = word.startswith("-D") or _ASSIGNMENT.fullmatch(word)
            self.words += [word] if whole or " " not in word else split(word)

    def _referred(self, reference: re.Match[str]) -> str:
        if reference[1] is None:
            return "$"
        return self._spend(self.variables.get(reference[1], HIDDEN if self.imports else reference[0]))

    def _shell_referred(self, reference: re.Match[str]) -> str:
        value = self.variables.get(reference[1] or reference[2])
        if value is None and self.imports:
            return f"{reference[3] or ''} {HIDDEN}"
        return self._spend(value or reference[3] or "")

    def _spend(self, value: str) -> str:
        self._room -= len(value)
        return value if self._room >= 0 else HIDDEN


def _divisor(field: Mapping[str, Any]) -> float:
    """0 where it can't be read. An unset one comes back from the API server as "0"."""
    try:
        return parse_quantity(text_of(field.get("divisor") or 1)) or 1
    except (ValueError, ArithmeticError):
        return 0


def split(text: str) -> list[str]:
    return [word.replace('"', "").replace("'", "") for word in _WORD.findall(text)]

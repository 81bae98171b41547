"""Pieces of queries, in the PromQL that every store accepts. Names enter a query only through here."""

import json
import math
import re
from collections.abc import Iterable

_LAST_CHARACTERS = "0123456789bcdfghjklmnpqrstvwxzaeiouy"  # generated names have no vowels
MOST_PARTS = len(_LAST_CHARACTERS)


def equal(label: str, text: str) -> str:
    return f"{label}={_quoted(text)}"


def one_of(label: str, texts: Iterable[str], prefixes: Iterable[str] = ()) -> str:
    patterns = *map(_escaped, texts), *(f"{_escaped(each)}.*" for each in prefixes)
    return f"{label}=~{_quoted('|'.join(patterns))}"


def starting_with(label: str, text: str) -> str:
    return one_of(label, (), [text])


def part_of(label: str, part: int, parts: int) -> str:
    """Divides series by the label's last character. Each is in exactly one part, and no name need be known."""
    if parts == 1:
        return ""
    own = _LAST_CHARACTERS[part::parts]
    if part:
        return f'{label}=~".*[{own}]"'
    return f'{label}!~".*[{"".join(each for each in _LAST_CHARACTERS if each not in own)}]"'


def at_most(expression: str, most: float) -> str:
    """For use before `max`, where an impossible value would hide a real one. NaN fails the comparison too."""
    return f"{expression} <= {float(most)}" if math.isfinite(most) else expression


def unless_reset(expression: str, counter: str, seconds: int) -> str:
    """A cgroup's counter never falls. Beside a bad sample, `rate` would take its whole total for new use."""
    return f"{expression} unless resets({counter}[{seconds}s]) > 0"


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # JSON's escapes are PromQL's too, but for surrogate pairs

"""Numbers as spreadsheets write them, in any locale."""

import math
import re
from collections.abc import Iterable

_UNKNOWN = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-"})
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand times 1,234
_SPACES = r" '\u2019\u00a0\u202f"
_WRITTEN_WITH = {
    mark: re.compile(rf"\+?(?:\d*|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+)(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_GROUPING = {mark: re.compile(f"[{other}{_SPACES}]") for mark, other in (".,", ",.")}


def decimal_mark(cells: Iterable[str]) -> str:
    """That of the first number that can be read in one way only; empty if there is none."""
    for cell in cells:
        marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return ""


def number(text: str, column: str, mark: str) -> float | None:
    """None for the words that stand for an unknown value."""
    if text.lower() in _UNKNOWN:
        return None
    if not mark and "," in text and _EITHER.fullmatch(text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{column} is {text!r}, which can be read in two ways; write {whole} or {decimal}")
    mark = mark or "."
    plain = text
    if (mark == "," or not text.replace(".", "", 1).isdigit()) and _WRITTEN_WITH[mark].fullmatch(text):
        plain = _GROUPING[mark].sub("", text).replace(",", ".")
    elif "," in text or (mark == "," and "." in text):
        raise ValueError(f"{column} is {text[:50]!r}; write a number from 0 up, with {mark!r} as the decimal mark")
    try:
        value = float(plain)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{column} is {text[:50]!r}; write a number from 0 up without a unit, or leave it empty")
    return value

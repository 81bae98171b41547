"""Durations as Go writes them, in seconds."""

import contextlib
import re

import durationpy

# durationpy also reads years, months ("5mm") and the digits of other scripts.
_FOREIGN = re.compile(r"y|mm|(?![0-9])\d")
_LONGEST_SECONDS = (2**63 - 1) / 1e9
_LONGEST_TEXT = 100


def parse_duration(text: str, *, days: bool = True) -> float:
    """Read `30s` or `1h30m`, to the microsecond. With `days` false, exactly what Go accepts: no `d` or `w`."""
    if len(text) <= _LONGEST_TEXT and not _FOREIGN.search(text) and (days or not re.search("[dw]", text)):
        with contextlib.suppress(ValueError):
            seconds: float = durationpy.from_str(text).total_seconds()
            if abs(seconds) <= _LONGEST_SECONDS:
                return seconds
    raise ValueError(f"{text[:_LONGEST_TEXT]!r} is not a duration (such as 30s, 5m or 1h30m)")

"""Counts and lists of names, in a sentence."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Iterable[str], separator: str = ", ", most: int = 10) -> str:
    distinct = list(dict.fromkeys(names))
    return separator.join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")

"""Text that stays text on GitHub and GitLab.

Escapes are not enough there: mentions, issue numbers and addresses are looked for in the rendered text, and only code
is passed over. So every word that is not plainly a word or a number goes into a code span.
"""

import re
from collections.abc import Iterable

from fitgauge.report.units import printable

_MOST_CHARACTERS = 700  # of one sentence
_TOKEN = re.compile(r"(?<!\S)`(?P<quoted>[^`]+)`(?P<after>[),.;:]*)(?!\S)|\S+")
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:['-][A-Za-z]+)*|[0-9]+(?:[.,][0-9]+)*(?:[A-Za-z]{1,2}|%)?")
_COMMIT = re.compile(r"[0-9a-fA-F]{7,}")
_PUNCTUATION = "),.;:?"


def code(words: str, most: int = 300) -> str:
    # A backslash before a bar would undo the bar's escape in a table.
    words = _shortened(words, most).replace("\\|", "\\ |")
    fence = "`" * (max(map(len, re.findall("`+", words)), default=0) + 1)
    padding = " " if "`" in words or not words else ""
    return f"{fence}{padding}{words}{padding}{fence}"


def text(sentence: str) -> str:
    return _TOKEN.sub(_word, _shortened(sentence, _MOST_CHARACTERS).strip())


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(each.replace("|", "\\|") for each in cells) + " |"


def size(lines: Iterable[str]) -> int:
    """In bytes, which are never fewer than characters, however those are counted."""
    return sum(len(line.encode()) + 1 for line in lines)


def first_that_fit(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - size([line])) < 0:
            return lines[:count]
    return lines


def _word(found: re.Match[str]) -> str:
    if found["quoted"]:
        return code(found["quoted"]) + found["after"]
    word = found[0].removeprefix("(").rstrip(_PUNCTUATION)
    if not word or not found[0].strip(_PUNCTUATION):
        return code(found[0])
    before, _, after = found[0].partition(word)
    return found[0] if _PLAIN.fullmatch(word) and not _COMMIT.fullmatch(word) else f"{before}{code(word)}{after}"


def _shortened(words: str, most: int) -> str:
    words = printable(words[: most + 1])
    return words if len(words) <= most else words[:most] + "..."

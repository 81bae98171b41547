"""`# fitgauge: keep`, and the other comments that people leave beside a value.

A pin goes by lines and their indentation, not by the parsed file, so it works in a string of YAML too.
"""

import re
from functools import lru_cache

MARK = "# fitgauge: keep"
_MARK = re.compile(r"fitgauge\s*:\s*keep\b", re.IGNORECASE)
# Past whole strings, so that a part of one is never taken for a comment. An apostrophe in a word opens none.
_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|(?<=\w)['"]|[^'"#]|(?<=\S)#)*+#(.*)""")
_HAS_A_VALUE = re.compile(r"[^#]*:\s+[^\s#&|>{\[]")


@lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return text.removeprefix("\ufeff").split("\n")


def line_at(text: str, number: int) -> str:
    return "".join(_lines(text)[number - 1 : number])


def comment_on(text: str, number: int) -> str:
    found = _COMMENT.match(line_at(text, number))
    return found[1].strip("# \t\r") if found else ""


@lru_cache(maxsize=16)
def pinned_lines(text: str) -> frozenset[int]:
    """Each line that has the mark or follows it, with its block. Above a document's `apiVersion`, that is all of it."""
    pinned: set[int] = set()
    depth: float | None = None  # of the pinned block that is open
    follows_mark, is_first = False, True
    for number, line in enumerate(_lines(text) if _MARK.search(text) else (), 1):
        content, has_mark = line.strip(), bool(_MARK.search(line.partition("#")[2]))
        if line.startswith(("---", "...")) and content.split()[0] in ("---", "..."):
            depth, is_first, content = None, True, ""
        if not content or content.startswith("#"):
            follows_mark |= has_mark
            continue
        # A list's items may stand at the indentation of its key.
        own = len(line) - len(line.lstrip()) + (0.5 if content.split()[0] == "-" else 0)
        if depth is not None and own <= depth:
            depth = None
        if depth is None and (follows_mark or has_mark):
            depth = -1 if follows_mark and is_first and own == 0 and _HAS_A_VALUE.match(content) else own
        if depth is not None:
            pinned.add(number)
        follows_mark = is_first = False
    return frozenset(pinned)


def changes_a_pinned_line(before: str, after: str) -> bool:
    was, now = ([line_at(text, each).strip() for each in sorted(pinned_lines(text))] for text in (before, after))
    return was != now

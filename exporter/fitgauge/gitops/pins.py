"""`# fitgauge: keep`, and the other comments that people leave beside a value.

A pin goes by lines and their indentation, not by the parsed file, so it works in a string of YAML too.
"""

import re
from functools import lru_cache

MARK = "# fitgauge: keep"
_MARK = re.compile(r"(?<!`)fitgauge\s*:\s*keep\b", re.IGNORECASE)
_LINES_OF_RESOURCES = 20
# Past whole strings, so that a part of one is never taken for a comment. An apostrophe in a word opens none.
_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|(?<=\w)['"]|[^'"#]|(?<=\S)#)*+#(.*)""")


@lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return text.removeprefix("\ufeff").split("\n")


def line_at(text: str, number: int) -> str:
    return "".join(_lines(text)[number - 1 : number])


def comment_on(text: str, number: int) -> str:
    found = _COMMENT.match(line_at(text, number))
    return found[1].strip("# \t\r") if found else ""


def has_comment_near(text: str, number: int) -> bool:
    """On that line, just above it, or on the `requests:`, `limits:` or `resources:` that it is under."""
    if comment_on(text, number) or line_at(text, number - 1).lstrip().startswith("#"):
        return True
    depth = _indentation(line_at(text, number))
    for above in range(number - 1, max(number - _LINES_OF_RESOURCES, 0), -1):
        line = line_at(text, above)
        if line.strip() and not line.lstrip().startswith("#") and _indentation(line) < depth:
            if not line.lstrip(" -").startswith(("requests:", "limits:", "resources:")):
                break
            if comment_on(text, above):
                return True
            depth = _indentation(line)
    return False


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=16)
def pinned_lines(text: str) -> frozenset[int]:
    """Each line that has the mark or follows it, with its block. Above a document's `apiVersion`, that is all of it."""
    pinned: set[int] = set()
    depth: float | None = None  # of the pinned block that is open
    follows_mark, is_first = False, True
    for number, line in enumerate(_lines(text) if has_pins(text) else (), 1):
        content = line.strip()
        # A second # in a comment is a line that was commented out, or a mention of the mark.
        comment = content.lstrip("# ").partition("#")[0] if content.startswith("#") else content.partition("#")[2]
        has_mark = bool(_MARK.search(comment))
        if line.startswith(("---", "...")) and content.split()[0] in ("---", "..."):
            depth, is_first, content = None, True, ""
        if not content or content.startswith("#"):
            follows_mark |= has_mark
            continue
        # A list's items may stand at the indentation of its key.
        own = _indentation(line) + (0.5 if content.split()[0] == "-" else 0)
        if depth is not None and own <= depth:
            depth = None
        if depth is None and (follows_mark or has_mark):
            depth = -1 if follows_mark and is_first and line.startswith(("apiVersion:", "kind:")) else own
        if depth is not None:
            pinned.add(number)
        follows_mark = is_first = False
    return frozenset(pinned)


def has_pins(text: str) -> bool:
    return bool(_MARK.search(text))


def pinned_line_with(text: str, key: str, value: str) -> int | None:
    """For a value that a generator takes from this text, so that its place is not known."""
    setting = re.compile(rf"""{re.escape(key)}["']?\s*[:=]\s*["']?{re.escape(value)}(?![\w.])""", re.IGNORECASE)
    return next((each for each in sorted(pinned_lines(text)) if setting.search(line_at(text, each))), None)


def changes_a_pinned_line(before: str, after: str) -> bool:
    was, now = ([line_at(text, each).strip() for each in sorted(pinned_lines(text))] for text in (before, after))
    return was != now

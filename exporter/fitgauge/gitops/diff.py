"""A unified diff, in a time that grows with the file, however many of its lines changed."""

from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher


def hunks(before: str, after: str) -> Iterator[str]:
    old, new = _lines(before), _lines(after)
    for group in _Anchored(old, new).get_grouped_opcodes():
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            lines = [(" " if tag == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += [] if tag == "equal" else [f"+{line}" for line in new[new_start:new_end]]
            yield from (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


class _Anchored(SequenceMatcher[str]):
    """difflib searches the rest of the file after each change. Here it gets what lies between lines that occur once."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks, was, now = [Match(0, 0, 0)], 0, 0
        for old_end, new_end in [*_anchors(old, new), (len(old), len(new))]:
            for a, b, size in SequenceMatcher(None, old[was:old_end], new[now:new_end]).get_matching_blocks()[:-1]:
                last = blocks[-1]
                if (last.a + last.size, last.b + last.size) == (was + a, now + b):
                    blocks[-1] = last._replace(size=last.size + size)
                else:
                    blocks.append(Match(was + a, now + b, size))
            was, now = old_end, new_end
        return [*blocks, Match(len(old), len(new), 0)]


def _anchors(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """The positions of the lines that each side has once, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    was, now = ({line: n for n, line in enumerate(side) if in_old[line] == in_new[line] == 1} for side in (old, new))
    lines = list(was)
    for start, _, size in SequenceMatcher(None, lines, list(now)).get_matching_blocks():
        yield from ((was[line], now[line]) for line in lines[start : start + size])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line, as for git."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])

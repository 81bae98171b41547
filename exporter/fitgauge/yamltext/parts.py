"""A text in parts that read alike on their own, so that work on one of them costs what it does, and not the file.

A file is cut into its documents, and a large document into the entries of its outermost block. A part may be cut again.
"""

from bisect import bisect
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from fitgauge.errors import CannotEditError
from fitgauge.yamltext.loading import Loaded, is_document_start, load_strictly, parser
from fitgauge.yamltext.nodes import BOM, Composer, Node
from fitgauge.yamltext.paths import KeyPath, at, with_value
from fitgauge.yamltext.splices import style_of
from fitgauge.yamltext.writing import Style

LARGE = 4096  # characters
_Result = TypeVar("_Result")
_composed = lru_cache(maxsize=16)(Composer)  # not kept with each part, since nodes take much memory


class Text(str):
    """It keeps what was read from it, and an edit hands that on. Here a path starts with the document's number."""

    @cached_property
    def loaded(self) -> Loaded:
        return load_strictly(self)

    @property
    def roots(self) -> list[Node]:
        """libyaml's positions leave out a BOM, so the nodes' text does too."""
        if self.startswith(BOM):
            return Text(self.lstrip(BOM)).roots
        return _composed(self).roots if self.loaded.documents else []  # loading has the refusals

    @cached_property
    def cut(self) -> "Cut | None":
        if self.startswith(2 * BOM) or not self.loaded.documents:
            return None
        if len(self.loaded.documents) > 1 or self.startswith(BOM):
            return _into_documents(self)
        return _into_entries(self) if len(self) > LARGE else None

    def part_at(self, path: KeyPath) -> "Part | None":
        """The one that this path leads into."""
        if cut := self.cut:
            place = path[: len(cut.holder) + 1]
            if place in cut.numbers:
                return Part(self, cut, place)
        return None


class Cut(NamedTuple):
    head: str
    texts: list[Text]
    lines: list[int]  # of each
    holder: KeyPath  # of what has them as its entries
    numbers: Mapping[KeyPath, int]  # by the path of each
    style: Style | None  # of the document, which one entry may not show


class Part(NamedTuple):
    whole: Text
    cut: Cut
    place: KeyPath

    @property
    def number(self) -> int:
        return self.cut.numbers[self.place]

    @property
    def lines_before(self) -> int:
        return self.cut.head.count("\n") + sum(self.cut.lines[: self.number])

    def holds(self, path: KeyPath) -> bool:
        """An entry itself belongs to the block around it, which its removal may leave empty."""
        return path[: len(self.place)] == self.place and (path != self.place or not self.cut.holder)

    def inner(self, path: KeyPath) -> KeyPath:
        """What a path in its document is in the part alone, where a list's item is the first."""
        if not self.cut.holder:
            return path
        key = self.place[-1]
        return (key if isinstance(key, str) else 0, *path[len(self.cut.holder) :])

    def ask(self, work: Callable[[Text], _Result]) -> _Result:
        text = self.cut.texts[self.number]
        try:
            return work(text)
        except CannotEditError:
            pass
        return work(Text("\n" * self.lines_before + text))  # to fail again, with the lines of the whole

    def replaced(self, new: Text) -> Text | None:
        """The whole, with this in the part's place. None if that may be past a limit."""
        old = self.cut.texts[self.number]
        if new is old:
            return self.whole
        was, value = self.whole.loaded, at(new.loaded.documents[0], self.inner(self.place[1:]))
        loaded = Loaded(
            with_value(was.documents, self.place, value),
            was.share + new.loaded.share - old.loaded.share,
            max(was.depth, new.loaded.depth + len(self.cut.holder[1:])),
        )
        if loaded.may_be_past_limits:
            return None
        texts, lines = list(self.cut.texts), list(self.cut.lines)
        texts[self.number], lines[self.number] = new, new.count("\n")
        whole = Text("".join([self.cut.head, *texts]))
        whole.loaded, whole.cut = loaded, self.cut._replace(texts=texts, lines=lines)
        return whole


def _into_documents(text: Text) -> Cut | None:
    body = text.lstrip(BOM)
    events = iter(parser(body.encode()), None)
    starts = [event.start_mark.index for event in events if is_document_start(event)][1:]
    if any(body[start - 1] != "\n" for start in starts):
        return None
    bom = len(text) - len(body)
    return _cut(text, (), {number: bom + start for number, start in enumerate([0, *starts])}, None)


def _into_entries(text: Text) -> Cut | None:
    """Of the first block with several, which thus runs to the end. No alias or directive may reach across a cut."""
    composer = _composed(text)
    [root] = composer.roots
    node = root
    holder: KeyPath = (0,)
    while len(node.children) == 1 and (key := node.children[0].key) is not None:
        node, holder = node.children[0], (*holder, key)
    if not node.is_block or any(child.key is None for child in node.children) or "%TAG" in text or BOM in text:
        return None
    starts = {child.key: text.rfind("\n", 0, child.entry) + 1 for child in node.children}
    if any(text[starts[child.key] : child.entry].strip(" ") for child in node.children):
        return None
    bounds = list(starts.values())
    if any(bisect(bounds, alias) != bisect(bounds, anchor) for alias, anchor in composer.aliases):
        return None
    return _cut(text, holder, starts, style_of(root))


def _cut(text: Text, holder: KeyPath, starts: Mapping[Any, int], style: Style | None) -> Cut:
    bounds = [*starts.values(), len(text)]
    texts = [Text(text[start:end]) for start, end in pairwise(bounds)]
    numbers = {(*holder, key): number for number, key in enumerate(starts)}
    return Cut(text[: bounds[0]], texts, [each.count("\n") for each in texts], holder, numbers, style)


# Apart, so that many small texts don't push out a large one.
_small, _large = lru_cache(maxsize=32)(Text), lru_cache(maxsize=8)(Text)


def remembered(text: str) -> Text:
    return text if isinstance(text, Text) else _large(text) if len(text) > LARGE else _small(text)

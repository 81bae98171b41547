"""Names many objects in few queries, each within the 8 kB that proxies allow a URL."""

import bisect
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar
from urllib.parse import quote

from fitgauge.sources.prometheus.promql import one_of

_NAMES_A_QUERY = 3000  # characters
_ENCODED_QUERY = 7000

_Item = TypeVar("_Item")


def by_name(names: Iterable[str], mentions: int = 1, label: str = "pod") -> list[str]:
    """Matchers, for a query that has each so many times."""
    return [one_of(label, batch) for batch in _packed(sorted(names), _length, _NAMES_A_QUERY // mentions)]


def by_prefix(names: Collection[str], among: Iterable[str], mentions: int = 1, label: str = "pod") -> list[str]:
    """As `by_name`. But where that takes several, a prefix stands for names that begin like no other of `among`."""
    if sum(map(_length, names)) <= _NAMES_A_QUERY // mentions:
        return by_name(names, mentions, label)
    others = sorted(each for each in among if each not in names)
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        at = bisect.bisect(others, name)
        shared = max((len(_common([name, each])) for each in others[max(at - 1, 0) : at + 1]), default=0)
        groups[name[: max(shared, name.find("-")) + 1]].append(name)
    prefixes = {_common(own): len(own) > 1 for own in groups.values()}
    return [
        one_of(label, (each for each in batch if not prefixes[each]), (each for each in batch if prefixes[each]))
        for batch in _packed(sorted(prefixes), _length, _NAMES_A_QUERY // mentions)
    ]


def in_queries(items: Iterable[_Item], term: Callable[[_Item], str]) -> Iterator[list[_Item]]:
    """As many at a time as there is room for their terms."""
    return _packed(items, lambda each: len(quote(f" or {term(each)}")), _ENCODED_QUERY)


def _packed(items: Iterable[_Item], size: Callable[[_Item], int], most: int) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    room = most
    for item in items:
        if (own := size(item)) > room and batch:
            yield batch
            batch, room = [], most
        batch.append(item)
        room -= own
    if batch:
        yield batch


def _length(name: str) -> int:
    return len(name) + 3


def _common(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)

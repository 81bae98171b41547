"""Finds which part of a template's inputs becomes which part of its objects, by marks that it passes on.

    applications:                          kind: Application
    - name: store                    ->    spec: {source: {helm: {values: "fitgauge-mark-7: mark"}}}
      helmValues: {fitgauge-mark-7: mark}

So a key for that Application's values goes under its `helmValues`. An amount's mark is a number in its place.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm.probing import render_most
from fitgauge.gitops.deployers.helm.values import get, put
from fitgauge.manifests.objects import Object, identity_of
from fitgauge.yamltext import INSIDE, KeyPath, at, load_leniently, unshared, walk

_MARK = re.compile(r"fitgauge-mark-\d+|\b7\d{6}m\b")
_HOLDS_VALUES = re.compile(r"values|resources", re.IGNORECASE)
_SIZES = re.compile(r"cpu|mem", re.IGNORECASE)
_AMOUNT = re.compile(r"[\d.]+(m|[KMGT]i?)?")


class Site(NamedTuple):
    input: int
    path: KeyPath  # in that input: to an amount, or to a mapping, which may not exist yet
    is_amount: bool = False
    is_own: bool = True  # it reaches one object


Sites = dict[KeyPath, list[Site]]  # by path in an object


def find_sites(
    inputs: list[Any],
    objects: Sequence[Object],
    expand: Callable[[list[Any]], list[Object]],
    may_mark: Callable[[int, KeyPath], bool],
    names: Sequence[str],
) -> list[Sites]:
    """For each of the objects. `names` are keys that the template may look for in an element that lacks them."""
    marks: dict[str, Site] = {}
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for group, site in _candidates(inputs, names):
        if may_mark(site.input, site.path):
            mark = f"7{len(marks):06}m" if site.is_amount else f"fitgauge-mark-{len(marks)}"
            marks[mark] = site
            groups[group].append(mark)
    wanted = _numbered(objects)

    def attempt(chosen: Sequence[list[str]]) -> list[Object] | None:
        """A template may take a mark for one more element, and fail on it."""
        marked = unshared(inputs)
        try:
            for mark in (each for group in chosen for each in group):
                _put_mark(marked, marks[mark], mark)
            found = _numbered(expand(marked))
        except CannotEditError:
            return None
        return [found[key] for key in wanted] if wanted.keys() <= found.keys() else None

    probed = render_most(list(groups.values()), attempt) or [{} for _ in objects]
    shown = [[(path, mark) for path, mark in _marks_in(each) if mark in marks] for each in probed]
    reach = Counter(mark for own in shown for mark in {mark for _, mark in own})
    sites: list[Sites] = [defaultdict(list) for _ in objects]
    for position, own in enumerate(shown):
        for path, mark in own:
            sites[position][path].append(marks[mark]._replace(is_own=reach[mark] == 1))
    return sites


def opened(text: str) -> Any:
    """The YAML in a string, as helm reads it: templates often repeat a key, to override it."""
    return next(iter(load_leniently(text)), None)


def _candidates(inputs: list[Any], names: Sequence[str]) -> Iterator[tuple[Hashable, Site]]:
    """Each with its group, whose marks a template is likely to bear or refuse alike."""
    for number, data in enumerate(inputs):
        found = list(walk(data))
        known = {str(path[-1]) for path, value in found if path and isinstance(value, dict | str)} | set(names)
        known = {each for each in known if _HOLDS_VALUES.search(each)}
        for path, value in found:
            key = str(path[-1]) if path else ""
            if isinstance(value, dict):
                yield (path[:1], len(path)), Site(number, path)
                is_element = len(path) == 2 or (bool(path) and isinstance(path[-1], int))
                for name in sorted(known) if is_element else ():
                    if value.get(name) is None:
                        yield (path[:1], len(path), name), Site(number, (*path, name))
            elif (
                isinstance(value, str) and _HOLDS_VALUES.search(key) and isinstance(get(value or "{}", (INSIDE,)), dict)
            ):
                yield (path[:1], len(path)), Site(number, (*path, INSIDE))
            elif _SIZES.search(str(path[-2:])) and _AMOUNT.fullmatch(str(value)):
                yield "amounts", Site(number, path, is_amount=True)


def _put_mark(inputs: list[Any], site: Site, mark: str) -> None:
    path = (site.input, *site.path)
    value: Any
    if site.is_amount:
        value = mark
    elif path[-1] == INSIDE:
        path = path[:-1]
        value = put(at(inputs, path), (INSIDE, mark), "mark")
    else:
        value = at(inputs, path) or {}
        value[mark] = "mark"
    at(inputs, path[:-1])[path[-1]] = value


def _numbered(objects: Sequence[Object]) -> dict[Hashable, Object]:
    seen: Counter[Hashable] = Counter()
    numbered: dict[Hashable, Object] = {}
    for each in objects:
        seen[identity_of(each)] += 1
        numbered[identity_of(each), seen[identity_of(each)]] = each
    return numbered


def _marks_in(found: Any, start: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """A mapping's is at the mapping's path."""
    for path, value in walk(found, start):
        if isinstance(value, dict):
            yield from ((path, key) for key in value if _MARK.fullmatch(key))
        elif isinstance(value, str) and _MARK.fullmatch(value):
            yield path, value
        elif isinstance(value, str) and _MARK.search(value):
            with suppress(CannotEditError):
                if isinstance(inner := opened(value), dict | list):
                    yield from _marks_in(inner, (*path, INSIDE))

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
    sites: list[Sites] = [defaultdict(list) for _ in objects]
    # Apart, since a key that was absent may take the place of one that is there.
    for candidates in (_absent(inputs, names), _present(inputs)):
        allowed = [(group, site) for group, site in candidates if may_mark(site.input, site.path)]
        for position, path, site in _probed(inputs, objects, expand, allowed) if allowed else ():
            sites[position][path].append(site)
    return sites


def _probed(
    inputs: list[Any],
    objects: Sequence[Object],
    expand: Callable[[list[Any]], list[Object]],
    candidates: Sequence[tuple[Hashable, Site]],
) -> Iterator[tuple[int, KeyPath, Site]]:
    """Each candidate has a group, whose marks a template is likely to bear or refuse alike."""
    marks: dict[str, Site] = {}
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for group, site in candidates:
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
    for position, own in enumerate(shown):
        yield from ((position, path, marks[mark]._replace(is_own=reach[mark] == 1)) for path, mark in own)


def opened(text: str) -> Any:
    """The YAML in a string, as helm reads it: templates often repeat a key, to override it."""
    return next(iter(load_leniently(text)), None)


def _present(inputs: list[Any]) -> Iterator[tuple[Hashable, Site]]:
    for number, data in enumerate(inputs):
        for path, value in walk(data):
            if isinstance(value, dict):
                yield (path[:1], len(path)), Site(number, path)
            elif isinstance(value, str) and _HOLDS_VALUES.search(str(path[-1:])) and not _SIZES.search(str(path[-1:])):
                if "{{" not in value and isinstance(get(value or "{}", (INSIDE,)), dict):
                    yield (path[:1], len(path)), Site(number, (*path, INSIDE))
            elif _SIZES.search(str(path[-2:])) and _AMOUNT.fullmatch(str(value)):
                yield "amounts", Site(number, path, is_amount=True)


def _absent(inputs: list[Any], names: Sequence[str]) -> Iterator[tuple[Hashable, Site]]:
    """The mappings that an element lacks, and that its neighbours have or the template names."""
    for number, data in enumerate(inputs):
        for path, value in walk(data):
            if (
                path[-1:] == ("elements",)
                or (len(path) <= 2 and isinstance(value, list))
                or (len(path) == 1 and isinstance(value, dict))
            ):
                items = (
                    value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
                )
                elements = {key: each for key, each in items if isinstance(each, dict)}
                keys = {key for each in elements.values() for key, item in each.items() if isinstance(item, dict)}
                for name in sorted(keys.union(names)):
                    lacking = (key for key, each in elements.items() if each.get(name) is None)
                    yield from (((path, name), Site(number, (*path, key, name))) for key in lacking)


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

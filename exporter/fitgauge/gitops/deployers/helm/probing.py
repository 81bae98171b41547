"""Gives every candidate key a value of its own, renders, and reads off which key each container's values came from."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm.candidates import Candidate
from fitgauge.gitops.deployers.helm.values import get
from fitgauge.manifests.containers import FIELDS, Declared, Field, amounts_in, declared_in
from fitgauge.manifests.objects import Object, identity_of
from fitgauge.yamltext import KeyPath, at

Render = Callable[[Mapping[KeyPath, Any]], list[Object]]  # with these values over the user's
_Item = TypeVar("_Item")

_MOST_RETRIES = 40
_FIRST_NUMBER = 70_001  # odd ones from here on are nobody's real values
_SUFFIXES = {"cpu": ("m", 0.001), "memory": ("Mi", 2.0**20)}
# What a template may make of a bare number, as in `{{ .Values.memory }}Mi`.
_UNITS = {"cpu": (1.0, 0.001), "memory": (1.0, 2.0**10, 2.0**20, 2.0**30, 1e6, 1e9)}


class Key(NamedTuple):
    path: KeyPath
    unit: float | None = None  # of the bare number that it takes; None if it takes a quantity


Keys = dict[Declared, dict[Field, Key]]


def found_again(objects: Sequence[Object], declared: Sequence[Declared]) -> dict[Declared, Any]:
    """What each has at its path in another render, in which objects and containers may have come or gone."""
    by_identity = {identity_of(each): each for each in objects}
    moved = {(each.owner, each.workload, each.container): each for each in declared_in(objects)}
    found = {}
    for each in declared:
        if now := moved.get((each.owner, each.workload, each.container)):
            found[each] = at(objects[now.position], now.path)
        elif each.by_operator and each.owner in by_identity:
            found[each] = at(by_identity[each.owner], each.path)
    return found


def render_most(
    items: Sequence[_Item], attempt: Callable[[Sequence[_Item]], list[Object] | None]
) -> list[Object] | None:
    """With as many of the items as the chart bears. Those that it does not are found by halving."""
    accepted: list[_Item] = []
    waiting, result = [list(items)], None
    for _ in range(_MOST_RETRIES):
        if not waiting:
            break
        part = waiting.pop()
        if (objects := attempt([*accepted, *part])) is not None:
            accepted, result = [*accepted, *part], objects
        elif len(part) > 1:
            waiting += [part[len(part) // 2 :], part[: len(part) // 2]]
    return result


def find_keys(
    render: Render, values: dict[str, Any], candidates: Sequence[Candidate], declared: Sequence[Declared]
) -> Keys:
    """The keys that are in use, unless others reach more of a container's values, or fewer other containers."""
    probe = _Probe(render, values, candidates, declared)
    keys = probe.keys([each for each in candidates if each.in_use])
    if all(len(keys[each]) == len(FIELDS) for each in declared) and not _shared(keys):
        return keys
    usable = list(candidates)
    if not all(each.in_use for each in candidates):
        if not probe.bears(usable):
            usable = [each for each in candidates if each.likely]
        keys = _better(keys, probe.keys(usable))
        if len(usable) < len(candidates) and not all(keys.values()):
            keys = _better(keys, probe.keys(candidates))
    # A key that many share may also win over their own, as `global.resources` does in some charts.
    if hiding := {path for path in _shared(keys) if not any(path in each.leaves for each in usable if each.in_use)}:
        without = probe.keys([each for each in usable if hiding.isdisjoint(each.leaves)])
        for path in hiding:
            fed = [each for each in declared if any(key.path == path for key in keys[each].values())]
            if all(_rank(without, each) > _rank(keys, each) for each in fed):
                keys |= {each: without[each] for each in fed}
    return keys


def _better(keys: Keys, others: Keys) -> Keys:
    """Where they are as good, a key that is shared gives way, since it is further down a chain of fallbacks."""
    best = {}
    for each in keys:
        mine, theirs = _rank(keys, each), _rank(others, each)
        best[each] = keys[each] if mine > theirs or (mine == theirs and mine[1] == -1) else others[each]
    return best


def _rank(keys: Keys, declared: Declared) -> tuple[int, int]:
    own = set(keys[declared].values())
    return len(own), -sum(not own.isdisjoint(other.values()) for other in keys.values())


def _shared(keys: Keys) -> set[KeyPath]:
    counts = Counter(key.path for own in keys.values() for key in set(own.values()))
    return {path for path, count in counts.items() if count > 1}


class _Probe:
    def __init__(
        self, render: Render, values: dict[str, Any], candidates: Sequence[Candidate], declared: Sequence[Declared]
    ) -> None:
        self._render, self._declared = render, declared
        self._values: dict[KeyPath, int | str] = {}
        self._by_amount: dict[tuple[str, int], Key] = {}
        self._renders: dict[frozenset[KeyPath], list[Object] | None] = {}
        leaves = {path: resource for each in candidates for path, resource in each.leaves.items()}
        # Limits get the larger numbers, for a chart that checks them against the requests.
        in_order = sorted(leaves, key=lambda path: "limit" in str(path[-2:]).lower())
        for path, number in zip(in_order, itertools.count(_FIRST_NUMBER, 2)):
            resource = leaves[path]
            if path[-2:] not in FIELDS and str(get(values, path)).replace(".", "").isdigit():
                self._values[path] = number
                for unit in _UNITS[resource]:
                    self._by_amount[resource, round(number * unit * 1000)] = Key(path, None if unit == 1 else unit)
            else:
                suffix, unit = _SUFFIXES[resource]
                self._values[path] = f"{number}{suffix}"
                self._by_amount[resource, round(number * unit * 1000)] = Key(path)

    def bears(self, candidates: Sequence[Candidate]) -> bool:
        return self._attempt(candidates) is not None

    def keys(self, candidates: Sequence[Candidate]) -> Keys:
        found = found_again(render_most(candidates, self._attempt) or [], self._declared) if candidates else {}
        keys: Keys = {each: {} for each in self._declared}
        for each, resources in found.items():
            amounts = amounts_in(resources)
            for field in FIELDS:
                amount = field.of(amounts)
                key = self._by_amount.get((field.resource, round((amount or 0) * 1000)))
                if key and amount != field.of(each.amounts):
                    keys[each][field] = key
        return keys

    def _attempt(self, candidates: Sequence[Candidate]) -> list[Object] | None:
        """None if the render fails, or loses a container."""
        values = {path: self._values[path] for each in candidates for path in each.leaves}
        paths = frozenset(values)
        if paths not in self._renders:
            try:
                objects = self._render(values)
            except CannotEditError:
                self._renders[paths] = None
            else:
                is_whole = len(found_again(objects, self._declared)) == len(self._declared)
                self._renders[paths] = objects if is_whole else None
        return self._renders[paths]

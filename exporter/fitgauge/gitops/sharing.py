"""One place in a file can feed several containers, as an anchor or a Helm key does. It gets the largest advice."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Declared, Field

_Place = TypeVar("_Place", bound=Hashable)


class Shared(NamedTuple, Generic[_Place]):
    """The edits of containers that are tied together by the places that they share."""

    values: dict[_Place, tuple[Field, float | None]]
    expected: dict[Declared, dict[Field, float | None]]


def settle(places: Mapping[Declared, Mapping[Field, _Place]], wishes: Mapping[Declared, Wish]) -> list[Shared[_Place]]:
    """`places` says where each value of each container comes from, or would go. Only what changes is returned."""
    fed: dict[_Place, list[tuple[Declared, Field]]] = defaultdict(list)
    for declared, fields in places.items():
        for field, place in fields.items():
            fed[place].append((declared, field))
    values: dict[_Place, tuple[Field, float | None]] = {}
    changed: dict[Declared, dict[Field, _Place]] = defaultdict(dict)
    for place, feeds in fed.items():
        if any(declared in wishes and field in wishes[declared].values for declared, field in feeds):
            value = _largest(feeds, wishes)
            values[place] = feeds[0][1], value
            for declared, field in feeds:
                if field.of(declared.amounts) != value:
                    changed[declared][field] = place
    groups = []
    for tied in _tied(changed):
        own = {place: values[place] for each in tied for place in reversed(changed[each].values())}
        expected = {each: {field: values[place][1] for field, place in changed[each].items()} for each in tied}
        groups.append(Shared(own, expected))
    return groups


def _tied(places: Mapping[Declared, Mapping[Field, _Place]]) -> Iterator[list[Declared]]:
    """The containers that share places, directly or through others."""
    sharers: dict[_Place, list[Declared]] = defaultdict(list)
    for declared, fields in places.items():
        for place in fields.values():
            sharers[place].append(declared)
    for first in places:
        reached = [first]
        for declared in reached:
            reached += [other for place in places[declared].values() for other in sharers.pop(place, ())]
        if len(reached) > 1:  # else an earlier one has led to it
            yield list(dict.fromkeys(reached))


def _largest(feeds: list[tuple[Declared, Field]], wishes: Mapping[Declared, Wish]) -> float | None:
    """A container without advice keeps at least what it has. An unmeasured init container follows a request."""

    def follows(declared: Declared, field: Field) -> bool:
        measured = declared in wishes and wishes[declared].measured
        return declared.runs_once and not measured and field.side == "requests"

    deciding = [each for each in feeds if not follows(*each)] or feeds
    values = [
        wishes[declared].values.get(field, field.of(declared.amounts))
        if declared in wishes
        else field.of(declared.amounts)
        for declared, field in deciding
    ]
    if None in values and any(field.side == "limits" for _, field in feeds):
        return None  # no limit is the largest
    return max((value for value in values if value is not None), default=None)

"""One place in a file can feed several containers, as an anchor or a Helm key does. It gets the largest advice."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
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
    group_of: dict[Declared, Shared[_Place]] = {}
    for place, feeds in fed.items():
        if not any(declared in wishes and field in wishes[declared].values for declared, field in feeds):
            continue
        value = _largest(feeds, wishes)
        if changed := [(declared, field) for declared, field in feeds if field.of(declared.amounts) != value]:
            group: Shared[_Place] = Shared({place: (feeds[0][1], value)}, {})
            for earlier in (group_of[declared] for declared, _ in changed if declared in group_of):
                group.values.update(earlier.values)
                group.expected.update(earlier.expected)
            for declared, field in changed:
                group.expected.setdefault(declared, {})[field] = value
            group_of |= dict.fromkeys(group.expected, group)
    return list({id(group): group for group in group_of.values()}.values())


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

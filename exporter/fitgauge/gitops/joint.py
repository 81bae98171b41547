"""Values that several deployments get from one place. If all of them were measured, it gets the hungriest's advice."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Origins, Rendered
from fitgauge.gitops.sharing import settle
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish, for_sidecar
from fitgauge.manifests.containers import Declared


class Member(NamedTuple):
    number: int  # of its deployable
    declared: Declared


class Joint:
    def __init__(
        self,
        tree: Tree,
        sources: Sequence[Rendered],
        wishes: Sequence[Mapping[Declared, Wish]],
        records: Mapping[Member, Sequence[ContainerRecord]],
    ) -> None:
        """`tree` lets a file be changed that only measured deployments read."""
        self._tree, self._sources, self._records = tree, sources, records
        self._wishes = {Member(number, each): wish for number, own in enumerate(wishes) for each, wish in own.items()}
        has_wishes = any(wish.values for wish in self._wishes.values())
        self._origins = {
            Member(number, declared): origins
            for number, source in enumerate(sources)
            if has_wishes and self._may_share(source)
            for declared, origins in _origins(tree, source).items()
        }
        self.groups = self._groups()

    def settled(self, without: Collection[int]) -> dict[Member, Wish]:
        """The others are left to places of their own, and so are all that share with one of `without`."""
        settled: dict[Member, Wish] = {}
        for group in self.groups:
            if (
                all(each.number not in without for each in group)
                and self._is_measured(group)
                and self._belongs_together(group)
            ):
                own = self._hungriest(group)
                settled |= own if all(self._fits(each, wish) for each, wish in own.items()) else {}
        return settled

    def _hungriest(self, group: list[Member]) -> dict[Member, Wish]:
        # `settle` tells containers apart by position. A sidecar starts from its injector's defaults.
        now = {
            each: self._records[each][0].container.in_force if each.declared.annotated else each.declared.amounts
            for each in group
        }
        keys = {each: each.declared._replace(position=at, amounts=now[each]) for at, each in enumerate(group)}
        shared = settle(
            {keys[each]: self._origins[each] for each in group}, {keys[each]: self._wishes[each] for each in group}
        )
        values = {key: own for each in shared for key, own in each.expected.items()}
        wishes = {}
        for each in group:
            own = values.get(keys[each], {})
            wishes[each] = for_sidecar(each.declared, now[each], own) if each.declared.annotated else Wish(own)
        return wishes

    def _may_share(self, source: Rendered) -> bool:
        graph, placing = self._tree.checkout.graph, source.placing
        opens = (graph.sharing(each) and not graph.sharing(each, self._tree.measured) for each in placing.files)
        return bool(self._tree.measured) and (placing.is_indirect or any(opens))

    def _groups(self) -> list[list[Member]]:
        """Containers that are tied together by places which one of them would change."""
        fed: dict[Hashable, list[Member]] = defaultdict(list)
        wished = set()
        for member, origins in self._origins.items():
            for field, origin in origins.items():
                fed[origin].append(member)
                if member in self._wishes and field in self._wishes[member].values:
                    wished.add(origin)
        groups, seen = [], set()
        for start in (each for origin in fed if origin in wished for each in fed[origin]):
            group = [] if start in seen else [start]
            seen.add(start)
            for member in group:
                for origin in wished.intersection(self._origins[member].values()):
                    new = [each for each in dict.fromkeys(fed[origin]) if each not in seen]
                    seen.update(new)
                    group += new
            groups += [sorted(group, key=lambda each: each.number)] if group else []
        return groups

    def _is_measured(self, group: list[Member]) -> bool:
        """An init container that is too brief for that follows the others, as it does in one file."""
        for each in group:
            wish = self._wishes.get(each)
            if (
                not wish
                or not (wish.measured or each.declared.runs_once)
                or not wish.values.keys() <= self._origins[each].keys()
            ):
                return False
        # One annotation ends all of a sidecar's defaults, which may differ between clusters.
        sidecars = {
            record.container.in_force for each in group if each.declared.annotated for record in self._records[each]
        }
        return len(sidecars) <= 1

    def _belongs_together(self, group: list[Member]) -> bool:
        """Different workloads of one cluster are better off with their own advice, if they have a place for it."""
        names: dict[int, set[tuple[str, str]]] = defaultdict(set)
        for number, declared in group:
            names[number].add((declared.owner.name, declared.container))
        clusters = [name for number in names for name in self._sources[number].placing.clusters]
        if len(set(clusters)) == len(clusters) or len(set(map(frozenset, names.values()))) == 1:
            return True
        own = {number: _origins(self._tree.unedited, self._sources[number]) for number in names}
        places = [
            (number, own[number].get(declared, {}).get(field))
            for number, declared in group
            for field in self._wishes[Member(number, declared)].values
        ]
        # A variable is every one's own place, and still they share it.
        return any(place is None for _, place in places) or len({place for _, place in places}) < len(set(places))

    def _fits(self, member: Member, wish: Wish) -> bool:
        """Another's advice may be more than this cluster's nodes or quota have room for."""
        own = self._wishes[member].values
        return not any(
            bound.kind == "ceiling"
            and bound.side == field.side
            and amount > max(bound.amount, field.of(member.declared.amounts) or 0)
            for field, amount in wish.values.items()
            if amount and amount != own.get(field)
            for record in self._records[member]
            for bound in record.bounds(field.resource, None)
        )


def _origins(tree: Tree, source: Rendered) -> Origins:
    with suppress(CannotEditError):  # if it gets a joint edit all the same, its proof says so
        return source.deployable.origins(tree, source.declared) if source.declared else {}
    return {}

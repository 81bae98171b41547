"""What the filters leave of an assessment."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TypeVar

from fitgauge.analysis.sizing.preferences import selects
from fitgauge.engine import Assessment
from fitgauge.errors import ConfigError
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.pod import Labels, PodShape
from fitgauge.model.selector import parse_selector
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload
from fitgauge.report.model import NO_TEAMS, Filters

_Item = TypeVar("_Item")
_MOST_KEPT = 5000  # workloads in pools


class Selection:
    """An assessment makes its records anew for each call, so those that several tables read are held here."""

    def __init__(self, assessment: Assessment, filters: Filters) -> None:
        self.assessment = assessment
        self.filters = chosen = with_pending(
            resolved(filters, assessment.labels, assessment.teams), assessment.snapshot
        )
        self.gpus = assessment.gpus()
        placements = assessment.placements()
        self.prices = {each.placement: each.price for each in placements}  # of all, whichever are shown
        self.placements = [each for each in placements if self.filters.has_placement(each.placement)]
        self.containers = self.kept(lambda: filter(chosen.has_container, assessment.containers()))
        self._placed = {each.placement[:3] for each in self.placements}

    def kept(self, make: Callable[[], Iterable[_Item]]) -> Callable[[], Iterable[_Item]]:
        """For what is read several times. Making it anew takes a fifth of a page's time, and keeping much, memory."""
        return cache(lambda: list(make())) if len(self.placements) <= _MOST_KEPT else make

    def has(self, workload: tuple[str, str, str]) -> bool:
        """A workload is in each pool that it has pods in, or that could take a pod of its that is pending."""
        if not self.filters.pools:
            return self.filters.has_workload(workload)
        return workload in self._placed or workload in self.filters.pending


def resolved(
    filters: Filters, labels: Callable[[], Mapping[Workload, Iterable[Labels]]], teams: Mapping[Workload, str] | None
) -> Filters:
    """Sets `selected`. A workload has a selector's labels if it has them itself, or one of its pods has."""
    selected, selector = filters.selected, parse_selector(filters.selector)
    if selector.requirements:
        selected = frozenset(each for each, own in labels().items() if selects(selector, own))
    if filters.teams:
        if teams is None:
            raise ConfigError(NO_TEAMS)
        of_teams = frozenset(workload for workload, team in teams.items() if team in filters.teams)
        selected = of_teams if selected is None else selected & of_teams
    return replace(filters, selected=selected)


def with_pending(filters: Filters, snapshot: Snapshot) -> Filters:
    """A pool could take a pod if a node's labels and taints allow it, and it has the pod's GPUs or other devices.

    How full or how small the node is does not matter: that is what the pool's owner needs to hear of.
    """
    nodes = [node for node in snapshot.nodes or () if filters.has_pool(node.pool)]

    @cache
    def pools_for(node_filter: NodeFilter, devices: tuple[str, ...]) -> set[str]:
        found = set()
        for node in nodes:
            if node.pool not in found and all(map(node.allocatable.get, devices)) and node_filter.admits(node):
                found.add(node.pool)
        return found

    pending: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for shape in {id(pod.shape): pod.shape for pod in snapshot.pods if not pod.node and not pod.finished}.values():
        if filters.has_workload(workload := snapshot.workload_of(shape)):
            pending[workload] |= pools_for(shape.node_filter, _devices_of(shape))
    return replace(filters, pending={workload: sorted(pools) for workload, pools in pending.items() if pools})


def _devices_of(shape: PodShape) -> tuple[str, ...]:
    return tuple(name for name, amount in shape.scheduled.others if amount and "/" in name)


def nodes_by_pool(snapshot: Snapshot) -> Counter[str]:
    return Counter(node.pool for node in snapshot.nodes or () if not node.virtual)

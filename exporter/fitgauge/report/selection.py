"""What the filters leave of an assessment."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from fitgauge.analysis.sizing.preferences import selects
from fitgauge.engine import Assessment
from fitgauge.errors import ConfigError
from fitgauge.model.pod import Labels
from fitgauge.model.selector import parse_selector
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload
from fitgauge.report.model import NO_TEAMS, Filters


class Selection:
    """An assessment makes its records anew for each call, so those that several tables read are held here."""

    def __init__(self, assessment: Assessment, filters: Filters) -> None:
        self.assessment = assessment
        self.filters = resolved(filters, assessment.labels, assessment.teams)
        self.gpus = assessment.gpus()
        placements = assessment.placements()
        self.all_pools = {each.placement.pool for each in placements}  # that have pods
        self.placements = [each for each in placements if self.filters.has_placement(each.placement)]
        self._placed = {each.placement[:3] for each in self.placements}

    def has(self, workload: tuple[str, str, str]) -> bool:
        """A workload is in each pool that it has pods in."""
        return workload in self._placed if self.filters.pools else self.filters.has_workload(workload)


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


def nodes_by_pool(snapshot: Snapshot) -> Counter[str]:
    return Counter(node.pool for node in snapshot.nodes or () if not node.virtual)

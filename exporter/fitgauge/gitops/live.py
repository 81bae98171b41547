"""What the clusters of a run tell of their Argo CD. The command supplies it, since nothing here may ask a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fitgauge.manifests.objects import Object


class LiveCluster(NamedTuple):
    name: str
    has_destination: bool
    applications: Callable[[], Sequence[Object]]  # raises a CannotEditError that says why it has none to give


@dataclass
class Live:
    clusters: Sequence[LiveCluster] = ()
    has_entries: bool = False
    # Whether a set is deployed in several ways shows only once the walk has ended.
    followed: list[tuple[str, Callable[[], bool]]] = field(default_factory=list)  # its name, and whether it is
    doubled: set[str] = field(default_factory=set)

    def needs_another_walk(self) -> bool:
        """One that leaves those sets unread, since the Applications may be those of any of the ways."""
        doubled = {name for name, is_doubled in self.followed if is_doubled()}
        self.doubled |= doubled
        self.followed.clear()
        return bool(doubled)

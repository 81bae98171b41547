"""What every way of deploying has in common: it renders to objects, and can say how to change them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Declared, Field, Values
from fitgauge.manifests.objects import Object


class Change(NamedTuple):
    """An edit that stands or falls as one."""

    expected: Mapping[Declared, Values]  # all that it is meant to change in what is rendered
    apply: Callable[[Tree], Tree]  # may raise CannotEditError. Other changes may have been applied before it


class Proposal(NamedTuple):
    changes: Sequence[Change]
    refused: Mapping[Declared, str] = {}  # with the reason


class Place(NamedTuple):
    file: Path
    line: int


class Deployable(Protocol):
    """Each method may raise CannotEditError."""

    @property
    def file(self) -> Path:
        """The one that stands for it in messages."""

    @property
    def rollout_blockers(self) -> tuple[str, ...]:
        """Why what deploys it would not roll out a merged edit."""

    def render(self, tree: Tree) -> list[Object]:
        """What would be deployed from these files, in an order that edits of resources don't change."""

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        """`declared` has every container of `objects`. One that has no wish must not be cut."""

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        """Where that value is set, or else the nearest place to it."""

"""What every way of deploying has in common: it renders to objects, and can say how to change them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fitgauge.gitops.tree import Tree
from fitgauge.model.errors import CannotEditError as CannotEditError
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import DECLARED

Object = dict[str, Any]
KeyPath = tuple[str | int, ...]


class Field(NamedTuple):
    side: str  # requests or limits
    resource: str

    def of(self, amounts: Amounts) -> float | None:
        return amounts.request(self.resource) if self.side == "requests" else amounts.limit(self.resource)

    def text(self, amount: float | None) -> str | None:
        return None if amount is None else DECLARED[self.resource].format(amount)


FIELDS = tuple(Field(side, resource) for side in ("requests", "limits") for resource in DECLARED)
Values = Mapping[Field, float | None]  # None removes one


class Identity(NamedTuple):
    """Of a rendered object. The namespace is empty where it names none."""

    kind: str
    namespace: str
    name: str


class Declared(NamedTuple):
    """One container's resources in a rendered object."""

    owner: Identity
    position: int  # of that object, among those rendered
    path: KeyPath  # to its `resources`, which may not exist; for an injected sidecar, to the pod's annotations
    container: str
    amounts: Amounts
    workload_kind: str  # where an operator makes the workloads, these two are as in `Operator`
    workload: str
    runs_once: bool = False  # an ordinary init container
    annotated: bool = False  # an injected sidecar
    by_operator: bool = False
    least_memory: float = 0.0  # that its operator accepts


class Wish(NamedTuple):
    """The advice on a container whose values in Git are those that are live."""

    values: Values  # only those that change
    measured: bool = True  # false for an init container that was too brief, which follows what shares its key
    annotations: Mapping[str, str] = {}  # for an injected sidecar: all that must be set, together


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
    def holdups(self) -> tuple[str, ...]:
        """Why what deploys it would not roll out a merged edit."""

    def render(self, tree: Tree) -> list[Object]:
        """What would be deployed from these files, in an order that edits of resources don't change."""

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        """`declared` has every container of `objects`. One that has no wish must not be cut."""

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        """Where that value is set, or else the nearest place to it."""

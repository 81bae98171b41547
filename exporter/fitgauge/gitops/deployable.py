"""What renders to objects, and can say how to change them; and what came of rendering it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from fitgauge.errors import CannotEditError
from fitgauge.gitops.entries import EntryPoint
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Declared, Field, Values
from fitgauge.manifests.objects import Object
from fitgauge.model.runtime import Runtime

Origins = dict[Declared, dict[Field, Hashable]]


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
    comment: str | None = None  # on that line, if it has the value. Empty for one near it, which is not ours to show
    is_pinned: bool = False

    def heeding(self, *others: "Place") -> "Place":
        """With what is said at other places of the value. It is the first that has a comment, or else this."""
        places = (self, *others)
        commented = next((each for each in places if each.comment is not None), self)
        return commented._replace(is_pinned=any(each.is_pinned for each in places))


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

    def render_again(self, tree: Tree) -> list[Object]:
        """Independent of `render`, which may be remembered, so that random output differs between the two."""

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        """`declared` has every container of `objects`. One that has no wish must not be cut."""

    def origins(self, tree: Tree, declared: Sequence[Declared]) -> Origins:
        """Where each value would be written, if anywhere. The same for one place, whichever deployable is asked."""

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        """Where that value is set, or else the nearest place to it."""


class Placing(NamedTuple):
    """Of a deployable, among the others of a run."""

    clusters: frozenset[str] = frozenset({""})  # that deploy it, by their names in a fleet
    entry: EntryPoint = EntryPoint(Path())
    depth: int = 0  # of controllers above it
    files: frozenset[Path] = frozenset()  # that its values may come from
    is_indirect: bool = False  # or from variables, or a template's inputs
    holds_values: bool = False  # its objects may be those of other deployables, and change with their edits


class Rendered(NamedTuple):
    deployable: Deployable
    objects: list[Object]
    declared: list[Declared]
    runtimes: Mapping[Declared, Runtime] = {}  # as the files set them up, which may not be live yet
    only_running: bool = False  # it may be a mere base, so only what runs of it counts
    placing: Placing = Placing()

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        try:
            return self.deployable.locate(tree, declared, field)
        except CannotEditError:
            return Place(self.deployable.file, 1)


class Problem(NamedTuple):
    """Why a file could not be read or rendered."""

    file: Path
    reason: str
    is_deployed: bool = True  # false for a template
    detail: str = ""  # for standard error alone

    @classmethod
    def of(cls, tree: Tree, file: Path, error: CannotEditError) -> "Problem":
        return cls(file, str(error).removeprefix(f"{tree.shown(file)}: "), detail=error.detail)

    def in_full(self, tree: Tree) -> str:
        return ": ".join(filter(None, (tree.shown(self.file), self.reason, self.detail)))

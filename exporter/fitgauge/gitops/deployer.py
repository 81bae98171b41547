"""A way of deploying: what it recognises, what it is given, and what it may say of a file or an object."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fitgauge.gitops.deployable import Deployable
from fitgauge.gitops.graph import Effect, Reach
from fitgauge.gitops.listing import File, Listing
from fitgauge.gitops.source import Source, SourceObject
from fitgauge.gitops.tree import Tree

Kind = tuple[str, str]  # an API group, and a kind in it
NOT_FOLLOWED = "what it deploys is not followed"


class Deploys(NamedTuple):
    """A further source, whose objects go to the deployers in turn."""

    source: Source
    by_itself: bool = True  # false for a file that counts only where something points at it
    unless_claimed: bool = False  # only if nothing else turns out to read its file


class Workloads(NamedTuple):
    """Something that renders to workloads, as a Helm release does. `make` is called once the graph is whole."""

    make: Callable[[], Deployable]


class Reads(NamedTuple):
    """Every file that it takes values from must be named, or an edit for something else could reach it."""

    file: Path
    effect: Effect = Effect()


class Unread(NamedTuple):
    """`check` fails with the reason, if there is one, and `edit` keeps away from what it may reach."""

    reason: str
    reach: Reach = ()
    detail: str = ""  # what may quote the file
    is_deployed: bool = True  # false makes it a warning


Found = Deploys | Workloads | Reads | Unread


@dataclass
class Repository:
    tree: Tree
    listing: Listing
    kinds: Sequence[Kind]  # that some deployer names
    sources: dict[Path, Source] = field(default_factory=dict)  # as they are written
    deployed: list[Source] = field(default_factory=list)  # under the path. Empty until the graph is whole

    def mentions_deployers(self, text: str) -> bool:
        return any(group in text for group, _ in self.kinds)


class Deployer(NamedTuple):
    """Its functions pull nothing, since they see the whole checkout. A CannotEditError from one makes it Unread."""

    kinds: Mapping[Kind, Callable[[Repository, SourceObject], Iterable[Found]]] = {}
    suffixes: tuple[str, ...] = ()  # in lower case: the endings of the files that `recognise` is shown
    recognise: Callable[[Repository, File], Iterable[Found]] = lambda repository, file: ()

"""A way of deploying: what it recognises, what it is given, and what it may say of a file or an object."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from fitgauge.gitops.deployable import Deployable
from fitgauge.gitops.graph import Effect, Reach
from fitgauge.gitops.listing import File
from fitgauge.gitops.repository import Kind, Repository
from fitgauge.gitops.source import Source, SourceObject

NOT_FOLLOWED = "what it deploys is not followed"


class Deploys(NamedTuple):
    """A further source, whose objects go to the deployers in turn."""

    source: Source
    by_itself: bool = True  # false for a file that counts only where something points at it
    unless_claimed: bool = False  # only if nothing else turns out to read its file


class Workloads(NamedTuple):
    """Something that renders to workloads, as a Helm release does. It follows the `Reads` of its files."""

    make: Callable[[], Deployable]
    destination: str = ""  # the cluster that it deploys to, if it names one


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
    is_empty: bool = False  # it is known to deploy nothing


Found = Deploys | Workloads | Reads | Unread


class Deployer(NamedTuple):
    """Its functions pull nothing, since they see the whole checkout. A CannotEditError from one makes it Unread."""

    kinds: Mapping[Kind, Callable[[Repository, SourceObject], Iterable[Found]]] = {}
    suffixes: tuple[str, ...] = ()  # in lower case: the endings of the files that `recognise` is shown
    recognise: Callable[[Repository, File], Iterable[Found]] = lambda repository, file: ()

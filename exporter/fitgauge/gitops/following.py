"""Asks the deployers about the objects of one source, and keeps their answers from going round in a circle."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import naming_os_errors
from fitgauge.gitops.deployer import Deploys, Found, Reads, Unread, Workloads
from fitgauge.gitops.deployers.helm.declaring import DeclaringCharts
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.repository import Kind, Repository
from fitgauge.gitops.source import Source, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import kind_and_name, kind_of
from fitgauge.yamltext import KeyPath, walk

Follow = Callable[[Repository, SourceObject], Iterable[Found]]
# The fields of a controller's object that decide what it makes of its folder.
_DECIDING = (
    "source",
    "sources",
    "values",
    "patches",
    "components",
    "postBuild",
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
)


class Said(NamedTuple):
    by: SourceObject | None
    name: str  # that object's kind and name
    found: Found
    reads: tuple[Path, ...] = ()  # for a release, and for the source of what it declares: its files

    @property
    def child(self) -> Source | None:
        return self.found.source if isinstance(self.found, Deploys) else None


def said_of(
    repository: Repository, kinds: Mapping[Kind, Follow], source: Source, charts: DeclaringCharts | None = None
) -> Iterator[Said]:
    """Raises if the source can't be rendered. With `charts`, a release's own Applications are followed too."""
    for position, found in enumerate(source.objects(repository.tree)):
        if follow := kinds.get(kind_of(found)):
            said = list(_of_object(repository, follow, SourceObject(source, position), charts))
            yield from _without_circles(repository.tree, source, said)


def _of_object(
    repository: Repository, follow: Follow, by: SourceObject, charts: DeclaringCharts | None
) -> Iterator[Said]:
    found = by.read(repository.tree)
    name, reads = kind_and_name(found), list[Path]()
    try:
        with naming_os_errors():
            for each in follow(repository, by):
                yield Said(by, name, each, tuple(reads) if isinstance(each, Workloads) else ())
                if isinstance(each, Reads):
                    reads.append(each.file)
                elif isinstance(each, Workloads):
                    for declared in charts.declared_by(by, each, reads) if charts else ():
                        yield Said(by, name, declared, tuple(reads))
                    reads = []
    except CannotEditError as error:
        yield Said(by, name, Unread(str(error), reach_of_object(repository.tree.checkout.root, found), error.detail))


def _without_circles(tree: Tree, source: Source, said: list[Said]) -> list[Said]:
    """`said` is of one object. If that is on the route here already, it manages itself, or closes a loop."""
    again = {
        (each.child.controller.name, each.child.controller.folder)
        for each in said
        if each.child and each.child.controller
    }
    controllers = [each.controller for each in source.lineage if each.controller]
    last = next(
        (
            at
            for at, each in enumerate(controllers)
            if (each.name, each.folder) in again and _is_alike(tree, each.by, said[0].by)
        ),
        None,
    )
    if last is None:
        return said
    circle = [each for each in reversed(controllers[: last + 1]) if not each.is_set]
    files = [each.by.source.file for each in circle[1:] if each.by] + [source.file]
    if len(circle) <= 1 or any(map(tree.checkout.is_excluded, files)):
        return []
    names = " deploys ".join(each.name for each in (*circle, circle[0]))
    reason = f"it is in a loop: {names}. If that is meant, --exclude the file of one of them"
    return [Said(said[0].by, said[0].name, Unread(reason, [*files, *(each.folder for each in circle)]))]


def _is_alike(tree: Tree, one: SourceObject | None, other: SourceObject | None) -> bool:
    """A namesake that sets anything else is followed in its own right."""

    def deciding(found: SourceObject | None) -> list[tuple[KeyPath, object]]:
        values = (each for key in _DECIDING for each in walk(found and found.read(tree, ("spec", key)), (key,)))
        return sorted(
            (
                (path, value)
                for path, value in values
                if not isinstance(value, dict | list | None) and path[-1] not in ("repoURL", "targetRevision", "path")
            ),
            key=repr,
        )

    return deciding(one) == deciding(other)

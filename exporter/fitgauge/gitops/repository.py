"""What a deployer is given: the checkout's files, and a way to find the other objects of its cluster."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.listing import Listing
from fitgauge.gitops.source import Source, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import identity_of, kind_of

Kind = tuple[str, str]  # an API group, and a kind in it


@dataclass
class _Index:
    by_name: dict[str, list[SourceObject]] = field(default_factory=lambda: defaultdict(list))
    looked_at: int = 0  # sources


@dataclass
class Repository:
    tree: Tree
    listing: Listing
    kinds: Sequence[Kind]  # that some deployer names
    sources: dict[Path, Source] = field(default_factory=dict)  # as they are written
    unread: set[Path] = field(default_factory=set)  # files that deploy in a way that is not followed
    reached: list[Source] = field(default_factory=list)  # so far, while the walk goes on
    _indexes: dict[tuple[Kind, frozenset[str]], _Index] = field(default_factory=dict)

    def mentions_deployers(self, text: str) -> bool:
        return any(group in text for group, _ in self.kinds)

    def text_of(self, source: Source) -> str:
        """Of its files, to tell without a build what it can't hold."""
        checkout = self.tree.checkout
        files = tuple(source.parts(self.tree).files)
        return checkout.once(("text", files), lambda: "\n".join(map(checkout.gist, files)))

    def settle_on(self, reached: list[Source]) -> None:
        """What was rendered on the way may have lacked a variable that was reached later."""
        self.reached, self._indexes = reached, {}
        for source in reached:
            source.objects.cache_clear()

    @property
    def progress(self) -> tuple[int, int]:
        """Changes whenever more is reached."""
        return id(self.reached), len(self.reached)

    def deployed_by(self, controller: SourceObject) -> list[Source]:
        def index() -> dict[SourceObject | None, list[Source]]:
            by_controller = defaultdict(list)
            for each in self.reached:
                by_controller[each.controller.by if each.controller else None].append(each)
            return by_controller

        return self.tree.checkout.once(("deployed by", self.progress), index).get(controller, [])

    def by_name(self, kind: Kind, beside: Source) -> dict[str, list[SourceObject]]:
        """Of all that is reached from the same clusters' entries. A name may still have its variables."""
        index = self._indexes.setdefault((kind, beside.route.clusters), _Index())
        new, index.looked_at = self.reached[index.looked_at :], len(self.reached)
        for source in new:
            if source.route.clusters >= beside.route.clusters and bool(source.route.clusters) == bool(
                beside.route.clusters
            ):
                for found, name in self.of_kind(kind, source):
                    index.by_name[name].append(found)
        return index.by_name

    def of_kind(self, kind: Kind, source: Source) -> list[tuple[SourceObject, str]]:
        """Each with its name, as it is written."""
        with suppress(CannotEditError):  # reported where it is deployed
            if source.is_templated or kind[1].lower() in self.text_of(source).lower():
                objects = enumerate(source.written(self.tree))
                return [
                    (SourceObject(source, at), identity_of(each).name) for at, each in objects if kind_of(each) == kind
                ]
        return []

    def all_of_kind(self, kind: Kind, beside: Source) -> list[SourceObject]:
        return [each for own in self.by_name(kind, beside).values() for each in own]

    def in_cluster(self, kind: Kind, beside: Source, name: str | None = None) -> list[SourceObject]:
        """Those that surely are in the same cluster. Where no entry says so, their roots' folders must be nested."""
        found = self.all_of_kind(kind, beside) if name is None else self.by_name(kind, beside).get(name, [])
        return [each for each in found if beside.route.clusters or are_near(each.source, beside)]


def are_near(one: Source, other: Source) -> bool:
    folder, other_folder = one.route.root.parent, other.route.root.parent
    return folder.is_relative_to(other_folder) or other_folder.is_relative_to(folder)

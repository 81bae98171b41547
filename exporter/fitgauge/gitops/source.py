"""Objects that are written out in the checkout, as a file of manifests or an overlay, and how they are changed."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Change, Place, Proposal
from fitgauge.gitops.locations import Location, value_in
from fitgauge.gitops.sharing import settle
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish, texts_of
from fitgauge.manifests.containers import FIELDS, Declared, Field
from fitgauge.manifests.objects import Object, in_namespace, kind_and_name
from fitgauge.model.injection import annotation_keys
from fitgauge.yamltext import KeyPath, at


class TemplateError(CannotEditError):
    """The file is a template, which is no failure unless a controller is pointed at it."""


class Controller(NamedTuple):
    """The object that points at a folder, such as an Application, and what it does to the objects from there."""

    name: str  # its kind and name
    file: Path | None  # None where several do the same
    folder: Path
    default_namespace: str = ""
    overrides: Mapping[str, Any] = {}  # as fields of a kustomization
    variables: Mapping[str, Any] = {}
    rollout_blockers: tuple[str, ...] = ()

    @property
    def settings(self) -> str:
        """Equal for two that make the same of a folder."""
        return repr((self.default_namespace, self.overrides, self.variables))


class Parts(NamedTuple):
    """The files that a source is made from."""

    files: Sequence[Path]
    manifests: Sequence[Path] = ()  # of those, the ones that an overlay takes objects from
    patches: Sequence[Path] = ()
    generated: Sequence[tuple[str, Path]] = ()  # each key of a generated ConfigMap, with its file


@dataclass(eq=False)
class Source(ABC):
    """A Deployable. With a controller it is rendered, and its edits are proven, as that deploys it."""

    file: Path
    controller: Controller | None = None

    def __post_init__(self) -> None:
        self.objects = lru_cache(maxsize=4)(self._objects)  # as `render`, which each layer of each release would ask

    @abstractmethod
    def build(self, tree: Tree) -> list[Object]:
        """With the controller's overrides."""

    @abstractmethod
    def location(self, tree: Tree, position: int, *, of_containers: bool = False) -> Location:
        """Of one of its objects."""

    def parts(self, tree: Tree) -> Parts:
        return Parts([self.file])

    def obstacle(self, tree: Tree) -> str:
        """Why none of its objects can be changed; empty if they can."""
        return tree.protection(self.file)

    def deployed_by(self, controller: Controller) -> "Source":
        return replace(self, controller=controller)

    @property
    def overrides(self) -> Mapping[str, Any]:
        return self.controller.overrides if self.controller else {}

    @property
    def rollout_blockers(self) -> tuple[str, ...]:
        return self.controller.rollout_blockers if self.controller else ()

    def render(self, tree: Tree) -> list[Object]:
        return self._with_namespaces(self.build(tree))

    def render_again(self, tree: Tree) -> list[Object]:
        return self._with_namespaces(self.build(tree))

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        if obstacle := self.obstacle(tree):
            entry = self.controller.file if self.controller else None
            own = tree.checkout.graph.nearest_own(self.file, entry) if entry else None
            if own and own != self.file:
                obstacle += f"; the nearest file that is this deployment's alone is {tree.shown(own)}"
            raise CannotEditError(obstacle)
        locations = {each: self.location(tree, each.position, of_containers=True) for each in declared}

        def apply(granted: Mapping[Declared, Wish], tree: Tree) -> Tree:
            for each, wish in granted.items():
                now = objects[each.position]
                texts = {path: text for path, text in texts_of(each, wish).items() if at(now, path) != text}
                tree = locations[each].write(tree, texts)
            return tree

        origins = {
            each: {field: locations[each].origin(tree, (*each.path, *field)) for field in FIELDS}
            for each in declared
            if not each.annotated
        }
        granted = [{each: Wish(own) for each, own in shared.expected.items()} for shared in settle(origins, wishes)]
        granted += [{each: wish} for each, wish in wishes.items() if wish.annotations]
        return Proposal([Change({each: own[each].values for each in own}, partial(apply, own)) for own in granted])

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        keys: KeyPath = field
        if declared.annotated:
            key = annotation_keys(declared.container).get(f"{field.resource}_{field.side.removesuffix('s')}")
            keys = (key or "",)
        return self.location(tree, declared.position, of_containers=True).locate(tree, (*declared.path, *keys))

    def _objects(self, tree: Tree) -> list[Object]:
        # Controllers that override nothing share one build, and so do trees that differ only in others' files.
        files = self.parts(tree).files if tree.edited else ()
        key = self.file, repr(self.overrides), *((file, tree.edited[file]) for file in files if file in tree.edited)
        return self._with_namespaces(tree.checkout.once(key, partial(self.build, tree)))

    def _with_namespaces(self, objects: list[Object]) -> list[Object]:
        namespace = self.controller.default_namespace if self.controller else ""
        return [in_namespace(each, namespace) for each in objects] if namespace else objects


class SourceObject(NamedTuple):
    """One object of a source, such as an Application. A Location, which reads it as it is rendered."""

    source: Source
    position: int

    def read(self, tree: Tree, path: KeyPath = ()) -> Any:
        return value_in(self.source.objects(tree)[self.position], path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """A release's own proof doesn't see the other objects that a patch or an anchor may reach."""
        after = self.source.location(tree, self.position).write(tree, values)
        for position, (was, now) in enumerate(zip_longest(self.source.objects(tree), self.source.objects(after))):
            if position != self.position and was != now:
                raise CannotEditError(f"the edit would also change {kind_and_name(was or now)}")
        return after

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        return self.source.location(tree, self.position).locate(tree, path)

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        return self.source.location(tree, self.position).origin(tree, path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        return self.source.location(tree, self.position).obstacle(tree, path)

    def rollout_blockers(self, tree: Tree, own: Sequence[str]) -> tuple[str, ...]:
        """Its own, each to follow its name, after those of what deploys it."""
        return (*self.source.rollout_blockers, *(f"{kind_and_name(self.read(tree))} {each}" for each in own))

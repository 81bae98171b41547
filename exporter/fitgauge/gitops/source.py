"""Objects that the checkout gives, as a file of manifests or an overlay does, and how they are changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Change, Origins, Place, Proposal
from fitgauge.gitops.locations import Location, value_in
from fitgauge.gitops.rollout import not_applied
from fitgauge.gitops.sharing import settle
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish, texts_of
from fitgauge.manifests.containers import FIELDS, Declared, Field, annotation_key
from fitgauge.manifests.objects import Object, in_namespace, kind_and_name, kind_of
from fitgauge.yamltext import KeyPath, at


class TemplateError(CannotEditError):
    """The file is a template, which is no failure unless a controller is pointed at it."""


class Variables(Protocol):
    """What a controller fills in after the build."""

    def values(self, tree: Tree) -> Mapping[str, str]: ...

    def substituted(self, tree: Tree, objects: list[Object]) -> list[Object]: ...

    def around(self, location: Location, written: Object) -> Location:
        """One that sets the variable wherever the object, as it is written, has one."""


class Controller(NamedTuple):
    """The object that points at a folder or a chart, such as an Application, and what it does to what is there."""

    name: str  # its kind and name
    by: "SourceObject | None"
    folder: Path
    default_namespace: str = ""
    overrides: Callable[[Tree], Mapping[str, Any]] = lambda tree: {}  # as fields of a kustomization
    patches: KeyPath = ()  # to its own list of them, if it takes any
    variables: Variables | None = None
    is_set: bool = False  # it makes Applications from a template, and deploys nothing itself
    destination: str = ""  # the cluster that it deploys to, if it names one
    rollout_blockers: Callable[[], tuple[str, ...]] = tuple
    check_parts: Callable[[Path, Sequence[Path]], None] | None = None  # raises if it would lack an overlay's file


class Route(NamedTuple):
    """How a source is reached. The walk makes one source for each route, so no two clusters have the same."""

    root: Path = Path()  # the file where it starts, by the name that it has there
    parent: "Source | None" = None
    clusters: frozenset[str] = frozenset()  # whose entries lie on it
    destination: str = ""


class Parts(NamedTuple):
    """The files that a source is made from."""

    files: Sequence[Path]
    manifests: Sequence[Path] = ()  # of those, the ones that an overlay takes objects from
    patches: Sequence[Path] = ()
    generated: Sequence[tuple[str, Path]] = ()  # each key of a generated ConfigMap, with its file


@dataclass(eq=False)
class Source(ABC):
    """A Deployable. With a controller it is rendered, and its edits are proven, as that deploys it."""

    is_templated: ClassVar[bool] = False  # its objects are made from inputs, and stand in no file
    file: Path
    controller: Controller | None = None
    route: Route = field(default=Route(), repr=False)

    def __post_init__(self) -> None:
        # Each layer of each release asks for these.
        self.written = lru_cache(maxsize=4)(self._written)
        self.objects = lru_cache(maxsize=4)(self._objects)

    @abstractmethod
    def build(self, tree: Tree) -> list[Object]:
        """With the controller's overrides, and without its variables."""

    @abstractmethod
    def written_at(self, tree: Tree, position: int, *, of_containers: bool) -> Location:
        """Of one of the objects of its build."""

    def parts(self, tree: Tree) -> Parts:
        return Parts([self.file])

    def deployed_by(self, controller: Controller) -> "Source":
        return replace(self, controller=controller)

    def overrides(self, tree: Tree) -> Mapping[str, Any]:
        return self.controller.overrides(tree) if self.controller else {}

    @property
    def variables(self) -> Variables | None:
        return self.controller.variables if self.controller else None

    @property
    def lineage(self) -> list["Source"]:
        """It, and then each source up to its root."""
        return [self, *(self.route.parent.lineage if self.route.parent else ())]

    @property
    def rollout_blockers(self) -> tuple[str, ...]:
        return self.controller.rollout_blockers() if self.controller else ()

    def render(self, tree: Tree) -> list[Object]:
        return self.objects(tree)

    def render_again(self, tree: Tree) -> list[Object]:
        return self._as_applied(tree, self.build(tree))

    def value(self, found: Object, path: KeyPath) -> Any:
        return value_in(found, path)

    def is_for_all(self, path: KeyPath) -> bool:
        """Whether a value there may be given to all of its objects, since it names the one workload that it is for."""
        return False

    def location(self, tree: Tree, position: int, *, of_containers: bool = False) -> Location:
        location = self.written_at(tree, position, of_containers=of_containers)
        return self.variables.around(location, self.written(tree.unedited)[position]) if self.variables else location

    def origins(self, tree: Tree, declared: Sequence[Declared]) -> Origins:
        origins: Origins = {}
        for each in declared:
            location = self.location(tree, each.position, of_containers=True)
            paths = {field: _path_of(each, field) for field in FIELDS}
            origins[each] = {
                field: location.origin(tree, path) for field, path in paths.items() if not location.obstacle(tree, path)
            }
        return origins

    def propose(
        self, tree: Tree, objects: Sequence[Object], declared: Sequence[Declared], wishes: Mapping[Declared, Wish]
    ) -> Proposal:
        locations = {each: self.location(tree, each.position, of_containers=True) for each in declared}
        refused = {}
        for each, wish in wishes.items():
            if obstacles := list(filter(None, (locations[each].obstacle(tree, path) for path in texts_of(each, wish)))):
                refused[each] = obstacles[0]
        wishes = {each: wish for each, wish in wishes.items() if each not in refused}

        def apply(granted: Mapping[Declared, Wish], tree: Tree) -> Tree:
            for each, wish in granted.items():
                now = objects[each.position]
                texts = {path: text for path, text in texts_of(each, wish).items() if at(now, path) != text}
                tree = locations[each].write(tree, texts)
            return tree

        groups = settle(self.origins(tree, [each for each in declared if not each.annotated]), wishes)
        granted = [{each: Wish(own) for each, own in shared.expected.items()} for shared in groups]
        granted += [{each: wish} for each, wish in wishes.items() if wish.annotations]
        changes = [Change({each: own[each].values for each in own}, partial(apply, own)) for own in granted]
        return Proposal(changes, refused)

    def locate(self, tree: Tree, declared: Declared, field: Field) -> Place:
        if tree.with_pins and self.controller and self.controller.by:
            with suppress(CannotEditError):
                if (whole := self.controller.by.locate(tree, ("spec",))).is_pinned:
                    return whole
        return self.location(tree, declared.position, of_containers=True).locate(tree, _path_of(declared, field))

    def is_touched(self, tree: Tree) -> bool:
        """Whether an edit changed anything that it is made from. That takes no build of it."""
        before, by = tree.unedited, self.controller.by if self.controller else None
        if any(file in tree.edited for file in self.parts(before).files):
            return True
        with suppress(CannotEditError):
            if by and by.source.is_touched(tree) and by.read(tree) != by.read(before):
                return True
            return bool(self.variables and self.variables.values(tree) != self.variables.values(before))
        return True

    def _written(self, tree: Tree) -> list[Object]:
        return self.build(tree)

    def _objects(self, tree: Tree) -> list[Object]:
        return self._as_applied(tree, self.written(tree))

    def _as_applied(self, tree: Tree, objects: list[Object]) -> list[Object]:
        objects = self.variables.substituted(tree, objects) if self.variables else objects
        namespace = self.controller.default_namespace if self.controller else ""
        return [in_namespace(each, namespace) for each in objects] if namespace else objects


def _path_of(declared: Declared, field: Field) -> KeyPath:
    return (*declared.path, *([annotation_key(declared.container, field)] if declared.annotated else field))


class SourceObject(NamedTuple):
    """One object of a source, such as an Application. A Location, which reads it as it is rendered."""

    source: Source
    position: int

    def read(self, tree: Tree, path: KeyPath = ()) -> Any:
        return self.source.value(self.source.objects(tree)[self.position], path)

    def written(self, tree: Tree) -> Object:
        """Before its variables are filled in."""
        return self.source.written(tree)[self.position]

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """A release's own proof doesn't see the other objects that a patch or an anchor may reach."""
        after = self.source.location(tree, self.position).write(tree, values)
        before = self.source.objects(tree)
        for position, (was, now) in enumerate(zip_longest(before, self.source.objects(after))):
            if position != self.position and was != now:
                # A joint edit is meant to reach its like, and so is a template's patch. Their own proofs follow.
                is_alike = was and now and kind_of(was) == kind_of(before[self.position])
                if not (is_alike and (tree.measured or all(map(self.source.is_for_all, values)))):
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
        found = self.read(tree)
        return (
            *self.source.rollout_blockers,
            *(f"{kind_and_name(found)} {each}" for each in (*own, *not_applied(found))),
        )

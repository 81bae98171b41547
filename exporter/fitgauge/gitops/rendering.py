"""Renders each deployable once, for an edit or a check."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Deployable, Place
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import Declared, Field
from fitgauge.manifests.objects import Object
from fitgauge.model.runtime import Runtime


class Rendered(NamedTuple):
    deployable: Deployable
    objects: list[Object]
    declared: list[Declared]
    runtimes: Mapping[Declared, Runtime] = {}  # as the files set them up, which may not be live yet
    only_running: bool = False  # it may be a mere base, so only what runs of it counts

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

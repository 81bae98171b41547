"""Flux generates a kustomization for a folder that has none. This is its part for one file of manifests."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import KUSTOMIZATION_NAMES, real
from fitgauge.gitops.deployers.kustomize.overlay import Overlay
from fitgauge.gitops.locations import Location
from fitgauge.gitops.source import Parts, Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of
from fitgauge.yamltext import at, dump_quoted, with_value


@dataclass(eq=False)
class GeneratedOverlay(Overlay):
    """kustomize is needed only for patches. Its objects are the same, and in the same order, with the first of them."""

    manifests: Source = field(kw_only=True)
    folder: Path = field(kw_only=True)

    @property
    def kustomization(self) -> Path:
        return self.folder / KUSTOMIZATION_NAMES[0]

    def fields(self, tree: Tree) -> dict[str, Any]:
        return {"resources": [os.path.relpath(self.file, self.folder)], "sortOptions": {"order": "fifo"}}

    def build(self, tree: Tree) -> list[Object]:
        objects, overrides = self.manifests.objects(tree), self.overrides(tree)
        # Each file would be built as if it had them alone.
        if self.controller and objects and "components" in overrides:
            raise CannotEditError(f"{self.controller.name} adds components to it, and its folder has no kustomization")
        if objects and self._needs_kustomize(tree):
            objects = super().build(tree)
        namespace = overrides.get("namespace")
        return [with_value(each, ("metadata", "namespace"), namespace) for each in objects] if namespace else objects

    def written_at(self, tree: Tree, position: int, *, of_containers: bool) -> Location:
        if self._needs_kustomize(tree.unedited) or self.own_obstacle(tree):
            return super().written_at(tree, position, of_containers=of_containers)
        return self.manifests.written_at(tree, position, of_containers=of_containers)

    def parts(self, tree: Tree) -> Parts:
        return Parts([self.file], manifests=[self.file])

    def own_obstacle(self, tree: Tree) -> str:
        return tree.protection(self.file)

    def takes_patches(self, tree: Tree) -> bool:
        return False

    def as_deployed(self, tree: Tree) -> Tree:
        overrides = {key: value for key, value in self.overrides(tree).items() if key != "namespace"}
        patches = [_with_target(each) for each in overrides.get("patches", ())]
        return tree.as_if(
            {real(self.kustomization): dump_quoted([self.fields(tree) | overrides | {"patches": patches}])}
        )

    def _needs_kustomize(self, tree: Tree) -> bool:
        return bool(self.overrides(tree).keys() - {"namespace"})

    def _written(self, tree: Tree) -> list[Object]:
        return super()._written(tree) if self._needs_kustomize(tree) else self.build(tree)


def _with_target(patch: Any) -> Any:
    """Without one, kustomize would insist on finding the patch's object in this very file."""
    with suppress(CannotEditError):
        if (
            isinstance(patch, Mapping)
            and not patch.get("target")
            and len(documents := yamltext.load(str(patch.get("patch")))) == 1
            and at(documents[0], ("kind",))
        ):
            identity = identity_of(documents[0])._asdict()
            return {
                **patch,
                "target": {key: re.sub(r"[.$+{}]", r"\\\g<0>", text) for key, text in identity.items() if text},
            }
    return patch

"""An Application or a Flux Kustomization points at a folder, and may change what it finds there."""

from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.gitops import yaml_text
from fitgauge.gitops.containers import identity_of
from fitgauge.gitops.deployable import KeyPath, Object
from fitgauge.gitops.nested import merged
from fitgauge.gitops.releases.shapes import (
    APPLICATION,
    FLUX_KUSTOMIZATION,
    in_repository,
    kind_of,
    list_at,
    mapping_at,
    text_at,
)
from fitgauge.gitops.rollout import holdups_of
from fitgauge.gitops.tree import Tree


class Pointer(NamedTuple):
    by: str  # its kind and name
    folder: Path
    recursive: bool
    namespace: str  # for the objects that name none
    overrides: dict[str, Any]  # as fields of a kustomization
    variables: dict[str, Any]
    holdups: tuple[str, ...]

    @property
    def is_flux(self) -> bool:
        return self.by.startswith(FLUX_KUSTOMIZATION[1])

    @property
    def effects(self) -> tuple[object, ...]:
        return self.namespace, self.overrides, self.variables

    def reaches(self, file: Path, is_overlay: bool) -> bool:
        """Only Flux builds the kustomizations that it comes upon further down."""
        descends = self.recursive and (self.is_flux or not is_overlay)
        return file.parent == self.folder or (descends and file.is_relative_to(self.folder))


def pointers_of(tree: Tree, found: Object) -> list[Pointer]:
    """Only to folders of this repository that are no charts."""
    by = f"{found['kind']} {identity_of(found).name}"
    if kind_of(found) == FLUX_KUSTOMIZATION:
        folder = in_repository(tree, text_at(found, "spec", "path"))
        overrides = _overrides(mapping_at(found, "spec"), "targetNamespace")
        variables = mapping_at(found, "spec", "postBuild", "substitute")
        recursive = not any(folder.glob("[kK]ustomization*"))
        return [Pointer(by, folder, recursive, "", overrides, variables, holdups_of(found))] if folder.is_dir() else []
    pointers = []
    for path in source_paths(found) if kind_of(found) == APPLICATION else ():
        source = mapping_at(found, *path)
        if text_at(source, "chart") or not text_at(source, "path"):
            continue
        folder = in_repository(tree, text_at(source, "path"))
        if folder.is_dir() and not (folder / "Chart.yaml").exists():
            for file in override_files(folder, found):
                source = merged(source, yaml_text.value_at(tree.read(file), 0, ()) or {})
            recursive = bool(mapping_at(source, "directory").get("recurse"))
            namespace = text_at(found, "spec", "destination", "namespace")
            overrides = _overrides(mapping_at(source, "kustomize"), "namespace")
            pointers.append(Pointer(by, folder, recursive, namespace, overrides, {}, holdups_of(found)))
    return pointers


def source_paths(application: Object) -> list[KeyPath]:
    """`sources` makes Argo CD ignore `source`."""
    count = len(list_at(application, "spec", "sources"))
    return [("spec", "sources", index) for index in range(count)] or [("spec", "source")]


def override_files(folder: Path, application: Object) -> list[Path]:
    """In rising precedence. An Application outside Argo CD's namespace has that namespace in its name."""
    _, namespace, name = identity_of(application)
    present = {each.name for each in folder.glob(".argocd-source*.yaml")}
    names = (".argocd-source.yaml", f".argocd-source-{name}.yaml", f".argocd-source-{namespace}_{name}.yaml")
    return [folder / each for each in names if each in present]


def _overrides(fields: dict[str, Any], namespace_key: str) -> dict[str, Any]:
    """Those that can change a container's resources, or which workload it is in."""
    overrides = {
        "namespace": text_at(fields, namespace_key),
        **{key: text_at(fields, key) for key in ("namePrefix", "nameSuffix")},
        **{key: list_at(fields, key) for key in ("patches", "components")},
    }
    if "${" in overrides["namespace"]:
        del overrides["namespace"]
    return {key: value for key, value in overrides.items() if value}

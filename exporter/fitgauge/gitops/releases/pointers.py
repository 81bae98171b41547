"""An Application or a Flux Kustomization points at a folder, and may change what it finds there."""

from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.kustomize.contents import kustomization_in
from fitgauge.gitops.listing import Entry
from fitgauge.gitops.releases.shapes import FLUX_KUSTOMIZATION, in_repository
from fitgauge.gitops.rollout import holdups_of
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, kind_and_name, kind_of, list_at, mapping_at, text_at
from fitgauge.yamltext import KeyPath, at, merged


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

    def reaches(self, entry: Entry) -> bool:
        """Of one under its folder. Flux builds the first kustomization on each way down, and Argo CD only its own."""
        own = entry.written.parent
        if own != self.folder and not self.recursive:
            return False
        overlay = next((each for each in entry.overlays if each.is_relative_to(self.folder)), None)
        if overlay is None or (overlay != self.folder and not self.is_flux):
            return not entry.is_kustomization
        return entry.is_kustomization and own == overlay


def pointers_of(tree: Tree, found: Object) -> list[Pointer]:
    """To folders that are no charts. Raises if it deploys one that can't be read from this repository."""
    by = kind_and_name(found)
    if kind_of(found) == FLUX_KUSTOMIZATION:
        if text_at(found, "spec", "sourceRef", "kind") == "ExternalArtifact":
            raise CannotEditError("only the cluster has the files of its ExternalArtifact")
        folder = folder_at(tree, text_at(found, "spec", "path"))
        overrides = _overrides(mapping_at(found, "spec"), "targetNamespace")
        variables = mapping_at(found, "spec", "postBuild", "substitute")
        return [Pointer(by, folder, True, "", overrides, variables, holdups_of(found))]
    pointers = []
    for path in source_paths(found):
        source = mapping_at(found, *path)
        if not (folder_of_source := source_folder(tree, source)):
            continue
        for file in override_files(tree, folder_of_source, found):
            source = merged(source, yamltext.value_at(tree.read(file), 0, ()) or {})
        if at(source, ("plugin",)) is not None:
            raise CannotEditError("a plugin renders it; set the values by hand")
        if not is_chart(folder_of_source):
            recursive = bool(mapping_at(source, "directory").get("recurse"))
            namespace = text_at(found, "spec", "destination", "namespace")
            overrides = _overrides(mapping_at(source, "kustomize"), "namespace")
            pointers.append(Pointer(by, folder_of_source, recursive, namespace, overrides, {}, holdups_of(found)))
    return pointers


def source_folder(tree: Tree, source: dict[str, Any]) -> Path | None:
    """Of an Application's source. None for a chart that is pulled, and for one that only lends value files."""
    is_pulled = text_at(source, "chart") or (text_at(source, "repoURL").startswith("oci://") and not source.get("ref"))
    return None if is_pulled or not text_at(source, "path") else folder_at(tree, text_at(source, "path"))


def folder_at(tree: Tree, path: str) -> Path:
    folder = in_repository(tree, path)
    if not folder.is_dir():
        raise CannotEditError(
            f"its path {path} is not in this repository; run this in a checkout of the one that has it"
        )
    return folder


def is_chart(folder: Path) -> bool:
    """To Argo CD, a kustomization beats a Chart.yaml."""
    return (folder / "Chart.yaml").exists() and not kustomization_in(folder)


def source_paths(application: Object) -> list[KeyPath]:
    """`sources` makes Argo CD ignore `source`."""
    count = len(list_at(application, "spec", "sources"))
    return [("spec", "sources", index) for index in range(count)] or [("spec", "source")]


def override_files(tree: Tree, folder: Path, application: Object) -> list[Path]:
    """In rising precedence. An Application outside Argo CD's namespace has that namespace in its name."""
    _, namespace, name = identity_of(application)
    present = {each.name for each in folder.glob(".argocd-source*.yaml")}
    names = (".argocd-source.yaml", f".argocd-source-{name}.yaml", f".argocd-source-{namespace}_{name}.yaml")
    return [in_repository(tree, each, folder) for each in names if each in present]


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

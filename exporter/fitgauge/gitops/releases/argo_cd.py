"""The Helm releases of an Argo CD Application."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm import Chart, Release
from fitgauge.gitops.layers import Layer, MappingLayer
from fitgauge.gitops.releases.assignments import AssignedLayer, Assignment, name_of, parse_name, parse_value
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.pointers import folder_at, is_chart, override_files
from fitgauge.gitops.releases.value_files import find_value_files, with_build_variables
from fitgauge.gitops.rollout import holdups_of
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import identity_of, list_at, mapping_at, text_at, texts_at
from fitgauge.yamltext import KeyPath, at


def release_of(tree: Tree, holder: Holder, path: KeyPath) -> Release | None:
    """Of the source at `path`. None if that is no chart."""
    application = holder.read(tree)
    source = mapping_at(application, *path)
    mapping_at(source, "helm")
    located = _chart(tree, source)
    if located is None:
        return None
    chart, folder = located
    # The source's `helm`, and then that of each file that overrides it.
    settings: list[MappingLayer] = [holder.layer((*path, "helm"), holder.obstacle(tree))]
    for file in override_files(tree, folder, application) if folder else ():
        shared = f"{tree.shown(file)} overrides it for every Application of that chart; set it there"
        obstacle = shared if file.name == ".argocd-source.yaml" else tree.protection(file)
        settings.append(MappingLayer(file, 0, ("helm",), obstacle))
    helm = {key: value for each in settings for key, value in each.read(tree).items()}

    files: list[Layer] = []
    for name in texts_at(helm, "valueFiles"):
        found = find_value_files(tree, application, folder, name)
        own = [MappingLayer(each, obstacle=tree.protection(each)) for each in found or ()]
        if found is None and (file := chart.file(name)).is_file():
            own = [MappingLayer(file, obstacle=f"{name} is the chart's own")]
        if not own and not helm.get("ignoreMissingValueFiles"):
            raise CannotEditError(f"its value file {name} is not in this repository; run this where that file is")
        files += own
    layers = files + _inline(tree, settings, helm, last_file_is_own=bool(files) and not files[-1].obstacle)
    if list_at(helm, "parameters") or list_at(helm, "fileParameters"):
        parameters = _Parameters(holder, _last_with(tree, settings, "parameters"), helm, folder)
        layers.append(AssignedLayer(parameters.read, tuple(layers), add=parameters.add))
    name = text_at(helm, "releaseName") or identity_of(application).name
    namespace = text_at(helm, "namespace") or text_at(application, "spec", "destination", "namespace")
    return Release(
        holder.source.file, chart, name, namespace, layers, holdups=holder.source.holdups + holdups_of(application)
    )


def _chart(tree: Tree, source: dict[str, Any]) -> tuple[Chart, Path | None] | None:
    """With its folder, if it is in this repository."""
    url, name, path, version = (text_at(source, key) for key in ("repoURL", "chart", "path", "targetRevision"))
    version = "" if version == "HEAD" else version
    if name and not url:
        raise CannotEditError(f"its chart {name} has no repoURL")
    if name and url.startswith(("http://", "https://")):
        return Chart(tree.checkout, name, url, version), None
    if name:
        return Chart(tree.checkout, f"oci://{url.removeprefix('oci://').rstrip('/')}/{name}", version=version), None
    if url.startswith("oci://") and not source.get("ref"):
        return Chart(tree.checkout, url, version=version), None
    if not path:
        if not source.get("ref"):
            raise CannotEditError("its source has neither a chart nor a path")
        return None
    folder = folder_at(tree, path)
    return (Chart(tree.checkout, folder), folder) if is_chart(folder) and source.get("plugin") is None else None


def _inline(tree: Tree, settings: list[MappingLayer], helm: dict[str, Any], *, last_file_is_own: bool) -> list[Layer]:
    """`valuesObject` makes Argo CD drop `values`, so there is only ever one of them."""
    if helm.get("valuesObject") is not None:
        having = [each for each in settings if each.read(tree).get("valuesObject") is not None]
        layers = [replace(each, path=(*each.path, "valuesObject")) for each in [settings[0], *having]]
        takes = not last_file_is_own or bool(helm["valuesObject"])
        return [replace(each, takes_new_keys=takes) for each in dict.fromkeys(layers)]
    if text_at(helm, "values").strip():
        owner = _last_with(tree, settings, "values")
        return [replace(owner, path=(*owner.path, "values", yamltext.INSIDE))]
    return [replace(settings[0], path=(*settings[0].path, "valuesObject"), takes_new_keys=not last_file_is_own)]


def _last_with(tree: Tree, settings: list[MappingLayer], key: str) -> MappingLayer:
    return next((each for each in reversed(settings) if key in each.read(tree)), settings[0])


@dataclass(frozen=True)
class _Parameters:
    holder: Holder
    owner: MappingLayer
    helm: dict[str, Any]
    chart_folder: Path | None

    def read(self, tree: Tree) -> list[Assignment]:
        """Helm applies --set, then --set-string, then --set-file."""
        listed = list_at(self.owner.read(tree), "parameters")
        expand = partial(with_build_variables, application=self.holder.read(tree))
        assignments = []
        for index, each in sorted(enumerate(listed), key=lambda pair: bool(at(pair[1], ("forceString",)))):
            value = parse_value(expand(text_at(each, "value")), bool(at(each, ("forceString",))))
            address = ("parameters", index, "value")
            assignments.append(
                Assignment(parse_name(text_at(each, "name")), value, self.owner, address, self.owner.obstacle)
            )
        for each in list_at(self.helm, "fileParameters"):
            name = text_at(each, "path")
            files = find_value_files(tree, self.holder.read(tree), self.chart_folder, name)
            if not files:
                raise CannotEditError(f"its file parameter {name} is not in this repository")
            path, obstacle = parse_name(text_at(each, "name")), f"it comes from {name}; set it there"
            assignments.append(Assignment(path, tree.read(files[0]), self.owner, ("fileParameters",), obstacle))
        return assignments

    def add(self, tree: Tree, path: KeyPath, text: str) -> Tree:
        if self.owner.obstacle:
            raise CannotEditError(self.owner.obstacle)
        count = len(list_at(self.owner.read(tree), "parameters"))
        return self.owner.write(tree, {("parameters", count): {"name": name_of(path), "value": text}})

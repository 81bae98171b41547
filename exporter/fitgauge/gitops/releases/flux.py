"""The Helm release of a Flux HelmRelease."""

import hashlib
from functools import partial
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm import Release
from fitgauge.gitops.deployers.kustomize import apply_patches
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.flux_charts import chart_of
from fitgauge.gitops.releases.flux_references import substituted
from fitgauge.gitops.releases.flux_values import layers_of
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.rollout import holdups_of
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at

_LONGEST_NAME = 53


def release_of(catalog: Catalog, holder: Holder) -> Release:
    found = holder.read(catalog.tree)
    _, namespace, name = identity_of(found)
    target = text_at(found, "spec", "targetNamespace")
    name = substituted(holder, text_at(found, "spec", "releaseName") or (f"{target}-{name}" if target else name))
    if len(name) > _LONGEST_NAME:
        name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    renderers = [mapping_at(each, "kustomize") for each in list_at(found, "spec", "postRenderers")]
    post_render = partial(_post_rendered, renderers) if renderers else None
    chart, layers = chart_of(catalog, holder), layers_of(catalog, holder)
    namespace = substituted(holder, target or namespace)
    holdups = holder.source.holdups + holdups_of(found)
    return Release(holder.source.file, chart, name, namespace, layers, post_render, holdups)


def _post_rendered(renderers: list[dict[str, Any]], tree: Tree, objects: list[Object]) -> list[Object]:
    for renderer in renderers:
        if list_at(renderer, "patchesStrategicMerge") or list_at(renderer, "patchesJson6902"):
            raise CannotEditError("its postRenderers use a field that Flux has removed; move that to `patches`")
        if patches := list_at(renderer, "patches"):
            objects = apply_patches(tree, objects, {"patches": patches})
    return objects

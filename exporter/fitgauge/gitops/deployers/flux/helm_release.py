"""The Helm release of a HelmRelease."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Found, Workloads
from fitgauge.gitops.deployers.flux import charts
from fitgauge.gitops.deployers.flux.references import destination_of, rollout_blockers, substituted
from fitgauge.gitops.deployers.flux.values import layers_of
from fitgauge.gitops.deployers.helm import Options, Release
from fitgauge.gitops.deployers.helm.chart import rendered_once
from fitgauge.gitops.deployers.kustomize import apply_patches
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at

_LONGEST_NAME = 53


def follow(repository: Repository, release: SourceObject) -> Iterator[Found]:
    yield from charts.follow(repository, release, ("spec", "chart", "spec"))
    yield Workloads(partial(_release, repository, release), destination_of(release.read(repository.tree)))


def _release(repository: Repository, release: SourceObject) -> Release:
    found = release.read(repository.tree)
    _, namespace, name = identity_of(found)
    target = text_at(found, "spec", "targetNamespace")
    name = substituted(text_at(found, "spec", "releaseName") or (f"{target}-{name}" if target else name))
    if len(name) > _LONGEST_NAME:
        name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    renderers = [mapping_at(each, "kustomize") for each in list_at(found, "spec", "postRenderers")]
    return Release(
        release.source.file,
        charts.chart_of(repository, release),
        name,
        substituted(target or namespace),
        layers_of(repository, release),
        post_render=partial(_post_rendered, renderers) if renderers else None,
        rollout_blockers=rollout_blockers(repository.tree, release),
        # A merged edit is an upgrade, so what `install` says does not help it.
        options=Options(skips_schema=mapping_at(found, "spec", "upgrade").get("disableSchemaValidation") is True),
    )


def _post_rendered(renderers: list[dict[str, Any]], tree: Tree, objects: list[Object]) -> list[Object]:
    for renderer in renderers:
        if list_at(renderer, "patchesStrategicMerge") or list_at(renderer, "patchesJson6902"):
            raise CannotEditError("its postRenderers use a field that Flux has removed; move that to `patches`")
        if patches := list_at(renderer, "patches"):
            objects = rendered_once(tree.checkout, (objects, patches), partial(apply_patches, tree, objects, patches))
    return objects

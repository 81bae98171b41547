"""What a Flux Kustomization deploys."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Found, Unread
from fitgauge.gitops.deployers.flux.artifacts import artifact_named
from fitgauge.gitops.deployers.flux.references import (
    KUSTOMIZATION,
    SOURCES,
    destination_of,
    rollout_blockers,
    substituted,
)
from fitgauge.gitops.deployers.flux.variables import PostBuild
from fitgauge.gitops.folders import deploy_folder, folder_at, kustomize_overrides
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_and_name, mapping_at, text_at


def follow(repository: Repository, kustomization: SourceObject) -> Iterator[Found]:
    tree = repository.tree
    found = kustomization.read(tree)
    path, check_parts = substituted(text_at(found, "spec", "path")), None
    if text_at(found, "spec", "sourceRef", "kind") == "ExternalArtifact":
        artifact = artifact_named(repository, kustomization, text_at(found, "spec", "sourceRef", "name"))
        if isinstance(artifact, Unread):
            yield artifact
            return
        (folder, files), check_parts = artifact.synced_from(path), artifact.check_parts
        climbs = any(each.is_kustomization and "../" in tree.checkout.gist(each.path) for each in files)
        if climbs and artifact.is_rearranged():
            reason = f"its ExternalArtifact {artifact.name} has an overlay's bases elsewhere than the checkout does"
            yield Unread(reason, [each.path for own in artifact.files.values() for each in own])
            return
    else:
        folder = folder_at(tree.checkout, path)
        if folder == tree.checkout.root and _has_another_source(repository, kustomization):
            reason = f"it deploys the root of another repository, {_source_of(found)}"
            yield Unread(reason, is_deployed=bool(kustomization.source.route.clusters))
            return
        files = repository.listing.synced_from(folder)
    post_build = mapping_at(found, "spec", "postBuild")
    # With no variables Flux fills in nothing, not even defaults.
    substitutes = (
        post_build.get("substitute")
        or post_build.get("substituteFrom")
        or post_build.get("substituteStrategy") == "Always"
    )
    controller = Controller(
        kind_and_name(found),
        kustomization,
        folder,
        overrides=partial(_overrides, kustomization, folder),
        patches=("spec", "patches"),
        variables=PostBuild(repository, kustomization) if substitutes else None,
        destination=destination_of(found),
        rollout_blockers=partial(_rollout_blockers, repository, kustomization),
        check_parts=check_parts,
    )
    yield from deploy_folder(repository, controller, files)


def _has_another_source(repository: Repository, kustomization: SourceObject) -> bool:
    """Every repository has a root. This checkout's source is that of the Kustomizations whose paths are here."""
    checkout, own = repository.tree.checkout, set()
    for each in repository.in_cluster(KUSTOMIZATION, kustomization.source):
        found = each.written(repository.tree)
        with suppress(CannotEditError):
            if folder_at(checkout, text_at(found, "spec", "path")) != checkout.root:
                own.add(_source_of(found))
    return bool(own) and _source_of(kustomization.read(repository.tree)) not in own


def _source_of(kustomization: Object) -> str:
    return " ".join(text_at(kustomization, "spec", "sourceRef", key) for key in ("kind", "name"))


def _overrides(kustomization: SourceObject, folder: Path, tree: Tree) -> dict[str, Any]:
    return kustomize_overrides(tree.checkout, folder, mapping_at(kustomization.read(tree), "spec"), "targetNamespace")


def _rollout_blockers(repository: Repository, kustomization: SourceObject) -> tuple[str, ...]:
    tree, name = repository.tree, text_at(kustomization.read(repository.tree), "spec", "sourceRef", "name")
    blockers = list(rollout_blockers(tree, kustomization))
    for each in repository.in_cluster((SOURCES, "GitRepository"), kustomization.source, name):
        reference = each.read(tree, ("spec", "ref"))
        pinned = next(
            (key for key in ("commit", "tag", "semver") if isinstance(reference, dict) and reference.get(key)), ""
        )
        if pinned or str(each.read(tree, ("spec", "ref", "name"))).startswith("refs/tags/"):
            blockers.append(
                f"GitRepository {name} follows a {'commit' if pinned == 'commit' else 'tag'}, and sees no later merge"
            )
    return tuple(dict.fromkeys(blockers))

"""What a Flux Kustomization deploys."""

from collections.abc import Iterator

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Found, Repository
from fitgauge.gitops.deployers.flux.references import rollout_blockers
from fitgauge.gitops.folders import deploy_folder, folder_at, kustomize_overrides
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.manifests.objects import kind_and_name, mapping_at, text_at


def follow(repository: Repository, kustomization: SourceObject) -> Iterator[Found]:
    found = kustomization.read(repository.tree)
    if text_at(found, "spec", "sourceRef", "kind") == "ExternalArtifact":
        raise CannotEditError("only the cluster has the files of its ExternalArtifact")
    folder = folder_at(repository.tree.checkout, text_at(found, "spec", "path"))
    controller = Controller(
        kind_and_name(found),
        kustomization.source.file,
        folder,
        overrides=kustomize_overrides(mapping_at(found, "spec"), "targetNamespace"),
        variables=mapping_at(found, "spec", "postBuild", "substitute"),
        rollout_blockers=rollout_blockers(repository.tree, kustomization),
    )
    return deploy_folder(repository, controller, repository.listing.synced_from(folder))

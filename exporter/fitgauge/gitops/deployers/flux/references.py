"""What Flux's objects have in common: references to each other, variables that are left, and `suspend`."""

import re
from collections.abc import Iterable

from fitgauge.errors import CannotEditError
from fitgauge.gitops.repository import Kind, Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, text_at

HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
SOURCES = "source.toolkit.fluxcd.io"
_DEFAULT = re.compile(r"\$\{\w+:?[=-]([^}]*)\}")


def substituted(text: str) -> str:
    """For a name, a path, a version or a URL, which may be read without its Kustomization and so keep its defaults."""
    text = _DEFAULT.sub(lambda match: match[1] or match[0], text)
    if variable := re.search(r"\$\{\w*", text):
        raise CannotEditError(
            f"{variable[0]}}} has no value in Git; set it in its Kustomization's postBuild.substitute"
        )
    return text


def destination_of(found: Object) -> str:
    """With a `kubeConfig` it deploys to another cluster, which goes by the name of that Secret or ConfigMap."""
    return "".join(text_at(found, "spec", "kubeConfig", key, "name") for key in ("secretRef", "configMapRef"))


def rollout_blockers(tree: Tree, found: SourceObject) -> tuple[str, ...]:
    return found.rollout_blockers(tree, ["is suspended"] if found.read(tree, ("spec", "suspend")) is True else [])


def referred_to(
    repository: Repository, by: SourceObject, kind: Kind, name: str, namespace: str = ""
) -> list[SourceObject]:
    """The likeliest, of which there are several where the repository has one for each cluster."""
    tree = repository.tree
    namespace = namespace or identity_of(by.read(tree)).namespace

    def nearest(found: Iterable[SourceObject]) -> list[SourceObject]:
        nearness = {}
        for each in found:
            own = identity_of(each.read(tree))
            if own.name == name and (own.namespace == namespace or not own.namespace or not namespace):
                files = (each.source.route.root, by.source.route.root), (each.source.file, by.source.file)
                common = [sum(one.is_relative_to(folder) for folder in other.parents) for one, other in files]
                nearness[each] = each.source is by.source, own.namespace == namespace, *common
        best = max(nearness.values(), default=None)
        return [each for each in nearness if nearness[each] == best]

    by_name = repository.by_name(kind, by.source)
    with_variables = [each for written, own in by_name.items() if "${" in written for each in own]
    found = nearest([*by_name.get(name, ()), *with_variables])
    # A chart's source is the same for every cluster, but another's values are not this one's.
    return (
        found if found or (by.source.route.clusters and kind[0] != SOURCES) else nearest(_as_written(repository, kind))
    )


def _as_written(repository: Repository, kind: Kind) -> list[SourceObject]:
    """What a bootstrap applies is often on no route from an entry."""

    def find() -> list[SourceObject]:
        files = dict.fromkeys(each.path for each in repository.listing.files if not each.is_kustomization)
        sources = filter(None, map(repository.sources.get, files))
        return [found for source in sources for found, _ in repository.of_kind(kind, source)]

    return repository.tree.checkout.once(kind, find)

"""What Flux's objects have in common: references to each other, their Kustomization's variables, and `suspend`."""

import re
from contextlib import suppress
from functools import partial

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Kind, Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import identity_of, kind_of

HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
SOURCES = "source.toolkit.fluxcd.io"
_VARIABLE = re.compile(r"\$\{(\w+)(?::?[=-]([^}]*))?\}")


def substituted(by: SourceObject, text: str) -> str:
    """For a name, a version or a URL. Values keep their variables, so that an edit never replaces one."""
    variables = by.source.controller.variables if by.source.controller else {}
    text = _VARIABLE.sub(lambda match: str(variables.get(match[1]) or match[2] or match[0]), text)
    if variable := re.search(r"\$\{\w*", text):
        raise CannotEditError(
            f"only the cluster knows {variable[0]}}}; set it in its Kustomization's postBuild.substitute"
        )
    return text


def rollout_blockers(tree: Tree, found: SourceObject) -> tuple[str, ...]:
    return found.rollout_blockers(tree, ["is suspended"] if found.read(tree, ("spec", "suspend")) is True else [])


def referred_to(
    repository: Repository, by: SourceObject, kind: Kind, name: str, namespace: str = ""
) -> list[SourceObject]:
    """The likeliest, of which there are several where the repository has one for each cluster."""
    namespace = namespace or identity_of(by.read(repository.tree)).namespace
    nearness = {}
    for each in all_of_kind(repository, kind):
        own = identity_of(each.read(repository.tree))
        if own.name == name and (own.namespace == namespace or not own.namespace or not namespace):
            common = sum(each.source.file.is_relative_to(folder) for folder in by.source.file.parents)
            nearness[each] = each.source is by.source, own.namespace == namespace, common
    best = max(nearness.values(), default=None)
    return [each for each in nearness if nearness[each] == best]


def all_of_kind(repository: Repository, kind: Kind) -> list[SourceObject]:
    """Under the path as they are deployed, and elsewhere as they are written."""
    return repository.tree.checkout.once(kind, partial(_all_of_kind, repository, kind))


def _all_of_kind(repository: Repository, kind: Kind) -> list[SourceObject]:
    tree = repository.tree
    deployed = {file for source in repository.deployed for file in source.parts(tree).files}
    files = dict.fromkeys(each.path for each in repository.listing.files if not each.is_kustomization)
    elsewhere = [each for each in files if each not in deployed and (kind[0] or kind[1]) in tree.checkout.gist(each)]
    found = []
    for source in [*repository.deployed, *filter(None, map(repository.sources.get, elsewhere))]:
        with suppress(CannotEditError):  # reported where it is under the path
            found += [SourceObject(source, at) for at, each in enumerate(source.objects(tree)) if kind_of(each) == kind]
    return found

"""Follows the names in a Flux object."""

import re

from fitgauge.errors import CannotEditError
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.holders import Holder
from fitgauge.manifests.objects import Object, identity_of

_VARIABLE = re.compile(r"\$\{(\w+)(?::?[=-]([^}]*))?\}")


def substituted(holder: Holder, text: str) -> str:
    """For a name, a version or a URL. Values keep their variables, so that an edit never replaces one."""
    variables = holder.source.pointer.variables if holder.source.pointer else {}
    text = _VARIABLE.sub(lambda match: str(variables.get(match[1]) or match[2] or match[0]), text)
    if variable := re.search(r"\$\{\w*", text):
        raise CannotEditError(
            f"only the cluster knows {variable[0]}}}; set it in its Kustomization's postBuild.substitute"
        )
    return text


def referred_to(
    catalog: Catalog, by: Holder, kind: tuple[str, str], name: str, namespace: str = ""
) -> list[tuple[Holder, Object]]:
    """The likeliest, of which there are several where the repository has one for each cluster."""
    namespace = namespace or identity_of(by.read(catalog.tree)).namespace

    def is_named(found: Object) -> bool:
        own = identity_of(found)
        return own.name == name and (own.namespace == namespace or not own.namespace or not namespace)

    def nearness(pair: tuple[Holder, Object]) -> tuple[bool, bool, int]:
        file = pair[0].source.file
        common = sum(file.is_relative_to(folder) for folder in by.source.file.parents)
        return pair[0].source is by.source, identity_of(pair[1]).namespace == namespace, common

    named = [each for each in catalog.deployed(kind) if is_named(each[1])]
    if not any(holder.source is by.source for holder, _ in named):
        named += [each for each in catalog.elsewhere(kind) if is_named(each[1])]
    best = max(map(nearness, named), default=None)
    return [each for each in named if nearness(each) == best]

"""What a kustomization reads, and what it does to the workloads from there."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import KUSTOMIZATION_NAMES, real
from fitgauge.gitops.deployer import Deploys, Found, Reads, Unread
from fitgauge.gitops.deployers.kustomize.contents import contents_of, fields_of, listed
from fitgauge.gitops.deployers.kustomize.overlay import Overlay
from fitgauge.gitops.graph import Effect
from fitgauge.gitops.listing import File, kustomization_in
from fitgauge.gitops.reach import reach_of_text
from fitgauge.gitops.repository import Repository
from fitgauge.manifests.containers import declared_in
from fitgauge.manifests.objects import load_rendered
from fitgauge.yamltext import at


def recognise(repository: Repository, file: File) -> Iterator[Found]:
    if not file.is_kustomization:
        return
    tree = repository.tree
    try:
        fields = fields_of(tree, file.path)
    except CannotEditError:  # its build says why
        fields = {}
        yield Unread("", reach_of_text(tree.checkout, file.path, any_word=True))
    overlay = Overlay(file.path, is_given=file.path in repository.listing.given)
    yield Deploys(overlay, by_itself=fields.get("kind") != "Component" and not file.is_charts_own)
    namespace, renames = str(fields.get("namespace") or ""), bool(fields.get("namePrefix") or fields.get("nameSuffix"))
    releases = tuple(str(name) for each in listed(fields, "helmCharts") if (name := at(each, ("releaseName",))))
    home = str(at(fields, ("helmGlobals", "chartHome")) or "charts")
    for name in filter(None, (at(each, ("name",)) for each in listed(fields, "helmCharts"))):
        yield Unread("", [real(file.path.parent / home / str(name) / "values.yaml")])
    for read in contents_of(tree, file.path).named:
        own = _own_namespaces(repository, read) if namespace or renames else set()
        copies = bool(own) and (renames or namespace not in own)
        yield Reads(read, Effect(namespace, renames, copies, releases))


def _own_namespaces(repository: Repository, file: Path) -> set[str]:
    """Those that a base or a manifest names if it is deployed as it is. Without a build, which may need a pull."""
    tree, manifests = repository.tree, [file]
    namespaces: set[str] = set()
    with suppress(CannotEditError):  # the build reports it
        if file.name in KUSTOMIZATION_NAMES:
            contents = contents_of(tree, file)
            is_given = any(each in repository.listing.given for each in contents.files)
            if not is_given or fields_of(tree, file).get("kind") == "Component":
                return set()
            for each in contents.kustomizations:  # the outermost that sets one wins
                if namespace := fields_of(tree, each).get("namespace"):
                    return {str(namespace)}
            manifests = [each.file for each in contents.parts if not each.is_patch]
        elif file not in repository.listing.given or kustomization_in(file.parent):
            return set()
        for each in manifests:
            namespaces |= {found.owner.namespace for found in declared_in(load_rendered(tree.read(each)))}
    return namespaces - {""}

"""What an Application deploys, and which files it reads."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError, without_credentials
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployer import Found, Reads, Unread, Workloads
from fitgauge.gitops.deployers.argocd.helm_source import HelmSource
from fitgauge.gitops.deployers.helm import Chart, chart_reads, is_chart
from fitgauge.gitops.entries import destination_named
from fitgauge.gitops.folders import deploy_folder, folder_at, kustomize_overrides
from fitgauge.gitops.globs import alternatives
from fitgauge.gitops.graph import Effect
from fitgauge.gitops.listing import kustomization_in
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, kind_and_name, list_at, mapping_at, text_at
from fitgauge.yamltext import KeyPath, at, merged

_PINNED = re.compile(r"[0-9a-f]{7,40}|v?\d+\.\d+\.\d+[-+.\w]*")  # a commit, or a tag as releases have them


def follow(repository: Repository, application: SourceObject) -> Iterator[Found]:
    found = application.read(repository.tree)
    # `sources` makes Argo CD ignore `source`.
    paths: list[KeyPath] = [("spec", "sources", index) for index in range(len(list_at(found, "spec", "sources")))]
    if mapping_at(found, "spec", "sourceHydrator"):  # which takes the place of both
        paths = [("spec", "sourceHydrator", "drySource")]
    for path in paths or [("spec", "source")]:
        try:
            yield from _follow_source(repository, application, path)
        except CannotEditError as error:  # the other sources can still be read
            yield Unread(str(error), reach_of_object(repository.tree.checkout.root, found), error.detail)


def _follow_source(repository: Repository, application: SourceObject, path: KeyPath) -> Iterator[Found]:
    tree = repository.tree
    found = application.read(tree)
    source = mapping_at(found, *path)
    chart, folder, override_files = _pulled_chart(tree.checkout, source), None, []
    if chart is None:
        if not text_at(source, "path"):
            if source.get("ref"):
                return
            raise CannotEditError("its source has neither a chart nor a path")
        if _is_missing(tree, application, source):
            yield Unread(f"its path {text_at(source, 'path')} does not exist, so it deploys nothing", is_empty=True)
            return
        folder = folder_at(tree.checkout, text_at(source, "path"))
        override_files = _override_files(tree.checkout, folder, found)
        for file in override_files:
            yield Reads(file)
        source = _overridden(tree, application, path, override_files)
        if (tool := _tool(source, folder)) != "helm":
            yield from _follow_folder(repository, application, path, override_files, folder, tool)
            return
        chart = Chart(tree.checkout, folder)
    helm = HelmSource(tree, application, path, folder, override_files)
    value_files = list(dict.fromkeys(helm.files_in_checkout()))
    yield from (Reads(file, Effect(helm.namespace, releases=(helm.name,))) for file in value_files)
    yield from (each for each in chart_reads(repository, folder) if each.file not in value_files) if folder else ()
    yield Workloads(lambda: helm.release(chart, _rollout_blockers(tree, application)), _destination(found))


def _is_missing(tree: Tree, application: SourceObject, source: dict[str, Any]) -> bool:
    """It is no other repository's, if the same template gives paths that are here."""

    def exists(each: Any) -> bool:
        return tree.checkout.resolve(text_at(each, "path")).exists()

    if not application.source.is_templated or exists(source):
        return False
    others = (at(each, ("spec", "source")) for each in application.source.objects(tree))
    alike = (
        each for each in others if all(at(each, (key,)) == source.get(key) for key in ("repoURL", "targetRevision"))
    )
    return any(text_at(each, "path").strip("./") and exists(each) for each in alike)


def _overridden(tree: Tree, application: SourceObject, path: KeyPath, override_files: list[Path]) -> dict[str, Any]:
    source = mapping_at(application.read(tree), *path)
    for file in override_files:
        source = merged(source, InFile(file).read(tree) or {})
    return source


def _tool(source: dict[str, Any], folder: Path) -> str:
    """A block that sets anything picks the tool. Otherwise the folder's files do."""
    if at(source, ("plugin",)) is not None:
        raise CannotEditError("a plugin renders it; set the values by hand")
    named = [key for key in ("helm", "kustomize", "directory") if any(mapping_at(source, key).values())]
    if len(named) > 1:
        raise CannotEditError(f"its source has both {named[0]} and {named[1]}, which Argo CD refuses")
    if named == ["kustomize"] and not kustomization_in(folder):
        raise CannotEditError("its source has a kustomize block, and its path no kustomization")
    if named:
        return named[0]
    if kustomization_in(folder):
        return "kustomize"
    return "helm" if is_chart(folder) else "directory"


def _follow_folder(
    repository: Repository,
    application: SourceObject,
    path: KeyPath,
    override_files: list[Path],
    folder: Path,
    tool: str,
) -> Iterator[Found]:
    """Argo CD runs kustomize only for a kustomization in the folder itself, and takes any other for a manifest."""
    tree, found = repository.tree, application.read(repository.tree)

    def overrides(tree: Tree) -> dict[str, Any]:
        source = _overridden(tree, application, path, override_files)
        if (now := _tool(source, folder)) != tool:  # an edit of a template that it shares with others
            raise CannotEditError(f"the edit would have {now} render {kind_and_name(found)}")
        return kustomize_overrides(tree.checkout, folder, mapping_at(source, "kustomize"), "namespace")

    is_replaced = any(InFile(each).read(tree, ("kustomize", "patches")) for each in override_files)
    controller = Controller(
        kind_and_name(found),
        application,
        folder,
        default_namespace=text_at(found, "spec", "destination", "namespace"),
        overrides=overrides,
        patches=(*path, "kustomize", "patches") if tool == "kustomize" and not is_replaced else (),
        destination=_destination(found),
        rollout_blockers=partial(_rollout_blockers, tree, application),
    )
    if tool == "kustomize":
        return deploy_folder(repository, controller, repository.listing.synced_from(folder))
    directory = mapping_at(_overridden(tree, application, path, override_files), "directory")
    files = [each for each in repository.listing.under[folder] if not each.is_kustomization]
    return deploy_folder(
        repository, controller, [each for each in files if _takes(directory, each.written.relative_to(folder))]
    )


def _takes(directory: dict[str, Any], file: Path) -> bool:
    include, exclude = text_at(directory, "include"), text_at(directory, "exclude")
    is_near = bool(directory.get("recurse")) or len(file.parts) == 1
    return is_near and not (exclude and _matches(str(file), exclude)) and (not include or _matches(str(file), include))


def _matches(name: str, pattern: str) -> bool:
    """A `*` crosses folders, and braces list choices."""
    return any(fnmatchcase(name, each) for each in alternatives(pattern))


def _destination(application: Object) -> str:
    name, server = (text_at(application, "spec", "destination", key) for key in ("name", "server"))
    return without_credentials(destination_named(name or server))


def _rollout_blockers(tree: Tree, application: SourceObject) -> tuple[str, ...]:
    spec, reasons = application.read(tree, ("spec",)), []
    for source in list_at(spec, "sources") or [at(spec, ("sourceHydrator", "drySource")) or at(spec, ("source",))]:
        revision = str(at(source, ("targetRevision",)))
        is_pulled = at(source, ("chart",)) or str(at(source, ("repoURL",))).startswith("oci://")
        if not is_pulled and _PINNED.fullmatch(revision):
            reasons.append(f"reads its files at {revision}, and sees no later change to them")
    if re.search(r"[./]resources\b", str(at(spec, ("ignoreDifferences",)))):
        reasons.append("has ignoreDifferences on resources, so it may not sync them")
    return application.rollout_blockers(tree, reasons)


def _pulled_chart(checkout: Checkout, source: dict[str, Any]) -> Chart | None:
    url, name, version = (text_at(source, key) for key in ("repoURL", "chart", "targetRevision"))
    version = "" if version == "HEAD" else version
    if name and not url:
        raise CannotEditError(f"its chart {name} has no repoURL")
    if name and url.startswith(("http://", "https://")):
        return Chart(checkout, name, url, version)
    if name:
        return Chart(checkout, f"oci://{url.removeprefix('oci://').rstrip('/')}/{name}", version=version)
    return Chart(checkout, url, version=version) if url.startswith("oci://") and not source.get("ref") else None


def _override_files(checkout: Checkout, folder: Path, application: Object) -> list[Path]:
    """In rising precedence. An Application outside Argo CD's namespace has that namespace in its name."""
    _, namespace, name = identity_of(application)
    present = {each.name for each in folder.glob(".argocd-source*.yaml")}
    names = (".argocd-source.yaml", f".argocd-source-{name}.yaml", f".argocd-source-{namespace}_{name}.yaml")
    return [checkout.resolve(each, folder) for each in names if each in present]

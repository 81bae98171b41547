"""What an Application deploys, and which files it reads."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployer import Found, Reads, Repository, Unread, Workloads
from fitgauge.gitops.deployers.argocd.helm_source import HelmSource
from fitgauge.gitops.deployers.helm import Chart, chart_reads, is_chart
from fitgauge.gitops.folders import deploy_folder, folder_at, kustomize_overrides
from fitgauge.gitops.graph import Effect
from fitgauge.gitops.listing import kustomization_in
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, kind_and_name, list_at, mapping_at, text_at
from fitgauge.yamltext import KeyPath, at, merged

_PINNED = re.compile(r"[0-9a-f]{7,40}|v?\d+\.\d+\.\d+[-+.\w]*")  # a commit, or a tag as releases have them


def follow(repository: Repository, application: SourceObject) -> Iterator[Found]:
    found = application.read(repository.tree)
    # `sources` makes Argo CD ignore `source`.
    paths: list[KeyPath] = [("spec", "sources", index) for index in range(len(list_at(found, "spec", "sources")))]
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
        folder = folder_at(tree.checkout, text_at(source, "path"))
        override_files = _override_files(tree.checkout, folder, found)
        for file in override_files:
            yield Reads(file)
            source = merged(source, InFile(file).read(tree) or {})
        if at(source, ("plugin",)) is not None:
            raise CannotEditError("a plugin renders it; set the values by hand")
        if not is_chart(folder):
            yield from _follow_folder(repository, application, source, folder)
            return
        chart = Chart(tree.checkout, folder)
    helm = HelmSource(tree, application, path, folder, override_files)
    value_files = list(dict.fromkeys(helm.files_in_checkout()))
    yield from (Reads(file, Effect(helm.namespace, releases=(helm.name,))) for file in value_files)
    yield from chart_reads(repository, folder, value_files + override_files) if folder else ()
    yield Workloads(partial(helm.release, chart, _rollout_blockers(tree, application)))


def _follow_folder(
    repository: Repository, application: SourceObject, source: dict[str, Any], folder: Path
) -> Iterator[Found]:
    """Argo CD runs kustomize only for a kustomization in the folder itself, and takes any other for a manifest."""
    found, files = application.read(repository.tree), repository.listing.under[folder]
    overrides = kustomize_overrides(mapping_at(source, "kustomize"), "namespace")
    if kustomization_in(folder):
        files = repository.listing.synced_from(folder)
    else:
        overrides, recurse = {}, mapping_at(source, "directory").get("recurse")
        files = [each for each in files if not each.is_kustomization and (recurse or each.written.parent == folder)]
    controller = Controller(
        kind_and_name(found),
        application.source.file,
        folder,
        default_namespace=text_at(found, "spec", "destination", "namespace"),
        overrides=overrides,
        rollout_blockers=_rollout_blockers(repository.tree, application),
    )
    return deploy_folder(repository, controller, files)


def _rollout_blockers(tree: Tree, application: SourceObject) -> tuple[str, ...]:
    spec, reasons = application.read(tree, ("spec",)), []
    for source in list_at(spec, "sources") or [at(spec, ("source",))]:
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

"""For a controller that is pointed at a folder of the checkout, and deploys the sources in it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployer import Deploys, Found, Reads, Unread
from fitgauge.gitops.listing import File, kustomization_in
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller
from fitgauge.manifests.objects import list_at, text_at, texts_at

OUTSIDE_THE_PATH = "which is outside the path; give the checkout's root, and this path as --entry"


def folder_at(checkout: Checkout, path: str) -> Path:
    folder = checkout.resolve(path)
    if not folder.is_dir():
        raise CannotEditError(
            f"its path {path} is not in this repository; run this in a checkout of the one that has it"
        )
    return folder


def kustomize_overrides(checkout: Checkout, folder: Path, fields: dict[str, Any], namespace_key: str) -> dict[str, Any]:
    """Those of a controller's fields that can change a container's resources, or which workload it is in."""
    components = texts_at(fields, "components")
    if fields.get("ignoreMissingComponents"):
        components = [each for each in components if "://" in each or checkout.resolve(each, folder).exists()]
    overrides: dict[str, Any] = {
        "namespace": text_at(fields, namespace_key),
        **{key: text_at(fields, key) for key in ("namePrefix", "nameSuffix")},
        "patches": list_at(fields, "patches"),
        "components": components,
    }
    if "${" in overrides["namespace"]:
        del overrides["namespace"]
    return {key: value for key, value in overrides.items() if value}


def deploy_folder(repository: Repository, controller: Controller, files: Iterable[File]) -> Iterator[Found]:
    """`files` are those of `repository.listing.under[controller.folder]` that the controller takes."""
    checkout, folder, overrides = repository.tree.checkout, controller.folder, controller.overrides(repository.tree)
    # `path: ./` mostly means another repository. It surely does with a namespace, which would move the object itself.
    is_root = folder == checkout.root
    has_entry = controller.by and controller.by.source.route.clusters
    if is_root and "namespace" in overrides and not (has_entry and kustomization_in(folder)):
        yield from [Unread("its path is a repository's root, and so most likely another's")] if has_entry else []
        return
    for path, file in {each.path: each for each in files}.items():
        if source := repository.sources.get(path):
            yield Deploys(source.deployed_by(controller), unless_claimed=is_root and file.written.parent != folder)
        elif path in repository.unread and not is_root:
            yield Reads(path)
    patches = [text_at(each, "path") for each in overrides.get("patches", ())]
    for name in filter(None, [*overrides.get("components", ()), *patches]):
        named = checkout.resolve(str(name), folder)
        yield Reads(kustomization_in(named) or named)
    if "components" in overrides and not kustomization_in(folder):  # they may add workloads of their own
        yield Unread("its components are followed only where its path has a kustomization")
    if not has_entry and not folder.is_relative_to(checkout.scope) and not checkout.scope.is_relative_to(folder):
        yield Unread(f"it deploys {checkout.shown(folder)}, {OUTSIDE_THE_PATH}")

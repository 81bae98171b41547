"""For a controller that is pointed at a folder of the checkout, and deploys the sources in it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployer import Deploys, Found, Reads, Repository, Unread
from fitgauge.gitops.listing import File, kustomization_in
from fitgauge.gitops.source import Controller
from fitgauge.manifests.objects import list_at, text_at


def folder_at(checkout: Checkout, path: str) -> Path:
    folder = checkout.resolve(path)
    if not folder.is_dir():
        raise CannotEditError(
            f"its path {path} is not in this repository; run this in a checkout of the one that has it"
        )
    return folder


def kustomize_overrides(fields: dict[str, Any], namespace_key: str) -> dict[str, Any]:
    """Those of a controller's fields that can change a container's resources, or which workload it is in."""
    overrides = {
        "namespace": text_at(fields, namespace_key),
        **{key: text_at(fields, key) for key in ("namePrefix", "nameSuffix")},
        **{key: list_at(fields, key) for key in ("patches", "components")},
    }
    if "${" in overrides["namespace"]:
        del overrides["namespace"]
    return {key: value for key, value in overrides.items() if value}


def deploy_folder(repository: Repository, controller: Controller, files: Iterable[File]) -> Iterator[Found]:
    """`files` are those of `repository.listing.under[controller.folder]` that the controller takes."""
    checkout, folder = repository.tree.checkout, controller.folder
    # `path: ./` mostly means another repository. It surely does with a namespace, which would move the object itself.
    is_root = folder == checkout.root
    if is_root and "namespace" in controller.overrides:
        return
    for path, file in {each.path: each for each in files}.items():
        if source := repository.sources.get(path):
            yield Deploys(source.deployed_by(controller), unless_claimed=is_root and file.written.parent != folder)
    patches = [text_at(each, "path") for each in controller.overrides.get("patches", ())]
    for name in filter(None, [*controller.overrides.get("components", ()), *patches]):
        named = checkout.resolve(str(name), folder)
        yield Reads(kustomization_in(named) or named)
    if "components" in controller.overrides and not kustomization_in(folder):  # they may add workloads of their own
        yield Unread("its components are followed only where its path has a kustomization")
    if not folder.is_relative_to(checkout.scope) and not checkout.scope.is_relative_to(folder):
        both = checkout.shown(Path(os.path.commonpath([folder, checkout.scope])))
        yield Unread(
            f"it deploys {checkout.shown(folder)}, which is outside the path; give {both}, "
            "and --exclude every folder of the other clusters, as in --exclude '*staging*'"
        )

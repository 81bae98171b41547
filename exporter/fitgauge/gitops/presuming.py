"""Files that an entry's overlay includes, and that by their names are more than its base.

Nothing in Git need say that `overlays/production` is deployed, or that `upstream/` is copied in anew. A wrong guess
costs little: the value is set in the entry's own overlay.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.listing import File

_ENVIRONMENTS = re.compile(r"overlays?|envs?|environments?|clusters?|stages")
_ENVIRONMENT = re.compile(
    r"(.*[-_.])?(prod|production|prd|live|staging|stage|stg|dev|development|test|qa|uat)([-_.\d].*)?"
)
_SHARED = re.compile(r"base|common|shared|component")
_COPIED = ("upstream", "vendor", "vendored", "third_party", "third-party")


def presume_readers(checkout: Checkout, files: Iterable[File]) -> None:
    graph = checkout.graph
    for file in files:
        readers, folder = graph.readers(file.path), file.path.parent
        if not readers or any(each.end for each in readers):  # Git says how it is deployed
            continue
        copied = next(
            (each for each in file.path.parents if each.name in _COPIED and each.is_relative_to(checkout.folder)), None
        )
        if copied and not all(each.file.is_relative_to(copied) for each in readers):
            graph.add(file.path, Reader(copied, f"whatever {checkout.shown(copied)} is copied from", end=(copied,)))
        elif file.is_kustomization and _is_environment(folder, readers):
            graph.add(file.path, Reader(folder, f"{checkout.shown(folder)} as it is", end=(folder,)))


def is_folder_of_environments(folder: Path) -> bool:
    return bool(_ENVIRONMENTS.fullmatch(folder.name.lower()))


def _is_environment(folder: Path, readers: list[Reader]) -> bool:
    name = folder.name.lower()
    is_named_so = is_folder_of_environments(folder.parent) or _ENVIRONMENT.fullmatch(name)
    # A cluster's overlay that gathers `apps/*/production` is the way in which those are deployed.
    is_built_on = any(each.file.parent.parent == folder.parent or each.file.parent.parent == folder for each in readers)
    return bool(is_named_so) and is_built_on and not _SHARED.search(name)

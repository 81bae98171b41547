"""The clusters of a run, and the entry points that a checkout has for them."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fitgauge.errors import ConfigError
from fitgauge.gitops.checkout import KUSTOMIZATION_NAMES, Checkout, followed, is_inside

IN_CLUSTER = "in-cluster"  # Argo CD's name for the cluster that it runs in
_LOCAL = re.compile(r"https://kubernetes\.default(\.svc(\.cluster\.local\.?)?)?(:443)?")


class Target(NamedTuple):
    """A cluster that is measured. Without entries, all under the path may be its."""

    name: str = ""
    entries: tuple[Path, ...] = ()
    destinations: tuple[str, ...] = ()  # where its entries deploy to other clusters too


class EntryPoint(NamedTuple):
    """As it was found."""

    path: Path
    destination: str = ""


def target(checkout: Checkout, name: str, entries: Sequence[str], destinations: Iterable[str]) -> Target:
    """An entry is relative to the path. One that a shell has completed, from the working folder, is taken too."""
    paths = []
    for entry in entries:
        choices = [checkout.folder / entry, Path(entry)]
        path = next((each for each in choices if os.path.exists(each)), None)
        whose = f"cluster {name}: entry" if name else "--entry"
        if path is None:
            raise ConfigError(f"{whose} {entry}: there is no such file or folder in {checkout.folder}")
        if not is_inside(checkout.root, followed(path)):
            raise ConfigError(f"{whose} {entry}: it is not in the checkout, {checkout.root}")
        # By its own name, since a cluster's folder or file may be a link to another's.
        path = Path(os.path.abspath(path))
        path = path if path.is_relative_to(checkout.root) else followed(path)
        paths.append(path.parent if path.name in KUSTOMIZATION_NAMES else path)
    return Target(name, tuple(paths), tuple(map(destination_named, destinations)))


def destination_named(name: str) -> str:
    name = name.rstrip("/")
    return IN_CLUSTER if _LOCAL.fullmatch(name) else name


def telling_apart(points: Collection[EntryPoint]) -> list[EntryPoint]:
    """From their roots' files: the least that chooses each. Empty if nothing does."""
    files = {each.path for each in points}
    folders = {file: file if file.is_dir() else file.parent for file in files}
    told = set()
    for file, destination in points:
        beside = any(other != file and other.is_relative_to(folders[file]) for other in files)
        has_several = any(each.path == file and each.destination != destination for each in points)
        is_overlay = file.name in KUSTOMIZATION_NAMES
        is_values = file.with_name("Chart.yaml").exists()
        path = file if (beside or is_values) and not is_overlay else folders[file]
        told.add(EntryPoint(path, (destination or IN_CLUSTER) if has_several else ""))
    return sorted(told) if len(told) > 1 else []

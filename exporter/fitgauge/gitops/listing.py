"""The files of the checkout that may deploy something, and for each the overlays and the chart that it lies in."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fitgauge.errors import InputError
from fitgauge.gitops.checkout import KUSTOMIZATION_NAMES, Checkout, is_inside, real
from fitgauge.gitops.deployable import Problem

MAX_FILES = 50_000
_CHARTS_OWN = ("templates", "charts", "crds")


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATION_NAMES if os.path.isfile(folder / name)), None)


class File(NamedTuple):
    written: Path  # as the listing came to it, which may be through links
    path: Path  # the real one; for a kustomization, that of its folder, since its paths start there
    is_given: bool  # under the path, and not excluded
    is_kustomization: bool
    overlays: tuple[Path, ...]  # the folders at or above it that have a kustomization, as written
    is_charts_own: bool  # a template, or in a subchart


class _Folder(NamedTuple):
    written: Path
    way: tuple[Path, ...]  # the real folders that led here, and itself
    overlays: tuple[Path, ...] = ()
    is_charts_own: bool = False


class Listing:
    """Hidden folders count, since controllers deploy them too. Links are followed while they stay in the checkout."""

    def __init__(self, checkout: Checkout, suffixes: tuple[str, ...]) -> None:
        self._checkout, self._suffixes = checkout, suffixes
        self.files: list[File] = []
        self.problems: list[Problem] = []
        self.under: dict[Path, list[File]] = defaultdict(list)  # by folder, at any depth
        self._counted = 0
        if not os.path.exists(checkout.scope):
            raise InputError(f"{checkout.scope}: No such file or directory")
        folders = [_Folder(checkout.root, (checkout.root,))]
        while folders:
            folder = folders.pop()
            try:
                folders += reversed(list(self._read(folder)))
            except OSError as error:
                self._problem(folder.written, f"the folder can't be read: {error.strerror}")
        self.given = dict.fromkeys(each.path for each in self.files if each.is_given)  # each once, in order

    def synced_from(self, folder: Path) -> list[File]:
        """For a controller that builds the first kustomization on each way down, and takes all manifests before it."""
        files = []
        for file in self.under[folder]:
            overlay = next((each for each in file.overlays if each.is_relative_to(folder)), None)
            if overlay is None or (file.is_kustomization and file.written.parent == overlay):
                files.append(file)
        return files

    def _read(self, folder: _Folder) -> Iterator[_Folder]:
        """Adds its files, and yields its folders."""
        scope = self._checkout.scope
        found = {each.name: each for each in sorted(os.scandir(folder.written), key=lambda each: each.name)}
        found.pop(".git", None)
        kustomization = next((name for name in KUSTOMIZATION_NAMES if name in found), None)
        overlays = (*folder.overlays, folder.written) if kustomization else folder.overlays
        for name, each in found.items():
            is_folder = os.path.isdir(each) if each.is_symlink() else each.is_dir()
            if not (is_folder or name.lower().endswith(self._suffixes) or each.path == str(scope)):
                continue
            written, place = folder.written / name, folder.way[-1] / name
            path = real(place) if each.is_symlink() else place
            is_given = self._checkout.is_given(written)
            if is_given or path != written:  # links can multiply without end
                self._count()
            if not is_inside(self._checkout.root, path):
                self._problem(written, "it is a link that leads out of the checkout")
            elif not is_folder:
                file = place if name == kustomization or not os.path.exists(path) else path
                self._add(File(written, file, is_given, name == kustomization, overlays, folder.is_charts_own))
            elif path in folder.way:
                if not path.is_relative_to(scope):
                    self._problem(written, "it is a link to a folder above the path")
            elif is_given or scope.is_relative_to(written) or not _is_installed(written):
                is_own = "Chart.yaml" in found and name in _CHARTS_OWN and not scope.is_relative_to(written)
                yield _Folder(written, (*folder.way, path), overlays, folder.is_charts_own or is_own)

    def _add(self, file: File) -> None:
        self.files.append(file)
        for folder in file.written.parents:
            self.under[folder].append(file)
        if file.written != file.path:
            self._checkout.graph.add_link(file.path, file.written)

    def _count(self) -> None:
        self._counted += 1
        if self._counted > MAX_FILES:
            raise InputError(
                f"{self._checkout.scope}: more than the limit of {MAX_FILES:,} files and folders; "
                "give the folder of one cluster"
            )

    def _problem(self, path: Path, reason: str) -> None:
        if self._checkout.is_given(path):
            self.problems.append(Problem(path, reason))


def _is_installed(folder: Path) -> bool:
    return folder.name == "node_modules" or os.path.exists(folder / "pyvenv.cfg")

"""Finds what is deployed from under a path: overlays, Applications and HelmReleases, and plain manifests."""

import os
import re
from pathlib import Path

from fitgauge.gitops.deployable import CannotEditError, Deployable
from fitgauge.gitops.kustomize import KUSTOMIZATION_NAMES, find_overlays
from fitgauge.gitops.plain import Manifests, objects_with_addresses
from fitgauge.gitops.releases import Source, find_releases
from fitgauge.gitops.rendering import Problem
from fitgauge.gitops.tree import Tree
from fitgauge.model.errors import InputError

MAX_FILES = 50_000
_SUFFIXES = (".yaml", ".yml", ".json")


def find_deployables(tree: Tree) -> tuple[list[Deployable], list[Problem]]:
    files, kustomizations = _walk(tree.scope)
    overlays, their_files, problems = find_overlays(tree, kustomizations)
    plain = []
    for file in files:
        if file not in their_files:
            text = ""
            try:
                if "kind" in (text := tree.read(file)) and objects_with_addresses(text):
                    plain.append(Manifests(file))
            except (CannotEditError, InputError) as error:
                problems.append(Problem(file, str(error).removeprefix(f"{file}: "), is_deployed=_is_manifest(text)))
    releases, more_problems = find_releases(tree, [each.file for each in plain], overlays)
    # What is deployed with overrides stands in for its files as they are written.
    overridden = {each.file for each in releases if isinstance(each, Source)}
    as_written: list[Deployable] = [*overlays, *plain]
    return [each for each in as_written if each.file not in overridden] + releases, problems + more_problems


def _is_manifest(text: str) -> bool:
    """Of a file that can't be read: it is meant as one, and is no template of one."""
    has_head = all(re.search(rf"^\ufeff?{key}:", text, re.MULTILINE) for key in ("apiVersion", "kind"))
    return has_head and not re.search(r"\{[{%]|<%|\$[{(]|^#@", text, re.MULTILINE)


def _walk(path: Path) -> tuple[list[Path], list[Path]]:
    """The files that may be manifests, and the kustomization files. Hidden folders and charts are passed over."""
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    if not path.is_dir():
        return ([], [path]) if path.name in KUSTOMIZATION_NAMES else ([path], [])
    if (path / "Chart.yaml").exists():
        raise InputError(f"{path} is a chart; give its values file, with --chart, --release and --release-namespace")
    files: list[Path] = []
    kustomizations: list[Path] = []
    for name, folders, names in os.walk(path):
        folder = Path(name)
        folders[:] = sorted(each for each in folders if each[0] != "." and not (folder / each / "Chart.yaml").exists())
        if own := [folder / each for each in KUSTOMIZATION_NAMES if each in names]:
            kustomizations.append(own[0])  # what lies beside it is deployed through it, or not at all
        else:
            files += [folder / each for each in sorted(names) if each.lower().endswith(_SUFFIXES) and each[0] != "."]
        if len(files) + len(kustomizations) > MAX_FILES:
            raise InputError(f"{path}: more than the limit of {MAX_FILES:,} files; give the folder of one cluster")
    return list(dict.fromkeys(each.resolve() for each in files if each.is_file())), kustomizations

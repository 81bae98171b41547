"""Which kustomizations under a path are overlays, and which of their files others in the repository use too."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from fitgauge.gitops.deployable import CannotEditError
from fitgauge.gitops.kustomize.contents import KUSTOMIZATION_NAMES, Contents, contents_of, fields_of
from fitgauge.gitops.kustomize.overlay import Overlay
from fitgauge.gitops.rendering import Problem
from fitgauge.gitops.tree import Tree

_NAMED = 5  # overlays, in a message


def find_overlays(tree: Tree, kustomization_files: Sequence[Path]) -> tuple[list[Overlay], set[Path], list[Problem]]:
    """With the files that are not to be taken for plain manifests."""
    given = [each.parent.resolve() / each.name for each in kustomization_files]
    everywhere = {each: contents_of(tree, each) for each in dict.fromkeys([*given, *_kustomizations(tree.repository)])}
    outermost = _outermost(tree, everywhere)
    consumed = {file for each in given for file in everywhere[each].files}
    overlays, problems = [], []
    for file in _outermost(tree, {each: everywhere[each] for each in given}):
        users = [each for each in outermost if file in everywhere[each].kustomizations]
        shared: set[Path] = set()
        for other in outermost:
            shared.update((contents_of(tree, other, without=file) if other in users else everywhere[other]).files)
        obstacle = _shared_by(tree, users) if len(users) > 1 else ""
        overlays.append(Overlay(file, frozenset(shared.intersection(everywhere[file].files)), obstacle))
        if obstacle:
            problems.append(Problem(file, obstacle, is_deployed=False))
    users_of: dict[Path, list[Path]] = {}
    for each in outermost:
        for file in {part.file for part in everywhere[each].parts} - consumed:
            users_of.setdefault(file, []).append(each)
    for file, users in sorted(users_of.items()):
        if len(users) > 1 and tree.may_edit(file):
            consumed.add(file)
            problems.append(Problem(file, _shared_by(tree, users), is_deployed=False))
    return overlays, consumed, problems


def _outermost(tree: Tree, candidates: Mapping[Path, Contents]) -> list[Path]:
    """Those that include each other in a circle stay, so that the build reports it."""
    included = {
        inner
        for outer, contents in candidates.items()
        for inner in contents.kustomizations
        if inner in candidates and outer not in candidates[inner].kustomizations
    }
    return [each for each in candidates if each not in included and not _is_component(tree, each)]


def _is_component(tree: Tree, kustomization: Path) -> bool:
    try:
        return fields_of(tree, kustomization).get("kind") == "Component"
    except CannotEditError:
        return False


def _kustomizations(repository: Path) -> list[Path]:
    found = []
    for folder, folders, names in os.walk(repository):
        folders[:] = sorted(each for each in folders if each[0] != "." and each != "node_modules")
        found += [Path(folder, each) for each in KUSTOMIZATION_NAMES if each in names][:1]
    return found


def _shared_by(tree: Tree, users: list[Path]) -> str:
    names = ", ".join(tree.shown(each.parent) for each in users[:_NAMED])
    more = f" and {len(users) - _NAMED} more" if len(users) > _NAMED else ""
    return f"it is a base that several overlays share; give one of them instead: {names}{more}"

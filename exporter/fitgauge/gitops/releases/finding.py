"""Finds what the Applications, HelmReleases and Flux Kustomizations under a path deploy."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fitgauge.gitops.containers import identity_of
from fitgauge.gitops.deployable import CannotEditError, Deployable, Object
from fitgauge.gitops.kustomize import Overlay
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.releases import argo_cd, flux
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.pointers import pointers_of, source_paths
from fitgauge.gitops.releases.shapes import APPLICATION, APPLICATION_SET, FLUX_KUSTOMIZATION, HELM_RELEASE
from fitgauge.gitops.releases.value_files import count_uses
from fitgauge.gitops.rendering import Problem
from fitgauge.gitops.tree import Tree

_ONE_BY_ONE = "give each one's values file, with --chart, --release and --release-namespace"
_FROM_A_TEMPLATE = f"all its Applications share its template; {_ONE_BY_ONE}"
_FROM_A_CHART = f"the releases that its chart declares are not followed; {_ONE_BY_ONE}"


def find_releases(
    tree: Tree, plain_files: Sequence[Path], overlays: Sequence[Overlay]
) -> tuple[list[Deployable], list[Problem]]:
    """The releases come last. Before them come the files and overlays that are deployed with overrides: each is
    a Source, with the `file` of the one that it replaces."""
    catalog = Catalog(tree, [*overlays, *map(Manifests, plain_files)])
    found: list[Deployable] = [each for each in catalog.sources if each.pointer]
    problems = [_problem(*each, _FROM_A_TEMPLATE, is_deployed=False) for each in catalog.deployed(APPLICATION_SET)]
    uses = count_uses(catalog)
    for holder, application in catalog.deployed(APPLICATION):
        paths = []
        with _reported(problems, holder, application):
            paths = source_paths(application)
        for path in paths:
            with _reported(problems, holder, application):
                if release := argo_cd.release_of(tree, holder, path, uses):
                    found.append(release)
                    if _makes_releases(tree, Path(release.chart.reference)):
                        problems.append(_problem(holder, application, _FROM_A_CHART, is_deployed=False))
    for holder, helm_release in catalog.deployed(HELM_RELEASE):
        with _reported(problems, holder, helm_release):
            found.append(flux.release_of(catalog, holder))
    for holder, pointing in catalog.deployed(APPLICATION) + catalog.deployed(FLUX_KUSTOMIZATION):
        with _reported(problems, holder, pointing):
            for pointer in pointers_of(tree, pointing):
                if not tree.may_edit(pointer.folder) and not tree.scope.is_relative_to(pointer.folder):
                    folder, both = tree.shown(pointer.folder), Path(os.path.commonpath([pointer.folder, tree.scope]))
                    reason = f"it deploys {folder}, which is outside the path; give {folder}, or {tree.shown(both)}"
                    problems.append(_problem(holder, pointing, reason, is_deployed=False))
    return found, list(dict.fromkeys(problems))


def _makes_releases(tree: Tree, chart: Path) -> bool:
    """As an app of apps does. Only for a chart in this repository."""
    templates = chart.glob("templates/**/*.y*ml") if chart.is_absolute() else ()
    return any(re.search(r"^kind: (Application|HelmRelease)\b", tree.read(each), re.MULTILINE) for each in templates)


def _problem(holder: Holder, found: Object, reason: str, *, is_deployed: bool = True) -> Problem:
    return Problem(holder.source.file, f"{found['kind']} {identity_of(found).name}: {reason}", is_deployed)


@contextmanager
def _reported(problems: list[Problem], holder: Holder, found: Object) -> Iterator[None]:
    try:
        yield
    except CannotEditError as error:
        problems.append(_problem(holder, found, str(error)))
    except OSError as error:  # as for a name that is too long for a file
        problems.append(_problem(holder, found, f"a path in it can't be read: {error.strerror}"))

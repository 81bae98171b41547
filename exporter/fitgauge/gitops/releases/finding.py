"""Finds the releases of the Applications and HelmReleases under a path, and what of those objects can't be followed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm import Release
from fitgauge.gitops.releases import argo_cd, flux
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.pointers import pointers_of, source_paths
from fitgauge.gitops.releases.shapes import APPLICATION, FLUX_KUSTOMIZATION, HELM_RELEASE
from fitgauge.gitops.rendering import Problem
from fitgauge.manifests.objects import Object, kind_and_name


def find_releases(catalog: Catalog) -> tuple[list[Release], list[Problem]]:
    tree, scope = catalog.tree, catalog.tree.checkout.scope
    found: list[Release] = []
    problems: list[Problem] = []
    for holder, application in catalog.deployed(APPLICATION):
        paths = []
        with _reported(problems, holder, application):
            paths = source_paths(application)
        for path in paths:
            with _reported(problems, holder, application):
                found += filter(None, [argo_cd.release_of(tree, holder, path)])
    for holder, helm_release in catalog.deployed(HELM_RELEASE):
        with _reported(problems, holder, helm_release):
            found.append(flux.release_of(catalog, holder))
    for holder, pointing in catalog.deployed(APPLICATION) + catalog.deployed(FLUX_KUSTOMIZATION):
        with _reported(problems, holder, pointing):
            for pointer in pointers_of(tree, pointing):
                if not pointer.folder.is_relative_to(scope) and not scope.is_relative_to(pointer.folder):
                    folder, both = tree.shown(pointer.folder), Path(os.path.commonpath([pointer.folder, scope]))
                    raise CannotEditError(
                        f"it deploys {folder}, which is outside the path; give {tree.shown(both)}, "
                        "and --exclude every folder of the other clusters, as in --exclude '*staging*'"
                    )
    return found, problems


@contextmanager
def _reported(problems: list[Problem], holder: Holder, found: Object) -> Iterator[None]:
    name = f"{kind_and_name(found)}: "
    try:
        yield
    except CannotEditError as error:
        problems.append(Problem(holder.source.file, f"{name}{error}", detail=error.detail))
    except OSError as error:  # as for a name that is too long for a file
        problems.append(Problem(holder.source.file, f"{name}a path in it can't be read: {error.strerror}"))

"""Tells, by their places and their keys, which files are values of a chart that is installed from outside Git.

Each stands for a cluster. One too many only keeps an edit out of what the clusters share.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from fitgauge.gitops.deployers.helm.in_checkout import templates_of
from fitgauge.gitops.listing import File
from fitgauge.gitops.repository import Repository

YAML = (".yaml", ".yml")
_TOP_KEY = re.compile(r"""(?m)^["']?([\w.-]+)["']?:""")
_FOR_TESTS = {"ci", "tests", "testdata", "fixtures"}  # not "test", which is often a cluster


def values_files(repository: Repository, chart: Path, in_use: Collection[Path] = ()) -> Iterator[Path]:
    """`in_use` are those that are known to be its."""
    checkout = repository.tree.checkout
    templates = "\n".join(map(checkout.gist, templates_of(repository, chart)))
    known = set(re.findall(r"\.Values\.(\w+)", templates))
    known.update(key for each in (chart / "values.yaml", *in_use) for key in _TOP_KEY.findall(checkout.gist(each)))
    used = [each for each in in_use if each != chart / "values.yaml"]
    for file in repository.listing.files:
        if not _may_be_values(repository, chart, file):
            continue
        keys = set(_TOP_KEY.findall(checkout.gist(file.path)))
        inside = file.path.relative_to(chart).parts if file.path.is_relative_to(chart) else ()
        is_beside = any(_is_beside(file.path, each) for each in used)
        if "kind" in keys or (_FOR_TESTS.intersection(file.path.relative_to(checkout.root).parts) and not is_beside):
            continue
        is_near = bool(inside) or is_beside
        if (inside and "values" in inside[0]) or (is_near and (not keys or keys & known)) or (keys and keys <= known):
            yield file.path


def _may_be_values(repository: Repository, chart: Path, file: File) -> bool:
    path, checkout = file.path, repository.tree.checkout
    if path.suffix not in YAML or file.is_charts_own or file.is_kustomization or checkout.graph.readers(path):
        return False
    charts = checkout.once(
        "charts", lambda: {each.path.parent for each in repository.listing.files if each.path.name == "Chart.yaml"}
    )
    is_anothers = next((each for each in path.parents if each in charts), chart) != chart
    return not is_anothers and path not in (chart / "Chart.yaml", chart / "values.yaml") and path == file.written


def _is_beside(file: Path, other: Path) -> bool:
    """As `envs/prod.yaml` and `envs/staging.yaml`, or `prod/values.yaml` and `staging/values.yaml`."""
    return file.parent == other.parent or (file.name == other.name and file.parent.parent == other.parent.parent)

"""A chart's folder in the checkout. It deploys nothing by itself, but reads files."""

import re
from collections.abc import Iterator
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import real
from fitgauge.gitops.deployer import Found, Reads, Unread
from fitgauge.gitops.listing import File, kustomization_in
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import load_rendered


def is_chart(folder: Path) -> bool:
    """To Argo CD, a kustomization beats a Chart.yaml."""
    return (folder / "Chart.yaml").exists() and not kustomization_in(folder)


def recognise(repository: Repository, file: File) -> Iterator[Found]:
    if file.written.name != "Chart.yaml":
        return
    folder, tree = file.written.parent, repository.tree
    templates, files = templates_of(repository, folder), repository.listing.under[folder]
    others = [each for each in files if each.path not in templates and each != file]
    # Templates can read any file of their chart, so a manifest in it is shared with every release.
    yield Unread("", [*templates, *(each.path for each in others if each.is_given and _is_manifest(tree, each.path))])
    texts = "\n".join(tree.checkout.gist(folder / name) for name in ("Chart.yaml", "requirements.yaml"))
    for name in re.findall(r"file://([^\s\"',}]+)", texts):  # a dependency's defaults reach every release of this chart
        yield Unread("", [real(folder / name / "values.yaml")])


def chart_reads(repository: Repository, folder: Path) -> Iterator[Reads]:
    """For a release of the chart in this folder."""
    for file in repository.listing.under[folder]:
        if file.is_charts_own or file.written.name == "values.yaml":
            yield Reads(file.path)


def templates_of(repository: Repository, folder: Path) -> list[Path]:
    files = repository.listing.under[folder]
    return [each.path for each in files if "templates" in each.written.relative_to(folder).parts]


def _is_manifest(tree: Tree, file: Path) -> bool:
    try:
        return "apiVersion" in tree.read(file) and any("apiVersion" in each for each in load_rendered(tree.read(file)))
    except CannotEditError:
        return False

"""A chart's folder in the checkout. It deploys nothing by itself, but reads files, and may declare Applications."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import NOT_FOLLOWED, Found, Reads, Repository, Unread
from fitgauge.gitops.graph import Reach
from fitgauge.gitops.listing import File, kustomization_in
from fitgauge.gitops.reach import reach_of_text
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import load_rendered

_KIND = re.compile(r"""(?m)^ *kind: *["']?(\w+)""")


def is_chart(folder: Path) -> bool:
    """To Argo CD, a kustomization beats a Chart.yaml."""
    return (folder / "Chart.yaml").exists() and not kustomization_in(folder)


def recognise(repository: Repository, file: File) -> Iterator[Found]:
    if file.written.name != "Chart.yaml":
        return
    folder, tree = file.written.parent, repository.tree
    templates, files = _templates(repository, folder), repository.listing.under[folder]
    others = [each for each in files if each.path not in templates and each != file]
    # Templates can read any file of their chart, so a manifest in it is shared with every release.
    yield Unread("", [*templates, *(each.path for each in others if each.is_given and _is_manifest(tree, each.path))])
    if _declares_deployers(repository, templates):
        reach = [path for each in templates for path in reach_of_text(tree.checkout, each)]
        reach += _reach_of_values(tree, [each.path for each in others])
        yield Unread(f"the chart declares Applications, and {NOT_FOLLOWED}", reach)


def chart_reads(repository: Repository, folder: Path, value_files: Sequence[Path]) -> Iterator[Found]:
    """For a release of the chart in this folder."""
    for file in repository.listing.under[folder]:
        if file.is_charts_own or file.written.name == "values.yaml":
            yield Reads(file.path)
    if _declares_deployers(repository, _templates(repository, folder)):
        yield Unread("", _reach_of_values(repository.tree, value_files))


def _templates(repository: Repository, folder: Path) -> list[Path]:
    files = repository.listing.under[folder]
    return [each.path for each in files if "templates" in each.written.relative_to(folder).parts]


def _declares_deployers(repository: Repository, templates: Sequence[Path]) -> bool:
    """Argo CD's and Flux's own charts name these kinds too, in their CRDs."""
    kinds = {kind for _, kind in repository.kinds}
    return any(
        kinds.intersection(_KIND.findall(text)) and "CustomResourceDefinition" not in text
        for text in map(repository.tree.checkout.gist, templates)
        if repository.mentions_deployers(text)
    )


def _reach_of_values(tree: Tree, files: Sequence[Path]) -> Reach:
    """A template may make a path of a mere name."""
    return [path for file in files for path in reach_of_text(tree.checkout, file, any_word=True)]


def _is_manifest(tree: Tree, file: Path) -> bool:
    try:
        return "apiVersion" in tree.read(file) and any("apiVersion" in each for each in load_rendered(tree.read(file)))
    except CannotEditError:
        return False

"""A made-up way of deploying, to copy from. `test_walk.py` runs it.

A `Bundle` object has either a `folder` of manifests, or a `chart` from a `repository`, with a string of `values`. A
file whose name ends in `.bundle` has `releases`, each with a local `chart`, a `valueFile` and a mapping of `values`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Deployer, Found, Reads, Workloads
from fitgauge.gitops.deployers.helm import Chart, Layer, Release, chart_reads, is_chart
from fitgauge.gitops.folders import deploy_folder, folder_at
from fitgauge.gitops.listing import File
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import identity_of, kind_and_name, list_at, mapping_at, text_at
from fitgauge.yamltext import INSIDE


def follow(repository: Repository, bundle: SourceObject) -> Iterator[Found]:
    tree, found = repository.tree, bundle.read(repository.tree)
    _, namespace, name = identity_of(found)
    # A field that is passed over could change what is deployed, and `check` would pass.
    if mapping_at(found, "spec").keys() - {"folder", "chart", "repository", "version", "values"}:
        raise CannotEditError("it has a field that is not followed")
    if path := text_at(found, "spec", "folder"):
        folder = folder_at(tree.checkout, path)
        controller = Controller(kind_and_name(found), bundle, folder, default_namespace=namespace)
        yield from deploy_folder(repository, controller, repository.listing.synced_from(folder))
        return

    def release() -> Release:
        chart = Chart(tree.checkout, *(text_at(found, "spec", key) for key in ("chart", "repository", "version")))
        layer = Layer(bundle, ("spec", "values", INSIDE))
        return Release(bundle.source.file, chart, name, namespace, [layer])

    yield Workloads(release)


def recognise(repository: Repository, file: File) -> Iterator[Found]:
    if file.written.suffix != ".bundle":  # the path itself is shown to every deployer
        return
    tree = repository.tree
    for index, each in enumerate(list_at(InFile(file.path).read(tree), "releases")):
        chart, values = (tree.checkout.resolve(text_at(each, key), file.path.parent) for key in ("chart", "valueFile"))
        # Raised here, it keeps `edit` away from all that the file mentions. In `_release` it would protect nothing.
        if not is_chart(chart) or not values.is_file():
            raise CannotEditError("the chart or the value file of a release is not in this repository")
        yield Reads(values)
        yield from chart_reads(repository, chart)
        yield Workloads(partial(_release, tree, file.path, index, chart, values))


def _release(tree: Tree, file: Path, index: int, chart: Path, values: Path) -> Release:
    name, namespace = (text_at(InFile(file).read(tree), "releases", index, key) for key in ("name", "namespace"))
    layers = [
        Layer(InFile(values)),
        Layer(InFile(file), ("releases", index, "values")),  # it need not exist yet
    ]
    return Release(file, Chart(tree.checkout, chart), name, namespace, layers)


DEPLOYER = Deployer(kinds={("example.com", "Bundle"): follow}, suffixes=(".bundle",), recognise=recognise)

"""A made-up way of deploying, to copy from. `test_walk.py` runs it.

A `Bundle` object has either a `folder` of manifests, or a `chart` with a `valueFile` and inline `values`. A file whose
name ends in `.bundle` has a release's `name`, `namespace`, `chart` and `values`.
"""

from collections.abc import Iterator

from fitgauge.gitops.deployer import Deployer, Found, Reads, Repository, Workloads
from fitgauge.gitops.deployers.helm import Chart, Layer, Release, chart_reads
from fitgauge.gitops.folders import deploy_folder, folder_at
from fitgauge.gitops.listing import File
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.manifests.objects import identity_of, kind_and_name, text_at


def follow(repository: Repository, bundle: SourceObject) -> Iterator[Found]:
    tree, found = repository.tree, bundle.read(repository.tree)
    _, namespace, name = identity_of(found)
    if path := text_at(found, "spec", "folder"):
        folder = folder_at(tree.checkout, path)
        controller = Controller(kind_and_name(found), bundle.source.file, folder, default_namespace=namespace)
        yield from deploy_folder(repository, controller, repository.listing.synced_from(folder))
        return
    chart, file = (tree.checkout.resolve(text_at(found, "spec", key)) for key in ("chart", "valueFile"))

    def release() -> Release:
        layers = [
            Layer(InFile(file), obstacle=tree.protection(file)),
            Layer(bundle, ("spec", "values"), obstacle=bundle.source.obstacle(tree)),
        ]
        return Release(bundle.source.file, Chart(tree.checkout, chart), name, namespace, layers)

    yield Reads(file)
    yield from chart_reads(repository, chart, [file])
    yield Workloads(release)


def recognise(repository: Repository, file: File) -> Iterator[Found]:
    if file.written.suffix != ".bundle":  # the path itself is shown to every deployer
        return
    tree, written = repository.tree, InFile(file.path)
    name, namespace, path = (text_at(written.read(tree), key) for key in ("name", "namespace", "chart"))
    chart = tree.checkout.resolve(path, file.path.parent)

    def release() -> Release:
        layer = Layer(written, ("values",), obstacle=tree.protection(file.path))
        return Release(file.path, Chart(tree.checkout, chart), name, namespace, [layer])

    yield from chart_reads(repository, chart, [file.path])
    yield Workloads(release)


DEPLOYER = Deployer(kinds={("example.com", "Bundle"): follow}, suffixes=(".bundle",), recognise=recognise)

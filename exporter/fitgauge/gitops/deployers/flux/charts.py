"""Finds a HelmRelease's chart through its source."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Found, Reads
from fitgauge.gitops.deployers.flux.references import SOURCES, referred_to, substituted
from fitgauge.gitops.deployers.helm import Chart, Layer, chart_reads
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import mapping_at, text_at, texts_at
from fitgauge.yamltext import KeyPath, merged


def follow(repository: Repository, chart: SourceObject, path: KeyPath = ("spec",)) -> Iterator[Found]:
    """The files of the checkout that a HelmChart reads, or the template for one at `path`."""
    checkout, spec = repository.tree.checkout, mapping_at(chart.read(repository.tree), *path)
    if text_at(spec, "chart") and text_at(spec, "sourceRef", "kind") != "HelmRepository":
        files = [checkout.resolve(each) for each in _values_files(spec)]
        yield from map(Reads, files)
        yield from chart_reads(repository, checkout.resolve(text_at(spec, "chart")))


def chart_of(repository: Repository, release: SourceObject) -> Chart:
    spec = mapping_at(release.read(repository.tree), "spec")
    if not (reference := mapping_at(spec, "chartRef")):
        return _from_template(repository, release, mapping_at(spec, "chart", "spec"))
    if reference.get("kind") == "HelmChart":
        return _from_template(repository, *_source(repository, release, reference))
    if reference.get("kind") != "OCIRepository":
        raise CannotEditError(
            f"only the cluster has the chart of its {text_at(reference, 'kind')}; set the values by hand"
        )
    _, spec = _source(repository, release, reference)
    url, digest = substituted(text_at(spec, "url")), text_at(spec, "ref", "digest")
    if not url.startswith("oci://"):
        raise CannotEditError("the url of its OCIRepository must start with oci://")
    version = substituted(text_at(spec, "ref", "semver") or text_at(spec, "ref", "tag"))
    version = "" if digest or version == "latest" else version
    return Chart(repository.tree.checkout, f"{url}@{digest}" if digest else url, version=version)


def _from_template(repository: Repository, owner: SourceObject, spec: dict[str, Any]) -> Chart:
    tree, reference = repository.tree, mapping_at(spec, "sourceRef")
    name = substituted(text_at(spec, "chart"))
    files = [substituted(each) for each in _values_files(spec)]
    optional = bool(spec.get("ignoreMissingValuesFiles"))
    if not name:
        raise CannotEditError("it has neither chart.spec.chart nor chartRef")
    if reference.get("kind") != "HelmRepository":
        path = tree.checkout.resolve(name)
        if not (path / "Chart.yaml").exists() and not path.is_file():
            raise CannotEditError(f"its chart {name} is not in this repository; set the values by hand")
        return _with_defaults(tree, Chart(tree.checkout, path), list(map(tree.checkout.resolve, files)), optional)
    version = substituted(text_at(spec, "version"))
    _, source_spec = _source(repository, owner, reference)
    url = substituted(text_at(source_spec, "url"))
    if not url.startswith(("oci://", "http://", "https://")):
        raise CannotEditError("the url of its HelmRepository must start with https://, http:// or oci://")
    chart = Chart(tree.checkout, name, url, version)
    return _with_defaults(tree, chart, list(map(chart.file, files)), optional)


def _values_files(spec: dict[str, Any]) -> list[str]:
    return [each for each in (text_at(spec, "valuesFile"), *texts_at(spec, "valuesFiles")) if each]


def _with_defaults(tree: Tree, chart: Chart, files: list[Path], optional: bool) -> Chart:
    """`valuesFiles` take the place of the chart's values.yaml."""
    for file in files:
        if not optional and not file.is_file():
            raise CannotEditError(f"{file.name}, of its valuesFiles, is not in its source; correct that path")
    if values := [Layer(InFile(each)).read(tree) for each in files if each.is_file()]:
        chart.replace_defaults(reduce(merged, values))
    return chart


def _source(repository: Repository, by: SourceObject, reference: dict[str, Any]) -> tuple[SourceObject, dict[str, Any]]:
    """With its spec."""
    kind, name, namespace = (text_at(reference, key) for key in ("kind", "name", "namespace"))
    found = referred_to(repository, by, (SOURCES, kind), name, namespace)
    specs = [mapping_at(each.read(repository.tree), "spec") for each in found]
    if not found:
        raise CannotEditError(
            f"its {kind} {name} is not in this repository; add it, or give the values file with --chart"
        )
    if any(each.get(key) != specs[0].get(key) for each in specs for key in ("url", "ref", "chart", "version")):
        raise CannotEditError(f"the repository has several of {kind} {name}, which differ; keep it beside the release")
    return found[0], specs[0]

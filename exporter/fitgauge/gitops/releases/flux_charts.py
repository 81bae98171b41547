"""Finds a HelmRelease's chart through its source."""

from functools import reduce
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm import Chart
from fitgauge.gitops.layers import MappingLayer
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.flux_references import referred_to, substituted
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.shapes import in_repository
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import mapping_at, text_at, texts_at
from fitgauge.yamltext import merged


def chart_of(catalog: Catalog, holder: Holder) -> Chart:
    spec = mapping_at(holder.read(catalog.tree), "spec")
    if not (reference := mapping_at(spec, "chartRef")):
        return _from_template(catalog, holder, mapping_at(spec, "chart", "spec"))
    if reference.get("kind") == "HelmChart":
        return _from_template(catalog, *_source(catalog, holder, reference))
    if reference.get("kind") != "OCIRepository":
        raise CannotEditError(
            f"only the cluster has the chart of its {text_at(reference, 'kind')}; set the values by hand"
        )
    holder, source = _source(catalog, holder, reference)
    url, digest = substituted(holder, text_at(source, "url")), text_at(source, "ref", "digest")
    if not url.startswith("oci://"):
        raise CannotEditError("the url of its OCIRepository must start with oci://")
    version = substituted(holder, text_at(source, "ref", "semver") or text_at(source, "ref", "tag"))
    version = "" if digest or version == "latest" else version
    return Chart(catalog.tree.checkout, f"{url}@{digest}" if digest else url, version=version)


def _from_template(catalog: Catalog, holder: Holder, spec: dict[str, Any]) -> Chart:
    tree, reference = catalog.tree, mapping_at(spec, "sourceRef")
    name = substituted(holder, text_at(spec, "chart"))
    files = [each for each in (text_at(spec, "valuesFile"), *texts_at(spec, "valuesFiles")) if each]
    files = [substituted(holder, each) for each in files]
    optional = bool(spec.get("ignoreMissingValuesFiles"))
    if not name:
        raise CannotEditError("it has neither chart.spec.chart nor chartRef")
    if reference.get("kind") != "HelmRepository":
        path = in_repository(tree, name)
        if not (path / "Chart.yaml").exists() and not path.is_file():
            raise CannotEditError(f"its chart {name} is not in this repository; set the values by hand")
        chart = Chart(tree.checkout, path)
        return _with_values_files(tree, chart, [in_repository(tree, each) for each in files], optional)
    version = substituted(holder, text_at(spec, "version"))
    holder, source = _source(catalog, holder, reference)
    url = substituted(holder, text_at(source, "url"))
    if not url.startswith(("oci://", "http://", "https://")):
        raise CannotEditError("the url of its HelmRepository must start with https://, http:// or oci://")
    chart = Chart(tree.checkout, name, url, version)
    return _with_values_files(tree, chart, [chart.file(each) for each in files], optional)


def _with_values_files(tree: Tree, chart: Chart, files: list[Path], optional: bool) -> Chart:
    """They take the place of the chart's values.yaml."""
    for file in files:
        if not optional and not file.is_file():
            raise CannotEditError(f"{file.name}, of its valuesFiles, is not in its source; correct that path")
    if values := [MappingLayer(each).read(tree) for each in files if each.is_file()]:
        chart.replace_defaults(reduce(merged, values))
    return chart


def _source(catalog: Catalog, holder: Holder, reference: dict[str, Any]) -> tuple[Holder, dict[str, Any]]:
    """With its spec."""
    kind, name, namespace = (text_at(reference, key) for key in ("kind", "name", "namespace"))
    found = referred_to(catalog, holder, ("source.toolkit.fluxcd.io", kind), name, namespace)
    specs = [mapping_at(each, "spec") for _, each in found]
    if not found:
        raise CannotEditError(
            f"its {kind} {name} is not in this repository; add it, or give the values file with --chart"
        )
    if any(each.get(key) != specs[0].get(key) for each in specs for key in ("url", "ref", "chart", "version")):
        raise CannotEditError(f"the repository has several of {kind} {name}, which differ; keep it beside the release")
    return found[0][0], specs[0]

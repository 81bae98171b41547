"""`fitgauge report`."""

from collections.abc import Iterable
from pathlib import Path

import click
import msgspec
import structlog

from fitgauge.cli.endpoints import endpoint_options
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.presenting import Presentation, presentation_options
from fitgauge.cli.reading import assess_once
from fitgauge.cli.running import result_of
from fitgauge.kube.client import ApiClient
from fitgauge.kube.endpoint import Endpoint, EndpointSettings
from fitgauge.kube.errors import KubeError
from fitgauge.model.errors import ConfigError, FitgaugeError
from fitgauge.model.template import PATCHABLE_KINDS, Template
from fitgauge.report import patches
from fitgauge.report.build import build_report
from fitgauge.report.formats import document
from fitgauge.report.model import TABLES, Filters, Report
from fitgauge.sources.demo.objects import manifests
from fitgauge.sources.templates import decode_template, list_templates, read_templates
from fitgauge.store.output import replacing

log = structlog.get_logger()

_EXPORTER_SECONDS = 300.0


@click.command("report")
@presentation_options(TABLES, "patch")
@click.option("--templates", type=PATH, multiple=True, help="For patches: the manifests, in place of the cluster's.")
@endpoint_options("exporter", "--exporter", "Take the report from this running fitgauge.")
@shared_options
def command(
    options: Options, presentation: Presentation, templates: tuple[Path, ...], exporter: EndpointSettings | None
) -> None:
    """Show requests against usage, with advice and findings."""
    filters = presentation.filters(options.namespaces)
    if exporter and (options.demo or options.files or options.prometheus or options.state_dir):
        raise ConfigError("--exporter has its own cluster and history, so it takes no other source")
    report = result_of(_fetch(exporter, filters)) if exporter else build_report(assess_once(options), filters)
    if presentation.format != "patch":
        presentation.write(report)
        return
    advised = patches.advised_workloads(report)
    kinds = sorted({workload.kind for workload in advised} & PATCHABLE_KINDS.keys())
    made = patches.build_patches(advised, read_templates(templates) if templates else _templates(options, kinds))
    with replacing(presentation.output) as file:
        file.write(patches.patch_text(made, report).encode())
    (log.info if made.documents else log.warning)("patches", written=len(made.documents), not_patched=len(made.skipped))


async def _fetch(settings: EndpointSettings, filters: Filters) -> Report:
    endpoint = Endpoint(settings)
    if endpoint.url.name in ("metrics", "report"):
        endpoint.url = endpoint.url.parent
    chosen = {"format": ["json"], "node_pool": filters.pools, "namespace": filters.namespaces, "kind": filters.kinds}
    try:
        query = [(key, value) for key, values in chosen.items() for value in values]
        return document.read(await endpoint.get("report", query, _EXPORTER_SECONDS))
    except (KubeError, ValueError) as error:
        raise FitgaugeError(f"no report from {endpoint.url}: {error}") from None
    finally:
        await endpoint.close()


def _templates(options: Options, kinds: list[str]) -> Iterable[Template]:
    if options.demo:
        return [decode_template(msgspec.json.encode(m), m["kind"], m["apiVersion"]) for m in manifests()]
    if options.files or not kinds:
        return read_templates(options.files)
    try:
        client = ApiClient.discover(options.kubeconfig, options.context)
        return result_of(list_templates(client, kinds, options.namespaces))
    except FitgaugeError as error:
        raise FitgaugeError(
            f"cannot read the workloads' templates (--templates gives them from files): {error}"
        ) from None

"""`fitgauge report`."""

from dataclasses import replace
from pathlib import Path

import click
import msgspec
import structlog

from fitgauge.cli.choosing import BrakeFlags, Choice, brake_options, choice_options
from fitgauge.cli.fetching import exporter_options, get_page, get_report
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.presenting import Presentation, presentation_options
from fitgauge.cli.running import result_of
from fitgauge.errors import FitgaugeError
from fitgauge.kube.client import ApiClient
from fitgauge.model.template import PATCHABLE_KINDS, Template
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.report import patches
from fitgauge.report.model import ALL_TABLES
from fitgauge.report.template_matching import under_live_names
from fitgauge.sources.demo.objects import manifests
from fitgauge.sources.files.templates import decode_template, list_templates, read_templates
from fitgauge.store.output import replacing

log = structlog.get_logger()


@click.command("report")
@presentation_options(ALL_TABLES, "patch")
@click.option("--templates", type=PATH, multiple=True, help="For patches: the overlay's folder, or the manifests.")
@choice_options
@brake_options(min_confidence="low")
@exporter_options
@shared_options
def command(
    options: Options,
    presentation: Presentation,
    choice: Choice,
    braking: BrakeFlags,
    templates: tuple[Path, ...],
    exporter: EndpointSettings | None,
) -> None:
    """Show requests against usage, with advice and findings."""
    filters = replace(presentation.filters(options.namespaces), workloads=choice.workloads, selector=choice.selector)
    if exporter and presentation.format == "html":
        page = get_page(options, exporter, filters, braking.brakes, presentation.table)
        with replacing(presentation.output) as file:
            file.write(page)
        return
    report = get_report(options, exporter, filters, as_records=presentation.format == "patch")
    if presentation.format != "patch":
        presentation.write(msgspec.structs.replace(report, brakes=braking.brakes))
        return
    from fitgauge.cli.overlay_templates import for_overlay_of, given_templates  # slow to load

    advised = patches.advised_workloads(report)
    kinds = sorted({workload.kind for workload in advised} & PATCHABLE_KINDS.keys())
    found = given_templates(templates) if templates else _templates(options, kinds)
    if templates and not (choice.workloads or choice.selector):
        found = under_live_names(found, report.containers())
    made = patches.build_patches(advised, for_overlay_of(presentation.output, found, advised), braking.brakes)
    with replacing(presentation.output) as file:
        file.write(patches.patch_text(made, report).encode())
    (log.info if made.documents else log.warning)("patches", written=len(made.documents), not_patched=len(made.skipped))


def _templates(options: Options, kinds: list[str]) -> list[Template]:
    if options.demo:
        return [decode_template(msgspec.json.encode(m), m["kind"], m["apiVersion"]) for m in manifests()]
    if options.files or not kinds:
        return read_templates(options.files, is_dump=True)
    try:
        client = ApiClient.discover(options.kubeconfig, options.context)
        return result_of(list_templates(client, kinds, options.namespaces))
    except FitgaugeError as error:
        raise FitgaugeError(
            f"cannot read the workloads' templates (--templates gives them from files): {error}"
        ) from None

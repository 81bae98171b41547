"""A report from this process's own sources, or from a running exporter."""

import glob
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace
from yarl import URL

from fitgauge.analysis.steps import Brakes
from fitgauge.cli.assessing import assess_with_notes
from fitgauge.cli.endpoints import endpoint_options
from fitgauge.cli.options import Options
from fitgauge.cli.running import result_of
from fitgauge.errors import ConfigError, FitgaugeError
from fitgauge.kube.discovery import NoClusterError, find_access
from fitgauge.net.endpoint import Endpoint, EndpointSettings
from fitgauge.net.errors import KubeError
from fitgauge.report.build import build_report
from fitgauge.report.formats import details, document, records
from fitgauge.report.model import Filters, Report
from fitgauge.sources.prometheus.naming import Wanted

_EXPORTER_SECONDS = 300.0
_Read = TypeVar("_Read")
_READERS = {"json": document.read, "records": records.read, "details": details.read}

exporter_options = endpoint_options("exporter", "--exporter", "Take the report from this running fitgauge.")


def get_report(options: Options, exporter: EndpointSettings | None, filters: Filters, *, as_records: bool) -> Report:
    """An exporter gives either the tables or the records."""
    return _get(options, exporter, filters, "records" if as_records else "json")


def get_details(options: Options, exporter: EndpointSettings | None, wanted: Wanted, kinds: tuple[str, ...]) -> Report:
    filters = Filters((), (wanted.namespace,), kinds, (glob.escape(wanted.workload),))
    return _get(options, exporter, filters, "details", wanted)


def _get(
    options: Options,
    exporter: EndpointSettings | None,
    filters: Filters,
    format_name: str,
    wanted: Wanted | None = None,
) -> Report:
    if exporter is None:
        assessment, notes = assess_with_notes(options, wanted)
        report = build_report(assessment, filters)
        return replace(report, notes=[*notes, *report.notes])
    refuse_other_sources(options)
    return result_of(_fetch(exporter, filters, format_name, _READERS[format_name]))


def get_page(
    options: Options, exporter: EndpointSettings, filters: Filters, brakes: Brakes, table: str | None
) -> bytes:
    """The exporter writes it: its charts and patches are in no other format."""
    refuse_other_sources(options)
    more = {"saved": "true", "min_confidence": brakes.min_confidence}
    more |= {"max_cut": str(brakes.max_cut)} if brakes.max_cut is not None else {}
    more |= {"table": table} if table else {}
    return result_of(_fetch(exporter, filters, "html", _checked_page, more.items()))


def _checked_page(content: bytearray) -> bytes:
    if b"<title>fitgauge report</title>" not in content[:2000]:
        raise ValueError("its answer is no page of fitgauge's")
    return bytes(content)


def refuse_other_sources(options: Options) -> None:
    if options.demo or options.files or options.has_prometheus or options.prometheus_selector or options.state_dir:
        raise ConfigError("--exporter has its own cluster and history, so it takes no other source")


def source_name(options: Options, exporter: EndpointSettings | None) -> str:
    """Which cluster the advice is on, as far as the flags tell."""
    if exporter:
        return f"the exporter at {URL(exporter.url).host}"
    if options.demo:
        return "the demo"
    if options.files:
        return f"the cluster saved in {', '.join(each.name for each in options.files)}"
    try:
        return find_access(options.kubeconfig, options.context).origin
    except NoClusterError:
        return "the cluster in the state folder"


async def _fetch(
    settings: EndpointSettings,
    filters: Filters,
    format_name: str,
    read: Callable[[bytearray], _Read],
    more: Iterable[tuple[str, str]] = (),
) -> _Read:
    endpoint = Endpoint(settings)
    if endpoint.url.name in ("metrics", "report"):
        endpoint.url = endpoint.url.parent
    chosen = {"format": (format_name,), **filters.by_name()}
    try:
        query = [(key, value) for key, values in chosen.items() for value in values]
        return read(await endpoint.get("report", [*query, *more], _EXPORTER_SECONDS))
    except (KubeError, ValueError) as error:
        too_old = format_name in ("records", "details") and getattr(error, "status", None) == 400 and not filters.teams
        cause = "it is older than this command; upgrade it" if too_old else error
        raise FitgaugeError(f"no report from {endpoint.url}: {cause}") from None
    finally:
        await endpoint.close()

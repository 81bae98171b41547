"""The fleet file: several clusters, each with the flags of its sources."""

import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import click
import msgspec
import structlog

from fitgauge.cli.config import config_documents
from fitgauge.cli.fetching import exporter_options, get_report, refuse_other_sources
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.errors import ConfigError, FitgaugeError, without_credentials
from fitgauge.net.endpoint import EndpointSettings, checked_url
from fitgauge.report.model import Filters, Report

log = structlog.get_logger()

# A flag stands for those that begin with it and a dot.
_SOURCES = (
    *("--exporter", "--kubeconfig", "--context", "--from", "--demo", "--now", "--state-dir", "--prometheus"),
    *("--usage-source", "--skip-source", "--watch-timeout", "--kubelet"),
)
_SETTINGS = ("--config", "--descheduler-policy")  # the command's, unless a cluster has its own: prices differ
_Text = Annotated[str, msgspec.Meta(min_length=1)]

fleet_option = click.option("--fleet", type=PATH, metavar="FILE", help="Read the clusters that this YAML file lists.")


class Cluster(NamedTuple):
    name: str
    entries: tuple[str, ...]
    destination: str
    options: Options
    exporter: EndpointSettings | None


class _Listed(msgspec.Struct, forbid_unknown_fields=True):
    name: _Text
    entry: _Text | list[_Text] = []
    destination: str = ""
    args: list[str] = []


@exporter_options
@shared_options
def _gathered(options: Options, exporter: EndpointSettings | None) -> tuple[Options, EndpointSettings | None]:
    return options, exporter


_FLAGS = {
    str(flag.name): flag
    for flag in click.command(_gathered).params
    if flag.opts[0].partition(".")[0] in _SOURCES + _SETTINGS
}
_PARSER = click.Command("args", params=list(_FLAGS.values()), add_help_option=False)


def read_fleet(
    path: Path, options: Options, exporter: EndpointSettings | None, *, needs_entries: bool
) -> list[Cluster]:
    """`options` and `exporter` are the command's own. No cluster is asked."""
    _refuse_sources(options, exporter)
    _ = options.settings  # so that a fault in the command's config is not laid to a cluster
    clusters: dict[str, Cluster] = {}
    by_sources: dict[tuple[object, ...], str] = {}
    for position, data in enumerate(_listed(path), 1):
        name = data.get("name") if isinstance(data, dict) else None
        try:
            cluster = _cluster(data, options)
            if cluster.name in clusters:
                raise ConfigError("another cluster has this name")
            if needs_entries and not cluster.entries:
                raise ConfigError("it needs an entry: the path that its controller is pointed at")
            twin = by_sources.setdefault(_identity(cluster), cluster.name)
            if twin != cluster.name and not cluster.options.demo:
                raise ConfigError(f"its args name the same sources as those of {twin}, which would be measured twice")
        except ConfigError as error:
            called = name if name and isinstance(name, str) else f"number {position}"
            raise ConfigError(f"{path}: cluster {called}: {error}") from None
        clusters[cluster.name] = cluster
    return list(clusters.values())


def reports_of(clusters: Iterable[Cluster], filters: Filters, *, as_records: bool) -> dict[str, Report | FitgaugeError]:
    """By name. One that can't be read gives its error, whose text begins with `cluster NAME: `."""
    reports: dict[str, Report | FitgaugeError] = {}
    for each in clusters:
        log.info("reading", cluster=each.name)  # the warnings that follow are this cluster's
        try:
            report = get_report(each.options, each.exporter, filters, as_records=as_records)
            if not as_records:  # the rest would keep every cluster's history in memory
                report = Report(
                    report.title,
                    report.time,
                    report.notes,
                    report.tables,
                    report.currency,
                    explanations=report.explanations,
                )
            reports[each.name] = report
        except FitgaugeError as error:
            reports[each.name] = FitgaugeError(without_credentials(f"cluster {each.name}: {error}"))
    return reports


def _listed(path: Path) -> list[object]:
    documents = config_documents(path)
    if len(documents) > 1:
        raise ConfigError(f"{path}: expected one YAML document, found {len(documents)}")
    top = documents[0] if documents and isinstance(documents[0], dict) else {}
    if unknown := [key for key in top if key != "clusters"]:
        raise ConfigError(f"{path}: unknown key {unknown[0]}; the only key here is clusters")
    if not isinstance(listed := top.get("clusters"), list) or not listed:
        raise ConfigError(f"{path}: it lists no clusters; expected `clusters:` and a list, each with name and args")
    return listed


def _cluster(data: object, shared: Options) -> Cluster:
    try:
        listed = msgspec.convert(data, _Listed)
    except ValueError as error:
        cause, _, place = str(error).partition(" - at `$.")
        if place.startswith("args"):
            cause += '; write each flag and each value as one text of a list, as in [--context, "1"]'
        elif not place:
            cause += f"; a cluster has the keys {', '.join(_Listed.__struct_fields__)}"
        raise ConfigError(f"{place[:-1]}: {cause}" if place else cause) from None
    entries = (listed.entry,) if isinstance(listed.entry, str) else tuple(listed.entry)
    if re.search(r"[\x00-\x1f]", "".join((listed.name, listed.destination, *entries, *listed.args))):
        raise ConfigError("it has a line break or another control character")
    return Cluster(listed.name, entries, listed.destination, *_sources(listed.args, shared))


def _sources(args: list[str], shared: Options) -> tuple[Options, EndpointSettings | None]:
    values = {field.name: getattr(shared, field.name) for field in dataclasses.fields(shared)}
    del values["prometheus"]  # made anew from its flags
    own = _parsed(args)
    settings = {name: own.pop(name) for name, flag in _FLAGS.items() if flag.opts[0] in _SETTINGS}
    options, exporter = _gathered(**values | own | {name: path for name, path in settings.items() if path})
    if exporter:
        checked_url(exporter)  # or a typo would pass for an outage
        refuse_other_sources(options)
        if options.kubeconfig or options.context or any(settings.values()):
            raise ConfigError("--exporter has its own cluster and config, so it takes no kubeconfig, context or config")
    elif not (options.kubeconfig or options.context or options.files or options.demo or options.state_dir):
        raise ConfigError("its args must say which it is: --exporter, --context, --kubeconfig, --from or --state-dir")
    _ = options.settings
    return options, exporter


def _parsed(args: list[str]) -> dict[str, Any]:
    """No message quotes a stray word: it may be the rest of a header."""
    try:
        context = _PARSER.make_context("args", list(args), allow_extra_args=True)
    except click.NoSuchOption as error:
        flag = re.split(r"[^\w.-]", error.option_name)[0]
        if flag != error.option_name:
            raise ConfigError(f"args: write {flag} and its value as two items of the list") from None
        hint = f"; did you mean {error.possibilities[0]}?" if error.possibilities else ""
        raise ConfigError(f"args: {flag} is not a source flag{hint}") from None
    except click.UsageError as error:
        raise ConfigError(f"args: {error.format_message()}") from None
    if context.args:
        raise ConfigError("args: an item is neither a flag nor a flag's value")
    return {name: _at_home(value) for name, value in context.params.items()}


def _at_home(value: object) -> object:
    """No shell has expanded `~`, in a path or in a header's `@file`."""
    if isinstance(value, tuple):
        return tuple(map(_at_home, value))
    if isinstance(value, str):
        return re.sub(r"^([\w-]+\s*[:=]\s*@)(~.*)", lambda found: found[1] + os.path.expanduser(found[2]), value)
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value


def _source_values(options: Options, exporter: EndpointSettings | None) -> dict[str, object]:
    """By flag. An endpoint's flags are all in its URL's."""
    values = vars(options) | {"exporter_url": exporter, "prometheus_url": options.prometheus}
    return {flag.opts[0]: values[n] for n, flag in _FLAGS.items() if n in values and flag.opts[0] not in _SETTINGS}


def _refuse_sources(options: Options, exporter: EndpointSettings | None) -> None:
    defaults = {_FLAGS[name].opts[0]: value for name, value in _parsed([]).items()}
    for flag, value in _source_values(options, exporter).items():
        if value != defaults[flag]:
            raise ConfigError(f"{flag} can't be used with --fleet; put it in the args of each cluster that it is for")


def _identity(cluster: Cluster) -> tuple[object, ...]:
    return tuple(_source_values(cluster.options, cluster.exporter).values())

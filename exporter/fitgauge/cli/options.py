"""The flags that the commands share."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from fitgauge import __version__
from fitgauge.cli.config import load_settings
from fitgauge.cli.descheduler_policy import with_policy
from fitgauge.cli.endpoints import endpoint_options
from fitgauge.cli.logs import LEVELS, configure_logs
from fitgauge.cli.parameters import PATH, duration, option_group, patterns, timestamp
from fitgauge.errors import ConfigError
from fitgauge.metrics.exposition import ExpositionSettings
from fitgauge.model.settings import Settings
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.sources.cluster.settings import ClusterSettings, KubeletSettings, PrometheusSettings
from fitgauge.sources.demo.settings import with_demo_defaults
from fitgauge.sources.prometheus.service import AUTO, NONE

NEEDS_URL = "--usage-source prometheus and --prometheus.selector need --prometheus.url"
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Options:
    kubeconfig: Path | None
    context: str | None
    namespaces: tuple[str, ...]
    demo: bool
    files: tuple[Path, ...]
    now: float | None
    usage_source: Any
    skipped_sources: tuple[str, ...]
    watch_timeout: float
    kubelet_ca_file: Path | None
    kubelet_insecure: bool
    kubelet_concurrency: int
    kubelet_timeout: float
    kubelet_address_types: tuple[str, ...]
    prometheus: EndpointSettings | None
    prometheus_selector: str
    no_cache: bool
    config: Path | None
    descheduler_policy: Path | None
    interval: float
    state_dir: Path | None
    detail: str
    softtainter: bool
    allowlist: tuple[re.Pattern[str], ...]
    denylist: tuple[re.Pattern[str], ...]
    log_level: str
    log_format: str

    def __post_init__(self) -> None:
        configure_logs(self.log_level, self.log_format)
        sources = {
            "--demo": self.demo,
            "--from": self.files,
            "--kubeconfig or --context": self.kubeconfig or self.context,
        }
        if len(chosen := [flag for flag, value in sources.items() if value]) > 1:
            raise ConfigError(f"choose one source: {chosen[0]} can't be used with {chosen[1]}")
        if self.usage_source == "prometheus" and (not self.prometheus or self.prometheus.url in (AUTO, NONE)):
            raise ConfigError(f"{NEEDS_URL}; for usage, with a URL or service:NAMESPACE/NAME:PORT")
        if self.prometheus_selector and not self.has_prometheus and (self.prometheus or self.demo or self.files):
            raise ConfigError(NEEDS_URL)
        if self.has_prometheus and self.demo:
            raise ConfigError("--demo has a history of its own, so it can't be used with --prometheus.url")
        for namespace in self.namespaces:
            if not _NAMESPACE.fullmatch(namespace):
                raise ConfigError(f"--namespace: {namespace!r} is not a namespace's name; repeat the flag for several")

    @property
    def has_prometheus(self) -> bool:
        return self.prometheus is not None and self.prometheus.url != NONE

    @property
    def may_find_prometheus(self) -> bool:
        """A live cluster is read, and the flags say nothing of its history."""
        return not (self.prometheus or self.demo or self.files or self.state_dir)

    @cached_property
    def settings(self) -> Settings:
        settings = load_settings(self.config)
        if self.demo:
            settings = with_demo_defaults(settings)
        return with_policy(settings, self.descheduler_policy, self.config) if self.descheduler_policy else settings

    @property
    def exposition(self) -> ExpositionSettings:
        return ExpositionSettings(self.detail == "pod", self.softtainter, self.allowlist, self.denylist)

    @property
    def cluster(self) -> ClusterSettings:
        kubelet = KubeletSettings(
            ca_file=self.kubelet_ca_file,
            insecure_skip_tls_verify=self.kubelet_insecure,
            concurrency=self.kubelet_concurrency,
            timeout_seconds=self.kubelet_timeout,
            address_types=self.kubelet_address_types or KubeletSettings().address_types,
        )
        endpoint = self.prometheus if self.has_prometheus else None
        return ClusterSettings(
            namespaces=self.namespaces,
            usage_source=self.usage_source,
            kubelet=kubelet,
            prometheus=PrometheusSettings(endpoint, self.prometheus_selector) if endpoint else None,
            interval_seconds=self.interval,
            watch_seconds=self.watch_timeout,
            skipped_sources=self.skipped_sources,
        )


def _option(*names: str, help: str, **more: Any) -> Any:
    return click.option(*names, help=help, show_default="default" in more, **more)


def _duration(*names: str, default: str, help: str) -> Any:
    return _option(*names, type=duration, default=default, metavar="DURATION", help=help)


def _names(*names: str, help: str) -> Any:
    return _option(*names, type=patterns, default="", metavar="PATTERNS", help=help)


shared_options = option_group(
    "options",
    Options,
    _option(
        "--kubeconfig", type=PATH, help="By default $KUBECONFIG, else the pod's service account, else ~/.kube/config."
    ),
    _option("--context", help="The kubeconfig's context."),
    _option("--namespace", "-n", "namespaces", multiple=True, help="Only this namespace; repeatable."),
    _option("--demo", is_flag=True, help="A simulated cluster."),
    _option("--from", "files", type=PATH, multiple=True, help="Saved kubectl output or a snapshot; repeatable."),
    _option("--now", type=timestamp, metavar="RFC3339", help="The time of --from or --demo; else the files' newest."),
    _option(
        "--usage-source",
        type=click.Choice(["metrics-api", "kubelet", "prometheus", "none"]),
        default="metrics-api",
        help="Where usage comes from.",
    ),
    _option("--skip-source", "skipped_sources", multiple=True, help="Do not read this kind of object; repeatable."),
    _duration("--watch-timeout", default="60s", help="About how soon a silent watch is noticed."),
    _option("--kubelet.ca-file", "kubelet_ca_file", type=PATH, help="The kubelets' CA; by default the cluster's."),
    _option("--kubelet.insecure-skip-tls-verify", "kubelet_insecure", is_flag=True, help="For self-signed kubelets."),
    _option(
        "--kubelet.concurrency", "kubelet_concurrency", type=click.IntRange(1), default=32, help="Nodes read at once."
    ),
    _duration("--kubelet.timeout", "kubelet_timeout", default="5s", help="The deadline for each node."),
    _option(
        "--kubelet.address-type",
        "kubelet_address_types",
        type=click.Choice(KubeletSettings().address_types),
        multiple=True,
        help="The node address to use; repeatable, in order of preference.",
    ),
    endpoint_options(
        "prometheus",
        "--prometheus.url",
        "Fill history from this Prometheus: a URL, service:NAMESPACE/NAME:PORT[/PREFIX], auto or none. "
        "The default is auto for serve inside its cluster, and for report, explain, edit and check on a live cluster "
        "with no other history.",
        clouds=True,
    ),
    click.option("--prometheus.selector", "prometheus_selector", default="", help='Matchers, as in cluster="prod".'),
    _option("--no-cache", is_flag=True, help="Read all history anew, and keep none in $XDG_CACHE_HOME/fitgauge."),
    _option("--config", type=PATH, help="The YAML config file."),
    _option("--descheduler-policy", type=PATH, help="Take node thresholds from this policy, or its ConfigMap."),
    _duration("--interval", default="30s", help="The time from one tick to the next."),
    _option("--state-dir", type=PATH, help="The folder that keeps history and changes across restarts."),
    _option("--detail", type=click.Choice(["workload", "pod"]), default="workload", help="pod adds a series a pod."),
    _option("--compat.softtainter", "softtainter", is_flag=True, help="Add the descheduler_softtainter_* gauges."),
    _names("--metric-allowlist", "allowlist", help="Export only these: names or regular expressions, with commas."),
    _names("--metric-denylist", "denylist", help="Do not export these."),
    _option("--log.level", "log_level", type=click.Choice(list(LEVELS)), default="info", help="The least to log."),
    _option("--log.format", "log_format", type=click.Choice(["logfmt", "json"]), default="logfmt", help="Log format."),
    click.version_option(__version__, message="fitgauge %(version)s"),
)

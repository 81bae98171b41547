"""What `edit`, `check` and `compare` share: the path, its clusters, the flags for one Helm release, and rendering."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from fitgauge.cli.fetching import get_report
from fitgauge.cli.fleet import Cluster, fleet_option, read_fleet, reports_of
from fitgauge.cli.live_applications import live_of
from fitgauge.cli.options import Options
from fitgauge.cli.parameters import PATH, option_group
from fitgauge.errors import ConfigError, FitgaugeError, InputError
from fitgauge.gitops.checkout import Checkout, checkout_above, followed, real
from fitgauge.gitops.deployable import Rendered
from fitgauge.gitops.deployers.helm import Chart, Layer, Release, is_chart
from fitgauge.gitops.discovery import Deployed, find_deployed, render_release
from fitgauge.gitops.entries import target
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.walk import Walk
from fitgauge.manifests.containers import Declared
from fitgauge.model.runtime import Runtime
from fitgauge.model.wording import some
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.report.model import Filters, Report
from fitgauge.report.units import printable
from fitgauge.sources.cluster.decode.pod_wire import PodSpec
from fitgauge.sources.cluster.decode.processes import take_processes
from fitgauge.yamltext import at

_ONE_RELEASE = "--chart, --release and --release-namespace"


@dataclass(frozen=True)
class GitFlags:
    chart: str | None
    chart_version: str | None
    release: str | None
    release_namespace: str | None
    values: tuple[Path, ...]
    excluded: tuple[str, ...]
    allowed_hosts: tuple[str, ...]
    entries: tuple[str, ...]
    destinations: tuple[str, ...]
    fleet: Path | None


@dataclass(frozen=True)
class GitFiles(GitFlags):
    path: Path

    def __post_init__(self) -> None:
        if self.chart and not (self.release and self.release_namespace):
            raise ConfigError("--chart needs --release and --release-namespace")
        if not self.chart and (self.release or self.release_namespace or self.values or self.chart_version):
            raise ConfigError("--release, --release-namespace, --chart-version and --values go with --chart")
        if self.fleet and (self.entries or self.destinations):
            raise ConfigError("with --fleet, each cluster has its entry and its destination in that file")
        if self.chart and (self.fleet or self.entries or self.destinations):
            raise ConfigError("--chart is for one release, so it takes no --entry, --destination or --fleet")
        if self.chart and self.path.is_dir():
            raise ConfigError(f"with --chart, the path is one values file, and {self.path} is a folder")

    def open(
        self, options: Options, exporter: EndpointSettings | None, *, to_edit: bool
    ) -> tuple[Tree, Deployed, list[Cluster]]:
        """What is edited has been merged, so its pulls are as the team wrote them, and its fleet file is theirs."""
        checkout = self._checkout(to_edit)
        tree, clusters = Tree(checkout), [Cluster("", self.entries, "", options, exporter)]
        if self.fleet:
            if not to_edit:
                _refuse_a_strangers(checkout, self.fleet)
            clusters = read_fleet(self.fleet, options, exporter, needs_entries=True)
        operators = [each for cluster in clusters for each in cluster.options.settings.operators]
        if self.chart:
            deployed = render_release(tree, self._release(tree), operators)
            if to_edit and checkout.has_git:
                _note_other_readers(tree, str(self.release), str(self.release_namespace))
        else:
            targets = [
                target(checkout, each.name, each.entries, filter(None, (each.destination, *self.destinations)))
                for each in clusters
            ]
            if is_chart(checkout.scope) and not clusters[0].entries:
                raise InputError(f"{self.path} is a chart; give a values file, with {_ONE_RELEASE}")
            checkout.live = live = live_of(clusters)
            deployed = find_deployed(tree, operators, targets)
            while live.needs_another_walk():
                tree = Tree(self._checkout(to_edit))
                tree.checkout.live = live
                deployed = find_deployed(tree, operators, targets)
        if not any(each.declared for each in deployed.rendered) and not any(
            each.is_deployed for each in deployed.problems
        ):
            if clusters[0].entries:
                raise InputError(
                    f"no workload is deployed from {some(entry for each in clusters for entry in each.entries)}"
                )
            hint = "" if self.chart else f". For a Helm values file, add {_ONE_RELEASE}"
            raise InputError(f"{self.path}: no workload is deployed from here{hint}")
        return (
            tree,
            deployed._replace(rendered=[each._replace(runtimes=_runtimes(each)) for each in deployed.rendered]),
            clusters,
        )

    def _checkout(self, to_edit: bool) -> Checkout:
        return Checkout(
            self.path, excluded=self.excluded, named=self.values, tls_only=not to_edit, allowed_hosts=self.allowed_hosts
        )

    def _release(self, tree: Tree) -> Release:
        for file in (*self.values, self.path):
            tree.read(file)  # so that a missing one is named at once
        earlier = [Layer(InFile(file), forbidden="it was given with --values") for file in self.values]
        file = tree.checkout.scope
        layers = (*earlier, Layer(InFile(file)))
        return Release(file, self._chart(tree.checkout), str(self.release), str(self.release_namespace), layers)

    def _chart(self, checkout: Checkout) -> Chart:
        name = str(self.chart)
        if "://" in name or ("/" in name and not name.startswith((".", "/")) and not os.path.lexists(name)):
            return Chart(checkout, name, version=self.chart_version or "")
        path = followed(Path(name))
        return Chart(checkout, path, within=checkout_above(path) or path.parent)


def _refuse_a_strangers(checkout: Checkout, fleet: Path) -> None:
    """By any name that it has, since a link in the checkout could lead to another file of the runner's."""
    names = [real(each) for each in Path(os.path.abspath(fleet)).parents] + [real(fleet)]
    if any(each.is_relative_to(checkout.root) for each in names):
        raise ConfigError(
            f"{fleet} lies in the checkout, where a pull request could make it name any credentials or program; "
            "take the fleet file from your own branch, in another folder"
        )


def _note_other_readers(tree: Tree, release: str, namespace: str) -> None:
    """The release on the command line is one more reader of its values, unless it is the Application that has them."""
    Walk(tree)
    file, graph = tree.checkout.scope, tree.checkout.graph
    route = [each.effect for each in graph.only_route(file)]
    ends_up_in = next((each.namespace for each in reversed(route) if each.namespace), namespace)
    has_other_name = any(each.renames or release not in (each.releases or [release]) for each in route[:1])
    if ends_up_in != namespace or has_other_name:
        graph.add(file, Reader(file.parent, "the release on the command line"))


def reports_for(clusters: list[Cluster], filters: Filters) -> tuple[dict[str, Report], list[str]]:
    """With the names of those in a fleet that could not be reached. Why is for standard error alone."""
    if not clusters[0].name:
        return {"": get_report(clusters[0].options, clusters[0].exporter, filters, as_records=True)}, []
    found = reports_of(clusters, filters, as_records=True)
    reports = {name: each for name, each in found.items() if isinstance(each, Report)}
    failures = [printable(str(each)) for name, each in found.items() if name not in reports]
    if not reports:
        raise FitgaugeError("\n".join(failures))
    for failure in failures:
        click.echo(f"fitgauge: {failure}", err=True)
    return reports, [name for name in found if name not in reports]


def _runtimes(source: Rendered) -> dict[Declared, Runtime]:
    """Read as a pod's are, so that the two can be compared."""
    runtimes = {}
    for declared in source.declared:
        container = at(source.objects[declared.position], declared.path[:-1])
        if not declared.annotated and at(container, ("name",)) == declared.container:
            with contextlib.suppress(ValueError, TypeError, msgspec.DecodeError):  # no container that a cluster takes
                spec = msgspec.json.decode(json.dumps({"containers": [container]}, default=str), type=PodSpec)
                if runtime := take_processes(spec)[0].runtime:
                    runtimes[declared] = runtime
    return runtimes


_WHICH_CLUSTER = (
    click.option(
        "--entry",
        "entries",
        multiple=True,
        metavar="PATH",
        help="What this cluster's Flux or Argo CD is pointed at, relative to PATH; repeatable.",
    ),
    click.option(
        "--destination",
        "destinations",
        multiple=True,
        metavar="NAME",
        help="This cluster's name or server in Argo CD, if the entry deploys to several; repeatable.",
    ),
)
_HOW_TO_RENDER = (
    click.option("--chart", help="PATH is a values file for this chart: a folder, an archive, repo/name or oci://."),
    click.option("--chart-version", help="The version of a chart that helm fetches."),
    click.option("--release", help="The Helm release's name."),
    click.option("--release-namespace", help="The Helm release's namespace."),
    click.option(
        "--values", type=PATH, multiple=True, help="A values file that is read first, and not changed; repeatable."
    ),
    click.option(
        "--exclude",
        "excluded",
        multiple=True,
        metavar="GLOB",
        help="Pass over these files under PATH, where * crosses folders; repeatable. What they read stays shared.",
    ),
    click.option(
        "--allow-host", "allowed_hosts", multiple=True, metavar="HOST", help="Pull from it without TLS too; repeatable."
    ),
)
git_options = option_group(
    "git", GitFiles, click.argument("path", type=PATH), *_WHICH_CLUSTER, fleet_option, *_HOW_TO_RENDER
)
# For a command about one cluster. It takes --fleet only to say what to give instead.
git_flags = option_group(
    "flags", GitFlags, *_WHICH_CLUSTER, click.option("--fleet", type=PATH, hidden=True), *_HOW_TO_RENDER
)

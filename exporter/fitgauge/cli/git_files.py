"""What `edit` and `check` share: the path, the flags for one Helm release, and rendering what they name."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from fitgauge.cli.parameters import PATH, option_group
from fitgauge.gitops.containers import at
from fitgauge.gitops.deployable import Declared, Deployable
from fitgauge.gitops.discovery import find_deployables
from fitgauge.gitops.helm import Chart, Release
from fitgauge.gitops.layers import MappingLayer
from fitgauge.gitops.rendering import Problem, Rendered, render_all
from fitgauge.gitops.tree import Tree
from fitgauge.model.errors import ConfigError, InputError
from fitgauge.model.runtime import Runtime
from fitgauge.model.settings import Settings
from fitgauge.sources.cluster.decode.pod_wire import PodSpec
from fitgauge.sources.cluster.decode.processes import take_processes


@dataclass(frozen=True)
class GitFiles:
    path: Path
    chart: str | None
    chart_version: str | None
    release: str | None
    release_namespace: str | None
    values: tuple[Path, ...]

    def __post_init__(self) -> None:
        if self.chart and not (self.release and self.release_namespace):
            raise ConfigError("--chart needs --release and --release-namespace")
        if not self.chart and (self.release or self.release_namespace or self.values or self.chart_version):
            raise ConfigError("--release, --release-namespace, --chart-version and --values go with --chart")
        if self.chart and self.path.is_dir():
            raise ConfigError(f"with --chart, the path is one values file, and {self.path} is a folder")

    def render(self, settings: Settings) -> tuple[Tree, list[Rendered], list[Problem]]:
        tree = Tree(self.path)
        problems: list[Problem] = []
        if self.chart:
            deployables = [self._release(tree)]
        else:
            deployables, problems = find_deployables(tree)
        sources, failures = render_all(tree, deployables, settings.operators)
        problems += failures
        if not any(source.declared for source in sources):
            if problems:
                raise InputError("\n".join(f"{tree.shown(each.file)}: {each.reason}" for each in problems))
            hint = "" if self.chart else ". For a Helm values file, add --chart, --release and --release-namespace"
            raise InputError(f"{self.path}: no workload is deployed from here{hint}")
        return tree, [each._replace(runtimes=_runtimes(each)) for each in sources], problems

    def _release(self, tree: Tree) -> Deployable:
        for file in (*self.values, self.path):
            tree.read(file)  # so that a missing one is named at once
        earlier = [MappingLayer(file, obstacle="it was given with --values") for file in self.values]
        chart = Chart(str(self.chart), version=self.chart_version or "")
        return Release(
            self.path, chart, str(self.release), str(self.release_namespace), (*earlier, MappingLayer(self.path))
        )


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


git_options = option_group(
    "git",
    GitFiles,
    click.argument("path", type=PATH),
    click.option("--chart", help="PATH is a values file for this chart: a folder, an archive, repo/name or oci://."),
    click.option("--chart-version", help="The version of a chart that helm fetches."),
    click.option("--release", help="The Helm release's name."),
    click.option("--release-namespace", help="The Helm release's namespace."),
    click.option(
        "--values", type=PATH, multiple=True, help="A values file that is read first, and not changed; repeatable."
    ),
)

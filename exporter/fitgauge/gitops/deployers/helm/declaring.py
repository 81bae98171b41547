"""Charts that declare Applications or Flux objects. What a release of one renders is a source in its turn."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Deploys, Found, Reads, Unread, Workloads
from fitgauge.gitops.deployers.helm.chart import Chart
from fitgauge.gitops.deployers.helm.in_checkout import chart_reads, templates_of
from fitgauge.gitops.deployers.helm.layers import Layer
from fitgauge.gitops.deployers.helm.release import Release
from fitgauge.gitops.deployers.helm.templated import Templated
from fitgauge.gitops.deployers.helm.values_files import YAML, values_files
from fitgauge.gitops.graph import Reach
from fitgauge.gitops.listing import File
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.reach import reach_of_text
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller, Route, Source, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_and_name
from fitgauge.model.wording import some
from fitgauge.yamltext import merged

_KIND = re.compile(r"""(?m)^ *kind: *["']?(\w+)""")
_KEY = re.compile(r"[.\"](\w*(?:[Vv]alues|[Rr]esources)\w*)")


class DeclaringCharts:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._tree, self._checkout = repository, repository.tree, repository.tree.checkout
        self._charts: dict[Path, File] = {}  # each one's Chart.yaml, by its folder
        self._by_template: dict[Path, Path] = {}
        for file in repository.listing.files:
            if file.written.name == "Chart.yaml" and not file.is_charts_own:
                templates = templates_of(repository, file.written.parent)
                if any(map(self._declares, templates)):
                    self._charts[file.written.parent] = file
                    self._by_template |= dict.fromkeys(templates, file.written.parent)

    def has(self, entry: Path) -> bool:
        """It is one of them, or a values file of one."""
        return self._chart_of(entry) is not None

    def declared_by(self, by: SourceObject, found: Workloads, reads: Sequence[Path]) -> Iterator[Found]:
        """A chart that must be pulled, as argocd-apps, is taken for one if its values name a repository."""
        folder = next(filter(None, map(self._by_template.get, reads)), None)
        source, name = by.source, kind_and_name(by.read(self._tree))
        if folder is None:
            may_pull = source.route.clusters or source.file in self._repository.listing.given
            # An Application has one of its own.
            inline = repr(by.read(self._tree)).count("repoURL") > name.startswith("Application ")
            if not may_pull or not (inline or any("repoURL" in self._checkout.gist(each) for each in reads)):
                return
        try:
            release = found.make()
        except CannotEditError:  # reported where it is deployed
            yield Unread("", self.reach_of(reads) if folder else ())
            return
        with suppress(CannotEditError):
            if isinstance(release, Release) and (folder or "repoURL" in repr(release.given(self._tree))):
                controller = Controller(
                    name,
                    by,
                    folder or source.file / name,
                    release.namespace,
                    destination=found.destination,
                    rollout_blockers=lambda: release.rollout_blockers,
                )
                yield Deploys(self._source(source.file, controller, release, folder, reads))

    def roots(
        self, releases: Sequence[Sequence[Path]], entries: Sequence[tuple[Path, str]]
    ) -> tuple[list[tuple[Source, list[Found]]], list[tuple[File, Unread]]]:
        """A values file that nothing in Git gives to its chart is a cluster's whose root is installed by hand."""
        roots, unread = [], []
        read = {file for each in releases for file in each}
        used_with: dict[Path, set[Path]] = defaultdict(set)
        for reads in releases:
            for folder in {self._by_template[each] for each in reads if each in self._by_template}:
                used_with[folder].update(each for each in reads if each not in self._by_template)
        in_use = set(used_with)
        chart_of = {entry: self._chart_of(entry) for entry, _ in entries}
        named = set(filter(None, chart_of.values()))
        for folder, chart in self._charts.items():
            own = [each for each in self._repository.listing.under[folder] if not each.is_charts_own]
            others = [each.path for each in own if each != chart]
            if folder not in in_use | named:
                reach = self.reach_of([*templates_of(self._repository, folder), *others])
                # Such a chart is what installs an entry's chart, and can't be told to by anything in Git.
                reach = [each for each in reach if not any(each == it or each in it.parents[:1] for it in named)]
                unread.append((chart, Unread(self._how_to_follow(folder), reach)))
                continue
            given = [entry for entry, _ in entries if chart_of[entry] == folder]
            in_use_here = [each for each in (*given, *sorted(used_with[folder])) if each != folder]
            files = dict.fromkeys((*given, *values_files(self._repository, folder, in_use_here)))
            for file in files:
                if file not in read and not (file == folder and folder in in_use):
                    roots.append(self._root(folder, file, frozenset(name for entry, name in entries if entry == file)))
        return roots, unread

    def reach_of(self, files: Sequence[Path]) -> Reach:
        """Of one that can't be rendered. A template may make a path of a mere name in the values."""
        is_local = any(each in self._by_template for each in files)
        return [
            path
            for file in files
            for path in reach_of_text(self._checkout, file, any_word=is_local and file not in self._by_template)
        ]

    def inputs_of(self, source: Source) -> list[Path]:
        """Whatever else may reach one of these files of a release may declare the same Applications."""
        files = source.parts(self._tree).files
        charts = {self._by_template[each] / "Chart.yaml" for each in files if each in self._by_template}
        values = [each for each in files if each not in self._by_template and "crds" not in each.parts]
        return [*charts, *values] if charts else []

    def reach_through(self, file: Path) -> Reach:
        """Of a release that is not followed, if this is a template of its chart."""
        folder = self._by_template.get(file)
        return [folder] if folder else []

    def _how_to_follow(self, folder: Path) -> str:
        choices = some(map(self._checkout.from_path, values_files(self._repository, folder)), " or ")
        defaults = f"--entry {self._checkout.from_path(folder)}"
        advice = f"--entry {choices}, or {defaults} for its defaults alone" if choices else defaults
        return f"the chart declares Applications, and nothing here deploys it; give {advice}"

    def _root(self, folder: Path, file: Path, clusters: frozenset[str]) -> tuple[Source, list[Found]]:
        files = [] if file in (folder, folder / "values.yaml") else [file]
        reads = [*map(Reads, files), *chart_reads(self._repository, folder)]
        file = folder / "values.yaml" if file == folder else file
        layers = [Layer(InFile(each)) for each in files]
        release = Release(
            file, Chart(self._checkout, folder), re.sub(r"[^a-z0-9]+", "-", folder.name.lower()), "default", layers
        )
        source = self._source(file, None, release, folder, [each.file for each in reads])
        source.route = Route(file, clusters=clusters)
        return source, [*reads, Workloads(lambda: release)]

    def _source(
        self, file: Path, controller: Controller | None, release: Release, folder: Path | None, reads: Sequence[Path]
    ) -> Templated:
        layers = list(release.layers)
        if folder and (folder / "values.yaml").is_file():
            self._checkout.graph.editable_charts.add(folder)
            layers.insert(0, Layer(InFile(folder / "values.yaml")))

        def expand(tree: Tree, held: list[Any]) -> list[Object]:
            objects = release.render_with(tree, reduce(merged, held, {}))
            return [each for each in objects if each["kind"] != "Secret"]  # which is often random

        return Templated(
            file,
            controller,
            maker=f"the chart of {controller.name}" if controller else "the chart",
            inputs=layers,
            files=list(reads),
            expand=expand,
            names=lambda: sorted(set(_KEY.findall(release.chart.contents.templates)) - {"Values"}),
            are_merged=True,
        )

    def _chart_of(self, entry: Path) -> Path | None:
        if entry in self._charts:
            return entry
        if entry.suffix not in YAML or entry in self._by_template:
            return None
        around = [each for each in entry.parents if each in self._charts]
        found = around[:1] or [each for each in self._charts if entry in values_files(self._repository, each)]
        return found[0] if len(found) == 1 else None

    def _declares(self, template: Path) -> bool:
        """Argo CD's and Flux's own charts name these kinds too, in their CRDs."""
        text, kinds = self._checkout.gist(template), {kind for _, kind in self._repository.kinds}
        is_candidate = self._repository.mentions_deployers(text) and "CustomResourceDefinition" not in text
        return is_candidate and not kinds.isdisjoint(_KIND.findall(text))

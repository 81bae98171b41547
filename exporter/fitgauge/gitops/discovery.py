"""Renders what the entries deploy, or else all under the path, and names each file there that was not read."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import naming_os_errors
from fitgauge.gitops.deployable import Deployable, Placing, Problem, Rendered
from fitgauge.gitops.deployer import NOT_FOLLOWED, Reads, Unread, Workloads
from fitgauge.gitops.deployers import DEPLOYERS
from fitgauge.gitops.deployers.helm import Release
from fitgauge.gitops.destinations import Destinations
from fitgauge.gitops.entries import EntryPoint, Target
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.selection import Selection
from fitgauge.gitops.source import Source, SourceObject, TemplateError
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.walk import Walk
from fitgauge.gitops.witnesses import Ours, Witness
from fitgauge.manifests.containers import declared_in, with_inherited
from fitgauge.manifests.objects import identity_of, kind_and_name, kind_of
from fitgauge.model.progress import with_progress
from fitgauge.model.settings.operators import Operator

_ALONE = Placing()


class Deployed(NamedTuple):
    rendered: list[Rendered]
    problems: list[Problem]
    witnesses: Sequence[Witness] = ()  # all else in the checkout, which no edit may change
    measured: frozenset[Hashable] = frozenset()  # the ends of the graph's routes that are among those rendered


def find_deployed(tree: Tree, operators: Sequence[Operator], targets: Sequence[Target] = (Target(),)) -> Deployed:
    return _Discovery(tree, operators, targets).deployed()


def render_release(
    tree: Tree, release: Deployable, operators: Sequence[Operator], placing: Placing = _ALONE
) -> Deployed:
    try:
        objects = release.render(tree)
    except CannotEditError as error:
        return Deployed([], [Problem.of(tree, release.file, error)])
    problems = []
    declared = [each for each in objects if any(kind_of(each) in it.kinds for it in DEPLOYERS)]
    if declared and not placing.holds_values:
        reach = [path for each in declared for path in reach_of_object(tree.checkout.root, each)]
        tree.checkout.graph.add_unread(reach, Reader(release.file, "the chart of a release"))
        problems.append(Problem(release.file, f"its chart declares {kind_and_name(declared[0])}, and {NOT_FOLLOWED}"))
    return Deployed([Rendered(release, objects, declared_in(objects, operators), placing=placing)], problems)


class _Discovery:
    def __init__(self, tree: Tree, operators: Sequence[Operator], targets: Sequence[Target]) -> None:
        self._tree, self._checkout, self._operators = tree, tree.checkout, operators
        self._walk = Walk(tree, targets)
        self._selection = Selection(self._walk)
        self._destinations = Destinations(self._walk, self._selection.sources, targets)
        self._rendered: list[Rendered] = []
        self._problems = list(self._walk.repository.listing.problems)
        self._read: set[Path] = set()
        self._ours = Ours()

    def deployed(self) -> Deployed:
        readable = list(filter(self._render_source, with_progress(self._selection.sources, "building")))
        if not self._walk.entries:
            self._render_standalone()
        for source in with_progress(readable, "rendering releases"):
            self._render_objects(source)
        self._render_files()
        self._problems += self._selection.read_from_outside(self._read)
        for name in sorted(self._destinations.in_doubt):
            reason = f"what goes to {name} counts as another cluster's; if it is this one, add it as a destination"
            self._problems.append(Problem(self._checkout.scope, reason, is_deployed=False))
        self._problems += self._selection.other_routes_to_entries()
        others = [each for each in self._walk.repository.reached if not self._selection.is_stood_for(each)]
        return Deployed(
            _with_inherited(self._rendered),
            list(dict.fromkeys(self._problems)),
            self._ours.witnesses(others),
            self._ours.ends() if self._walk.entries else frozenset(),
        )

    def _render_source(self, source: Source) -> bool:
        """Whether its objects could be read."""
        tree, placing = self._tree, self._placing(source, source.route.destination)
        try:
            objects = source.objects(tree)
        except CannotEditError as error:
            is_deployed = source.controller is not None or not isinstance(error, TemplateError)
            if placing.clusters and not source.is_templated:  # the release of a chart says so itself
                self._problems.append(Problem.of(tree, source.file, error)._replace(is_deployed=is_deployed))
            self._read.update(source.parts(tree).files if is_deployed else ())
            return source.is_templated
        self._read.update(source.parts(tree).files if objects else ())
        if objects and placing.clusters and self._walk.stands_for_itself(source):
            self._ours.sources[source] = None
            if not source.is_templated:  # its workloads are its release's
                declared = declared_in(objects, self._operators)
                self._rendered.append(Rendered(source, objects, declared, placing=placing._replace(holds_values=True)))
                self._problems += _with_variable_names(tree, source)
        return True

    def _render_standalone(self) -> None:
        repository = self._walk.repository
        deployed = {each.file for each in self._selection.sources if not each.controller}
        for file, source in repository.sources.items():
            if file in repository.listing.given and file not in deployed and self._checkout.graph.stands_alone(file):
                with suppress(CannotEditError):  # then it is a mere base
                    objects = source.objects(self._tree)
                    declared = [each for each in declared_in(objects, self._operators) if each.owner.namespace]
                    placing = Placing(entry=EntryPoint(file), holds_values=True)
                    self._rendered.append(Rendered(source, objects, declared, only_running=True, placing=placing))

    def _render_objects(self, source: Source) -> None:
        """The releases that its objects stand for."""
        all_said = self._walk.said_of(source)
        declaring = {each.by: each.child for each in all_said if each.child and each.child.is_templated}
        for by, name, found, reads in all_said:
            name = name and f"{name}: "
            self._ours.objects.update([by] if by else [])
            if isinstance(found, Unread) and found.reason:
                self._ours.note(by or source, is_whole=found.is_empty)
                self._problems.append(Problem(source.file, name + found.reason, found.is_deployed, found.detail))
            elif isinstance(found, Workloads):
                placing = self._placing(source, found.destination or source.route.destination, reads)
                declared = declaring.get(by) if by else source
                placing = placing._replace(depth=placing.depth + 1, holds_values=_is_readable(self._tree, declared))
                self._render_release(by or source, source.file, name, found, placing)

    def _render_files(self) -> None:
        """What deploys from a file that is no manifest, as a helmfile does."""
        selected, reads = self._selection.files(), defaultdict(list)
        for file, found in self._walk.in_files:
            if file not in selected:
                continue
            if isinstance(found, Reads):
                reads[file].append(found.file)
            elif isinstance(found, Unread) and found.reason:
                self._ours.note(file.path, is_whole=False)
                self._problems.append(Problem(file.path, found.reason, found.is_deployed, found.detail))
            elif isinstance(found, Workloads):
                clusters = self._destinations.clusters(selected[file], found.destination)
                files = frozenset((file.path, *reads.pop(file, ())))
                placing = Placing(clusters, EntryPoint(file.written, found.destination), 1, files)
                self._render_release(file.path, file.path, "", found, placing)

    def _render_release(self, end: Hashable, file: Path, name: str, found: Workloads, placing: Placing) -> None:
        rendered: list[Rendered] = []
        if placing.clusters:
            try:
                with naming_os_errors():
                    release = found.make()
                rendered, problems, *_ = render_release(self._tree, release, self._operators, placing)
                if isinstance(end, SourceObject) and end.source.is_templated:  # its file has many
                    problems = [each._replace(reason=name + each.reason) for each in problems]
                if rendered and isinstance(release, Release):
                    self._ours.holders.update(
                        each.location for each in release.layers if isinstance(each.location, SourceObject)
                    )
            except CannotEditError as error:
                problems = [Problem(file, f"{name}{error}", detail=error.detail)]
            self._rendered += rendered
            self._problems += problems
        self._ours.note(end, is_whole=bool(rendered))

    def _placing(self, source: Source, destination: str, reads: Sequence[Path] = ()) -> Placing:
        lineage = source.lineage
        return Placing(
            self._destinations.clusters(source.route.clusters, destination),
            EntryPoint(self._walk.root_of(source), destination),
            depth=len(lineage),
            files=frozenset((*reads, *(file for each in lineage for file in each.parts(self._tree).files))),
            is_indirect=any(each.is_templated or each.variables for each in lineage),
        )


def _is_readable(tree: Tree, source: Source | None) -> bool:
    with suppress(CannotEditError):
        return source is not None and source.objects(tree) is not None
    return False


def _with_inherited(rendered: list[Rendered]) -> list[Rendered]:
    """An operator's resource may take its amounts from another of the same cluster."""
    by_cluster = defaultdict(list)
    for number, each in enumerate(rendered):
        by_cluster[each.placing.clusters].append(number)
    for numbers in by_cluster.values():
        for number, declared in zip(
            numbers, with_inherited([rendered[each].declared for each in numbers]), strict=True
        ):
            rendered[number] = rendered[number]._replace(declared=declared)
    return rendered


def _with_variable_names(tree: Tree, source: Source) -> Iterator[Problem]:
    for each in source.objects(tree) if source.controller else ():
        if (variable := re.search(r"\$\{\w*", " ".join(identity_of(each)))) and declared_in([each]):
            yield Problem(
                source.file, f"{kind_and_name(each)}: {variable[0]}}}, in its name or namespace, has no value in Git"
            )

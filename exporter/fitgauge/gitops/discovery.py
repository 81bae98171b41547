"""Renders what the entries deploy, or else all under the path, and names each file there that was not read."""

import os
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
from fitgauge.gitops.following import Said
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.source import Source, SourceObject, TemplateError
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.walk import Walk
from fitgauge.gitops.witnesses import Witness, witnesses_of
from fitgauge.manifests.containers import declared_in, with_inherited
from fitgauge.manifests.objects import identity_of, kind_and_name, kind_of
from fitgauge.model.settings.operators import Operator

_ALONE = Placing()
_SIZES = re.compile(r"\b(requests|limits)\b")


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
        self._sources = self._walk.deployed()
        self._destinations = Destinations(self._walk, self._sources, targets)
        self._rendered: list[Rendered] = []
        self._problems = list(self._walk.repository.listing.problems)
        self._read: set[Path] = set()
        self._ours: dict[Source, None] = {}  # those that were rendered
        self._released: dict[Hashable, bool] = {}  # by object or file: whether all of its releases were

    def deployed(self) -> Deployed:
        said = [(source, each) for source in self._sources for each in self._render_source(source)]
        self._read.update(
            each.found.file for _, each in said if isinstance(each.found, Reads) and self._walk.has_entries
        )
        if not self._walk.has_entries:
            self._render_standalone()
        declaring = {each.by or source for source, each in said if each.child and each.child.is_templated}
        for source, each in said:
            self._take(source, each, holds_values=(each.by or source) in declaring or each.by is None)
        self._take_files()
        if not self._walk.has_entries:
            self._problems += self._read_from_outside()
        for name in sorted(self._destinations.in_doubt):
            reason = (
                f"what goes to {name} is taken for another cluster's; if it is this one, give it as a destination too"
            )
            self._problems.append(Problem(self._checkout.scope, reason, is_deployed=False))
        measured = {*self._ours, *(end for end, is_whole in self._released.items() if is_whole)}
        measured |= {each.file for each in self._ours if not each.route.parent}
        carriers = {each for each in measured if isinstance(each, SourceObject)}
        for source in (*self._ours, *(each.source for each in carriers)):
            carriers |= {each.controller.by for each in source.lineage if each.controller and each.controller.by}
        releases = (each.deployable for each in self._rendered if isinstance(each.deployable, Release))
        carriers |= {
            layer.location for each in releases for layer in each.layers if isinstance(layer.location, SourceObject)
        }
        held = {each.by for _, each in said if each.by and not self._released.get(each.by, each.by in carriers)}
        others = [
            each
            for each in self._walk.reached
            if self._walk.stands_for_itself(each) and not self._is_whole_of_a_part(each)
        ]
        witnesses = witnesses_of(self._tree, {*others, *self._ours}, self._ours, carriers - held, held)
        joint = frozenset(measured if self._walk.has_entries else ())
        return Deployed(_with_inherited(self._rendered), list(dict.fromkeys(self._problems)), witnesses, joint)

    def _is_whole_of_a_part(self, source: Source) -> bool:
        """The path is a part of this overlay, and stands for it."""
        is_one = not self._walk.has_entries and source not in self._ours
        parts = self._checkout.once(
            ("parts", self), lambda: {each.file for each in set(self._ours) - set(self._walk.reached)}
        )
        return is_one and bool(parts) and not parts.isdisjoint(source.parts(self._tree).files)

    def _placing(self, source: Source, destination: str, files: Sequence[Path], *, holds_values: bool) -> Placing:
        lineage = source.lineage
        return Placing(
            self._destinations.clusters(source.route.clusters, destination),
            EntryPoint(self._walk.root_of(source), destination),
            depth=len(lineage) + (not holds_values),
            files=frozenset((*files, *(file for each in lineage for file in each.parts(self._tree).files))),
            is_indirect=any(each.is_templated or each.variables for each in lineage),
            holds_values=holds_values,
        )

    def _render_source(self, source: Source) -> list[Said]:
        tree = self._tree
        try:
            objects = source.objects(tree)
        except CannotEditError as error:
            is_deployed = source.controller is not None or not isinstance(error, TemplateError)
            if not source.is_templated and self._destinations.clusters(source.route.clusters, source.route.destination):
                self._problems.append(Problem.of(tree, source.file, error)._replace(is_deployed=is_deployed))
            self._read.update(source.parts(tree).files if is_deployed else ())
            return self._walk.said_of(source) if source.is_templated else []
        if objects:
            self._read.update(source.parts(tree).files)
        placing = self._placing(source, source.route.destination, (), holds_values=True)
        if objects and placing.clusters and self._walk.stands_for_itself(source):
            self._ours[source] = None
            if not source.is_templated:  # its workloads are its release's
                self._rendered.append(Rendered(source, objects, declared_in(objects, self._operators), placing=placing))
                self._problems += _with_variable_names(tree, source)
        return self._walk.said_of(source)

    def _render_standalone(self) -> None:
        repository, deployed = self._walk.repository, {each.file for each in self._sources if not each.controller}
        for file, source in repository.sources.items():
            if file in repository.listing.given and file not in deployed and self._checkout.graph.stands_alone(file):
                with suppress(CannotEditError):  # then it is a mere base
                    objects = source.objects(self._tree)
                    declared = [each for each in declared_in(objects, self._operators) if each.owner.namespace]
                    placing = Placing(entry=EntryPoint(file), holds_values=True)
                    self._rendered.append(Rendered(source, objects, declared, only_running=True, placing=placing))

    def _take(self, source: Source, said: Said, *, holds_values: bool) -> None:
        name, end = said.name and f"{said.name}: ", said.by or source
        if isinstance(said.found, Unread) and said.found.reason:
            self._released[end] = self._released.get(end, True) and said.found.is_empty
            self._problems.append(
                Problem(source.file, name + said.found.reason, said.found.is_deployed, said.found.detail)
            )
        elif isinstance(said.found, Workloads):
            destination = said.found.destination or source.route.destination
            placing = self._placing(source, destination, said.reads, holds_values=holds_values)
            self._release(end, source.file, name, said.found, placing._replace(depth=len(source.lineage) + 1))

    def _take_files(self) -> None:
        """What deploys from a file that is no manifest, as a helmfile does."""
        reads = defaultdict(list)
        for file, found in self._walk.in_files:
            clusters = self._walk.clusters_at(file.written)
            if self._walk.has_entries:
                is_asked_for = (clusters or file.path in self._read) and not self._checkout.is_excluded(file.path)
            if not (is_asked_for if self._walk.has_entries else file.is_given):
                continue
            if isinstance(found, Reads):
                reads[file].append(found.file)
            elif isinstance(found, Unread) and found.reason:
                self._released[file.path] = False
                self._problems.append(Problem(file.path, found.reason, found.is_deployed, found.detail))
            elif isinstance(found, Workloads):
                entry, files = EntryPoint(file.written, found.destination), frozenset((file.path, *reads.pop(file, ())))
                self._release(
                    file.path,
                    file.path,
                    "",
                    found,
                    Placing(self._destinations.clusters(clusters, found.destination), entry, 1, files),
                )

    def _release(self, end: Hashable, file: Path, name: str, found: Workloads, placing: Placing) -> None:
        rendered: list[Rendered] = []
        if placing.clusters:
            try:
                with naming_os_errors():
                    release = found.make()
                rendered, problems, *_ = render_release(self._tree, release, self._operators, placing)
                if isinstance(end, SourceObject) and end.source.is_templated:  # its file has many
                    problems = [each._replace(reason=name + each.reason) for each in problems]
            except CannotEditError as error:
                problems = [Problem(file, f"{name}{error}", detail=error.detail)]
            self._rendered += rendered
            self._problems += problems
        self._released[end] = self._released.get(end, True) and bool(rendered)

    def _read_from_outside(self) -> Iterator[Problem]:
        """Values, components and patches under the path, of which only something elsewhere makes a workload."""
        checkout, read = self._checkout, self._read
        for file in self._walk.repository.listing.given:
            above = [] if file in read else checkout.graph.above(file)
            if file in read or any(each.file in read for each in above) or not _SIZES.search(checkout.gist(file)):
                continue
            readers = [*above, *checkout.graph.unread_above(file)]
            outside = [each for each in readers if not each.file.is_relative_to(checkout.scope)]
            if reader := min(outside, key=lambda each: (each.file, each.name), default=None):
                both = checkout.shown(Path(os.path.commonpath([reader.file, checkout.scope])))
                yield Problem(file, f"{checkout.graph.name_of(reader)} reads it from outside the path; give {both}")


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

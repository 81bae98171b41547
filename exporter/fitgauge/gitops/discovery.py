"""Renders what is deployed from under the path, and names each file there that was not read."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import naming_os_errors
from fitgauge.gitops.deployable import Deployable, Problem, Rendered
from fitgauge.gitops.deployer import NOT_FOLLOWED, Found, Repository, Unread, Workloads
from fitgauge.gitops.deployers import DEPLOYERS
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.source import Source, TemplateError
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.walk import Walk
from fitgauge.manifests.containers import declared_in
from fitgauge.manifests.objects import identity_of, kind_and_name, kind_of
from fitgauge.model.settings.operators import Operator

_SIZES = re.compile(r"\b(requests|limits)\b")


def find_deployed(tree: Tree, operators: Sequence[Operator]) -> tuple[list[Rendered], list[Problem]]:
    walk = Walk(tree)
    repository = walk.repository
    rendered, problems = [], list(repository.listing.problems)
    standalone = [each for file, each in repository.sources.items() if tree.checkout.graph.stands_alone(file)]
    said: list[tuple[Path, str, Found]] = [(file, "", found) for file, found in walk.in_files]
    read: set[Path] = set()
    for source in walk.deployed():
        try:
            objects = source.objects(tree)
        except CannotEditError as error:
            is_deployed = source.controller is not None or not isinstance(error, TemplateError)
            problems.append(Problem.of(tree, source.file, error)._replace(is_deployed=is_deployed))
            read.update(source.parts(tree).files if is_deployed else ())
            continue
        if objects:
            repository.deployed.append(source)
            read.update(source.parts(tree).files)
            rendered.append(Rendered(source, objects, declared_in(objects, operators)))
            problems += _with_variable_names(tree, source)
            said += [(source.file, f"{name}: ", found) for name, found in walk.in_objects(source)]
    for source in standalone:
        if source.file in repository.listing.given and source not in repository.deployed:
            with suppress(CannotEditError):  # then it is a mere base
                objects = source.objects(tree)
                declared = [each for each in declared_in(objects, operators) if each.owner.namespace]
                rendered.append(Rendered(source, objects, declared, only_running=True))
    releases, unread = _releases(said)
    from_charts, failures = render_releases(tree, releases, operators)
    problems += [*unread, *failures, *_read_from_outside(repository, read)]
    return rendered + from_charts, list(dict.fromkeys(problems))


def render_releases(
    tree: Tree, releases: Sequence[Deployable], operators: Sequence[Operator]
) -> tuple[list[Rendered], list[Problem]]:
    rendered, problems = [], []
    for release in releases:
        try:
            objects = release.render(tree)
        except CannotEditError as error:
            problems.append(Problem.of(tree, release.file, error))
            continue
        rendered.append(Rendered(release, objects, declared_in(objects, operators)))
        if declared := [each for each in objects if any(kind_of(each) in it.kinds for it in DEPLOYERS)]:
            reach = [path for each in declared for path in reach_of_object(tree.checkout.root, each)]
            tree.checkout.graph.add_unread(reach, Reader(release.file, "the chart of a release"))
            reason = f"its chart declares {kind_and_name(declared[0])}, and {NOT_FOLLOWED}"
            problems.append(Problem(release.file, reason))
    return rendered, problems


def _releases(said: Sequence[tuple[Path, str, Found]]) -> tuple[list[Deployable], list[Problem]]:
    """`said` has a file, the words that name an object in it, and what a deployer found there."""
    releases, problems = [], []
    for file, name, found in said:
        if isinstance(found, Unread) and found.reason:
            problems.append(Problem(file, name + found.reason, found.is_deployed, found.detail))
        elif isinstance(found, Workloads):
            try:
                with naming_os_errors():
                    releases.append(found.make())
            except CannotEditError as error:
                problems.append(Problem(file, f"{name}{error}", detail=error.detail))
    return releases, problems


def _with_variable_names(tree: Tree, source: Source) -> Iterator[Problem]:
    for each in source.objects(tree) if source.controller else ():
        if "${" in " ".join(identity_of(each)) and declared_in([each]):
            yield Problem(source.file, f"{kind_and_name(each)}: its name or its namespace has a variable")


def _read_from_outside(repository: Repository, read: set[Path]) -> Iterator[Problem]:
    """Values, components and patches under the path, of which only something elsewhere makes a workload."""
    checkout = repository.tree.checkout
    for file in repository.listing.given:
        above = checkout.graph.above(file)
        if file in read or any(each.file in read for each in above) or not _SIZES.search(checkout.gist(file)):
            continue
        readers = [*above, *checkout.graph.unread_above(file)]
        if reader := min((each for each in readers if not each.file.is_relative_to(checkout.scope)), default=None):
            both = checkout.shown(Path(os.path.commonpath([reader.file, checkout.scope])))
            yield Problem(file, f"{checkout.graph.name_of(reader)} reads it from outside the path; give {both}")

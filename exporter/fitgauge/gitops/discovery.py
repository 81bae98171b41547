"""Renders what is deployed from under a path, and names each file there that may deploy something and was not read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from fitgauge.errors import CannotEditError
from fitgauge.gitops import unread
from fitgauge.gitops.deployers.helm import Release
from fitgauge.gitops.readers import Reader
from fitgauge.gitops.releases import Catalog, Following, Source, find_releases, is_deployer
from fitgauge.gitops.rendering import Problem, Rendered, render_all
from fitgauge.gitops.survey import Survey
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.unread import NOT_FOLLOWED
from fitgauge.manifests.containers import declared_in
from fitgauge.manifests.objects import identity_of, kind_and_name
from fitgauge.model.settings.operators import Operator


def find_deployed(tree: Tree, operators: Sequence[Operator]) -> tuple[list[Rendered], list[Problem]]:
    survey = Survey(tree)
    sources = survey.sources()
    problems, rendered = list(survey.problems), []
    for source in sources:
        try:
            objects = source.objects(tree)
        except CannotEditError as error:
            problems.append(Problem.of(tree, source.file, error))
        else:
            rendered.append(Rendered(source, objects, declared_in(objects, operators)))
            problems += _not_followed(tree, source, survey.following)
    for source in (each for each in survey.standalone() if each not in sources):
        with suppress(CannotEditError):  # then it is a mere base
            objects = source.objects(tree)
            declared = [each for each in declared_in(objects, operators) if each.owner.namespace]
            rendered.append(Rendered(source, objects, declared, only_running=True))
    files = {file for each in sources for file in each.all_files(tree)}
    others = dict.fromkeys(each.file for each in survey.listing.entries if each.file not in files)
    releases, unfollowed = find_releases(Catalog(tree, sources, others))
    from_charts, failures = render_releases(tree, releases, operators)
    problems += [*unfollowed, *failures, *survey.read_from_outside(files)]
    return rendered + from_charts, list(dict.fromkeys(problems))


def render_releases(
    tree: Tree, releases: Sequence[Release], operators: Sequence[Operator]
) -> tuple[list[Rendered], list[Problem]]:
    rendered, problems = render_all(tree, releases, operators)
    for each in rendered:
        file = each.deployable.file
        if deployers := [found for found in each.objects if is_deployer(found)]:
            reach = [path for found in deployers for path in unread.reach_of_object(tree.checkout.root, found)]
            tree.checkout.readers.add_unread(reach, Reader(file, "the chart of a release"))
            problems.append(Problem(file, f"its chart declares {kind_and_name(deployers[0])}, and {NOT_FOLLOWED}"))
    return rendered, problems


def _not_followed(tree: Tree, source: Source, following: Following) -> Iterator[Problem]:
    for found in source.objects(tree):
        if source.file in following.pointers and "${" in " ".join(identity_of(found)) and declared_in([found]):
            yield Problem(source.file, f"{kind_and_name(found)}: its name or its namespace has a variable")
        elif unread.is_unread_kind(found):
            yield Problem(source.file, f"{kind_and_name(found)}: {NOT_FOLLOWED}")
        elif is_deployer(found) and not following.has_followed(found):
            reach = unread.reach_of_object(tree.checkout.root, found)
            tree.checkout.readers.add_unread(reach, Reader(source.file, kind_and_name(found)))
            yield Problem(source.file, f"{kind_and_name(found)}: an override changes its path, and {NOT_FOLLOWED}")

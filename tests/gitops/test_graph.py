"""Who else reads a file. The graph needs no files, so these are only names."""

import random
from itertools import pairwise
from pathlib import Path

import pytest

from fitgauge.gitops.graph import Effect, Graph, Reader


def graph_of(*routes):
    """Each is a file and then its readers, nearest first. `file#name` is an object in a file."""
    graph = Graph()
    for route in routes:
        steps = [each.partition("#")[::2] for each in route.split(" < ")]
        for (file, _), (by, name) in pairwise(steps):
            graph.add(Path(file), Reader(Path(by), name, end=(by, name) if name else None))
    return graph


TWO_CLUSTERS = (
    "web < base < overlays/east < east/apps#Kustomization apps < east/sync#Kustomization sync",
    "base < overlays/west < west/apps#Kustomization apps < west/sync#Kustomization sync",
    "dns < east/infra#Kustomization infra < east/sync#Kustomization sync",
    "dns < west/infra#Kustomization infra < west/sync#Kustomization sync",
)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("web", "is shared by overlays/east and overlays/west"),
        ("dns", "is shared by Kustomization infra (east/infra) and Kustomization infra (west/infra)"),
        ("overlays/east", ""),
        ("east/sync", ""),
        ("unknown", ""),
    ],
)
def test_a_file_is_shared_by_those_at_the_first_fork(file, said):
    assert graph_of(*TWO_CLUSTERS).sharing(Path(file)) == said


@pytest.mark.parametrize(("reach", "is_reached"), [(Path("overlays"), True), ("over*/e*", True), (Path("over"), False)])
def test_what_an_unread_deployer_may_reach_is_shared_with_all_below_it(reach, is_reached):
    graph = graph_of("patch < overlays/east")
    graph.add_unread([reach], Reader(Path("set"), "ApplicationSet all"))
    said = "may also be deployed by ApplicationSet all (set), which can't be read"
    assert graph.sharing(Path("patch")) == (said if is_reached else "")


def test_each_name_of_a_linked_file_counts_unless_something_says_how_it_is_deployed():
    graph = Graph()
    graph.add_link(Path("east/web"), Path("west/web"))
    assert graph.sharing(Path("east/web")) == "is shared by east/web and west/web"
    graph.add(Path("east/web"), Reader(Path("east/kustomization")))
    assert graph.sharing(Path("east/web")) == ""


def test_a_file_that_is_only_copied_is_deployed_as_it_is_too():
    graph = Graph()
    graph.add(Path("prod"), Reader(Path("staging"), effect=Effect("test", copies=True)))
    assert graph.sharing(Path("prod")) == "is shared by staging and prod as it is"
    graph.add(Path("prod"), Reader(Path("apps"), "Application prod"))
    assert not graph.stands_alone(Path("prod"))


def test_the_only_route_ends_at_the_first_controller():
    graph = graph_of(*TWO_CLUSTERS)
    assert [str(each.file) for each in graph.only_route(Path("overlays/east"))] == ["east/apps"]
    assert graph.only_route(Path("web")) == []


def random_readers(seed):
    """For each file, those that read it. They have higher numbers, so there is no circle."""
    chance = random.Random(seed)
    files = [Path(f"f{number}") for number in range(12)]
    readers = {
        file: chance.sample(files[at + 1 :], min(chance.choice([0, 1, 1, 1, 2]), len(files) - at - 1))
        for at, file in enumerate(files)
    }
    graph = Graph()
    edges = [(file, by) for file in files for by in readers[file]]
    for file, by in chance.sample(edges, len(edges)):
        graph.add(file, Reader(by))
    return graph, readers


def routes_from(file, readers):
    return [[file, *rest] for by in readers[file] for rest in routes_from(by, readers)] or [[file]]


@pytest.mark.parametrize("seed", range(50))
def test_a_file_is_shared_exactly_if_several_routes_lead_to_it(seed):
    graph, readers = random_readers(seed)
    for file in readers:
        routes = routes_from(file, readers)
        assert bool(graph.sharing(file)) == (len(routes) > 1)
        assert {each.file for each in graph.above(file)} == {each for route in routes for each in route[1:]}


@pytest.mark.parametrize("seed", range(50))
def test_a_shared_file_may_be_changed_exactly_if_all_of_its_routes_end_in_what_was_measured(seed):
    graph, readers = random_readers(seed)
    measured = frozenset(random.Random(seed).sample(sorted(readers), 8))
    for file in readers:
        routes = routes_from(file, readers)
        is_safe = len(routes) == 1 or all(route[-1] in measured for route in routes)
        assert (not graph.sharing(file, measured)) == is_safe

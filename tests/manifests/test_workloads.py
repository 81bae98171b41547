import pytest

from fitgauge.manifests.workloads import LiveNames, Manifest, under_live_names
from fitgauge.model.workload import Workload
from tests.builders import container, manifest


def workload(text, kind="Deployment"):
    namespace, _, name = text.rpartition("/")
    return Workload(namespace, kind, name)


def written(text, **fields):
    namespace, kind, name = workload(text)
    spec = {"template": {"spec": {"initContainers": [container("setup")], "containers": [container()]}}}
    return Manifest.of(manifest("apps/v1", kind, name, namespace, spec=spec, **fields))


@pytest.mark.parametrize(
    ("name", "around", "same"),
    [
        ("web", ["a/web", "b/prod-web-v2"], ["a/web"]),
        ("b/web", ["b/prod-web-v2"], []),
        ("web-v2", ["b/prod-web-v2"], []),
        ("prod-v2", [], []),
    ],
)
def test_a_prefix_or_a_suffix_is_whole_words(name, around, same):
    names = LiveNames([*map(workload, ["a/web", "b/prod-web-v2", "a/cobweb"]), workload("a/web", "DaemonSet")])
    assert names.around(workload(name)) == list(map(workload, around))
    assert names.same_as(workload(name)) == list(map(workload, same))


def test_a_name_of_very_many_words_is_still_found():
    long = workload("a/" + "-".join("x" * 100))
    assert LiveNames([long]).same_as(long) == [long]


@pytest.mark.parametrize(
    ("in_base", "live", "taken"),
    [
        (["web"], {"shop/prod-web": {"app", "setup"}}, {"shop/prod-web": "web"}),
        (["default/web"], {"shop/web": {"app"}}, {"shop/web": "web"}),
        (["other/web"], {"shop/prod-web": {"app"}}, {}),
        (["web"], {"shop/prod-web": {"app", "proxy"}}, {}),
        (["web", "web-api"], {"shop/prod-web-api": {"app"}}, {"shop/prod-web-api": "web-api"}),
        (["web", "api"], {"shop/web-api": {"app"}}, {}),
        (["web"], {"shop/prod-web": {"app"}, "shop/test-web": {"app"}}, {}),
        (["web", "db"], {"shop/db": {"app"}, "shop/web-admin": {"app"}}, {}),
    ],
    ids=["prefix", "default", "namespace", "containers", "longest", "a-tie", "two-workloads", "not-renamed"],
)
def test_a_bases_manifest_is_taken_for_the_one_workload_that_it_fits(in_base, live, taken):
    given = list(map(written, in_base))
    added = under_live_names(given, {workload(name): own for name, own in live.items()})[len(given) :]
    assert {f"{each.workload.namespace}/{each.workload.name}": each.identity.name for each in added} == taken


def test_only_a_controlling_owner_manages_a_workload():
    owners = [{"kind": "Release", "name": "a"}, {"kind": "Postgres", "name": "b", "controller": True}]
    assert written("db", metadata={"ownerReferences": owners}).controller == "Postgres"
    assert written("db", metadata={"ownerReferences": owners[:1]}).controller == ""

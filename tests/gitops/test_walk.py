"""From a checkout's entries to what they deploy, through the list of deployers."""

import random
from itertools import pairwise

import pytest
import yaml

from fitgauge.errors import InputError
from fitgauge.gitops import walk
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.selection import Selection
from fitgauge.gitops.tree import Tree
from tests.builders import manifest
from tests.gitops import example_deployer
from tests.gitops.releases import ADVISED, LIVE_VALUES, WEB, charts_url_fixture, git_fixture, requests_of  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_flux import VALUES, release
from tests.gitops.test_shared import BASE, PROD, sync


def deployed(git, path="."):
    """Each source under the path, with the controller that deploys it."""
    sources = Selection(walk.Walk(Tree(Checkout(git.root / path)))).sources
    found = ((str(each.file.relative_to(git.root)), each.controller and each.controller.name) for each in sources)
    return sorted(each for each in found if not each[0].startswith("chart/"))


def test_a_source_comes_once_for_each_route_to_it(git):
    git.write(BASE | PROD | {"loose/web.yaml": WEB})
    git.write({f"apps/{name}.yaml": application(name, to, path="prod") for name, to in ("ax", "bx", "cy")})
    found = deployed(git, "prod")
    assert [file for file, _ in found] == ["prod/kustomization.yaml"] * 3
    assert [by for _, by in found] == [f"Application {name}" for name in "abc"]
    assert [file for file, by in deployed(git) if by is None] == [*(f"apps/{n}.yaml" for n in "abc"), "loose/web.yaml"]


@pytest.mark.parametrize("manages_itself", [False, True])
def test_an_object_counts_as_its_controller_patches_it(git, manages_itself):
    patch = {"target": {"name": "inner"}, "patch": "- {op: add, path: /spec/targetNamespace, value: shop}"}
    git.write({"cluster/a.yaml": sync("apps", "outer", patches=[patch]), "apps/a.yaml": sync("store", "inner")})
    git.write({"store/web.yaml": WEB} | ({"cluster/sync.yaml": sync("cluster", "root")} if manages_itself else {}))
    tree = Tree(Checkout(git.root / "store"))
    [source] = Selection(walk.Walk(tree)).sources
    assert source.overrides(tree) == {"namespace": "shop"}
    assert git.edit() == {"store/web.yaml"}


def test_routes_that_double_at_each_step_are_refused(git, monkeypatch):
    monkeypatch.setattr(walk, "_MOST_ROUTES", 10)
    git.write({f"{step}/{name}.yaml": sync(str(step + 1), f"{name}{step}") for step in range(6) for name in "ab"})
    with pytest.raises(InputError, match=r"[ab]\.yaml is deployed in more than 10 ways"):
        deployed(git)


def bundle(namespace="shop", **spec):
    return {"a.yaml": manifest("example.com/v1", "Bundle", "web", namespace, spec=spec)}


def releases(*names, file="prod.yaml"):
    listed = [{"name": name, "namespace": "shop", "chart": "chart", "valueFile": file} for name in names]
    return {f"{names[0]}.bundle": {"releases": listed}, "prod.yaml": LIVE_VALUES}


FOLDER = {"store/web.yaml": WEB}


@pytest.fixture
def _with_the_example(monkeypatch):
    monkeypatch.setattr(walk, "DEPLOYERS", (example_deployer.DEPLOYER, *walk.DEPLOYERS))


@pytest.mark.usefixtures("_with_the_example")
@pytest.mark.parametrize(
    ("files", "code", "changed"),
    [
        (bundle(folder="store") | FOLDER, 0, {"store/web.yaml"}),
        (bundle(folder="prod") | BASE | PROD, 0, {"base/web.yaml"}),
        (bundle("test", folder="store") | FOLDER, 1, set()),
        (bundle(folder="store") | FOLDER | {"b.yaml": application("b", "test", path="store")}, 0, set()),
        (bundle(path="store") | FOLDER, 1, set()),
        (releases("web"), 0, {"prod.yaml"}),
        (releases("web", "other"), 0, {"web.bundle"}),
        (releases("web") | releases("other", file="{{ .name }}.yaml"), 1, {"web.bundle"}),
        (releases("web") | {"b.yaml": application("b", helm={"valueFiles": ["/prod.yaml"]})}, 0, {"web.bundle"}),
    ],
)
def test_a_further_deployer_is_checked_edited_and_counted_as_a_reader(git, files, code, changed):
    git.write(files)
    assert (git.check(), git.edit()) == (code, changed)


@pytest.mark.usefixtures("_with_the_example")
@pytest.mark.parametrize("values", [{}, {"values": "a: 1"}])
def test_a_further_deployer_pulls_a_chart_and_edits_a_string(git, charts_url, values):
    git.publish(charts_url)
    git.write(bundle(chart="shop", repository=charts_url, **values))
    assert git.edit() == {"a.yaml"}
    assert git.requests(git.read("a.yaml")["spec"]["values"]) == ADVISED


def layered(chance, found, path):
    """Overlays on a base, up to `prod`. Any of them may be another cluster's too, or restate the value."""
    files = {"l0/web.yaml": found, "l0/kustomization.yaml": {"resources": ["web.yaml"]}}
    names = ["l0", *(f"l{number}" for number in range(1, chance.randint(1, 3))), "prod"]
    for below, name in pairwise(names):
        step = [{"op": "replace", "path": path, "value": "2"}]
        patch = chance.choice([None, found, step])
        files[f"{name}/kustomization.yaml"] = fields = {"resources": [f"../{below}"]}
        if patch:
            files[f"{name}/patch.yaml"] = patch
            written = chance.choice([{"path": "patch.yaml"}, {"patch": yaml.safe_dump(patch)}])
            fields["patches"] = [{"target": {"name": "web"}} | written]
    files["prod/kustomization.yaml"]["namespace"] = "shop"
    files["test/kustomization.yaml"] = {"namespace": "test", "resources": [f"../{chance.choice(names[:-1])}"]}
    return {name: yaml.dump(each, Dumper=Literal) for name, each in files.items()}


class Literal(yaml.SafeDumper):
    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


Literal.add_representer(str, Literal.represent_str)


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(each, marks=pytest.mark.long) for each in range(10, 100))])
def test_an_edit_reaches_its_own_overlay_alone_and_a_second_changes_nothing(git, seed):
    if seed % 2:
        kind, found, path = "HelmRelease", release(namespace=None, values=VALUES), "/spec/values"
    else:
        kind, found, path = "Deployment", yaml.safe_load(WEB), "/spec/template/spec/containers/0"
    git.write(layered(random.Random(seed), found, f"{path}/resources/requests/cpu"))
    before = git.built("test", kind)
    assert git.edit()  # which runs it twice
    [after] = git.built("prod", kind)
    assert (git.requests(after["spec"]["values"]) if seed % 2 else requests_of(after)) == ADVISED
    assert git.built("test", kind) == before

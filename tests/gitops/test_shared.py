"""`edit` changes nothing that another deployment gets too, whatever the two ways of deploying are."""

import pytest
import yaml

from tests.builders import manifest
from tests.gitops.releases import ADVISED, HARMFUL, LIVE_VALUES, WEB, chart, git_fixture, requests_of  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_flux import flux, release

BASE = {"base/web.yaml": WEB, "base/kustomization.yaml": "resources: [web.yaml]\n"}
PROD = {"prod/kustomization.yaml": "namespace: shop\nresources: [../base]\n"}
ONE_RELEASE = ("--release=web", "--release-namespace=shop", "--chart")


def sync(path, name="apps", **spec):
    return flux("kustomize", "Kustomization", name, "flux", path=path, **spec)


def application_set(path, generator, **source):
    spec = {"generators": [generator], "template": application("{{name}}", "test", path=path, **source)}
    return manifest("argoproj.io/v1alpha1", "ApplicationSet", "all", spec=spec)


def inflating(release_name, **fields):
    charts = [{"name": "chart", "releaseName": release_name, "valuesFile": "../prod.yaml"}]
    return {"o/kustomization.yaml": {"helmGlobals": {"chartHome": ".."}, "helmCharts": charts, **fields}}


def others(folder):
    """Each deploys that folder to somewhere else."""
    elsewhere = application("other", "test", path=folder)
    in_template = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    path: {{ .Values.name }}"
    copies = {"artifacts": [{"copy": [{"from": f"@own/{folder}/**", "to": "@artifact/"}]}]}
    return {
        "Application": {"other/a.yaml": elsewhere},
        "Application in JSON": {"other/.hidden/a.json": str(elsewhere).replace("'", '"')},
        "Flux": {"other/a.yaml": sync(f"./{folder}", targetNamespace="test")},
        "overlay": {"other/kustomization.yaml": f"namespace: test\nResources: [../{folder}/web.yaml]"},
        "broken overlay": {"other/kustomization.yaml": f"resources: [../{folder}"},
        "patched Application": {
            "other/a.yaml": application("other", "test", path="chart"),
            "other/kustomization.yaml": {
                "resources": ["a.yaml"],
                "patches": [
                    {"target": {"name": "other"}, "patch": f"- {{op: add, path: /spec/source/path, value: {folder}}}"}
                ],
            },
        },
        "plugin": {"other/a.yaml": application("other", "test", path=folder, plugin={})},
        "variable": {"other/a.yaml": sync(f"./{folder[:2]}${{REST}}")},
        "set of folders": {
            "other/a.yaml": application_set("{{path}}", {"git": {"directories": [{"path": f"{folder[0]}*"}]}})
        },
        "set of a list": {"other/a.yaml": application_set("{{ .a }}", {"list": {"elements": [{"a": folder}]}})},
        "artifact": {
            "other/a.yaml": manifest("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "a", spec=copies)
        },
        "helmfile": {"other/helmfile.yaml": f"releases: [{{name: a, chart: ../{folder}}}]"},
        "Terraform": {
            "other/a.tf": f'resource "kubectl_manifest" "a" {{ b = file("${{path.module}}/../{folder}/web.yaml") }}'
        },
        "chart": {
            "other/Chart.yaml": "name: a",
            "other/values.yaml": f"name: {folder}",
            "other/templates/a.yaml": in_template,
        },
    }


@pytest.mark.parametrize("files", others("base").values(), ids=others("base"))
def test_a_base_that_something_else_deploys_is_patched_in_the_overlay(git, files):
    git.write(BASE | PROD | files)
    assert git.edit(".", "--exclude=other") == {"prod/kustomization.yaml", "prod/fitgauge-resources.yaml"}
    assert requests_of(git.built("prod", "Deployment")[0]) == ADVISED


@pytest.mark.parametrize("files", others("store").values(), ids=others("store"))
def test_manifests_that_something_else_deploys_are_listed_with_it(git, files):
    git.write({"apps/web.yaml": application(path="store"), "store/web.yaml": WEB} | files)
    assert git.edit("store") == set()
    assert "store/web.yaml" in git.said and "other/" in git.said and "To set by hand" in git.said


@pytest.mark.parametrize("files", others("chart").values(), ids=others("chart"))
def test_what_they_do_not_reach_is_edited(git, files):
    git.write({"web/web.yaml": WEB} | files)
    assert git.edit() == {"web/web.yaml"}


def test_manifests_at_the_root_that_an_application_deploys_too(git):
    git.write({"web.yaml": WEB, "prod/kustomization.yaml": "namespace: shop\nresources: [../web.yaml]"})
    git.write({"apps/a.yaml": application("other", "test", path=".")})
    assert git.edit() == {"prod/kustomization.yaml", "prod/fitgauge-resources.yaml"}


def test_a_set_whose_paths_only_the_cluster_knows_may_reach_anything(git):
    git.write({"web/web.yaml": WEB, "set.yaml": application_set("{{metadata.annotations.path}}", {"clusters": {}})})
    assert (git.edit(), "may also be deployed by ApplicationSet all" in git.said) == (set(), True)


@pytest.mark.parametrize("path", [".", "store", "store/web.yaml"])
@pytest.mark.parametrize(
    "files",
    [
        {f"clusters/{each}/apps.yaml": sync("store") for each in "ab"},
        {f"clusters/{each}/apps.yaml": sync("apps") for each in "ab"} | {"apps/web.yaml": sync("store", "web")},
        {f"clusters/{each}/kustomization.yaml": "resources: [../../apps/web.yaml]" for each in "ab"}
        | {"apps/web.yaml": application(path="store")},
    ],
    ids=["directly", "through-another", "through-overlays"],
)
def test_a_folder_that_two_clusters_reach(git, files, path):
    git.write(files | {"store/web.yaml": WEB})
    assert git.edit(path) == set()
    assert "clusters/a/" in git.said and "clusters/b/" in git.said


@pytest.mark.parametrize("other", [WEB, WEB.replace("2Gi", "1Gi")])
def test_of_two_clusters_folders_with_the_same_workload_neither_changes(git, other):
    git.write({"clusters/a/web.yaml": WEB, "clusters/b/web.yaml": other})
    assert (git.edit(), "clusters/a/web.yaml and clusters/b/web.yaml" in git.said) == (set(), True)
    assert git.edit("clusters/a") == {"clusters/a/web.yaml"}


def test_two_objects_of_one_name_in_one_file_are_two_readers(git):
    both = [application(path="store") | {"metadata": {"name": "web", "namespace": each}} for each in ("east", "west")]
    git.write({"apps.yaml": yaml.safe_dump_all(both), "store/web.yaml": WEB})
    assert (git.edit(), "is declared more than once" in git.said) == (set(), True)


def test_a_value_file_that_two_charts_of_one_application_read_is_overridden(git):
    git.write({name: text.replace("{{ .Release.Name }}", "other") for name, text in chart(folder="other").items()})
    sources = [{"path": each, "helm": {"valueFiles": ["/all.yaml"]}} for each in ("chart", "other")]
    git.write({"apps/web.yaml": application(sources=sources), "all.yaml": LIVE_VALUES})
    assert git.edit() == {"apps/web.yaml"}


def test_a_file_that_another_cluster_has_a_link_to(git):
    git.write({"clusters/a/web.yaml": WEB})
    git.link("clusters/b", "a")
    assert (git.edit("clusters/a"), "clusters/b/web.yaml" in git.said) == (set(), True)


@pytest.mark.parametrize(
    ("above", "changed"), [("namespace: shop", True), ("namespace: test", False), ("namePrefix: a-", False)]
)
def test_a_part_of_an_overlay_is_what_that_overlay_makes_of_it(git, above, changed):
    git.write(BASE | {"o/kustomization.yaml": f"{above}\nresources: [../base]"})
    assert bool(git.edit("base")) == changed


def production(web):
    """Ways to say that it runs in shop, and what staging names to build on it."""
    in_shop = web.replace("{name: web}", "{name: web, namespace: shop}")
    return {
        "overlay": (BASE | PROD | {"base/web.yaml": web}, "../prod"),
        "in the manifest": ({"prod/web.yaml": in_shop, "prod/kustomization.yaml": "resources: [web.yaml]"}, "../prod"),
        "plain": ({"prod/web.yaml": in_shop}, "../prod/web.yaml"),
    }


@pytest.mark.parametrize("change", ["namespace: test", "nameSuffix: -test"])
@pytest.mark.parametrize("layout", production(WEB))
def test_production_is_checked_and_left_alone_when_staging_builds_on_it(git, layout, change):
    files, resource = production(WEB)[layout]
    git.write(files | {"staging/kustomization.yaml": f"{change}\nresources: [{resource}]"})
    assert git.edit() == set()
    assert "is shared by staging/kustomization.yaml and prod/" in git.said and "To set by hand" in git.said
    git.write(production(HARMFUL)[layout][0])
    assert (git.check(), git.check(path="prod"), git.check("--exclude=staging")) == (3, 3, 3)


def test_stagings_advice_stays_out_of_the_overlay_that_it_builds_on(git):
    git.write(BASE | {"prod/kustomization.yaml": "namespace: live\nresources: [../base]"})
    git.write({"staging/kustomization.yaml": "namespace: shop\nresources: [../prod]"})
    assert git.edit() == {"staging/kustomization.yaml", "staging/fitgauge-resources.yaml"}


@pytest.mark.parametrize("namespace", ["shop", "placeholder"])
def test_a_mere_base_is_not_held_against_history(git, namespace):
    git.write(BASE | {"base/web.yaml": HARMFUL.replace("{name: web}", f"{{name: web, namespace: {namespace}}}")})
    git.write({"staging/kustomization.yaml": "namespace: test\nresources: [../base]"})
    resources = "{requests: {cpu: '2', memory: 2Gi}}"
    patch = f"- {{op: replace, path: /spec/template/spec/containers/0/resources, value: {resources}}}"
    patches = [{"target": {"name": "web"}, "patch": patch}]
    git.write({"prod/kustomization.yaml": {"namespace": "shop", "resources": ["../base"], "patches": patches}})
    assert (git.check(), "placeholder" in git.said) == (0, False)


@pytest.mark.parametrize(
    "files",
    [
        {
            "cluster/flux-system/kustomization.yaml": "resources: [sync.yaml]",
            "cluster/flux-system/sync.yaml": sync("./cluster", "flux-system"),
            "cluster/apps.yaml": sync("./store"),
        },
        {f"{each}/root.yaml": application("root", path="apps") for each in ("bootstrap", "apps")}
        | {"apps/web.yaml": application(path="store")},
        {"a.yaml": sync("./", "another-repository"), "apps.yaml": sync("./store")},
    ],
    ids=["flux", "argo-cd", "root"],
)
def test_a_controller_that_manages_itself_is_one_route(git, files):
    git.write(files | {"store/web.yaml": WEB})
    assert (git.check(), git.edit()) == (0, {"store/web.yaml"})


@pytest.mark.parametrize(
    "other",
    [
        {"other/kustomization.yaml": {"configMapGenerator": [{"name": "a", "files": ["../env/all.yaml"]}]}},
        {"other/helmfile.yaml": "releases: [{name: a, chart: a/b, values: ['../env/{{ .Environment.Name }}.yaml']}]"},
        {"other/a.yaml": release("a", chart={"spec": {"chart": "chart", "valuesFiles": ["env/all.yaml"]}})},
    ],
)
def test_a_value_file_that_another_way_reads_is_overridden(git, other):
    git.write(
        other | {"apps/web.yaml": application(helm={"valueFiles": ["/env/all.yaml"]}), "env/all.yaml": LIVE_VALUES}
    )
    assert git.edit() == {"apps/web.yaml"}


@pytest.mark.parametrize(
    ("path", "files", "reason"),
    [
        ("chart/values.yaml", {}, "is the chart's own"),
        ("prod.yaml", {"a.yaml": application("a", "test", helm={"valueFiles": ["/prod.yaml"]})}, "Application a"),
        ("prod.yaml", {"a.yaml": application("a", helm={"valueFiles": ["/prod.yaml"]})}, "Application a"),
        ("prod.yaml", inflating("other"), "o/kustomization.yaml"),
        ("prod.yaml", inflating("web", namePrefix="a-"), "o/kustomization.yaml"),
        (
            "prod.yaml",
            inflating("web") | {"p/kustomization.yaml": "namespace: test\nresources: [../o]"},
            "o/kustomization.yaml and the release on the command line",
        ),
        ("prod.yaml", {"a.yaml": application(helm={"valueFiles": ["/prod.yaml"]})}, None),
        ("prod.yaml", {"a.yaml": application("a", helm={"valueFiles": ["/prod.yaml"], "releaseName": "web"})}, None),
    ],
)
def test_one_values_file_is_no_way_round_it(git, path, files, reason):
    git.write(files | {"prod.yaml": LIVE_VALUES})
    assert git.edit(path, *ONE_RELEASE, git.root / "chart") == (set() if reason else {path})
    assert (reason or "Resizes") in git.said


def test_an_excluded_file_is_not_written(git):
    git.write(BASE | PROD)
    assert git.edit(".", "--exclude=base") == {"prod/kustomization.yaml", "prod/fitgauge-resources.yaml"}

"""`fitgauge edit` on Argo CD's Applications. Each result is rendered as Argo CD documents it."""

import pytest
import yaml

from tests.gitops.releases import (  # noqa: F401
    ADVISED,
    LIVE,
    LIVE_VALUES,
    SMALL_VALUES,
    WEB,
    chart,
    charts_url_fixture,
    git_fixture,
    requests_of,
)


def application(name="web", namespace="shop", sources=None, **source):
    spec = {"sources": sources} if sources else {}
    spec |= {"destination": {"namespace": namespace}, "source": {"repoURL": "git", "path": "chart"} | source}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec}


def helm_of(git):
    return git.read("apps/web.yaml")["spec"]["source"]["helm"]


def set_flags(parameters):
    return [
        f"--set{'-string' if each.get('forceString') else ''}={each['name']}={each['value']}" for each in parameters
    ]


def test_an_application_without_values_gets_some(git):
    git.write({"apps/web.yaml": application()})
    assert git.edit() == {"apps/web.yaml"}
    assert git.requests(helm_of(git)["valuesObject"]) == ADVISED


@pytest.mark.parametrize("written", ["|\n        # Kept.\n        note: 1", '"note: 1"'])
def test_a_string_of_values_is_not_dropped_for_an_object(git, written):
    text = yaml.safe_dump(application(helm={"values": "HERE"}))
    git.write({"apps/web.yaml": text.replace("HERE", written)})
    assert git.edit() == {"apps/web.yaml"}
    assert list(helm_of(git)) == ["values"]
    assert git.requests(helm_of(git)["values"]) == ADVISED


@pytest.mark.parametrize("values", [{}, {"note": 1}])
def test_an_object_of_values_drops_the_string(git, values):
    git.write({"apps/web.yaml": application(helm={"values": SMALL_VALUES, "valuesObject": values})})
    git.edit()
    assert helm_of(git)["values"] == SMALL_VALUES
    assert git.requests(helm_of(git)["valuesObject"]) == ADVISED


@pytest.mark.parametrize("names", [["../env/a.yaml", "/env/b.yaml"], ["../env/*.yaml", "absent.yaml"]])
def test_the_last_value_file_is_preferred(git, names):
    helm = {"valueFiles": names, "ignoreMissingValueFiles": True, "releaseName": "web"}
    git.write({"apps/web.yaml": application("other", helm=helm), "env/a.yaml": "a: 1\n", "env/b.yaml": "b: 1\n"})
    assert git.edit() == {"env/b.yaml"}
    assert git.requests(git.read("env/b.yaml")) == ADVISED


TEMPLATE = application("{{env}}", helm={"valueFiles": ["../env/{{env}}.yaml"]})


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("values.yaml", {}),
        ("../env/all.yaml", application("test", "test", helm={"valueFiles": ["/env/all.yaml"]})),
        ("../env/all.yaml", TEMPLATE | {"kind": "ApplicationSet", "spec": {"template": TEMPLATE}}),
    ],
)
def test_a_file_that_is_not_its_own_is_overridden(git, name, other):
    git.write({"apps/web.yaml": application(helm={"valueFiles": [name]}), "env/all.yaml": LIVE_VALUES, "b.yaml": other})
    assert git.edit() == {"apps/web.yaml"}
    assert git.requests(LIVE_VALUES, helm_of(git)["valuesObject"]) == ADVISED


def test_a_remote_chart_with_values_from_another_source(git, charts_url):
    git.write({"chart/small.yaml": SMALL_VALUES})
    git.publish(charts_url)
    helm = {"valueFiles": ["small.yaml", "$own/env/web.yaml"]}
    remote = {"repoURL": charts_url, "chart": "shop", "targetRevision": "1.x", "helm": helm}
    git.write({"apps/web.yaml": application(sources=[remote, {"ref": "own"}]), "env/web.yaml": LIVE_VALUES})
    assert git.edit() == {"env/web.yaml"}
    assert git.requests(SMALL_VALUES, git.read("env/web.yaml")) == ADVISED


@pytest.mark.parametrize(
    "source",
    [{"repoURL": "registry.example/charts", "chart": "shop"}, {"repoURL": "oci://registry.example/charts/shop"}],
)
def test_the_address_of_a_chart_in_a_registry(git, source):
    git.write({"apps/web.yaml": application(**source, path=".", targetRevision="1.0.0")})
    assert git.chart_to_pull() == ("oci://registry.example/charts/shop", "1.0.0")


def test_an_umbrella_chart_gets_its_dependency_without_a_write_to_it(git, charts_url):
    git.publish(charts_url)
    dependency = {"name": "shop", "version": "1.0.0", "repository": charts_url}
    about = {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": [dependency]}
    git.write({"apps/web.yaml": application(path="all"), "all/Chart.yaml": about})
    assert git.edit() == {"apps/web.yaml"}
    assert git.requests(helm_of(git)["valuesObject"]["shop"]) == ADVISED


def test_a_dependency_is_not_taken_from_outside_the_repository(git):
    git.write(chart(folder="../elsewhere"))
    dependency = {"name": "shop", "version": "1.0.0", "repository": "file://../../elsewhere"}
    about = {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": [dependency]}
    git.write({"apps/web.yaml": application(path="all"), "all/Chart.yaml": about})
    assert not git.edit()
    assert "file://../../elsewhere leads out of the repository" in git.said


def test_a_parameter_is_edited_where_it_wins(git):
    parameters = [{"name": r"a\.b.resources.requests.cpu", "value": each, "forceString": each == "2"} for each in "21"]
    git.write(chart('(index .Values "a.b").resources', f"a.b: {{{LIVE_VALUES}}}"))
    git.write({"apps/web.yaml": application(helm={"parameters": parameters})})
    git.edit()
    assert [each["value"] for each in helm_of(git)["parameters"]] == ["10m", "1"]
    assert git.requests(helm_of(git)["valuesObject"], flags=set_flags(helm_of(git)["parameters"])) == ADVISED


@pytest.mark.parametrize("in_list", ["resources.requests.cpu", "note"])
def test_a_parameter_with_an_index_goes_into_the_list_below(git, in_list):
    git.write(chart("(first .Values.pods).resources", "pods: []"))
    helm = {"valuesObject": {"pods": [{"resources": {"requests": LIVE}}]}}
    git.write(
        {"apps/web.yaml": application(helm=helm | {"parameters": [{"name": f"pods[0].{in_list}", "value": "2"}]})}
    )
    git.edit()
    assert len(helm_of(git)["parameters"]) == 1
    assert git.requests(helm_of(git)["valuesObject"], flags=set_flags(helm_of(git)["parameters"])) == ADVISED


@pytest.mark.parametrize("name", [".argocd-source-web.yaml", ".argocd-source.yaml"])
def test_a_file_that_overrides_the_application_is_edited_unless_it_is_shared(git, name):
    parameters = [{"name": f"resources.requests.{key}", "value": value} for key, value in LIVE.items()]
    git.write({"apps/web.yaml": application(), f"chart/{name}": {"helm": {"parameters": parameters}}})
    if "web" in name:
        assert git.edit() == {f"chart/{name}"}
        assert git.requests(flags=set_flags(git.read(f"chart/{name}")["helm"]["parameters"])) == ADVISED
    else:
        assert not git.edit()
        assert "overrides it for every Application" in git.said


@pytest.mark.parametrize("sources", [None, [{"path": "chart"}], [{"path": "chart", "helm": {"valuesObject": {}}}]])
def test_an_application_from_a_base_is_patched(git, sources):
    git.write({"base/web.yaml": application(sources=sources), "base/kustomization.yaml": "resources: [web.yaml]\n"})
    git.write({f"{each}/kustomization.yaml": "resources: [../base]\n" for each in ("prod", "test")})
    assert git.edit("prod") == {"prod/kustomization.yaml", "prod/web-resources.yaml"}
    [built] = git.built("prod", "Application")
    helm = built["spec"].get("sources", [built["spec"]["source"]])[0]["helm"]
    assert git.requests(helm["valuesObject"]) == ADVISED


def test_a_bases_string_of_values_is_not_frozen_in_a_patch(git):
    git.write({"base/web.yaml": application(helm={"values": "image: v1"})})
    git.write({"base/kustomization.yaml": "resources: [web.yaml]", "prod/kustomization.yaml": "resources: [../base]"})
    assert (git.edit("prod"), "a copy would no longer follow the base" in git.said) == (set(), True)
    assert git.edit() == {"base/web.yaml"}


@pytest.mark.parametrize("tied", ["valuesObject", "parameters"])
def test_an_anchor_carries_no_edit_into_another_release(git, tied):
    parameters = [{"name": f"resources.requests.{key}", "value": value} for key, value in LIVE.items()]
    both = parameters if tied == "parameters" else yaml.safe_load(LIVE_VALUES)
    sources = [{"path": "chart", "helm": {"releaseName": name, tied: both}} for name in ("web", "other")]
    git.write({"apps/web.yaml": application(sources=sources)})
    assert (git.edit(), "an anchor ties spec.sources.0.helm" in git.said) == (set(), True)


@pytest.mark.parametrize(("namespace", "changed"), [("shop", {"web/web.yaml"}), ("test", set())])
@pytest.mark.parametrize("path", [".", "web"])
def test_the_destination_is_the_namespace_of_manifests_that_name_none(git, namespace, changed, path):
    git.write({"apps/web.yaml": application(namespace=namespace, path="web"), "web/web.yaml": WEB})
    assert git.edit(path) == changed


def test_a_folder_outside_the_path_is_named(git):
    git.write({"apps/web.yaml": application(path="store"), "store/web.yaml": WEB})
    assert not git.edit("apps")
    assert "it deploys store, which is outside the path" in git.said


def test_a_folder_that_two_applications_deploy_is_left(git):
    git.write({f"apps/{each}.yaml": application(each, each, path="web") for each in ("shop", "test")})
    git.write({"web/web.yaml": WEB})
    assert not git.edit()
    assert "is shared by Application shop (apps/shop.yaml) and Application test (apps/test.yaml)" in git.said


def test_a_folder_that_two_clusters_deploy_alike_is_left_even_when_it_is_given(git):
    git.write({f"apps/{each}.yaml": application(each, path="store") for each in ("eu", "us")} | {"store/web.yaml": WEB})
    assert not git.edit()
    assert not git.edit("store")
    assert "from apps/eu.yaml and apps/us.yaml; choose this cluster's with --entry" in git.said


@pytest.mark.parametrize("in_file", ["'2'", "'1'"])
def test_a_value_that_the_applications_patches_set_is_set_there(git, in_file):
    step = {"op": "replace", "path": "/spec/template/spec/containers/0/resources/requests/cpu", "value": "2"}
    patches = [{"target": {"name": "web"}, "patch": yaml.safe_dump([step])}]
    git.workload = "prod-web"
    git.write({"apps/web.yaml": application(path="web", kustomize={"patches": patches})})
    git.write({"web/web.yaml": WEB.replace("'2'", in_file)})
    git.write({"web/kustomization.yaml": "namePrefix: prod-\nresources: [web.yaml]\n"})
    assert "apps/web.yaml" in git.edit()
    patches = git.read("apps/web.yaml")["spec"]["source"]["kustomize"]["patches"]
    git.write({"web/kustomization.yaml": git.read("web/kustomization.yaml") | {"patches": patches}})
    assert requests_of(git.built("web", "Deployment")[0]) == ADVISED


def test_an_overlay_that_the_application_renames(git):
    git.workload = "new-web"
    git.write({"apps/web.yaml": application(path="web", kustomize={"namePrefix": "new-"}), "web/web.yaml": WEB})
    git.write({"web/kustomization.yaml": "namePrefix: old-\nresources: [web.yaml]\n"})
    assert git.edit() == {"web/web.yaml"}
    assert requests_of(git.built("web", "Deployment")[0]) == ADVISED


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        (application(path="../.."), "leads out of the repository"),
        (application(path="absent"), "its path absent is not in this repository"),
        (application(path="x" * 5000), "Application web"),
        (application(path=["chart"]), "path must be text"),
        (application(plugin={}), "a plugin renders it"),
        (application(helm="x"), "helm must be a mapping"),
        (application(helm={"valueFiles": ["absent.yaml"]}), "absent.yaml is not in this repository"),
        (application(helm={"valueFiles": ["../../secret.yaml"]}), "leads out of the repository"),
        (application(helm={"valueFiles": ["$values/a.yaml"]}), "has `ref: values`"),
        (application(helm={"valueFiles": "a.yaml"}), "valueFiles must be a list"),
        (application(helm={"values": {"a": 1}}), "values must be text"),
        (application(helm={"apiVersions": ["--post-renderer=a"]}), "no name of an API"),
        (application(helm={"values": "- a"}), "not a mapping"),
        (application(helm={"parameters": [{"name": "a[99999999]"}]}), "no name that helm --set takes"),
        (application(helm={"parameters": [3]}), "no name that helm --set takes"),
        (application() | {"spec": None}, "neither a chart nor a path"),
        (application() | {"kind": "ApplicationSet"}, "ApplicationSet web: its generators yield nothing"),
    ],
)
def test_what_cannot_be_followed_is_listed(git, found, reason):
    git.write({"apps/web.yaml": found})
    assert not git.edit()
    assert reason in git.said


@pytest.mark.parametrize(
    ("names", "last"),
    [
        (["/env/**/*.yaml"], "env/nested/c.yaml"),
        (["/env/z.yaml", "/env/*.yaml"], "env/a.yaml"),
        (["/env/*.yaml", "/env/a.*"], "env/z.yaml"),
        (["/env/z.yaml", "/env/a.yaml", "/env/z.yaml"], "env/a.yaml"),
    ],
)
def test_the_order_of_value_files_and_their_repeats(git, names, last):
    git.write({f"env/{each}.yaml": SMALL_VALUES for each in ("a", "z", "nested/c")} | {last: LIVE_VALUES})
    git.write({"apps/web.yaml": application(helm={"valueFiles": names})})
    assert git.edit() == {last}


@pytest.mark.parametrize(
    ("name", "others", "changed"),
    [
        ("/env/web.yaml", [], "env/web.yaml"),
        ("/absent/web.yaml", [], "apps/web.yaml"),
        ("/env/web.yaml", ["/env/web.yaml"], "apps/web.yaml"),
        ("/env/web.yaml", ["/env/w*.yaml"], "apps/web.yaml"),
    ],
)
def test_an_optional_value_file_is_created_if_nothing_else_would_read_it(git, name, others, changed):
    for each, names in (("web", ["/env/all.yaml", name]), ("test", [*others, "/env/all.yaml"])):
        helm = {"valueFiles": names, "ignoreMissingValueFiles": True}
        git.write({f"apps/{each}.yaml": application(each, helm=helm), "env/all.yaml": LIVE_VALUES})
    assert git.edit() == {changed}
    assert git.requests(LIVE_VALUES, helm_of(git).get("valuesObject") or git.read(changed)) == ADVISED


@pytest.mark.parametrize(
    ("helm", "files"),
    [
        ({"skipSchemaValidation": True}, {"values.schema.json": '{"required": ["absent"]}'}),
        ({"kubeVersion": "v1.29.3-eks"}, {"templates/a": '{{ if ne .Capabilities.KubeVersion.Minor "29" }}a{{ end }}'}),
        ({"apiVersions": ["a/v1"]}, {"templates/a": '{{ if not (has "a/v1" .Capabilities.APIVersions) }}a{{ end }}'}),
    ],
)
def test_a_chart_that_renders_only_with_the_applications_options(git, helm, files):
    git.write({f"chart/{name}": text for name, text in files.items()} | {"apps/web.yaml": application()})
    assert (git.edit(), "helm failed" in git.said) == (set(), True)
    git.write({"apps/web.yaml": application(helm=helm)})
    assert git.edit() == {"apps/web.yaml"}


@pytest.mark.parametrize(("source", "code"), [({}, 3), ({"helm": {}}, 3), ({"helm": {"releaseName": "web"}}, 0)])
def test_a_block_picks_the_tool_and_otherwise_a_kustomization_beats_a_chart(git, source, code):
    git.write({"chart/kustomization.yaml": "resources: [own.yaml]", "apps/web.yaml": application(**source)})
    git.write({"chart/own.yaml": WEB.replace("2Gi", "8Mi")})
    assert git.check("--entry=apps") == code


@pytest.mark.parametrize(
    ("directory", "code"),
    [
        ({}, 3),
        ({"exclude": "*bad.yaml"}, 0),
        ({"include": "{web,other}.yaml"}, 0),
        ({"include": "*.yaml"}, 3),
        ({"include": "*.yaml", "exclude": "deep/*"}, 0),
    ],
)
def test_include_and_exclude(git, directory, code):
    git.write({"apps/web.yaml": application(path="web", directory={"recurse": True} | directory), "web/web.yaml": WEB})
    git.write({"web/deep/er/bad.yaml": WEB.replace("2Gi", "8Mi")})
    assert git.check("--entry=apps") == code


@pytest.mark.parametrize("ignores", [True, False])
def test_a_missing_component(git, ignores):
    fields = {"components": ["../absent"], "ignoreMissingComponents": ignores}
    git.write({"apps/web.yaml": application(path="web", kustomize=fields), "web/web.yaml": WEB})
    git.write({"web/kustomization.yaml": "resources: [web.yaml]"})
    assert git.edit() == ({"web/web.yaml"} if ignores else set())


def test_a_hydrators_dry_source_takes_the_place_of_the_source(git):
    found = application(path="hydrated")
    found["spec"]["sourceHydrator"] = {
        "drySource": {"repoURL": "git", "path": "dry"},
        "syncSource": {"path": "hydrated"},
    }
    git.write({"apps/web.yaml": found, "dry/web.yaml": WEB, "hydrated/web.yaml": WEB})
    assert git.edit(".", "--entry=apps") == {"dry/web.yaml"}

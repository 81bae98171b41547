"""Applications that an ApplicationSet or a chart makes are changed through what is theirs alone."""

import json

import pytest
import yaml

from tests.builders import manifest
from tests.gitops.fleets import edited, flags
from tests.gitops.releases import (  # noqa: F401
    ADVISED,
    HARMFUL,
    LIVE,
    LIVE_VALUES,
    WEB,
    chart,
    charts_url_fixture,
    git_fixture,
    requests_of,
)
from tests.gitops.test_argo_cd import application
from tests.gitops.test_shared import BASE

ROOT = "--entry=root"
SPACES = ("shop", "test")
VALUES = yaml.safe_load(LIVE_VALUES)


def application_set(generator=None, spec=(), element=(), **source):
    generator = generator or {"list": {"elements": [{"space": each} | dict(element) for each in SPACES]}}
    template = application("web-{{ .space }}", "{{ .space }}", **source)
    spec = {"goTemplate": True, "generators": [generator], "template": template} | dict(spec)
    return {"root/set.yaml": manifest("argoproj.io/v1alpha1", "ApplicationSet", "all", spec=spec)}


def helm(**fields):
    return {"releaseName": "web"} | fields


def elements(git):
    return git.read("root/set.yaml")["spec"]["generators"][0]["list"]["elements"]


def test_a_value_file_that_is_absent_is_made(git):
    git.write(application_set(helm=helm(valueFiles=["/values/{{ .space }}.yaml"], ignoreMissingValueFiles=True)))
    git.write({"values/test.yaml": "a: 1"})
    assert (git.edit(".", ROOT), git.requests(git.read("values/shop.yaml"))) == ({"values/shop.yaml"}, ADVISED)


def test_an_elements_amounts(git):
    values = {"resources": {"requests": {"cpu": "{{ .cpu }}", "memory": "{{ .memory }}"}}}
    git.write(application_set(element=LIVE, helm=helm(valuesObject=values)))
    assert git.edit(".", ROOT) == {"root/set.yaml"}
    assert elements(git) == [{"space": "shop"} | ADVISED, {"space": "test"} | LIVE]


@pytest.mark.parametrize("element", [{}, {"values": {"a": 1}}, {"values": VALUES}])
def test_an_elements_values(git, element):
    git.write(
        {
            "root/set.yaml": json.dumps(
                application_set(element=element, helm=helm(values="{{ toYaml .values }}"))["root/set.yaml"]
            )
        }
    )
    assert git.edit(".", ROOT) == {"root/set.yaml"}
    shop, test = elements(git)
    assert (git.requests(shop["values"]), test) == (ADVISED, {"space": "test"} | element)


def test_a_generators_file(git):
    generator = {"git": {"repoURL": "git", "files": [{"path": "spaces/*.json"}]}}
    patch = "spec: {source: {helm: {valuesObject: {{ toJson .values }} }}}"
    git.write(application_set(generator, {"templatePatch": patch}, helm=helm()))
    git.write({f"spaces/{each}.json": json.dumps({"space": each, "values": VALUES}) for each in SPACES})
    assert (git.edit(".", ROOT), git.requests(git.read("spaces/shop.json")["values"])) == (
        {"spaces/shop.json"},
        ADVISED,
    )


def test_a_generators_file_that_another_clusters_set_reads_is_left(git):
    generator = {"git": {"repoURL": "git", "files": [{"path": "spaces/*.json"}]}}
    [found] = application_set(generator, helm=helm(values="{{ toYaml .values }}")).values()
    git.write({"root/set.yaml": found, "other/set.yaml": found})
    git.write({"spaces/shop.json": json.dumps({"space": "shop", "values": VALUES})})
    assert (git.edit(".", ROOT), "other/set.yaml deploys" in git.said) == (set(), True)


def test_a_templates_value_is_changed_only_if_all_of_its_applications_were_measured(git, tmp_path):
    git.write(application_set(helm=helm(valuesObject=VALUES)))
    assert (git.edit(".", ROOT), "ApplicationSet all (root/set.yaml)" in git.said.replace(f"{git.root}/", "")) == (
        set(),
        True,
    )
    assert edited(git, ROOT, *flags(tmp_path, workloads=["shop/web", "test/web"])) == {"root/set.yaml"}
    assert (
        git.requests(git.read("root/set.yaml")["spec"]["template"]["spec"]["source"]["helm"]["valuesObject"]) == ADVISED
    )


@pytest.mark.parametrize(
    ("others", "changed"),
    [
        ({}, {"charts/shop/values.yaml"}),
        ({"a.yaml": application("other", "test", path="charts/shop")}, set()),
        ({"big/Chart.yaml": "name: big\ndependencies: [{name: shop, repository: 'file://../charts/shop'}]"}, set()),
        ({"charts/shop/values-prod.yaml": "a: 1"}, set()),
        ({"o/kustomization.yaml": "helmGlobals: {chartHome: ../charts}\nhelmCharts: [{name: shop}]"}, set()),
    ],
    ids=["alone", "an-application", "a-dependency", "other-values", "an-overlay"],
)
def test_in_a_set_over_charts_their_own_values_are_the_place(git, others, changed):
    git.write(chart(folder="charts/shop") | chart(folder="charts/test") | others)
    git.write(application_set(path="charts/{{ .space }}", helm=helm()))
    assert git.edit(".", ROOT) == changed


@pytest.mark.parametrize(
    ("test", "changed"),
    [
        (
            {"test/kustomization.yaml": "resources: [a.yaml]", "test/a.yaml": WEB.replace("web", "other")},
            {"root/set.yaml"},
        ),
        ({}, {"root/set.yaml"}),
        ({"test/kustomization.yaml": "resources: [a.yaml]", "test/a.yaml": WEB}, set()),
        ({"test/a.yaml": WEB.replace("web", "other")}, set()),
    ],
    ids=["another-name", "no-folder", "the-same-name", "no-overlay"],
)
def test_a_shared_overlay_is_patched_in_the_template_if_that_reaches_nothing_else(git, test, changed):
    git.write({name.replace("base", "shop"): text for name, text in BASE.items()} | test)
    git.write(application_set(path="{{ .space }}") | {"other/kustomization.yaml": "resources: [../shop]"})
    assert git.edit(".", ROOT) == changed
    for patch in (
        git.read("root/set.yaml")["spec"]["template"]["spec"]["source"]["kustomize"]["patches"] if changed else ()
    ):
        assert requests_of(yaml.safe_load(patch["patch"])) == ADVISED


def test_a_set_over_clusters_whose_secrets_are_in_git(git):
    for name in SPACES:
        labels = {"argocd.argoproj.io/secret-type": "cluster", "space": name}
        secret = manifest("v1", "Secret", name, stringData={"name": name, "server": f"https://{name}"})
        git.write(
            {f"root/{name}.yaml": secret | {"metadata": {"name": name, "labels": labels}}, f"{name}/web.yaml": WEB}
        )
    generator = {"clusters": {"selector": {"matchExpressions": [{"key": "space", "operator": "Exists"}]}}}
    text = yaml.safe_dump(application_set(generator, path="{{ .space }}")["root/set.yaml"])
    git.write({"root/set.yaml": text.replace(".space", ".name")})
    assert git.edit(".", ROOT) == {"shop/web.yaml"}


def test_a_set_that_deploys_its_own_folder_is_no_loop(git):
    generator = {"git": {"repoURL": "git", "directories": [{"path": "*"}, {"path": "chart", "exclude": True}]}}
    text = yaml.safe_dump(application_set(generator, path="{{ .space }}")["root/set.yaml"])
    git.write({"root/set.yaml": text.replace(".space", ".path.path"), "shop/web.yaml": WEB})
    assert (git.check(ROOT), git.edit(".", ROOT), git.check(), git.edit()) == (0, {"shop/web.yaml"}, 0, set())


@pytest.mark.parametrize(
    "generator", [{"list": {"elements": []}}, {"git": {"repoURL": "git", "directories": [{"path": "absent/*"}]}}]
)
def test_a_generator_that_yields_nothing(git, generator):
    git.write(application_set(generator, path="{{ .space }}") | {"shop/web.yaml": WEB})
    assert (git.edit(".", ROOT), git.check(ROOT), "ApplicationSet all: " in git.said) == (set(), 1, True)


APPLICATIONS = """{{- range $key, $each := .Values.applications }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ $each.name | default $key }}}
spec:
  destination: {namespace: shop}
  source:
    repoURL: git
    path: chart
    helm:
      values: |
        {{- toYaml $.Values.common | nindent 8 }}
        {{- with $each.helmValues }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
"""
LISTED = "common: {a: 1}\napplications:\n- name: web  # ours\n- name: other\n"


def of_applications(values=LISTED, folder="apps"):
    return chart(values=values, folder=folder) | {f"{folder}/templates/web.yaml": APPLICATIONS}


def root(*files, name="root"):
    return {f"{name}/root.yaml": application("root", "argocd", path="apps", helm={"valueFiles": list(files)})}


@pytest.mark.parametrize(
    ("files", "flags", "changed"),
    [
        (of_applications() | root(), [], "apps/values.yaml"),
        (of_applications() | root("values.yaml"), [ROOT], "apps/values.yaml"),
        (of_applications(), ["--entry=apps"], "apps/values.yaml"),
        (of_applications(), ["--entry=apps/values.yaml"], "apps/values.yaml"),
        (of_applications("") | root("/prod.yaml") | {"prod.yaml": LISTED}, [], "prod.yaml"),
        (
            of_applications("") | {f"apps/values-{each}.yaml": LISTED for each in "ab"},
            ["--entry=apps/values-a.yaml"],
            "apps/values-a.yaml",
        ),
        (
            of_applications("") | root("values-a.yaml") | {f"apps/values-{each}.yaml": LISTED for each in "ab"},
            [ROOT],
            "apps/values-a.yaml",
        ),
    ],
)
def test_a_charts_application_gets_its_values_in_its_own_element(git, files, flags, changed):
    git.write(files)
    assert (git.check(*flags), git.edit(".", *flags)) == (0, {changed})
    web, other = git.read(changed)["applications"]
    assert (git.requests(web["helmValues"]), other) == (ADVISED, {"name": "other"})
    assert "# ours" in (git.root / changed).read_text()


def test_a_key_that_replaces_the_one_for_all_restates_the_rest_of_it(git):
    common = {"resources": {"requests": LIVE | {"ephemeral-storage": "1Gi"}}}
    git.write(
        of_applications(json.dumps({"common": common, "applications": [{"name": "web"}, {"name": "other"}]})) | root()
    )
    assert git.edit() == {"apps/values.yaml"}
    values = git.read("apps/values.yaml")
    assert values["common"] == common
    assert values["applications"][0]["helmValues"] == {
        "resources": {"requests": ADVISED | {"ephemeral-storage": "1Gi"}}
    }


@pytest.mark.parametrize(
    ("values", "changed"), [("common: {a: 1}\napplications: {web: {}, other: {}}", {"root/root.yaml"}), (LISTED, set())]
)
def test_elements_that_two_clusters_share_are_overridden_unless_that_would_copy_their_list(git, values, changed):
    git.write(of_applications(values) | root() | root(name="other"))
    assert git.edit(".", ROOT) == changed


@pytest.mark.parametrize("name", ["apps/{}.yaml", "apps/envs/{}.yaml", "envs/{}/values.yaml"])
def test_whatever_looks_like_the_charts_values_is_a_cluster(git, name):
    git.write(of_applications("common: {a: 1}\napplications: {web: {}}"))
    git.write({name.format(each): f"common: {{env: {each}}}" for each in ("prod", "staging")})
    assert (git.edit(), f"--entry {name.format('prod')} or {name.format('staging')}" in git.said) == (set(), True)
    assert (git.edit(".", "--entry=apps"), git.edit(".", "--entry", name.format("prod"))) == (
        set(),
        {name.format("prod")},
    )


@pytest.mark.parametrize(("folder", "changed"), [("tests/data", {"apps/values.yaml"}), ("envs/test", set())])
def test_a_fixture_is_no_cluster(git, folder, changed):
    git.write(of_applications() | {f"{folder}/values.yaml": "common: {a: 2}"})
    assert git.edit(".", "--entry=apps") == changed


def test_a_set_that_cannot_be_read_is_named_before_a_destination_is_missed(git):
    git.write(application_set(path="{{ .absent }}"))
    assert (git.check(ROOT, "--destination=prod"), "has no value: absent" in git.said) == (1, True)


def test_a_chart_that_nothing_deploys_names_its_entries(git):
    git.write(of_applications("") | {"apps/values-prod.yaml": LISTED})
    assert (git.edit(), "give --entry apps/values-prod.yaml" in git.said) == (set(), True)


def test_check_follows_a_chart_and_a_set_to_the_line(git):
    harm = "  helmValues:\n    resources:\n      limits: {memory: 16Mi}\n- name: other"
    git.write(of_applications(LISTED.replace("- name: other", harm)) | root())
    assert (git.check(ROOT), "apps/values.yaml:6: error" in git.said) == (3, True)
    git.write(application_set(path="{{ .space }}") | {f"{each}/web.yaml": HARMFUL for each in SPACES})
    assert (git.check("--entry=root/set.yaml"), "shop/web.yaml:9: error" in git.said) == (3, True)


def test_a_pulled_chart_of_applications(git, charts_url):
    own = git.files()
    git.write(
        of_applications("", "chart")
        | {"chart/templates/web.yaml": APPLICATIONS.replace("repoURL: git", "repoURL: {{ $.Values.repoURL }}")}
    )
    git.publish(charts_url)
    values = yaml.safe_load(LISTED) | {"repoURL": "git"}
    git.write(
        own | {"root/root.yaml": application("root", repoURL=charts_url, chart="shop", helm={"valuesObject": values})}
    )
    assert git.edit() == {"root/root.yaml"}
    web, _ = git.read("root/root.yaml")["spec"]["source"]["helm"]["valuesObject"]["applications"]
    assert git.requests(web["helmValues"]) == ADVISED

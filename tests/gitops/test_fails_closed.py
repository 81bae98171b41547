"""`check` passes only what it has read, and `edit` says what it has not."""

import json

import pytest
import yaml

from tests.builders import manifest
from tests.gitops.releases import HARMFUL, WEB, chart, git_fixture  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_flux import flux

OTHER = WEB.replace("name: web", "name: other")
APPLICATIONS = {
    "more/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
    "more/templates/a.yaml": application(),
}
UNREAD = {
    "invalid": {"more/a.yaml": f'{HARMFUL}        args: ["$(POD_NAME)", [['},
    "duplicate": {"more/a.yaml": f'{HARMFUL}        args: ["$(POD_NAME) {{{{ a }}}} ${{B}}"]\n        args: []'},
    "late merge": {"more/a.yaml": WEB.replace("2Gi", "2Gi, <<: {memory: 8Mi}")},
    "cut JSON": {"more/a.json": json.dumps(yaml.safe_load(HARMFUL))[:30]},
    "UTF-16": {"more/a.yaml": HARMFUL.encode("utf-16")},
    "Latin-1": {"more/a.yaml": f"# é\n{HARMFUL}".encode("latin-1")},
    "large": {"more/a.yaml": HARMFUL + "#" * (16 << 20)},
    "ApplicationSet": {"more/a.yaml": manifest("argoproj.io/v1alpha1", "ApplicationSet", "all", spec={})},
    "k3s": {"more/a.yaml": manifest("helm.cattle.io/v1", "HelmChart", "web", spec={})},
    "helmfile": {"more/helmfile.yaml": "releases: [{name: web, chart: ../chart, postRenderer: a}]"},
    "templated helmfile": {"more/helmfile.yaml.gotmpl": "{{ a }}"},
    "helmfile by another name": {"more/prod.yaml": "releases:\n- name: web\n  chart: ../chart"},
    "Skaffold": {"more/skaffold.yaml": "apiVersion: skaffold/v4beta6\ndeploy:\n  helm:\n    releases: [{name: web}]"},
    "Jsonnet": {"more/main.jsonnet": "{}"},
    "Terraform": {"more/main.tf": 'resource "helm_release" "web" {}'},
    "chart of Applications": APPLICATIONS,
    "plugin": {"more/a.yaml": application(plugin={"name": "tanka"})},
    "another repository": {"more/a.yaml": flux("kustomize", "Kustomization", "web", "flux", path="./absent")},
    "artifact": {"more/a.yaml": flux("kustomize", "Kustomization", "a", "b", sourceRef={"kind": "ExternalArtifact"})},
    "two kustomizations": {"more/kustomization.yaml": "resources: []", "more/kustomization.yml": "resources: []"},
}


@pytest.mark.parametrize("files", UNREAD.values(), ids=UNREAD)
def test_what_was_not_read_fails_by_name_unless_it_is_excluded(git, files):
    git.write(files | {"web.yaml": WEB})
    result = git.run("check")
    [line] = result.stdout.splitlines()
    assert (result.exit_code, f"{next(iter(files))}:1: error: not checked: " in line) == (1, True)
    assert git.check("--exclude=more/*") == 0
    assert git.run("edit", "--strict").exit_code == 3
    assert "Resizes 1 container in 1 file" in git.said and "1 file could not be read" in git.said


@pytest.mark.parametrize("pattern", ["more", "./more/", "more/deep/a.*", "*.jsonnet", "**/a.jsonnet", "more/**/deep/*"])
def test_ways_to_spell_an_exclusion(git, pattern):
    git.write({"prod/web.yaml": WEB, "prod/more/deep/a.jsonnet": "{}"})
    assert (git.check("--exclude", pattern, path="prod"), git.check("--exclude=deep", path="prod")) == (0, 1)


def test_a_link_to_nothing_goes_by_its_own_name(git):
    git.write({"web.yaml": WEB})
    git.link("more/a.yaml", "absent.yaml")
    assert (git.check(), "more/a.yaml:1: error: not checked: No such file" in git.said) == (1, True)


def test_a_variable_in_resources_fails_a_strict_edit(git):
    git.write({"web.yaml": WEB.replace("2Gi", '"${MEMORY}"')})
    assert (git.run("edit").exit_code, git.run("edit", "--strict").exit_code) == (0, 3)


def test_harm_wins(git):
    git.write(UNREAD["Jsonnet"] | {"web.yaml": HARMFUL})
    assert (git.check(), "main.jsonnet" in git.said) == (3, True)


def in_list(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


POINTING = {"apps/web.yaml": application(path="more", directory={"recurse": True})}
TO_ARGO = '- {op: add, path: /apiVersion, value: "argoproj\\x2eio/v1"}'
HIDDEN = {
    "a hidden file": {"more/.web.yaml": HARMFUL},
    "a hidden folder": {".more/web.yaml": HARMFUL},
    "node_modules": {"node_modules/web.yaml": HARMFUL},
    "an escape": {"more/web.yaml": HARMFUL.replace("kind", '"\\x6bind"')},
    "binary": {"more/web.yaml": HARMFUL.replace("limits", "!!binary bGltaXRz ")},
    "a list in a list": {"more/web.yaml": in_list(in_list(yaml.safe_load(HARMFUL)))},
    "an overlay that an unused component names": {
        "more/web.yaml": HARMFUL,
        "more/kustomization.yaml": "resources: [web.yaml]",
        "c/kustomization.yaml": "kind: Component\nresources: [../more]",
    },
    "beside a Chart.yaml": {"more/web.yaml": HARMFUL, "more/Chart.yaml": "name: a"},
    "in a chart's folder": POINTING | {"more/a/templates/web.yaml": HARMFUL, "more/a/Chart.yaml": "name: a"},
    "an overlay that is a chart too": {
        "more/templates/web.yaml": HARMFUL,
        "more/Chart.yaml": "name: a",
        "more/kustomization.yaml": "resources: [templates/web.yaml]",
    },
    "a base that an Application deploys": POINTING
    | {
        "more/web.yaml": HARMFUL,
        "more/kustomization.yaml": "resources: [web.yaml]",
        "test/kustomization.yaml": "namespace: test\nresources: [../more]",
    },
    "an Application that a patch makes": chart(values="resources: {limits: {memory: 16Mi}}")
    | {
        "more/a.yaml": application() | {"apiVersion": "example/v1"},
        "more/kustomization.yaml": {
            "resources": ["a.yaml"],
            "patches": [{"target": {"name": "web"}, "patch": TO_ARGO}],
        },
    },
}


@pytest.mark.parametrize("files", HIDDEN.values(), ids=HIDDEN)
def test_harm_is_found_wherever_it_is_deployed_from(git, files):
    git.write(files)
    assert (git.check(), "memory limit of 16Mi" in git.said) == (3, True)


@pytest.mark.parametrize(("target", "code"), [("../elsewhere", 3), ("../../outside", 1), ("..", 1), (".", 0)])
def test_a_linked_folder(git, target, code):
    git.write({"prod/web.yaml": WEB, "elsewhere/web.yaml": HARMFUL, "../outside/web.yaml": HARMFUL})
    git.link("prod/more", target)
    assert (git.check(path="prod"), "prod/more" in git.said) == (code, code == 1)


@pytest.mark.parametrize(
    "text",
    [
        WEB.replace("name: web", "name: {{ .name }}"),
        "{{- if .on }}\n" + WEB + "{{- end }}\n",
        "{% for each in all %}\n" + WEB + "{% endfor %}\n",
        WEB.replace("2Gi", "${MEMORY}"),
        WEB.replace("2Gi", '"${MEMORY}"'),
        "- hosts: all\n  tasks: [",
        "name: été".encode("latin-1"),
        "kind: Deployment\nreplicas: 2",
    ],
)
def test_templates_and_foreign_yaml_are_no_failure(git, text):
    git.write({"web.yaml": WEB, "other.yaml": text, "main.tf": 'resource "aws_vpc" "a" {}'})
    assert git.check() == 0


@pytest.mark.parametrize(
    "text", [WEB.replace("2Gi", '"${MEMORY}"'), WEB.replace("web", '"${APP}"'), WEB.replace("web", "{{ .name }}")]
)
def test_what_a_controller_deploys_is_no_template(git, text):
    pointing = flux("kustomize", "Kustomization", "a", "b", path="more", postBuild={"substitute": {"OTHER": "8Mi"}})
    git.write({"a.yaml": pointing, "more/web.yaml": text})
    assert (git.check(), "more/web.yaml:1: error: not checked" in git.said) == (1, True)


@pytest.mark.parametrize(
    "files",
    [
        {"prod/app.yaml": application("a", path="other"), "other/web.yaml": HARMFUL},
        {
            "prod/a.yaml": "resources: {limits: {memory: 16Mi}}",
            "app.yaml": application(helm={"valueFiles": ["/prod/a.yaml"]}),
        },
        {"prod/a.yaml": "resources: {limits: {memory: 16Mi}}", "helmfile.yaml": "releases: [{values: [prod/a.yaml]}]"},
        chart(folder="prod/chart") | {"app.yaml": application(path="prod/chart")},
        {
            "prod/c/kustomization.yaml": "kind: Component\npatches: [{path: a.yaml}]",
            "prod/c/a.yaml": HARMFUL,
            "o/kustomization.yaml": "components: [../prod/c]",
        },
    ],
    ids=["its-folder", "values", "a-helmfiles-values", "a-chart", "a-component"],
)
def test_a_workload_that_is_only_partly_under_the_path(git, files):
    git.write(files | {"prod/web.yaml": WEB})
    assert (git.check(path="prod"), "outside the path; give " in git.said) == (1, True)


def test_a_path_that_an_override_changes_is_not_taken_as_written(git):
    patch = {"target": {"name": "inner"}, "patch": "- {op: replace, path: /spec/path, value: b}"}
    git.write({"root/a.yaml": flux("kustomize", "Kustomization", "outer", "f", path="apps", patches=[patch])})
    git.write({"apps/a.yaml": flux("kustomize", "Kustomization", "inner", "f", path="a"), "a/a.yaml": OTHER})
    # Only a controller makes a workload of a base that an overlay includes.
    git.write({"b/b.yaml": HARMFUL, "b/kustomization.yaml": "resources: [b.yaml]"})
    git.write({"test/kustomization.yaml": "namespace: test\nresources: [../b]"})
    assert (git.check(), "b/b.yaml:9: error" in git.said) == (3, True)


def test_another_clusters_files_do_not_pass(git):
    git.write({"web.yaml": OTHER})
    assert (git.check(), "nothing was checked" in git.said) == (1, True)


@pytest.mark.parametrize("beside", [{}, {"other.yaml": OTHER}])
def test_an_edit_fails_where_nothing_that_runs_could_be_rendered(git, tmp_path, beside):
    git.write(beside | {"web.yaml": application(repoURL="https://127.0.0.1:1", chart="shop")})
    result = git.run("edit", "--summary", tmp_path / "pr.md")
    [line] = result.stderr.splitlines()
    assert (result.exit_code, "web.yaml: the pull from 127.0.0.1 failed" in line) == (1, True)
    assert not (tmp_path / "pr.md").exists()

"""Layouts in which it is not plain who reads a value: no other cluster may be resized, and no harm may pass."""

import json

import pytest

from tests.builders import MI, NOW, cli, container, pod, stamp
from tests.gitops.cluster import runner
from tests.gitops.releases import HARMFUL, LIVE, LIVE_VALUES, WEB, chart, git_fixture  # noqa: F401

STAGING = ("--entry", "clusters/staging")
BASE = {"base/web.yaml": WEB, "base/kustomization.yaml": "resources: [web.yaml]\n"}
API = {"api/api.yaml": WEB.replace("name: web", "name: api")}
FROM_VARS = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
FOLDERS = {"git": {"repoURL": "https://git.example/p.git", "directories": [{"path": "apps/*"}]}}
APPS = {
    "apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
    "apps/values.yaml": "applications:\n- name: web\n  helmValues:\n    note: kept\n",
    "apps/templates/a.yaml": """{{- range .Values.applications }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ .name }}, namespace: argocd}
spec:
  destination: {name: in-cluster, namespace: shop}
  source:
    repoURL: https://git.example/p.git
    path: chart
    helm:
      values: |
        {{- toYaml .helmValues | nindent 8 }}
{{- end }}
""",
}


def thing(api_version, kind, name, namespace, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def sync(path, name="apps", source="flux-system", namespace="flux-system", **more):
    spec = {"sourceRef": {"kind": "GitRepository", "name": source}, "path": f"./{path}", **more}
    return thing("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, namespace, spec=spec)


def config_map(name, namespace="flux-system", **data):
    return thing("v1", "ConfigMap", name, namespace, data=data)


def release(**more):
    own = {"spec": {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}}
    return thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", "shop", spec={"chart": own, **more})


def application(name, path, destination=None, **more):
    spec = {
        "destination": {"namespace": "shop", **(destination or {"name": "in-cluster"})},
        "source": {"repoURL": "https://git.example/p.git", "path": path, **more},
    }
    return thing("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


def application_set(generator, name, path, cluster="in-cluster", **more):
    template = {"metadata": {"name": name}, "spec": application(name, path, {"name": cluster}, **more)["spec"]}
    spec = {"goTemplate": True, "generators": [generator], "template": template}
    return thing("argoproj.io/v1alpha1", "ApplicationSet", "all", "argocd", spec=spec)


def cluster_secret(name):
    secret = thing("v1", "Secret", name, "argocd", stringData={"name": name, "server": f"https://{name}.example"})
    secret["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "cluster"}
    return secret


def with_variables(cpu="${CPU}", memory="${MEM}"):
    block = f"\n          requests:\n            cpu: {cpu}\n            memory: {memory}"
    return WEB.replace(" {requests: {cpu: '2', memory: 2Gi}}", block)


def running(folder, *names):
    folder.mkdir(exist_ok=True)
    pods = [pod(f"{name}-1", [container(**LIVE)], owner=("Deployment", name)) for name in names]
    return runner(folder, pods, {"app": (0, 100 * MI)})


def fleet(tmp_path, **clusters):
    listed = []
    for name, (entry, workload) in clusters.items():
        running(folder := tmp_path / name, workload)
        args = ["--from", str(folder / "cluster.json"), "--now", stamp(NOW), "--state-dir", str(folder / "state")]
        listed.append({"name": name, "entry": entry, "args": args})
    (tmp_path / "fleet.yaml").write_text(json.dumps({"clusters": listed}))
    return tmp_path / "fleet.yaml"


# What another cluster gets too


@pytest.mark.parametrize(
    "production",
    [
        {"hub/set.yaml": application_set({"clusters": {}}, "root-{{.name}}", "apps", "{{.name}}")},
        {"clusters/prod/root.yaml": application("root", "apps", plugin={"name": "vault"})},
        {"clusters/prod/root.yaml": application("root", "apps", helm={"valueFiles": ["secrets://prod.yaml"]})},
        {"prod/helmfile.yaml": "releases:\n- {name: root, namespace: argocd, chart: ../apps}\n"},
        {"tf/main.tf": 'resource "helm_release" "root" {\n  chart = "../apps"\n}\n'},
    ],
    ids=["unread set", "plugin", "helm-secrets", "helmfile", "terraform"],
)
def test_another_reader_of_a_chart_of_applications_also_reads_what_those_deploy(git, production):
    git.write(APPS | production | {"clusters/staging/root.yaml": application("root", "apps")})
    assert not git.edit(".", *STAGING) & {"chart/values.yaml", "apps/values.yaml"}


@pytest.mark.parametrize("name", ["apps/{}.yaml", "apps/envs/{}.yaml", "apps/{}/values.yaml"])
def test_a_sibling_of_the_entrys_values_file_is_another_clusters(git, name):
    git.write(APPS | {name.format(each): {"env": each} for each in ("staging", "prod")})
    assert not git.edit(".", "--entry", name.format("staging")) & {"chart/values.yaml", "apps/values.yaml"}


def test_a_folders_values_do_not_go_into_the_template_for_all_folders(git):
    """The next folder that anybody adds would get 10m and 110Mi, over its own values."""
    everything = application_set(FOLDERS, "{{.path.basename}}", "{{.path.path}}")
    git.write(chart(folder="apps/web") | {"root/set.yaml": everything})
    assert git.edit(".", "--entry", "root") == {"apps/web/values.yaml"}


def test_two_charts_do_not_get_one_size_through_the_template(git, tmp_path):
    everything = application_set(FOLDERS, "{{.path.basename}}", "{{.path.path}}")
    small = "resources: {requests: {cpu: 10m, memory: 110Mi}}"
    git.write(chart(folder="apps/web") | chart(folder="apps/api", values=small))
    git.write({f"clusters/{each}/set.yaml": everything for each in ("staging", "prod")})
    pods = [
        pod("web-1", [container(**LIVE)]),
        pod("api-1", [container(cpu="10m", memory="110Mi")], owner=("Deployment", "api")),
    ]
    done = runner(tmp_path, pods, {"app": (0.5, 400 * MI)})("edit", git.root, *STAGING)
    assert "valuesObject" not in done.stdout


def test_a_variable_that_an_unread_kustomization_gets_too_is_set_inline(git):
    git.write(
        {
            "base/web.yaml": with_variables(),
            "clusters/staging/vars.yaml": config_map("vars", CPU="2", MEM="2Gi"),
            "clusters/staging/apps.yaml": sync("base", postBuild=FROM_VARS),
            "clusters/staging/tenant.yaml": sync("deploy", "tenant", "team-repo", postBuild=FROM_VARS),
        }
    )
    assert git.edit(".", *STAGING) == {"clusters/staging/apps.yaml"}


def test_a_clusters_generator_may_find_clusters_whose_secrets_are_not_plain_in_git(git):
    labels = {"argocd.argoproj.io/secret-type": "cluster"}
    spec = {"target": {"template": {"metadata": {"labels": labels}}}}
    everywhere = application_set({"clusters": {"selector": {"matchLabels": labels}}}, "{{.name}}", "base", "{{.name}}")
    prod = thing("external-secrets.io/v1", "ExternalSecret", "prod", "argocd", spec=spec)
    git.write(
        BASE | {"root/staging.yaml": cluster_secret("staging"), "root/prod.yaml": prod, "root/set.yaml": everywhere}
    )
    assert git.edit(".", "--entry", "root", "--destination", "staging") == set()


def test_a_cluster_that_mirrors_the_entry_is_not_the_entrys_cluster(git):
    git.write(
        BASE
        | {
            "clusters/staging/apps.yaml": sync("base"),
            "clusters/dr/flux-system/sync.yaml": sync("clusters/dr", "flux-system"),
            "clusters/dr/mirror.yaml": sync("clusters/staging", "mirror"),
        }
    )
    assert git.edit(".", *STAGING) == set()


# Harm that `check` must find


def test_a_kustomization_of_the_root_with_a_namespace_is_checked_or_named(git, tmp_path):
    git.write(BASE | API | {"base/web.yaml": HARMFUL, "kustomization.yaml": "resources: [base]\n"})
    git.write(
        {"clusters/staging/a.yaml": sync("", targetNamespace="shop"), "clusters/staging/b.yaml": sync("api", "api")}
    )
    assert running(tmp_path, "web", "api")("check", git.root, *STAGING).exit_code in (1, 3)


def test_another_clusters_config_map_does_not_stand_in(git):
    """Staging has no such ConfigMap, and so gets the chart's 16Mi."""
    roomy = "resources: {requests: {cpu: '2', memory: 2Gi}, limits: {memory: 2Gi}}"
    git.write(chart(values="resources: {requests: {cpu: '2', memory: 8Mi}, limits: {memory: 16Mi}}"))
    git.write({f"clusters/{each}/apps.yaml": sync("base") for each in ("staging", "prod")})
    git.write({"base/web.yaml": release(valuesFrom=[{"kind": "ConfigMap", "name": "own", "optional": True}])})
    git.write({"clusters/prod/own.yaml": config_map("own", "shop", **{"values.yaml": roomy})})
    assert git.check(*STAGING) in (1, 3)


def test_another_clusters_config_map_holds_no_edit_back(git):
    git.write({f"clusters/{each}/apps.yaml": sync("base") for each in ("staging", "prod")})
    git.write({"base/web.yaml": release(valuesFrom=[{"kind": "ConfigMap", "name": "own", "optional": True}])})
    git.write({"clusters/prod/own.yaml": config_map("own", "shop", **{"values.yaml": LIVE_VALUES})})
    assert git.edit(".", *STAGING) == {"clusters/staging/apps.yaml"}


@pytest.mark.parametrize(
    ("ours", "server"),
    [("staging", "https://staging.example"), ("in-cluster", "https://kubernetes.default.svc.cluster.local")],
)
def test_a_destination_is_the_same_by_name_and_by_server(git, tmp_path, ours, server):
    git.write(BASE | API | {"base/web.yaml": HARMFUL, "root/secret.yaml": cluster_secret("staging")})
    git.write({"root/api.yaml": application("api", "api", {"name": ours})})
    git.write({"root/web.yaml": application("web", "base", {"server": server})})
    done = running(tmp_path, "web", "api")("check", git.root, "--entry", "root", "--destination", ours)
    assert done.exit_code in (1, 3)


def test_variables_are_found_however_late_their_config_map_is_reached(git):
    git.write(
        {
            "base/web.yaml": with_variables("${CPU:=2}", "${MEM:=2Gi}"),
            "clusters/staging/apps.yaml": sync("base", postBuild=FROM_VARS),
            "clusters/staging/infra.yaml": sync("infra", "infra", postBuild={"substitute": {"ENV": "staging"}}),
            "infra/config.yaml": sync("config/${ENV}", "config"),
            "config/staging/vars.yaml": config_map("vars", CPU="2", MEM="8Mi"),
        }
    )
    assert git.check(*STAGING) == 3


def test_a_default_is_not_the_value_where_a_secret_may_set_it(git):
    git.write(
        {
            "base/web.yaml": with_variables("${CPU:=2}", "${MEM:=2Gi}"),
            "clusters/staging/apps.yaml": sync("base", postBuild={"substituteFrom": [{"kind": "Secret", "name": "s"}]}),
            "clusters/staging/secret.yaml": thing("v1", "Secret", "s", "flux-system", stringData={"MEM": "8Mi"}),
        }
    )
    assert git.check(*STAGING) in (1, 3)


def test_a_namesake_in_another_namespace_is_not_the_controller_itself(git):
    again = sync("base", namespace="other", targetNamespace="shop", patches=[{"patch": HARMFUL}])
    git.write(BASE | {"clusters/staging/apps.yaml": sync("base"), "base/again.yaml": again})
    git.write({"base/kustomization.yaml": "resources: [web.yaml, again.yaml]\n"})
    assert git.check(*STAGING) in (1, 3)


# What has a place of its own all the same


@pytest.mark.parametrize(
    ("values", "edited"),
    [
        ("resources:\n  requests:\n    cpu: {{.cpu}}\n    memory: {{.memory}}\n", "root/set.yaml"),
        ("{{ toYaml .values }}\n", "root/set.yaml"),
        ("cluster: {{.name}}\n", "values/staging.yaml"),
    ],
    ids=["amounts", "toYaml", "only a name"],
)
def test_a_sets_values_may_have_unquoted_parameters(git, values, edited):
    elements = [{"name": each, **LIVE, "values": {"note": "kept"}} for each in ("staging", "prod")]
    helm = {"releaseName": "web", "values": values}
    if edited.startswith("values/"):
        helm["valueFiles"] = ["../values/{{.name}}.yaml"]
        git.write({f"values/{each}.yaml": "note: kept\n" for each in ("staging", "prod")})
    git.write(
        {
            "root/set.yaml": application_set(
                {"list": {"elements": elements}}, "{{.name}}", "chart", "{{.name}}", helm=helm
            )
        }
    )
    assert git.edit(".", "--entry", "root", "--destination", "staging") == {edited}, git.said


@pytest.mark.parametrize(
    ("files", "hub", "east"),
    [
        (
            {"root/a.yaml": application("api", "api"), "root/b.yaml": application("web", "base", {"name": "east"})},
            "root",
            "root",
        ),
        (
            {
                "clusters/hub/api.yaml": sync("api", "api"),
                "clusters/hub/east.yaml": sync(
                    "clusters/east", "east", kubeConfig={"secretRef": {"name": "east-login"}}
                ),
                "clusters/east/kustomization.yaml": "resources: [../../base]\n",
            },
            "clusters/hub",
            "clusters/east",
        ),
    ],
    ids=["argo", "flux"],
)
def test_a_hub_in_the_fleet_does_not_hold_back_its_spokes(git, tmp_path, files, hub, east):
    git.write(BASE | API | files)
    done = cli("edit", git.root, "--fleet", fleet(tmp_path, hub=(hub, "api"), east=(east, "web")))
    assert "base/web.yaml" in done.stdout, done.stderr


def test_a_variable_that_an_unmeasured_namespace_gets_too_is_set_inline(git):
    git.write(
        {
            "base/web.yaml": with_variables(),
            "clusters/staging/vars.yaml": config_map("vars", CPU="2", MEM="2Gi"),
            "clusters/staging/apps.yaml": sync("base", targetNamespace="shop", postBuild=FROM_VARS),
            "clusters/staging/other.yaml": sync("base", "other", targetNamespace="other", postBuild=FROM_VARS),
        }
    )
    assert git.edit(".", *STAGING) == {"clusters/staging/apps.yaml"}, git.said


def test_a_variable_may_reach_its_release_through_values_from(git):
    values = "resources:\n  requests:\n    cpu: ${CPU}\n    memory: ${MEM}\n"
    git.write(
        {
            "base/web.yaml": release(valuesFrom=[{"kind": "ConfigMap", "name": "own"}]),
            "base/values.yaml": config_map("own", "shop", **{"values.yaml": values}),
            "clusters/staging/apps.yaml": sync("base", postBuild={"substitute": {"CPU": "2", "MEM": "2Gi"}}),
        }
    )
    assert git.edit(".", *STAGING) == {"clusters/staging/apps.yaml"}, git.said

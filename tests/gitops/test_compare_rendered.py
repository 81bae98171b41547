"""`compare --expect` on what `edit` takes. The pods have 2 cores and 2Gi unless a test says otherwise."""

import json
import shlex

import pytest
import yaml

from fitgauge.kube.client import ApiClient
from tests.builders import cli, container, manifest, node, pod, saved, status
from tests.gitops.releases import LIVE, WEB, git_fixture  # noqa: F401
from tests.gitops.test_argo_cd import application

RAISED = "2060m"  # 3% over 2 cores
MESHED = {"sidecar.istio.io/status": "{}"}
SOURCE = {"kind": "GitRepository", "name": "flux-system"}


def running(name="web", kind="Deployment", named="app", namespace="shop", more=(), **amounts):
    containers = [container(named, **LIVE | amounts), *more]
    owner = (kind, name)
    return pod(f"{name}-0", containers, owner=owner, namespace=namespace, annotations=MESHED if more else None)


def resources(cpu):
    return {"resources": {"requests": LIVE | {"cpu": cpu}}}


def web(cpu="2", name="web", namespace="shop", annotations=None):
    template = {"metadata": {"annotations": annotations}, "spec": {"containers": [{"name": "app"} | resources(cpu)]}}
    return manifest("apps/v1", "Deployment", name, namespace, spec={"template": template})


def overlays(cpu="2", **fields):
    base = {"base/web.yaml": web(cpu), "base/kustomization.yaml": {"resources": ["web.yaml"]}}
    return base | {f"{name}/kustomization.yaml": {"resources": ["../base"]} | own for name, own in fields.items()}


def flux(**variables):
    spec = {"path": "./apps", "sourceRef": SOURCE, "postBuild": {"substitute": variables}}
    sync = manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", spec=spec)
    return {"clusters/prod/apps.yaml": sync, "apps/web.yaml": web("${CPU}")}


def application_set(generator, server="{{server}}"):
    template = application(
        name="web-{{name}}", helm={"releaseName": "web", "valuesObject": resources("{{values.cpu}}")}
    )
    template["spec"]["destination"]["server"] = server
    spec = {"generators": [generator], "template": {key: template[key] for key in ("metadata", "spec")}}
    return {"argocd/set.yaml": manifest("argoproj.io/v1alpha1", "ApplicationSet", "web", "argocd", spec=spec)}


def hub(**cpus):
    elements = [{"name": name, "server": f"https://{name}", "values.cpu": cpu} for name, cpu in cpus.items()]
    return application_set({"list": {"elements": elements}})


def custom(api_version, kind, name="db", labels=None, **spec):
    return manifest(api_version, kind, name, metadata={"labels": labels or {}}, spec=spec)


@pytest.fixture
def compare(git, tmp_path, monkeypatch):
    """Gives the exit code of --strict, and each verdict by its workload. Standard error is in `git.said`."""
    monkeypatch.chdir(git.root)
    monkeypatch.setattr(ApiClient, "discover", lambda *_: pytest.fail("it looked for a cluster"))

    def run(live, *flags, path="."):
        side = saved(tmp_path / "now.json", node(cpu=64), *live)
        result = cli("compare", side, side, "--expect", path, *flags, "--strict", "--format=json")
        git.said = result.stderr
        rows = json.loads(result.stdout)["workloads"] if result.stdout else []
        worst_last = sorted((row for row in rows if row["expected"]), key=lambda row: row["expected"] != "applied")
        return result.exit_code, {row["workload"]: row["expected"] for row in worst_last}

    return run


APPLIED, NOT_APPLIED = (0, {"web": "applied"}), (3, {"web": "not applied"})
ROLLOUT = custom("argoproj.io/v1alpha1", "Rollout", "canary", workloadRef={"kind": "Deployment", "name": "web"})
RELEASE = {"name": "web", "namespace": "shop", "chart": "./chart"}
CHART = {"chart": {"spec": {"chart": "./chart", "sourceRef": SOURCE}}}
POOL = custom("kafka.strimzi.io/v1", "KafkaNodePool", "pool", {"strimzi.io/cluster": "db"})
# The files for a CPU request, the path and its flags, and the pod.
LAYOUTS = {
    "plain": (lambda cpu: {"web.yaml": web(cpu)}, ".", running()),
    "plain folder": (lambda cpu: {"k8s/web.yaml": web(cpu)}, "k8s", running()),
    "plain file": (lambda cpu: {"web.yaml": web(cpu)}, "web.yaml --entry web.yaml", running()),
    "overlay": (lambda cpu: overlays(cpu, prod={"namePrefix": "prod-"}), "prod", running("prod-web")),
    "kustomization": (lambda cpu: overlays(cpu, prod={}), "prod/kustomization.yaml", running()),
    "mere base": (lambda cpu: overlays(cpu, prod={"namespace": "eu"}), ".", running(namespace="eu")),
    "entry": (lambda cpu: overlays(cpu, prod={}, test={}), ". --entry prod", running()),
    "Application": (lambda cpu: {"a.yaml": application(helm={"valuesObject": resources(cpu)})}, "a.yaml", running()),
    "ApplicationSet": (lambda cpu: hub(eu=cpu, us="1"), ". --entry argocd --destination https://eu", running()),
    "Flux": (lambda cpu: flux(CPU=cpu), ". --entry clusters/prod", running()),
    "HelmRelease": (
        lambda cpu: {
            "r.yaml": custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", values=resources(cpu), **CHART)
        },
        ".",
        running(),
    ),
    "helmfile": (
        lambda cpu: {"helmfile.yaml": {"releases": [RELEASE | {"values": [resources(cpu)]}]}},
        "helmfile.yaml",
        running(),
    ),
    "values": (
        lambda cpu: {"prod.yaml": resources(cpu)},
        "prod.yaml --chart ./chart --release web --release-namespace shop",
        running(),
    ),
    "sidecar": (
        lambda cpu: {"web.yaml": web(annotations={"sidecar.istio.io/proxyCPU": cpu})},
        ".",
        running(more=[container("istio-proxy", "2")]),
    ),
    "workloadRef": (lambda cpu: {"a.yaml": yaml.safe_dump_all([web(cpu), ROLLOUT])}, ".", running("canary", "Rollout")),
    "workloadRef apart": (lambda cpu: {"a.yaml": web(cpu), "b.yaml": ROLLOUT}, ".", running("canary", "Rollout")),
    "Prometheus": (
        lambda cpu: {"db.yaml": custom("monitoring.coreos.com/v1", "Prometheus", **resources(cpu))},
        "db.yaml",
        running("prometheus-db-shard-1", "StatefulSet", "prometheus"),
    ),
    "an operator's default": (
        lambda cpu: {
            "db.yaml": custom("monitoring.coreos.com/v1", "Alertmanager", resources={"requests": {"cpu": cpu}})
        },
        ".",
        running("alertmanager-db", "StatefulSet", "alertmanager", memory="200Mi"),
    ),
    "CloudNativePG": (
        lambda cpu: {"db.yaml": custom("postgresql.cnpg.io/v1", "Cluster", **resources(cpu))},
        ".",
        running("db", "Cluster", "postgres"),
    ),
    "Strimzi": (
        lambda cpu: {"db.yaml": custom("kafka.strimzi.io/v1", "Kafka", kafka=resources(cpu)), "pool.yaml": POOL},
        ".",
        running("db-pool", "StrimziPodSet", "kafka"),
    ),
}


@pytest.mark.parametrize(("files", "arguments", "live"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_is_applied_until_git_has_3_percent_more(git, compare, files, arguments, live):
    path, *flags = arguments.split()
    for cpu, code, verdict in (("2", 0, "applied"), (RAISED, 3, "not applied")):
        git.write(files(cpu))
        found, verdicts = compare([live], *flags, path=path)
        assert (found, list(verdicts.values())) == (code, [verdict]), git.said


def test_what_edit_wrote_is_applied_once_the_pods_have_it(git, compare):
    git.write(overlays(prod={}, test={"namespace": "test"}))
    assert git.edit(".", "--entry=prod")
    assert compare([running()], "--entry=prod") == NOT_APPLIED
    assert compare([running(cpu="10m", memory="110Mi")], "--entry=prod") == APPLIED


def with_fields(found, **fields):
    return {key: value | fields.get(key, {}) if isinstance(value, dict) else value for key, value in found.items()}


def autoscaler(mode="Auto", **policy):
    spec = {
        "updatePolicy": {"updateMode": mode},
        "resourcePolicy": {"containerPolicies": [{"containerName": "*"} | policy]},
    }
    return custom(
        "autoscaling.k8s.io/v1", "VerticalPodAutoscaler", targetRef={"kind": "Deployment", "name": "web"}, **spec
    )


DEFAULTED = {"annotations": {"kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu limit for container app"}}
RESIZING = {"containerStatuses": [status(resources={"requests": LIVE | {"cpu": RAISED}})]}


@pytest.mark.parametrize(
    ("live", "verdict"),
    [
        ([running(cpu_limit=4)], "not applied"),
        ([with_fields(running(cpu_limit=4), metadata=DEFAULTED)], "applied"),
        ([with_fields(running(), status=RESIZING)], "rolling out"),
        ([running(more=[container("istio-proxy", "1")])], "applied"),
        ([running(named="other")], "not applied"),
        ([running("prod-web")], "no pods"),
        ([with_fields(web(), spec={"replicas": 0})], "applied"),
        ([with_fields(web(RAISED), spec={"replicas": 0})], "not applied"),
        ([running(cpu=1), autoscaler()], "applied"),
        ([running(cpu=1), autoscaler("Off")], "not applied"),
        ([running(cpu=1), autoscaler(controlledResources=["memory"])], "not applied"),
        ([running(cpu_limit=4), autoscaler(controlledValues="RequestsOnly")], "not applied"),
    ],
)
def test_the_pods_must_have_what_git_has_and_no_more_unless_the_cluster_set_it(git, compare, live, verdict):
    git.write({"web.yaml": web()})
    assert compare(live) == (0 if verdict == "applied" else 3, {"web": verdict})


@pytest.mark.parametrize(("more", "code"), [({"memory_limit": "4Gi"}, 0), ({"cpu_limit": 4}, 3)])
def test_an_unknown_default_of_an_operator_is_no_excuse_for_a_cpu_limit(git, compare, more, code):
    git.write({"db.yaml": custom("opentelemetry.io/v1beta1", "OpenTelemetryCollector", **resources("2"))})
    assert compare([running("db-collector", named="otc-container", **more)])[0] == code


def test_an_operators_resource_that_made_nothing_is_a_miss_and_a_hook_is_none(git, compare):
    hook = manifest("batch/v1", "Job", "migrate", spec=web()["spec"])
    git.write({"web.yaml": web(), "hook.yaml": hook})
    assert compare([running()]) == APPLIED
    git.write({"db.yaml": custom("postgresql.cnpg.io/v1", "Cluster", **resources("2"))})
    assert compare([running()], "--entry=.") == (3, {"web": "applied", "db": "no pods", "migrate": "no pods"})


def ray(*cpus):
    groups = [{"template": web(cpu)["spec"]["template"]} for cpu in cpus]
    return {"ray.yaml": custom("ray.io/v1", "RayCluster", "other", workerGroupSpecs=groups)}


@pytest.mark.parametrize(
    ("files", "kind", "named"),
    [
        ({"bad.yaml": WEB + "\t- ["}, "Deployment", "bad.yaml"),
        ({"main.jsonnet": "{}"}, "Deployment", "main.jsonnet: it is for Jsonnet"),
        ({"a.yaml": application("other", path="gone")}, "Deployment", "a.yaml"),
        (flux() | {"apps/web.yaml": web("${CPU}", "other")}, "Deployment", "other, app: its resources"),
        ({"other.yaml": web("${CPU}", "other")}, "Deployment", "the variable ${CPU}"),
        (ray("2", "1"), "RayCluster", "can't be told apart"),
    ],
)
def test_what_is_unread_fails_by_name_and_a_miss_wins(git, compare, files, kind, named):
    git.write({"web.yaml": web()} | files)
    other = running("other", kind)
    assert compare([running(), other]) == (1, {"web": "applied"})
    assert named in git.said
    assert compare([running(cpu=1), other]) == NOT_APPLIED
    assert named in git.said
    assert compare([running(), other], *(f"--exclude={each}" for each in files)) == APPLIED


def test_without_strict_what_is_unread_is_only_named(git, tmp_path):
    git.write({"web.yaml": web(), "main.jsonnet": "{}"})
    side = saved(tmp_path / "now.json", node(), running())
    result = cli("compare", side, side, "--expect", git.root)
    assert (result.exit_code, "Not checked: main.jsonnet" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("files", "flag"), [(overlays(prod={}, test={}), "--entry"), (hub(eu="2", us="2"), "--destination")]
)
def test_two_entry_points_for_one_workload_are_refused_with_commands_that_work(git, compare, files, flag):
    git.write(files)
    assert compare([running()]) == (1, {})
    assert f"choose this cluster's with {flag}" in git.said
    commands = [shlex.split(line)[1:] for line in git.said.splitlines() if line.startswith("  fitgauge")]
    assert [cli(*each).exit_code for each in commands] == [0, 0]


@pytest.mark.parametrize(
    ("flags", "code"), [([], 1), (["--entry=prod"], 0), (["-n", "shop"], 0), (["--workload=shop/*"], 0)]
)
def test_an_overlay_of_which_nothing_runs_is_neither_a_miss_nor_passed_over(git, compare, flags, code):
    git.write(overlays(prod={}, test={"namespace": "test"}))
    assert compare([running()], *flags) == (code, {"web": "applied"})
    assert ("test/kustomization.yaml: nothing that it deploys runs here" in git.said) == bool(code)


def test_a_base_says_nothing_of_the_overlays_outside_the_path(git, compare):
    git.write(overlays(prod={"patches": [{"patch": yaml.safe_dump(web(RAISED))}]}))
    assert compare([running()], path="prod") == NOT_APPLIED
    assert compare([running()], path="base") == (1, {})
    assert "prod/kustomization.yaml builds on it" in git.said
    assert compare([running()], "--entry=.", path="base") == APPLIED


def test_an_overlay_that_another_copies_is_deployed_as_it_is(git, compare):
    git.write(overlays(test={"namespace": "test"}))
    assert compare([running()], "--entry=base") == APPLIED
    assert compare([running(cpu=1)], "-n", "shop") == NOT_APPLIED


def test_another_destination_of_the_entry_is_named(git, compare):
    apps = {name: application(name) for name in ("web", "other")}
    for name, each in apps.items():
        each["spec"]["destination"]["name"] = name
    git.write({f"argocd/{name}.yaml": each for name, each in apps.items()})
    assert compare([running()], "--entry=argocd") == (1, {"web": "applied"})
    assert "with --destination" in git.said
    assert compare([running()], "--entry=argocd", "--destination=web") == APPLIED


@pytest.mark.parametrize("flag", ["--namespace=shop", "--workload=web"])
def test_what_is_filtered_out_is_no_miss_no_rival_and_not_unread(git, compare, flag):
    others = {"a": web("1", "db", "data"), "b": web("3", "db", "data"), "c": web("${CPU}", "mq", "data")}
    git.write({"web.yaml": web()} | {f"{name}.yaml": each for name, each in others.items()})
    assert compare([running(), running("db", namespace="data")], flag) == APPLIED


def test_a_namespace_is_never_guessed(git, compare):
    git.write({"web.yaml": WEB})
    live = [running(), running(namespace="test", cpu=1)]
    assert compare(live) == (1, {})
    assert "one in each of shop, test" in git.said
    assert compare(live, "-n", "shop") == APPLIED


def test_the_live_applications_are_afters(git, compare):
    git.write(application_set({"clusters": {"values": {"cpu": "2"}}}))
    assert compare([running()], "--entry=argocd") == (1, {})
    live = application("web-eu", helm={"releaseName": "web", "valuesObject": resources("2")})
    live["spec"]["destination"]["server"] = "https://eu"
    live["metadata"] |= {
        "namespace": "argocd",
        "ownerReferences": [{"kind": "ApplicationSet", "name": "web", "controller": True}],
    }
    assert compare([running(), live], "--entry=argocd") == APPLIED


def test_a_saved_cluster_in_the_checkout_is_not_deployed_from_it(git, compare):
    git.write({"web.yaml": web()})
    side = saved(git.root / "before.json", node(), running(), web())
    assert cli("compare", "before.json", side, "--expect=.", "--strict").exit_code == 0


ROUNDED = yaml.safe_dump(web(RAISED))


@pytest.mark.parametrize(
    ("in_checkout", "files", "is_rendered"),
    [
        (False, {"web.yaml": ROUNDED}, False),
        (False, {"web.yaml": ROUNDED, "kustomization.yaml": {"resources": ["web.yaml"]}}, True),
        (False, {"web.yaml": ROUNDED, "a.yaml": application("other", path="gone")}, True),
        (False, {"web.yaml": ROUNDED, "db.yaml": custom("postgresql.cnpg.io/v1", "Cluster")}, True),
        (True, {"web.yaml": ROUNDED}, True),
        (True, {"web.yaml": "# Advice from fitgauge, today.\n" + ROUNDED}, False),
        (True, {"web.yaml": f"NAME: web\nREVISION: 1\nMANIFEST:\n---\n{ROUNDED}"}, False),
        (True, {"web.yaml": ROUNDED.encode("utf-16")}, False),
    ],
)
def test_which_folders_are_rendered(git, compare, in_checkout, files, is_rendered):
    folder = "out" if in_checkout else "../out"
    git.write({f"{folder}/{name}": each for name, each in files.items()})
    assert compare([running()], path=folder) == (NOT_APPLIED if is_rendered else APPLIED)


def test_a_file_of_manifests_and_several_paths_are_read_as_they_are(git, compare):
    git.write({"out/web.yaml": web("1"), "patch.yaml": ROUNDED})
    assert compare([running("prod-web")], path="patch.yaml") == (0, {"prod-web": "applied"})
    assert compare([running()], "--expect=patch.yaml", path="out") == APPLIED
    assert compare([running()], "--expect=out", path="patch.yaml") == NOT_APPLIED


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--fleet=fleet.yaml"], "run it for each"),
        (["--expect=base"], "with --entry for each"),
        (["--expect=base", "--entry=prod"], "go with one --expect"),
        (["--release=web"], "go with --chart"),
    ],
)
def test_flags_that_do_not_go_together(git, compare, flags, cause):
    git.write(overlays(prod={}))
    assert compare([running()], *flags, path="prod") == (2, {})
    assert cause in git.said

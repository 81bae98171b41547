import os
import subprocess
from pathlib import Path

import pytest
import yaml

from fitgauge.analysis.steps import Brakes
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.kustomize import apply_patches, building
from fitgauge.gitops.discovery import find_deployed
from fitgauge.gitops.editing import edit
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Field
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import MI, assess, container, hardly_used, new_state, pod, with_history
from tests.lab.programs import program

# For no CPU and 100 MiB over 14 days: the least CPU, and 100 x (1.05 + 0.3 / 14), rounded up to two digits.
ADVICE = {"cpu": "10m", "memory": "110Mi"}
LARGE = {"cpu": "1", "memory": "1Gi"}
WEB = """apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: first
        image: first
      - name: app
        image: app
        resources:
          requests:
            cpu: "1"  # guessed
            memory: 1Gi
"""
ROLLOUT = WEB.replace("apps/v1", "argoproj.io/v1alpha1").replace("Deployment", "Rollout")
BASE = {".git/HEAD": "", "base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": WEB}
PROD = "namespace: shop\nresources:\n- ../base\n"
TEST = {"test/kustomization.yaml": "namespace: test\nresources: [../base]\n"}
MERGE = """apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: first
      - name: app
        resources:
          requests: {cpu: 2, memory: 2Gi}  # for the sale
"""
OPERATIONS = """- {op: test, path: /spec/template/spec/containers/1/resources/requests/cpu, value: "1"}
- op: replace
  path: /spec/template/spec/containers/1/resources/requests/cpu
  value: 2
- {op: add, path: /spec/template/spec/containers/1/resources/requests/memory, value: 2Gi}
"""


@pytest.fixture(autouse=True)
def _kustomize_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(program("kustomize")).parent))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def indented(text):
    return "".join(f"    {line}\n" for line in text.splitlines())


def built(folder, *flags):
    done = subprocess.run([program("kustomize"), "build", folder, *flags], stdout=subprocess.PIPE, check=True)
    return list(yaml.safe_load_all(done.stdout))


def pod_of(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]


def requests_in(folder):
    return {
        (each["metadata"]["name"], own["name"]): own.get("resources", {}).get("requests")
        for each in built(folder)
        for own in pod_of(each)["spec"].get("initContainers", []) + pod_of(each)["spec"]["containers"]
    }


def sources_in(tree):
    return find_deployed(tree, ())[:2]


def advise(path, deployed, measured=("app",), used=100, injected=(), **of_pods):
    """Edits `path` for a cluster that runs these objects. Returns the outcome, and the names of the changed files."""
    pods = []
    for each in deployed:
        spec, name = pod_of(each)["spec"], each["metadata"]["name"]
        containers, init = [*spec["containers"], *injected], spec.get("initContainers", [])
        pods.append(pod(f"{name}-0", containers, init=init, owner=(each["kind"], name), **of_pods))
    state = new_state()
    for key in assess(*pods).advice.keys:
        if key.container in measured or (key.name, key.container) in measured:
            with_history(hardly_used, used * MI, days=14, state=state, key=key)
    records = list(build_report(assess(*pods, state=state), Filters()).containers())
    tree = Tree(Checkout(path))
    outcome = edit(tree, find_deployed(tree, ()), {"": records}, Brakes())
    outcome.tree.write()
    return outcome, {str(file.relative_to(tree.checkout.root)) for file in outcome.tree.changed()}


@pytest.mark.parametrize("path", ["prod", "."])
def test_a_shared_base_is_patched_in_the_overlay(tmp_path, path):
    write(tmp_path, BASE | TEST | {"prod/kustomization.yaml": f"# Production\nnamePrefix: prod-\n{PROD}"})
    outcome, changed = advise(tmp_path / path, built(tmp_path / "prod"))
    assert changed == {"prod/kustomization.yaml", "prod/fitgauge-resources.yaml"}
    assert list(requests_in(tmp_path / "prod").items()) == [
        (("prod-web", "first"), None),
        (("prod-web", "app"), ADVICE),
    ]
    assert (tmp_path / "prod/kustomization.yaml").read_text().endswith("patches:\n- path: fitgauge-resources.yaml\n")
    assert [file.name for each in outcome.edited for file in each.files] == [
        "fitgauge-resources.yaml",
        "kustomization.yaml",
    ]


@pytest.mark.parametrize("base", [WEB, ROLLOUT], ids=["merge", "operations"])
@pytest.mark.parametrize("order", [("first", "app"), ("app", "first")])
def test_later_rounds_update_the_same_file(tmp_path, base, order):
    write(tmp_path, BASE | {"base/web.yaml": base, "prod/kustomization.yaml": PROD})
    prod = tmp_path / "prod"
    [patch] = advise(prod, built(prod), order[:1], used=400)[1] - {"prod/kustomization.yaml"}
    assert advise(prod, built(prod), order)[1] == {patch}
    assert list(requests_in(prod).items()) == [(("web", "first"), ADVICE), (("web", "app"), ADVICE)]
    assert [each["image"] for each in pod_of(built(prod)[0])["spec"]["containers"]] == ["first", "app"]
    assert advise(prod, built(prod), order)[1] == set()


def test_a_base_that_no_other_overlay_uses_is_edited_in_place(tmp_path):
    write(tmp_path, BASE | {"prod/kustomization.yaml": PROD})
    assert advise(tmp_path, built(tmp_path / "prod"), ("first", "app"))[1] == {"base/web.yaml"}
    assert set(map(str, requests_in(tmp_path / "prod").values())) == {str(ADVICE)}
    assert "# guessed" in (tmp_path / "base/web.yaml").read_text()


@pytest.mark.parametrize(
    ("entry", "patch"),
    [
        ("patches:\n- path: own.yaml\n", MERGE),
        ("patchesStrategicMerge: [own.yaml]\n", MERGE),
        ("patches:\n- {path: own.yaml, target: {kind: Deployment}}\n", OPERATIONS),
        ("patchesJson6902:\n- {path: own.yaml, target: {kind: Deployment, name: web}}\n", OPERATIONS),
        (f"patches:\n- patch: |-\n{indented(MERGE)}", ""),
        (f"patchesStrategicMerge:\n- |-\n{indented(MERGE)}", ""),
        (f"patches:\n- target: {{name: web}}\n  patch: |\n{indented(OPERATIONS)}", ""),
        ("patches:\n- path: own.yaml\n", MERGE.replace("cpu: 2, ", "")),
    ],
)
def test_the_overlays_own_patch_is_edited(tmp_path, entry, patch):
    write(tmp_path, BASE | TEST | {"prod/kustomization.yaml": PROD + entry, "prod/own.yaml": patch})
    assert advise(tmp_path, built(tmp_path / "prod"))[1] == {"prod/own.yaml" if patch else "prod/kustomization.yaml"}
    assert requests_in(tmp_path / "prod")["web", "app"] == ADVICE


def test_only_the_patch_that_wins_is_edited(tmp_path):
    entries = "patches: [{path: a.yaml}, {path: b.yaml}]\npatchesStrategicMerge: [c.yaml]\n"
    write(tmp_path, BASE | {"prod/kustomization.yaml": PROD + entries} | {f"prod/{n}.yaml": MERGE for n in "abc"})
    assert advise(tmp_path / "prod", built(tmp_path / "prod"))[1] == {"prod/b.yaml"}


def test_a_patch_of_several_workloads_is_overridden_for_the_advised_one(tmp_path):
    files = {"prod/kustomization.yaml": f"{PROD}patches:\n- {{path: all.yaml, target: {{kind: Deployment}}}}\n"}
    write(tmp_path, BASE | files | {"prod/all.yaml": MERGE, "base/web.yaml": f"{WEB}---\n{WEB.replace('web', 'api')}"})
    assert "prod/all.yaml" not in advise(tmp_path / "prod", built(tmp_path / "prod"), [("web", "app")])[1]
    found = requests_in(tmp_path / "prod")
    assert (found["web", "app"], found["api", "app"]) == (ADVICE, {"cpu": "2", "memory": "2Gi"})


@pytest.mark.parametrize("base", [WEB, ROLLOUT], ids=["merge", "operations"])
@pytest.mark.parametrize(
    ("sides", "advised", "other"),
    [
        (("namePrefix: a-\nnamespace: inner", "nameSuffix: -b"), "p-a-web-s", "p-web-b-s"),
        (("namePrefix: a-", ""), "p-a-web-s", "p-web-s"),
        (("", "namePrefix: b-"), "p-web-s", "p-b-web-s"),
        (("", "nameSuffix: -b\nlabels: [{pairs: {track: canary}}]"), "p-web-s", "p-web-b-s"),
    ],
)
def test_a_base_that_is_included_twice_under_several_names(tmp_path, base, sides, advised, other):
    files = {f"{n}/kustomization.yaml": f"resources: [../base]\n{side}\n" for n, side in zip("ab", sides, strict=True)}
    top = "namespace: shop\nnamePrefix: p-\nnameSuffix: -s\nresources: [../a, ../b]\n"
    write(tmp_path, BASE | files | {"base/web.yaml": base, "prod/kustomization.yaml": top})
    outcome, _ = advise(tmp_path, built(tmp_path / "prod"), [(advised, "app")])
    found = requests_in(tmp_path / "prod")
    assert (found[advised, "app"], found[other, "app"]) == (ADVICE, LARGE), outcome.left_out


def test_cron_jobs_init_containers_and_injected_sidecars(tmp_path):
    init = [container("setup", image="s"), container("log", 1, "1Gi", native=True, image="l")]
    template = {"spec": {"initContainers": init, "containers": [container("app", 1, "1Gi", image="a")]}}
    mail = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "mail"}}
    mail["spec"] = {"jobTemplate": {"spec": {"template": template}}}
    write(tmp_path, BASE | {"base/web.yaml": f"{WEB}---\n{yaml.safe_dump(mail)}", "prod/kustomization.yaml": PROD})
    prod, proxy = tmp_path / "prod", container("istio-proxy", "100m", "1Gi", 2, "1Gi")
    measured = ("app", "log", ("web", "istio-proxy"))
    advise(prod, built(prod), measured, injected=[proxy], annotations={"sidecar.istio.io/status": "{}"})
    of_mail = [(name, requests) for (workload, name), requests in requests_in(prod).items() if workload == "mail"]
    assert [(name, requests or None) for name, requests in of_mail] == [
        ("setup", None),
        ("log", ADVICE),
        ("app", ADVICE),
    ]
    sizes = {"CPU": "10m", "Memory": "110Mi", "CPULimit": "2", "MemoryLimit": "1Gi"}
    assert pod_of(built(prod)[0])["metadata"]["annotations"] == {
        f"sidecar.istio.io/proxy{key}": size for key, size in sizes.items()
    }


def test_a_shared_component_is_neither_an_overlay_nor_edited(tmp_path):
    component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches: [{path: large.yaml}]\n"
    files = {f"{name}/kustomization.yaml": component for name in ("large", "unused")} | {"large/large.yaml": MERGE}
    files |= {f"{n}/kustomization.yaml": f"{PROD.replace('shop', n)}components: [../large]\n" for n in ("shop", "test")}
    write(tmp_path, BASE | files)
    assert [each.deployable.file.parent.name for each in sources_in(Tree(Checkout(tmp_path)))[0]] == ["shop", "test"]
    assert advise(tmp_path, built(tmp_path / "shop"))[1] == {"shop/kustomization.yaml", "shop/fitgauge-resources.yaml"}


@pytest.mark.parametrize("path", ["base", "base/web.yaml"])
def test_the_shared_base_itself_is_refused_with_the_overlays_to_give(tmp_path, path):
    write(tmp_path, BASE | TEST | {"prod/kustomization.yaml": PROD})
    outcome, changed = advise(tmp_path / path, built(tmp_path / "prod"))
    assert changed == set()
    assert "is shared by prod/kustomization.yaml and test/kustomization.yaml" in outcome.left_out[0].reason


def test_a_file_with_our_name_that_is_not_ours_stays(tmp_path):
    write(
        tmp_path, BASE | {"prod/kustomization.yaml": PROD.replace("\n", "\r\n"), "prod/fitgauge-resources.yaml": "# A"}
    )
    _, changed = advise(tmp_path / "prod", built(tmp_path / "prod"))
    assert changed == {"prod/kustomization.yaml", "prod/fitgauge-resources-2.yaml"}
    for text in ((tmp_path / name).read_bytes() for name in changed):
        assert text.count(b"\n") == text.count(b"\r\n")


def test_locate_gives_the_line_in_a_base_or_a_patch(tmp_path):
    entry = f"patches:\n- patch: |\n{indented(MERGE.replace('cpu: 2, ', ''))}"
    write(tmp_path, BASE | {"prod/kustomization.yaml": PROD + entry})
    tree = Tree(Checkout(tmp_path / "prod"))
    [source], _ = sources_in(tree)
    first, app = source.declared[:2]
    assert source.locate(tree, app, Field("requests", "cpu"))[:2] == (tmp_path / "base/web.yaml", 14)
    assert source.locate(tree, app, Field("requests", "memory"))[:2] == (tmp_path / "prod/kustomization.yaml", 5 + 11)
    assert source.locate(tree, first, Field("requests", "cpu"))[:2] == (tmp_path / "base/web.yaml", 8)


def test_many_workloads_take_a_handful_of_builds(tmp_path, monkeypatch):
    many = "---\n".join(WEB.replace("web", f"web{number}") for number in range(12))
    write(tmp_path, BASE | {"base/web.yaml": many, "prod/kustomization.yaml": PROD})
    calls, real = [], building.run_tool
    monkeypatch.setattr(building, "run_tool", lambda *arguments: calls.append(1) or real(*arguments))
    outcome, _ = advise(tmp_path / "prod", built(tmp_path / "prod"), ("first", "app"))
    assert (len(outcome.edited), len(calls)) == (24, 3)  # the build, the trace and the proof


def test_generators_links_and_charts_are_built_in_a_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(program('helm')).parent}{os.pathsep}{os.environ['PATH']}")
    fields = "namespace: shop\nhelmCharts: [{name: store, releaseName: store, valuesFile: values.yaml}]\n"
    fields += "configMapGenerator: [{name: settings, files: [key=a.txt], envs: [linked/b.env]}]\n"
    files = {"prod/charts/store/Chart.yaml": "apiVersion: v2\nname: store\nversion: 1.0.0\n", "prod/a.txt": "a"}
    files |= {"prod/charts/store/templates/web.yaml": WEB, "prod/values.yaml": "{}\n", "prod/env/b.env": "B=b\n"}
    write(tmp_path, files | {"prod/kustomization.yaml": fields})
    prod = tmp_path / "prod"
    (prod / "linked").symlink_to(prod / "env")
    assert advise(prod, built(prod, "--enable-helm")[1:])[1] == {"kustomization.yaml", "fitgauge-resources.yaml"}
    assert pod_of(built(prod, "--enable-helm")[1])["spec"]["containers"][1]["resources"]["requests"] == ADVICE


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("resources: [missing.yaml]\n", "missing.yaml"),
        ("resources: [.]\n", "cycle"),
        ("resources: [\n", "line 2: not valid YAML"),
        (
            "helmGlobals: {chartHome: /charts}\nhelmCharts: [{name: a}]\n",
            "helmCharts: a path leads out of the checkout",
        ),
    ],
)
def test_a_broken_overlay_is_a_problem_with_its_cause(tmp_path, text, said):
    write(tmp_path, {"kustomization.yaml": text})
    sources, [problem] = sources_in(Tree(Checkout(tmp_path)))
    assert not sources
    assert said in problem.reason + problem.detail
    assert "fitgauge-" not in problem.reason + problem.detail


def test_kubectl_builds_where_there_is_no_kustomize(tmp_path, monkeypatch):
    write(tmp_path, BASE | {"prod/kustomization.yaml": PROD, "kubeconfig": "apiVersion: v1\nkind: Config\n"})
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("PATH", str(Path(program("kubectl")).parent))
    advise(tmp_path / "prod", built(tmp_path / "prod"))
    assert requests_in(tmp_path / "prod")["web", "app"] == ADVICE
    monkeypatch.setenv("PATH", str(tmp_path))
    assert sources_in(Tree(Checkout(tmp_path / "prod")))[1][0].reason == "neither kustomize nor kubectl is on the PATH"


def test_objects_keep_their_strings_through_a_patch(tmp_path):
    web = yaml.safe_load(WEB)
    web["metadata"]["annotations"] = {"port": "1e3", "answer": "y"}
    [after] = apply_patches(Tree(Checkout(tmp_path)), [web], [{"patch": MERGE}])
    assert after["metadata"] == web["metadata"]
    assert pod_of(after)["spec"]["containers"][1]["resources"]["requests"] == {"cpu": "2", "memory": "2Gi"}


def propose(path, values):
    """Sets these values in the last container of each object, and returns the names of the changed files."""
    tree = Tree(Checkout(path))
    [source], _ = sources_in(tree)
    last = {each.position: each for each in source.declared if not each.annotated}
    wishes = {each: Wish(values) for each in last.values()}
    for change in source.deployable.propose(tree, source.objects, source.declared, wishes).changes:
        tree = change.apply(tree)
    tree.write()
    return {file.name for file in tree.changed()}


LIMITS = "/spec/template/spec/containers/1/resources/limits"


@pytest.mark.parametrize(
    ("base", "patch"),
    [
        (WEB, None),
        (ROLLOUT, None),
        (WEB, MERGE.replace("requests", "limits")),
        (WEB, f"- {{op: replace, path: {LIMITS}/cpu, value: 3}}\n"),
        (WEB, f"- {{op: replace, path: {LIMITS}, value: {{cpu: 3, memory: 2Gi}}}}\n"),
    ],
    ids=["base", "rollout", "merge", "one-operation", "whole-mapping"],
)
def test_a_removed_limit_does_not_come_back_from_the_base(tmp_path, base, patch):
    entry = "patches: [{path: own.yaml, target: {name: web}}]\n" if patch else "patches:\n"
    files = {"base/web.yaml": f"{base}          limits: {{cpu: 4, memory: 2Gi}}\n", "prod/own.yaml": patch or ""}
    write(tmp_path, BASE | files | {"prod/kustomization.yaml": PROD + entry})
    propose(tmp_path / "prod", {Field("limits", "cpu"): None})
    app = pod_of(built(tmp_path / "prod")[0])["spec"]["containers"][1]
    assert app["resources"] == {"requests": LARGE, "limits": {"memory": "2Gi"}}


def test_operators_resources_keep_their_lists(tmp_path):
    objects = """apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main}
spec: {replicas: 2}
---
apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: logs.v2}
spec: {nodeSets: [{name: hot, count: 3}, {name: cold, count: 1}]}
"""
    write(tmp_path, BASE | {"base/web.yaml": objects, "prod/kustomization.yaml": f"namePrefix: p-\n{PROD}"})
    propose(tmp_path / "prod", {Field("requests", "cpu"): 0.25})
    resources = {"resources": {"requests": {"cpu": "250m"}}}
    assert [each["spec"] for each in built(tmp_path / "prod")] == [
        {"nodeSets": [{"name": "hot", "count": 3}, {"name": "cold", "count": 1} | resources]},
        {"replicas": 2} | resources,
    ]


def test_an_anchor_in_an_own_file_gets_the_largest_advice(tmp_path):
    text = WEB.replace("resources:", "resources: &large") + "      - {name: last, image: last, resources: *large}\n"
    write(tmp_path, {"kustomization.yaml": "namespace: shop\nresources: [web.yaml]\n", "web.yaml": text})
    assert advise(tmp_path, built(tmp_path))[1] == set()  # `last` has no advice, and is not cut
    assert advise(tmp_path, built(tmp_path), ("app", "last"))[1] == {"web.yaml"}
    assert requests_in(tmp_path)["web", "last"] == ADVICE

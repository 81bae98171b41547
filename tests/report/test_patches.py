import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from fitgauge.analysis.steps import Brakes
from fitgauge.gitops.patch_file import advised_workloads, live_patches, patches_for
from fitgauge.manifests.workloads import under_live_names
from fitgauge.report.build import build_report
from fitgauge.report.formats.patch import patch_text
from fitgauge.report.model import Filters
from fitgauge.sources.demo.objects import manifests as demo_manifests
from fitgauge.sources.files.templates import read_templates
from tests.builders import DEMO, MI, assess, cli, container, hardly_used, manifest, new_state, pod, saved, with_history
from tests.lab.processes import run
from tests.lab.programs import program

APP = container(cpu=1, memory="1Gi", cpu_limit=2, memory_limit="2Gi", image="app:1", env=[{"name": "A", "value": "b"}])
INITS = [container("setup", image="setup:1"), container("log", 1, "1Gi", native=True, image="log:1")]
PROXY = container("istio-proxy", "100m", "256Mi", 2, "1Gi")
# For no CPU and 100 MiB over 14 days: the least CPU, and 100 x (1.05 + 0.3 / 14), rounded up to two digits.
REQUESTS = {"cpu": "10m", "memory": "110Mi"}
NO_BRAKES = Brakes()


def report_on(pods, days=14):
    state = new_state()
    for key in assess(*pods).advice.keys:
        if key.container != "setup":
            with_history(hardly_used, 100 * MI, days=days, state=state, key=key)
    return build_report(assess(*pods, state=state), Filters())


def patch_for(tmp_path, pods, manifests, days=14, brakes=NO_BRAKES):
    report = report_on(pods, days)
    advised = advised_workloads(report.containers())
    given = under_live_names(
        read_templates([saved(tmp_path / "base.json", *manifests)]), {each: {"app"} for each in advised}
    )
    return patch_text(patches_for(advised, given, brakes), report)


@pytest.mark.parametrize("namespace", [{"namespace": "shop"}, {}], ids=["in-the-manifests", "in-the-kustomization"])
def test_kustomize_applies_the_patches_and_keeps_all_else(tmp_path, namespace):
    template = {"spec": {"initContainers": INITS, "containers": [container("first", image="f:1"), APP]}}
    manifests = [
        manifest("apps/v1", "Deployment", "web", spec={"template": template})
        | {"metadata": {"name": "web"} | namespace},
        manifest(
            "batch/v1", "CronJob", "mail", spec={"jobTemplate": {"spec": {"template": {"spec": {"containers": [APP]}}}}}
        ),
    ]
    pods = [
        pod(containers=[APP, PROXY], init=INITS, annotations={"sidecar.istio.io/status": "{}"}),
        pod("mail-1-x", [APP], owner=("CronJob", "mail"), phase="Succeeded"),
    ]
    (tmp_path / "advice.yaml").write_text(patch_for(tmp_path, pods, manifests))
    kustomization = {"namespace": "shop", "resources": ["base.json"], "patches": [{"path": "advice.yaml"}]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
    web, mail = (each["spec"] for each in yaml.safe_load_all(run(program("kustomize"), "build", tmp_path)))

    resized = APP | {"resources": {"requests": REQUESTS, "limits": {"cpu": 2, "memory": "2Gi"}}}
    assert mail["jobTemplate"]["spec"]["template"]["spec"]["containers"] == [resized]
    assert web["template"]["spec"]["containers"] == [template["spec"]["containers"][0], resized]
    assert web["template"]["spec"]["initContainers"] == [
        INITS[0],
        INITS[1] | {"resources": {"requests": REQUESTS, "limits": {}}},
    ]
    sizes = {"CPU": "10m", "Memory": REQUESTS["memory"], "CPULimit": "2", "MemoryLimit": "1Gi"}
    assert web["template"]["metadata"]["annotations"] == {
        f"sidecar.istio.io/proxy{key}": size for key, size in sizes.items()
    }


def test_what_cannot_be_patched_is_listed_with_the_reason(tmp_path):
    owners = {"etcd-n1": ("Node", "n1"), "bare": None, "r": ("Rollout", "canary"), "lost": ("Deployment", "lost")}
    owners |= {"db": ("StatefulSet", "db"), "web": ("Deployment", "web")}
    spec = {"template": {"spec": {"containers": [APP]}}}
    operated = {"ownerReferences": [{"kind": "Postgres", "name": "db", "controller": True}]}
    manifests = [
        manifest("apps/v1", "StatefulSet", "db", spec=spec, metadata=operated),
        manifest("apps/v1", "Deployment", "web", spec=spec),
    ]
    text = patch_for(
        tmp_path, [pod(name, [APP, container("spy")], owner=owner) for name, owner in owners.items()], manifests
    )
    for reason in (
        "StaticPod shop/etcd: a static pod",
        "Pod shop/bare: a bare pod",
        "Rollout shop/canary: a custom resource",
        "Deployment shop/lost: its manifest was not found",
        "StatefulSet shop/db: a Postgres manages it",
        "Deployment shop/web, container spy: injected",
    ):
        assert f"# Not patched: {reason}" in text
    [patch] = yaml.safe_load_all(text)
    assert [each["name"] for each in patch["spec"]["template"]["spec"]["containers"]] == ["app"]


def test_the_demos_cuts_are_not_applied_yet(tmp_path):
    cli("report", *DEMO, "--format=patch", "--output", tmp_path / "advice.yaml")
    cli("snapshot", *DEMO, "--output", tmp_path / "before.json")
    result = cli("compare", tmp_path / "before.json", *DEMO, "--expect", tmp_path / "advice.yaml", "--format=json")
    assert "notebooks/lab: it has the annotation fitgauge.io/allow-oversize" in (tmp_path / "advice.yaml").read_text()
    verdicts = {(row["workload"], row["container"]): row["expected"] for row in json.loads(result.stdout)["workloads"]}
    assert (verdicts["storefront", "web"], verdicts["ledger", "postgres"]) == ("not applied", "applied")


def test_the_daemons_patches_load_no_deployer_and_no_tool():
    code = "import sys, fitgauge.report.formats.page, fitgauge.report.formats.patch; print(*sys.modules)"
    loaded = {
        name.split(".")[2] for name in run(sys.executable, "-c", code).split() if name.startswith("fitgauge.gitops.")
    }
    assert loaded == {"matching", "merge_patch", "patch_file", "rollout", "wishes"}


def test_the_templates_that_were_read_with_the_cluster_give_the_same_patches(tmp_path):
    spec = {"template": {"spec": {"initContainers": INITS, "containers": [container(memory_limit="8Gi")]}}}
    operated = {"ownerReferences": [{"kind": "Postgres", "name": "db", "controller": True}]}
    manifests = [
        manifest("batch/v1", "CronJob", "mail", spec={"jobTemplate": {"spec": spec}}),
        manifest("apps/v1", "StatefulSet", "db", spec=spec, metadata=operated),
    ]
    pods = [
        pod(name, [APP, PROXY], init=INITS, owner=(kind, name))
        for kind, name in (("CronJob", "mail"), ("StatefulSet", "db"))
    ]
    report = report_on([*pods, *manifests])
    served = patch_text(live_patches(report.containers(), report.controllers, NO_BRAKES), report)
    assert served == patch_for(tmp_path, [*pods, *manifests], manifests)
    assert [each["kind"] for each in yaml.safe_load_all(served)] == ["CronJob"]


def resources_for(tmp_path, live=APP, in_template=None, **options):
    web = manifest("apps/v1", "Deployment", "web", spec={"template": {"spec": {"containers": [in_template or live]}}})
    text = patch_for(tmp_path, [pod(containers=[live])], [web], **options)
    return yaml.safe_load(text)["spec"]["template"]["spec"]["containers"][0]["resources"], text


@pytest.mark.parametrize(
    ("days", "brakes", "cpu", "said"),
    [
        (14, Brakes(), "10m", "confidence high"),
        (4, Brakes(), "500m", "CPU is advised at 10m, but --max-cut is 50%"),
        (4, Brakes(max_cut=1), "10m", "confidence medium"),
        (14, Brakes(max_cut=0.3), "700m", "--max-cut is 30%"),
        (4, Brakes("high"), "1", "--min-confidence is high"),
    ],
)
def test_brakes_hold_cuts_back_and_say_so(tmp_path, days, brakes, cpu, said):
    resources, text = resources_for(tmp_path, days=days, brakes=brakes)
    assert resources["requests"]["cpu"] == cpu
    assert said in text


def test_no_brake_holds_back_a_raise(tmp_path):
    resources, _ = resources_for(tmp_path, container(memory="50Mi"), days=2, brakes=Brakes("high", 0))
    assert resources["requests"] == {"cpu": "10m", "memory": "128Mi"}  # 100 x (1.05 + 0.3 / 2), and a little


def test_a_patch_holds_what_is_already_applied(tmp_path):
    applied = container(**REQUESTS, memory_limit="3Gi")
    assert resources_for(tmp_path, applied, APP)[0] == {"requests": REQUESTS, "limits": {"memory": "3Gi"}}


def test_a_higher_limit_that_is_not_rolled_out_yet_is_not_lowered(tmp_path):
    assert resources_for(tmp_path, APP, container(memory_limit="8Gi"))[0] == {"requests": REQUESTS}


@pytest.mark.parametrize("flags", [["--workload", "store*"], ["--workload", "shop/st*"], ["-l", "app=storefront"]])
def test_workloads_can_be_chosen_by_name_or_by_label(flags):
    patched = yaml.safe_load_all(cli("report", *DEMO, "--format=patch", *flags).stdout)
    assert [each["metadata"]["name"] for each in patched] == ["storefront"]
    report = json.loads(cli("report", *DEMO, "--format=json", *flags).stdout)
    assert {row["workload"] for name in ("workloads", "findings", "changes") for row in report[name]} == {"storefront"}
    assert sum(pool["cpu_scheduled_cores"] or 0 for pool in report["pools"]) == pytest.approx(6 * 2.1)


def demo_overlay(tmp_path, monkeypatch):
    """The demo's shop/storefront, from a base that calls it `front`, in a namespace of its own."""
    monkeypatch.setenv("PATH", f"{Path(program('kustomize')).parent}{os.pathsep}{os.environ['PATH']}")
    [front] = [each for each in demo_manifests() if each["metadata"]["name"] == "storefront"]
    for folder in ("base", "prod"):
        (tmp_path / folder).mkdir()
    saved(tmp_path / "base/front.json", front | {"metadata": {"name": "front"}})
    (tmp_path / "base/kustomization.yaml").write_text("namespace: inner\nresources: [front.json]\n")
    fields = "namespace: shop\nnamePrefix: store\nresources: [../base]\n"
    (tmp_path / "prod/kustomization.yaml").write_text(fields)
    (tmp_path / "rendered.yaml").write_text(run(program("kustomize"), "build", tmp_path / "prod"))
    (tmp_path / "prod/kustomization.yaml").write_text(f"{fields}patches: [{{path: advice.yaml}}]\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "flags",
    [
        ["--templates=prod"],
        ["--output=prod/advice.yaml"],
        ["--output=prod/advice.yaml", "--templates=rendered.yaml"],
        ["--output=prod/advice.yaml", "--templates=base"],
    ],
)
def test_patches_apply_under_an_overlays_namespace_and_prefix(tmp_path, monkeypatch, flags):
    demo_overlay(tmp_path, monkeypatch)
    cli("snapshot", *DEMO, "--output=now.json")
    report = ["report", *DEMO, "--namespace=shop", "--format=patch"]
    live_names = yaml.safe_load_all(cli(*report).stdout)
    [wanted] = [each["spec"]["template"]["spec"] for each in live_names if each["metadata"]["name"] == "storefront"]
    for _ in range(2):  # the second time over the first file
        if text := cli(*report, *flags).stdout:
            Path("prod/advice.yaml").write_text(text)
        built = yaml.safe_load(run(program("kustomize"), "build", tmp_path / "prod"))
        assert built["metadata"] == {"name": "storefront", "namespace": "shop"}
        web = built["spec"]["template"]["spec"]["containers"][0]
        assert web["resources"]["requests"] == wanted["containers"][0]["resources"]["requests"]
    rows = json.loads(cli("compare", "now.json", "now.json", "--expect=prod/advice.yaml", "--format=json").stdout)
    assert {(row["namespace"], row["workload"]) for row in rows["workloads"] if row["expected"]} == {
        ("shop", "storefront")
    }


@pytest.mark.parametrize(
    ("live", "in_base", "patched"),
    [
        (["prod-web", "prod-web-api-v2"], ["web", "web-api", "api"], ["web", "web-api"]),
        (["web", "web-admin"], ["web"], ["web"]),
        (["prod-web", "test-web"], ["web"], []),
        (["cobweb"], ["web"], []),
    ],
)
def test_a_bases_names_are_used_where_each_fits_one_workload(tmp_path, live, in_base, patched):
    spec = {"template": {"spec": {"containers": [APP]}}}
    base = [manifest("apps/v1", "Deployment", name, spec=spec) | {"metadata": {"name": name}} for name in in_base]
    text = patch_for(tmp_path, [pod(f"{name}-0", [APP], owner=("Deployment", name)) for name in live], base)
    assert [each["metadata"] for each in yaml.safe_load_all(text)] == [{"name": name} for name in patched]
    (tmp_path / "advice.yaml").write_text(text)
    assert [each.workload.name for each in read_templates([tmp_path / "advice.yaml"])] == live[: len(patched)]

"""`fitgauge edit` on plain manifests and operators' resources. Idle CPU gets 10m, and 100 MiB gets 110Mi."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.builders import DEMO, MI, cli, container, manifest, pod
from tests.gitops.cluster import runner
from tests.lab.exporter import Exporter

EXAMPLE = Path(__file__).parents[2] / "examples/shop"
IDLE = (0, 100 * MI)
APP = container(cpu=2, memory="2Gi", memory_limit="4Gi")
WEB = """# The storefront.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  template:
    spec:
      containers:
      - name: app
        resources: &large
          requests:
            cpu: "2"  # a guess
            memory: 2Gi
          limits: {memory: 4Gi}
"""
EDITED = WEB.replace('"2"  #', '"10m"  #').replace("2Gi", "110Mi")


@pytest.fixture
def git(tmp_path):
    (folder := tmp_path / "git").mkdir()
    (folder / "web.yaml").write_text(WEB)
    return folder


def requests(git, file="web.yaml"):
    spec = yaml.safe_load((git / file).read_text())["spec"]["template"]["spec"]
    return [each["resources"]["requests"] for each in spec.get("initContainers", []) + spec["containers"]]


def test_the_diff_is_what_write_does_and_a_second_run_changes_nothing(tmp_path, git, monkeypatch):
    run = runner(tmp_path, [pod(containers=[APP])], {"app": IDLE})
    monkeypatch.chdir(git)
    diff = run("edit", ".").stdout
    assert (git / "web.yaml").read_text() == WEB
    assert [line[0] + line[1:].strip() for line in diff.splitlines() if line[0] in "+-"][2:] == [
        '-cpu: "2"  # a guess',
        "-memory: 2Gi",
        '+cpu: "10m"  # a guess',
        "+memory: 110Mi",
    ]
    assert run("edit", ".", "--write").stdout == diff
    assert (git / "web.yaml").read_text() == EDITED
    again = run("edit", ".", "--write")
    assert (again.stdout, "Left out" in again.stderr, [each.name for each in git.iterdir()]) == (
        "",
        False,
        ["web.yaml"],
    )


@pytest.mark.parametrize(
    ("other", "usage", "expected"),
    [
        ("      - {name: other, resources: *large}\n", {"other": (0, 200 * MI)}, {"cpu": "10m", "memory": "220Mi"}),
        ("      - {name: other, resources: *large}\n", {}, {"cpu": "2", "memory": "2Gi"}),
        ("      initContainers: [{name: other, resources: *large}]\n", {}, {"cpu": "10m", "memory": "110Mi"}),
    ],
    ids=["the-largest-advice", "no-cut-without-advice", "an-init-container-follows"],
)
def test_an_anchor_that_feeds_two_containers(tmp_path, git, other, usage, expected):
    (git / "web.yaml").write_text(WEB + other)
    second = APP | {"name": "other"}
    live = pod(containers=[APP], init=[second]) if "init" in other else pod(containers=[APP, second])
    runner(tmp_path, [live], {"app": IDLE} | usage)("edit", git, "--write")
    assert requests(git) == [expected, expected]


def test_an_edit_that_would_change_anything_else_is_left_out(tmp_path, git):
    (git / "web.yaml").write_text(text := WEB + "  unrelated: *large\n")
    result = runner(tmp_path, [pod(containers=[APP])], {"app": IDLE})("edit", git, "--write")
    assert (git / "web.yaml").read_text() == text
    assert "would also change spec.unrelated" in result.stderr
    assert "To set by hand: requests.cpu: 10m, requests.memory: 110Mi" in result.stderr


@pytest.mark.parametrize(
    ("files", "days", "reason"),
    [
        ({"web.yaml": WEB.replace("4Gi", "8Gi")}, 14, "Git has a memory limit of 8Gi, and the pods 4Gi"),
        ({"web.yaml": WEB.replace("2Gi", "${MEMORY}")}, 14, "${MEMORY}, which has no value in Git"),
        ({"copy.yaml": WEB}, 14, "declared more than once"),
        ({}, 4, "--min-confidence is high"),
    ],
)
def test_what_is_not_edited_is_listed_with_the_reason(tmp_path, git, files, days, reason):
    for name, text in files.items():
        (git / name).write_text(text)
    result = runner(tmp_path, [pod(containers=[APP])], {"app": IDLE}, days)("edit", git)
    assert (result.exit_code, result.stdout) == (0, "")
    assert reason in result.stderr


def test_a_manifest_without_a_namespace_is_edited_only_where_that_is_no_doubt(tmp_path, git):
    (git / "web.yaml").write_text(WEB.replace(", namespace: shop", ""))
    run = runner(tmp_path, [pod(containers=[APP], namespace=each) for each in ("shop", "test")], {"app": IDLE})
    assert "choose with -n" in run("edit", git).stderr
    assert "110Mi" in run("edit", git, "-n", "shop").stdout


def test_a_link_that_leads_out_of_the_path_is_not_written_through(tmp_path, git):
    (git / "web.yaml").rename(outside := tmp_path / "web.yaml")
    (git / "web.yaml").symlink_to(outside)
    result = runner(tmp_path, [pod(containers=[APP])], {"app": IDLE})("edit", git, "--write")
    assert (result.exit_code, outside.read_text(), (git / "web.yaml").is_symlink()) == (1, WEB, True)
    assert "web.yaml: it is a link that leads out of the checkout" in result.stderr


def test_a_broken_file_is_named_and_the_rest_is_edited(tmp_path, git):
    (git / "broken.yaml").write_text("kind: [")
    result = runner(tmp_path, [pod(containers=[APP])], {"app": IDLE})("edit", git, "--write")
    assert "broken.yaml: line" in result.stderr
    assert (git / "web.yaml").read_text() == EDITED


def test_a_rollout_that_borrows_a_template_and_an_injected_sidecar(tmp_path, git):
    rollout = manifest(
        "argoproj.io/v1alpha1", "Rollout", "canary", spec={"workloadRef": {"kind": "Deployment", "name": "web"}}
    )
    (git / "web.yaml").write_text(WEB + "---\n" + yaml.safe_dump(rollout))
    proxy = container("istio-proxy", "100m", "256Mi", 2, "1Gi")
    live = pod(containers=[APP, proxy], owner=("Rollout", "canary"), annotations={"sidecar.istio.io/status": "{}"})
    runner(tmp_path, [live], {"app": IDLE, "istio-proxy": IDLE})("edit", git, "--write")
    template = next(yaml.safe_load_all((git / "web.yaml").read_text()))["spec"]["template"]
    sizes = {"CPU": "10m", "Memory": "110Mi", "CPULimit": "2", "MemoryLimit": "1Gi"}
    assert template["metadata"]["annotations"] == {f"sidecar.istio.io/proxy{key}": size for key, size in sizes.items()}
    assert template["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "10m", "memory": "110Mi"}


def test_a_request_that_followed_its_limit_is_written_down(tmp_path, git):
    (git / "web.yaml").write_text(WEB[: WEB.index("          requests")] + "          limits: {memory: 4Gi}\n")
    runner(tmp_path, [pod(containers=[container(memory="4Gi", memory_limit="4Gi")])], {"app": IDLE})(
        "edit", git, "--write"
    )
    assert requests(git) == [{"cpu": "10m", "memory": "110Mi"}]


SIZED = APP["resources"]
OWN_OPERATOR = {"group": "db.example", "kind": "Cache", "field": "spec.shards[].resources", "container": "cache"}


@pytest.mark.parametrize(
    ("resource", "spec", "owner", "name", "memory"),
    [
        (
            "monitoring.coreos.com/v1 Prometheus",
            {"resources": SIZED},
            "StatefulSet prometheus-db-shard-1",
            "prometheus",
            "110Mi",
        ),
        (
            "opentelemetry.io/v1beta1 OpenTelemetryCollector",
            {"resources": SIZED},
            "DaemonSet db-collector",
            "otc-container",
            "110Mi",
        ),
        (
            "elasticsearch.k8s.elastic.co/v1 Elasticsearch",
            {"nodeSets": [{"name": "hot", "podTemplate": {"spec": {"containers": [APP | {"name": "elasticsearch"}]}}}]},
            "StatefulSet db-es-hot",
            "elasticsearch",
            "110Mi",
        ),
        (
            "postgresql.cnpg.io/v1 Cluster",
            {"resources": SIZED, "postgresql": {"parameters": {"shared_buffers": "512MB"}}},
            "Cluster db",
            "postgres",
            "512Mi",
        ),
        (
            "serving.knative.dev/v1 Service",
            {"template": {"spec": {"containers": [{"resources": SIZED}]}}},
            "Deployment db-00007-deployment",
            "user-container",
            "110Mi",
        ),
        ("db.example/v1 Cache", {"shards": [{"name": "a", "resources": SIZED}]}, "StatefulSet db-a", "cache", "110Mi"),
    ],
)
def test_operators_resources(tmp_path, git, resource, spec, owner, name, memory):
    before = json.dumps(manifest(*resource.split(), "db", spec=spec), indent=1)
    (git / "db.json").write_text(before)
    operators = [OWN_OPERATOR | {"workloadKind": "StatefulSet", "workload": "{name}-{item}"}]
    (config := tmp_path / "config.yaml").write_text(
        json.dumps({"operators": operators, "advice": {"lowerLimits": True}})
    )
    run = runner(tmp_path, [pod(containers=[APP | {"name": name}], owner=owner.split())], {name: IDLE})
    run("edit", git, "--write", "--config", config)
    assert (git / "db.json").read_text() == before.replace('"cpu": 2', '"cpu": "10m"').replace("2Gi", memory)


def test_the_example_matches_the_demo_from_its_own_process_or_from_an_exporter(tmp_path):
    shutil.copytree(EXAMPLE / "apps", tmp_path / "apps")
    with Exporter(tmp_path, *DEMO) as daemon:
        result = cli("edit", tmp_path / "apps", "--exporter", f"http://{daemon.address}")
    for each in (result, cli("edit", tmp_path / "apps", *DEMO)):
        assert "Resizes 4 containers in 3 files" in each.stderr
        assert "+          requests: {cpu: 500m, memory: 1Gi}" in each.stdout  # checkout's rollback

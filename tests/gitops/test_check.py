"""`fitgauge check` on a container that uses 1 core and 1000 MiB, with requests of 2 and 2Gi and a limit of 4Gi."""

import pytest
import yaml

from tests.builders import MI, container, manifest, pod
from tests.gitops.cluster import runner

LIVE = {"cpu": 2, "memory": "2Gi", "memory_limit": "4Gi"}
HEAP = {"env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-Xms1500m -Xmx3g"}]}
QUOTA = manifest("v1", "ResourceQuota", "q", status={"hard": {"requests.cpu": 4}, "used": {"requests.cpu": 2}})


def check(tmp_path, change, *flags, live=None, usage=(1, 1000 * MI), around=(), file="web.yaml"):
    spec = {"template": {"spec": {"containers": [container(**LIVE | (live or {}) | change)]}}}
    (path := tmp_path / file).write_text(yaml.safe_dump(manifest("apps/v1", "Deployment", "web", spec=spec)))
    run = runner(
        tmp_path, [pod(containers=[container(**LIVE | (live or {}))])], {"app": usage} if usage else {}, around=around
    )
    result = run("check", path, *flags)
    return result, path.read_text().splitlines()


@pytest.mark.parametrize(
    ("change", "more", "on_line", "cause"),
    [
        ({"memory": "900Mi", "memory_limit": "900Mi"}, {}, "900Mi", "it would be OOM-killed"),
        ({"memory": "1050Mi", "memory_limit": "1050Mi"}, {}, "1050Mi", "leaves no room over its peak"),
        ({"memory_limit": "3Gi"}, {"live": HEAP}, "3Gi", "leaves no room over its heap of 3Gi"),
        ({"memory": "1200Mi"}, {"live": HEAP}, "1200Mi", "set to take a heap"),
        ({"memory": "5Gi"}, {}, "4Gi", "the API server refuses"),
        ({"memory": "500Mi"}, {}, "500Mi", "is under its peak"),
        ({"cpu": "500m"}, {}, "500m", "is under its busy level"),
        ({"cpu": "500m", "cpu_limit": "600m"}, {}, "600m", "CPU limit of 600m is under its busy level"),
        ({"cpu": 17}, {}, "17", "fits no node"),
        ({"cpu": 5}, {"around": [QUOTA]}, "5", "quota"),
    ],
)
def test_harm_is_named_at_its_line(tmp_path, change, more, on_line, cause):
    result, lines = check(tmp_path, change, **more)
    [said] = [line for line in result.stdout.splitlines() if cause in line]
    assert (result.exit_code, "error: Deployment shop/web, app: " in said) == (3, True)
    assert lines[int(said.split(":")[1]) - 1].endswith(on_line)


@pytest.mark.parametrize(
    "change", [{}, {"cpu": 1.1, "memory": "1050Mi"}, {"memory_limit": "2Gi"}, {"memory_limit": None}]
)
def test_what_history_allows_passes(tmp_path, change):
    result, _ = check(tmp_path, change)
    assert (result.exit_code, result.stdout) == (0, "")


def test_what_is_too_low_already_is_only_a_warning(tmp_path):
    result, _ = check(tmp_path, {}, live={"cpu": "100m"})
    assert (result.exit_code, ": warning: " in result.stdout) == (0, True)


@pytest.mark.parametrize(("times", "code"), [("1.5", 3), ("3", 0)])
def test_waste_fails_only_past_max_oversize(tmp_path, times, code):
    assert check(tmp_path, {}, "--max-oversize", times)[0].exit_code == code


def test_without_history_it_does_not_pass(tmp_path):
    result, _ = check(tmp_path, {}, usage=None)
    assert (result.exit_code, "no history" in result.stderr) == (1, True)


def test_github_annotations_keep_a_files_name_as_text(tmp_path):
    result, lines = check(tmp_path, {"cpu": "500m"}, "--format=github", file="a,b%.yaml")
    line = 1 + next(number for number, text in enumerate(lines) if "500m" in text)
    assert result.stdout.startswith(f"::error file=a%2Cb%25.yaml,line={line},title=fitgauge::Deployment shop/web")


def test_github_annotations_name_the_file_from_the_checkouts_root(tmp_path, monkeypatch):
    for folder in (".git", "prod"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "prod")
    result, _ = check(tmp_path, {"cpu": "500m"}, "--format=github", file="prod/web.yaml")
    assert result.stdout.startswith("::error file=prod/web.yaml,")


def java(options):
    return {"env": [{"name": "JAVA_TOOL_OPTIONS", "value": options}]}


@pytest.mark.parametrize(
    ("change", "live", "code"),
    [
        (java("-Xmx6g"), HEAP, 3),
        (java("-Xmx4g"), {}, 3),
        (java("-Xmx6g"), java("-Xmx6g"), 0),
        ({"env": [{"name": "GOMEMLIMIT", "value": "4GiB"}]}, {}, 0),
        (java("-Xms1g -Xmx2g") | {"memory": "1200Mi", "memory_limit": "3Gi"}, HEAP, 0),
    ],
    ids=["grown", "new", "unchanged", "go-at-its-limit", "cut-with-the-heap"],
)
def test_the_heap_is_the_one_in_git(tmp_path, change, live, code):
    result, _ = check(tmp_path, change, live=live)
    assert (result.exit_code, "no room over its new heap" in result.stdout) == (code, code == 3)


def check_beside(tmp_path, text, *flags):
    """A file beside the manifest of the one workload that runs."""
    (git := tmp_path / "git").mkdir()
    (git / "web.yaml").write_text(deployment("web", LIVE))
    (git / "new.yaml").write_text(text)
    return runner(tmp_path, [pod(containers=[container(**LIVE)])], {"app": (1, 1000 * MI)})("check", git, *flags)


def deployment(name, sizes):
    spec = {"template": {"spec": {"containers": [container(**sizes)]}}}
    return yaml.safe_dump(manifest("apps/v1", "Deployment", name, spec=spec))


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"memory": "2Gi", "memory_limit": "1Gi"}, "the memory request of 2Gi is over the memory limit of 1Gi"),
        ({"memory_limit": "4GB"}, "the memory limit of 4GB is no quantity"),
        ({"cpu": "0,5"}, "the CPU request of 0,5 is no quantity"),
        ({"memory": "512m"}, "the memory request of 512m is in thousandths of a byte"),
        ({"memory_limit": 512}, "the memory limit of 512 is in bytes"),
    ],
)
def test_what_is_wrong_at_any_usage_fails_in_a_new_workload_too(tmp_path, sizes, cause):
    result = check_beside(tmp_path, deployment("new", sizes))
    assert (result.exit_code, f"error: Deployment shop/new, app: {cause}" in result.stdout) == (3, True)


@pytest.mark.parametrize("memory", ["1Gi", "${MEMORY}", 536870912])
def test_a_workload_without_history_passes_and_is_named(tmp_path, memory):
    result = check_beside(tmp_path, deployment("new", {"memory": memory}))
    assert (result.exit_code, "Deployment shop/new." in result.stderr) == (0, True)
    assert "1 container held against history: 0 errors" in result.stderr


def test_a_workload_that_was_not_asked_for_is_not_judged(tmp_path):
    assert check_beside(tmp_path, deployment("new", {"memory": "4GB"}), "--workload=web").exit_code == 0


@pytest.mark.parametrize(
    ("text", "code"),
    [("apiVersion: v1\nkind: Pod\n a: [", 1), ("apiVersion: v1\nkind: Pod\n{{ if .a }}: [", 0), ("kind: [", 0)],
)
def test_a_manifest_that_is_no_yaml_does_not_pass(tmp_path, text, code):
    result = check_beside(tmp_path, text)
    assert (result.exit_code, "not checked" in result.stdout) == (code, True)


def test_an_operators_default_is_no_cut(tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        yaml.safe_dump(manifest("monitoring.coreos.com/v1", "Alertmanager", "a", spec={}))
    )
    live = pod(containers=[container("alertmanager", memory="200Mi")], owner=("StatefulSet", "alertmanager-a"))
    result = runner(tmp_path, [live], {"alertmanager": (0, 100 * MI)})("check", file)
    assert (result.exit_code, "1 container held" in result.stderr) == (0, True)

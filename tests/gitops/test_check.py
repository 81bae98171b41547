"""`fitgauge check` on a container that uses 1 core and 1000 MiB, with requests of 2 and 2Gi and a limit of 4Gi."""

import pytest
import yaml

from fitgauge.analysis.sizing.cautions import CAUTIONS
from fitgauge.analysis.sizing.rules import RULES
from fitgauge.report.build import build_report
from fitgauge.report.formats import records
from fitgauge.report.model import Filters
from tests.builders import GI, MI, NOW, assess, cli, container, limit_range, manifest, node, pod, status, with_history
from tests.gitops.cluster import runner
from tests.gitops.servers import serving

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
        ({"memory_limit": "3Gi"}, {"live": HEAP}, "3Gi", "room for its declared heap (a heap of 3Gi)"),
        ({"memory": "1200Mi"}, {"live": HEAP}, "1200Mi", "set to take a heap"),
        ({"memory": "5Gi"}, {}, "4Gi", "the API server refuses"),
        ({"memory": "500Mi"}, {}, "500Mi", "is under its peak"),
        ({"cpu": "500m"}, {}, "500m", "is under its busy level"),
        ({"cpu": "500m", "cpu_limit": "600m"}, {}, "600m", "CPU limit of 600m is under its busy level"),
        ({"cpu": 17}, {}, "17", "fit no node that it may run on (the largest has 16)"),
        ({"cpu": 5}, {"around": [QUOTA]}, "5", "(2 left in the quota, replicas: 1)"),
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


def test_a_step_toward_the_advice_is_no_failure_of_max_oversize(tmp_path):
    result, _ = check(tmp_path, {"cpu": "4"}, "--max-oversize=3", live={"cpu": "8"})
    assert (result.exit_code, "warning" in result.stdout, "times the advised" in result.stdout) == (0, True, True)


@pytest.mark.parametrize(("other", "code"), [("*same", 0), ("*same # fitgauge: keep", 0), ("{requests: {cpu: 1}}", 3)])
def test_a_value_that_another_container_needs_is_not_oversize(tmp_path, other, code):
    containers = (
        f"\n  - name: app\n    resources: &same {{requests: {{cpu: 1}}}}\n  - name: other\n    resources: {other}\n"
    )
    (file := tmp_path / "web.yaml").write_text(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:" + containers
    )
    web = pod("web", [container(name, 1) for name in ("app", "other")], owner=None)
    run = runner(tmp_path, [web], {"app": (0.8, MI), "other": (0.1, MI)})
    assert run("check", file, "--max-oversize=3").exit_code == code


def test_a_possible_standby_is_no_failure_of_max_oversize(tmp_path):
    result, _ = check(tmp_path, {}, "--max-oversize=3", usage=(0.004, 60 * MI))
    assert (result.exit_code, "times the advised" in result.stdout) == (0, True)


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
    ("change", "live", "level"),
    [
        (java("-Xmx6g"), HEAP, "error"),
        (java("-Xmx4g"), {}, "error"),
        (java("-Xmx6g"), java("-Xmx6g"), "warning"),
        ({"env": [{"name": "GOMEMLIMIT", "value": "4GiB"}]}, {}, None),
        (java("-Xms1g -Xmx2g") | {"memory": "1Gi", "memory_limit": "3Gi"}, HEAP, None),
        (java("-Xms1500m") | {"memory": "1200Mi"}, {}, "error"),
        ({"memory_limit": "3Gi"}, java("-XX:MaxRAMPercentage=75"), "warning"),
    ],
    ids=["grown", "new", "unchanged", "go-at-its-limit", "cut-with-the-heap", "cut-under-a-new-one", "follows-limit"],
)
def test_the_heap_is_the_one_in_git(tmp_path, change, live, level):
    result, _ = check(tmp_path, change, live=live)
    said = [(line.split(": ")[1], "heap" in line.partition("app: ")[2]) for line in result.stdout.splitlines()]
    assert (result.exit_code, said) == (3 if level == "error" else 0, [(level, True)] if level else [])


def exported(folder, *objects, live=None, statuses=(), rule=None, days=9, **usage):
    """Writes what an exporter answers with, and returns its one record."""
    config = {"advice": {"rules": [rule or {}]}}
    state = with_history(1, 1000 * MI, days=days, config=config, **usage)
    web = pod(containers=[container(**LIVE | (live or {}))], statuses=statuses)
    assessment = assess(web, node(cpu=16, memory="64Gi"), *objects, state=state, config=config)
    with (folder / "report").open("wb") as file:
        records.write(build_report(assessment, Filters()), file)
    return next(assessment.containers())


def check_exported(folder, change):
    (folder / "web.yaml").write_text(deployment("web", LIVE | change))
    with serving(folder) as server:
        return cli("check", folder / "web.yaml", "--exporter", server.url)


def made_up_rule(size, _):
    size = size.at_least(1500 * MI, "MadeUp", floor=1500 * MI).no_lower_limit("MadeUp")
    return size.demand("ceiling", "requests", 3 * GI, "MadeUp")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"memory": "1400Mi"}, "request of 1400Mi is under 1500Mi: "),
        ({"memory": "3500Mi"}, "request of 3500Mi is too high: "),
        ({"memory_limit": "3Gi"}, "limit of 3Gi is a cut, but "),
    ],
)
def test_a_new_rule_guards_both_the_advice_and_pull_requests(tmp_path, monkeypatch, change, cause):
    assert exported(tmp_path).advice("memory").request < 1500 * MI
    assert check_exported(tmp_path, change).exit_code == 0
    monkeypatch.setitem(RULES, "memory", (*RULES["memory"], made_up_rule))
    monkeypatch.setitem(CAUTIONS, "MadeUp", "it is made up")
    assert exported(tmp_path).advice("memory").request == 1500 * MI
    for result in (check(tmp_path, change)[0], check_exported(tmp_path, change)):
        assert (result.exit_code, f"{cause}it is made up (a floor of 1500Mi)" in result.stdout) == (3, True)
    assert check_exported(tmp_path, {"memory": "1500Mi"}).exit_code == 0


def targeting(kind, **spec):
    target = {"kind": "Deployment", "name": "web"}
    version = "autoscaling/v2" if kind == "Horizontal" else "autoscaling.k8s.io/v1"
    return manifest(version, f"{kind}PodAutoscaler", "web", spec={"scaleTargetRef": target, "targetRef": target} | spec)


HPA = targeting(
    "Horizontal", maxReplicas=9, metrics=[{"resource": {"name": "cpu", "target": {"averageUtilization": 60}}}]
)
KILLED = {"statuses": [status(oom_at=NOW - 60)]}
THROTTLED = {"live": {"cpu_limit": 4}, "throttled_ratio": 0.6}
CRASHING = {"statuses": [status(state={"waiting": {"reason": "CrashLoopBackOff"}})]}
FULL = manifest("v1", "ResourceQuota", "q", status={"hard": {"limits.memory": "5Gi"}, "used": {"limits.memory": "4Gi"}})


@pytest.mark.parametrize(
    ("change", "around", "given", "error"),
    [
        ({"cpu": 1.5}, [HPA], {}, "a CPU target of 60%"),
        ({"cpu": 1.5}, [HPA], {"rule": {"maxCpu": "1500m"}}, None),  # the advice itself gives way to the cap
        ({"cpu": 1.2}, [], {"rule": {"minCpu": "1500m"}}, "a floor of 1500m"),
        ({"cpu": 1.45}, [], {"rule": {"minCpu": "1500m"}}, None),  # within 5%
        ({"cpu": 1.5}, [], CRASHING, None),  # the advice holds back only out of doubt
        ({"cpu": 1.2}, [limit_range(min={"cpu": "1500m"})], CRASHING, "LimitRange"),
        ({"cpu": 0.1}, [targeting("Vertical")], {"rule": {"minCpu": "1500m"}}, None),
        ({"cpu_limit": 3}, [], THROTTLED, "is a cut, but it is throttled"),
        ({"cpu_limit": 3}, [], THROTTLED | {"days": 0.5}, "is a cut, but it is throttled"),
        ({"memory_limit": "3Gi"}, [], KILLED, "killed at 4Gi"),
        ({"memory_limit": "3Gi"}, [FULL], KILLED, "killed at 4Gi"),  # though the raise is withheld
        ({"memory_limit": "5Gi"}, [FULL], {}, None),
        ({"memory_limit": "5121Mi"}, [FULL], {}, "1Gi left in the quota"),
    ],
)
def test_the_rules_bounds_arrive_with_an_exporters_records(tmp_path, change, around, given, error):
    exported(tmp_path, *around, **given)
    result = check_exported(tmp_path, change)
    errors = [error in line for line in result.stdout.splitlines() if ": error: " in line] if error else []
    assert (result.exit_code, errors) == ((3, [True]) if error else (0, []))


def test_records_without_bounds_pass_nothing(tmp_path):
    exported(tmp_path)
    (tmp_path / "report").write_text((tmp_path / "report").read_text().replace('"ceilings"', '"largest_node"'))
    result = check_exported(tmp_path, {})
    assert (result.exit_code, "another version than this command" in result.stderr) == (1, True)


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

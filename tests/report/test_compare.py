import json
import zipfile
from dataclasses import replace

import pytest

from fitgauge.history.ledger import Change, Load
from fitgauge.model.pod import Amounts
from fitgauge.model.workload import WorkloadContainer
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import NOW, assess, cli, container, manifest, node, pod, saved, stamp, status


def replicas(count, cpu, name="web", side="a", **more):
    return [
        pod(f"{name}-{side}{number}", [container(cpu=cpu)], owner=("Deployment", name), **more)
        for number in range(count)
    ]


def deployment(*containers, name="web", namespace="shop", annotations=None):
    template = {"metadata": {"annotations": annotations}, "spec": {"containers": containers}}
    return manifest("apps/v1", "Deployment", name, namespace, spec={"template": template})


@pytest.fixture
def compare(tmp_path):
    def run(before, after, *expected):
        sides = (
            saved(tmp_path / f"{n}.json", node(), node("n2", pool="new"), *pods)
            for n, pods in enumerate((before, after))
        )
        expect = ["--expect", saved(tmp_path / "git.json", *expected)] if expected else []
        result = cli("compare", *sides, "--format=json", *expect)
        return json.loads(result.stdout) if result.exit_code == 0 else result.stderr

    return run


def savings(row):
    return tuple(row[f"cpu_{cause}_cores"] for cause in ("saved", "scaled_away", "removed"))


def test_resizing_scaling_and_coming_or_going_are_kept_apart(compare):
    document = compare(
        replicas(4, 1) + replicas(1, 2, "old") + replicas(2, 1, "same"),
        replicas(3, "250m", side="b") + replicas(1, "500m", "new") + replicas(2, 1, "same", "b"),
    )
    assert {row["workload"]: (row["status"], *savings(row)) for row in document["workloads"]} == {
        "web": ("resized, scaled", 2.25, 1, 0),
        "old": ("removed", 0, 0, 2),
        "new": ("added", 0, 0, -0.5),
        "same": ("unchanged", 0, 0, 0),
    }
    main = document["pools"][0]
    assert (main["cpu_scheduled_before_cores"], main["cpu_scheduled_after_cores"], *savings(main)) == (
        8,
        3.25,
        2.25,
        1,
        1.5,
    )


def test_a_rollout_shows_its_range(compare):
    [row] = compare(replicas(2, 1), replicas(1, 1) + replicas(1, "200m", side="b"))["workloads"]
    assert (row["status"], row["cpu_request_after_min_cores"], row["cpu_request_after_cores"]) == (
        "mid-rollout",
        0.2,
        1,
    )
    assert savings(row) == (0.8, 0, 0)


def test_shrinking_under_a_larger_init_container_saves_nothing(compare):
    init = {"init": [container("migrate", 2)]}
    assert [savings(row) for row in compare(replicas(2, 1, **init), replicas(2, "100m", **init))["workloads"]] == [
        (0, 0, 0)
    ] * 2


def test_moving_to_another_pool_saves_nothing(compare):
    document = compare(replicas(2, 1), replicas(2, 1, node="n2"))
    assert savings(document["workloads"][0]) == (0, 0, 0)
    assert [savings(row) for row in document["pools"]] == [(0, 2, 0), (0, -2, 0)]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (replicas(2, "0.5"), "applied"),
        (replicas(2, 1), "not applied"),
        (replicas(1, 1) + replicas(1, "500m", side="b"), "rolling out"),
        (replicas(2, 1) + replicas(1, "500m", side="b", node=None), "rolling out"),
        (replicas(2, "500m", statuses=[status(resources={"requests": {"cpu": 1}})]), "rolling out"),
        (replicas(1, 1, "other"), "no pods"),
    ],
)
def test_against_the_manifests(compare, after, expected):
    rows = compare(
        replicas(2, 1), after, deployment(container(cpu="500m"), namespace=None) | {"metadata": {"name": "web"}}
    )["workloads"]
    assert [row["expected"] for row in rows if row["workload"] == "web"] == [expected]


def test_what_was_not_applied_comes_before_the_largest_saving(tmp_path):
    before = saved(tmp_path / "a.json", node(), *replicas(1, 1), *replicas(1, 2, "db"))
    after = saved(tmp_path / "b.json", node(), *replicas(1, 1), *replicas(1, 1, "db"))
    git = saved(tmp_path / "git.json", deployment(container(cpu="500m")))
    text = cli("compare", before, after, "--expect", git).stdout
    assert (
        text.index("shop/web/app")
        < text.index("not applied, CPU request is 1 instead of 500m")
        < text.index("shop/db/app")
    )


def test_an_injected_proxy_is_checked_through_its_annotations(compare):
    meshed = [pod(containers=[container(), container("istio-proxy", "100m")])]
    rows = compare(meshed, meshed, deployment(annotations={"sidecar.istio.io/proxyCPU": "20m"}))["workloads"]
    assert {row["container"]: row["expected"] for row in rows} == {"app": None, "istio-proxy": "not applied"}


def test_a_manifest_without_a_namespace_is_never_guessed(compare):
    pods = replicas(1, 1) + replicas(1, 1, namespace="staging")
    assert "one in each of shop, staging" in compare(
        pods, pods, deployment(container(cpu=1)) | {"metadata": {"name": "web"}}
    )


@pytest.mark.parametrize(
    ("live", "verdict", "code"),
    [("475m", "applied", 0), ("525m", "applied", 0), ("474m", "not applied", 3), ("526m", "not applied", 3)],
)
def test_a_value_that_was_rounded_is_applied_and_strict_fails_on_the_rest(tmp_path, live, verdict, code):
    side = saved(tmp_path / "now.json", node(), *replicas(1, live))
    hook = manifest("batch/v1", "Job", "migrate", spec={"template": {"spec": {"containers": [container(cpu=1)]}}})
    git = saved(tmp_path / "git.json", deployment(container(cpu="500m")), hook)
    result = cli("compare", side, side, "--expect", git, "--strict", "--format=json")
    verdicts = {row["workload"]: row["expected"] for row in json.loads(result.stdout)["workloads"]}
    assert (verdicts, result.exit_code) == ({"web": verdict, "migrate": "no pods"}, code)


def test_strict_fails_on_a_workload_that_is_not_there_and_needs_something_to_expect(tmp_path):
    side, git = saved(tmp_path / "now.json", node()), saved(tmp_path / "git.json", deployment(container(cpu=1)))
    result = cli("compare", side, side, "--expect", git, "--strict")
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (3, "Deployment shop/web, app: no pods")
    assert cli("compare", side, side, "--strict").exit_code == 2


@pytest.mark.parametrize(("names", "verdict"), [(["prod-web"], "applied"), (["prod-web", "test-web"], "no pods")])
def test_a_patch_finds_its_workload_under_an_overlays_prefix_unless_that_is_in_doubt(compare, names, verdict):
    pods = [each for name in names for each in replicas(1, 1, name)]
    rows = compare(pods, pods, deployment(container(cpu=1)))["workloads"]
    assert [row["expected"] for row in rows if row["expected"]] == [verdict]


def test_a_workload_without_pods_is_judged_by_its_template(compare):
    idle = deployment(container(cpu=1))
    idle["spec"]["replicas"] = 0
    for cpu, verdict in ((1, "applied"), (2, "not applied")):
        assert compare([idle], [idle], deployment(container(cpu=cpu)))["workloads"][0]["expected"] == verdict


@pytest.mark.parametrize("flag", ["--workload=w*", "--workload=shop/web", "--selector=tier=front"])
def test_a_name_or_the_labels_of_either_side_narrow_a_comparison(tmp_path, flag):
    before = saved(tmp_path / "a.json", node(), *replicas(2, 1, labels={"tier": "front"}), *replicas(1, 4, "db"))
    after = saved(tmp_path / "b.json", node(), *replicas(2, "250m"), *replicas(1, 1, "db"))
    document = json.loads(cli("compare", before, after, "--format=json", flag).stdout)
    assert [row["workload"] for row in document["workloads"]] == ["web"]
    assert savings(document["workloads"][0]) == savings(document["pools"][0]) == (1.5, 0, 0)


def limited(**limits):
    return [pod(containers=[container(cpu=1, memory="1Gi", **limits)])]


def test_a_limit_that_was_not_applied_is_named_with_both_values(tmp_path):
    side = saved(tmp_path / "now.json", node(), *limited(memory_limit="1Gi"))
    git = saved(tmp_path / "git.json", deployment(container(cpu=1, memory="1Gi", memory_limit="2Gi")))
    command, words = ("compare", side, side, "--expect", git), "memory limit is 1Gi instead of 2Gi"
    [row] = json.loads(cli(*command, "--format=json").stdout)["workloads"]
    assert (row["expected"], row["not_as_expected"]) == ("not applied", words)
    assert (row["memory_limit_expected_bytes"], row["cpu_limit_expected_cores"]) == (2 * 2**30, None)
    assert f"not applied, {words}" in cli(*command).stdout
    assert words in cli(*command, "--strict").stderr
    cli(*command, "--output", tmp_path / "result.ods")
    assert words in zipfile.ZipFile(tmp_path / "result.ods").read("content.xml").decode()


@pytest.mark.parametrize(
    ("limit", "verdict"), [(2, ("not applied", "CPU limit is 2 instead of none")), (None, ("applied", None))]
)
def test_a_patch_that_removes_a_limit_is_applied_only_once_that_is_gone(compare, limit, verdict):
    patch = deployment({"name": "app", "resources": {"requests": {"cpu": 1}, "limits": {"cpu": None}}})
    [row] = compare(limited(cpu_limit=2), limited(cpu_limit=limit), patch)["workloads"]
    assert (row["expected"], row["not_as_expected"]) == verdict


def test_a_change_of_limits_alone_is_shown_before_what_is_unchanged(tmp_path):
    same = replicas(1, 1, "api")
    before = saved(tmp_path / "a.json", node(), *same, *limited(cpu_limit=2, memory_limit="1Gi"))
    after = saved(tmp_path / "b.json", node(), *same, *limited(memory_limit="3Gi"))
    text = cli("compare", before, after).stdout
    words = "CPU limit went from 2 to none, memory limit went from 1Gi to 3Gi"
    assert text.index("shop/web/app") < text.index(words) < text.index("shop/api/app")


def test_swapped_snapshots_are_warned_of_in_every_format(tmp_path):
    cluster = saved(tmp_path / "cluster.json", node(), *replicas(1, 1))
    older, newer = tmp_path / "older.json", tmp_path / "newer.json"
    for path, time in ((older, NOW), (newer, NOW + 7200)):
        cli("snapshot", "--from", cluster, "--now", stamp(time), "--output", path)
    warning = "Before is 2 h newer than after."
    assert warning in cli("compare", newer, older).stdout
    assert warning in cli("compare", newer, older, "--output", tmp_path / "result.xlsx").stderr
    assert json.loads(cli("compare", newer, older, "--format=json").stdout)["notes"][0].startswith(warning)
    for sides in ((older, newer), (older, older)):
        assert "newer than after" not in cli("compare", *sides).output


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [(None, None, None), (None, 0.3, "300m after"), (0.1, None, "100m before"), (0.1, 0.3, "100m to 300m")],
)
def test_a_past_change_gives_its_limit_and_only_the_usage_that_is_known(before, after, words):
    sizes = (Amounts.of({"cpu": 1}, {"cpu": limit}) for limit in (4, 2))
    change = Change("cpu", NOW, *sizes, load_before=Load(cpu=before), load_after=Load(cpu=after))
    assessment = assess(node(), pod())
    recorded = {WorkloadContainer("shop", "Deployment", "web", "app"): (change,)}
    assessment = replace(assessment, changes=replace(assessment.changes, recorded=recorded))
    [row] = build_report(assessment, Filters()).table("changes").records()
    assert (row["change"], row["limit_change"], row["usage_change"]) == ("cpu stays 1", "4 to 2", words)

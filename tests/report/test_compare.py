import json

import pytest

from tests.builders import cli, container, manifest, node, pod, saved, status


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
    assert text.index("shop/web/app") < text.index("not applied, expected CPU 500m") < text.index("shop/db/app")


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

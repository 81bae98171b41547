"""A workload whose pods have no node is shown with each pool that could take them, and costs none of them anything."""

import json

import pytest

from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import assess, cli, container, manifest, node, pod, saved
from tests.report.browsing import as_page, at, names

GPU = "nvidia.com/gpu"
NODES = [
    node(labels={"disk": "ssd"}),
    node("n2", pool="other"),
    node("n3", pool="gpu", spec={"taints": [{"key": GPU, "effect": "NoSchedule"}]}, status={"allocatable": {GPU: "1"}}),
]
WEB = pod(containers=[container(cpu=1, memory="1Gi")])
REFUSED = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "3 Insufficient cpu."}
NOWHERE = {"node": None, "phase": "Pending", "status": {"conditions": [REFUSED]}}


def pending(name, resources=None, **spec):
    """Between its runs a CronJob has a row without a pool, and so it has while its pod is pending."""
    boxes = [container(cpu=64, memory="1Gi", resources={"requests": resources or {}})]
    job = {"spec": {"template": {"spec": {"containers": boxes, **spec}}}}
    return [
        manifest("batch/v1", "CronJob", name, spec={"jobTemplate": job}),
        pod(f"{name}-1", boxes, owner=("CronJob", name), spec=spec, **NOWHERE),
    ]


WAITING = [
    *pending("anywhere"),
    *pending("ssd", nodeSelector={"disk": "ssd"}),
    *pending("trainer", {GPU: "1"}, tolerations=[{"operator": "Exists"}]),
]
SHOWN = {"main": {"anywhere", "ssd"}, "other": {"anywhere"}, "gpu": {"trainer"}}


@pytest.mark.parametrize("pool", SHOWN)
def test_it_is_in_the_pools_that_could_take_it_and_in_none_of_their_sums(pool):
    config = {"prices": {"cpuCoreHour": 0.03, "memoryGibHour": 0.004}}
    report, without = (
        build_report(assess(*NODES, WEB, *more, config=config), Filters(pools=(pool,))) for more in (WAITING, [])
    )
    assert {row["workload"] for row in report.table("findings").records()} == SHOWN[pool]
    assert {row["workload"] for row in report.table("workloads").records()} - {"web"} == SHOWN[pool]
    [row], [alone] = (each.table("pools").records() for each in (report, without))
    assert {key: row[key] for key in alone} == alone


def test_a_deployments_finding_is_shown_too_and_other_filters_still_narrow_it():
    ssd = pod("ssd-1", [container(cpu=64, memory="1Gi")], owner=("Deployment", "ssd"), **NOWHERE)
    report = build_report(assess(*NODES, ssd, *pending("other")), Filters(pools=("main",), workloads=("ssd",)))
    assert [row["workload"] for row in report.table("findings").records()] == ["ssd"]


def test_the_page_shows_the_same(page, tmp_path):
    address = as_page(build_report(assess(*NODES, WEB, *WAITING), Filters()), tmp_path)
    for pool, shown in SHOWN.items():
        for tab in ("findings", "workloads"):
            page.goto(at(address, tab=tab, node_pool=pool))
            assert set(names(page)) - {"web"} == shown


def test_a_comparison_of_one_pool_does_not_pass_over_it(tmp_path):
    side, git = saved(tmp_path / "now.json", *NODES, WEB, *WAITING), saved(tmp_path / "git.json", *WAITING[::2])
    result = cli("compare", side, side, "--expect", git, "--node-pool=gpu", "--strict", "--format=json")
    assert [(row["workload"], row["expected"]) for row in json.loads(result.stdout)["workloads"]] == [
        ("trainer", "rolling out")
    ]
    assert result.exit_code == 3

"""What follows from GPUs' requests and usage. tests/lab/test_gpus.py reads the usage from real stores."""

import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.model.gpus import GpuUsage, cards_of
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import DEMO, NOW, assess, cli, container, exposition_of, new_state, node, pod, pod_usage, snapshot

GPU = "nvidia.com/gpu"
# Only the GPUs cost anything.
CONFIG = {"prices": {"cpuCoreHour": 0, "memoryGibHour": 0, "gpuHour": 2}, "teams": {"labels": ["team"]}}


def gpu_node(name="n1", offered=None, **more):
    offered = offered or {GPU: "8"}
    return node(name, status={"capacity": offered, "allocatable": offered}, **more)


def holder(name, count=1, resource=GPU):
    own = container(cpu=1, resources={"requests": {resource: count}})
    return pod(name, [own, container("logs")], labels={"team": "ml"}), pod_usage(name, app=("1", "1Gi"))


def usage(name, ratio, **more):
    return replace(GpuUsage("shop", name, f"uid-{name}", "app", NOW, ratio), **more)


def assessed(*samples, **fields):
    objects = gpu_node(), gpu_node("n2"), node("n3", pool="plain"), *holder("a", 2), *holder("b"), *holder("c")
    return engine.step(new_state(CONFIG), replace(snapshot(*objects), gpu_usage=samples, **fields))


def rows(assessment, table, *keys):
    return [tuple(row[key] for key in keys) for row in build_report(assessment, Filters()).table(table).records()]


def test_amounts_add_up_and_what_is_not_measured_is_paid_as_used():
    assessment = assessed(usage("a", 0.75), usage("b", 0, idle=True))
    metrics = exposition_of(assessment)
    assert metrics.by("container", "workload_gpu_usage_ratio") == {"app": 0.5}  # 1.5 of the 3 that are measured
    assert metrics.by("container", "workload_finding", reason="GpuIdle") == {"app": 1}
    assert metrics.by("node", "node_gpu_scheduled") == {"n1": 4, "n2": 0}
    assert metrics.by("node_pool", "node_pool_gpu_allocatable") == {"main": 16}
    assert metrics.value("team_gpu_usage") == metrics.value("node_pool_gpu_usage") == 1.5
    assert metrics.value("team_hourly_cost") == 4 * 2
    assert metrics.value("team_used_hourly_cost") == (1.5 + 1) * 2

    own = rows(assessment, "workloads", "container", "gpu_request", "gpu_usage_ratio", "gpu_idle")
    assert sorted(own) == [("app", 2, 0.5, 1), ("logs", None, None, None)]
    amounts = "gpu_allocatable", "gpu_scheduled", "gpu_usage", "gpu_idle"
    assert rows(assessment, "pools", *amounts) == [(16, 4, 1.5, 1), (None,) * 4]
    assert rows(assessment, "nodes", *amounts[:3]) == [(8, 4, 1.5), (8, 0, None), (None,) * 3]
    assert rows(assessment, "teams", *amounts[1:]) == [(4, 1.5, 1)]


@pytest.mark.parametrize(
    ("sample", "fields"),
    [({"timestamp": NOW - 301}, {}), ({"uid": "a-predecessor"}, {}), ({"ratio": 90}, {}), ({}, {"stale": True})],
)
def test_usage_that_is_old_or_impossible_is_unknown(sample, fields):
    metrics = exposition_of(assessed(replace(usage("b", 0, idle=True), **sample), **fields))
    assert metrics.select("workload_gpu_request")
    assert not metrics.select("workload_gpu_usage_ratio") + metrics.select("workload_finding", reason="GpuIdle")


def test_a_nodes_load_is_unknown_where_pods_are_hidden():
    assessment = assessed(all_pods_visible=False)
    assert not exposition_of(assessment).select("node_gpu_scheduled")
    assert rows(assessment, "nodes", "gpu_allocatable", "gpu_scheduled")[0] == (8, None)


def test_a_pool_whose_gpus_nobody_holds():
    assert rows(assess(gpu_node(), pod()), "pools", "gpu_allocatable", "gpu_scheduled", "gpu_usage") == [(8, 0, None)]


def test_a_slice_is_its_share_of_a_card():
    resource = "nvidia.com/mig-3g.20gb"
    assessment = assess(gpu_node(offered={resource: "2"}), *holder("a", 1, resource))
    assert rows(assessment, "pools", "gpu_allocatable", "gpu_scheduled") == [pytest.approx((6 / 7, 3 / 7), abs=1e-6)]


MIG, PRODUCT = "nvidia.com/mig-", "nvidia.com/gpu.product"


@pytest.mark.parametrize(
    ("offered", "labels", "share"),
    [
        # One card each, filled as in mig-parted's table. The pod holds one of the first resource.
        ({f"{MIG}1g.6gb": 4}, {}, 1 / 4),
        ({f"{MIG}2g.12gb": 1, f"{MIG}1g.6gb": 2}, {PRODUCT: "NVIDIA-A30"}, 1 / 2),
        ({f"{MIG}4g.24gb": 1}, {}, 1),
        ({f"{MIG}1g.24gb": 4}, {f"{MIG}1g.24gb.product": "NVIDIA-RTX-PRO-6000-Blackwell-MIG-1g.24gb"}, 1 / 4),
        ({f"{MIG}1g.24gb": 2, f"{MIG}2g.48gb": 1}, {}, 1 / 4),
        ({f"{MIG}1g.24gb": 2}, {PRODUCT: "NVIDIA-RTX-PRO-5000-Blackwell"}, 1 / 2),
        ({f"{MIG}1g.16gb": 2}, {PRODUCT: "NVIDIA-RTX-PRO-4500-Blackwell-Server-Edition"}, 1 / 2),
        ({f"{MIG}1g.24gb": 7}, {PRODUCT: "NVIDIA-GB200"}, 1 / 7),
        ({f"{MIG}1g.5gb": 2, f"{MIG}2g.10gb": 1, f"{MIG}3g.20gb": 1}, {}, 1 / 7),
        ({GPU: 4}, {PRODUCT: "NVIDIA-A30-MIG-1g.6gb"}, 1 / 4),
        ({GPU: 7}, {"cloud.google.com/gke-gpu-partition-size": "1g.5gb"}, 1 / 7),
        ({"amd.com/gpu": 8}, {"amd.com/compute-memory-partition": "cpx_nps4"}, 1 / 8),
        ({GPU: 1}, {PRODUCT: "NVIDIA-A30"}, 1),
    ],
)
def test_slices_add_up_to_their_card_and_its_price(offered, labels, share):
    machine = gpu_node(offered=offered, labels=labels | {"node.kubernetes.io/instance-type": "g"})
    seen = replace(snapshot(machine, *holder("a", 1, next(iter(offered)))), gpu_usage=[usage("a", 0, idle=True)])
    assessment = engine.step(new_state({"prices": {"instanceTypes": {"g": 36}}}), seen)
    amounts = rows(assessment, "pools", "gpu_allocatable", "gpu_scheduled", "gpu_idle")
    assert amounts == [pytest.approx((1, share, share), abs=1e-6)]
    # The card weighs 30 cores, beside 4 cores and 16 GiB that weigh 2. The pod requests a core too.
    assert exposition_of(assessment).value("node_pool_requested_hourly_cost") == pytest.approx(30 * share + 1)


def test_replicas_slices_are_each_a_share_of_their_own_nodes_card():
    resource, cards = f"{MIG}1g.24gb", {"n1": "NVIDIA-RTX-PRO-6000-Blackwell", "n2": "NVIDIA-GB200"}
    nodes = [gpu_node(name, {resource: 4}, labels={PRODUCT: card}) for name, card in cards.items()]
    pods = [pod(f"web-{name}", [container(resources={"requests": {resource: 1}})], node=name) for name in cards]
    held = exposition_of(assess(*nodes, *pods)).by("node", "node_gpu_scheduled")
    assert held == pytest.approx({"n1": 1 / 4, "n2": 1 / 7}, abs=1e-6)


@pytest.mark.parametrize(
    ("offered", "labels", "cards"),
    [
        ({GPU: "8"}, {"cloud.google.com/gke-max-shared-clients-per-gpu": "4"}, 2),
        ({GPU: "7"}, {"cloud.google.com/gke-gpu-partition-size": "1g.5gb"}, None),
        ({"amd.com/spx_nps1": "8"}, {}, 8),
        ({"amd.com/cpx_nps4": "64"}, {}, None),
        ({"amd.com/gpu": "64"}, {"amd.com/compute-memory-partition": "cpx_nps4"}, None),
    ],
)
def test_the_cards_that_are_paid_for(offered, labels, cards):
    assert cards_of(snapshot(gpu_node(offered=offered, labels=labels), pod()).nodes[0]) == cards


def test_without_gpus_there_are_no_series_and_with_them_columns_come_last():
    plain = assess(node(), pod(containers=[container(resources={"requests": {GPU: 0}})]), config=CONFIG)
    assert "_gpu_" not in exposition_of(plain).text
    for without, with_gpus in zip(*(build_report(each, Filters()).tables for each in (plain, assessed())), strict=True):
        assert not [column for column in without.columns if "gpu" in column.key]
        assert without.name == "bill" or with_gpus.columns[: len(without.columns)] == without.columns


def test_patches_leave_gpus_alone():
    patches = cli("report", *DEMO, "--format=patch", "--workload=experiment").stdout
    assert "cpu:" in patches
    assert GPU not in patches

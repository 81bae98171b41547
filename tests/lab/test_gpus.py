"""OpenCost's prices and the GPU exporters' series, from real stores."""

import json

import pytest

from tests.builders import cli, container, node, pod, saved, stamp
from tests.lab.exporter import Exporter
from tests.lab.past import NOW, STORES, Past
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
HOUR, DAY = 3600, 86400
UTIL, ENGINE, AMD = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE", "gpu_gfx_activity"
GPU, SLICE, RADEON = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "amd.com/gpu"
EXPORTER = {"namespace": "gpu-operator", "pod": "dcgm-x", "container": "exporter"}
EXPORTED = ("exported_namespace", "exported_pod", "exported_container")
PLAIN, OLD = ("namespace", "pod", "container"), ("pod_namespace", "pod_name", "container_name")
PAST, OBJECTS, EXPECTED = Past(), [], {}


def holder(name, ratio, idle=False, *, resource=GPU, count=1, on=None, labels=None, age=2 * DAY):
    """A workload of one pod, by default on a node of its own, and what should be said of it."""
    if not on:
        offered = {resource: "8"}
        OBJECTS.append(node(name, labels=labels, status={"capacity": offered, "allocatable": offered}))
    own = container(cpu=1, resources={"requests": {resource: count}, "limits": {resource: count}})
    OBJECTS.append(pod(f"{name}-0", [own], node=on or name, owner=("StatefulSet", name), created=NOW - age))
    EXPECTED[name] = ratio, idle


def card(name, value, metric=UTIL, *, keys=EXPORTED, first=26 * HOUR, last=0, gap=(0, 0), **labels):
    """`value` is a number, or a function of the seconds before NOW."""
    user = dict(zip(keys, ("shop", f"{name}-0", "app"), strict=False))
    own = {"cluster": "prod", "Hostname": name, "UUID": f"GPU-{name}", "gpu": "0"} | EXPORTER | user | labels
    ages = [age for age in range(first, last - 1, -120) if not gap[0] <= age < gap[1]]
    points = [(NOW - age, value(age) if callable(value) else value) for age in ages]
    PAST.put(metric, {key: text for key, text in own.items() if text}, points)


def amd(name, value, metric=AMD, **labels):
    card(name, value, metric, keys=PLAIN, Hostname="", UUID="", gpu="", **{"hostname": name, "gpu_id": "0"} | labels)


def alone(name, ratio, idle, value, *metric, **more):
    holder(name, ratio, idle)
    card(name, value, *metric, **more)


# Units and labels.
alone("busy", 0.9, False, 90)
card("busy", 0.4, ENGINE)
alone("one-percent", 0.01, True, 1)
alone("engine-only", 0.35, False, 0.35, ENGINE)
alone("honoured", 0.2, False, 20, keys=PLAIN, Hostname="", hostname="honoured")
alone("old-labels", 0, True, 0, keys=OLD)
alone("no-container", 0.3, False, 30, keys=EXPORTED[:2], container="")
alone("other-container", None, False, 0, exported_container="sidecar")
alone("upper-case", 0.6, False, 60, exported_namespace="SHOP", exported_pod="Upper-Case-0")
alone("two-replicas", 0.5, False, 50, prometheus_replica="a", instance="a")
card("two-replicas", 50, prometheus_replica="b", instance="b")
alone("other-cluster", None, False, 0, cluster="test")
alone("nobodys", None, False, 0, keys=())
alone("blank", None, False, 2147483632)
alone("nan", None, False, "NaN")
alone("gone", None, False, 0, last=HOUR)
holder("pair", 0.4, count=2)
card("pair", 80)
card("pair", 0, UUID="GPU-second", gpu="1")
holder("half-seen", None, count=2)
card("half-seen", 0)
# A day that was idle, and really watched.
alone("idle", 0, True, 0)
alone("one-burst", 0, False, lambda age: 70 * (age == 20 * HOUR + 240))
alone("busy-before", 0, True, lambda age: 70 * (age > 25 * HOUR))
alone("engine-works", 0, False, 0)
card("engine-works", 0.5, ENGINE)
alone("new-exporter", 0, False, 0, first=6 * HOUR)
alone("outage", 0, False, 0, gap=(2 * HOUR, 6 * HOUR))
alone("restarted", 0, True, 0, last=8 * HOUR, Hostname="dcgm-old", instance="old")
card("restarted", 0, first=8 * HOUR - 1200, Hostname="dcgm-new", instance="new")
holder("young", 0, age=3 * HOUR)  # its predecessor had its name
card("young", 0)
# MIG.
holder("slice-busy", 0.7, resource=SLICE)
holder("slice-idle", 0, True, resource=SLICE, on="slice-busy")
for name, number, busy in (("slice-busy", "7", 0.7), ("slice-idle", "8", 0)):
    for metric, value in ((UTIL, 0), (ENGINE, busy)):
        card(name, value, metric, UUID="GPU-sliced", Hostname="sliced", GPU_I_ID=number)
alone("slice-unprofiled", None, False, 0, GPU_I_ID="1")
holder("slice-unnamed", None, labels={"nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb"})
card("slice-unnamed", 0)
# Sharing.
for name, labels in {
    "time-sliced": {"nvidia.com/gpu.replicas": "4"},
    "mps": {"nvidia.com/gpu.sharing-strategy": "mps"},
    "gke-shared": {"cloud.google.com/gke-gpu-sharing-strategy": "time-sharing"},
}.items():
    holder(name, None, labels=labels)
    card(name, 0)
holder("unshared", 0.1, labels={"nvidia.com/gpu.replicas": "1", "nvidia.com/gpu.sharing-strategy": "none"})
card("unshared", 10)
holder("renamed", None, resource=f"{GPU}.shared")
card("renamed", 0)
alone("virtual", None, False, 0, vgpu="1")
alone("unlabelled", None, False, 80)  # the node's one card goes to the first of its two users
holder("unlabelled-too", None, on="unlabelled")
alone("mirrored", None, False, 80)
holder("mirrored-too", None, on="mirrored")
card("mirrored-too", 80, UUID="GPU-mirrored", Hostname="mirrored")
card("mirrored", 0, keys=(), UUID="GPU-spare")
# AMD.
for name, ratio, idle in (("amd", 0.45, False), ("amd-prefixed", 0, True), ("amd-own-prefix", 0.2, False)):
    holder(name, ratio, idle, resource=RADEON)
amd("amd", 45, gpu_partition_id="0", gpu_compute_partition_type="spx")
amd("amd-prefixed", 0, f"amd_{AMD}", gpu_partition_id="NA")
amd("amd-own-prefix", 20, f"lab_{AMD}")
for name in ("amd-first-part", "amd-typed-part"):
    holder(name, None, resource=RADEON)
holder("amd-later-part", None, resource=RADEON, on="amd-first-part")
amd("amd-first-part", 90, gpu_partition_id="0")
amd("amd-later-part", 0, hostname="amd-first-part", gpu_id="1", gpu_partition_id="1")
amd("amd-typed-part", 90, gpu_partition_id="0", gpu_compute_partition_type="CPX")
holder("amd-named-part", None, resource="amd.com/cpx_nps4")
amd("amd-named-part", 0)


def price(value, metric="node_total_hourly_cost", **labels):
    points = [(NOW - age, value(age) if callable(value) else value) for age in range(2 * HOUR, -1, -60)]
    PAST.put(metric, {"cluster": "prod"} | labels, points)


PRICES = {"plain": 0.5, "moved": 0.7, "cased": 0.9, "twice": 1.1, "half-infinite": 1.3}
OBJECTS += [node(name, pool=name) for name in (*PRICES, "p-zero", "p-nan", "p-negative", "foreign")]
OBJECTS.append(pod("web-1", [container(cpu=1)], node="plain"))
price(lambda age: 0.5 if age < HOUR else 0.8, node="plain")
price(0.1, "node_cpu_hourly_cost", node="plain")
price(0.00625, "node_ram_hourly_cost", node="plain")
price(0, "node_gpu_hourly_cost", node="plain")
price(0.7, node="plain", exported_node="moved")
price(0.9, node="CASED")
for replica, other in (("a", 1.3), ("b", "+Inf")):
    price(1.1, node="twice", prometheus_replica=replica)
    price(other, node="half-infinite", prometheus_replica=replica)
for name, value in (("p-zero", 0), ("p-nan", "NaN"), ("p-negative", -1)):
    price(value, node=name)
price(9, node="foreign", cluster="test")


@pytest.fixture(scope="module", params=STORES)
def store(request, tmp_path_factory):
    with request.param(PAST, tmp_path_factory.mktemp("store")) as server:
        yield f"--prometheus.url={server.url}", '--prometheus.selector=cluster="prod"'


@pytest.fixture
def cluster(tmp_path):
    return f"--from={saved(tmp_path / 'cluster.json', *OBJECTS)}", f"--now={stamp(NOW)}"


def assert_as_expected(metrics):
    ratios = metrics.by("workload", "workload_gpu_usage_ratio")
    idle = metrics.by("workload", "workload_finding", reason="GpuIdle")
    assert {name: (ratios.get(name), name in idle) for name in EXPECTED} == EXPECTED
    assert metrics.by("node", "node_hourly_cost") == PRICES
    # One of four cores, at OpenCost's price for a core.
    assert metrics.value("node_pool_requested_hourly_cost", node_pool="plain") == pytest.approx(0.1)


def test_prices_and_the_usage_that_is_one_containers(store, cluster):
    assert_as_expected(Scrape(cli("metrics", *cluster, *store).stdout))


def test_a_snapshot_keeps_them(store, cluster, tmp_path):
    assert cli("snapshot", *cluster, *store, "-o", tmp_path / "snapshot.json").exit_code == 0
    assert_as_expected(Scrape(cli("metrics", "--from", tmp_path / "snapshot.json").stdout))


def test_the_daemon_serves_them(store, cluster, tmp_path):
    with Exporter(tmp_path, *cluster, *store) as exporter:
        exporter.wait_until(lambda: exporter.scrape().select("workload_finding", reason="GpuIdle"))
        assert_as_expected(exporter.scrape())


def test_compare_prices_each_side_at_its_own_time(store, cluster, tmp_path):
    before = tmp_path / "before.json"
    cli("snapshot", cluster[0], f"--now={stamp(NOW - 5400)}", "-o", before)
    pools = json.loads(cli("compare", before, *cluster, *store, "--format=json").stdout)["pools"]
    [row] = [each for each in pools if each["node_pool"] == "plain"]
    assert (row["cost_before_per_month"], row["cost_after_per_month"]) == (0.8 * 730, 0.5 * 730)

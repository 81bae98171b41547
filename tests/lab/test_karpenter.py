"""Karpenter's prices, from real stores."""

import json

import pytest

from tests.builders import cli, node, pod, saved, stamp
from tests.lab.exporter import Exporter
from tests.lab.past import NOW, STORES, Past
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
ESTIMATE = "karpenter_cloudprovider_instance_type_offering_price_estimate"
KARPENTER, EKS = "karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType"
A, B, HOUR = "us-east-1a", "us-east-1b", 3600
PAST, OBJECTS, EXPECTED = Past(), [pod(node="on-demand")], {}


def put(past, metric, labels, value):
    past.put(metric, labels, [(NOW - age, value(age) if callable(value) else value) for age in range(7200, -1, -60)])


def offer(instance_type, value, capacity_type="on-demand", zone=A, past=PAST, **more):
    labels = {"instance_type": instance_type, "capacity_type": capacity_type, "zone": zone, "cluster": "prod"}
    put(past, ESTIMATE, labels | more, value)


def machine(name, instance_type, labels=None, zone=A):
    own = {"node.kubernetes.io/instance-type": instance_type, "topology.kubernetes.io/zone": zone}
    return node(name, pool=name, labels=own | ({KARPENTER: "on-demand"} if labels is None else labels))


def expect(name, price, *details):
    OBJECTS.append(machine(name, *details))
    EXPECTED.update({name: price} if price else {})


for zone in (A, B):
    offer("m5.large", 0.096, zone=zone)
offer("m5.large", lambda age: 0.03 if age < HOUR else 0.05, "spot")
offer("m5.large", 0.04, "spot", B)
offer("m5.large", 0.096 / 10_000_000, "reserved")
offer("m5.large", 0, "reserved", B)
offer("m5.large", 9, cluster="test")
expect("on-demand", 0.096, "m5.large")
expect("spot", 0.03, "m5.large", {KARPENTER: "spot"})
expect("spot-elsewhere", 0.04, "m5.large", {KARPENTER: "spot"}, B)
expect("unlisted-zone", None, "m5.large", {KARPENTER: "spot"}, "us-east-1c")
expect("managed", 0.096, "m5.large", {EKS: "ON_DEMAND"})
expect("managed-spot", 0.03, "m5.large", {EKS: "SPOT"})
expect("managed-block", None, "m5.large", {EKS: "CAPACITY_BLOCK"})
expect("self-managed", None, "m5.large", {})
expect("reserved", 0.096, "m5.large", {KARPENTER: "reserved"})
BLOCK = {KARPENTER: "reserved", "karpenter.k8s.aws/capacity-reservation-type": "capacity-block"}
expect("block", None, "m5.large", BLOCK)
expect("windows", None, "m5.large", {KARPENTER: "on-demand", "kubernetes.io/os": "windows"})
expect("opencost", 0.5, "m5.large")
put(PAST, "node_total_hourly_cost", {"node": "opencost", "cluster": "prod"}, 0.5)

offer("only-spot", 0.1, "spot")
expect("only-spot", None, "only-spot")
offer("only-on-demand", 0.1)
expect("only-on-demand", None, "only-on-demand", {KARPENTER: "spot"})
for capacity_type in ("spot", "on-demand"):
    offer("market-unread", 0.2, capacity_type)
expect("market-unread", None, "market-unread", {KARPENTER: "spot"})
for name, value in (("zero", 0), ("nan", "NaN"), ("infinite", "+Inf"), ("negative", -1)):
    offer(name, value)
    expect(name, None, name)
for replica, other in (("a", 0.4), ("b", "+Inf")):
    offer("twice", 0.3, pod=replica)
    offer("half-infinite", other, pod=replica)
expect("twice", 0.3, "twice")
expect("half-infinite", 0.4, "half-infinite")
offer("renamed", 0.6, exported_zone=B)  # Karpenter itself runs in A
expect("renamed", 0.6, "renamed", None, B)
expect("not-renamed", None, "renamed")
offer("its-own-node", 7, exported_instance_type="p5.48xlarge")
expect("its-own-node", None, "its-own-node")
offer("in-yuan", 0.7, zone="cn-north-1a")
expect("in-yuan", None, "in-yuan", None, "cn-north-1a")
offer('a"} or (\\', 0.8)
expect("quoted", 0.8, 'a"} or (\\')
expect("pattern", None, ".*")


@pytest.fixture(scope="module", params=STORES)
def store(request, tmp_path_factory):
    with request.param(PAST, tmp_path_factory.mktemp("store")) as server:
        yield f"--prometheus.url={server.url}", '--prometheus.selector=cluster="prod"'


@pytest.fixture
def cluster(tmp_path):
    return f"--from={saved(tmp_path / 'cluster.json', *OBJECTS)}", f"--now={stamp(NOW)}"


def test_each_node_has_its_own_offerings_price_or_none(store, cluster):
    assert Scrape(cli("metrics", *cluster, *store).stdout).by("node", "node_hourly_cost") == EXPECTED


def test_a_snapshot_keeps_the_prices_and_their_source(store, cluster, tmp_path):
    assert cli("snapshot", *cluster, *store, "-o", tmp_path / "snapshot.json").exit_code == 0
    nodes = json.loads(cli("report", "--from", tmp_path / "snapshot.json", "--format=json").stdout)["nodes"]
    sources = {each["node"]: each["price_source"] for each in nodes if each["price_source"]}
    assert sources == dict.fromkeys(EXPECTED, "karpenter") | {"opencost": "opencost"}


def test_the_daemon_serves_them(store, cluster, tmp_path):
    with Exporter(tmp_path, *cluster, *store) as exporter:
        exporter.wait_until(lambda: exporter.scrape().select("node_hourly_cost", node="spot"))
        assert exporter.scrape().by("node", "node_hourly_cost") == EXPECTED


def test_compare_prices_each_side_at_its_own_time(store, cluster, tmp_path):
    before = tmp_path / "before.json"
    cli("snapshot", cluster[0], f"--now={stamp(NOW - 5400)}", "-o", before)
    pools = json.loads(cli("compare", before, *cluster, *store, "--format=json").stdout)["pools"]
    [row] = [each for each in pools if each["node_pool"] == "spot"]
    assert (row["cost_before_per_month"], row["cost_after_per_month"]) == pytest.approx((0.05 * 730, 0.03 * 730))


@pytest.mark.parametrize(("own_label", "expected"), [({"cluster": "east"}, {"n1": 0.03}), ({}, {})])
def test_of_several_clusters_prices_are_this_ones_or_absent(tmp_path, own_label, expected):
    past, web = Past(), pod("web-5d4f8b7c9d-x2x4z")
    container = {"namespace": "shop", "pod": web["metadata"]["name"], "container": "app", "id": "/kubepods/a"}
    put(past, "container_memory_working_set_bytes", container | own_label, 2**20)
    for name, price in (("east", 0.03), ("west", 0.05)):
        offer("m5.large", price, "spot", past=past, cluster=name)
    files = saved(tmp_path / "cluster.json", machine("n1", "m5.large", {KARPENTER: "spot"}), web)
    with past.prometheus(tmp_path) as server:
        result = cli("metrics", f"--from={files}", f"--now={stamp(NOW)}", f"--prometheus.url={server.url}")
    assert (result.exit_code, Scrape(result.stdout).by("node", "node_hourly_cost")) == (0, expected)

import random
import re

import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.cli.config import settings_from
from fitgauge.errors import ConfigError
from fitgauge.metrics.exposition import Exposition, ExpositionSettings
from fitgauge.model.node import ReportedPrice
from fitgauge.report.build import build_report
from fitgauge.report.compare import build_comparison
from fitgauge.report.model import Filters
from fitgauge.report.sums import totals
from tests.builders import (
    GI,
    NOW,
    assess,
    container,
    exposition_of,
    manifest,
    new_state,
    node,
    pod,
    pod_usage,
    scrape,
    snapshot,
    with_history,
)

TYPE = "node.kubernetes.io/instance-type"
MONTH = 730
BY_TYPE = {"instanceTypes": {"m": 1.0}, "spotInstanceTypes": {"s": 0.25}}
BY_UNIT = {"cpuCoreHour": 0.1, "memoryGibHour": 0.01}
TEAMS = {"teams": {"labels": ["team", "owner"]}}


def gpus(count, name="nvidia.com/gpu"):
    return {"allocatable": {name: count}, "capacity": {name: count}}


def namespace(name, **labels):
    return manifest("v1", "Namespace", name, "", metadata={"labels": labels})


def rows(report, table):
    return {row[report.table(table).named_by[0]]: row for row in report.table(table).records()}


@pytest.mark.parametrize(
    ("machine", "prices", "reported", "hourly"),
    [
        (node(labels={TYPE: "m"}), BY_TYPE | BY_UNIT, 3.0, 1.0),
        (node(labels={"beta.kubernetes.io/instance-type": "m"}), BY_TYPE, None, 1.0),
        (node(labels={TYPE: "other"}), BY_TYPE | BY_UNIT, 3.0, 3.0),
        (node(), None, 3.0, 3.0),
        (node(labels={TYPE: "other"}), BY_TYPE | BY_UNIT, None, 4 * 0.1 + 16 * 0.01),
        (node(), {"nodePools": {"main": BY_UNIT}}, None, 0.56),
        (node(labels={TYPE: "other"}), BY_TYPE, None, None),
        (node(labels={TYPE: "s", "eks.amazonaws.com/capacityType": "SPOT"}), BY_TYPE, None, 0.25),
        (node(labels={TYPE: "m", "cloud.google.com/gke-spot": "true"}), BY_TYPE, None, None),
        (node(labels={TYPE: "m", "karpenter.sh/capacity-type": "on-demand"}), BY_TYPE, None, 1.0),
        (node(status=gpus(2)), BY_UNIT | {"gpuHour": 2}, None, 4.56),
        (node(status=gpus(2, "amd.com/gpu")), BY_UNIT, None, None),
        (node(status=gpus(8), labels={"nvidia.com/gpu.replicas": "4"}), BY_UNIT | {"gpuHour": 2}, None, 4.56),
        (node(status=gpus(7, "nvidia.com/mig-1g.5gb")), BY_UNIT | {"gpuHour": 2}, None, None),
        (node(cpu="10000", labels={"type": "virtual-kubelet"}), BY_UNIT, None, None),
    ],
)
def test_a_nodes_price(machine, prices, reported, hourly):
    config = {"prices": prices} if prices else {}
    seen = replace(snapshot(machine, pod()), node_prices={"n1": ReportedPrice(reported)} if reported else {})
    metrics = exposition_of(engine.step(new_state(config), seen))
    assert metrics.by("node", "node_hourly_cost") == pytest.approx({"n1": hourly} if hourly else {})
    assert metrics.by("node", "node_unpriced") == ({} if hourly else {"n1": 1})


def test_a_pools_bill():
    nodes = [node(f"n{number}", labels={TYPE: "m"}) for number in range(1, 5)]
    pods = [pod(f"web-{number}", [container(cpu=2, memory="8Gi")], node=f"n{number}") for number in range(1, 5)]
    usage = [pod_usage(f"web-{number}", app=("400m", 1.6 * GI)) for number in range(1, 5)]
    state = with_history(0.4, 1.6 * GI, config={"prices": BY_TYPE, "packing": {"headroom": 0}})
    bill = rows(build_report(assess(*nodes, *pods, *usage, state=state), Filters()), "pools")["main"]
    # Each pod requests half of a node and uses a tenth.
    expected = {"": 4, "_requested": 2, "_used": 0.4, "_idle": 2, "_needed": 2, "_recommended": 2}
    assert {part: bill[f"cost{part}_per_month"] / MONTH for part in expected} == pytest.approx(expected)


def test_a_gpu_is_paid_by_whoever_holds_it():
    holder = pod(containers=[container(resources={"requests": {"nvidia.com/gpu": 1}})], labels={"team": "ml"})
    config = TEAMS | {"prices": {"instanceTypes": {"g": 6}, "gpuHour": 2.5}}
    metrics = scrape(node(labels={TYPE: "g"}, status=gpus(2)), holder, config=config)
    assert (metrics.value("team_hourly_cost"), metrics.value("node_pool_idle_hourly_cost")) == (2.5, 3.5)


def test_a_node_without_a_price_is_named_and_counts_in_no_sum():
    nodes = [node(labels={TYPE: "m"}), node("odd", labels={TYPE: "x"}), node("n3", pool="other", labels={TYPE: "m"})]
    pods = [
        pod(name, [container(cpu=2, memory="8Gi")], node=on, owner=("Deployment", team), labels={"team": team})
        for name, on, team in (("a", "n1", "known"), ("b", "n1", "split"), ("c", "odd", "split"))
    ]
    assessment = assess(*nodes, *pods, config=TEAMS | {"prices": BY_TYPE})
    report, metrics = build_report(assessment, Filters()), exposition_of(assessment)
    assert any(note.startswith("No price for odd (x)") for note in report.notes)
    assert {name: row["cost_per_month"] for name, row in rows(report, "pools").items()} == {
        "main": None,
        "other": MONTH,
    }
    assert {name: row["cost_per_month"] for name, row in rows(report, "teams").items()} == {"known": 365, "split": None}
    pools = report.table("pools")
    assert totals(pools)["cost_per_month"] is None
    assert metrics.by("node_pool", "node_pool_hourly_cost") == {"other": 1}
    assert metrics.by("team", "team_hourly_cost") == {"known": 0.5}


def test_with_some_pods_hidden_nothing_is_called_idle():
    seen = snapshot(node(labels={TYPE: "m"}), pod(containers=[container(cpu=1)])).within(["shop"])
    metrics = exposition_of(engine.step(new_state({"prices": BY_TYPE}), seen))
    assert metrics.value("node_pool_hourly_cost") == 1
    assert metrics.by("node_pool", "node_pool_idle_hourly_cost") == {}


def test_whose_a_workload_is():
    def own(name, **options):
        return pod(name, [container(cpu=1)], owner=("Deployment", name.split("-")[0]), **options)

    assessment = assess(
        node(),
        namespace("shop", team="store"),
        own("first", labels={"owner": "b", "team": "a"}),
        own("second", labels={"owner": "b"}),
        own("empty", labels={"team": ""}),
        own("stray", namespace="other"),
        own("moved-old", labels={"team": "a"}),
        own("moved-new", labels={"team": "b"}, created=NOW - 60),
        own("waiting", labels={"team": "c"}, node=None, phase="Pending"),
        config=TEAMS,
    )
    metrics = exposition_of(assessment)
    expected = {"first": "a", "second": "b", "empty": "store", "stray": "none", "moved": "b", "waiting": "c"}
    for workload, team in expected.items():
        assert metrics.by("team", "workload_team_info", workload=workload) == {team: 1}
    assert metrics.by("team", "team_cpu_scheduled_cores") == {"a": 1, "b": 3, "store": 1, "none": 1}
    only_b = build_report(assessment, Filters(teams=("b",)))
    assert {row["workload"] for row in only_b.table("workloads").records()} == {"second", "moved"}
    assert (
        rows(only_b, "pools")["main"]["cpu_scheduled_cores"] == rows(only_b, "teams")["b"]["cpu_scheduled_cores"] == 3
    )


def test_without_prices_or_teams_there_is_no_series_for_them():
    assessment = assess(node(labels={TYPE: "m"}), pod(labels={"team": "a"}))
    text = b"".join(Exposition(ExpositionSettings()).text(assessment))
    assert not re.search(rb"(?m)^fitgauge_\w*(cost|price|team|shape|gpu)", text)
    with pytest.raises(ConfigError, match="there are no teams"):
        build_report(assessment, Filters(teams=("a",)))


@pytest.mark.parametrize("key", ["team=red", "team, owner", "team ", ""])
def test_a_team_label_that_no_pod_could_have_is_refused(key):
    with pytest.raises(ConfigError, match=f"teams: '{key}' is not the name of a label"):
        settings_from({"teams": {"labels": ["example.com/Cost_center", key]}}, "config")


def test_half_of_the_unit_prices_is_refused():
    with pytest.raises(ConfigError, match="prices: give both cpuCoreHour and memoryGibHour"):
        settings_from({"prices": {"cpuCoreHour": 1}}, "config")


@pytest.mark.parametrize("seed", range(25))
def test_teams_and_idle_capacity_add_up_to_the_bill(seed):
    seeded = random.Random(seed)
    prices = {"a": seeded.uniform(0.1, 1), "b": seeded.uniform(1, 9)}
    nodes, pods, hourly = [], [], 0
    for number in range(seeded.randint(1, 8)):
        kind, cores, cards = seeded.choice("abc"), seeded.choice([2, 4, 16]), seeded.choice([0, 0, 2])
        nodes.append(node(f"n{number}", cores, pool=seeded.choice("xy"), labels={TYPE: kind}, status=gpus(cards)))
        hourly += prices.get(kind, cores * 0.1 + 16 * 0.01 + cards * 2)
        for replica in range(seeded.randint(0, 6)):  # some nodes end up with more requested than they have
            more = {"requests": {"nvidia.com/gpu": seeded.randint(0, cards)}}
            sized = container(cpu=seeded.choice([None, 0.1, 3]), memory=seeded.choice([None, "5Gi"]), resources=more)
            name = seeded.choice("pqrstu")
            options = {"labels": {"team": seeded.choice(["", "red", "blue"])}, "node": f"n{number}"}
            options |= {"init": [container("setup", cpu=seeded.choice([None, 2]))]}
            options |= {"phase": seeded.choice(["Running"] * 4 + ["Succeeded"])}
            pods.append(pod(f"{name}-{number}-{replica}", [sized], owner=("Deployment", name), **options))
    assessment = assess(*nodes, *pods, config=TEAMS | {"prices": {"instanceTypes": prices, "gpuHour": 2} | BY_UNIT})

    metrics, report = exposition_of(assessment), build_report(assessment, Filters())
    parts = [
        *metrics.by("team", "team_hourly_cost").values(),
        *metrics.by("node_pool", "node_pool_idle_hourly_cost").values(),
    ]
    assert min(parts) >= 0
    assert sum(parts) == pytest.approx(hourly)
    of_teams = sum(row["cost_per_month"] for row in report.table("teams").records())
    idle = sum(row["cost_idle_per_month"] for row in report.table("pools").records())
    assert of_teams + idle == pytest.approx(hourly * MONTH)


@pytest.mark.parametrize(("nodes_left", "saved"), [(4, 0), (2, 2 * MONTH), (0, 4 * MONTH)])
def test_money_is_saved_when_nodes_go(nodes_left, saved):
    def side(count, cpu):
        nodes = [node(f"n{number}", labels={TYPE: "m"}) for number in range(count)]
        spare = node("spare", pool="other", labels={TYPE: "m"})
        return snapshot(*nodes, spare, pod(containers=[container(cpu=cpu)], node="n0" if count else "spare"))

    prices = settings_from({"prices": BY_TYPE}, "config").prices
    pool = rows(build_comparison(side(4, 4), side(nodes_left, 1), None, Filters(), prices), "pools")["main"]
    assert (pool["cost_before_per_month"], pool["cost_after_per_month"]) == (4 * MONTH, nodes_left * MONTH)
    assert pool["cost_saved_per_month"] == saved
    # A core weighs as much as 8 GiB, so 4 cores are two thirds of this node, and 3 are half of it.
    assert pool["saving_per_month"] == pytest.approx(MONTH / 2 if nodes_left else 0)

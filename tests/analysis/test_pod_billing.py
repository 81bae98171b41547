"""On Fargate and Autopilot the bill is pods: a cut is money at once, and no nodes are needed."""

import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.analysis.nodes.what_if import effect_of
from fitgauge.model.node import ReportedPrice
from fitgauge.model.workload import WorkloadContainer
from fitgauge.report.build import build_report
from fitgauge.report.compare import build_comparison
from fitgauge.report.headline import headline
from fitgauge.report.model import Filters
from tests.builders import (
    GI,
    MI,
    assess,
    container,
    exposition_of,
    new_state,
    node,
    pod,
    snapshot,
    status,
    with_history,
)
from tests.report.test_pull_request import first_screen, summary, workload

UNIT = {"cpuCoreHour": 0.04, "memoryGibHour": 0.005}
CONFIG = {"prices": UNIT}
TYPE = "node.kubernetes.io/instance-type"
ON_FARGATE = {"eks.amazonaws.com/compute-type": "fargate"}
FARGATE, AUTOPILOT = node("n1", cpu=64, labels=ON_FARGATE), node("gk3-a", cpu=16, memory="64Gi", labels={TYPE: "m"})
MONTH = 730


def hourly(cores, gib):
    return cores * 0.04 + gib * 0.005


def web(cpu, memory, name="web-1", **more):
    return pod(name, [container(cpu=cpu, memory=memory)], statuses=[status()], **more)


def the_pool(assessment):
    [row] = build_report(assessment, Filters()).table("pools").records()
    return row


@pytest.mark.parametrize(
    ("objects", "cost"),
    [
        ([FARGATE, web("300m", "800Mi")], hourly(0.5, 2)),  # 800Mi and 256Mi are over 1 GB
        ([FARGATE, web(None, None)], hourly(0.25, 0.5)),
        ([FARGATE, web("250m", "256Mi", init=[container("setup", cpu=1)])], hourly(1, 2)),
        ([FARGATE, web("300m", "800Mi", annotations={"CapacityProvisioned": "1vCPU 3GB"})], hourly(1, 3)),
        ([FARGATE, web("300m", "800Mi", annotations={"CapacityProvisioned": "lots"})], hourly(0.5, 2)),
        ([FARGATE, web(17, "1Gi")], None),
        ([AUTOPILOT, web("500m", "2Gi", node="gk3-a")], hourly(0.5, 2)),
        ([AUTOPILOT, web(1, "1Gi", node="gk3-a", namespace="kube-system")], 0),
        ([AUTOPILOT, web(1, "1Gi", node="gk3-a", owner=("DaemonSet", "logs"))], hourly(1, 1)),
        ([node(), web(1, "1Gi", annotations={"autopilot.gke.io/warden-version": "2"})], hourly(1, 1)),
    ],
)
def test_the_bill_is_what_the_pods_are_charged(objects, cost):
    assessment = assess(*objects, config={"prices": UNIT | {"instanceTypes": {"m": 9}}})
    pool, monthly = the_pool(assessment), cost and pytest.approx(cost * MONTH)
    assert pool["cost_per_month"] == pool["cost_requested_per_month"] == pool["cost_after_per_month"] == monthly
    assert (pool["nodes_needed"], pool["cost_idle_per_month"] or None) == (None, None)
    assert not exposition_of(assessment).by("node_pool", "node_pool_nodes_needed")


def test_an_autopilot_pod_that_chooses_its_hardware_pays_for_its_node():
    own = web(1, "4Gi", node="gk3-a", spec={"nodeSelector": {"cloud.google.com/compute-class": "Performance"}})
    pool = the_pool(assess(AUTOPILOT, own, config={"prices": {"instanceTypes": {"m": 1}}}))
    assert (pool["cost_per_month"], pool["nodes_needed"]) == (MONTH, 1)


@pytest.mark.parametrize(
    ("machine", "prices", "cost"),
    [
        (FARGATE, {"fargate": UNIT, "cpuCoreHour": 9, "memoryGibHour": 9}, hourly(1, 2)),
        (FARGATE, {}, 1 * 0.5 + 2 * 0.25),
        (AUTOPILOT, {"autopilot": UNIT}, hourly(1, 1)),
        (AUTOPILOT, {}, None),
    ],
)
def test_opencosts_price_for_the_machine_is_never_the_bill(machine, prices, cost):
    name = machine["metadata"]["name"]
    seen = replace(snapshot(machine, web(1, "1Gi", node=name)), node_prices={name: ReportedPrice(99, 0.5, 0.25)})
    assessment = engine.step(new_state({"prices": prices}), seen)
    assert exposition_of(assessment).by("node", "node_hourly_cost") == pytest.approx({name: cost} if cost else {})
    notes = " ".join(build_report(assessment, Filters()).notes)
    assert ("No price for gk3-a (Autopilot: set prices.autopilot)" in notes) == (cost is None)


@pytest.mark.parametrize(
    ("objects", "before", "after"),
    [
        # Its requests fall by 2.25 cores, but what it is billed for by 3.75.
        ([FARGATE, web("2500m", "7Gi")], hourly(4, 8), hourly(0.25, 0.5)),
        ([AUTOPILOT, web(2, "8Gi", node="gk3-a")], hourly(2, 8), hourly(0.25, 0.5)),
    ],
)
def test_a_cut_is_money_at_once(objects, before, after):
    assessment = assess(*objects, state=with_history(0.1, 100 * MI, days=14, config=CONFIG))
    pool, answer = the_pool(assessment), headline(build_report(assessment, Filters()))
    assert pool["saving_per_month"] == pool["saving_advice_per_month"] == pytest.approx((before - after) * MONTH)
    assert pool["cost_recommended_per_month"] == pool["cost_after_per_month"] == pytest.approx(after * MONTH)
    assert (answer.nodes, answer.bill.packing, answer.bill.idle) == ((None, None, None), 0, 0)

    requests = {"cpu": 0.25, "memory": 256 * MI if objects[0] is FARGATE else GI / 2}
    effect = effect_of(assessment.layout(), {WorkloadContainer("shop", "Deployment", "web", "app"): requests})
    [more] = effect.more.values()
    assert (effect.before.money, more.money) == pytest.approx((before * MONTH, (after - before) * MONTH))


def test_a_comparison_on_fargate_goes_by_the_sizes_that_are_billed():
    before, after = (snapshot(FARGATE, web(*amounts)) for amounts in (("2500m", "7Gi"), ("300m", "256Mi")))
    [pool] = (
        build_comparison(before, after, None, Filters(), new_state(CONFIG).settings.prices).table("pools").records()
    )
    saved = (hourly(4, 8) - hourly(0.5, 1)) * MONTH
    assert (pool["saving_per_month"], pool["cost_saved_per_month"]) == pytest.approx((saved, saved))


def test_a_pool_with_both_kinds_packs_its_machines_and_adds_its_pods():
    machines = [node(f"m{number}", labels={TYPE: "m"}) for number in range(3)]
    other = web(1, "1Gi", "other-1", node="m0", owner=("Deployment", "other"))
    config = {"prices": {"instanceTypes": {"m": 1}, "fargate": UNIT}}
    pool = the_pool(assess(FARGATE, *machines, web(1, "1Gi"), other, config=config))
    assert (pool["nodes"], pool["nodes_needed"], pool["pods_billed_by"]) == (3, 1, "Fargate")
    costs = [pool[f"cost{name}_per_month"] / MONTH for name in ("", "_needed", "_after")]
    assert costs == pytest.approx([3 + hourly(1, 2), 1 + hourly(1, 2), 1 + hourly(1, 2)])


def test_advice_for_fargates_pods_alone_leaves_the_machines_of_their_pool():
    other = web(1, "1Gi", "other-1", node="m0", owner=("Deployment", "other"))
    state = with_history(0.1, 100 * MI, days=14, config={"prices": {"instanceTypes": {"m": 1}, "fargate": UNIT}})
    assessment = assess(FARGATE, node("m0", labels={TYPE: "m"}), web("2500m", "7Gi"), other, state=state)
    assert the_pool(assessment)["cost_after_per_month"] == pytest.approx((1 + hourly(0.25, 0.5)) * MONTH)
    assert headline(build_report(assessment, Filters())).nodes == (1, 1, 1)


def test_with_pods_hidden_the_bill_is_unknown_and_no_price_is_missed():
    seen = snapshot(AUTOPILOT, web(1, "1Gi", node="gk3-a")).within(["shop"])
    assessment = engine.step(new_state(CONFIG), seen)
    pool = the_pool(assessment)
    assert (pool["cost_per_month"], pool["cost_requested_per_month"]) == (None, pytest.approx(hourly(1, 1) * MONTH))
    assert "No price" not in " ".join(build_report(assessment, Filters()).notes)


def test_the_pull_request_says_that_the_bill_moves_at_once(tmp_path):
    own = workload("web", container(cpu="2500m", memory="7Gi"), node="f1")
    around = [node("f1", pool="serverless", labels=ON_FARGATE)]
    text = first_screen(summary(tmp_path, [own], {"app": (0.1, 100 * MI)}, config=CONFIG, around=around))
    assert f"worth {(hourly(4, 8) - hourly(0.25, 0.5)) * MONTH:.0f} USD a month" in text
    assert "On Fargate the bill is pods, so it moves as soon as they are replaced." in text
    assert "odes needed" not in text

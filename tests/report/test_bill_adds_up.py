"""Every breakdown of the bill sums to its total: in the tables, in the metrics, and as it is read off the page."""

import math
import random
import re

import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.model.gpus import GpuUsage
from fitgauge.report.bill import work_out
from fitgauge.report.build import build_report
from fitgauge.report.compare import build_comparison
from fitgauge.report.fleet import fleet_report
from fitgauge.report.headline import headline
from fitgauge.report.model import Filters
from fitgauge.report.sums import totals
from tests import builders as make
from tests.builders import GI, MI, NOW, assess, container, exposition_of, node, pod, pod_usage, with_history
from tests.report.browsing import as_page, at, tables_on, written

TYPE, GPU, MONTH = "node.kubernetes.io/instance-type", "nvidia.com/gpu", 730
PRICES = {"small": 0.1, "large": 0.37, "gpu": 3.1}
POD_PRICE = {"cpuCoreHour": 0.04, "memoryGibHour": 0.005}
CONFIG = {"teams": {"labels": ["team"]}, "prices": {"instanceTypes": PRICES, "fargate": POD_PRICE}}
TEAMS = ["red", "blue", "none"]


def random_cluster(seed, unpriced=False, teams=True):
    """Its assessment, and each pool's bill for an hour."""
    chance, objects, hourly, gpus = random.Random(seed), [], dict.fromkeys("abg", 0), []
    config = CONFIG if teams else {"prices": CONFIG["prices"]}
    state, names = make.new_state(config), {f"w{at}": chance.choice(TEAMS) for at in range(7)}
    for name in chance.sample(sorted(names), 6):
        key = ("shop", "Deployment", name, "app")
        with_history(chance.uniform(0.01, 1.2), chance.randrange(30, 1500) * MI, state=state, key=key)

    def add_pod(on, cpu, memory, cards=0, **more):
        name, own = chance.choice(sorted(names)), f"p{len(objects)}"
        box = container(cpu=cpu, memory=memory, resources={"requests": {GPU: cards}})
        labels = {} if names[name] == "none" else {"team": names[name]}
        objects.append(pod(own, [box], node=on, owner=("Deployment", name), labels=labels, **more))
        objects.append(pod_usage(own, app=(f"{chance.randrange(5, 900)}m", "300Mi")))
        gpus.extend([GpuUsage("shop", own, f"uid-{own}", "app", NOW, 0, idle=True)] * cards)

    for number in range(chance.randint(3, 9)):
        kind, cards = chance.choice([("small", 0), ("large", 0), ("large", 0), ("gpu", 2)])
        pool, offered = "g" if cards else chance.choice("ab"), {"capacity": {GPU: cards}, "allocatable": {GPU: cards}}
        objects.append(node(f"n{number}", 4 if kind == "small" else 8, pool=pool, labels={TYPE: kind}, status=offered))
        hourly[pool] += PRICES[kind]
        for at_most in range(chance.randint(0, 3)):
            add_pod(f"n{number}", chance.choice(["100m", 1]), chance.choice(["256Mi", "3Gi"]), int(cards > at_most * 2))
    for number in range(chance.choice([0, 2])):
        objects.append(node(f"f{number}", pool="b", labels={"eks.amazonaws.com/compute-type": "fargate"}))
        add_pod(f"f{number}", "1500m", "3Gi")  # which runs as 2 vCPU and 4 GB
        hourly["b"] += 2 * 0.04 + 4 * 0.005
    if unpriced:
        objects.append(node("odd", pool="a", labels={TYPE: "other"}))
        add_pod("odd", 1, "1Gi")
    seen = replace(make.snapshot(*objects, config=config), gpu_usage=tuple(gpus))
    return engine.with_packing(engine.step(state, seen)), hourly


def views(seed):
    """Filters, and the same in the page's address."""
    yield Filters(), {}
    yield Filters(teams=(TEAMS[seed % 3],)), {"team": TEAMS[seed % 3]}
    yield Filters(pools=("a", "b")), {"node_pool": ["a", "b"]}
    yield Filters(pools=("b", "g"), workloads=("w[0-3]",)), {"node_pool": ["b", "g"], "workload": "w[0-3]"}


def by_name(report, table):
    return {row[report.table(table).named_by[0]]: row for row in report.table(table).records()}


def steps(report):
    """The first and the last with their bill, and the others with their change."""
    return {name: bill if change is None else change for name, change, bill, _ in report.table("savings").rows}


@pytest.mark.parametrize("seed", range(30))
def test_the_tables_and_the_metrics_add_up(seed):
    assessment, hourly = random_cluster(seed, teams=seed % 5 > 0)
    for filters, _ in views(seed):
        if filters.teams and assessment.teams is None:
            continue
        report = build_report(assessment, filters)
        bill = sum(cost for pool, cost in hourly.items() if filters.has_pool(pool)) * MONTH
        if not bill:
            continue
        parts, pools, way = totals(report.table("bill")), totals(report.table("pools")), steps(report)
        today, after = way.pop("Today's bill"), way.pop("Bill after")
        assert today == parts["cost_per_month"] == pytest.approx(bill, abs=0.501)
        assert after == today + sum(way.values()) == parts["cost_after_per_month"]
        assert (
            after == today - (parts["saving_per_month"] or 0) == pytest.approx(pools["cost_after_per_month"], abs=1.5)
        )
        for step, sign in (("Cuts", -1), ("Raises", 1)):
            assert sign * way[step] == sum(
                row[f"{step.lower()}_per_month"] or 0 for row in report.table("bill").records()
            )
        assert way["Packing alone"] == pytest.approx(-pools["saving_packing_per_month"], abs=1)
        assert way["Packing alone"] <= 0
        of_workloads = totals(report.table("workloads"))["saving_per_month"] or 0
        assert of_workloads == pytest.approx(-way["Cuts"] - way["Raises"], abs=1.001)
        for name, row in by_name(report, "bill").items():
            assert row["cost_per_month"] >= (row.get("cuts_per_month") or 0), name
            assert row["cost_after_per_month"] == row["cost_per_month"] - row["saving_per_month"]
        for name, row in by_name(report, "teams").items() if assessment.teams is not None else ():
            assert by_name(report, "bill")[name]["cost_per_month"] == pytest.approx(row["cost_per_month"], abs=1)

    metrics, pools = exposition_of(assessment), totals(build_report(assessment, Filters()).table("pools"))
    for by in ("packing", "advice"):
        saved = sum(metrics.by("node_pool", "node_pool_saving_hourly_cost", by=by).values())
        assert saved * MONTH == pytest.approx(pools[f"saving_{by}_per_month"] or 0, abs=0.05)
    for name in ("cuts", "raises") if assessment.teams is not None else ():
        of_teams, of_pools = (
            sum(metrics.by(each, f"{each}_{name}_hourly_cost").values()) for each in ("team", "node_pool")
        )
        assert of_teams == pytest.approx(of_pools, abs=1e-4)


def on_screen(page, selector):
    texts = page.locator(selector).all_text_contents()
    return [None if text == "unknown" else int(text.replace(",", "").replace("\u2212", "-") or 0) for text in texts]


@pytest.mark.parametrize("seed", range(6))
def test_the_page_adds_up_as_it_is_read_and_has_the_commands_figures(tmp_path, page, seed):
    assessment, _ = random_cluster(seed)
    address = as_page(build_report(assessment, Filters()), tmp_path)
    for filters, view in views(seed):
        report = build_report(assessment, filters)
        if not report.table("workloads").rows:
            continue
        page.goto(at(address, **view))
        for name in ("bill", "savings"):
            assert tables_on(page)[name] == list(report.table(name).records()), filters
        today, *changes, after = on_screen(page, ".way li > b")
        assert today + sum(changes) == after
        totals_shown = {}
        for title in page.locator("#parts tfoot td").evaluate_all("cells => cells.map((each) => each.dataset.title)"):
            *rows, totals_shown[title] = on_screen(page, f'#parts td[data-title="{title}"]')
            is_split = title not in ("Today", "Net saving", "After") and "Other workloads" in by_name(report, "bill")
            assert totals_shown[title] == (0 if is_split else sum(rows)), (title, filters)
        assert [totals_shown[title] for title in ("Today", "Net saving", "After")] == [today, today - after, after]
        tile = page.locator("#tile-cost").text_content()
        if "Other workloads" in by_name(report, "bill"):
            own = [row for name, row in by_name(report, "bill").items() if name in TEAMS]
            now, then = (sum(row[key] for row in own) for key in ("cost_per_month", "cost_after_per_month"))
            assert f"{now:,.0f} \u2192 {then:,.0f}" in tile
            assert f"Of a bill of {today:,}" in tile
        else:
            assert f"{today:,} \u2192 {after:,}" in tile


@pytest.mark.parametrize("seed", range(3))
def test_one_node_without_a_price_makes_every_total_unknown(tmp_path, page, seed):
    assessment, _ = random_cluster(seed, unpriced=True)
    report = build_report(assessment, Filters())
    for table in report.tables:
        in_money = {each.key for each in table.columns if each.unit == "money"}
        assert {total for key, total in totals(table).items() if key in in_money} <= {None}, table.name
    assert "The bill is unknown." in written(report, "table")
    page.goto(as_page(report, tmp_path))
    assert set(on_screen(page, "#parts tfoot td")) == set(on_screen(page, "#tile-cost > b")) == {None}
    assert not page.locator(".way").count()
    assert not re.search(r'node_pool_\w*hourly_cost\{node_pool="a"', exposition_of(assessment).text)


def priced(*objects, state=None, **config):
    config = {"prices": {"instanceTypes": {"m": 1, "g": 6}, "gpuHour": 2.5}, "packing": {"headroom": 0}} | config
    state = state(config) if state else None
    return build_report(assess(*objects, config=config, state=state), Filters())


def machines(count, kind="m", **more):
    return [node(f"n{number}", labels={TYPE: kind}, **more) for number in range(count)]


def test_the_advice_is_credited_only_with_what_packing_leaves_and_pays_for_its_raises():
    def state(config):
        made = make.new_state(config)
        for name in "abcd":
            with_history(make.hardly_used, MI, days=14, state=made, key=("shop", "Deployment", name, "app"))
        return made

    pods = [
        pod(name, [container(cpu=2 if name == "d" else 3)], node=f"n{at}", owner=("Deployment", name))
        for at, name in enumerate("abcd")
    ]
    floors = [{"match": {"workload": names}, "minCpu": cores} for names, cores in (("[abc]", 1), ("d", 3))]
    prices = {"cpuCoreHour": 0.25, "memoryGibHour": 0}  # a node costs 1, and a core 182.5 a month
    report = priced(*machines(6), *pods, state=state, prices=prices, advice={"rules": floors})
    # 3 + 3 + 3 + 2 cores take four nodes of 4, and 1 + 1 + 1 + 3 take two.
    assert steps(report) == {
        "Today's bill": 6 * MONTH,
        "Packing alone": -2 * MONTH,
        "Cuts": -6 * 182.5,
        "Raises": 183,
        "Idle capacity": -548,
        "Bill after": 2 * MONTH,
    }
    assert by_name(report, "pools")["main"]["saving_per_month"] == 5 * 182.5
    said = "and would be 1,460: packing alone saves 1,460, and the advice saves 1,460, net of raises."
    assert said in " ".join(written(report, "table").split())


def test_nodes_that_do_not_run_are_neither_billed_nor_saved():
    report = priced(*machines(1), pod(containers=[container(cpu=1)], node="n0"), packing={"spareNodes": 2})
    assert by_name(report, "pools")["main"]["nodes_needed"] == 3
    assert steps(report) == {"Today's bill": MONTH, "Packing alone": 0, "Bill after": MONTH}
    assert "Pool main needs 3 nodes but has 1 now. Only those are on the bill, or saved." in report.notes


def test_gpus_that_nobody_holds_are_a_part_of_their_own():
    cards = {"status": {"capacity": {GPU: 2}, "allocatable": {GPU: 2}}}
    holder = pod(containers=[container(resources={"requests": {GPU: 1}})], node="n0")
    bill = by_name(priced(*machines(2, "g", **cards), holder), "bill")
    assert {name: (row["cost_per_month"], row["saving_per_month"]) for name, row in bill.items()} == {
        "All workloads": (2.5 * MONTH, 0),
        "GPUs that no pod holds": (7.5 * MONTH, 5 * MONTH),
        "Idle capacity": (2 * MONTH, MONTH),
    }


def test_without_history_teams_are_ranked_by_what_they_leave_unused():
    def team(name, cpu, used):
        own = {"owner": ("Deployment", name), "labels": {"team": name}, "node": "n0"}
        return pod(name, [container(cpu=cpu)], **own), pod_usage(name, app=(used, GI))

    prices = {"cpuCoreHour": 0.1, "memoryGibHour": 0}
    report = priced(
        *machines(1), *team("large", 3, "2900m"), *team("idle", 1, "0"), prices=prices, teams=CONFIG["teams"]
    )
    assert list(by_name(report, "teams")) == ["idle", "large"]
    assert [row["cost_unused_per_month"] for row in report.table("bill").records()] == [73, 7]
    assert "unused" in written(report.only("teams", "table"), "table").partition("Teams")[2].partition("The bill")[0]


def test_what_was_not_read_is_one_part_that_cannot_be_split():
    seen = make.snapshot(*machines(1), pod(containers=[container(cpu=2, memory="8Gi")], node="n0")).within(["shop"])
    report = build_report(engine.step(make.new_state({"prices": {"instanceTypes": {"m": 1}}}), seen), Filters())
    assert [row[:2] for row in report.table("bill").rows] == [
        ("These workloads", 365),
        ("Other workloads and idle capacity", 365),
    ]


def test_a_cut_is_worth_the_rates_of_its_own_node_in_a_report_and_in_a_comparison():
    config = {"prices": {"instanceTypes": {"m": 1, "g": 6}, "cpuCoreHour": 1, "memoryGibHour": 0}}
    config |= {"advice": {"rules": [{"minCpu": 1}]}}
    nodes = [*machines(1), node("dear", labels={TYPE: "g"})]
    before, after = ([*nodes, pod(containers=[container(cpu=cpu)], node="n0")] for cpu in (3, 1))
    report = build_report(assess(*before, state=with_history(make.hardly_used, MI, days=14, config=config)), Filters())
    prices = make.new_state(config).settings.prices
    comparison = build_comparison(make.snapshot(*before), make.snapshot(*after), None, Filters(), prices)
    for each in (report, comparison):
        assert by_name(each, "pools")["main"]["saving_per_month"] == 2 / 4 * MONTH


def test_nodes_packed_before_there_was_advice_say_nothing_of_its_saving():
    config, objects = (
        {"prices": {"instanceTypes": {"m": 1}}},
        (*machines(2), pod(containers=[container(cpu=3)], node="n0")),
    )
    early = assess(*objects, config=config).packing
    assessment = engine.step(with_history(0.1, MI, config=config), make.snapshot(*objects), early)
    answer = headline(build_report(assessment, Filters()))
    assert (answer.nodes, answer.bill.packing, math.isnan(answer.bill.after)) == ((2, 1, None), -MONTH, True)
    assert exposition_of(assessment).by("by", "node_pool_saving_hourly_cost") == {"packing": 1}


def test_a_report_without_the_columns_of_savings_still_has_todays_bill():
    """As an exporter of an earlier release sends it."""
    pools = priced(*machines(2), pod(node="n0")).table("pools")
    kept = [at for at, each in enumerate(pools.columns) if "after" not in each.key and "saving" not in each.key]
    older = replace(
        pools, columns=[pools.columns[at] for at in kept], rows=[[row[at] for at in kept] for row in pools.rows]
    )
    _, way = work_out({"pools": older})
    assert (way.today, math.isnan(way.after)) == (2 * MONTH, True)


def test_a_fleet_counts_the_workloads_of_a_cluster_without_teams(tmp_path, page):
    objects = *machines(1), pod(containers=[container(cpu=2, memory="8Gi")], node="n0", labels={"team": "red"})
    report = fleet_report({"east": priced(*objects, teams=CONFIG["teams"]), "west": priced(*objects)}, [])
    assert headline(report).bill.shown is None
    page.goto(as_page(report, tmp_path))
    assert on_screen(page, '#parts td[data-title="Today"]') == [365, 365, 730, 1460]
    assert "Clusters without teams" in page.locator("#parts").text_content()


@pytest.mark.parametrize(
    ("days", "note", "warns"),
    [(2, "busiest hour in 2 d; of deleted Jobs", False), (0.25, "only 6 h of history", True)],
)
def test_nodes_needed_say_how_much_history_they_hold(days, note, warns):
    report = priced(*machines(1), pod(node="n0"), state=lambda config: with_history(1, GI, days=days, config=config))
    [found] = [each for each in report.notes if note in each]
    assert (found not in report.explanations) == warns


def test_a_pod_on_a_node_that_is_gone_is_named():
    report = priced(*machines(1), pod(node="gone"))
    assert "No price for gone: pods are on these nodes, which are not listed." in report.notes


def test_more_room_is_taken_as_the_smallest_node_that_will_do():
    nodes = [node("large", 32, "128Gi", labels={TYPE: "g"}), *machines(1)]
    pods = [pod(f"p{at}", [container(cpu=2)], node="large") for at in range(19)]
    assert by_name(priced(*nodes, *pods), "pools")["main"]["cost_needed_per_month"] == (6 + 1 + 1) * MONTH


def test_advice_for_a_job_that_is_not_running_saves_idle_capacity():
    box = container(cpu=3)
    spec = {"jobTemplate": {"spec": {"template": {"spec": {"containers": [box], "restartPolicy": "Never"}}}}}

    def state(config):
        return with_history(0.1, MI, days=14, config=config, key=("shop", "CronJob", "etl", "app"))

    objects = *machines(2), pod(containers=[box], node="n0"), make.manifest("batch/v1", "CronJob", "etl", spec=spec)
    way = steps(priced(*objects, state=state))
    assert [way[name] for name in ("Packing alone", "Cuts", "Idle capacity", "Bill after")] == [0, 0, -MONTH, MONTH]

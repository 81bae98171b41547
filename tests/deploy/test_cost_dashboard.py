"""The dashboards' money against arithmetic, and where prices are missing, which they never are in the demo."""

import json

import pytest

from tests.deploy.test_rules import POOL, WORKLOAD, inputs, promtool, s
from tests.lab.dashboards import BOARDS, filled

QUERIES = {
    panel["title"]: [each["expr"] for each in panel["targets"]]
    for board in ("scale-down", "cost")
    for panel in BOARDS[board]["panels"]
}
WAY, PARTS, TEAMS = "From today's bill to the one after", "What the bill pays for", "Teams, each with all its pools"
HEADLINE = ("Today's bill", "Saved by packing alone", "Saved by the advice", "Bill after")
UNKNOWN = {"headline": [None] * 4, "way": [None] * 6, "parts": [None] * 4, "lines": [None] * 4}


def pool(name, *, priced=True, virtual=False, packing=2, advice=1, **more):
    """By default it costs 10, and then 7. Its cuts are worth 3 and its raises 0.5, so 1.5 is left idle."""
    labels, node = {"node_pool": name}, {"node_pool": name, "node": f"{name}-1"}
    series = [] if virtual else [s("node_pool_nodes", 1, labels), s("node_cpu_allocatable_cores", 8, node)]
    if not priced:
        return series + [s("node_unpriced", 1, node)] * virtual
    parts = {"requested": 6, "idle": 4, "used": 2, "cuts": 3, "raises": 0.5} | more
    savings = {"packing": packing, "advice": advice}
    return [
        *series,
        s("node_hourly_cost", 10, node),
        s("node_pool_hourly_cost", 10, labels),
        *(s(f"node_pool_{part}_hourly_cost", cost, labels) for part, cost in parts.items() if cost is not None),
        *(s("node_pool_saving_hourly_cost", cost, labels, by=by) for by, cost in savings.items() if cost is not None),
    ]


@pytest.fixture
def shows(tmp_path):
    """With two replicas in each of two clusters, of which one is chosen."""

    def check(series, expected, **variables):
        checks = [
            {
                "expr": f"sum({filled(query, cluster='east', **variables)})",
                "eval_time": "1m",
                "exp_samples": [] if value is None else [{"labels": "{}", "value": value}],
            }
            for query, value in expected
        ]
        test = {"input_series": inputs([*series, s("build_info", 1, {})], "fleet"), "promql_expr_test": checks}
        (no_rules := tmp_path / "rules.yaml").write_text(json.dumps({"groups": []}))
        promtool(tmp_path, [test], rules=no_rules)

    return check


def monthly(queries, hourly):
    return [(query, None if value is None else value * 730) for query, value in zip(queries, hourly, strict=True)]


def totals(**hourly):
    queries = {
        "headline": [QUERIES[title][0] for title in HEADLINE],
        "way": QUERIES[WAY],
        "parts": QUERIES[PARTS],
        "lines": QUERIES["The bill over time"],
    }
    return [pair for name, values in hourly.items() for pair in monthly(queries[name], values)]


def unpriced(count):
    return [(QUERIES["Unpriced nodes"][0], count), (QUERIES["Nodes"][0], count)]


def idle_step(name, hourly):
    return monthly([f'({QUERIES[WAY][4]}) and on (step) label_replace(vector(1), "step", "{name}", "", "")'], [hourly])


def test_the_steps_lead_to_the_bill_after_and_the_parts_add_up_to_todays(shows):
    series = pool("a") + pool("gpus", idle_gpu=3, used=None)
    both = totals(headline=[20, 4, 2, 14], way=[20, 4, 6, 1, 3, 14], parts=[20, 12, 5, 3], lines=[20, 12, 2, 14])
    shows(series, [*both, *idle_step("plus capacity left idle", 3), *unpriced(0)])
    shows(series, totals(headline=[10, 2, 1, 7], way=[10, 2, 3, 0.5, 1.5, 7], parts=[10, 6, 4, 0]), node_pool="a")


def test_a_small_cut_can_free_a_whole_node_and_a_raise_can_cost_one(shows):
    expected = totals(way=[10, 2, 1, 0.5, 3.5, 4])
    shows(pool("a", cuts=1, advice=4), expected + idle_step("less idle capacity that goes", 3.5))
    expected = totals(headline=[10, 0, -5, 15], way=[10, 0, 0, 1, 4, 15])
    shows(pool("a", packing=0, advice=-5, cuts=0, raises=1), expected + idle_step("plus capacity left idle", 4))


def test_without_advice_there_is_only_what_packing_saves(shows):
    series = pool("a", advice=None, cuts=None, raises=None)
    shows(series, totals(headline=[10, 2, None, None], way=[10, 2, None, None, None, None], parts=[10, 6, 4, 0]))


@pytest.mark.parametrize("virtual", [False, True])
def test_a_sum_that_would_leave_out_a_pool_is_unknown(shows, virtual):
    partly = pool("a") + pool("b", priced=False, virtual=virtual)
    shows(partly, [*totals(**UNKNOWN), *unpriced(1), (QUERIES["By pool"][0], 10 * 730)])
    shows(partly, totals(headline=[10, 2, 1, 7]) + unpriced(0), node_pool="a")
    shows(pool("b", priced=False, virtual=virtual), totals(**UNKNOWN) + unpriced(1))


def test_a_pool_that_is_billed_by_the_pod_is_on_the_bill(shows):
    fargate = pool("none", virtual=True, packing=0, advice=2.5, requested=10, idle=0)
    shows(pool("a") + fargate, totals(way=[20, 2, 6, 1, 1.5, 14.5], parts=[20, 16, 4, 0]) + unpriced(0))
    shows(pool("a") + pool("none", virtual=True, packing=None), totals(headline=[20, None, 2, None]))


def test_nodes_and_nodes_needed_are_of_the_same_pools(shows):
    pools = {"advised": (5, 4, 2), "new": (3, 2, None), "autopilot": (9, None, None)}
    series = [s("node_pool_nodes", counts[0], {"node_pool": name}) for name, counts in pools.items()]
    for name, (_, *needed) in pools.items():
        sizings = zip(("current", "recommended"), needed, strict=True)
        series += [s("node_pool_nodes_needed", count, {"node_pool": name}, sizing=by) for by, count in sizings if count]
    lines = QUERIES["Nodes, and nodes needed in the busiest hour"]
    shows(series, zip(lines, (8, 6, 4), strict=True))
    shows(series, zip(lines, (3, 2, None), strict=True), node_pool="new")


@pytest.mark.parametrize(
    ("parts", "waste"),
    [({"cuts_": 1, "idle_gpu_": 2}, 3), ({"cuts_": 1}, 1), ({}, 5), ({"used_": 9}, 0)],
)
def test_teams_are_ordered_by_waste(shows, parts, waste):
    series = [
        s(f"team_{part}hourly_cost", cost, {}, team="red") for part, cost in ({"": 8, "used_": 3} | parts).items()
    ]
    [panel] = (each for each in BOARDS["cost"]["panels"] if each["title"] == TEAMS)
    assert panel["options"]["sortBy"] == [{"displayName": "Waste", "desc": True}]
    shows(series, monthly(QUERIES[TEAMS][:2], [waste, 8]))


def test_a_team_follows_its_pods(shows):
    teams = [s("team_hourly_cost", cost, {}, team=name) for name, cost in (("red", 1), ("blue", 2))]
    teams += [s("workload_team_info", 1, WORKLOAD, team="red"), s("workload_replicas", 1, WORKLOAD | POOL)]
    shows(teams, [(QUERIES[TEAMS][1], 3 * 730)])
    shows(teams, [(QUERIES[TEAMS][1], 730)], node_pool="a")

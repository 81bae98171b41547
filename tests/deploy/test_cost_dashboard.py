"""The Cost dashboard where prices are missing, which they never are in the demo."""

import json

from tests.deploy.test_rules import POOL, WORKLOAD, inputs, promtool, s
from tests.lab.dashboards import BOARDS, filled

QUERIES = {panel["title"]: [each["expr"] for each in panel["targets"]] for panel in BOARDS["cost"]["panels"]}
TOTALS = {"Bill": 4, "Requested": 3, "Used": 2, "Idle": 1, "Bill as advised": 2.5}


def pool(name, priced=True, measured=True):
    labels, node = {"node_pool": name}, {"node_pool": name, "node": f"{name}-1"}
    series = [s("node_pool_nodes", 1, labels), s("node_cpu_allocatable_cores", 8, node)]
    costs = [
        s("node_hourly_cost", 4, node),
        s("node_pool_hourly_cost", 4, labels),
        s("node_pool_requested_hourly_cost", 3, labels),
        s("node_pool_idle_hourly_cost", 1, labels),
        s("node_pool_needed_hourly_cost", 3.5, labels, sizing="current"),
        s("node_pool_needed_hourly_cost", 2.5, labels, sizing="recommended"),
        *[s("node_pool_used_hourly_cost", 2, labels)] * measured,
    ]
    return series + costs * priced


def shows(series, expected, **variables):
    """With two replicas in each of two clusters, of which one is chosen."""
    checks = [
        {
            "expr": f"sum({filled(query, cluster='east', **variables)})",
            "eval_time": "1m",
            "exp_samples": [] if value is None else [{"labels": "{}", "value": value}],
        }
        for query, value in expected
    ]
    return {"input_series": inputs([*series, s("build_info", 1, {})], "fleet"), "promql_expr_test": checks}


def totals(hourly, unpriced):
    monthly = [None if value is None else value * 730 for value in hourly.values()]
    numbers = zip((QUERIES[title][0] for title in hourly), monthly, strict=True)
    lines = zip(QUERIES["The bill over time"], monthly, strict=True)
    return [*numbers, *lines, (QUERIES["Unpriced nodes"][0], unpriced), (QUERIES["Nodes"][0], unpriced)]


def test_a_sum_that_would_leave_out_a_pool_is_unknown_and_a_team_follows_its_pods(tmp_path):
    partly, unknown = pool("a") + pool("b", priced=False), dict.fromkeys(TOTALS)
    twice = {title: 2 * value for title, value in TOTALS.items()}
    teams = [s("team_hourly_cost", cost, {}, team=name) for name, cost in (("red", 1), ("blue", 2))]
    teams += [s("workload_team_info", 1, WORKLOAD, team="red"), s("workload_replicas", 1, WORKLOAD | POOL)]
    tests = [
        shows(partly, [*totals(unknown, unpriced=1), (QUERIES["By pool"][0], 4 * 730)]),
        shows(partly, totals(TOTALS, unpriced=0), node_pool="a"),
        shows(pool("a", priced=False), totals(unknown, unpriced=1)),
        shows(pool("a") + pool("b", measured=False), totals(twice | {"Used": 2}, unpriced=0)),
        shows(teams, [(QUERIES["Teams"][0], 3 * 730)]),
        shows(teams, [(QUERIES["Teams"][0], 730)], node_pool="a"),
    ]
    (no_rules := tmp_path / "rules.yaml").write_text(json.dumps({"groups": []}))
    promtool(tmp_path, tests, rules=no_rules)

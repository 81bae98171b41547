"""Alerts about a workload carry its team, and only a real change of team changes the label."""

import pytest

from tests.deploy.chart import rule_file
from tests.deploy.test_gaps import BUILD, END, OOM_KILL, RISK, during, failed_scrapes, minutes, only, restart
from tests.deploy.test_rules import ALERTS, CASES, FLEETS, WORKLOAD, cpu_waste, inputs, promtool, s, text

OF_WORKLOADS = sorted(alert for alert, (labels, _, _) in CASES.items() if "workload" in labels)
HEALTHY = during(BUILD, (0, END))


def team(name, **labels):
    return s("workload_team_info", 1, WORKLOAD | labels, team=name)


def firing(alert, series, by_minute, fleet="single"):
    """`by_minute` gives, for each alert that fires, its labels beside those of the case."""
    query = f'sum without (alertname, alertstate, severity) (ALERTS{{alertname="Fitgauge{alert}",alertstate="firing"}})'
    own, (clusters, _) = CASES[alert][0], FLEETS[fleet]
    return {
        "input_series": inputs(series, fleet, in_each_replica=False),
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": text("", own | e | c), "value": 1} for e in alerts for c in clusters],
            }
            for minute, alerts in by_minute.items()
        ],
    }


def always(name, start, end):
    return {minute: [{"team": name}] for minute in range(start, end)}


@pytest.mark.parametrize("alert", OF_WORKLOADS)
def test_an_alert_has_its_team_on_time_and_through_gaps(tmp_path, alert):
    series = [OOM_KILL] if alert == "OomKilled" else CASES[alert][1][0]
    due = minutes(ALERTS[f"Fitgauge{alert}"]["for"])
    expected, owned = {due - 1: []} | always("red", due, due + 20), [*series, team("red")]
    while_pending = max(1, due - 4)
    tests = [
        firing(alert, restart(owned, while_pending, while_pending + 12), expected),
        firing(alert, failed_scrapes(owned, due + 2, due + 3), expected, "fleet"),
        firing(alert, [*series, team("red", workload="another")], {due: [{}]}),
    ]
    promtool(tmp_path, tests, every="1m", rules=only(tmp_path, alert))


def test_no_other_alert_has_a_team():
    assert {name[8:] for name, rule in ALERTS.items() if "team" in rule["expr"]} == set(OF_WORKLOADS)


def test_a_change_of_team_starts_the_alert_anew_once(tmp_path):
    changed = [HEALTHY, RISK, during(team("red"), (0, 30)), during(team("blue"), (30, END))]
    once = always("red", 5, 30) | {30: [], 34: []} | always("blue", 35, 100)
    then_a_gap = [during(BUILD, (0, 40)), during(RISK, (0, 40)), changed[2], during(team("blue"), (30, 40))]
    tests = [firing("OomRisk", changed, once), firing("OomRisk", then_a_gap, always("blue", 35, 53))]
    promtool(tmp_path, tests, every="1m", rules=only(tmp_path, "OomRisk"))


@pytest.mark.parametrize(("old", "new"), [("red", "blue"), ("blue", "red"), ("red", "red")])
def test_of_two_exporters_the_first_team_stays_while_it_is_reported(tmp_path, old, new):
    series = [during(each, (0, 40), instance="a") for each in (BUILD, RISK, team(old))]
    series += [during(each, (20, END), instance="b") for each in (BUILD, RISK, team(new))]
    test = firing("OomRisk", series, always(old, 5, 40) | always(new, 45, 60), "fleet")
    promtool(tmp_path, [test], every="1m", rules=only(tmp_path, "OomRisk"))


def test_a_new_exporter_that_has_yet_to_read_namespaces_changes_no_team(tmp_path):
    series = [during(each, (0, 30), instance="a") for each in (BUILD, RISK, team("red"))]
    series += [during(each, (31, END), instance="b") for each in (BUILD, RISK)]
    series += [during(team("none"), (31, 33), instance="b"), during(team("red"), (33, END), instance="b")]
    promtool(tmp_path, [firing("OomRisk", series, always("red", 5, 50))], every="1m", rules=only(tmp_path, "OomRisk"))


@pytest.mark.parametrize("window", [60, 120])
def test_the_team_lasts_as_long_as_the_oversize_window(tmp_path, window):
    values = {"alerts": {"workloadOversized": {"for": "0m", "window": f"{window}m"}}}
    series = [HEALTHY, *(during(each, (0, 30)) for each in (*cpu_waste(3, 4), team("red")))]
    test = firing("WorkloadOversized", series, always("red", 1, 29 + window) | {30 + window: []})
    promtool(tmp_path, [test], every="1m", rules=rule_file(tmp_path, values))


def test_namesakes_have_their_own_teams_and_what_is_folded_has_none(tmp_path):
    places = [{"cluster": "east"}, {"cluster": "west"}, {"namespace": "bank"}, {"workload_kind": "StatefulSet"}]
    owned = [place | {"team": f"t{number}"} for number, place in enumerate(places)]
    folded = {"workload": "(other)"}
    series = [during(RISK, (0, END), **place) for place in (*places, folded)]
    series += [team("red", **folded), *(s("workload_team_info", 1, WORKLOAD | each) for each in owned)]
    test = firing("OomRisk", series, {10: [*owned, folded]})
    promtool(tmp_path, [test], every="1m", rules=only(tmp_path, "OomRisk"))


def test_a_scrape_that_overwrites_the_namespace_breaks_no_join(tmp_path):
    """As OpenShift's user-workload monitoring does. Namesakes then share an alert, as they do without teams."""
    own = {"namespace": "fitgauge"}
    teams = [("shop", "web", "red"), ("shop", "api", "red"), ("bank", "api", "blue")]
    series = [
        during(each, (0, END), exported_namespace=namespace, workload=workload, **own)
        for namespace, workload, name in teams
        for each in (RISK, team(name))
    ]
    alerts = 'ALERTS{{alertname="FitgaugeOomRisk",alertstate="firing",{}}}'.format
    counts = f"""count({alerts('workload="web",team="red"')})""", f"""count({alerts('workload="api",team!=""')})"""
    checks = [
        {"expr": query, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": 2}]}
        for query in counts
        for minute in range(5, 30)
    ]
    test = {"input_series": inputs(series, "fleet"), "promql_expr_test": checks}
    promtool(tmp_path, [test], every="1m", rules=only(tmp_path, "OomRisk"))

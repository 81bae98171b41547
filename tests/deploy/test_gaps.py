"""A gap of minutes in fitgauge's data changes no alert: none is late, none ends, and none is made up."""

import json

import pytest
import yaml

from tests.deploy.chart import rule_file
from tests.deploy.test_rules import (
    ALERTS,
    CASES,
    CONTAINER,
    FLEETS,
    NODE,
    RULES_FILE,
    WORST,
    finding,
    inputs,
    promtool,
    s,
)

END = 400
HELD = sorted(CASES.keys() - {"ExporterAbsent"})
RISK = s("workload_usage_to_limit_ratio", 0.95, resource="memory")
BUILD = s("build_info", 1, {})
OOM_KILL = s("workload_last_oom_timestamp_seconds", 0, CONTAINER)


def during(series, *spans, **labels):
    """A constant series, only in these spans of minutes. Each ends with a stale marker, as after a failed scrape."""
    name, own, values = series
    present = {minute for start, end in spans for minute in range(start, end)}
    value = values.partition("x")[0]
    marks = [value if m in present else "stale" if m - 1 in present else "_" for m in range(END + 1)]
    return name, own | labels, " ".join(marks)


def failed_scrapes(series, start, end):
    return [during(each, (0, start), (end, END), instance="a") for each in (*series, BUILD)]


def restart(series, start, end):
    """The new pod has another address. Its measurements come two minutes after its first scrape."""
    old = [during(each, (0, start), instance="a") for each in (*series, BUILD)]
    at_once = ("build_info", "workload_finding", "source_up")
    return old + [during(each, (end - 2 * (each[0] in at_once), END), instance="b") for each in (*series, BUILD)]


def source_down(series, start, end):
    marks = " ".join("0" if start <= minute < end else "1" for minute in range(END))
    kept = [s("source_up", marks, {}, source="kubelet", instance="a"), during(BUILD, (0, END), instance="a")]
    return kept + [during(each, (0, start), (end, END), instance="a") for each in series]


def slow_backfill(series, start, end):
    progress = during(s("backfill_progress_ratio", 0.5, {}), (start, end), instance="a")
    rest = [during(each, (0, start), (end, END), instance="a") for each in series]
    return [progress, during(BUILD, (0, END), instance="a"), *rest]


def expect(alert, series, firing_by_minute, fleet="single"):
    clusters, _ = FLEETS[fleet]
    query = f'count(ALERTS{{alertname="Fitgauge{alert}",alertstate="firing"}}) or vector(0)'
    return {
        "input_series": inputs(series, fleet, in_each_replica=False),
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": n * len(clusters)}]}
            for minute, n in firing_by_minute.items()
        ],
    }


def only(folder, *alerts):
    """The rules without other alerts and their records, which take most of promtool's time."""
    rules = yaml.safe_load(RULES_FILE.read_text())
    kept = [ALERTS[f"Fitgauge{alert}"] for alert in alerts]
    used = (
        " ".join(rule["expr"] for rule in kept)
        + " cluster:fitgauge_complete:bool workload:fitgauge_team_seen:timestamp"
    )
    group = rules["groups"][0]
    group["rules"] = [rule for rule in group["rules"] if rule in kept or rule.get("record", "?") in used]
    (path := folder / "rules.yaml").write_text(json.dumps(rules))
    return path


def minutes(duration):
    return int(duration[:-1]) * {"m": 1, "h": 60}[duration[-1]]


@pytest.mark.parametrize("alert", HELD)
def test_an_alert_fires_on_time_and_goes_on_firing(tmp_path, alert):
    series = [OOM_KILL] if alert == "OomKilled" else CASES[alert][1][0]
    due = minutes(ALERTS[f"Fitgauge{alert}"]["for"])
    faults = [failed_scrapes, restart] + [source_down, slow_backfill] * (alert != "DataStale")
    on_time = {due - 1: 0} | dict.fromkeys(range(due, due + 20), 1)
    while_pending, while_firing = max(1, due - 4), due + 2
    tests = [expect(alert, fault(series, while_pending, while_pending + 12), on_time) for fault in faults]
    tests.append(expect(alert, failed_scrapes(series, while_firing, while_firing + 1), on_time, "fleet"))
    promtool(tmp_path, tests, every="1m", rules=only(tmp_path, alert))


def late_kubelet(series, start, end, since):
    """Every source is up, and the pod and its node are still there."""
    measured = " ".join("0" if start <= minute < end else "1" for minute in range(END))
    kept = [BUILD, s("workload_replicas", 1), s("node_memory_allocatable_bytes", 1, NODE)]
    return [*kept, s("workload_measured_replicas", measured), *(during(e, (since, start), (end, END)) for e in series)]


@pytest.mark.parametrize("alert", ["OomRisk", "UsageAboveRequest", "NodeOverUtilized", "MemoryLeak", "CpuThrottled"])
def test_a_kubelet_that_answers_too_late_changes_no_alert(tmp_path, alert):
    due, series = minutes(ALERTS[f"Fitgauge{alert}"]["for"]), CASES[alert][1][0]
    on_time = {due + 9: 0} | dict.fromkeys(range(due + 10, due + 30), 1)
    tests = [expect(alert, late_kubelet(series, start, start + 3, since=10), on_time) for start in (due + 6, due + 15)]
    promtool(tmp_path, tests, every="1m", rules=only(tmp_path, alert))


def test_the_worst_replica_is_held_while_it_is_unmeasured_but_not_for_long(tmp_path):
    def risk(ratios, measured, replicas="2x100"):
        counts = s("workload_measured_replicas", measured), s("workload_replicas", replicas)
        return [BUILD, (*RISK[:2], ratios), *counts]

    tests = [
        expect("OomRisk", risk("0.95x29 0.5x2 0.95x60", "2x29 1x2 2x60"), dict.fromkeys(range(29, 40), 1)),
        expect("OomRisk", risk("0.95x29 0.5x60", "2x29 1x60"), {32: 1, 35: 0}),  # it stays down
        expect("OomRisk", risk("0.95x29 0.5x60", "2x29 1x60", "2x29 1x60"), {29: 1, 30: 0}),  # it is gone
        expect("OomRisk", risk("0.5x29 0.95 0.5x60", "2x30 1x60"), dict.fromkeys(range(29, 45), 0)),  # one sample
    ]
    promtool(tmp_path, tests, every="1m", rules=only(tmp_path, "OomRisk"))


def test_what_has_ended_is_not_held(tmp_path):
    never = dict.fromkeys(range(30, 60), 0)
    healthy, [sandbox] = during(BUILD, (0, END)), finding("SandboxFailure")
    spike = (*RISK[:2], "0.5x29 0.95x1 0.5 stale _x9 0.5x100")
    low_after_the_gap = (*RISK[:2], "0.5x29 0.95 stale _ 0.5x100")
    always_down = s("source_up", 0, {}, source="state_file")
    tests = [
        expect("OomRisk", [healthy, during(RISK, (30, 33))], never),  # the pod finished
        expect("OomRisk", [healthy, always_down, during(RISK, (30, 33))], never),
        expect("OomRisk", [during(BUILD, (0, 33), (43, END)), spike], never),
        expect("OomRisk", [during(BUILD, (0, 31), (33, END)), low_after_the_gap], never),
        expect("OomRisk", [healthy, during(RISK, (0, 30))], {29: 1, 30: 0}),
        expect("SandboxFailure", [healthy, during(sandbox, (30, 33))], never),
        expect("SandboxFailure", [during(BUILD, (0, 36), (46, END)), during(sandbox, (30, 33))], never),
    ]
    promtool(tmp_path, tests, every="1m")


def test_one_clusters_gap_holds_nothing_in_another(tmp_path):
    east = [during(each, (0, 30), cluster="east") for each in (BUILD, RISK)]
    west = [during(BUILD, (0, END), cluster="west"), during(RISK, (0, 30), cluster="west")]
    promtool(tmp_path, [expect("OomRisk", east + west, {29: 2, 31: 1})], every="1m")


@pytest.mark.parametrize(("values", "gap"), [({}, 15), ({"prometheus": {"rules": {"maxGap": "40m"}}}, 40)])
def test_a_longer_gap_ends_the_alert(tmp_path, values, gap):
    test = expect("OomRisk", failed_scrapes([RISK], 30, 200), {28 + gap: 1, 30 + gap: 0})
    promtool(tmp_path, [test], every="1m", rules=rule_file(tmp_path, values))


def test_rules_that_run_every_five_minutes_hold_too(tmp_path):
    series = failed_scrapes(CASES["IdleNodeBlocked"][1][0], 200, 212)
    promtool(tmp_path, [expect("IdleNodeBlocked", series, {355: 0, 360: 1})], every="5m")


def test_in_a_gap_the_description_keeps_its_pod_and_its_number(tmp_path):
    rule = ALERTS["FitgaugeOomRisk"]
    description = (
        "Container app of Deployment shop/web (pod web-1 on n1) uses 95% of its memory limit. "
        "Raise the limit, or find out what grew."
    )
    alert = {
        "exp_labels": CONTAINER | rule["labels"],
        "exp_annotations": rule["annotations"] | {"description": description},
    }
    check = {"alertname": rule["alert"], "eval_time": "40m", "exp_alerts": [alert]}
    test = expect("OomRisk", failed_scrapes([RISK, WORST], 30, 42), {}) | {"alert_rule_test": [check]}
    promtool(tmp_path, [test], every="1m")

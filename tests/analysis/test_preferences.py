"""The user's say: rules in the config, and annotations."""

import pytest

from fitgauge.cli.config import settings_from
from fitgauge.errors import ConfigError
from tests.builders import GI, MI, assess, container, pod, with_history


def record(rules=(), annotations=None):
    config = {"advice": {"rules": list(rules)}}
    web = pod(containers=[container(cpu=2, memory="4Gi")], labels={"tier": "db"}, annotations=annotations)
    assessment = assess(web, state=with_history(0.05, 300 * MI, config=config), config=config)
    return next(assessment.containers())


@pytest.mark.parametrize(
    ("match", "applies"),
    [
        ({}, True),
        ({"namespace": "sh*", "workload": "w?b", "container": "app", "selector": "tier in (db, cache)"}, True),
        ({"namespace": "sh"}, False),
        ({"workload": "web-*"}, False),
        ({"container": "istio-*"}, False),
        ({"selector": "tier!=db"}, False),
    ],
)
def test_a_rule_applies_where_all_of_its_match_holds(match, applies):
    assert (record([{"match": match, "minMemory": "1Gi"}]).advice("memory").request == GI) == applies


def test_later_rules_go_over_earlier_ones_and_annotations_over_both():
    rules = [{"minCpu": 1, "minMemory": "2Gi", "ignore": True}, {"minMemory": "1Gi", "ignore": "no"}]
    found = record(rules, {"fitgauge.io/min-cpu": "750m"})
    assert (found.advice("cpu").request, found.advice("memory").request) == (0.75, GI)


def test_a_profile_can_be_chosen_for_one_workload():
    choices = ([{"profile": "aggressive"}], None), ((), None), ((), {"fitgauge.io/profile": "Conservative"})
    low, middle, high = (record(*each).advice("memory").request for each in choices)
    assert low < middle < high


@pytest.mark.parametrize(
    ("key", "value"),
    [("min-cpu", "lots"), ("min-cpu", "-1"), ("min-memory", "512"), ("profile", "safe"), ("min-mem", "1Gi")],
)
def test_a_bad_annotation_is_named_and_nothing_is_cut(key, value):
    found = record(annotations={f"fitgauge.io/{key}": value})
    [problem] = found.preferences.bad_annotations
    assert problem.startswith(f"fitgauge.io/{key}: ")
    assert (found.findings, found.advice("cpu").request) == (("BadAnnotation",), 2)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"minCPU": 1}, r"rules\[1\].minCPU; did you mean minCpu"),
        ({"match": {"name": "x"}}, r"rules\[1\].match.name"),
        ({"minMemory": "1GB"}, r"rules\[1\]: minMemory: '1GB' is not a quantity"),
        ({"maxMemory": 512}, r"rules\[1\]: maxMemory: 512.* is no plausible"),
        ({"minCpu": 2, "maxCpu": 1}, r"rules\[1\]: minCpu is above maxCpu"),
        ({"profile": "safe"}, r"rules\[1\].profile"),
        ({"match": {"selector": "a b"}}, r"rules\[1\].match: 'a b' is not a label selector"),
        ({"match": {"workload": "^(a|b)$"}}, r"rules\[1\].match: workload .* can match no name"),
    ],
)
def test_a_bad_rule_is_refused_by_name(rule, cause):
    with pytest.raises(ConfigError, match=cause):
        settings_from({"advice": {"rules": [{}, rule]}}, "config.yaml")

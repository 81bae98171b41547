import json
import re
from pathlib import Path

import msgspec
import pytest
import yaml

from fitgauge.cli.config import load_settings, settings_from
from fitgauge.cli.descheduler_policy import with_policy
from fitgauge.model.duration import parse_duration
from fitgauge.model.settings import Settings
from tests.builders import cli, node, pod, saved
from tests.scrape import Scrape

ARGS = {"thresholds": {"cpu": 10}, "targetThresholds": {"cpu": 70}}
POLICY = {
    "kind": "DeschedulerPolicy",
    "profiles": [
        {
            "pluginConfig": [{"name": "LowNodeUtilization", "args": ARGS}],
            "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}},
        }
    ],
}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "scaleDown:\n  utilisationThreshold: 0.4",
            "unknown key scaleDown.utilisationThreshold; did you mean utilizationThreshold?",
        ),
        ("scaleDown: {utilizationThreshold: 50}", "scaleDown.utilizationThreshold: Expected `float` <= 1"),
        ("scaleDown: {version: latest}", "not a Cluster Autoscaler version"),
        ("classification: {thresholds: {cpu: 60}, targetThresholds: {cpu: 50}}", "thresholds.cpu is above"),
        ("classification: {thresholds: {cpu: 10}}", "must name the same resources"),
        ("advice: {profile: bold}", "advice.profile: 'bold' is not one of aggressive, balanced, conservative"),
        ("advice: {rules: [{ignore: yes}, {profile: 3}]}", "advice.rules[1].profile: 3 is not one of aggressive, "),
        ("scaleDown: {preset: eks}", "scaleDown.preset: 'eks' is not one of aks, gke, upstream"),
        ("prices: {instanceTypes: {a.large: 1, b.large: $2}}", "prices.instanceTypes.b.large: Expected `float`, got"),
        ("prices: {spotInstanceTypes: {a: -1, b: 1}}", "prices.spotInstanceTypes.a: Expected `float` >= 0"),
        ("prices: {nodePools: {a: {cpuCoreHour: x, memoryGibHour: 1}}}", "prices.nodePools.a.cpuCoreHour: Expected"),
        ("prices: {nodePools: {a: {cpuCoreHour: 1}}}", "prices.nodePools.a: Object missing required field"),
        ("classification: {thresholds: {cpu: low}}", "classification.thresholds.cpu: Expected `float`"),
        ("sidecars: {products: {envoy: [edge, {}]}}", "sidecars.products.envoy[1]: Expected `str`"),
        ("advice: {minHistory: soon}", "not a duration"),
        ("findings: {minMemoryLimit: 16MB}", "not a quantity"),
        ("prices: {cpuCoreHour: 1}", "memoryGibHour"),
        ("advice: {}\nadvice: {}", "line 2: advice is set twice"),
        ("scaleDown: {skipNodesWithSystemPods: nope}", "Expected `bool`"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_wrong_config_is_named_with_the_place_and_the_cause(tmp_path, text, cause):
    (path := tmp_path / "config.yaml").write_text(text)
    result = cli("metrics", "--demo", "--config", path)
    assert result.exit_code == 2
    assert f"fitgauge: {path}: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no cluster to read"),
        (["--demo", "--from=x"], "choose one source"),
        (["--demo", "--interval=5"], "not a duration"),
        (["--demo", "--namespace=a,b"], "repeat the flag"),
        (["--from=x", "--usage-source=prometheus"], "need --prometheus.url"),
        (["--from=x", "--prometheus.url=localhost:9090"], "must begin with http"),
        (["--from=x", "--prometheus.url=http://user:hunter2@localhost"], "password-file"),
        (["--from=x", "--prometheus.url=http://localhost", "--prometheus.selector=a=b"], "expected matchers"),
        (["--from=x", "--prometheus.url=http://localhost", "--prometheus.bearer-token-file=gone"], "cannot read gone"),
    ],
)
def test_wrong_usage(arguments, cause):
    result = cli("metrics", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("document", [POLICY, {"kind": "ConfigMap", "data": {"policy.yaml": json.dumps(POLICY)}}])
def test_thresholds_come_from_the_deschedulers_policy(tmp_path, document):
    (policy := tmp_path / "policy.yaml").write_text(json.dumps(document))
    metrics = Scrape(
        cli("metrics", "--from", saved(tmp_path / "a.json", node(), pod()), "--descheduler-policy", policy).stdout
    )
    assert metrics.by("threshold_type", "node_utilization_threshold_ratio") == {"low": 0.1, "high": 0.7}


@pytest.mark.parametrize(
    ("words", "value"), [("y Y yes Yes YES on On ON true", True), ("n N no No NO off Off OFF false", False)]
)
def test_booleans_read_as_helm_reads_them(tmp_path, words, value):
    for word in words.split():
        text = f"scaleDown: {{skipNodesWithSystemPods: {word}, skipNodesWithLocalStorage: {word}}}"
        (path := tmp_path / "config.yaml").write_text(text)
        flags = load_settings(path).scale_down
        assert flags.skip_nodes_with_system_pods is flags.skip_nodes_with_local_storage is value


def test_a_word_for_a_boolean_stays_text_where_text_is_expected(tmp_path):
    (path := tmp_path / "config.yaml").write_text("nodePools: {labels: [no, on]}\nclassification: {nodeSelector: y}")
    settings = load_settings(path)
    assert (settings.node_pools.labels, settings.classification.node_selector) == (("no", "on"), "y")


def test_a_deschedulers_policy_may_say_yes(tmp_path):
    (path := tmp_path / "policy.yaml").write_text("""
        strategies:
          LowNodeUtilization:
            enabled: yes
            params:
              nodeResourceUtilizationThresholds:
                {useDeviationThresholds: on, thresholds: {cpu: 10}, targetThresholds: {cpu: 10}}""")
    assert with_policy(Settings(), path, None).classification.use_deviation_thresholds is True


def test_durations_have_gos_units_with_days_and_weeks_and_no_others():
    texts = ("1w1d", "-.5m", "+1.s", "5ms", "1m5ms", "2\u00b5s", "2562047h")
    assert list(map(parse_duration, texts)) == [8 * 86400, -30, 1, 0.005, 60.005, 2e-6, 2562047 * 3600]
    for text in ("1y", "5mm", "\u0663s", "1.2.3s", "1H", "1s\n", "--1s", "2562048h", "9" * 90 + "h"):
        with pytest.raises(ValueError, match="not a duration"):
            parse_duration(text)


def test_the_docs_show_every_key_with_its_default():
    text = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    defaults, prices = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", text, re.DOTALL))
    documented, actual = settings_from(defaults, "the docs"), Settings()
    assert settings_from(prices, "the docs").prices.of("spot").cpu_core_hour == 0.01
    assert documented.classification.in_force() == actual.classification.in_force()
    assert documented.scale_down.local_storage_blocks == actual.scale_down.local_storage_blocks
    derived = {"thresholds", "targetThresholds", "skipNodesWithLocalStorage", "preset"}
    for name, section in json.loads(msgspec.json.encode(actual)).items():
        for key in (section or {}).keys() - derived:
            assert defaults[name][key] == section[key]

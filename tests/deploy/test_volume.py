"""The volume for history, as rendered without a cluster. tests/lab/test_volume.py has what `auto` does with one."""

import pytest
import yaml

from tests.deploy.chart import CHART, OPERATOR, released_chart, render
from tests.deploy.test_rules import ALERTS


def alerts(values):
    [group] = render(values, OPERATOR)["PrometheusRule"][0]["spec"]["groups"]
    return {rule["alert"]: rule for rule in group["rules"] if "alert" in rule}


@pytest.mark.parametrize("persistence", [{}, {"storageClass": "fast"}, {"enabled": False}])
@pytest.mark.parametrize("flags", [(), ("--is-upgrade",)])
def test_with_no_cluster_to_ask_nothing_is_claimed(persistence, flags):
    objects = render({"persistence": persistence}, *flags)
    assert not {"StatefulSet", "PersistentVolumeClaim"} & objects.keys()
    [container] = objects["Deployment"][0]["spec"]["template"]["spec"]["containers"]
    assert not [each for each in container["args"] if "state-dir" in each]


@pytest.mark.parametrize("persistence", [{}, {"size": "5Gi", "storageClass": "fast"}])
def test_what_an_upgrade_may_not_change_is_as_released(tmp_path, persistence):
    values = {"persistence": {"enabled": True} | persistence}
    [old], [new] = (render(values, chart=chart)["StatefulSet"] for chart in (released_chart(tmp_path), CHART))
    assert new["metadata"]["name"] == old["metadata"]["name"]
    assert new["spec"] | {"template": None} == old["spec"] | {"template": None}


def test_the_value_that_the_alert_names_gives_a_volume():
    description = ALERTS["FitgaugeHistoryNotKept"]["annotations"]["description"]
    [setting] = (word.rstrip(",.") for word in description.split() if "=" in word)
    [claim] = render({}, f"--set={setting}")["StatefulSet"][0]["spec"]["volumeClaimTemplates"]
    assert "storageClassName" not in claim["spec"]


def test_values_from_before_the_alert_get_it_with_its_defaults():
    """`helm upgrade --reuse-values` replaces values.yaml with the old chart's."""
    assert alerts({"alerts": {"historyNotKept": None}}) == alerts({})


def test_the_alert_can_be_turned_off_or_made_milder():
    assert "FitgaugeHistoryNotKept" not in alerts({"alerts": {"historyNotKept": {"enabled": False}}})
    milder = alerts({"alerts": {"historyNotKept": {"severity": "info"}}})
    assert milder["FitgaugeHistoryNotKept"]["labels"] == {"severity": "info"}


def test_the_plain_manifests_claim_is_the_charts():
    plain = yaml.safe_load((CHART.parents[1] / "manifests/volume/claim.yaml").read_text())
    [stateful_set] = render({"persistence": {"enabled": True}})["StatefulSet"]
    [claim] = stateful_set["spec"]["volumeClaimTemplates"]
    assert plain["metadata"]["name"] == f"{claim['metadata']['name']}-{stateful_set['metadata']['name']}-0"
    assert plain["spec"] == claim["spec"]

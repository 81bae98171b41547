"""Each alert's runbook_url opens, on the exporter."""

import html

import pytest
import yaml
from yarl import URL

from fitgauge.web.settings import DEFAULT_PORT
from tests.deploy.chart import CHART, OPERATOR, render


def links(rules):
    [group] = rules["groups"]
    return {each["alert"]: URL(each["annotations"]["runbook_url"]) for each in group["rules"] if "alert" in each}


async def test_each_link_of_the_plain_rules_leads_to_its_alerts_entry(start, get):
    forwarded_to = (await start()).url
    for alert, link in links(yaml.safe_load((CHART.parents[1] / "prometheus/rules.yaml").read_text())).items():
        assert str(link.origin()) == f"http://localhost:{DEFAULT_PORT}"
        page = await get(forwarded_to + link.path)
        assert (page.status, page.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
        assert f'id="{link.fragment}"><h2>{alert}</h2>' in page.body.decode()


async def test_commands_are_shown_as_code(start, get):
    page = html.unescape((await get((await start()).url + "/runbooks")).body.decode())
    assert '<code>fitgauge.io/allow-oversize: "true"</code>' in page
    assert "`" not in page


@pytest.mark.parametrize(
    ("values", "page"),
    [
        ({}, "http://localhost:10093/runbooks"),
        ({"tls": {"source": "openshift"}, "service": {"port": 8443}}, "https://localhost:8443/runbooks"),
        ({"prometheus": {"rules": {"runbookUrl": "https://wiki.example/fitgauge"}}}, "https://wiki.example/fitgauge"),
    ],
)
def test_the_charts_links_follow_its_values(values, page):
    found = links(render(values, OPERATOR)["PrometheusRule"][0]["spec"])
    assert found
    assert {alert: str(link) for alert, link in found.items()} == {alert: f"{page}#{alert.lower()}" for alert in found}

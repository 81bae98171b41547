"""Every query of every dashboard, on a real Prometheus that scrapes the demo."""

import re
import time

import pytest
from grafana_foundation_sdk.models.dashboard import Dashboard

from fitgauge.metrics.catalog import METRICS
from tests.lab.dashboards import BOARDS, filled, scraped_demo

pytestmark = pytest.mark.lab
KNOWN = {metric.name for metric in METRICS} | {f"fitgauge_tick_duration_seconds_{part}" for part in ("sum", "count")}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with scraped_demo(tmp_path_factory.mktemp("dashboards")) as server:
        yield server


def queries(board):
    of_panels = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    return of_panels + [each["expr"] for each in board["annotations"].get("list", ())]


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_has_data_and_names_only_our_metrics(prometheus, name):
    board = BOARDS[name]
    assert Dashboard.from_json(board).uid == f"fitgauge-{name}"
    assert "__inputs" not in board
    assert all(
        panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        for panel in board["panels"]
    )
    variables = {each["name"]: each for each in board["templating"]["list"]}
    for query in queries(board):
        assert set(re.findall(r"fitgauge_\w+", query)) <= KNOWN
        assert set(re.findall(r"\$([a-z]\w+)", query)) <= variables.keys()
        for cluster in (".*", "", "east"):
            assert prometheus.query(filled(query, cluster=cluster)), query
    for variable in (each for each in variables.values() if each["type"] == "query"):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert prometheus.api(f"label/{label}/values", **{"match[]": filled(selector)})


@pytest.mark.parametrize("name", sorted(BOARDS.keys() - {"health"}))
def test_two_replicas_with_a_cluster_label_show_what_one_without_does(prometheus, name):
    now = time.time()

    def values(query, cluster):
        return sorted(round(each.value, 3) for each in prometheus.query(filled(query, cluster=cluster), time=now))

    for query in queries(BOARDS[name]):
        assert values(query, "east") == values(query, ""), query


def test_two_clusters_add_up_and_the_pool_variable_narrows_findings(prometheus):
    panels = {panel["title"]: panel["targets"][0]["expr"] for panel in BOARDS["overview"]["panels"]}
    one, two = (prometheus.value(filled(panels["CPU reclaimable"], cluster=each)) for each in ("east", "east|west"))
    assert two == pytest.approx(2 * one)
    shown = {each.labels["workload"] for each in prometheus.query(filled(panels["Findings"], node_pool="system"))}
    assert "etcd" in shown
    assert "checkout" not in shown
    assert "trainer" not in shown, "it is pending, and so in no pool"
    assert prometheus.query(
        filled(panels["Findings"]) + ' and on (workload) fitgauge_workload_finding{workload="trainer"}'
    )


def variables_of(board):
    return {each["name"]: each for each in board["templating"]["list"] if each["type"] == "query"}


def rows(prometheus, query, now, **variables):
    found = prometheus.query(filled(query, **variables), time=now)
    return {tuple(sorted(each.labels.items())): round(each.value, 3) for each in found}


@pytest.mark.parametrize(("name", "variable"), [(name, each) for name in BOARDS for each in variables_of(BOARDS[name])])
def test_every_query_obeys_every_variable(prometheus, name, variable):
    now = time.time() - 1
    selector = re.fullmatch(r"label_values\((.*), \w+\)", variables_of(BOARDS[name])[variable]["query"])[1]
    choices = prometheus.api(f"label/{variable}/values", **{"match[]": filled(selector)})
    for query in queries(BOARDS[name]):

        def shown(choice, query=query):
            return rows(prometheus, query, now, **{variable: choice})

        everything = shown(".*")
        assert not shown("nothing"), query
        assert any(shown(choice) for choice in choices), query
        # Zero stays zero, all nodes have the same thresholds, and all clusters, being one demo, the same shares.
        alike = not any(everything.values()) or "threshold_ratio" in query or (variable == "cluster" and " / " in query)
        # The one team that holds GPUs has a DaemonSet in every pool.
        alike |= variable == "node_pool" and query.count("team_idle_gpu") == query.count("fitgauge_team_") > 0
        assert alike or any(shown(choice) != everything for choice in choices), query
        assert {dict(labels).get(variable, choices[0]) for labels in shown(choices[0])} <= {choices[0]}, query


def test_what_lacks_a_variables_label_follows_the_pods(prometheus):
    """In the demo, payments has the only quota, and runs only in the pool "general"."""
    panels = {panel["title"]: panel["targets"] for panel in BOARDS["overview"]["panels"]}
    quotas, nodes = panels["Quotas"][0]["expr"], panels["By pool"][-3]["expr"]
    assert prometheus.query(filled(quotas, node_pool="general"))
    assert not prometheus.query(filled(quotas, node_pool="batch"))
    [pool] = prometheus.query(filled(nodes, cluster="", namespace="payments"))
    assert pool.value == prometheus.value('fitgauge_node_pool_nodes{cluster="",node_pool="general"}')


def test_only_the_gpu_that_does_nothing_is_idle(prometheus):
    [panel] = (each for each in BOARDS["cost"]["panels"] if each["title"] == "GPUs")
    idle, held, _ = ({s.labels["workload"] for s in prometheus.query(filled(t["expr"]))} for t in panel["targets"])
    assert (idle, held) == ({"experiment"}, {"experiment", "embeddings"})


def test_workloads_of_one_name_stay_apart(prometheus):
    now = time.time() - 1
    each_alone = [
        {"cluster": "east", "namespace": "payments", "workload_kind": "Deployment"},
        {"cluster": "namesakes", "namespace": "payments", "workload_kind": "Deployment"},
        {"cluster": "namesakes", "namespace": "payments", "workload_kind": "StatefulSet"},
        {"cluster": "namesakes", "namespace": "shop", "workload_kind": "Deployment"},
    ]
    counts = []
    for query in queries(BOARDS["workload"]):
        apart = [row for one in each_alone for row in rows(prometheus, query, now, workload="gateway", **one).items()]
        together = rows(prometheus, query, now, workload="gateway", cluster="east|namesakes")
        assert sorted(together.items()) == sorted(apart), query
        counts.append(len(together))
    assert max(counts) >= len(each_alone)


@pytest.mark.parametrize("name", BOARDS)
def test_lines_of_one_workload_or_node_name_have_legends_of_their_own(prometheus, name):
    for target in (each for panel in BOARDS[name]["panels"] for each in panel["targets"] if each["range"]):
        named = re.findall(r"{{(\w+)}}", target["legendFormat"])
        legends = [tuple(map(each.labels.get, named)) for each in prometheus.query(filled(target["expr"]))]
        assert len(set(legends)) == len(legends), target["legendFormat"]


def test_the_demos_bill_adds_up_on_the_cost_dashboard(prometheus):
    def values(title):
        [panel] = (each for each in BOARDS["cost"]["panels"] if each["title"] == title)
        return [prometheus.query(filled(each["expr"], cluster="east|west")) for each in panel["targets"]]

    today, packing, cuts, raises, idle, after = (each for [each] in values("From today's bill to the one after"))
    sign = 1 if idle.labels["step"].startswith("plus") else -1
    assert today.value - packing.value - cuts.value + raises.value + sign * idle.value == pytest.approx(after.value)
    _, costs, _, teams_cuts, teams_raises, *_ = (
        sum(each.value for each in column) for column in values("Teams, each with all its pools")
    )
    _, _, idle_capacity, idle_gpus = (each.value for [each] in values("What the bill pays for"))
    assert (costs + idle_capacity + idle_gpus, teams_cuts, teams_raises) == pytest.approx(
        (today.value, cuts.value, raises.value)
    )

import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from fitgauge.metrics.catalog import METRICS
from fitgauge.metrics.metric import Metric
from fitgauge.metrics.writer import Writer
from tests.builders import DEMO, cli
from tests.lab.processes import run
from tests.lab.programs import program
from tests.scrape import Scrape

TEXT = st.text(st.sampled_from('ab"\\\n {},=\u00e9\U0001f600'), max_size=6)


class Fixed:
    def __init__(self, family):
        self.collect = lambda: [family]


@given(st.dictionaries(st.tuples(TEXT, TEXT), st.floats(allow_nan=False, allow_infinity=False), min_size=1), TEXT, TEXT)
def test_the_writer_says_what_prometheus_client_says(values, same, help_text):
    metric, family = Metric("x", help_text, ("a", "b", "c")), GaugeMetricFamily("fitgauge_x", help_text, labels="abc")
    for labels, value in values.items():
        family.add_metric((*labels, same), value)

    def lines(text):
        """Byte for byte, but for how a number is spelt."""
        parts = [line.rpartition(b" ") for line in text.split(b"\n")[2:-1]]
        return text.split(b"\n")[:2], [(series, float(value)) for series, _, value in parts]

    writer = Writer()
    for _ in range(2):  # the second time, from its cache
        text = b"".join(b"".join(text) for _, text in writer.sections([metric.mapped(values, c=same)]))
        assert lines(text) == lines(generate_latest(Fixed(family)))


def test_unknown_and_infinite_values_give_no_series():
    samples = Metric("x", "", ("a",)).mapped({("1",): None, ("2",): float("inf"), ("3",): float("nan")})
    assert list(Writer().sections([samples])) == []


def test_the_golden_scrape_and_one_in_pod_detail_pass_promtool():
    for text in (Path(__file__).with_name("golden.prom").read_text(), cli("metrics", *DEMO, "--detail=pod").stdout):
        done = run(program("promtool"), "check", "metrics", stdin=text, check=False)
        assert (done.returncode, done.stderr) == (0, "")


def test_each_metric_is_declared_once():
    assert len({metric.name for metric in METRICS}) == len(METRICS)


def test_allow_and_deny_lists():
    lists = (
        "--metric-allowlist=fitgauge_node_pool_.*,fitgauge_demo",
        "--metric-denylist=.*_(cores|bytes|info|cost|shape_nodes|gpu_.*)",
    )
    names = {each.name for each in Scrape(cli("metrics", *DEMO, *lists).stdout).samples}
    assert names == {"fitgauge_node_pool_nodes", "fitgauge_node_pool_nodes_needed", "fitgauge_demo"}


def test_the_demo_shows_the_five_jobs():
    metrics = Scrape(cli("metrics", *DEMO).stdout)
    needed = metrics.by("sizing", "node_pool_nodes_needed", node_pool="general")
    assert needed["recommended"] < needed["current"] < metrics.value("node_pool_nodes", node_pool="general")
    assert {each.value for each in metrics.select("node_classification")} == {0, 1, 2}
    assert metrics.value("scale_down_blocker", reason="LocalStorageRequested", workload="dashboards") == 1
    assert list(metrics.by("workload", "workload_memory_exhaustion_seconds")) == ["istiod"]
    found = {(each.labels["workload"], each.labels["reason"]) for each in metrics.select("workload_finding")}
    assert found >= {("search", "RequestReverted"), ("checkout", "RegressedAfterResize"), ("etcd", "UnderRequested")}
    assert found >= {("image-puller", "LimitRangeDefault"), ("placeholder", "SandboxFailure")}
    assert re.search(r"^fitgauge_demo 1", metrics.text, re.MULTILINE)

import json
import re

import pytest

from fitgauge.report.build import build_report
from fitgauge.report.formats import console
from fitgauge.report.headline import headline
from fitgauge.report.model import Filters
from tests.builders import DEMO, GI, MI, NOW, assess, cli, container, node, pod, saved, status, with_history

LONG = "a-very-long-name-" * 7 + "end"


def test_the_default_is_the_totals_and_the_twenty_largest_rows():
    text = cli("report", *DEMO).stdout
    rows = json.loads(cli("report", *DEMO, "--format=json").stdout)["workloads"]
    names = ["/".join(row[key] for key in ("namespace", "workload", "container")) for row in rows]
    assert re.findall(r"(?m)^\S+/\S+/\S+", text)[1:] == names[:20]
    assert f"{len(rows) - 20} more rows; --rows 0 shows all" in text
    assert re.search(r"--table shows one of nodes \(\d+\)", text)
    assert "Scale-down blockers" not in text
    assert "Scale-down blockers" in cli("report", *DEMO, "--rows=0").stdout


@pytest.mark.parametrize("flags", [(), ("--rows=0",)])
def test_no_name_is_broken_across_lines(tmp_path, flags):
    bare = pod(LONG, [container(cpu="100m")], owner=None, node=f"node-{LONG}")
    cluster = saved(tmp_path / "cluster.json", node(f"node-{LONG}", pool=f"pool-{LONG}"), bare)
    words = cli("report", "--from", cluster, *flags).stdout.split()
    assert {f"shop/{LONG}/app", f"pool-{LONG}"} <= set(words)
    assert all(LONG in word for word in words if "very-long" in word)


def test_the_headline_counts_a_pool_without_advice_at_todays_requests():
    nodes = [
        node(f"n{n}", pool="main" if n < 3 else "new", labels={"node.kubernetes.io/instance-type": "m"})
        for n in range(5)
    ]
    pods = [pod(f"web-{n}", [container(cpu=3, memory="1Gi")], node=f"n{n}") for n in range(3)]
    killed = pod(
        "young", [container(cpu=1)], owner=("Deployment", "young"), node="n4", statuses=[status(oom_at=NOW - 60)]
    )
    state = with_history(0.1, 100 * MI, config={"prices": {"instanceTypes": {"m": 1}}})
    assessment = assess(*nodes, *pods, killed, state=state)
    answer = headline(build_report(assessment, Filters()))
    assert (answer.nodes, answer.bill.today, answer.bill.after) == ((5, 4, 3), 5 * 730, 3 * 730)
    assert answer.at_risk == {("shop", "Deployment", "young"): ["OomKilled"]}
    assert answer.frees[0] == pytest.approx(3 * 2.9, abs=0.1)
    assert headline(build_report(assessment, Filters(workloads=("web",)))).at_risk == {}


def test_without_history_what_can_be_freed_is_unknown_although_an_exempt_workload_frees_nothing(tmp_path):
    cli("snapshot", *DEMO, "--output", tmp_path / "now.json")
    rows = json.loads(cli("report", "--from", tmp_path / "now.json", "--format=json").stdout)["workloads"]
    assert {row["cpu_reclaimable_cores"] for row in rows} == {0, None}
    text = cli("report", "--from", tmp_path / "now.json").stdout
    assert "What can be freed is unknown. Requested and unused now: " in text
    assert "The advice frees" not in text
    assert next(line for line in text.splitlines() if line.startswith("Total")).split() == ["Total", "-", "-"]


def test_advice_that_frees_nothing_is_a_known_zero():
    assessment = assess(node(), pod(containers=[container(cpu="100m", memory="100Mi")]), state=with_history(1, GI))
    assert headline(build_report(assessment, Filters())).frees == (0, 0)


def test_the_workloads_at_risk_are_named_the_worst_first():
    text = " ".join(cli("report", *DEMO).stdout.split())
    assert "remedies). shop/checkout (OOM-killed, worse since a cut), istio-system/istiod (memory keeps" in text
    assert "(pending: no node has room) and 2 more." in text


@pytest.mark.parametrize("command", [("report",), ("report", "--table=pools"), ("explain", "shop/cart/api")])
def test_a_narrow_terminal_has_no_longer_line_and_loses_no_figure(monkeypatch, command):
    def words():
        text = cli(*command, *DEMO).stdout
        return max(map(len, text.splitlines())), set(re.findall(r"[\d.,]+(?:m|Mi|Gi)?(?=\s)", text))

    _, figures = words()
    monkeypatch.setattr(console, "_WIDTH", 80)
    widest, narrow = words()
    assert widest <= 80
    assert narrow == figures


def test_a_containers_view_has_its_hours_and_leaves_the_unseen_ones_unknown():
    state = with_history(lambda seconds: 0.2 + 1.8 * (seconds >= -6 * 3600) * (seconds < -3600), GI, days=2)
    report = build_report(assess(node(), pod(containers=[container(cpu=4, memory="2Gi")]), state=state), Filters())
    [detail] = report.details(report.containers())
    cpu, memory = detail.charts
    known = {cpu.start + hour * 3600: cores for hour, cores in enumerate(cpu.usage) if cores is not None}
    assert known == pytest.approx({NOW - ago * 3600: 2 if 2 <= ago <= 6 else 0.2 for ago in range(1, 49)}, rel=0.01)
    assert (cpu.request, memory.limit) == ([(cpu.start, 4)], [(cpu.start, None)])
    assert detail.confidence.startswith("Low: 2 d of history")


def test_explain_shows_the_kills_the_change_and_the_reasons():
    text = " ".join(cli("explain", *DEMO, "shop/checkout/api").stdout.split())
    assert "Memory request 1Gi to 512Mi, limit 1Gi to 512Mi (regressed: more OOM kills)" in text
    assert "limit 512Mi = new limit 1Gi" in text
    assert re.search(r"X \S+ \S+ OOM kill", text)
    assert "Caution Rollback: A cut in the last 14 days did harm" in text
    assert "istio-proxy" not in text


def test_explain_says_when_a_peak_goes_past_the_advice():
    assert "relies on its node's spare CPU" in " ".join(cli("explain", *DEMO, "shop/invoicing").stdout.split())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cart", "is not NAMESPACE/WORKLOAD"),
        ("shop/c*", "there is no workload shop/c*"),
        ("shop/cart/web", "has no container web; it has istio-proxy, api"),
    ],
)
def test_explain_names_what_it_cannot_find(name, message):
    result = cli("explain", *DEMO, name)
    assert result.exit_code != 0
    assert message in result.stderr


def test_without_any_advice_a_policy_that_holds_memory_frees_no_known_zero():
    box = container(cpu=1, memory="1Gi", memory_limit="1Gi")
    pods = [pod(name, [box], owner=("Deployment", name)) for name in "abc"]
    assert headline(build_report(assess(node(), *pods), Filters())).frees == (None, None)

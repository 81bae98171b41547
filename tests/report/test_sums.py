import pytest

from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from fitgauge.report.sums import totals
from fitgauge.report.units import show
from tests.builders import GI, MI, assess, container, exposition_of, new_state, node, pod, status, with_history
from tests.report.browsing import as_page, at, tables_on

INJECTED = {"sidecar.istio.io/status": '{"containers":["istio-proxy"]}'}


def test_sidecars_that_need_more_than_the_default_are_counted_in_their_own_pool():
    state, pods = new_state(), []
    for number in range(30):
        name, boxes = f"w{number}", [container(), container("istio-proxy", "100m", "128Mi")]
        pods.append(pod(name, boxes, owner=("Deployment", name), node=f"n{1 + number % 2}", annotations=INJECTED))
        with_history(0.01 if number else 0.9, 40 * MI, state=state, key=("shop", "Deployment", name, "istio-proxy"))
    assessment = assess(node(cpu="16"), node("n2", cpu="16", pool="other"), *pods, state=state)
    for filters, expected in ((Filters(), [(15, 1), (15, 0)]), (Filters(workloads=("w[12]",)), [(1, 0), (1, 0)])):
        rows = build_report(assessment, filters).table("sidecars").records()
        assert [(row["containers"], row["exceptions"]) for row in rows] == expected


def test_the_note_on_lower_limits_counts_the_replicas_that_are_shown():
    boxes = [container(cpu=1, memory="8Gi", cpu_limit=1, memory_limit="8Gi")]
    pods = [pod(f"web-{number}", boxes, node="n2" if number else "n1", statuses=[status()]) for number in range(3)]
    assessment = assess(node(), node("n2", pool="other"), *pods, state=with_history(0.2, GI, days=14))
    for filters, replicas in ((Filters(), 3), (Filters(pools=("other",)), 2)):
        report = build_report(assessment, filters)
        fall = show(
            (8 * GI - next(report.table("workloads").records())["memory_limit_lowest_bytes"]) * replicas, "bytes"
        )
        assert f"they fall by {fall}, which frees {fall} more of requests" in " ".join(report.notes)


def test_the_note_on_a_cheaper_shape_follows_the_pages_pool(tmp_path, page):
    """Each pool's one pod fits one small node, for 0.1 an hour instead of 1."""
    small = {"name": "small", "cpu": 2, "memory": "8Gi", "hour": 0.1}
    config = {"prices": {"instanceTypes": {"m": 1}}, "packing": {"candidates": [small]}}
    nodes = [node(name, pool=name, labels={"node.kubernetes.io/instance-type": "m"}) for name in "ab"]
    pods = [pod(name, [container(cpu=1)], node=name) for name in "ab"]
    address = as_page(build_report(assess(*nodes, *pods, config=config), Filters()), tmp_path)
    for view, pools in (({}, "ab"), ({"namespace": "shop"}, "ab"), ({"node_pool": "b"}, "b")):
        page.goto(at(address, **view))
        notes = page.locator("#notes").text_content()
        assert (
            "".join(each for each in "ab" if f"Pool {each} would cost least as 1 of small: 73 a month." in notes)
            == pools
        )


def first_day(exempt):
    """Three workloads without history, of which some are exempt and so known to free nothing."""
    marks = [{"fitgauge.io/allow-oversize": "true"} if number < exempt else {} for number in range(3)]
    boxes, labels = [container(cpu=1, memory="1Gi")], {"team": "red"}
    pods = [
        pod(f"w{number}", boxes, owner=("Deployment", f"w{number}"), labels=labels, annotations=annotations)
        for number, annotations in enumerate(marks)
    ]
    config = {"teams": {"labels": ["team"]}, "prices": {"instanceTypes": {"m": 1}}}
    return assess(node(labels={"node.kubernetes.io/instance-type": "m"}), *pods, config=config)


FREED = ("cpu_reclaimable_cores", "memory_reclaimable_bytes", "saving_per_month")


@pytest.mark.parametrize(("exempt", "freed"), [(0, None), (1, None), (2, 0), (3, 0)])
def test_a_few_exempt_workloads_do_not_say_that_their_pool_or_team_frees_nothing(exempt, freed):
    assessment = first_day(exempt)
    report = build_report(assessment, Filters())
    rows = [*report.table("pools").records(), *report.table("teams").records(), totals(report.table("workloads"))]
    assert [[row[key] for key in FREED] for row in rows] == [[freed] * 3] * 3
    assert exposition_of(assessment).value("team_cpu_reclaimable_cores", team="red") == freed


@pytest.mark.parametrize(("shown", "freed"), [("w*", None), ("w0", 0)])
def test_nor_do_they_on_the_filtered_page(tmp_path, page, shown, freed):
    page.goto(at(as_page(build_report(first_day(exempt=1), Filters()), tmp_path), workload=shown))
    tables = tables_on(page)
    assert [[row[key] for key in FREED] for row in (*tables["pools"], *tables["teams"])] == [[freed] * 3] * 2

"""`report --fleet`. Both clusters have the pool main, the node n1 and the workload shop/web."""

import json

import odfdo
import openpyxl
import pytest

from tests.builders import DEMO, NOW, container, node, pod, pod_usage, saved, stamp, status
from tests.lab.exporter import Exporter
from tests.report.browsing import at, cli, column, csv_rows, downloaded, names

EAST_BILL, WEST_BILL = 4 * 730, 8 * 730  # the nodes' cores, at 1 an hour


@pytest.fixture
def fleet(tmp_path):
    def fleet(**clusters):
        listed = [{"name": name, "args": [str(each) for each in args]} for name, args in clusters.items()]
        (path := tmp_path / "fleet.yaml").write_text(json.dumps({"clusters": listed}))
        return "report", "--fleet", path

    return fleet


@pytest.fixture
def cluster(tmp_path):
    def cluster(cores, currency="USD", *, has_nodes=True, now=NOW):
        """web asks for a quarter of the node, uses half a core and was killed. A bare pod keeps the node."""
        web = pod("web-1", [container(cpu=cores / 4, memory="1Gi")], statuses=[status(oom_at=now - 60, restarts=1)])
        objects = [web, pod(f"bare-{cores}", owner=None), pod_usage(time=now, app=("500m", "512Mi"))]
        file = saved(tmp_path / f"{cores}.json", *objects, *[node(cpu=str(cores))] * has_nodes)
        config = {"prices": {"currency": currency, "cpuCoreHour": 1, "memoryGibHour": 0}} if currency else {}
        (path := tmp_path / f"{cores}.yaml").write_text(json.dumps(config))
        return "--from", file, "--config", path, "--now", stamp(now)

    return cluster


def prose(*arguments):
    return " ".join(cli(*arguments).stdout.split())


def test_namesakes_stay_apart_and_totals_are_of_all(fleet, cluster):
    command = fleet(east=cluster(4), west=cluster(8))
    rows = csv_rows(cli(*command, "--format=csv", "--workload=web").stdout)
    assert [(each["cluster"], float(each["cpu_unused_cores"])) for each in rows] == [("west", 1.5), ("east", 0.5)]
    text = prose(*command)
    assert "Requested and unused now: 2 cores and 1Gi of memory." in text
    assert "Nodes in whole pools: 2 now" in text
    assert f"bill is {EAST_BILL + WEST_BILL:,} USD a month" in text
    assert "at risk: 2 (--table findings has the remedies). east/shop/web (OOM-killed), west/shop/web" in text
    assert text.index("east, west (each): ") < text.index("Usage is a single sample")


def test_each_clusters_rows_are_those_of_its_own_report_whatever_columns_the_others_have(fleet, cluster, tmp_path):
    plain = cluster(4, None)
    with Exporter(tmp_path, *plain) as daemon:
        sources = {"plain": ("--exporter", daemon.url), "demo": DEMO}
        whole = json.loads(cli(*fleet(**sources), "--format=json").stdout)
        alone = {name: json.loads(cli("report", *args, "--format=json").stdout) for name, args in sources.items()}

    def known(rows):
        return sorted(json.dumps({k: v for k, v in row.items() if v is not None}, sort_keys=True) for row in rows)

    alone["plain"]["bill"] = [{"part": "Unknown"}]
    assert [table["name"] for table in whole["layout"]] == [table["name"] for table in alone["demo"]["layout"]]
    for table in whole["layout"]:
        name = table["name"]
        assert table["columns"][0]["key"] == "cluster"
        assert known(whole[name]) == known(row | {"cluster": c} for c in alone for row in alone[c].get(name, ()))
    assert any(each.startswith("plain: ") and "It has no teams" in each for each in whole["notes"])


def test_the_workbooks_have_the_cluster_and_the_total(fleet, cluster, tmp_path):
    for suffix in ("xlsx", "ods"):
        assert cli(*fleet(east=cluster(4), west=cluster(8)), "-o", tmp_path / f"r.{suffix}").exit_code == 0
    excel = [list(sheet.values) for sheet in openpyxl.load_workbook(tmp_path / "r.xlsx")]
    for sheets in (excel, [table.get_values() for table in odfdo.Document(tmp_path / "r.ods").body.tables]):
        assert {rows[0][0] for rows in sheets} == {"Cluster"}
        header, east, west, _, total = sheets[0][:5]
        bill = header.index("Cost a month (USD)")
        assert [row[bill] for row in (east, west, total)] == [EAST_BILL, WEST_BILL, EAST_BILL + WEST_BILL]


def test_unlike_currencies_are_not_added(fleet, cluster):
    command = fleet(east=cluster(4), west=cluster(8, "EUR"))
    report = json.loads(cli(*command, "--format=json").stdout)
    assert [(row["cost_per_month"], row["currency"]) for row in report["pools"]] == [
        (EAST_BILL, "USD"),
        (WEST_BILL, "EUR"),
    ]
    assert report["currency"] is None
    text = prose(*command)
    assert "the currencies differ: east in USD, west in EUR" in text
    assert f"{EAST_BILL + WEST_BILL:,}" not in text


def test_a_total_that_lacks_a_cluster_is_unknown(fleet, cluster):
    text = prose(*fleet(east=cluster(4), west=cluster(8, None, now=NOW - 86400)))
    assert "Nodes in whole pools: 2 now" in text
    assert "bill is unknown." in text
    assert "Its figures are of 2027-01-14 08:00 UTC. It has no prices" in text.partition("west: ")[2]
    text = prose(*fleet(east=cluster(4), west=cluster(8, has_nodes=False)))
    assert "Nodes in whole pools" not in text
    assert "bill is unknown." in text


def test_a_cluster_that_cannot_be_read_is_named_and_the_others_are_written(fleet, cluster, tmp_path):
    gone = ("--from", tmp_path / "gone.json")
    result = cli(*fleet(west=gone, east=cluster(4)), "--format=json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["title"]) == (1, "Requests against usage in 1 of 2 clusters")
    assert [row["cluster"] for row in report["pools"]] == ["east"]
    assert all(f"cluster west: {gone[1]}" in text for text in (result.stderr, report["notes"][0]))
    result = cli(*fleet(west=gone), "-o", tmp_path / "none.json")
    assert (result.exit_code, (tmp_path / "none.json").exists()) == (1, False)


def test_a_patch_is_refused(fleet):
    result = cli(*fleet(east=DEMO), "--format=patch")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "edit --fleet" in result.stderr


@pytest.fixture
def address(fleet, tmp_path):
    def address(**clusters):
        assert cli(*fleet(**clusters), "-o", tmp_path / "page.html").exit_code == 0
        return (tmp_path / "page.html").as_uri()

    return address


def befores(page):
    now = (
        text.partition(" \u2192 ")[0] for text in page.locator("#tile-nodes > b, #tile-cost > b").all_text_contents()
    )
    return [each for each in now if each != "unknown"]


def test_the_page_adds_up_the_clusters_that_are_chosen(page, address, cluster):
    url = address(east=cluster(4), west=cluster(8))
    page.goto(at(url, namespace="other"))  # a filter that this page lacks changes nothing
    assert page.locator("#filters select:visible, #filters input:visible, #tab-change").count() == 1
    assert befores(page) == ["2", f"{EAST_BILL + WEST_BILL:,}"]
    assert page.locator("#tile-risk > b").text_content() == "2 workloads"
    page.locator("#tab-nodes").click()
    assert column(page, "What keeps it") == [f"pod has no controllershop/bare-{n}" for n in (4, 8)]
    page.locator("#cluster").select_option(label="west")
    assert befores(page) == ["1", f"{WEST_BILL:,}"]
    report = json.loads(downloaded(page, "JSON"))
    assert {row["cluster"] for table in report["layout"] for row in report[table["name"]]} == {"west"}
    assert report["notes"][-1] == "Only cluster west."

    page.goto(url)
    page.locator(".changes .name").first.click()
    page.wait_for_selector("tr.row")
    assert (names(page), page.locator("tr.row .name small").text_content().split()[0]) == (["web"], "west")


def test_the_page_gives_no_total_that_is_unknown(page, address, cluster):
    page.goto(address(east=cluster(4), west=cluster(8, "EUR")))
    assert befores(page) == ["2"]
    page.goto(at(address(east=cluster(4), west=cluster(8, has_nodes=False)), cluster="west"))
    page.reload()
    assert page.locator("#tab-nodes small, #tab-blockers small").all_text_contents() == ["unknown", "unknown"]
    page.locator("#clear").click()
    assert page.locator("#tile-nodes > b, #tile-cost > b").all_text_contents() == ["unknown", "unknown"]

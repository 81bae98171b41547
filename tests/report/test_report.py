import csv
import io
import json
import re
import zipfile

import odfdo
import openpyxl
import pytest

from fitgauge.report.build import build_report
from fitgauge.report.model import TABLES, Filters
from tests.builders import DEMO, GI, assess, cli, container, node, pod, pod_usage, saved, with_history
from tests.lab.exporter import Exporter
from tests.lab.processes import run
from tests.lab.programs import program

HOSTILE = '=1+1</script><img src=x onerror="alert(1)">\x1b[31m[bold]'


@pytest.fixture
def cluster(tmp_path):
    """Unused: 1.5 cores and 1.5 GiB by web in pool main, 3.5 cores and 3 GiB by db in pool data."""
    objects = [
        node(),
        node("n2", pool="data"),
        pod("db-0", [container(cpu=4, memory="4Gi")], node="n2", owner=("StatefulSet", "db")),
    ]
    objects += [pod(name, [container(cpu=1, memory="1Gi")]) for name in "ab"]
    objects += [pod_usage(name, app=("250m", "256Mi")) for name in "ab"] + [pod_usage("db-0", app=("500m", "1Gi"))]
    return saved(tmp_path / "cluster.json", *objects, pod("odd", owner=("Widget", HOSTILE), namespace="lab"))


def report(*arguments):
    return json.loads(cli("report", "--format=json", *arguments).stdout)


def test_from_files_usage_is_one_sample_and_the_largest_waste_is_first(cluster):
    document = report("--from", cluster)
    assert "single sample" in document["notes"][0]
    assert [row["workload"] for row in document["workloads"]] == ["db", "web", HOSTILE]
    web = document["workloads"][1]
    assert (web["replicas"], web["cpu_request_cores"], web["cpu_usage_cores"], web["cpu_request_to_usage_ratio"]) == (
        2,
        1,
        0.25,
        4,
    )
    assert [
        web[key] for key in ("cpu_p95_cores", "memory_peak_bytes", "cpu_recommended_cores", "cpu_reclaimable_cores")
    ] == [None] * 4
    assert {row["node_pool"]: row["memory_unused_bytes"] for row in document["pools"]} == {
        "data": 3 * GI,
        "main": 1.5 * GI,
    }


@pytest.mark.parametrize(
    ("flag", "names"), [("--node-pool=data", ["db"]), ("--kind=deployment", ["web"]), ("-nshop", ["db", "web"])]
)
def test_filters(cluster, flag, names):
    assert [row["workload"] for row in report("--from", cluster, flag)["workloads"]] == names


def test_advice_is_explained_and_priced():
    config = {
        "prices": {
            "cpuCoreHour": 0.1,
            "memoryGibHour": 0,
            "nodePools": {"main": {"cpuCoreHour": 0.05, "memoryGibHour": 0}},
        }
    }
    assessment = assess(node(), pod(containers=[container(cpu=1)]), state=with_history(0.2, GI, config=config))
    [row] = build_report(assessment, Filters()).table("workloads").records()
    assert row["saving_per_month"] == pytest.approx((1 - row["cpu_recommended_cores"]) * 0.05 * 730)
    assert row["memory_explanation"] == "The hungriest replica's peak in 2 d is 1Gi; 20% headroom."


def test_text_from_the_cluster_stays_text_in_csv_the_terminal_and_the_page(cluster):
    rows = list(csv.DictReader(io.StringIO(cli("report", "--from", cluster, "--format=csv").stdout)))
    assert rows[2]["workload"].startswith("'=1+1")
    assert (rows[1]["memory_request_bytes"], rows[1]["cpu_usage_cores"], rows[1]["cpu_limit_cores"]) == (
        str(GI),
        "0.25",
        "",
    )
    terminal = cli("report", "--from", cluster).stdout
    assert "\x1b" not in terminal
    assert "[bold]" in terminal
    assert "<img" not in cli("report", "--from", cluster, "--format=html").stdout


def test_the_terminal_table_fits_100_columns_with_no_number_cut():
    text = cli("report", *DEMO).stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "\u2026" not in text
    assert re.search(r"shop/storefront/web +general +6 +2 +\d+m +\d+m", text)
    assert "more rows; --rows 0 shows all" in cli("report", *DEMO, "--rows=3").stdout


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_libreoffice_opens_a_workbook_with_the_right_totals(tmp_path, cluster, suffix):
    path = tmp_path / f"report.{suffix}"
    assert cli("report", "--from", cluster, "--output", path).exit_code == 0
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run(program("soffice"), profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "out", path)
    workbook = openpyxl.load_workbook(tmp_path / "out" / "report.xlsx")
    assert workbook.sheetnames[:3] == ["Summary", "Workloads", "Nodes"]

    header, *rows = workbook["Summary"].values
    totals = dict(zip(header, next(row for row in rows if row[0] == "Total"), strict=True))
    assert (totals["CPU requested (cores)"], totals["CPU unused now (cores)"], totals["Memory unused now (MiB)"]) == (
        6,
        5,
        4608,
    )
    sheet = workbook["Workloads"]
    assert sheet.auto_filter.ref.startswith("A1:")
    assert (sheet["C4"].data_type, sheet["C4"].value[:5]) == ("s", "=1+1<")


def test_headers_are_frozen(tmp_path, cluster):
    for suffix in ("xlsx", "ods"):
        cli("report", "--from", cluster, "--output", tmp_path / f"report.{suffix}")
    assert {sheet.freeze_panes for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx")} == {"A2"}
    assert len(odfdo.Document(tmp_path / "report.ods").body.tables) == len(TABLES)
    settings = zipfile.ZipFile(tmp_path / "report.ods").read("settings.xml").decode()
    assert settings.count('"VerticalSplitMode" config:type="short">2<') == len(TABLES)


def test_a_running_exporter_gives_the_same_report(tmp_path, cluster):
    with Exporter(tmp_path, "--from", cluster) as daemon:
        for flags in (["--format=json"], ["--format=csv", "--node-pool=main", "--table=pools"], []):
            assert (
                cli("report", "--exporter", daemon.url, *flags).stdout
                == cli("report", "--from", cluster, *flags).stdout
            )
        assert daemon.get("/report?format=pdf").status == 400
        assert daemon.stop() == 0
    result = cli("report", "--exporter", daemon.url)
    assert result.exit_code == 1
    assert "cannot reach" in result.stderr

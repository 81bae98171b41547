"""What the page hands out: patches, commands and files, both served and saved."""

import io
import json
import subprocess
from pathlib import Path

import odfdo
import openpyxl
import pytest
import yaml
from playwright.sync_api import expect

from fitgauge.report.build import build_report
from fitgauge.report.formats.page import extras
from fitgauge.report.model import Filters
from fitgauge.sources.demo.objects import manifests
from tests.builders import (
    DEMO,
    GI,
    NOW,
    assess,
    container,
    manifest,
    new_state,
    node,
    node_usage,
    pod,
    saved,
    status,
    with_history,
)
from tests.lab.exporter import Exporter
from tests.lab.processes import run
from tests.lab.programs import program
from tests.report.browsing import as_page, at, cli, csv_rows, downloaded, names, written

EXAMPLE = Path(__file__).parents[2] / "examples/shop"
HOSTILE = '=1+1</script><img src=x onerror="alert(1)">\'$(echo run)`echo run`*\n\x1b[31m\u2028kind: Secret'


@pytest.fixture(params=["light", "dark"])
def scheme(request):
    return request.param


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Exporter(tmp_path_factory.mktemp("daemon"), *DEMO, interval="1h") as started:
        yield started


def report_on(*workloads, killed=(), memory=GI):
    """Each is a kind and a name. The earlier ones ask for more, and so waste more."""
    objects, state = [node(cpu="64"), node_usage()], new_state()
    for number, (kind, name) in enumerate(workloads):
        boxes = [container(cpu=9 - number, memory="4Gi")]
        statuses = [status(oom_at=NOW - 600, restarts=1)] if number in killed else []
        objects.append(pod(f"p{number}", boxes, owner=(kind, name), statuses=statuses))
        objects.append(manifest("apps/v1", kind, name, spec={"template": {"spec": {"containers": boxes}}}))
        with_history(0.1, memory, state=state, key=("shop", kind, name, "app"))
    return build_report(assess(*objects, state=state), Filters())


def words_of(command):
    """As a shell reads them."""
    return subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"]).decode().split("\0")[:-1]


def patched(text):
    return [(each["kind"], each["metadata"]["name"]) for each in yaml.safe_load_all(text)]


def test_the_served_patch_is_the_commands(tmp_path, daemon):
    git = ["--templates", saved(tmp_path / "manifests.json", *manifests())]
    for query, flags, name in (("", [], "all"), ("&team=shop&max_cut=30%25", ["--team=shop", "--max-cut=30%"], "shop")):
        served = daemon.get(f"/report?format=patch{query}")
        assert served.headers["Content-Disposition"] == f'attachment; filename="fitgauge-{name}.yaml"'
        assert served.data.decode() == cli("report", "--format=patch", "--exporter", daemon.url, *git, *flags).stdout
    assert "cpu: 1400m" in served.data.decode()  # 30% off the storefront's 2 cores
    for query, cause in (("max_cut=much", b"not a share"), ("min_confidence=some", b"low, medium, high")):
        refused = daemon.get(f"/report?format=patch&{query}")
        assert (refused.status, cause in refused.data) == (400, True)


def test_the_patch_and_the_command_are_for_the_rows_on_screen(page, daemon):
    requested = []
    page.on("request", lambda request: requested.append(request.url.split("#")[0]))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(at(f"{daemon.url}/report", tab="workloads", node_pool="general", search="shop/ca"))
    assert set(names(page)) == {"cart", "catalog"}
    page.get_by_role("link", name="Patch for these rows").click()
    patch = downloaded(page, "Download the patch").decode()
    assert patched(patch) == [("Deployment", "cart"), ("Deployment", "catalog")]
    assert patch.endswith(daemon.get("/report?format=patch&workload=ca*").data.decode().split("\n# shop/", 1)[1])
    page.get_by_role("button", name="Copy the patch").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == patch

    _, *words = words_of(page.locator("#command").text_content())
    assert sorted(words[5:8:2]) == ["shop/cart", "shop/catalog"]
    assert words[:4] + words[8:] == ["edit", "PATH", "--exporter", daemon.url]
    assert [url for url in requested if not url.startswith("blob:")] == [f"{daemon.url}/report"]


def test_the_command_runs_and_takes_the_pages_filters(page, daemon):
    program("kustomize")
    diffs = {}
    for pool in ("general", "system"):
        page.goto(at(f"{daemon.url}/report?kind=Deployment", tab="change", node_pool=pool, team=["shop", "platform"]))
        expect(page.locator("#command")).to_contain_text(f"--node-pool {pool} --kind Deployment --team shop --team")
        words = words_of(page.locator("#command").text_content())
        diffs[pool] = cli(*(EXAMPLE if word == "PATH" else word for word in words[1:])).stdout
    assert "cpu:" in diffs["general"]
    assert not diffs["system"]


def test_a_page_saved_from_an_exporter_is_whole(tmp_path, page, daemon):
    path = tmp_path / "page.html"
    assert cli("report", "--exporter", daemon.url, "-nshop", "--max-cut=30%", "--output", path).exit_code == 0
    page.goto(at(path.as_uri(), open=["shop", "Deployment", "storefront", "web"]))
    expect(page.locator("svg.chart path.usage")).to_have_count(2)
    expect(page.locator("#patch")).to_contain_text("cpu: 1400m")
    expect(page.locator("#command")).to_contain_text("--workload shop/storefront --max-cut 30%")


def test_a_namesake_of_another_kind_is_kept_out_of_the_command_or_named(tmp_path, page):
    workloads = ("Deployment", "a"), ("StatefulSet", "a"), ("StatefulSet", "b")
    address = as_page(report_on(*workloads, killed=(0, 2)), tmp_path)
    page.goto(at(address, tab="change", search="deployment"))
    expect(page.locator("#command")).to_contain_text("--kind Deployment --workload shop/a --min-confidence low")
    expect(page.locator("main .warning")).to_have_count(0)
    page.goto(at(address, tab="change", search="statefulset shop/b"))
    expect(page.locator("#command")).to_contain_text("PATH --workload shop/b ")
    page.goto(at(address, tab="change", of="findings"))
    expect(page.locator("#command")).to_contain_text("--kind Deployment --kind StatefulSet")
    expect(page.locator("main .warning").last).to_contain_text("1 workload of another kind")


def test_names_stay_text_in_the_page_the_command_the_patch_and_the_files(tmp_path, page):
    report = report_on(("StatefulSet", HOSTILE), ("Deployment", "web"))
    page.goto(at(as_page(report, tmp_path), tab="workloads", search="onerror"))
    assert names(page) == [HOSTILE]
    [row] = csv_rows(downloaded(page, "CSV").decode())
    assert row["workload"] == csv_rows(written(report, "csv"))[0]["workload"]
    assert row["workload"].startswith("'=1+1")
    cell = openpyxl.load_workbook(io.BytesIO(downloaded(page, "XLSX")))["Workloads"]["C2"]
    assert (cell.data_type, cell.value) == ("s", row["workload"][1:])

    page.locator("tr.row a").click()
    expect(page.locator("svg.chart")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)
    assert patched(downloaded(page, "Download the patch")) == [("StatefulSet", HOSTILE)]
    command = page.locator("#command").text_content()
    assert command.isprintable()
    *_, flag, pattern, _, _ = words_of(command)
    assert flag == "--workload"
    assert [
        name
        for name in (HOSTILE, HOSTILE.replace("*", ""))
        if Filters(workloads=(pattern,)).has_workload(("shop", "", name))
    ] == [HOSTILE]


@pytest.mark.parametrize("scheme", ["light"])
@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_libreoffice_opens_the_pages_workbook_with_the_rows_on_screen(tmp_path, page, suffix):
    report = report_on(*(("Deployment", name) for name in ("web-a", "web-b", "db")))
    page.goto(at(as_page(report, tmp_path), tab="workloads", search="web", sort="cpu_request_cores"))
    (path := tmp_path / f"page.{suffix}").write_bytes(downloaded(page, suffix.upper()))
    if suffix == "ods":
        assert len(odfdo.Document(path).body.tables) == len(report.tables)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run(program("soffice"), profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "out", path)
    workbook = openpyxl.load_workbook(tmp_path / "out/page.xlsx")
    header, *rows = workbook["Workloads"].values
    wanted = [header.index(title) for title in ("Workload", "CPU request (cores)", "Memory request (MiB)")]
    assert [[row[at] for at in wanted] for row in rows] == [["web-b", 8, 4096], ["web-a", 9, 4096]]
    header, _, total, *_ = workbook["Summary"].values
    assert total[header.index("CPU requested (cores)")] == 9 + 8 + 7


def test_a_chart_reads_out_the_usage_of_an_hour_and_leaves_gaps(tmp_path, page):
    report = report_on(("Deployment", "web"), memory=lambda seconds: GI + GI * (seconds > -86400))
    page.goto(at(as_page(report, tmp_path), open=["shop", "Deployment", "web", "app"]))
    chart = page.locator("#resource-memory svg")
    axis = chart.locator(".grid").first.bounding_box()
    for days_ago, amount in ((0.5, "2Gi"), (1.5, "1Gi"), (7, "unknown")):
        page.mouse.move(axis["x"] + axis["width"] * (1 - days_ago / 14), axis["y"] - 20)
        expect(chart.locator(".reading")).to_contain_text(f": {amount}")
    assert chart.locator(".area").bounding_box()["width"] == pytest.approx(axis["width"] * 2 / 14, rel=0.05)


def test_past_its_caps_the_page_says_where_the_rest_is(tmp_path, page, monkeypatch):
    monkeypatch.setattr(extras, "MOST_CHARTS", 2)
    monkeypatch.setattr(extras, "MOST_PATCHES", 2)
    address = as_page(report_on(*(("Deployment", name) for name in "abc"), killed=(2,)), tmp_path)
    for name, charts in (("a", 2), ("c", 2), ("b", 0)):
        page.goto(at(address, open=["shop", "Deployment", name, "app"]))
        expect(page.locator("#heading")).to_have_text(f"{name} / app")
        expect(page.locator("svg.chart")).to_have_count(charts)
    expect(page.locator("#explain-command")).to_have_text("fitgauge explain shop/b")
    expect(page.locator("#resource-memory")).to_contain_text("peak in 2 d is 1Gi")

    page.goto(at(address, tab="change"))
    expect(page.locator("#patch-command")).to_contain_text("fitgauge report --format patch")
    expect(page.locator("#patch")).to_have_count(0)
    page.get_by_label("Workload").fill("a")
    assert patched(page.locator("#patch").text_content()) == [("Deployment", "a")]


def test_the_json_of_a_page_is_the_commands(tmp_path, page):
    report = report_on(("Deployment", "web"))
    page.goto(as_page(report, tmp_path))
    assert json.loads(downloaded(page, "JSON")) == json.loads(written(report, "json"))

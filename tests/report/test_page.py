"""The page in a real browser, in light and in dark: its filters, its address and its layout."""

import json
import re

import pytest
from playwright.sync_api import expect

from fitgauge.report.model import WORKLOAD_COLUMNS, WORKLOAD_NAME, Column, Report, Table
from tests.builders import DEMO, container, manifest, node, pod, saved
from tests.report.browsing import as_page, at, cli, column, csv_rows, downloaded, names

CHECKOUT = ["shop", "Deployment", "checkout", "api"]


@pytest.fixture(params=["light", "dark"])
def scheme(request):
    return request.param


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """Each replica of web gave up 20m: one in pool small, and five in main. The cut of db was never applied."""
    folder = tmp_path_factory.mktemp("compare")
    sides = []
    for cpu in ("100m", "80m"):
        web = [pod(f"web-{n}", [container(cpu=cpu)], node="n1" if n else "n2") for n in range(6)]
        db = pod("db-0", [container(cpu=1)], owner=("Deployment", "db"))
        sides.append(saved(folder / f"{cpu}.json", node(), node("n2", pool="small"), db, *web))
    git = [
        manifest("apps/v1", "Deployment", name, spec={"template": {"spec": {"containers": [container(cpu="80m")]}}})
        for name in ("web", "db")
    ]
    result = cli("compare", *sides, "--expect", saved(folder / "git.json", *git), "--output", folder / "page.html")
    assert result.exit_code == 0
    return (folder / "page.html").as_uri()


def tab(page, name):
    page.locator(f"#tab-{name}").click()
    expect(page.locator(f"#tab-{name}")).to_have_attribute("aria-current", "page")


def test_the_answer_comes_first_and_is_the_terminals(page, demo):
    page.goto(demo)
    terminal = " ".join(cli("report", *DEMO).stdout.split())
    cpu, memory, nodes, cost, risk = page.locator(".tile > b").all_text_contents()
    assert f"frees {cpu} and {memory} of memory" in terminal
    assert re.search(r"{} now, \d+ needed with packing alone, {} after".format(*nodes.split(" \u2192 ")), terminal)
    assert "The bill is {} USD a month, and would be {}:".format(*cost.split(" \u2192 ")) in terminal
    assert f"at risk: {risk.split()[0]} " in terminal
    expect(page.locator(".changes .name b").first).to_have_text("storefront")
    expect(page.locator(".risks li").first).to_contain_text("OOM-killed")


def test_a_filter_that_matches_nothing_is_no_all_clear(page, demo):
    page.goto(at(demo, namespace="nope"))
    expect(page.locator("main")).to_contain_text("No workload matches.")
    expect(page.locator("main")).not_to_contain_text("No finding points to an outage")


def test_without_history_the_tiles_give_what_is_unused(page, tmp_path):
    cli("snapshot", *DEMO, "--output", tmp_path / "now.json")
    cli("report", "--from", tmp_path / "now.json", "--output", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#tile-cpu")).to_contain_text("There is no advice on what to free")
    expect(page.locator("#tile-memory")).to_contain_text("unused now")


def test_a_namespace_has_one_total_on_every_tab(page, demo):
    page.goto(demo)
    whole = page.locator("#tile-cpu > b").text_content()
    page.get_by_label("Namespace").select_option(label="shop")
    total = page.locator("#tile-cpu > b").text_content()
    assert total != whole
    for name in ("workloads", "pools", "teams"):
        tab(page, name)
        assert [f"{each} cores" for each in column(page, "CPU frees", "tfoot") or column(page, "CPU frees")] == [total]
    expect(page.locator("#notes")).to_contain_text("they are those of whole pools")


def test_a_pool_narrows_findings_and_changes(page, demo):
    page.goto(at(demo, tab="findings"))
    assert {"checkout", "etcd"} <= set(names(page))
    page.get_by_label("Pool").select_option(label="system")
    assert {"checkout", "etcd"} & set(names(page)) == {"etcd"}
    tab(page, "changes")
    assert names(page) == []
    page.get_by_label("Pool").select_option(label="general")
    assert set(names(page)) == {"search", "checkout", "cart"}


def test_a_download_has_the_rows_on_screen(page, demo):
    page.goto(at(demo, tab="workloads", node_pool="general", namespace="payments"))
    page.get_by_role("button", name="Memory request", exact=True).click()
    assert names(page) == ["ledger", "fraud-check", "gateway", "gateway"]
    page.get_by_role("button", name="Memory request", exact=False).first.click()
    page.get_by_role("searchbox").fill("deployment")
    assert names(page) == ["gateway", "gateway", "fraud-check"]
    assert [row["workload"] for row in csv_rows(downloaded(page, "CSV").decode())] == names(page)
    assert [row["workload"] for row in json.loads(downloaded(page, "JSON"))["workloads"]] == names(page)


def test_a_reload_a_link_and_back_give_the_same_view(page, demo):
    page.goto(demo)
    tab(page, "workloads")
    page.get_by_label("Labels").press_sequentially("app in (cart, checkout)")
    page.get_by_role("button", name="CPU used", exact=True).click()
    page.get_by_role("searchbox").press_sequentially("api")
    shown = page.locator("tbody").inner_text()
    assert sorted(names(page)) == ["cart", "checkout"]

    page.reload()
    assert page.locator("tbody").inner_text() == shown
    expect(page.get_by_label("Labels")).to_have_value("app in (cart, checkout)")
    other = page.context.new_page()
    other.goto(page.url)
    assert other.locator("tbody").inner_text() == shown

    page.locator("tr.row").first.click()
    expect(page.locator("#heading")).to_be_focused()
    page.go_back()
    expect(page.locator("tbody")).to_have_text(shown, use_inner_text=True)
    page.go_back()  # all that was typed is one step
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("tr.row")).to_have_count(4)


def test_an_address_that_names_what_is_not_there_says_so(page, demo):
    page.goto(at(demo, tab="constructor", sort="__proto__", selector="a b", namespace="gone"))
    expect(page.get_by_role("alert")).to_contain_text('"a b" is not a label selector')
    expect(page.locator("#namespace option:checked")).to_have_text("gone")
    page.goto(at(demo, open=["shop", "Deployment", "gone", "app"]))
    expect(page.locator("main")).to_contain_text("There is no container shop/Deployment/gone/app")


def test_a_pool_has_one_figure_in_a_comparison(page, comparison):
    page.goto(comparison)
    for pool, saving, pods in (("All", "120m", "6"), ("small", "20m", "1"), ("main", "100m", "5")):
        tab(page, "workloads")
        page.get_by_label("Pool").select_option(label=pool)
        expect(page.locator("#tile-cpu > b")).to_have_text(saving)
        # The last row is web's: db was not applied, so it comes first.
        assert (column(page, "CPU saved")[-1], column(page, "Pods after")[-1]) == (saving, pods)
        tab(page, "pools")
        assert (column(page, "CPU saved", "tfoot") or column(page, "CPU saved")) == [saving]


def test_what_was_not_applied_stands_out(page, comparison):
    page.goto(comparison)
    expect(page.locator("#tile-verdicts > b")).to_have_text("1 container")
    colour = "each => getComputedStyle(each).backgroundColor"
    web, db = (page.locator("tr.row", has_text=name) for name in ("web", "db"))
    assert (web.locator(".tag").text_content(), db.locator(".tag").text_content()) == ("applied", "not applied")
    assert page.locator("td small.limit").all_text_contents() == ["CPU request is 1 instead of 80m"]
    assert web.evaluate(colour) != db.evaluate(colour)
    assert web.locator(".tag").evaluate(colour) != db.locator(".tag").evaluate(colour)


def test_what_is_unknown_is_never_0(tmp_path, page):
    """There is no usage, and the other namespaces' pods are hidden."""
    cluster = saved(tmp_path / "c.json", node(), *(pod(n, [container(cpu=1)], owner=("Deployment", n)) for n in "ab"))
    cli("report", "--from", cluster, "-nshop", "--output", tmp_path / "page.html")
    page.goto(at((tmp_path / "page.html").as_uri(), tab="workloads"))
    assert page.locator(".tile > b").all_text_contents()[:3] == ["unknown", "unknown", "1 \u2192 unknown"]
    assert column(page, "CPU used") == column(page, "CPU unused") == ["", ""]
    assert column(page, "CPU unused", "tfoot") == ["unknown"]
    expect(page.locator(".bar .usage, .bar .advice")).to_have_count(0)
    expect(page.locator("#tab-blockers small")).to_have_text("unknown")
    tab(page, "nodes")
    assert page.locator(".amounts b").all_text_contents() == ["unknown"] * 6


def test_only_a_change_that_did_harm_or_was_reverted_is_marked(page, demo):
    page.goto(at(demo, tab="changes"))
    marked = set(page.locator('td[data-title="Outcome"] .loss').all_text_contents())
    outcomes = set(column(page, "Outcome"))
    assert marked == {each for each in outcomes if each.startswith(("regressed", "reverted"))}
    assert set() < marked < outcomes


def test_a_remedy_has_the_whole_annotation(page, demo):
    page.goto(at(demo, tab="blockers", search="LocalStorageRequested"))
    assert page.locator("tr.row code").all_text_contents() == [
        "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
        'cluster-autoscaler.kubernetes.io/safe-to-evict: "true"',
    ]


@pytest.mark.parametrize("width", [390, 1024])
def test_every_view_fits(page, demo, comparison, width):
    page.set_viewport_size({"width": width, "height": 800})
    for address in (demo, comparison):
        page.goto(address)
        views = page.locator("#tabs a").evaluate_all("links => links.map(link => link.href)")
        for view in [*views, at(demo, open=CHECKOUT)]:
            page.goto(view)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, view


def test_sorting_with_the_keyboard_keeps_the_focus(page, demo):
    page.goto(at(demo, tab="workloads"))
    header = page.locator("th", has=page.locator("#sort-replicas"))
    header.get_by_role("button").focus()
    for direction in ("descending", "ascending"):
        page.keyboard.press("Enter")
        expect(header).to_have_attribute("aria-sort", direction)
        expect(header.get_by_role("button")).to_be_focused()
        pods = list(map(int, column(page, "Pods")))
        assert pods == sorted(pods, reverse=direction == "descending")


def test_ratios_and_changed_limits_are_among_the_default_columns(page, demo):
    page.goto(at(demo, tab="workloads", search="shop/checkout/api"))
    [row] = csv_rows(downloaded(page, "CSV").decode())
    assert column(page, "Memory request \u00f7 used") == [f"{2**29 / float(row['memory_usage_bytes']):.3g}x"]
    expect(page.locator(".limit")).to_have_text("limit 512Mi \u2192 1Gi")
    page.get_by_role("searchbox").fill("shop/storefront/web")
    expect(page.locator(".limit")).to_have_count(0)


def test_one_container_has_its_chart_its_marks_and_its_reasons(page, demo):
    page.goto(demo)
    page.locator(".risks").get_by_role("link", name="checkout").click()
    memory = page.locator("#resource-memory")
    expect(memory.locator("text.line")).to_have_text(
        ["new request 1Gi", "new limit 1Gi", "request 512Mi", "limit 512Mi"]
    )
    expect(memory.locator(".mark.change")).to_have_count(1)
    expect(memory.locator(".mark.oom")).to_have_count(2)
    expect(memory.locator(".why")).to_contain_text("a cut in the last 14 days did harm")
    expect(page.locator(".trust")).to_contain_text("High: 14 d of history")
    expect(page.locator(".trust")).to_contain_text("It was OOM-killed, so memory is not cut")
    expect(page.locator(".trust")).to_contain_text("(killed at 512Mi on 15 Jan)")
    expect(page.locator("#command")).to_contain_text("--workload shop/checkout")


def test_nodes_are_bars_with_what_keeps_them(page, demo):
    page.goto(at(demo, tab="nodes", search="general-8"))
    [row] = csv_rows(downloaded(page, "CSV").decode())
    bar = page.locator(".gauge .bar").first
    whole = bar.locator(".whole").bounding_box()
    for part, key in (("request", "request"), ("usage", "usage"), ("advice", "recommended")):
        box = bar.locator(f".{part}").bounding_box()
        share = float(row[f"cpu_{key}_cores"]) / float(row["cpu_allocatable_cores"])
        assert box["x"] + box["width"] - whole["x"] == pytest.approx(share * whole["width"], abs=1.5)
    expect(page.locator("td.keeper")).to_contain_text("payments/fraud-check")
    page.get_by_role("link", name="disruption budget allows no eviction").click()
    expect(page.locator("tbody")).to_contain_text("loosen the PodDisruptionBudget")


def test_text_has_the_contrast_that_wcag_asks_for(page, demo, scheme):
    def luminance(colour):
        shares = [int(each) / 255 for each in colour[4:-1].split(",")]
        linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in shares]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    page.goto(at(demo, tab="workloads"))
    pairs = page.locator("b, small, a, .tag, .gain, .faint, th").evaluate_all("""all => all.map(each => {
        let behind = each;
        while (getComputedStyle(behind).backgroundColor.startsWith("rgba")) behind = behind.parentElement;
        return [getComputedStyle(each).color, getComputedStyle(behind).backgroundColor];
    })""")
    for pair in set(map(tuple, pairs)):
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    assert (luminance(pairs[0][1]) < 0.1) == (scheme == "dark")


def test_of_30000_rows_few_are_drawn_all_are_searched_and_none_is_markup(tmp_path, page):
    rows = [("shop", "Deployment", f"w{number}<img src=x>", "app", number) for number in range(30_000)]
    table = Table(
        "workloads", "Workloads", [*WORKLOAD_COLUMNS, Column("replicas", "Pods", "count", "Pods")], rows, WORKLOAD_NAME
    )
    page.goto(as_page(Report("Test", 0, [], [table]), tmp_path))
    expect(page.locator("tr.row")).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("tr.row")).to_have_count(600)
    page.fill("#search", "w29999")
    expect(page.locator("tr.row b")).to_have_text(["w29999<img src=x>"])
    expect(page.locator("img")).to_have_count(0)

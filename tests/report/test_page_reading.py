"""Finding one's way on the page: the workload box, the search, Back, the notes, and a phone's first screen."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from fitgauge.report.build import build_report
from fitgauge.report.fleet import fleet_report
from fitgauge.report.model import WORKLOAD_NAME, Filters, Report, Table
from fitgauge.report.remedies import PLAIN_WORDS
from tests.builders import DEMO, NOW, assess, container, node, pod, status
from tests.report.browsing import as_page, at, cli, column, downloaded, names

PHONE = {"width": 390, "height": 700}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """150 workloads on one node, and 12 idle nodes that a bare pod keeps each."""
    nodes = [node(f"general-{n}") for n in range(1, 13)]
    bare = [pod(f"bare-{n}", [container(cpu="10m")], owner=None, node=f"general-{n}") for n in range(1, 13)]
    many = [pod(f"w{n}", [container(cpu=1)], owner=("Deployment", f"w{n}")) for n in range(150)]
    report = build_report(assess(node(cpu="160", pods="200"), *nodes, *bare, *many), Filters())
    return as_page(report, tmp_path_factory.mktemp("crowded"))


@pytest.mark.parametrize(
    ("typed", "globs", "found"),
    [
        ("store", ["*store*"], {"storefront"}),
        ("shop/ca", ["*shop/ca*"], {"cart", "catalog"}),
        ('"cart" *front', ["cart", "*front"], {"cart", "storefront"}),
    ],
)
def test_the_workload_box_takes_a_part_of_a_name_and_the_command_chooses_the_same(page, demo, typed, globs, found):
    page.goto(at(demo, tab="workloads"))
    page.locator("#workload").press_sequentially(typed)
    assert set(names(page)) == found
    assert parse_qs(urlsplit(page.url).fragment)["workload"] == globs
    rows = cli("report", *DEMO, "--format=csv", *(f"--workload={each}" for each in globs)).stdout.splitlines()[1:]
    assert {row.split(",")[2] for row in rows} == found
    page.reload()
    expect(page.locator("#workload")).to_have_value(typed)


def test_filters_that_match_nothing_say_so_in_place_of_totals(page, demo):
    page.goto(at(demo, namespace="shop"))
    page.locator("#workload").fill("etcd")
    expect(page.get_by_role("alert")).to_have_text("No workload matches namespace shop and name etcd.")
    expect(page.locator("#answer")).to_be_empty()
    page.locator("#workload").fill("cart")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#answer")).not_to_be_empty()


def test_every_row_that_a_search_finds_shows_the_word(page, demo):
    """These are also in hidden columns: the confidence, the role, the team, the autoscaler, a node's class."""
    found = 0
    for tab in ("workloads", "nodes", "blockers", "findings", "changes"):
        for word in ("high", "sidecar", "data", "karpenter", "over", "busy", "general"):
            page.goto(at(demo, tab=tab, search=word))
            rows = page.locator("tr.row").all_text_contents()
            assert all(word in row.lower() for row in rows), (tab, word)
            found += len(rows)
    assert found > 30
    page.goto(at(demo, tab="findings", search="RegressedAfterResize"))
    assert names(page) == ["checkout"]
    page.goto(at(demo, tab="findings", search="zzz"))
    expect(page.locator("#count")).to_have_text('No row has "zzz".')


def test_a_nodes_link_leads_to_its_own_blockers_alone(page, crowded):
    page.goto(at(crowded, tab="nodes"))
    page.locator("tr.row", has=page.get_by_text("general-1", exact=True)).get_by_role("link").click()
    assert column(page, "Node") == ["general-1"]


def test_a_fleets_links_lead_to_that_workload_or_pool_alone(page, tmp_path):
    nodes = node(pool="gpu"), node("n2", pool="gpu-large")
    killed = [status(oom_at=NOW - 60)]
    pods = [pod(name, owner=("Deployment", name), statuses=killed) for name in ("web", "web-admin")]
    address = as_page(fleet_report({"east": build_report(assess(*nodes, *pods), Filters())}, []), tmp_path)
    for name, found in (("web", "web"), ("gpu", "n1")):
        page.goto(address)
        page.locator("main a.name", has=page.get_by_text(name, exact=True)).last.click()
        assert set(names(page)) == {found}


@pytest.mark.parametrize("way", ["browser", "link"])
def test_back_from_a_container_gives_the_rows_and_the_place_again(page, crowded, way):
    page.goto(at(crowded, tab="workloads"))
    page.get_by_role("button", name="Show more").click()
    link = page.locator("tr.row a.name").nth(130)
    link.scroll_into_view_if_needed()
    top = link.bounding_box()["y"]
    link.click()
    expect(page.locator("#heading")).to_be_in_viewport()
    page.go_back() if way == "browser" else page.locator("#back").click()
    expect(page.locator("tr.row")).to_have_count(162)
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_back_gives_the_opened_rows_again(page, crowded):
    page.set_viewport_size(PHONE)
    page.goto(at(crowded, tab="nodes"))
    row = page.locator("tr.row", has_text="general-7")
    row.get_by_role("button").click()
    row.get_by_role("link").scroll_into_view_if_needed()
    top, opened = row.bounding_box()["y"], page.locator("tr.detail").text_content()
    row.get_by_role("link").click()
    expect(page.locator("#tab-blockers")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("tr.detail")).to_have_text(opened)
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_a_phones_first_screen_is_the_answer_and_the_controls_unfold(page, demo):
    page.set_viewport_size(PHONE)
    page.goto(demo)
    assert page.locator("#answer").bounding_box()["y"] < 120
    expect(page.locator("select:visible, input:visible, #downloads:visible")).to_have_count(0)
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Namespace").select_option(label="shop")
    page.get_by_role("button", name="Filters (1)").click()
    expect(page.locator("#filters")).to_be_hidden()
    page.get_by_role("button", name="Download", exact=True).click()
    assert {line.split(b",")[0] for line in downloaded(page, "CSV").splitlines()[1:]} == {b"shop"}


def test_warnings_stand_out_and_only_explanations_are_folded(page, demo, tmp_path):
    page.goto(at(demo, namespace="shop"))
    expect(page.locator("#warnings li")).to_have_text(
        ["This is a demo: the cluster is simulated.", "Only namespace shop."]
    )
    expect(page.locator("#explanations li", has_text="containers have advice")).to_be_visible()

    warnings = ["No price for n1 (large), so its cost is unknown.", "east: Something that is new."]
    explanation = "east, west (each): 3 of 1,200 containers have advice (balanced)."
    page.set_viewport_size(PHONE)
    table = Table("findings", "Findings", build_report(assess(), Filters()).tables[0].columns[:4], [], WORKLOAD_NAME)
    page.goto(as_page(Report("Test", 0, [explanation, *warnings], [table], explanations=[explanation]), tmp_path))
    expect(page.locator("#notes li:visible")).to_have_text(warnings)
    page.get_by_text("About these numbers").click()
    expect(page.locator("#notes li:visible")).to_have_text([*warnings, explanation])


def test_no_table_shows_a_coded_name(page, demo):
    coded = re.compile(rf"\b({'|'.join(name for name in PLAIN_WORDS if re.search('[a-z][A-Z]', name))})\b")
    for tab in ("workloads", "pools", "nodes", "blockers", "findings"):
        page.goto(at(demo, tab=tab))
        for opener in page.locator("button.name").all()[:4]:
            opener.click()
        assert set(coded.findall(page.locator("main").inner_text())) <= {"LimitRange"}, tab


def test_past_changes_show_their_limits(page, demo):
    page.goto(at(demo, tab="changes", search="checkout memory"))
    assert (column(page, "Request"), column(page, "Limit")) == (["memory 1Gi to 512Mi"], ["1Gi to 512Mi"])


@pytest.mark.parametrize("typed", ["orders / jvm", "Orders", "shop/orders/jvm"])
def test_the_workload_box_takes_a_name_as_it_is_printed(page, demo, typed):
    page.goto(at(demo, tab="workloads"))
    page.locator("#workload").fill(typed)
    assert set(names(page)) == {"orders"}

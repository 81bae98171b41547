"""What tells whether a cut is safe reaches the report, the patch, the summary, `explain` and the page."""

import io

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from fitgauge import engine
from fitgauge.analysis.steps import Brakes
from fitgauge.history.signs import Sign, note_all
from fitgauge.model.snapshot import LACKS
from fitgauge.report.build import build_report
from fitgauge.report.formats import text_chart
from fitgauge.report.model import Filters
from tests.builders import DEMO, GI, NOW, assess, cli, container, manifest, node, pod, snapshot, status, with_history
from tests.report.browsing import as_page, at, csv_rows, written
from tests.report.test_pull_request import Rendered, summary, workload

KEY = ("shop", "Deployment", "web", "app")
HOUR, DAY = 3600, 86400  # NOW is 15 January, 08:00


def java(options, memory="4Gi", limit="4Gi"):
    return container(cpu=2, memory=memory, memory_limit=limit, env=[{"name": "JAVA_TOOL_OPTIONS", "value": options}])


def report_on(box, cpu=0.2, signs=(), **pod_options):
    state = with_history(cpu, GI, days=14)
    note_all(state.history, [Sign(KEY, kind, NOW - ago, amount) for kind, ago, amount in signs])
    web = manifest("apps/v1", "Deployment", "web", spec={"template": {"spec": {"containers": [box]}}})
    objects = node(cpu="64", memory="256Gi"), pod(containers=[box], **pod_options), web
    return build_report(assess(*objects, state=state), Filters())


def explained(report):
    file = io.BytesIO()
    text_chart.write(report, report.details(report.containers()), Brakes(), file)
    return " ".join(file.getvalue().decode().split())


def cautions(report):
    return csv_rows(written(report, "csv"))[0]["cautions"]


@pytest.mark.parametrize(
    ("box", "figures", "heap"),
    [
        (java("-Xmx3g -Xms256m"), "a heap of 3Gi", "It may grow to 3Gi. It starts at 256Mi."),
        (java("-Xmx3g -XX:MaxRAMPercentage=10"), "a heap of 3Gi", "It may grow to 3Gi."),
        (
            java("-XX:MaxRAMPercentage=75.0"),
            "a heap of 3Gi, 75% of the limit",
            "75% of the limit: 3Gi before and after",
        ),
        (java("-XX:MaxRAMFraction=2"), "a heap of 2Gi, 50% of the limit", "50% of the limit: 2Gi before and after"),
        (java("-XX:MaxRAMPercentage=75", limit=None), "75% of its node's memory", "grow to 75% of its node's memory."),
        (java("-Dplain=true"), "a memory limit of 4Gi", "from the limit, by a share that the pod does not state."),
        (java("-Xmx512m"), None, "It may grow to 512Mi."),
        (java("-XX:MaxRAMPercentage=25"), None, "25% of the limit: 1Gi before and after"),
        (java("-Xmx3g", memory="1200Mi"), None, "It may grow to 3Gi."),
    ],
)
def test_a_cut_under_a_heap_has_a_caution_and_the_same_amount(box, figures, heap):
    report = report_on(box)
    assert cautions(report) == ("HeapOverRequest" if figures else "")
    assert heap in explained(report)
    if figures:
        assert f"evicts such pods first ({figures})." in written(report, "patch")
        assert f"evicts such pods first ({figures})." in explained(report)
    [record], [plain] = report.containers(), report_on(box | {"env": []}).containers()
    assert (record.advice("memory").request, record.confidence) == (plain.advice("memory").request, "high")


def test_a_cut_under_a_cache_has_a_caution():
    report = report_on(container(cpu=2, memory="4Gi", args=["mysqld", "--innodb-buffer-pool-size=3G"]))
    assert cautions(report) == "CacheOverRequest"
    assert "# max cache 3Gi" in explained(report)


def test_a_heap_that_is_a_share_grows_with_a_limit_that_rises():
    # Killed at 4Gi: 4916Mi, a limit of 1.25 times that, and 6200Mi as a round number. Half of that is 3.03Gi.
    text = explained(report_on(java("-XX:MaxRAMPercentage=50"), signs=[("oom_killed", DAY, 4 * GI)]))
    assert "new limit 6200Mi" in text
    assert "50% of the limit: 2Gi now, and 3.03Gi after the change." in text
    assert "% new max heap 3.03Gi" in text


def weekly(seconds):
    return 0.1 + 1.1 * (seconds % (7 * DAY) < 3 * HOUR)


@pytest.mark.parametrize(
    ("cpu", "request_", "signs", "figures"),
    [
        (weekly, 2, [], "(it used 1200m for an hour)"),
        (0.5, 2, [("old_cpu", 20 * DAY, 0.8999)], "(900m for four hours on 26 Dec)"),
        (0.5, 2, [], None),
        (lambda seconds: 0.5 + 1.0 * (seconds == -DAY), 2, [], None),  # five minutes, as of a start
        (weekly, "100m", [], None),  # it is not cut
    ],
)
def test_a_cut_under_a_rare_peak_has_a_caution(cpu, request_, signs, figures):
    report = report_on(container(cpu=request_), cpu, signs)
    assert ("PeakOverRequest" in cautions(report)) == bool(figures)
    if figures:
        assert f"its node's spare CPU {figures}" in written(report, "patch").replace("1201m", "1200m")


def test_the_summary_warns_of_a_cut_under_a_heap_unless_a_brake_keeps_it_over(tmp_path):
    def warned(*flags):
        markdown = summary(tmp_path, [workload("web", java("-Xmx3g"))], {"app": (0.2, GI)}, *flags)
        return Rendered(markdown).rows[-1][-1].lower()

    assert "its heap may grow to 3gi, past the new request" in warned()
    assert "heap" not in warned("--max-cut=20%")


def test_the_summary_warns_of_a_cut_under_a_weekly_peak(tmp_path):
    markdown = summary(tmp_path, [workload("web", container(cpu=2))], {"app": (weekly, GI)})
    assert "used 1.2 CPU for an hour or more" in Rendered(markdown).rows[-1][-1]


@pytest.mark.parametrize(
    ("signs", "oom_at", "marks"),
    [
        ([("oom_killed", DAY, 4 * GI)], None, ["OOM kill (in this hour)"]),
        ([("oom_killed", 3 * DAY, 4 * GI), ("oom_killed", DAY, 2 * GI)], None, ["OOM kill (in this hour)"] * 2),
        ([("child_killed", DAY, 0)], None, ["OOM kill of a child process (in this hour)"]),
        ([("evicted", DAY, 0)], None, ["Eviction (in this hour)"]),
        ([("oom_killed", 570, 4 * GI), ("child_killed", 0, 0), ("killed", 570, 0)], NOW - 600, ["OOM kill"]),
        ([], None, []),
    ],
)
def test_each_kill_is_marked_once_whoever_saw_it(signs, oom_at, marks):
    report = report_on(java("-Xmx1g"), signs=signs, statuses=[status(oom_at=oom_at, restarts=bool(oom_at) + 0)])
    [detail] = report.details(report.containers())
    assert [each.text for each in detail.marks] == marks
    assert ("Kills: None was seen." in explained(report)) == (not marks)


def test_explain_takes_the_brakes_of_a_patch():
    text = " ".join(cli("explain", *DEMO, "shop/storefront/web", "--max-cut=30%").stdout.split())
    assert "request 2 · new request 1400m" in text
    assert "The cut is held back: --max-cut is 30%." in text


@pytest.mark.parametrize("width", [1440, 390])
def test_the_chart_has_the_heap_the_older_peak_the_kills_and_a_limit_far_above(tmp_path, page, width):
    report = report_on(java("-Xmx3g -Xms256m", limit="64Gi"), signs=[("old_memory", 20 * DAY, 2 * GI - 2**20)])
    assert "64Gi┆═══" in explained(report)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(at(as_page(report, tmp_path), open=KEY))
    memory = page.locator("#resource-memory")
    expect(memory.locator("text.line, li.line")).to_have_text(
        ["limit 64Gi", "request 4Gi", "max heap 3Gi", "new request 2Gi", "26 Dec peak 2Gi", "initial heap 256Mi"]
    )
    kinds = ("limit", "request", "heap", "peak", "heap-start")
    heights = [memory.locator(f".chart path.{kind}").evaluate("path => path.getBBox().y") for kind in kinds]
    assert 0 < heights[0] < heights[1] < heights[2] < heights[3] < heights[4]
    assert heights[2] == pytest.approx((heights[1] + heights[3]) / 2, abs=0.5)
    expect(memory.locator(".why")).to_contain_text("Peak in 14 d1Gi, last on 15 Jan.Peak 14 to 35 d ago2Gi, on 26 Dec.")
    expect(page.locator(".trust")).to_contain_text("(a heap of 3Gi)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_kills_that_could_not_be_seen_are_unknown(tmp_path, page):
    objects, gap = (node(), pod(containers=[container(memory="1Gi")])), f"{LACKS}: restarts, OOM kills."
    assert "Kills: Unknown: there is no history." in explained(build_report(assess(*objects), Filters()))
    report = build_report(engine.step(with_history(1, GI), replace(snapshot(*objects), gaps=(gap,))), Filters())
    assert "Kills: Unknown: none was seen, but" in explained(report)
    page.goto(at(as_page(report, tmp_path), open=KEY))
    expect(page.locator(".one .warning")).to_have_text(gap)

"""The summary, as GitHub's own renderer shows it."""

import json
import random
import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
import yaml
from cmarkgfm.cmark import Options

from fitgauge.report.pull_request.markdown import code, row, text
from tests.builders import DEMO, GI, MI, NOW, cli, container, manifest, node, pod, status
from tests.gitops.cluster import runner
from tests.gitops.test_edit import EXAMPLE
from tests.lab.exporter import Exporter

PRICES = {"prices": {"currency": "EUR", "cpuCoreHour": 0.05, "memoryGibHour": 0.01}}
HOSTILE = (
    "[x](http://a.example) ![i](b) <img src=c> @team/ops #12 GH-3 www.d.example e@f.example :x: `g` \\| $h$ deadbeef"
)
OUR_TAGS = {"h2", "h3", "p", "strong", "code", "ul", "li", "details", "summary"}
TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.code, self.rows, self._open = set(), "", [], [], ""
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._open = tag
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
        self._in_cell = tag in ("td", "th") or (tag in ("code", "strong") and self._in_cell)

    def handle_endtag(self, tag):
        self._open, self._in_cell = "", self._in_cell and tag not in ("td", "th")

    def handle_data(self, data):
        if self._open == "code":
            self.code.append(data)
        else:
            self.prose += data
        if getattr(self, "_in_cell", False):
            self.rows[-1][-1] += data

    def assert_is_inert(self):
        assert self.tags <= OUR_TAGS | TABLE_TAGS
        # GitHub finds these in the rendered text, outside code.
        assert not re.search(r"[@#<$]|://|www\.|GH-\d|:\w+:|\b[0-9a-f]{7,}\b", self.prose)


def workload(name, box, replicas=1, comment="", kind="Deployment", **pod_options):
    document = manifest("apps/v1", kind, name, spec={"template": {"spec": {"containers": [box]}}})
    written = re.sub(r"(memory: \w+)\n", lambda found: f"{found[1]} {comment}\n", yaml.safe_dump(document))
    pod_options.setdefault("statuses", [status(box["name"])])
    return written, [pod(f"{name}-{at}", [box], owner=(kind, name), **pod_options) for at in range(replicas)]


def summary(tmp_path, workloads, usage, *flags, config=PRICES, around=(), file="all.yaml"):
    (git := tmp_path / "git").mkdir(exist_ok=True)
    (git / file).write_text("---\n".join(written for written, _ in workloads))
    (tmp_path / "config.json").write_text(json.dumps(config))
    run = runner(tmp_path, [each for _, pods in workloads for each in pods], usage, around=around)
    result = run("edit", git, "--summary", tmp_path / "pr.md", "--config", tmp_path / "config.json", *flags)
    assert result.exit_code == 0
    return (tmp_path / "pr.md").read_text()


def first_screen(markdown):
    return markdown.partition("### Changes")[0]


def test_the_totals_are_those_of_the_written_values(tmp_path):
    workloads = [
        workload("web", container(cpu="4010m", memory="3136Mi"), replicas=6),
        workload("kept", container(cpu=1, memory="4Gi"), comment="# fitgauge: keep"),
        workload("in-band", container(cpu="30m", memory="1200Mi")),
    ]
    nodes = [node(f"n{at}", cpu=16, memory="64Gi") for at in (2, 3)]
    markdown = summary(tmp_path, workloads, {"app": (0, 1000 * MI)}, around=nodes)
    # web gives up 6 x 4 cores and 6 x 2Gi, and kept 990m. A node costs (16 x 0.05 + 64 x 0.01) x 730.
    assert Rendered(markdown).rows == [
        ["", "Now", "After", "Change"],
        ["Cores that these workloads request", "25.1", "70m", "-25"],
        ["Memory that they request", "22.4Gi", "10.4Gi", "-12Gi"],
        ["Cost of those requests, EUR a month", "1,078", "78", "-1,000"],
        ["Nodes needed in main (3 running)", "2", "1", "-1"],
        ["Cost of those nodes, EUR a month", "2,102", "1,051", "-1,051"],
        ["Container", "CPU", "Memory", "A month", "Why, and what to watch"],
        ["shop/web/app", "4010m → 10m", "3136Mi → 1088Mi", "-964", Rendered(markdown).rows[7][4]],
        ["shop/kept/app", "1 → 10m", "", "-36", Rendered(markdown).rows[8][4]],
    ]
    assert "**It frees 25 cores and 12Gi of memory, worth 1,000 EUR a month.**" in first_screen(markdown)


def test_what_is_unknown_is_not_zero(tmp_path):
    markdown = summary(tmp_path, [workload("web", container(cpu=2))], {"app": (0, GI)}, "-n", "shop", config={})
    assert [each[0] for each in Rendered(markdown).rows[1:4]] == [
        "Cores that these workloads request",
        "Memory that they request",
        "Container",
    ]
    assert "Nodes needed are unknown" in markdown and "Set `prices`" in markdown and "A month" not in markdown


def test_a_cut_under_a_larger_init_container_frees_nothing(tmp_path):
    written, _ = workload("web", box := container(cpu="10m", memory="4Gi"))
    pods = [pod(containers=[box], init=[container("migrate", memory="4Gi")])]
    rows = Rendered(summary(tmp_path, [(written, pods)], {"app": (0, GI)})).rows
    assert (rows[2][1:], rows[3][3]) == (["4Gi", "4Gi", "0"], "0")


def test_the_riskiest_come_first_and_the_first_screen_says_why(tmp_path):
    def box(name, **more):
        return container(name, **{"cpu": "250m", "memory": "4Gi"} | more)

    workloads = [
        workload("raised", box("app", memory="500Mi")),
        workload("shallow", box("app", memory="2Gi")),
        workload("deep", box("app", memory="6Gi")),
        workload("huge", box("app", memory="16Gi")),
        workload("capped", box("app")),
        workload("alone", box("app"), kind="StatefulSet"),
        workload("noted", box("app"), comment="# for the sale"),
        workload("idle", box("idle", cpu="900m")),
        workload("limited", box("app", memory_limit="8Gi")),
        workload("killed", box("app", memory="1Gi", memory_limit="1Gi"), statuses=[status(oom_at=NOW - 60)]),
    ]
    config = {"advice": {"lowerLimits": True, "rules": [{"match": {"workload": "capped"}, "maxMemory": "512Mi"}]}}
    markdown = summary(tmp_path, workloads, {"app": (0.2, 1000 * MI), "idle": (0.001, 1000 * MI)}, config=config)
    names = [each[0].split("/")[1] for each in Rendered(markdown).rows if each[0].startswith("shop/")]
    assert names == ["killed", "capped", "limited", "idle", "huge", "noted", "alone", "deep", "shallow", "raised"]
    assert "**Urgent:** `shop/killed/app`. It was OOM-killed at 1Gi" in first_screen(markdown)
    assert re.search(
        r"\*\*Riskiest:\*\* `shop/capped/app`.*your cap puts its memory under its peak", first_screen(markdown)
    )
    assert "# for the sale" in Rendered(markdown).code


def test_a_lower_limit_is_called_one(tmp_path):
    workloads = [workload("web", container(cpu="250m", memory="1100Mi", memory_limit="8Gi"))]
    markdown = summary(tmp_path, workloads, {"app": (0.2, 1000 * MI)}, config={"advice": {"lowerLimits": True}})
    assert "Its memory limit is cut by 75%; its limit falls to 2.0 times its peak" in first_screen(markdown)


def test_no_node_is_saved_that_does_not_run(tmp_path):
    """The one node is fuller than packing would make it."""
    workloads = [workload("web", container(cpu="7900m", memory="1100Mi"), replicas=2)]
    rows = Rendered(summary(tmp_path, workloads, {"app": (0.2, 1000 * MI)})).rows
    assert [each[1:] for each in rows[4:6]] == [["1", "1", "0"], ["1,051", "1,051", "0"]]


@pytest.mark.parametrize("old", ["cpu: 2", "resources:"])
def test_a_comment_near_a_value_is_pointed_to_and_not_shown(tmp_path, old):
    written, pods = workload("web", container(cpu=2, memory="1100Mi"))
    new = "# secret\n            cpu: 2" if old == "cpu: 2" else "resources:  # secret"
    markdown = summary(tmp_path, [(written.replace(old, new), pods)], {"app": (0.2, 1000 * MI)})
    line = 1 + written.replace(old, new).partition("cpu: 2")[0].count("\n")
    assert f"all.yaml:{line}`?" in first_screen(markdown) and "secret" not in markdown


def test_a_week_with_nothing_to_change_is_one_line_and_no_file(tmp_path):
    workloads = [workload("web", container(cpu="250m", memory="1139Mi"))]
    markdown = summary(tmp_path, workloads, {"app": (0.2, GI)}, "--write", "--cluster-name=prod")
    assert markdown == "There is nothing to change for prod.\n"
    assert {each.name: each.read_text() for each in (tmp_path / "git").iterdir()} == {"all.yaml": workloads[0][0]}


def test_a_week_without_history_does_not_pass_for_a_quiet_one(tmp_path):
    assert "too little history for 1 of 1 container" in summary(tmp_path, [workload("web", container(cpu=2))], {})
    (tmp_path / "again").mkdir()
    run = runner(tmp_path / "again", workload("web", container(cpu=2))[1], {})
    assert run("edit", tmp_path / "git", "--strict").exit_code == 3


@pytest.mark.parametrize(
    ("comment", "rule", "asks"),
    [("", {}, True), ("# fitgauge: keep", {}, False), ("", {"standby": False}, False), ("", {"minCpu": 1}, False)],
)
def test_a_standby_is_put_to_the_reviewer_until_they_answer(tmp_path, comment, rule, asks):
    workloads = [workload("spare", container(cpu=2, memory="8Gi"), comment=comment)]
    markdown = summary(tmp_path, workloads, {"app": (0.004, 60 * MI)}, config={"advice": {"rules": [rule]}})
    assert ("Is this a standby? `shop/spare` stayed under 30m on a request of 2 cores" in markdown) == asks
    assert ("### Changes" in markdown) == bool(rule)


def test_the_first_screen_names_what_waits_for_lower_limits(tmp_path):
    workloads = [
        workload("web", container(cpu=2, memory="4Gi")),
        workload("db", container("app", 2, "6Gi", 2, "6Gi"), replicas=2),
        workload("kept", container("app", 2, "6Gi", 2, "6Gi"), comment="# fitgauge: keep"),
    ]
    markdown = summary(tmp_path, workloads, {"app": (0.2, 1000 * MI)})
    # 2 x (6Gi - 2Gi), at 7.30 each.
    said = "`advice.lowerLimits` would free 8Gi more, worth 58 EUR a month, in 2 pods whose requests equal their "
    said += "limits: `shop/db`."
    assert said in first_screen(markdown)
    assert "`shop/db`, app: its pod is Guaranteed" in markdown.partition("Left out")[2]


def test_a_raise_that_has_no_room_is_a_decision(tmp_path):
    quota = manifest("v1", "ResourceQuota", "q", status={"hard": {"memory": "1Gi"}, "used": {"memory": "500Mi"}})
    markdown = summary(tmp_path, [workload("web", container(cpu=2, memory="500Mi"))], {"app": (0, GI)}, around=[quota])
    assert re.search("Needs more, and is not raised: `shop/web`.*ResourceQuota", first_screen(markdown))


@pytest.mark.parametrize(("plain", "warned", "all_rows"), [(290, 10, True), (1200, 10, False), (0, 900, False)])
def test_a_long_summary_drops_detail_and_never_risk(tmp_path, plain, warned, all_rows):
    box = container(cpu="500m", memory="4Gi")
    workloads = [workload(f"some-service-{at}", box) for at in range(plain)]
    workloads += [workload(f"noted-service-{at}", box, comment="# é" * 50) for at in range(warned)]
    markdown = summary(tmp_path, workloads, {"app": (0.2, GI)})
    rendered = Rendered(markdown)
    assert len(markdown.encode()) <= 65_536 and len(first_screen(markdown)) < 1500
    assert {f"shop/noted-service-{at}/app" for at in range(warned)} <= set(rendered.code)
    rows = sum(each[0].startswith("shop/") for each in rendered.rows)
    assert (rows == plain + warned) == all_rows
    assert all_rows or not plain or f"{plain + warned - rows:,} more changes, none with a warning" in markdown
    assert markdown.count("<details>") == markdown.count("</details>")


def test_names_and_comments_stay_text(tmp_path):
    workloads = [
        workload("web", container(cpu=2, memory="4Gi"), comment=f"# {HOSTILE}", node="n2"),
        (workload("stale", container(cpu=3))[0], workload("stale", container(cpu=2))[1]),
    ]
    file, around = HOSTILE.replace("/", "") + ".yaml", [node("n2", pool=HOSTILE)]
    (tmp_path / "git").mkdir()
    (tmp_path / "git" / f"broken {file}").write_text("apiVersion: apps/v1\nkind: [")
    config = {"prices": PRICES["prices"] | {"currency": HOSTILE}}
    flags = f"--cluster-name={HOSTILE}\n# a"
    rendered = Rendered(
        summary(tmp_path, workloads, {"app": (0.2, GI)}, flags, config=config, around=around, file=file)
    )
    rendered.assert_is_inert()
    assert f"# {HOSTILE}".replace("\\|", "\\ |") in rendered.code
    assert {len(each) for each in rendered.rows} == {4, 5}


def test_any_text_stays_text():
    pieces = [*HOSTILE.split(), *"`\\|*_~<>[]()!#&@:.,-+=\n\t ", "``", "```", " ", " ", "a", "1.", "&#64;", "<!--", "é"]
    chance = random.Random(1)
    for _ in range(3000):
        first, second = ("".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(2))
        both = f"{code(first)} {text(second)}"
        rendered = Rendered(f"## a {both}\n\n- a {text(first)} {both}\n\n| a | b |\n|-|-|\n{row([both, 'end'])}\n")
        rendered.assert_is_inert()
        assert rendered.rows[1][1] == "end", (first, second)


def test_an_exporter_gives_the_same_totals(tmp_path):
    with Exporter(tmp_path, *DEMO) as daemon:
        cli("edit", EXAMPLE / "apps", "--exporter", f"http://{daemon.address}", "--summary", tmp_path / "far.md")
    cli("edit", EXAMPLE / "apps", *DEMO, "--summary", tmp_path / "near.md")
    far, near = (Rendered((tmp_path / name).read_text()).rows[:6] for name in ("far.md", "near.md"))
    assert far == near and far[5][0] == "Cost of those nodes, USD a month"


def test_a_containers_view_has_the_exact_advice_and_what_is_written(tmp_path):
    run = runner(tmp_path, workload("web", container(cpu="250m", memory="4Gi"))[1], {"app": (0.2, 1000 * MI)})
    said = " ".join(run("explain", "shop/web").stdout.split())
    assert "The exact advice is 1072Mi, rounded up" in said
    assert re.search("advice is 22[34]m, too near 250m to be worth a rollout", said)  # 200m x 1.115

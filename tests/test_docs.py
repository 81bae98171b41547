import re
from pathlib import Path

import pytest

from tests.builders import DEMO, cli, container, node, pod, saved

DOCS = Path(__file__).parents[1] / "docs"
README = DOCS.parent / "README.md"


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    [example] = re.findall(r"```python\n(.*?)```", (DOCS / "development.md").read_text(), re.DOTALL)
    saved(tmp_path / "cluster.json", node(), pod(containers=[container(cpu=1)]))
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    assert capsys.readouterr().out.endswith("web app None\n")
    assert b"fitgauge_workload_cpu_request_cores{" in names["text"]
    assert len(names["report"].table("workloads").rows) == 1


def test_the_example_of_an_operator_is_a_valid_config(tmp_path):
    [example] = re.findall(r"(?s)```yaml\n(operators:.*?)```", (DOCS / "gitops.md").read_text())
    (config := tmp_path / "config.yaml").write_text(example)
    assert cli("report", *DEMO, "--config", config).exit_code == 0


def anchors(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


@pytest.mark.parametrize(
    "page", [README, DOCS.parent / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name
)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert {*re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", README.read_text())} == {
        each.name for each in DOCS.glob("*.md")
    }


def test_the_manual_stays_short_enough_to_finish():
    assert sum(len(page.read_text().split()) for page in (README, *DOCS.glob("*.md"))) < 15_000

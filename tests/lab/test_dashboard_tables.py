"""Real answers from Prometheus, through each table's transformations in Grafana's own @grafana/data."""

import json
import shutil
import time
from pathlib import Path

import pytest

from fitgauge.analysis.sizing.cautions import CAUTIONS
from tests.lab.dashboards import BOARDS, filled, scraped_demo
from tests.lab.processes import run
from tests.lab.programs import may_fetch, program

pytestmark = [pytest.mark.lab, pytest.mark.long]
TABLES = {
    (name, panel["title"]): panel for name in BOARDS for panel in BOARDS[name]["panels"] if panel["type"] == "table"
}
# With and without a cluster label, and with so little chosen that some of a table's queries give nothing.
CHOICES = [
    {"cluster": ""},
    {"cluster": "east|namesakes"},
    {"cluster": "", "node_pool": "batch"},
    {"cluster": "", "namespace": "shop", "workload": "catalog"},
]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with scraped_demo(tmp_path_factory.mktemp("tables")) as server:
        yield server


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    if not may_fetch():
        pytest.skip("FITGAUGE_LAB_FETCH=1 fetches @grafana/data from npm")
    folder = shutil.copytree(Path(__file__).with_name("grafana"), tmp_path_factory.mktemp("npm") / "grafana")
    run(program("npm"), "ci", "--prefix", folder, "--no-audit", "--no-fund", timeout=800)
    return folder / "tables.js"


@pytest.fixture(params=["grafana-10", "grafana-12"])
def draw(request, script):
    """From pairs of a panel and its queries' answers, to each one's columns by header."""

    def drawn(pairs):
        tables = [{"panel": panel, "frames": frames(panel, answers)} for panel, answers in pairs]
        results = json.loads(run(program("node"), script, request.param, stdin=json.dumps(tables)))
        assert all(len(each) == 1 for each in results), "a table with several frames shows only one of them"
        return [{column["header"]: column for column in columns} for [columns] in results]

    return drawn


def ask(prometheus, panel, choice):
    now = time.time() - 1
    return [prometheus.query(filled(target["expr"], **choice), time=now) for target in panel["targets"]]


def frames(panel, answers):
    """As the Prometheus data source shapes the format "table", which is not part of the package."""
    made = []
    for target, samples in zip(panel["targets"], answers, strict=True):
        labels = sorted({label for each in samples for label in each.labels})
        value = f"Value #{target['refId']}" if len(answers) > 1 else "Value"
        fields = [
            ("Time", "time", [1_700_000_000_000] * len(samples)),
            *((label, "string", [each.labels.get(label, "") for each in samples]) for label in labels),
            (value, "number", [each.value for each in samples]),
        ]
        fields = [{"name": name, "type": kind, "values": values, "config": {}} for name, kind, values in fields]
        made.append({"refId": target["refId"], "fields": fields, "length": len(samples)})
    return made


def headers(panel):
    """Each query's header, in order: those that are given a unit."""
    overrides = panel["fieldConfig"]["overrides"]
    return [each["matcher"]["options"] for each in overrides if each["properties"][0]["id"] == "unit"]


def test_each_value_lands_in_its_own_row_and_column(prometheus, draw):
    pairs = [(panel, ask(prometheus, panel, choice)) for panel in TABLES.values() for choice in CHOICES]
    pairs = [(panel, answers) for panel, answers in pairs if any(answers)]
    assert {id(panel) for panel, _ in pairs} == set(map(id, TABLES.values()))
    for (panel, answers), table in zip(pairs, draw(pairs), strict=True):
        numbers = dict(zip(headers(panel), answers, strict=False))
        cautions = [each for samples in answers[len(numbers) :] for each in samples]
        labels = sorted({label for samples in numbers.values() for each in samples for label in each.labels})
        assert table.keys() == {*labels, *numbers, *["Cautions"] * bool(cautions)}, panel["title"]
        assert panel["options"]["sortBy"][0]["displayName"] in table

        def key(sample, labels=labels):
            return tuple(sample.labels.get(label, "") for label in labels)

        rows = list(zip(*([value or "" for value in table[label]["values"]] for label in labels), strict=True))
        assert sorted(rows) == sorted({key(each) for samples in answers for each in samples}), panel["title"]
        for header, samples in numbers.items():
            expected = {key(each): each.value for each in samples}
            assert table[header]["values"] == [expected.get(row) for row in rows], (panel["title"], header)
        if cautions:
            assert table["Cautions"]["type"] == "string"
            for row, text in zip(rows, table["Cautions"]["texts"], strict=True):
                assert sorted(text.split(", ")) == (
                    sorted(c.labels["reason"] for c in cautions if key(c) == row) or [""]
                )


def test_confidence_and_cautions_read_as_words(prometheus, draw):
    """The demo's checkout was cut, and then OOM-killed."""
    panels = [TABLES["overview", "What to resize"], TABLES["workload", "Advice"], TABLES["workload", "Cautions"]]
    choice = {"cluster": "", "workload": "checkout"}
    overview, advice, cautions = draw([(panel, ask(prometheus, panel, choice)) for panel in panels])
    level = prometheus.value('min(fitgauge_workload_advice_confidence{cluster="",workload="checkout",container="api"})')
    row = advice["container"]["values"].index("api")
    assert advice["Confidence"]["texts"][row] == ("low", "medium", "high")[int(level)]
    assert {"OomKilled", "Rollback"} <= set(advice["Cautions"]["texts"][row].split(", "))
    assert "Rollback" in overview["Cautions"]["texts"][overview["workload"]["values"].index("checkout")]
    assert set(overview["Confidence"]["texts"]) - {""} <= {"low", "medium", "high"}
    assert f"Rollback: {CAUTIONS['Rollback']}" in cautions["reason"]["texts"]

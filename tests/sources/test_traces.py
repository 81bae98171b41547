"""Traces as spreadsheets save them."""

import pytest

from fitgauge.errors import InputError
from fitgauge.model.usage import ContainerUsage
from fitgauge.sources.files.traces import read_traces
from tests.builders import cli

HEADER = "series,seconds,cpu_cores,memory_bytes\n"
CLEAN = HEADER + "web,0,0.5,2000000\nweb,300,1.25,\n"
FORMS = {
    "decimal-commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted-commas": CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
    "grouped": CLEAN.replace("2000000", '"2,000,000"'),
    "grouped-with-points": CLEAN.replace(",", ";").replace(".", ",").replace("2000000", "2.000.000"),
    "sep": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Usage, week 3\n\n" + CLEAN.replace(HEADER, "Series,Seconds,CPU cores,Memory bytes\n"),
    "nan": CLEAN.replace("1.25,", "1.25,NaN"),
    "joined": CLEAN.replace("web,300", f",,,\n{HEADER}web,300"),
    "total": CLEAN + "Total,,1.75,2000000\n",
    "total-of-seconds-too": CLEAN + "Total,300,1.75,2000000\n",
    "total-in-lower-case": CLEAN + "total,300,1.75,2000000\n",
    "total-under-seconds": CLEAN + ",Summe,1.75,2000000\n",
    "subtotals": CLEAN + "web Total,300,1.75,2000000\nSubtotal,0,1,1\nSubtotal,9,1,1\nGrand Total,300,1.75,2000000\n",
}


def traces(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)
    return path


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_clean_result(tmp_path, text):
    expected = {0: {"web": ContainerUsage(0.5, 2e6)}, 300: {"web": ContainerUsage(1.25, None)}}
    assert read_traces(traces(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('web,0,"1,250",8\n', "line 2: cpu_cores is '1,250', which can be read in two ways"),
        ("web,0,0,5,8\n", "line 2: expected 4 fields, found 5.*comma"),
        ("web,0,500m,8\n", "line 2: cpu_cores is '500m'"),
        ("web,1800000000,1,8\n", "line 2: .*counted from the start"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_traces(traces(tmp_path, HEADER + rows))


def test_a_workload_may_be_named_total(tmp_path):
    assert read_traces(traces(tmp_path, CLEAN.replace("web", "total")))[300].keys() == {"total"}


def test_two_spellings_of_an_accent_are_one_series(tmp_path):
    samples = read_traces(traces(tmp_path, HEADER + "caf\xe9,0,1,8\ncafe\u0301,300,1,8\n"))
    assert samples[0].keys() == samples[300].keys()


def test_the_backtest_warns_beside_its_output_and_keeps_names_as_text(tmp_path):
    rows = "".join(f"{name},{hour * 3600},1,1e9\n" for name in ("=web", "=WEB") for hour in range(73))
    result = cli("backtest", traces(tmp_path, HEADER + rows + "Total,,146,146e9\n"))
    assert [line.split(",")[0] for line in result.stdout.splitlines()] == ["series", "'=WEB", "'=web"]
    assert "first=Total" in result.stderr
    assert "nearly the same name" in result.stderr

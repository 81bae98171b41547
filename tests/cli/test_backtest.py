import csv
import io
import math
import sys

import pytest

from benchmarks import dead_band
from benchmarks.advice import measure
from tests.builders import cli
from tests.lab.processes import run
from tests.shared_data import shared_path

HEADER = "series,seconds,cpu_cores,memory_bytes\n"


def backtest(tmp_path, days, text=None):
    rows = (
        f"a,{t},{1 + math.sin(t / 9000) / 2},{1e9 * (1 + (t >= 4 * 86400))}\n"
        + f"late,{t},0.5,1e8\n" * (t >= 3.9 * 86400)
        for t in range(0, int(days * 86400), 3600)
    )
    (path := tmp_path / "traces.csv").write_text(text or HEADER + "".join(rows))
    return cli("backtest", path)


def test_a_days_advice_uses_earlier_samples_only(tmp_path):
    short, long = (list(csv.reader(io.StringIO(backtest(tmp_path, days).stdout))) for days in (4.5, 5.5))
    assert [row[:2] for row in short] == [["series", "day"], ["a", "3"], ["a", "4"], ["late", "4"]]
    assert all(row in long for row in short)
    memory = {row[1]: float(row[3]) for row in long if row[0] == "a"}
    assert memory["4"] == pytest.approx(1.35e9, rel=0.01)  # 1.05 + 0.30: the samples cover under a day
    assert float(short[2][4]) == pytest.approx(2e9, rel=0.001)
    assert memory["5"] > 2e9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("series,time\n", "line 1: the header lacks seconds"),
        (HEADER + "a,0,1,1\na,300,fast,1\n", "line 3: cpu_cores is 'fast'"),
        (HEADER + "a,0,0,5,100\n", "line 2: expected 4 fields, found 5"),
        ("\n", "the file is empty"),
        (HEADER, "there are no samples"),
    ],
)
def test_bad_traces(tmp_path, text, cause):
    result = backtest(tmp_path, 0, text)
    assert result.exit_code == 1
    assert cause in result.stderr


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_traces_as_a_spreadsheet_saves_them(tmp_path, delimiter):
    text = HEADER + "".join(f"a,{t},0.5,1e9\n" for t in range(0, 4 * 86400, 3600))
    expected = backtest(tmp_path, 0, text).stdout
    assert expected.splitlines()[1].startswith("a,3,0.5")
    assert backtest(tmp_path, 0, text.replace(",", delimiter)).stdout == expected


@pytest.mark.long
@pytest.mark.parametrize("name", ["google-2011", "bitbrains-2013"])
def test_balanced_is_as_safe_as_krr_and_vpa_on_real_traces(tmp_path, name):
    traces = shared_path(f"data/{name}.csv.gz")
    assert cli("backtest", traces, "--advice", tmp_path / "advice.csv").exit_code == 0
    scored = run(sys.executable, shared_path("tools/score-advice"), traces, tmp_path / "advice.csv", check=False)
    assert scored.returncode == 0, scored.stdout + scored.stderr


def test_the_benchmark_holds_advice_against_the_days_that_follow(tmp_path):
    rows = (f"a,{t},1,1e9\n" if t < 3.5 * 86400 else f"a,{t},3,1.5e9\n" for t in range(0, 4 * 86400, 3600))
    (path := tmp_path / "traces.csv").write_text(HEADER + "".join(rows))
    figures = measure(path)
    assert figures["cpu_cores", "KRR"] == (1, 0, 0.5, 0.5)
    assert figures["memory_bytes", "KRR"] == pytest.approx((1.15e9, 0.15 / 1.15 / 2, 1, 0))
    assert figures["memory_limit_bytes", "fitgauge"] == pytest.approx((2e9, 0.375, 0, 0), rel=0.002)


def test_the_replay_counts_edits_after_the_first_week(tmp_path):
    """Memory is steady, so only its margin moves, which shrinks with the days of history."""
    rows = (f"a,{t},1,1e9\n" for t in range(0, 12 * 86400, 300))
    (path := tmp_path / "traces.csv").write_text(HEADER + "".join(rows))
    weeks = dead_band.measure(path)
    assert [each.is_edited for each in weeks["None"]] == [True] * 4  # from days 1 to 4
    assert [each.is_edited for each in weeks["fitgauge's"]][1:] == [False] * 3
    assert {each.overrun for own in weeks.values() for each in own} == {(0, 0)}

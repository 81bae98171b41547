"""Our advice beside KRR's and VPA's default rules: `python -m benchmarks.advice TRACES`. See docs/backtest.md."""

import csv
import math
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fitgauge.cli.backtest import command as backtest
from fitgauge.model.arrays import Floats, floats
from fitgauge.sources.files.traces import read_traces

DAY = 86400
LEAST = {"cpu_cores": 0.01, "memory_bytes": 16 * 2**20, "memory_limit_bytes": 32 * 2**20}


class Figures(NamedTuple):
    size: float
    slack: float
    overrun: float
    starved: float


def judge(column: str, advised: float, week: Floats) -> Figures:
    size = max(advised, LEAST[column])
    load = week / size
    overrun = np.mean(load > 1) if column == "cpu_cores" else load.max() > 1
    return Figures(size, float(1 - load.clip(max=1).mean()), float(overrun), float(np.mean(load > 2)))


def peers(column: str, age: Floats, used: Floats) -> dict[str, float]:
    fortnight = used[age <= max(age.min(), 14 * DAY)]
    if column == "cpu_cores":
        return {"KRR": float(np.quantile(fortnight, 0.95)), "VPA": _vpa(used, age / DAY, 0.01)}
    krr = {"KRR": 1.15 * float(fortnight.max())}
    if column == "memory_limit_bytes":
        return krr
    days, firsts = np.unique((age[::-1] - 1) // DAY, return_index=True)
    return krr | {"VPA": _vpa(np.maximum.reduceat(used[::-1], firsts), days, 1e7)}


def _vpa(values: Floats, days_old: Floats, first_bucket: float) -> float:
    """The end of the bucket that holds p90, plus 15%. Each bucket is 5% wider than the last."""
    p90 = np.quantile(values, 0.9, weights=np.exp2(-days_old), method="inverted_cdf")
    scale = 20 * first_bucket
    return 1.15 * scale * (1.05 ** (math.floor(math.log(1 + p90 / scale, 1.05)) + 1) - 1)


def measure(traces: Path) -> dict[tuple[str, str], Figures]:
    """The means over all holds, by column and rule."""
    samples = defaultdict(list)
    for time, by_name in read_traces(traces).items():
        for name, usage in by_name.items():
            samples[name].append(floats([time, usage.cpu_cores, usage.memory_bytes]))
    series = {name: np.array(own).T for name, own in samples.items()}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "advice.csv")
        backtest.main([str(traces), "--advice", str(output)], standalone_mode=False)
        advice = list(csv.DictReader(output.read_text().splitlines()))
    holds = defaultdict(list)
    for row in advice:
        times, cpu, memory = series[row["series"]]
        age = int(row["day"]) * DAY - times
        for column, used in zip(LEAST, (cpu, memory, memory), strict=True):
            before, week = (age > 0) & ~np.isnan(used), (age <= 0) & (age > -7 * DAY) & ~np.isnan(used)
            if before.any() and week.any():
                for rule, size in ({"fitgauge": float(row[column])} | peers(column, age[before], used[before])).items():
                    holds[column, rule].append(judge(column, size, used[week]))
    return {key: Figures(*np.mean(own, axis=0)) for key, own in holds.items()}


def main(traces: Path) -> None:
    figures = measure(traces)
    print("| Value | Rule | Total | Slack | Overrun | Starved |\n|---|---|---|---|---|---|")
    for (column, rule), own in figures.items():
        peer, starved = ("VPA", f"{own.starved:.2%}") if column == "cpu_cores" else ("KRR", "")
        total = own.size / figures[column, peer].size
        print(f"| `{column}` | {rule} | {total:.2f} | {own.slack:.1%} | {own.overrun:.2%} | {starved} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

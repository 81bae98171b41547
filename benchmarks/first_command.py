"""What the first command costs: `python -m benchmarks.first_command [--beside PATH]... [--data FOLDER]`.

`fitgauge report` reads 1,000 workloads from a file, and their 14 days from a real Prometheus.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.fortnight import NOW, START, Fortnight
from benchmarks.measure import checkout_at, cpu_seconds, peak_mib
from benchmarks.remote_write import write
from fitgauge.history.layout import HOUR
from tests import builders
from tests.lab.control_plane import fetch
from tests.lab.monitoring import Prometheus
from tests.lab.processes import local_environment
from tests.scrape import Scrape

_HERE = Path(__file__).parent.parent
# The blocks that the default retention of 15 days comes to, without the smaller ones on the way.
_BLOCKS = "--storage.tsdb.min-block-duration=18h", "--storage.tsdb.max-block-duration=18h"
_WRITTEN_AT_ONCE = 6 * HOUR


def fill(url: str, saved: Path, workloads: int) -> None:
    fortnight = Fortnight(workloads)
    for start in range(START - HOUR, NOW, _WRITTEN_AT_ONCE):
        write(url, fortnight.samples(start, min(start + _WRITTEN_AT_ONCE, NOW)))
    builders.saved(saved, *fortnight.objects())


def wait_until_idle(server: Prometheus) -> None:
    """So that no compaction is counted."""
    before = -1.0
    while cpu_seconds(server.pid) - before > 0.02:
        before = cpu_seconds(server.pid)
        time.sleep(2)


def served(server: Prometheus) -> tuple[float, float, float]:
    """So far: its CPU seconds, the bytes that it sent, and its answers."""
    own = Scrape(fetch(f"{server.url}/metrics").data.decode())
    sizes = [own.by("handler", f"prometheus_http_response_size_bytes_{each}") for each in ("sum", "count")]
    sent, answers = (sum(value for path, value in each.items() if path.startswith("/api/")) for each in sizes)
    return cpu_seconds(server.pid), sent, answers


def report(checkout: Path, server: Prometheus, saved: Path) -> tuple[dict[str, float], list[object]]:
    """The costs, and the rows with the advice."""
    wait_until_idle(server)
    flags = f"--from={saved}", f"--now={builders.stamp(NOW)}", f"--prometheus.url={server.url}", "--log.level=error"
    command = [sys.executable, "-m", "fitgauge", "report", "--format=json", *flags]
    before = served(server)
    with tempfile.TemporaryFile() as output, tempfile.TemporaryDirectory() as cache:
        environment = local_environment({"PYTHONPATH": checkout / "exporter", "XDG_CACHE_HOME": cache})
        child = subprocess.Popen(command, stdout=output, env=environment)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with contextlib.suppress(TypeError):  # it is ending, and has no memory
                mib = peak_mib(child.pid)  # ru_maxrss would count this process's memory too
            time.sleep(0.02)
        _, status, usage = ended
        assert status == 0, f"the report of {checkout} failed"
        output.seek(0)
        rows = json.load(output)["workloads"]
    seconds, sent, answers = (new - old for new, old in zip(served(server), before, strict=True))
    return {
        "fitgauge's CPU (s)": usage.ru_utime + usage.ru_stime,
        "fitgauge's peak memory (MiB)": mib,
        "Prometheus's CPU (s)": seconds,
        "Bytes fetched (MiB)": sent / 2**20,
        "Queries": answers,
    }, rows


def compare(server: Prometheus, saved: Path, others: list[Path]) -> bool:
    """Whether all give the same advice."""
    costs, rows = report(_HERE, server, saved)
    print(
        f"this code: {len(rows):,} rows",
        *(f"  {name}: {cost:,.1f}" for name, cost in costs.items()),
        sep="\n",
        flush=True,
    )
    same = True
    for checkout in others:
        their_costs, their_rows = report(checkout, server, saved)
        print(f"{checkout}: " + ("the same advice" if rows == their_rows else "OTHER ADVICE"))
        for name, cost in their_costs.items():
            print(f"  {name}: {cost:,.1f}; this code takes {costs[name] / cost:.2f} of that", flush=True)
        same &= rows == their_rows
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=1000)
    parser.add_argument("--beside", type=checkout_at, action="append", default=[], help="another checkout; repeatable")
    parser.add_argument("--data", type=Path, help="keeps Prometheus's data here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.data or Path(scratch)) / f"{options.workloads}-workloads"
        folder.mkdir(parents=True, exist_ok=True)
        saved, flags = folder / "objects.json", (*_BLOCKS, "--web.enable-remote-write-receiver")
        with Prometheus(Path(scratch), data_folder=folder / "data", flags=flags) as server:
            if not saved.exists():
                fill(server.url, saved, options.workloads)
            if not compare(server, saved, options.beside):
                sys.exit("the advice differs")


if __name__ == "__main__":
    main()

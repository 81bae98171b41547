"""What the first command costs: `python -m benchmarks.first_command [--beside PATH]... [--data FOLDER]`.

`fitgauge report` reads 1,000 workloads from a file, and their 14 days from a real Prometheus. Each checkout does so
with gzip, as from outside the cluster, and plain, as from a Service's own address. Bytes are those on the wire.
"""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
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
_ROUTES = {"gzip": (), "plain": ("--prometheus.header=Accept-Encoding: identity",)}
_LISTED = 5

Row = dict[str, object]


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


def report(checkout: Path, server: Prometheus, saved: Path, *more: str) -> tuple[dict[str, float], list[Row]]:
    """The costs, and the rows with the advice."""
    wait_until_idle(server)
    flags = f"--from={saved}", f"--now={builders.stamp(NOW)}", f"--prometheus.url={server.url}", "--log.level=error"
    command = [sys.executable, "-m", "fitgauge", "report", "--format=json", *flags, *more]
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


def differences(rows: list[Row], others: list[Row]) -> Iterator[str]:
    """Beyond the last digit that is printed, which the order of a sum and the rounding of CPU can move."""
    own, theirs = ({f"{r['namespace']}/{r['workload']}/{r['container']}": r for r in each} for each in (rows, others))
    yield from (f"{name}: only in one" for name in sorted(own.keys() ^ theirs.keys()))
    for name in sorted(own.keys() & theirs.keys()):
        row, other = own[name], theirs[name]
        if columns := [each for each in row if each in other and not _is_same(row[each], other[each])]:
            yield f"{name}: " + ", ".join(f"{each} {other[each]!r} (here {row[each]!r})" for each in columns[:_LISTED])


def _is_same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1.5e-6)
    return one == other


def compare(server: Prometheus, saved: Path, others: list[Path], routes: list[str]) -> None:
    for route in routes:
        costs, rows = report(_HERE, server, saved, *_ROUTES[route])
        print(f"this code, {route}: {len(rows):,} rows")
        print(*(f"  {name}: {cost:,.1f}" for name, cost in costs.items()), sep="\n", flush=True)
        for checkout in others:
            their_costs, their_rows = report(checkout, server, saved, *_ROUTES[route])
            print(f"{checkout}, {route}:")
            for name, cost in their_costs.items():
                print(f"  {name}: {cost:,.1f}; this code takes {costs[name] / cost:.2f} of that")
            found = list(differences(rows, their_rows))
            print(f"  Rows that differ: {len(found):,}", *found[:_LISTED], sep="\n    ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=1000)
    parser.add_argument("--beside", type=checkout_at, action="append", default=[], help="another checkout; repeatable")
    parser.add_argument("--data", type=Path, help="keeps Prometheus's data here, for the next run")
    parser.add_argument("--route", choices=_ROUTES, action="append", help="only this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.data or Path(scratch)) / f"{options.workloads}-workloads"
        folder.mkdir(parents=True, exist_ok=True)
        saved, flags = folder / "objects.json", (*_BLOCKS, "--web.enable-remote-write-receiver")
        with Prometheus(Path(scratch), data_folder=folder / "data", flags=flags) as server:
            if not saved.exists():
                fill(server.url, saved, options.workloads)
            compare(server, saved, options.beside, options.route or list(_ROUTES))


if __name__ == "__main__":
    main()

"""What commands cost: `python -m benchmarks.commands [--beside PATH]... [--data FOLDER]`.

Each reads 1,000 workloads from a file, and their 14 days from a real Prometheus: with gzip, as from outside the
cluster, and plain, as from a Service's own address. Bytes are those on the wire.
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
from typing import NamedTuple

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
_REPORT = "report", "--format=json"
_LISTED = 5


class Run(NamedTuple):
    costs: dict[str, float]
    output: str

    def rows(self) -> dict[str, dict[str, object]]:
        return {f"{r['namespace']}/{r['workload']}/{r['container']}": r for r in json.loads(self.output)["workloads"]}


def fill(url: str, fortnight: Fortnight) -> None:
    for start in range(START - HOUR, NOW, _WRITTEN_AT_ONCE):
        write(url, fortnight.samples(start, min(start + _WRITTEN_AT_ONCE, NOW)))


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


class Commands:
    def __init__(self, server: Prometheus, fortnight: Fortnight, folder: Path, route: str) -> None:
        self._server, self._fortnight, self._folder, self._route = server, fortnight, folder, route

    def new_cache(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def run(self, *arguments: str, checkout: Path = _HERE, cache: Path | None = None, now: int = NOW) -> Run:
        saved = builders.saved(self._folder / "objects.json", *self._fortnight.objects(now))
        flags = f"--from={saved}", f"--now={builders.stamp(now)}", f"--prometheus.url={self._server.url}"
        command = [sys.executable, "-m", "fitgauge", *arguments, *flags, *_ROUTES[self._route], "--log.level=error"]
        variables = {"PYTHONPATH": checkout / "exporter", "XDG_CACHE_HOME": cache or self.new_cache()}
        wait_until_idle(self._server)
        before, started = served(self._server), time.perf_counter()
        with tempfile.TemporaryFile("w+") as output:
            child = subprocess.Popen(command, stdout=output, env=local_environment(variables))
            while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
                with contextlib.suppress(TypeError):  # it is ending, and has no memory
                    mib = peak_mib(child.pid)  # ru_maxrss would count this process's memory too
                time.sleep(0.02)
            waited, (_, status, usage) = time.perf_counter() - started, ended
            assert status == 0, f"{arguments[0]} of {checkout} failed"
            output.seek(0)
            text = output.read()
        seconds, sent, answers = (new - old for new, old in zip(served(self._server), before, strict=True))
        costs = {
            "Time (s)": waited,
            "fitgauge's CPU (s)": usage.ru_utime + usage.ru_stime,
            "fitgauge's peak memory (MiB)": mib,
            "Prometheus's CPU (s)": seconds,
            "Bytes fetched (MiB)": sent / 2**20,
            "Queries": answers,
        }
        return Run(costs, text)


def differences(run: Run, other: Run) -> Iterator[str]:
    """Beyond the last digit that is printed, which the order of a sum and the rounding of CPU can move."""
    own, theirs = run.rows(), other.rows()
    yield from (f"{name}: only in one" for name in sorted(own.keys() ^ theirs.keys()))
    for name in sorted(own.keys() & theirs.keys()):
        row, their = own[name], theirs[name]
        if columns := [each for each in row if each in their and not _is_same(row[each], their[each])]:
            yield f"{name}: " + ", ".join(f"{each} {their[each]!r} (here {row[each]!r})" for each in columns[:_LISTED])


def _is_same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1.5e-6)
    return one == other


def show(title: str, run: Run, whole: Run) -> None:
    print(title)
    for name, cost in run.costs.items():
        print(f"  {name}: {cost:,.2f}, which is {cost / whole.costs[name]:.3f} of {whole.costs[name]:,.2f}", flush=True)


def show_differences(run: Run, other: Run) -> None:
    found = list(differences(run, other))
    print(f"  Rows that differ: {len(found):,} of {len(run.rows()):,}", *found[:_LISTED], sep="\n    ", flush=True)


def compare(commands: Commands, others: list[Path]) -> None:
    first = commands.run(*_REPORT)
    for checkout in others:
        theirs = commands.run(*_REPORT, checkout=checkout)
        show(f"The first report, beside that of {checkout}", first, theirs)
        show_differences(first, theirs)

    cache = commands.new_cache()
    commands.run(*_REPORT, cache=cache, now=NOW - HOUR)
    second = commands.run(*_REPORT, cache=cache)
    show("A second report, an hour after another, beside a first", second, first)
    show_differences(second, first)
    print(f"  The cache (MiB): {sum(each.stat().st_size for each in cache.rglob('*.db')) / 2**20:.1f}")

    workload = next(name for name in first.rows() if "/service0/" in name).rpartition("/")[0]
    show(f"`explain {workload}` with no cache, beside a first report", commands.run("explain", workload), first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=1000)
    parser.add_argument("--beside", type=checkout_at, action="append", default=[], help="another checkout; repeatable")
    parser.add_argument("--data", type=Path, help="keeps Prometheus's data here, for the next run")
    parser.add_argument("--route", choices=_ROUTES, action="append", help="only this one")
    options = parser.parse_args()
    fortnight = Fortnight(options.workloads)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.data or Path(scratch)) / f"{options.workloads}-workloads"
        folder.mkdir(parents=True, exist_ok=True)
        filled, flags = folder / "filled", (*_BLOCKS, "--web.enable-remote-write-receiver")
        with Prometheus(Path(scratch), data_folder=folder / "data", flags=flags) as server:
            if not filled.exists():
                fill(server.url, fortnight)
                filled.touch()
            for route in options.route or _ROUTES:
                print(f"# {route}")
                compare(Commands(server, fortnight, Path(scratch), route), options.beside)


if __name__ == "__main__":
    main()

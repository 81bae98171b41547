"""fitgauge at the largest size, against a replay server: `python -m benchmarks.scale [PODS]`.

A daemon at 10,000 pods and one at PODS run side by side, with full history, so that their ticks interleave.
With `--beside PATH` it instead compares this code with the checkout at PATH, both at PODS.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import population
from benchmarks.measure import checkout_at, count_series, cpu_seconds, peak_mib, timed_get
from tests.lab.cluster import machine_lock
from tests.lab.exporter import FITGAUGE, Exporter
from tests.lab.processes import Process, free_port, run

SMALL, TICKS, RELISTS, INTERVAL = 10_000, 6, 8, 30
PROBE_TIMEOUT, SCRAPE_TIMEOUT = 1, 10
ROUNDS, TICKS_A_ROUND = 4, 12  # a round holds a whole number of saves, which cost more than the ticks between them
ROOT = Path(__file__).parents[1]


def start_replay(stack: ExitStack, folder: Path, pods: int, *flags: str) -> tuple[str, Path]:
    """The server's address, and a kubeconfig for it."""
    port = free_port()
    server, command = f"127.0.0.1:{port}", [sys.executable, "-m", "benchmarks.replay", port, pods, *flags]
    stack.enter_context(Process(command, folder / f"replay-{pods}.log", lambda: timed_get(server, "/lists")))
    config = {
        "current-context": "replay",
        "clusters": [{"name": "replay", "cluster": {"server": f"http://{server}"}}],
        "contexts": [{"name": "replay", "context": {"cluster": "replay"}}],
    }
    (kubeconfig := folder / f"kubeconfig-{pods}").write_text(json.dumps(config))
    return server, kubeconfig


class Pair:
    """A replay server, and a daemon that reads it."""

    def __init__(self, stack: ExitStack, folder: Path, pods: int, *replay_flags: str) -> None:
        self.pods, self.state = pods, folder / f"state-{pods}"
        self.server, kubeconfig = start_replay(stack, folder, pods, *replay_flags)
        population.write_history(self.state, pods)
        self.flags = [f"--kubeconfig={kubeconfig}", f"--state-dir={self.state}"]
        started = time.monotonic()
        daemon = Exporter(folder, *self.flags, interval=f"{INTERVAL}s", config=population.EVERY_FEATURE)
        self.daemon = stack.enter_context(daemon)
        self.start_seconds = time.monotonic() - started


def time_requests(pair: Pair, taken: dict[str, list[float]], until) -> None:
    """Five probes and a scrape, each time that the daemon is seen to be busy with something else."""
    while not until():
        before = cpu_seconds(pair.daemon.pid)
        time.sleep(0.05)
        if cpu_seconds(pair.daemon.pid) - before >= 0.015:
            for path in [*["/healthz"] * 5, "/metrics"]:
                elapsed, status, _ = timed_get(pair.daemon.address, path)
                assert status == 200
                taken[path].append(elapsed)


def show_latencies(title: str, taken: dict[str, list[float]]) -> None:
    for (path, seconds), timeout in zip(taken.items(), (PROBE_TIMEOUT, SCRAPE_TIMEOUT), strict=True):
        p99 = np.percentile(seconds, 99)
        print(
            f"{path} during {title}: p99 {p99 * 1000:.0f} ms, which is {p99 / timeout:.3f} of its timeout; "
            f"{len(seconds)} requests, the slowest {max(seconds) * 1000:.0f} ms"
        )


def tick_cpu(pairs: list[Pair]) -> None:
    readings = []
    for _ in range(TICKS + 1):
        readings.append([cpu_seconds(pair.daemon.pid) for pair in pairs])
        time.sleep(INTERVAL)
    ticks = np.diff(readings, axis=0).T
    for pair, seconds in zip(pairs, ticks, strict=True):
        series = count_series(timed_get(pair.daemon.address, "/metrics", "identity")[2])
        print(
            f"{pair.pods:,} pods: start {pair.start_seconds:.1f} s, {series:,} series, "
            f"peak {peak_mib(pair.daemon.pid):.0f} MiB,",
            end=" ",
        )
        print(f"CPU a tick: median {median(seconds):.2f} s, mean {seconds.mean():.2f} s")
    print(f"CPU a tick against linear: {median(ticks[1]) / median(ticks[0]) / (pairs[1].pods / SMALL):.2f}")


def ticks_and_relists(pair: Pair) -> None:
    in_ticks, in_relists = ({"/healthz": [], "/metrics": []} for _ in range(2))
    for _ in range(RELISTS):
        lists = timed_get(pair.server, "/expire")[2]
        time_requests(pair, in_relists, lambda lists=lists: timed_get(pair.server, "/lists")[2] != lists)
        deadline = time.monotonic() + INTERVAL + 2  # a watch that expires sooner would be met with back-off
        time_requests(pair, in_ticks, lambda deadline=deadline: time.monotonic() > deadline)
    show_latencies("ticks", in_ticks)
    show_latencies("relists", in_relists)
    print(f"peak after {RELISTS} relists: {peak_mib(pair.daemon.pid):.0f} MiB")


def stalled_scrapers(pair: Pair) -> None:
    host, port = pair.daemon.address.split(":")
    before = pair.daemon.memory_bytes()
    with ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(socket.create_connection((host, int(port)))).sendall(
                b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
            )
        time.sleep(5)
        grown, seconds = pair.daemon.memory_bytes() - before, timed_get(pair.daemon.address, "/metrics")[0]
    print(f"50 scrapers that never read: {grown / 2**20:+.0f} MiB, and another is served in {seconds * 1000:.0f} ms")


def pages(pair: Pair) -> None:
    for kind in ("html", "xlsx", "ods"):
        seconds, _, body = timed_get(pair.daemon.address, f"/report?format={kind}")
        print(
            f"{pair.pods:,} pods, /report as {kind}: {seconds:.1f} s, {len(body) / 2**20:.1f} MiB sent, "
            f"peak {peak_mib(pair.daemon.pid):.0f} MiB"
        )


def one_shot(title: str, *arguments: object) -> None:
    """Started by a small process: a child's peak begins at its parent's."""
    launcher = (
        "import os, sys; _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0);"
        "print(status, used.ru_maxrss)"
    )
    started = time.monotonic()
    command = [sys.executable, "-c", launcher, *FITGAUGE, *map(str, arguments), "--log.level=error"]
    status, kib = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-2:]
    assert status == b"0"
    print(f"{title}: {time.monotonic() - started:.0f} s, peak {int(kib) / 1024:.0f} MiB")


def commands(pair: Pair, folder: Path) -> None:
    (saved := folder / "saved").mkdir()
    paths = {
        "PodList": "/api/v1/pods",
        "NodeList": "/api/v1/nodes",
        "PodMetricsList": "/apis/metrics.k8s.io/v1beta1/pods",
    }
    size = 0
    for kind, path in paths.items():
        size += (saved / f"{kind}.json").write_bytes(timed_get(pair.server, path)[2])
    one_shot("report, with history", "report", *pair.flags, "--format=csv", f"--output={os.devnull}")
    one_shot(f"report --from {size / 2**20:.0f} MiB of JSON", "report", f"--from={saved}", f"--output={os.devnull}")


def start_checkout(
    stack: ExitStack, checkout: Path, folder: Path, kubeconfig: Path, pods: int, interval: float
) -> Exporter:
    """A daemon of that checkout's code, on history that the same code has written."""
    folder.mkdir()
    env = {"PYTHONPATH": f"{checkout / 'exporter'}{os.pathsep}{checkout}", "PYTHONSAFEPATH": "1"}
    script = (
        "import sys, pathlib, fitgauge; from benchmarks import population;"
        "population.write_history(pathlib.Path(sys.argv[1]), int(sys.argv[2])); print(fitgauge.__file__)"
    )
    imported = run(sys.executable, "-c", script, folder / "state", pods, env=env, timeout=900).splitlines()[-1]
    assert Path(imported).is_relative_to(checkout / "exporter"), f"{imported} is not the code of {checkout}"
    flags = f"--kubeconfig={kubeconfig}", f"--state-dir={folder / 'state'}"
    return stack.enter_context(Exporter(folder, *flags, interval=f"{interval}s", env=env))


def between_ticks(daemon: Exporter) -> tuple[float, float]:
    """CPU seconds and ticks so far, read while it is idle so that no tick counts in part."""
    while True:
        before = cpu_seconds(daemon.pid)
        time.sleep(0.15)
        if cpu_seconds(daemon.pid) == before:
            text = timed_get(daemon.address, "/metrics", "identity")[2]
            assert b"\nfitgauge_tick_failures_total 0" in text, daemon.log()
            return before, float(text.partition(b"\nfitgauge_tick_duration_seconds_count ")[2].split()[0])


def beside(other: Path, pods: int) -> None:
    interval, checkouts = max(2, pods // 5000), {"this": ROOT, "other": other}
    with machine_lock(), tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        _, kubeconfig = start_replay(stack, Path(name), pods)
        daemons = [
            start_checkout(stack, checkout, Path(name, title), kubeconfig, pods, interval)
            for title, checkout in checkouts.items()
        ]
        time.sleep(3 * interval)  # the first ticks fill caches and pack the nodes
        readings = [[between_ticks(daemon) for daemon in daemons]]
        for _ in range(ROUNDS):
            time.sleep(TICKS_A_ROUND * interval)
            readings.append([between_ticks(daemon) for daemon in daemons])
        peaks = [peak_mib(daemon.pid) for daemon in daemons]
        series = [count_series(timed_get(daemon.address, "/metrics", "identity")[2]) for daemon in daemons]
    seconds, ticks = np.diff(readings, axis=0).T  # each by daemon, then by round
    a_tick, by_round = seconds.sum(axis=1) / ticks.sum(axis=1), np.divide(*(seconds / ticks))
    for index, checkout in enumerate(checkouts.values()):
        print(
            f"{checkout}: {pods:,} pods, {series[index]:,} series, {ticks[index].sum():.0f} ticks, "
            f"CPU a tick {a_tick[index] * 1000:.0f} ms, peak {peaks[index]:.0f} MiB"
        )
    print(
        f"CPU a tick: {a_tick[0] / a_tick[1]:.2f} times the other's (rounds: {', '.join(f'{r:.2f}' for r in by_round)})"
    )
    print(f"peak memory: {peaks[0] / peaks[1]:.2f} times the other's ({peaks[0] - peaks[1]:+.0f} MiB)")


def main(pods: int) -> None:
    with machine_lock(), tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        small, large = (Pair(stack, Path(name), size) for size in (SMALL, pods))
        tick_cpu([small, large])
        pages(small)
        small.daemon.kill()
        ticks_and_relists(large)
        stalled_scrapers(large)
        pages(large)
        large.daemon.stop()
        commands(large, Path(name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pods", nargs="?", type=int, help=f"by default 150,000, or with --beside {SMALL:,}")
    parser.add_argument("--beside", type=checkout_at, metavar="PATH", help="another checkout of fitgauge")
    options = parser.parse_args()
    if options.beside:
        beside(options.beside.resolve(), options.pods or SMALL)
    else:
        main(options.pods or 150_000)

"""How the backfill's memory grows with pod churn: `python -m benchmarks.backfill [--days N] [--beside PATH]`.

A real Prometheus holds two namespaces. In each, 20 CronJobs start pods evenly through the day, and each pod lives for
three minutes. A daemon of its own fills its history from each.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmarks.measure import checkout_at, peak_mib
from tests import builders
from tests.lab.exporter import Exporter
from tests.lab.past import Past

_SIZES = (7_000, 70_000)  # containers a day
_CRON_JOBS = 20
_DAY = 86400
_NOW = int(time.time()) // 3600 * 3600 - 4 * 3600  # Prometheus would take later blocks for its own
_PEAK_BYTES = 900 * 2**20


def past_of(days: int) -> Past:
    past = Past()
    for size in _SIZES:
        for number in range(size * days):
            start = _NOW - 180 - number * _DAY // size
            job = f"cron{number % _CRON_JOBS}-{29_000_000 + number}"
            memory = _PEAK_BYTES if number >= size * days - _CRON_JOBS else 100 * 2**20  # in each one's oldest run
            times = range(start, start + 181, 60)
            past.life(f"{job}-bcdfg", times, 0.5, memory, namespace=f"churn-{size}", owner=("Job", job))
    return past


def fill(folder: Path, url: str, size: int, checkout: Path | None) -> tuple[float, float]:
    """The daemon's peak MiB, and the seconds to a full history."""
    pods = [
        builders.pod(f"cron{number}", namespace=f"churn-{size}", owner=("CronJob", f"cron{number}"), created=_NOW - 60)
        for number in range(_CRON_JOBS)
    ]
    saved = builders.saved(folder / "pods.json", *pods)
    flags = f"--from={saved}", f"--now={builders.stamp(_NOW)}", f"--prometheus.url={url}"
    environment = {"PYTHONPATH": os.fspath(checkout / "exporter")} if checkout else None
    started = time.monotonic()
    with Exporter(folder, *flags, env=environment) as daemon:
        metrics = daemon.until(lambda each: each.value("backfill_progress_ratio") == 1, timeout=3600)
        peaks = metrics.by("workload", "workload_memory_peak_bytes").values()
        assert len(peaks) == _CRON_JOBS
        assert min(peaks) >= _PEAK_BYTES, "the oldest pods were not read"
        return peak_mib(daemon.pid), time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=2, help="of churn; the rest of the 14 are empty")
    parser.add_argument("--beside", type=checkout_at, help="another checkout, to be measured too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, past_of(options.days).prometheus(Path(folder)) as server:
        for checkout in dict.fromkeys((None, options.beside)):
            results = [fill(Path(folder), server.url, size, checkout) for size in _SIZES]
            for size, (mib, seconds) in zip(_SIZES, results, strict=True):
                print(f"{checkout or 'this code'}, {size:,} containers a day: {mib:.0f} MiB, {seconds:.0f} s")
            print(f"{results[1][0] / results[0][0]:.2f} times the peak memory", flush=True)


if __name__ == "__main__":
    main()

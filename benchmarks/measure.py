"""Readings of a running process."""

import argparse
import http.client
import re
import time
from pathlib import Path

import psutil


def peak_mib(pid: int) -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def timed_get(address: str, path: str, encoding: str = "gzip") -> tuple[float, int, bytes]:
    """Seconds to the last byte, the status, and the body as it was sent."""
    connection = http.client.HTTPConnection(address, timeout=300)
    try:
        started = time.perf_counter()
        connection.request("GET", path, headers={"Accept-Encoding": encoding})
        response = connection.getresponse()
        body = response.read()
        return time.perf_counter() - started, response.status, body
    finally:
        connection.close()


def count_series(text: bytes) -> int:
    return text.count(b"\n") - text.count(b"\n#") - text.startswith(b"#")


def checkout_at(text: str) -> Path:
    """For `--beside`. With a wrong path, the installed code would be measured in the other's place."""
    if not Path(text, "exporter/fitgauge").is_dir():
        raise argparse.ArgumentTypeError(f"{text} is no checkout of fitgauge: it has no exporter/fitgauge")
    return Path(text)

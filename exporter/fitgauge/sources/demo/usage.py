"""What the demo's containers use: a function of time alone, so that past and present agree."""

import zlib

import numpy as np

from fitgauge.model.arrays import Floats
from fitgauge.sources.demo.scenario import HOUR, MI, PROXY, App, Box

_DAY = 24 * HOUR
LEAK_BEGAN_SECONDS_AGO = 4 * _DAY
_LEAK_LIFE_SECONDS = 9 * _DAY
_WEEKLY_RUN_BEGAN_SECONDS_AGO, _WEEKLY_RUN_SECONDS = 3 * _DAY, 8 * HOUR


def running_boxes(app: App) -> list[Box]:
    load = app.proxy_load
    proxy = PROXY._replace(uses_cpu=PROXY.uses_cpu * load, uses_memory=PROXY.uses_memory * load**0.4)
    return [] if app.trouble == "sandbox" else [app.main, proxy] if load else [app.main]


def usage_at(app: App, box: Box, replica: int, seconds: Floats) -> tuple[Floats, Floats]:
    """Cores and bytes. `seconds` count from the demo's start, and are negative in its past."""
    phases = np.random.default_rng(zlib.crc32(f"{app.name}/{box.name}/{replica}".encode())).uniform(0, 2 * np.pi, 4)
    noise = (
        sum(
            np.sin(seconds * 2 * np.pi / period + phase)
            for period, phase in zip((97, 431, 2111, 9973), phases, strict=True)
        )
        / 4
    )
    daily = np.sin((seconds / _DAY + 0.1) * 2 * np.pi)
    cpu = box.uses_cpu * (1 + 0.25 * daily + 0.25 * noise)
    if box.weekly_cpu:
        in_the_run = (seconds + _WEEKLY_RUN_BEGAN_SECONDS_AGO) % (7 * _DAY) < _WEEKLY_RUN_SECONDS
        cpu = np.where(in_the_run, box.weekly_cpu * (1 + 0.05 * noise), cpu)
    leaked = box.leak_a_day * (np.maximum(seconds + LEAK_BEGAN_SECONDS_AGO, 0) % _LEAK_LIFE_SECONDS) / _DAY
    memory = box.uses_memory * (1 + 0.03 * daily + 0.03 * noise) + leaked
    return np.minimum(cpu, box.cpu_limit or np.inf), memory * MI

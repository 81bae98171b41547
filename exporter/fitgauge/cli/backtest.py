"""`fitgauge backtest`."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace
from rich.console import Console
from rich.progress import track

from fitgauge import engine
from fitgauge.analysis.sizing.memory_limit import LEAST_MEMORY_LIMIT, OVER_THE_PEAK
from fitgauge.cli.config import load_settings
from fitgauge.cli.logs import configure_logs
from fitgauge.cli.parameters import PATH
from fitgauge.history.layout import DAY
from fitgauge.model.arrays import optional, row_of
from fitgauge.model.pod import Pod
from fitgauge.model.settings import Settings
from fitgauge.model.settings.profiles import PROFILES
from fitgauge.report.formats.delimited import spreadsheet_text
from fitgauge.sources.files.traces import Samples, read_traces, trace_pod, trace_snapshot
from fitgauge.store.output import replacing

_FIRST_DAY = 3
_Advised = tuple[float | None, int | None, int | None]  # CPU, memory and its limit


@click.command("backtest")
@click.argument("traces", type=PATH)
@click.option("--advice", "output", type=PATH, help="The CSV file to write; by default standard output.")
@click.option("--profile", type=click.Choice(list(PROFILES)), help="In place of the config's advice.profile.")
@click.option("--config", type=PATH, help="The YAML config file.")
def command(traces: Path, output: Path | None, profile: str | None, config: Path | None) -> None:
    """Replay usage traces through the daemon's engine, and write each day's advice."""
    configure_logs("info", "logfmt")
    settings = load_settings(config)
    # Every series and day is scored, so a series that starts late is advised on what little it has.
    settings = replace(
        settings, advice=replace(settings.advice, profile=profile or settings.advice.profile, min_history="0s")
    )
    samples = read_traces(traces, settings.advice.max_containers)
    with replacing(output) as file:
        text = io.StringIO()
        header = ("series", "day", "cpu_cores", "memory_bytes", "memory_limit_bytes")
        rows = [(spreadsheet_text(series), *rest) for series, *rest in sorted(_replay(samples, settings))]
        csv.writer(text, lineterminator="\n").writerows([header, *rows])
        file.write(text.getvalue().encode())


def _replay(by_time: dict[float, Samples], settings: Settings) -> Iterator[tuple[str, int, *_Advised]]:
    state = engine.State(settings)
    pods: dict[str, Pod] = {}
    advised: dict[str, _Advised] = {}
    day = _FIRST_DAY
    console = Console(stderr=True)
    for time in track(by_time, "Replaying", console=console, transient=True, disable=not console.is_terminal):
        while time >= day * DAY:
            advice = engine.step(state, trace_snapshot(day * DAY, pods.values(), {})).advice
            need, peak = advice.evidence.need, advice.evidence.peak
            columns = row_of(need, "cpu"), row_of(need, "memory"), row_of(peak, "memory")
            for key, cpu, memory, highest in zip(advice.keys, *map(optional, columns), strict=True):
                # After a gap as long as history, the requests last advised are still the ones in force.
                last_cpu, last_memory, limit = advised.get(key.name, (None, None, None))
                if memory and highest:
                    limit = int(max(OVER_THE_PEAK * highest, memory, LEAST_MEMORY_LIMIT))
                advised[key.name] = cpu or last_cpu, int(memory or 0) or last_memory, limit
                yield key.name, day, *advised[key.name]
            day += 1
        pods |= {name: trace_pod(name) for name in by_time[time] if name not in pods}
        engine.step(state, trace_snapshot(time, pods.values(), by_time[time]))

"""Usage traces, as the snapshots of a cluster with one pod for each series."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from fitgauge.model.errors import InputError
from fitgauge.model.pod import Amounts, Charge, Container, ContainerState, Labels, Pod, PodShape
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import ContainerUsage, PodUsage, Usage
from fitgauge.model.workload import Workload
from fitgauge.sources.text import UnreadableError, read_utf8

COLUMNS = ("series", "seconds", "cpu_cores", "memory_bytes")
_NAMESPACE, _CONTAINER = "traces", "app"
_LONGEST_SECONDS = 10 * 365 * 86400

Samples = dict[str, ContainerUsage]  # by series


def read_traces(path: Path) -> dict[float, Samples]:
    """By time, ascending. An empty cell is an unknown value."""
    by_time: dict[float, Samples] = defaultdict(dict)
    try:
        text = read_utf8(path).decode()
    except (UnreadableError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from None
    if not (first_line := re.search(r"\S.*", text)):
        raise InputError(f"{path}: the file is empty")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=first_line[0].count))
    try:
        for name, seconds, cpu, memory in _cells(rows):
            time = _number(seconds, "seconds")
            if not name or time is None or time > _LONGEST_SECONDS:
                raise ValueError("each row needs a series, and seconds counted from the start of the trace")
            by_time[time][name] = ContainerUsage(_number(cpu, "cpu_cores"), _number(memory, "memory_bytes"))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: line {rows.line_num}: {error}") from None
    if not by_time:
        raise InputError(f"{path}: there are no samples")
    return dict(sorted(by_time.items()))


def trace_pod(series: str, amounts: Amounts | None = None, started_at: float = -1.0) -> Pod:
    amounts = amounts or Amounts()
    container = Container(_CONTAINER, "app", amounts, amounts)
    shape = PodShape(Workload(_NAMESPACE, "StatefulSet", series), None, (container,), Charge(), Charge())
    state = ContainerState(started_at)
    return Pod(_NAMESPACE, series, series, "node", "Running", shape, Labels(), (state,), started_at=started_at)


def trace_snapshot(time: float, pods: Iterable[Pod], samples: Samples) -> Snapshot:
    usage = {(_NAMESPACE, name): PodUsage(time, {_CONTAINER: sample}) for name, sample in samples.items()}
    return Snapshot(time, list(pods), usage=Usage(usage), horizontal_autoscalers=(), limit_ranges=())


def _cells(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    filled = (row for row in rows if any(cell.strip() for cell in row))
    header = [name.strip().lower() for name in next(filled, [])]
    if missing := [name for name in COLUMNS if name not in header]:
        found = ",".join(header)[:80]
        raise ValueError(f"the header lacks {', '.join(missing)}; it must be {','.join(COLUMNS)}, and is {found!r}")
    positions = [header.index(name) for name in COLUMNS]
    for row in filled:
        if len(row) <= max(positions) or any(row[len(header) :]):
            raise ValueError(f"expected {len(header)} fields, found {len(row)}")
        yield [row[position].strip() for position in positions]


def _number(text: str, column: str) -> float | None:
    try:
        value = float(text) if text else None
    except ValueError:
        value = math.nan
    if value is not None and not 0 <= value < math.inf:
        raise ValueError(f"{column} is {text[:50]!r}, which is not a number from 0 up")
    return value

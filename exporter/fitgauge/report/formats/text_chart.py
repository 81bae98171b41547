"""The view of one container, for a terminal."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, cast

from fitgauge.report.detail_model import Chart, Detail, Mark, Steps
from fitgauge.report.formats.console import Lines
from fitgauge.report.model import Report, Unit
from fitgauge.report.units import show

_ROWS = 8
_PERIODS_A_COLUMN, _IN_A_NARROW_TERMINAL = 4, 6
_BARS = " ▁▂▃▄▅▆▇█"
_LIMIT, _REQUEST, _ADVICE = "═", "─", "·"
_SIGNS = {"oom": "X", "change": "^"}
_AXIS_WIDTH = 8
_HIGHEST_LIMIT = 3
_DAY = 86400


def write(report: Report, details: Iterable[Detail], file: BinaryIO) -> None:
    lines = Lines(file)
    for detail in details:
        key = detail.key
        lines.add(f"{key.namespace}/{key.name}/{key.container} ({key.kind}; replicas: {detail.replicas})", "bold")
        for chart in detail.charts:
            _add_chart(lines, chart, [mark for mark in detail.marks if mark.resource == chart.resource])
        lines.add()
        lines.add_prose(f"Confidence: {detail.confidence}")
        for title, pairs in (("Caution", detail.cautions), ("Finding", detail.findings)):
            for name, text in pairs:
                lines.add_prose(f"{title} {name}: {text}", "yellow")
        for note in detail.notes:
            lines.add_prose(note)
        lines.add()
    lines.add_prose(" ".join([f"As of {show(report.time, 'time')} UTC.", *report.notes]), "dim")
    lines.write()


def _add_chart(lines: Lines, chart: Chart, marks: list[Mark]) -> None:
    def amount(value: float | None) -> str:
        return show(value, cast(Unit, chart.unit)) or "none"

    limit = chart.limit[-1][1]
    legend = f"{_REQUEST} request {amount(chart.request[-1][1])}   {_LIMIT} limit {amount(limit)}"
    if chart.advised_limit not in (None, limit):
        legend += f", advised {amount(chart.advised_limit)}"
    lines.add()
    lines.add(chart.title, "bold")
    lines.add(f"{_ADVICE} advised request {amount(chart.advised_request)}   {legend}")
    fits = _AXIS_WIDTH + 1 + math.ceil(len(chart.usage) / _PERIODS_A_COLUMN) <= lines.width
    periods = _PERIODS_A_COLUMN if fits else _IN_A_NARROW_TERMINAL
    has_history = any(each is not None for each in chart.usage)
    for line in _plot(chart, marks, periods) if has_history else ["There is no history."]:
        lines.add(line)
    for mark in marks:
        lines.add_prose(f"{_SIGNS[mark.kind]} {show(mark.time, 'time')}  {mark.text}")
    lines.add_prose(chart.why)


def _plot(chart: Chart, marks: Sequence[Mark], periods: int) -> Iterator[str]:
    """A column is the highest of its periods. Where there is no sample the axis is dotted, which tells it from zero."""
    seconds = chart.step_seconds * periods
    parts = [chart.usage[at : at + periods] for at in range(0, len(chart.usage), periods)]
    usage = [max((each for each in part if each is not None), default=None) for part in parts]
    ends = [chart.start + (column + 1) * seconds for column in range(len(usage))]
    levels = {
        _LIMIT: [_at(chart.limit, end) for end in ends],
        _REQUEST: [_at(chart.request, end) for end in ends],
        _ADVICE: [chart.advised_request if column % 2 else None for column in range(len(usage))],
    }
    top = max(each or 0 for values in (usage, levels[_REQUEST], levels[_ADVICE]) for each in values) or 1
    # A limit far above the rest would flatten it. The legend still has it.
    levels[_LIMIT] = [each if each and each <= top * _HIGHEST_LIMIT else None for each in levels[_LIMIT]]
    top = max(top, *(each or 0 for each in levels[_LIMIT]))
    grid = [[_bar((each or 0) / top * _ROWS - row) for each in usage] for row in range(_ROWS)]
    for sign, values in levels.items():
        for column, value in enumerate(values):
            row = min(int((value or 0) / top * _ROWS), _ROWS - 1)
            # A line shows through the bars now and then, and hides none of their tops elsewhere.
            if value and (grid[row][column] not in _BARS[1:] or column % 6 == 5):
                grid[row][column] = sign
    for row in reversed(range(_ROWS)):
        label = show(top * (row + 1) / _ROWS, cast(Unit, chart.unit)) if (row + 1) % (_ROWS // 2) == 0 else ""
        yield f"{label:>{_AXIS_WIDTH}}│{''.join(grid[row])}"
    axis = ["┄" if each is None else "─" for each in usage]
    for mark in sorted(marks, key=lambda mark: mark.kind == "oom"):
        axis[min(max(int((mark.time - chart.start) / seconds), 0), len(axis) - 1)] = _SIGNS[mark.kind]
    yield f"{'0':>{_AXIS_WIDTH}}└{''.join(axis)}"
    every = int(2 * _DAY / seconds)
    days = (
        show(chart.start + column * seconds, "time")[5:10].ljust(every) for column in range(0, len(usage) - 4, every)
    )
    yield " " * (_AXIS_WIDTH + 1) + "".join(days)


def _bar(rows: float) -> str:
    """The part of a bar that is in one row."""
    return _BARS[min(max(math.ceil(rows * 8), 0), 8)]


def _at(steps: Steps, time: float) -> float | None:
    return next((amount for since, amount in reversed(steps) if since <= time), None)

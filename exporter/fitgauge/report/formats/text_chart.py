"""The view of one container, for a terminal."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, cast

from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.report.detail_model import Chart, Detail, Mark, Steps
from fitgauge.report.formats.console import Lines
from fitgauge.report.model import Report, Unit
from fitgauge.report.units import show
from fitgauge.report.written import Written, what_is_written

_ROWS = 8
_PERIODS_A_COLUMN, _IN_A_NARROW_TERMINAL = 4, 6
_BARS = " ▁▂▃▄▅▆▇█"
_LIMIT, _NEW_LIMIT, _REQUEST, _NEW_REQUEST = "═", "=", "─", "·"
_LEVELS = {"heap": "#", "heap-after": "%", "heap-start": "+", "peak": "~"}
_SIGNS = {"oom": "X", "change": "^"}
_AXIS_WIDTH = 8
_KEYS_A_LINE = 3
_HIGHEST_LINE = 3  # times the usage and the requests. One further up would flatten them
_DAY = 86400


def write(report: Report, details: Iterable[Detail], brakes: Brakes, file: BinaryIO) -> None:
    lines = Lines(file)
    for detail in details:
        key = detail.key
        lines.add(f"{key.namespace}/{key.name}/{key.container} ({key.kind}; replicas: {detail.replicas})", "bold")
        written = {each.resource: each for each in what_is_written(detail.record, next_step(detail.record, brakes))}
        for chart in detail.charts:
            marks = [mark for mark in detail.marks if mark.resource == chart.resource]
            _add_chart(lines, chart, written[chart.resource], marks)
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


def _add_chart(lines: Lines, chart: Chart, written: Written, marks: list[Mark]) -> None:
    drawn = {_REQUEST: chart.request, _LIMIT: chart.limit}
    legend = []
    for name, own, sign, new_sign in (
        ("request", written.request, _REQUEST, _NEW_REQUEST),
        ("limit", written.limit, _LIMIT, _NEW_LIMIT),
    ):
        legend.append(f"{sign} {name} {own.before}")
        if own.after != own.before:
            drawn[new_sign] = [(chart.start, own.amount)]
            legend.append(f"{new_sign} new {name} {own.after}")
    for level in chart.levels:
        drawn[_LEVELS[level.kind]] = [(chart.start, level.amount)]
        legend.append(f"{_LEVELS[level.kind]} {level.label} {show(level.amount, cast(Unit, chart.unit))}")
    lines.add()
    lines.add(chart.title, "bold")
    for at in range(0, len(legend), _KEYS_A_LINE):
        lines.add("   ".join(legend[at : at + _KEYS_A_LINE]))
    fits = _AXIS_WIDTH + 1 + math.ceil(len(chart.usage) / _PERIODS_A_COLUMN) <= lines.width
    periods = _PERIODS_A_COLUMN if fits else _IN_A_NARROW_TERMINAL
    has_history = any(each is not None for each in chart.usage)
    for line in _plot(chart, drawn, marks, periods) if has_history else ["There is no history."]:
        lines.add(line)
    for mark in marks:
        lines.add_prose(f"{_SIGNS[mark.kind]} {show(mark.time, 'time')}  {mark.text}")
    for title, text in chart.facts:
        lines.add_prose(f"{title}: {text}")
    lines.add_prose(f"Why: {written.reason} {chart.why}")


def _plot(chart: Chart, drawn: dict[str, Steps], marks: Sequence[Mark], periods: int) -> Iterator[str]:
    """A column is the highest of its periods. Where there is no sample the axis is dotted, which tells it from zero."""
    seconds = chart.step_seconds * periods
    parts = [chart.usage[at : at + periods] for at in range(0, len(chart.usage), periods)]
    usage = [max((each for each in part if each is not None), default=None) for part in parts]
    ends = [chart.start + (column + 1) * seconds for column in range(len(usage))]
    levels = {sign: [_at(steps, end) or 0 for end in ends] for sign, steps in drawn.items()}
    most = max(each or 0 for each in (*usage, *levels[_REQUEST], *levels.get(_NEW_REQUEST, ()))) or 1
    amounts = {each for values in levels.values() for each in values}
    top = max([most, *(each for each in amounts if each <= most * _HIGHEST_LINE)])
    for amount in sorted((each for each in amounts if each > top), reverse=True):
        signs = [[sign for sign, values in levels.items() if values[at] == amount] for at in range(len(usage))]
        line = "".join(own[at % len(own)] if own else " " for at, own in enumerate(signs))
        yield f"{show(amount, cast(Unit, chart.unit)):>{_AXIS_WIDTH}}┆{line}"
    grid = [[_bar((each or 0) / top * _ROWS - row) for each in usage] for row in range(_ROWS)]
    for column in range(len(usage)):
        by_row = defaultdict(list)
        for sign, values in levels.items():
            if 0 < values[column] <= top:
                by_row[min(int(values[column] / top * _ROWS), _ROWS - 1)].append(sign)
        # Lines in one row take turns. They show through the bars now and then, and hide none of their tops elsewhere.
        for row, own in by_row.items():
            if grid[row][column] == " ":
                grid[row][column] = own[column % len(own)]
            elif column % 6 == 5:
                grid[row][column] = own[column // 6 % len(own)]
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

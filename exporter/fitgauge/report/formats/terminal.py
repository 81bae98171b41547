"""A report for a terminal: the answer, the totals and the largest rows, with the main columns."""

import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from rich.cells import cell_len

from fitgauge.model.resources import DECLARED
from fitgauge.report.explain import SEEN
from fitgauge.report.formats.console import Lines
from fitgauge.report.headline import sentences
from fitgauge.report.model import Column, Report, Table
from fitgauge.report.remedies import CODED_COLUMNS, in_plain_words
from fitgauge.report.sums import totals
from fitgauge.report.units import printable, show

DEFAULT_ROWS = 200  # of a table that is asked for by name
_LARGEST_ROWS = 20
_FIRST_TABLES = ("workloads", "pools", "bill")
_WIDEST_CELL = 26  # a column with longer text goes under its row
_LEAST_NAME_WIDTH = 12
_HEADER_LINES = 3


def write(report: Report, file: BinaryIO, most_rows: int | None = None) -> None:
    """`most_rows` gives that many rows of every table, and 0 all of them."""
    lines = Lines(file)
    lines.add(f"{report.title}, {show(report.time, 'time')} UTC", "bold")
    answer = sentences(report)
    for sentence in answer:
        lines.add_prose(sentence, "bold")
    for note in report.notes:
        lines.add_prose(note, None if note in report.explanations else "yellow")
    if report.currency:
        lines.add_prose(f"Money is in {report.currency} a month.")

    brief = most_rows is None and len(report.tables) > 1 and report.tables[0].name in _FIRST_TABLES
    if most_rows is None:
        most_rows = _LARGEST_ROWS if brief else DEFAULT_ROWS
    for table in report.tables:
        if (table.rows or table is report.tables[0]) and (table.name in _FIRST_TABLES or not brief):
            lines.add()
            lines.add(table.title, "bold")
            _add_table(lines, table, most_rows or len(table.rows))
    others = [
        f"{each.name} ({len(each.rows):,})" for each in report.tables if each.rows and each.name not in _FIRST_TABLES
    ]
    if brief and others:
        lines.add()
        lines.add_prose(f"--table shows one of {', '.join(others)}; --rows 0 shows everything.", "dim")
    if brief and answer:
        flags = ", with its cluster's flags," if "cluster" in report.tables[0].named_by else ""
        hint = f"`fitgauge explain NAMESPACE/WORKLOAD`{flags} shows the usage and the reasons behind a row."
        lines.add_prose(hint, "dim")
    lines.write()


class _Strip(NamedTuple):
    """A column as text: the lines of its header, a cell for each row, and the total."""

    cells: list[str]
    is_number: bool

    @property
    def width(self) -> int:
        return max(map(cell_len, self.cells))


def _add_table(lines: Lines, table: Table, most_rows: int) -> None:
    records = list(islice(table.records(), most_rows))
    main = [column for column in table.columns if column.short]
    below = [each for each in main if any(cell_len(_cell(record, each)) > _WIDEST_CELL for record in records)]
    sums = totals(table) if len(table.rows) > 1 else None
    strips = [_strip(each, records, sums) for each in main if each not in below]
    titles = {column.key: column.title for column in table.columns}
    names = ["/".join(printable(record[key]) for key in table.named_by if record[key]) for record in records]
    title = "/".join(titles[key] for key in table.named_by)
    widest = max(map(cell_len, [title, *names, "Total"]))
    room = lines.width - min(widest, _LEAST_NAME_WIDTH)
    if len(_blocks(strips, room)) > 1 and main[-1].unit == "text" and main[-1] not in below:
        below.append(main[-1])  # a verdict is of little use in a block of its own
        strips.pop()

    for number, block in enumerate(_blocks(strips, room)):
        block_width = sum(each.width + 1 for each in block)
        width = min(widest, lines.width - block_width)
        add_row = partial(_add_row, lines, block, [width, *(each.width for each in block)])
        if number:
            lines.add()
        for at in range(_HEADER_LINES - 1):
            if any(each.cells[at] for each in block):
                add_row("", at, "bold")
        add_row(title if cell_len(title) <= width else titles[table.named_by[-1]][:width], _HEADER_LINES - 1, "bold")
        lines.add("─" * (width + block_width))
        for at, (name, record) in enumerate(zip(names, records, strict=True), start=_HEADER_LINES):
            add_row(name, at)
            if not number:
                _add_under_row(lines, table, record, below)
        if (rest := len(table.rows) - len(records)) and not number:
            lines.add(f"{rest:,} more {'rows' if rest > 1 else 'row'}; --rows 0 shows all.", "dim")
        if any(each.cells[-1] for each in block):
            add_row("Total", -1, "bold")


def _strip(column: Column, records: list[dict[str, Any]], sums: dict[str, Any] | None) -> _Strip:
    cells = [*(_cell(record, column) for record in records), _cell(sums, column) if sums and column.summed else ""]
    return _Strip(
        [*_header(printable(column.short), max(map(cell_len, cells))), *cells], column.unit not in ("text", "time")
    )


def _header(title: str, widest_cell: int) -> list[str]:
    """It widens its column as little as its lines allow."""
    width = max(widest_cell, *map(len, title.split()))
    while len(lines := textwrap.wrap(title, width, break_on_hyphens=False)) > _HEADER_LINES:
        width += 1
    return [""] * (_HEADER_LINES - len(lines)) + lines


def _blocks(strips: list[_Strip], room: int) -> list[list[_Strip]]:
    """The columns that do not fit beside the names go on in another block."""
    blocks: list[list[_Strip]] = [[]]
    for strip in strips:
        if sum(each.width + 1 for each in [*blocks[-1], strip]) > room:
            blocks.append([])
        blocks[-1].append(strip)
    return blocks


def _add_row(
    lines: Lines, block: list[_Strip], widths: list[int], name: str, at: int, style: str | None = None
) -> None:
    if cell_len(name) > widths[0]:  # a long name gets a line of its own
        lines.add(name, style)
        name = ""
    cells, is_number = [name, *(each.cells[at] for each in block)], [False, *(each.is_number for each in block)]
    lines.add(" ".join(map(_padded, cells, widths, is_number)), style)


def _add_under_row(lines: Lines, table: Table, record: dict[str, Any], columns: list[Column]) -> None:
    if remark := ", ".join(dict.fromkeys(_remarks(table, record))):
        lines.add_prose(remark, "yellow", "  ")
    for column in columns:
        if record[column.key] is not None:
            lines.add_prose(f"{column.short}: {_cell(record, column)}", "dim", "  ")


def _remarks(table: Table, record: dict[str, Any]) -> Iterator[str]:
    for each in DECLARED.values():
        now, advised = record.get(each.key("limit")), record.get(each.key("limit_recommended"))
        if now and advised and now != advised:
            yield f"{each.word} limit {show(now, each.unit)} to {show(advised, each.unit)}"
    if minimum := record.get("min_replicas_recommended"):
        yield f"or instead minReplicas {minimum}"
    in_words = SEEN if record.get("evidence") else {}
    for key in (*table.remarks, "evidence"):
        for remark in (record.get(key) or "").split(", "):
            if remark and remark not in in_words:
                yield in_plain_words(remark) if key in CODED_COLUMNS else remark


def _padded(text: str, width: int, to_the_right: bool) -> str:
    gap = " " * (width - cell_len(text))
    return gap + text if to_the_right else text + gap


def _cell(record: dict[str, Any], column: Column) -> str:
    shown = printable(show(record[column.key], column.unit)) or "-"
    if column.key in CODED_COLUMNS:
        return in_plain_words(shown)
    lowest = record.get(column.low)
    return shown if lowest is None else f"{show(lowest, column.unit)}-{shown}"

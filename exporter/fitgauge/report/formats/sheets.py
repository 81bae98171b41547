"""What the two workbook formats share: a summary sheet, then a sheet for each table, in units that people use."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fitgauge.report.model import Cell, Column, Report, Table, Unit
from fitgauge.report.sums import totals
from fitgauge.report.units import printable, show

# The header's unit and the divisor.
_UNITS: dict[Unit, tuple[str, float]] = {"cores": ("cores", 1), "bytes": ("MiB", 2**20), "seconds": ("hours", 3600)}
DECIMALS = {"count": 0, "cores": 3, "bytes": 0, "ratio": 2, "money": 2, "seconds": 1}
_LONGEST_TEXT = 32000


class Sheet(NamedTuple):
    name: str
    headers: list[str]
    units: list[Unit]
    widths: list[int]  # in characters
    rows: Iterable[list[Cell]]
    row_count: int  # those that the header's filter covers
    total: list[Cell] | None = None
    notes: tuple[str, ...] = ()


def sheets(report: Report) -> Iterator[Sheet]:
    pools = next((table for table in report.tables if table.name == "pools"), None)
    if pools:
        notes = (f"{report.title}, {show(report.time, 'time')} UTC", *report.notes)
        yield _sheet(pools, report.currency)._replace(name="Summary", notes=tuple(map(printable, notes)))
    yield from (_sheet(table, report.currency) for table in report.tables if table is not pools)


def _sheet(table: Table, currency: str) -> Sheet:
    return Sheet(
        table.title,
        [_header(column, currency) for column in table.columns],
        [column.unit for column in table.columns],
        [_width(column, (row[at] for row in table.rows[:500])) for at, column in enumerate(table.columns)],
        (_row(table, row) for row in table.rows),
        len(table.rows),
        _total(table) if table.name in ("pools", "bill") else None,
    )


def _total(table: Table) -> list[Cell]:
    sums = totals(table)
    return _row(table, ("Total", *(sums.get(column.key) for column in table.columns[1:])))


def _width(column: Column, cells: Iterable[Cell]) -> int:
    if column.unit != "text":
        return 18 if column.unit == "time" else 14
    return min(max([14, *(len(str(cell or "")) + 3 for cell in cells)]), 60)


def _header(column: Column, currency: str) -> str:
    unit = currency if column.unit == "money" else _UNITS.get(column.unit, ("", 1))[0]
    return printable(f"{column.title} ({unit})" if unit else column.title)


def _row(table: Table, row: tuple[Cell, ...]) -> list[Cell]:
    return [
        printable(cell)[:_LONGEST_TEXT]
        if isinstance(cell, str)
        else cell and cell / _UNITS.get(column.unit, ("", 1))[1]
        for cell, column in zip(row, table.columns, strict=True)
    ]

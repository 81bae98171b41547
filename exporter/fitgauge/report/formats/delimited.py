"""CSV, which holds one table: the report's first."""

import codecs
import csv
from typing import BinaryIO

from fitgauge.report.model import Cell, Report, Unit
from fitgauge.report.units import printable, rfc3339


def write(report: Report, file: BinaryIO) -> None:
    table = report.tables[0]
    writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
    writer.writerow(column.key for column in table.columns)
    units = [column.unit for column in table.columns]
    writer.writerows(map(_cell, row, units) for row in table.rows)


def spreadsheet_text(cell: str) -> str:
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # or a spreadsheet would run it


def _cell(cell: Cell, unit: Unit) -> Cell:
    if isinstance(cell, str):
        return spreadsheet_text(cell)
    return rfc3339(cell) if cell is not None and unit == "time" else cell

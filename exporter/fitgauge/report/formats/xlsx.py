"""An Excel workbook."""

import io
import tempfile
import traceback
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from fitgauge.report.formats.sheets import DECIMALS, Sheet, sheets
from fitgauge.report.model import Cell, Report

_NUMBER_FORMATS = {unit: f"#,##0.{'0' * places}".rstrip(".") for unit, places in DECIMALS.items()}
_NUMBER_FORMATS |= {"text": "@", "share": "0%", "time": "yyyy-mm-dd hh:mm"}
_UNIX_EPOCH_DAY = 25569


def write(report: Report, file: BinaryIO) -> None:
    try:
        options = {"constant_memory": True, "tmpdir": tempfile.gettempdir()}
    except FileNotFoundError:  # a read-only root
        options = {"in_memory": True}
    packed = io.BytesIO()  # the library leaves its archive open if a write to it fails
    try:
        with xlsxwriter.Workbook(packed, options) as workbook:
            for sheet in sheets(report):
                _write_sheet(workbook, sheet)
    except FileCreateError as error:
        cause = error.args[0]  # the OSError, as the other formats raise it
        traceback.clear_frames(cause.__traceback__)  # which closes the archive while `packed` is still open
        raise cause from None
    file.write(packed.getbuffer())


def _write_sheet(workbook: Any, sheet: Sheet) -> None:
    page = workbook.add_worksheet(sheet.name)
    plain, bold = (
        [workbook.add_format({"num_format": _NUMBER_FORMATS[unit], "bold": strong}) for unit in sheet.units]
        for strong in (False, True)
    )
    header = workbook.add_format({"bold": True, "text_wrap": True, "valign": "top", "bg_color": "#E3E9F2"})
    page.set_row(0, 62)
    for column, (title, width) in enumerate(zip(sheet.headers, sheet.widths, strict=True)):
        page.set_column(column, column, width)
        page.write_string(0, column, title, header)
    page.freeze_panes(1, 0)
    page.autofilter(0, 0, sheet.row_count, len(sheet.headers) - 1)

    def write_row(number: int, row: list[Cell], formats: list[Any]) -> None:
        for column, cell in enumerate(row):
            if isinstance(cell, str):
                page.write_string(number, column, cell)  # `write` would make a formula of "=..."
            elif cell is not None:
                value = cell / 86400 + _UNIX_EPOCH_DAY if sheet.units[column] == "time" else cell
                page.write_number(number, column, value, formats[column])

    for number, row in enumerate(sheet.rows, 1):
        write_row(number, row, plain)
    if sheet.total:
        write_row(sheet.row_count + 2, sheet.total, bold)
    for number, note in enumerate(sheet.notes, sheet.row_count + 4):
        page.write_string(number, 0, note)

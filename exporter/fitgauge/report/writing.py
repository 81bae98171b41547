"""Chooses the writer for a format. Each is imported when it is used, so that the daemon stays small."""

import importlib
from typing import BinaryIO

from fitgauge.report.model import Report

# Format: its module, and its media type.
FORMATS = {
    "table": ("terminal", "text/plain; charset=utf-8"),
    "csv": ("delimited", "text/csv; charset=utf-8"),
    "json": ("document", "application/json"),
    "html": ("page", "text/html; charset=utf-8"),
    "ods": ("ods", "application/vnd.oasis.opendocument.spreadsheet"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}
# What /report serves besides: the last two are for our own commands.
SERVED_FORMATS = FORMATS | {
    "patch": ("patch", "application/yaml"),
    "records": ("records", "application/jsonl"),
    "details": ("details", "application/json"),
}


def write_report(report: Report, format_name: str, file: BinaryIO) -> None:
    importlib.import_module(f"fitgauge.report.formats.{SERVED_FORMATS[format_name][0]}").write(report, file)

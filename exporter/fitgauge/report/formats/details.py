"""The view of each container as JSON, for `explain --exporter`. Not a stable format."""

from itertools import islice
from typing import BinaryIO

import msgspec

from fitgauge.report.detail_model import Detail
from fitgauge.report.model import Report

MOST = 100  # each has 14 days of hours


class _File(msgspec.Struct):
    title: str
    time: float
    notes: list[str]
    details: list[Detail]


def write(report: Report, file: BinaryIO) -> None:
    details = list(report.details(islice(report.containers(), MOST)))
    file.write(msgspec.json.encode(_File(report.title, report.time, report.notes, details)))


def read(content: bytes | bytearray) -> Report:
    """A report without tables or records. Raises ValueError for anything that `write` did not write."""
    file = msgspec.json.decode(content, type=_File)
    return Report(file.title, file.time, file.notes, [], details=lambda _: file.details)

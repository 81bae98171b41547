"""The container records as JSON, for a command that makes patches from a running exporter. Not a stable format."""

from typing import BinaryIO

import msgspec

from fitgauge.analysis.nodes.what_if import Layout
from fitgauge.analysis.records import ContainerRecord
from fitgauge.report.model import Report


class _Head(msgspec.Struct):
    title: str
    time: float
    notes: list[str]
    layout: Layout


def write(report: Report, file: BinaryIO) -> None:
    """A line for the report, then one for each record."""
    file.write(msgspec.json.encode(_Head(report.title, report.time, report.notes, report.layout())) + b"\n")
    for record in report.containers():
        file.write(msgspec.json.encode(record) + b"\n")


def read(content: bytes | bytearray) -> Report:
    """A report without tables. Raises ValueError for anything that `write` did not write."""
    first_line, _, rest = content.partition(b"\n")
    try:
        head = msgspec.json.decode(first_line, type=_Head)
        records = msgspec.json.Decoder(ContainerRecord).decode_lines(rest)
    except msgspec.ValidationError as error:
        raise ValueError(f"it is of another version than this command; use the same for both ({error})") from None
    return Report(head.title, head.time, head.notes, [], containers=lambda: records, layout=lambda: head.layout)

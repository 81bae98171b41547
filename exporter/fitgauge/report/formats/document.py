"""JSON: each table as a list of objects, and enough about the columns for `--exporter` to read it back."""

from typing import Any, BinaryIO

import msgspec

from fitgauge.report.model import Cell, Report, Table
from fitgauge.report.units import rfc3339

VERSION = 1


def write(report: Report, file: BinaryIO) -> None:
    head = {"version": VERSION, "title": report.title, "time": rfc3339(report.time), "timestamp": report.time}
    file.write(msgspec.json.encode(head | {"notes": report.notes, "currency": report.currency or None})[:-1])
    for table in report.tables:
        file.write(f',\n"{table.name}":['.encode())
        for number, record in enumerate(table.records()):
            file.write((b",\n" if number else b"\n") + msgspec.json.encode(record))
        file.write(b"]")
    layout = [msgspec.structs.replace(table, rows=[]) for table in report.tables]
    file.write(b',\n"explanations":' + msgspec.json.encode(report.explanations))
    file.write(b',\n"layout":' + msgspec.json.encode(layout) + b"}\n")


def read(content: bytes | bytearray) -> Report:
    """Raises ValueError for anything that `write` did not write."""
    document = msgspec.json.decode(content, type=dict[str, Any])
    try:
        if document["version"] != VERSION:
            raise ValueError(f"it has format {document['version']}, and this fitgauge reads {VERSION}")
        tables = msgspec.convert(document["layout"], list[Table])
        for table in tables:
            records = msgspec.convert(document[table.name], list[dict[str, Cell | int]])
            table.rows.extend(tuple(record[column.key] for column in table.columns) for record in records)
        head = [document["title"], document["timestamp"], document["notes"], document["currency"] or ""]
    except KeyError as error:
        raise ValueError(f"{error} is missing") from None
    title, time, notes, currency = msgspec.convert(head, tuple[str, float, list[str], str])
    explanations = msgspec.convert(document.get("explanations", ()), list[str])
    return Report(title, time, notes, tables, currency, explanations=explanations)

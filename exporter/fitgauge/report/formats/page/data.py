"""The page's data, as one JSON object that is written a piece at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from fitgauge.analysis.sizing.cautions import CAUTIONS
from fitgauge.report import remedies
from fitgauge.report.breakdown import Breakdown, Part
from fitgauge.report.explain import sentence
from fitgauge.report.formats.page import extras
from fitgauge.report.headline import RISKS
from fitgauge.report.model import Cell, Filters, Report

_AT_ONCE = 500  # the encoder holds the GIL, and a scrape may be waiting for it


def write_data(report: Report, file: BinaryIO, *, served: bool) -> None:
    breakdown = report.breakdown() or Breakdown(Filters())
    file.write(b'{"report":' + _json(_about(report, breakdown, served)) + b',"rows":[')
    for number, table in enumerate(report.tables):
        _write_list(file, b"," if number else b"", table.rows)
    file.write(b'],"parts":[')
    for number, (parts, sums) in enumerate(breakdown.parts):
        keys: dict[str, None] = {}
        _write_list(file, b',{"rows":' if number else b'{"rows":', _as_rows(parts, keys))
        file.write(b',"keys":' + _json(list(keys)) + b',"sums":' + _json([each._asdict() for each in sums]) + b"}")
    _write_list(file, b'],"workloads":', _workloads(breakdown))
    del breakdown
    charted, patched = extras.choose(report)
    _write_list(file, b',"details":', extras.details_of(report, charted))
    _write_list(file, b',"patches":', extras.patches_of(report, patched))
    file.write(b"}")


def _about(report: Report, breakdown: Breakdown, served: bool) -> dict[str, Any]:
    filters = breakdown.filters
    return {
        "title": report.title,
        "time": report.time,
        "notes": report.notes,
        "currency": report.currency,
        "tables": [msgspec.structs.replace(table, rows=[]) for table in report.tables],
        "served": served,
        "demo": breakdown.demo,
        "filters": {
            "node_pool": filters.pools,
            "namespace": filters.namespaces,
            "kind": filters.kinds,
            "workload": filters.workloads,
            "selector": filters.selector,
            "team": filters.teams,
        },
        "brakes": report.brakes._asdict(),
        "countedNotes": breakdown.counted_notes,
        "unknownTables": breakdown.unknown_tables,
        "risks": RISKS,
        "meanings": {name: sentence(text) for name, text in CAUTIONS.items()},
        "remedies": remedies.FINDINGS,
        "blockerRemedies": remedies.BLOCKERS,
        "mostCharts": extras.MOST_CHARTS,
        "mostPatches": extras.MOST_PATCHES,
    }


def _workloads(breakdown: Breakdown) -> Iterator[tuple[object, ...]]:
    """What the filters by team and by label read."""
    teams = breakdown.teams or {}
    for workload in filter(breakdown.filters.has_workload, dict.fromkeys([*breakdown.labels, *teams])):
        labels = dict.fromkeys(each.pairs for each in breakdown.labels.get(workload, ()))
        yield *workload, teams.get(workload), [dict(pairs) for pairs in labels]


def _as_rows(parts: Iterable[Part], keys: dict[str, None]) -> Iterator[list[Cell]]:
    """`keys` grows as they are met, so an early row can be short."""
    for part in parts:
        if not part.keys() <= keys.keys():
            keys |= dict.fromkeys(part)
        yield list(map(part.get, keys))


def _write_list(file: BinaryIO, before: bytes, items: Iterable[object]) -> None:
    remaining, separator = iter(items), b""
    file.write(before + b"[")
    while some := list(islice(remaining, _AT_ONCE)):
        file.write(separator + _json(some)[1:-1])
        separator = b","
    file.write(b"]")


def _json(value: object) -> bytes:
    """With no `<` in it, nothing in it can end the script element."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")

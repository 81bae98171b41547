"""The page's data, as two JSON objects that are written a piece at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from fitgauge.analysis.sizing.cautions import CAUTIONS
from fitgauge.model.resources import DECLARED
from fitgauge.report import bill, notes, remedies
from fitgauge.report.explain import sentence
from fitgauge.report.formats.page import extras
from fitgauge.report.headline import RISKS
from fitgauge.report.model import Breakdown, Cell, Part, Report

_AT_ONCE = 500  # the encoder holds the GIL, and a scrape may be waiting for it
_VERDICT_TONES = {"applied": "good", "not applied": "bad", "rolling out": "warn", "no pods": "warn"}


def write_data(report: Report, file: BinaryIO, *, served: bool) -> None:
    breakdown = report.breakdown()
    file.write(b'{"report":' + _json(_about(report, breakdown, served)) + b',"rows":[')
    for number, table in enumerate(report.tables):
        _write_list(file, b"," if number else b"", table.rows)
    file.write(b'],"parts":[')
    for number, (parts, sums) in enumerate(breakdown.parts):
        keys: dict[str, None] = {}
        _write_list(file, b',{"rows":' if number else b'{"rows":', _as_rows(parts, keys))
        file.write(b',"keys":' + _json(list(keys)) + b',"sums":' + _json([each._asdict() for each in sums]) + b"}")
    _write_list(file, b'],"workloads":', _workloads(breakdown))
    file.write(b"}")


def write_extras(report: Report, file: BinaryIO) -> None:
    charted, patched = extras.choose(report)
    _write_list(file, b'{"details":', map(extras.packed, report.details(charted)))
    _write_list(file, b',"patches":', extras.patches_of(report, patched))
    file.write(b"}")


def _about(report: Report, breakdown: Breakdown, served: bool) -> dict[str, Any]:
    varying = notes.worded(breakdown.notes)
    return {
        "title": report.title,
        "time": report.time,
        "fixedNotes": [each for each in report.notes if each not in varying],
        "varyingNotes": [each._asdict() for each in breakdown.notes],
        "explanations": report.explanations,
        "currency": report.currency,
        "tables": [msgspec.structs.replace(table, rows=[]) for table in report.tables],
        "served": served,
        "demo": breakdown.demo,
        "resources": [{"name": e.name, "slug": e.slug, "noun": e.noun, "unit": e.unit} for e in DECLARED.values()],
        "filters": breakdown.filters.by_name() | {"selector": breakdown.filters.selector},
        "pending": list(breakdown.filters.pending.items()),
        "filterNouns": notes.FILTER_NOUNS,
        "brakes": report.brakes._asdict(),
        "unknownTables": breakdown.unknown_tables,
        "clusters": breakdown.clusters,
        "risks": RISKS,
        "bill": {"parts": bill.PARTS, "steps": bill.STEPS},
        "tones": dict.fromkeys(remedies.FINDINGS, "warn") | dict.fromkeys(RISKS, "bad") | _VERDICT_TONES,
        "harmfulOutcomes": breakdown.harmful_outcomes,
        "meanings": {name: sentence(text) for name, text in CAUTIONS.items()},
        "plainWords": remedies.PLAIN_WORDS,
        "codedColumns": remedies.CODED_COLUMNS,
        "remedies": remedies.FINDINGS | remedies.BLOCKERS,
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

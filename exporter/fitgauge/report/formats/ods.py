"""An OpenDocument workbook, streamed: a library that builds the whole tree would not fit in the daemon's memory."""

import zipfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO
from xml.sax.saxutils import escape, quoteattr

from xlsxwriter.utility import xl_rowcol_to_cell

from fitgauge.report.formats.sheets import DECIMALS, Sheet, sheets
from fitgauge.report.model import Cell, Report, Unit
from fitgauge.report.units import rfc3339
from fitgauge.report.writing import FORMATS

_URN = "urn:oasis:names:tc:opendocument:xmlns"
_PREFIXES = {name: name for name in ("office", "table", "text", "style", "config")}
_PREFIXES |= {"number": "datastyle", "fo": "xsl-fo-compatible"}
_ROOT = " ".join(f'xmlns:{prefix}="{_URN}:{name}:1.0"' for prefix, name in _PREFIXES.items())
_ROOT += ' xmlns:ooo="http://openoffice.org/2004/office" office:version="1.2"'
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_MEDIA_TYPE = FORMATS["ods"][1]


def write(report: Report, file: BinaryIO) -> None:
    all_sheets = list(sheets(report))
    parts = {"content.xml": _content(all_sheets), "settings.xml": _frozen_headers(all_sheets)}
    entries = {"/": _MEDIA_TYPE} | dict.fromkeys(parts, "text/xml")
    parts["META-INF/manifest.xml"] = iter(
        [
            f'{_XML}<manifest:manifest xmlns:manifest="{_URN}:manifest:1.0" manifest:version="1.2">',
            *(f'<manifest:file-entry manifest:full-path="{p}" manifest:media-type="{t}"/>' for p, t in entries.items()),
            "</manifest:manifest>",
        ]
    )
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        archive.writestr("mimetype", _MEDIA_TYPE, zipfile.ZIP_STORED)
        for name, pieces in parts.items():
            with archive.open(name, "w") as entry:
                for piece in pieces:
                    entry.write(piece.encode())


def _content(all_sheets: list[Sheet]) -> Iterator[str]:
    yield f"{_XML}<office:document-content {_ROOT}><office:automatic-styles>"
    yield from _styles({width for sheet in all_sheets for width in sheet.widths})
    yield "</office:automatic-styles><office:body><office:spreadsheet>"
    for sheet in all_sheets:
        yield f"<table:table table:name={quoteattr(sheet.name)}>"
        yield from (f'<table:table-column table:style-name="w{width}"/>' for width in sheet.widths)
        yield _row(sheet.headers, sheet.units, ' table:style-name="header"')
        yield from (_row(row, sheet.units) for row in sheet.rows)
        if sheet.total:
            yield from (_row(row, sheet.units) for row in ([None], sheet.total, [None]))
        yield from (_row([note], sheet.units) for note in sheet.notes)
        yield "</table:table>"
    yield "<table:database-ranges>"
    for number, sheet in enumerate(all_sheets):
        name = "'{}'".format(sheet.name.replace("'", "''"))
        area = quoteattr(f"{name}.A1:{name}.{xl_rowcol_to_cell(sheet.row_count, len(sheet.headers) - 1)}")
        yield (
            f'<table:database-range table:name="__Anonymous_Sheet_DB__{number}" '
            f'table:target-range-address={area} table:display-filter-buttons="true"/>'
        )
    yield "</table:database-ranges></office:spreadsheet></office:body></office:document-content>"


def _styles(widths: Iterable[int]) -> Iterator[str]:
    digits = '<number:number number:decimal-places="{0}" number:min-integer-digits="1" number:grouping="true"/>'
    long_parts = [f'<number:{part} number:style="long"/>' for part in ("year", "month", "day", "hours", "minutes")]
    date = "".join(f"{part}<number:text>{mark}</number:text>" for part, mark in zip(long_parts, "-- : ", strict=True))
    formats = {unit: ("number", digits.format(places)) for unit, places in DECIMALS.items()}
    formats |= {"share": ("percentage", digits.format(0) + "<number:text>%</number:text>"), "time": ("date", date)}
    for unit, (kind, body) in formats.items():
        yield f'<number:{kind}-style style:name="n-{unit}">{body}</number:{kind}-style>'
        yield f'<style:style style:name="{unit}" style:family="table-cell" style:data-style-name="n-{unit}"/>'
    yield (
        '<style:style style:name="header" style:family="table-cell"><style:table-cell-properties '
        'fo:wrap-option="wrap" fo:background-color="#e3e9f2" style:vertical-align="top"/>'
        '<style:text-properties fo:font-weight="bold"/></style:style>'
    )
    for width in widths:
        yield (
            f'<style:style style:name="w{width}" style:family="table-column">'
            f'<style:table-column-properties style:column-width="{width * 2}mm"/></style:style>'
        )


def _row(cells: Iterable[Cell], units: list[Unit], text_style: str = "") -> str:
    pairs = zip(cells, units, strict=False)
    return f"<table:table-row>{''.join([_cell(cell, unit, text_style) for cell, unit in pairs])}</table:table-row>"


def _cell(cell: Cell, unit: Unit, text_style: str) -> str:
    if cell is None:
        return "<table:table-cell/>"
    if isinstance(cell, str):
        text = f"<text:p>{escape(cell)}</text:p>"
        return f'<table:table-cell{text_style} office:value-type="string">{text}</table:table-cell>'
    value = f'"date" office:date-value="{rfc3339(cell)[:-1]}"' if unit == "time" else f'"float" office:value="{cell!r}"'
    return f'<table:table-cell table:style-name="{unit}" office:value-type={value}/>'


def _frozen_headers(all_sheets: list[Sheet]) -> Iterator[str]:
    item = '<config:config-item config:name="{}" config:type="{}">{}</config:config-item>'.format
    frozen = item("VerticalSplitMode", "short", 2) + item("VerticalSplitPosition", "int", 1)
    frozen += item("ActiveSplitRange", "short", 2) + item("PositionBottom", "int", 1)
    yield (
        f"{_XML}<office:document-settings {_ROOT}><office:settings>"
        '<config:config-item-set config:name="ooo:view-settings">'
        f'<config:config-item-map-indexed config:name="Views">'
        f"<config:config-item-map-entry>{item('ViewId', 'string', 'view1')}"
        '<config:config-item-map-named config:name="Tables">'
    )
    for sheet in all_sheets:
        yield f"<config:config-item-map-entry config:name={quoteattr(sheet.name)}>"
        yield f"{frozen}</config:config-item-map-entry>"
    yield (
        "</config:config-item-map-named></config:config-item-map-entry></config:config-item-map-indexed>"
        "</config:config-item-set></office:settings></office:document-settings>"
    )

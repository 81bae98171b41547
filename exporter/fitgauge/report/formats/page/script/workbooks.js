// XLSX and ODS, with the sheets and units of sheets.py. They are made here so that they hold the rows on screen.
import { named, report } from "./data.js";
import { totalOf } from "./sums.js";
import { printable, show } from "./units.js";

const SHEET_UNITS = { cores: ["cores", 1], bytes: ["MiB", 2 ** 20], seconds: ["hours", 3600], money: [report.currency, 1] };
const XML = '\x3c?xml version="1.0" encoding="UTF-8"?>';
const xmlText = (text) => printable(text).slice(0, 32000).replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

export function sheetsOf(tables, notes) {
  const sheet = (table, name, ...below) => {
    const total = ["pools", "bill"].includes(table.name) ? [["Total", ...table.columns.slice(1).map(({ key }) => totalOf(table, key))]] : [];
    const units = table.columns.map(({ unit }) => SHEET_UNITS[unit] ?? ["", 1]);
    const header = table.columns.map(({ title }, index) => (units[index][0] ? `${title} (${units[index][0]})` : title));
    const converted = (cell, index) => (typeof cell !== "number" ? cell : table.columns[index].unit === "time" ? show(cell, "time") : cell / units[index][1]);
    return { name, rows: [header, ...[...table.rows, ...total, ...below].map((row) => row.map(converted))] };
  };
  const pools = named(tables, "pools"), lines = [`${report.title}, ${show(report.time, "time")} UTC`, ...notes].map((note) => [note]);
  const summary = pools ? [sheet(pools, "Summary", [], ...lines)] : [];
  return [...summary, ...tables.filter((table) => table !== pools).map((table) => sheet(table, table.title))];
}

export function xlsx(sheets) {
  const OPEN_XML = "http://schemas.openxmlformats.org", RELATIONS = `${OPEN_XML}/officeDocument/2006/relationships`, MAIN = `xmlns="${OPEN_XML}/spreadsheetml/2006/main"`;
  const each = (text) => sheets.map((sheet, index) => text(index + 1, sheet)).join("");
  const relations = (inside) => `${XML}<Relationships xmlns="${OPEN_XML}/package/2006/relationships">${inside}</Relationships>`;
  const typed = (part, type) => `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`;
  const cell = (value) => (value === null ? "<c/>" : typeof value === "number" ? `<c><v>${value}</v></c>` : `<c t="inlineStr"><is><t xml:space="preserve">${xmlText(value)}</t></is></c>`);
  const worksheet = ({ rows }) => `${XML}<worksheet ${MAIN}><sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>` +
    `<cols><col min="1" max="${rows[0].length}" width="24" customWidth="1"/></cols><sheetData>${rows.map((row) => `<row>${row.map(cell).join("")}</row>`).join("")}</sheetData></worksheet>`;
  return zip([
    ["[Content_Types].xml", `${XML}<Types xmlns="${OPEN_XML}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
      `${typed("workbook", "sheet.main")}${each((number) => typed(`worksheets/sheet${number}`, "worksheet"))}</Types>`],
    ["_rels/.rels", relations(`<Relationship Id="rId1" Type="${RELATIONS}/officeDocument" Target="xl/workbook.xml"/>`)],
    ["xl/workbook.xml", `${XML}<workbook ${MAIN} xmlns:r="${RELATIONS}"><bookViews><workbookView/></bookViews><sheets>${each((number, { name }) => `<sheet name="${xmlText(name)}" sheetId="${number}" r:id="rId${number}"/>`)}</sheets></workbook>`],
    ["xl/_rels/workbook.xml.rels", relations(each((number) => `<Relationship Id="rId${number}" Type="${RELATIONS}/worksheet" Target="worksheets/sheet${number}.xml"/>`))],
    ...sheets.map((sheet, index) => [`xl/worksheets/sheet${index + 1}.xml`, worksheet(sheet)]),
  ]);
}

export function ods(sheets) {
  const TYPE = "application/vnd.oasis.opendocument.spreadsheet";
  const spaces = (...names) => names.map((name) => `xmlns:${name}="urn:oasis:names:tc:opendocument:xmlns:${name}:1.0"`).join(" ");
  const cell = (value) => (value === null ? "<table:table-cell/>" : typeof value === "number" ? `<table:table-cell office:value-type="float" office:value="${value}"/>`
    : `<table:table-cell office:value-type="string"><text:p>${xmlText(value)}</text:p></table:table-cell>`);
  const table = ({ name, rows }) => `<table:table table:name="${xmlText(name)}"><table:table-column table:number-columns-repeated="${rows[0].length}"/>` +
    `${rows.map((row) => `<table:table-row>${row.map(cell).join("") || cell(null)}</table:table-row>`).join("")}</table:table>`;
  const entry = (path, type) => `<manifest:file-entry manifest:full-path="${path}" manifest:media-type="${type}"/>`;
  return zip([
    ["mimetype", TYPE],
    ["META-INF/manifest.xml", `${XML}<manifest:manifest ${spaces("manifest")} manifest:version="1.2">${entry("/", TYPE)}${entry("content.xml", "text/xml")}</manifest:manifest>`],
    ["content.xml", `${XML}<office:document-content ${spaces("office", "table", "text")} office:version="1.2"><office:body><office:spreadsheet>${sheets.map(table).join("")}</office:spreadsheet></office:body></office:document-content>`],
  ]);
}

// A ZIP file whose members are stored as they are.
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => Array.from({ length: 8 }).reduce((crc) => (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0), byte));

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}

// Little-endian halves: a field of four bytes is given by `long`.
const shorts = (...values) => Uint8Array.from(values.flat().flatMap((value) => [value & 255, value >>> 8]));
const long = (value) => [value & 0xffff, value >>> 16];

function zip(members) {
  const files = [], directory = [];
  let offset = 0, directorySize = 0;
  for (const member of members) {
    const [name, content] = member.map((text) => new TextEncoder().encode(text));
    const fields = [20, 0, 0, 0, 33, ...long(crc32(content)), ...long(content.length), ...long(content.length), name.length, 0]; // 33 is 1980-01-01
    files.push(shorts(long(0x04034b50), fields), name, content);
    directory.push(shorts(long(0x02014b50), 20, fields, 0, 0, 0, long(0), long(offset)), name);
    offset += 30 + name.length + content.length;
    directorySize += 46 + name.length;
  }
  return new Blob([...files, ...directory, shorts(long(0x06054b50), 0, 0, members.length, members.length, long(directorySize), long(offset), 0)]);
}

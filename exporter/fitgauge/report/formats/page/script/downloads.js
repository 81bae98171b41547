// Files of the rows on screen. None comes from the daemon, whose rows would be those of a later tick.
import { view } from "./address.js";
import { report } from "./data.js";
import { make } from "./elements.js";
import { printable, rfc3339 } from "./units.js";
import { ods, sheetsOf, xlsx } from "./workbooks.js";

export function save(name, content) {
  const address = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  make("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

export function csv(table) {
  const field = (cell, index) => {
    if (typeof cell !== "string") return cell !== null && table.columns[index].unit === "time" ? rfc3339(cell) : cell ?? "";
    const text = printable(cell).replace(/^(?= *[=+\-@])/, "'"); // or a spreadsheet would run it
    return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return [table.columns.map((column) => column.key), ...table.rows].map((row) => `${row.map(field).join(",")}\n`).join("");
}

export function json(tables, notes, explanations = []) {
  const head = { version: 1, title: report.title, time: rfc3339(report.time), timestamp: report.time, notes, currency: report.currency || null };
  const records = tables.map(({ name, columns, rows }) => [name, rows.map((row) => Object.fromEntries(columns.map(({ key }, index) => [key, row[index]])))]);
  return `${JSON.stringify({ ...head, ...Object.fromEntries(records), explanations, layout: report.tables })}\n`;
}

// CSV holds the open table. The others hold every table, and that one as it is searched and sorted.
export function download(format, { table, tables: filtered, notes: given, explanations }) {
  const tables = filtered.map((each) => (each.name === table.name ? table : each));
  const notes = view.search ? [...given, `${table.title} has only the rows with "${view.search}".`] : given;
  if (format === "csv") save(`fitgauge-${table.name}.csv`, csv(table));
  else save(`fitgauge-report.${format}`, format === "json" ? json(tables, notes, explanations) : { xlsx, ods }[format](sheetsOf(tables, notes)));
}

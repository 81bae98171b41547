// A table's search box and its order. The search reads only what a row shows, so that each match can be seen.
import { shownTexts } from "./columns.js";
import { cellOf, listOf, namesOf, report } from "./data.js";
import { inPlainWords } from "./elements.js";

const searchedText = new WeakMap();

function wordTest(table, word) {
  // `node=general-1` is that node alone. Links are made of these.
  const [, key, value] = word.match(/^(\w+)=(.*)/) ?? [];
  if (key && Object.hasOwn(table.at, key)) return (row) => String(cellOf(table, row, key) ?? "") === value;
  const keys = shownTexts(table), coded = keys.filter((each) => report.codedColumns.includes(each)), wanted = word.toLowerCase();
  const textOf = (row) => {
    const cells = keys.map((each) => (coded.includes(each) ? inPlainWords(cellOf(table, row, each) ?? "") : cellOf(table, row, each)));
    // With its name as the terminal gives it, so that shop/cart finds it.
    return [namesOf(table, row, table.named_by).join("/"), ...cells].join(" ").toLowerCase();
  };
  // A finding's whole name, as an alert gives it, finds its plain words.
  const name = Object.keys(report.plainWords).find((each) => each.toLowerCase() === wanted);
  return (row) => {
    if (!searchedText.has(row)) searchedText.set(row, textOf(row));
    return searchedText.get(row).includes(wanted) || (name && coded.some((each) => listOf(cellOf(table, row, each)).includes(name)));
  };
}

// The rows on screen: those that have each of the words, in the order that was asked for.
export function searchedAndSorted(table, search, sort) {
  const tests = search.split(/\s+/).filter(Boolean).map((word) => wordTest(table, word));
  const rows = table.rows.filter((row) => tests.every((test) => test(row)));
  const index = table.columns.findIndex((column) => column.key === sort.replace(/^-/, "")), sign = sort[0] === "-" ? -1 : 1;
  // Unknown is not small: it goes last either way.
  if (index >= 0) rows.sort(({ [index]: a }, { [index]: b }) => (a === null || b === null ? (a === null) - (b === null) : sign * ((a > b) - (a < b))));
  return { ...table, rows };
}

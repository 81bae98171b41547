// Commands and addresses that choose the same workloads as the page.
import { queryOf } from "./address.js";
import { allWorkloads, containersOf, report, workloadId } from "./data.js";
import { FILTERS, isFiltered, NO_FILTERS, shownRows } from "./filters.js";
import { counted, printable, UNPRINTABLE } from "./units.js";

const MOST_NAMED = 100;

export function quoted(word) {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const asBytes = (character) => [...new TextEncoder().encode(character)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `$'${word.replace(/['\\!]/g, asBytes).replace(UNPRINTABLE, asBytes)}'`;
}
export const patternOf = ([namespace, , name]) => `${namespace}/${name}`.replace(/[*?[]/g, "[$&]");

// Each once, and only those that have advice to give.
export function workloadsOf(table) {
  const ids = new Set(table.rows.map((row) => workloadId(table, row)));
  return [...ids].filter((id) => containersOf.has(id)).map((id) => JSON.parse(id));
}

// The report's own filters and the page's as one. Where that takes in other workloads, each is named.
export function choiceOf(workloads, filters) {
  const chosen = Object.fromEntries(FILTERS.map((key) => [key, filters[key].length ? filters[key] : report.filters[key]]));
  chosen.selector = [report.filters.selector, filters.selector].map((each) => each.trim().replace(/,$/, "")).filter(Boolean).join(",");
  const extra = (some) => workloadsOf(shownRows(allWorkloads, some)).length - workloads.length;
  // A value of the page's that the report's own filter left out would widen it.
  const widens = FILTERS.some((key) => key !== "selector" && report.filters[key].length && filters[key].some((each) => !report.filters[key].includes(each)));
  if (!widens && !extra(filters)) return { chosen };
  if (workloads.length > MOST_NAMED) return { chosen, caveat: `It takes in more than these rows: it has no search, and ${counted(workloads.length, "workload")} are too many to name. Choose them with the filters.` };
  const kinds = [...new Set(workloads.map(([, kind]) => kind))], names = { ...NO_FILTERS, workload: [...new Set(workloads.map(patternOf))] };
  const namesakes = isFiltered(report.filters) || extra(names) > 0;
  const others = extra({ ...filters, ...names, kind: kinds });
  return { chosen: { ...names, kind: namesakes ? kinds : [] }, caveat: others > 0 && `It also takes in ${counted(others, "workload")} of another kind with the same name.` };
}

export const BRAKES = { min_confidence: report.brakes.min_confidence, max_cut: report.brakes.max_cut === null ? "" : `${+(report.brakes.max_cut * 100).toFixed(6)}%` };
const daemonAddress = () => location.origin + location.pathname.replace(/\/report$/, "");
export const isServed = report.served && location.protocol.startsWith("http");

export function commandOf(start, values) {
  const flags = [...queryOf(values)].map(([key, value]) => `--${key.replace("_", "-")}${value.startsWith("-") ? "=" : " "}${quoted(value)}`);
  const source = isServed ? [`--exporter ${quoted(daemonAddress())}`] : report.demo ? ["--demo"] : [];
  return ["fitgauge", start, ...source, ...flags].join(" ");
}
export const SOURCE_HINT = isServed || report.demo ? "" : " Add the flags that gave this report its cluster and history.";

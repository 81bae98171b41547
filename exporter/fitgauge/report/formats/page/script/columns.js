// What a table shows of a row. A column here is { key, title, numeric, content(row) }; without a key it can't be sorted.
import { addressOf, searchFor, tabAddress, view } from "./address.js";
import { allTables, allWorkloads, cellOf, columnOf, CONTAINER, containersOf, grouped, idOf, isAdvice, isFleet, listOf, named, namesOf, report, resources, workloadId } from "./data.js";
import { arrow, bar, inPlainWords, make, tag, withCode } from "./elements.js";
import { NO_FILTERS } from "./filters.js";
import { inWords, show } from "./units.js";

export const inCluster = (table, row) => isFleet && { cluster: [cellOf(table, row, "cluster")] };

// A finding on a whole pod leads to its largest container.
export function containerAddress(table, row) {
  const name = cellOf(table, row, "container");
  const own = containersOf.get(workloadId(table, row))?.find((each) => name === "" || cellOf(allWorkloads, each, "container") === name);
  return own && addressOf({ open: namesOf(allWorkloads, own, CONTAINER) });
}

export function nameOf(table, row, insteadOfKind) {
  if (!("container" in table.at)) {
    const names = namesOf(table, row, table.named_by), name = names.pop(), within = names.filter(Boolean).join(" / ");
    return [make("b", name || "The node itself"), within !== "" && make("small", within)];
  }
  const [namespace, kind, workload, container] = namesOf(table, row, CONTAINER);
  const place = [cellOf(table, row, "cluster"), namespace, insteadOfKind ?? kind, cellOf(table, row, "node_pool")].filter(Boolean).join(" \u00b7 ");
  return [make("b", workload), container && make("span.container", ` / ${container}`), make("small", place)];
}

// Under a row's name: findings, cautions and verdicts as tags, and any other remark as a line.
export function remarksOf(table, row) {
  const isTag = (key) => key === "expected" || report.codedColumns.includes(key);
  const under = (keys) => [...new Set(keys.flatMap((key) => listOf(cellOf(table, row, key))))];
  return [under(table.remarks.filter(isTag)).map(tag), under(table.remarks.filter((key) => !isTag(key))).map((text) => make("small.limit", text))];
}

function plainColumn(table, column, title = column.short) {
  const { key, unit } = column, isText = unit === "text";
  const content = (row) => {
    const cell = cellOf(table, row, key), lowest = cellOf(table, row, column.low);
    if (cell === null) return "";
    if (key === "reason") return tag(cell);
    if (report.codedColumns.includes(key)) return inPlainWords(cell);
    if (key === "remedy") return withCode(report.remedies[cellOf(table, row, "reason")]);
    if (isText) return key === "outcome" && report.harmfulOutcomes.includes(cell) ? make("span.loss", cell) : cell;
    const text = (lowest === null ? "" : `${show(lowest, unit)}\u2013`) + show(cell, unit);
    const frees = /_(reclaimable|saved)_/.test(key);
    return make(frees && cell > 0 ? "span.gain" : frees && cell < 0 ? "span.loss" : cell ? "span" : "span.faint", text);
  };
  return { key, title: unit === "money" && report.currency ? `${title}, ${report.currency}` : title, numeric: !isText, content };
}

// "limit 1Gi -> 2Gi" where the advice changes it.
export function limitChange(table, row, resource) {
  const [now, advised] = namesOf(table, row, [resource.key("limit"), resource.key("limit_recommended")]);
  const changes = listOf(cellOf(table, row, "limits_removed")).includes(resource.slug) || (advised !== null && advised !== now);
  return changes ? make("small.limit", "limit ", make("span", show(now, resource.unit, "none"), arrow(), show(advised, resource.unit, "none"))) : null;
}

function resourceColumns(table, resource) {
  const [request, usage, advice, frees] = ["request", "usage", "recommended", "reclaimable"].map((name) => plainColumn(table, columnOf(table, resource.key(name))));
  const ratio = plainColumn(table, columnOf(table, `${resource.slug}_request_to_usage_ratio`), `${resource.noun} request \u00f7 used`);
  const amounts = (row) => ({ request: cellOf(table, row, request.key), usage: cellOf(table, row, usage.key), advice: cellOf(table, row, advice.key) });
  const withLimit = { ...advice, content: (row) => [advice.content(row), limitChange(table, row, resource)] };
  const unused = columnOf(table, resource.key("unused")), waste = unused.short ? [plainColumn(table, unused)] : [withLimit, frees]; // there is no advice, or there is
  return [{ title: "", look: "bars", content: (row) => bar(amounts(row)) }, { ...request, look: "first" }, usage, ratio, ...waste];
}

const allBlockers = named(allTables, "blockers");
const nodeId = (table, row) => idOf(namesOf(table, row, ["cluster", "node"]));
const blockersByNode = grouped(allBlockers?.rows ?? [], (row) => nodeId(allBlockers, row));

function nodeGauge(table, { slug, noun, unit, key }) {
  const content = (row) => {
    const [whole, request, usage, advice] = namesOf(table, row, ["allocatable", "request", "usage", "recommended"].map(key));
    const words = [[request, "requested"], [usage, "used"], [advice, "advised"]].map(([amount, word]) => make("span", make("b", show(amount, unit, "unknown")), ` ${word}`));
    return [make("div.scale", bar({ whole, request, usage, advice }), make("span", inWords(whole, unit))), make("p.amounts", words)];
  };
  return { key: `${slug}_requests_ratio`, title: noun, look: "gauge", content };
}

function keeper(table, row) {
  const [node, state, reasons, share] = namesOf(table, row, ["node", "scale_down", "kept_by", "scale_down_utilization_ratio"]);
  if (state === "candidate") return [make("span.tag.good", "No blocker"), make("small", "It may go once its pods fit elsewhere.")];
  if (state === "blockers unknown") return [make("span.tag", "Unknown"), make("small", "It is idle, but disruption budgets can't be read.")];
  // The autoscaler judges a GPU node by its GPUs alone, which have no bar.
  const [gpus, requested] = namesOf(table, row, ["gpu_allocatable", "gpu_scheduled"]);
  const ofGpus = gpus > 0 && Math.abs(requested / gpus - share) < 0.001 ? " of its GPUs" : "";
  if (!state) return share === null ? make("span.faint", "unknown") : [make("span.tag", "Its requests"), make("small", `At ${show(share, "share")}${ofGpus}, it is too full to scale down.`)];
  return listOf(reasons).map((reason) => {
    const rows = (blockersByNode.get(nodeId(table, row)) ?? []).filter((each) => cellOf(allBlockers, each, "reason") === reason && cellOf(allBlockers, each, "pod"));
    const pods = rows.slice(0, 2).map((each) => namesOf(allBlockers, each, ["namespace", "pod"]).join("/")).join(", ");
    const href = tabAddress("blockers", { ...NO_FILTERS, node_pool: view.node_pool, ...inCluster(table, row), search: searchFor({ node }) });
    return make("div", make("a.tag.warn", { href, title: reason }, inPlainWords(reason)), make("small", pods + (rows.length > 2 ? ` and ${rows.length - 2} more` : "")));
  });
}

function nodeColumns(table) {
  const keptBy = { key: "scale_down", title: "What keeps it", look: "keeper", content: (row) => keeper(table, row) };
  return [plainColumn(table, columnOf(table, "node_pool")), ...resources.map((resource) => nodeGauge(table, resource)), keptBy];
}

export function columnsOf(table) {
  if (table.name === "nodes") return nodeColumns(table);
  const own = table.name === "workloads" && isAdvice ? resources.flatMap((resource) => resourceColumns(table, resource)) : [];
  const isShown = ({ key, short }) => short && !own.some((each) => each.key === key) && !(key === "node_pool" && "container" in table.at);
  return [...table.columns.filter(isShown).map((column) => plainColumn(table, column)), ...own];
}

// The keys of the texts that a row has on screen before it is opened.
export function shownTexts(table) {
  const name = "container" in table.at ? ["cluster", ...CONTAINER, "node_pool"] : table.named_by;
  const columns = table.name === "nodes" ? ["node_pool", "kept_by"] : columnsOf(table).map((column) => column.key);
  return [...new Set([...name, ...table.remarks, ...columns])].filter((key) => columnOf(table, key)?.unit === "text");
}

// All that is known of a row, but for the columns `without`.
export function figures(table, row, without) {
  const known = table.columns.filter(({ key }, index) => row[index] !== null && row[index] !== "" && !without.includes(key));
  return make("dl.figures", known.map((column) => make("div", make("dt", column.title), make("dd", plainColumn(table, column).content(row)))));
}

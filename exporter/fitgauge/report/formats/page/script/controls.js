// The filters' fields, the download buttons and the tabs.
import { go, isTypingIn, tabAddress, view } from "./address.js";
import { allParts, allTables, cellOf, hasOverview, idOf, isAdvice, listOf, named, report, workloadFacts } from "./data.js";
import { download } from "./downloads.js";
import { button, byId, make } from "./elements.js";
import { FILTERS, isFiltered, NO_FILTERS } from "./filters.js";
import { parseSelector } from "./matching.js";
import { show } from "./units.js";

const SELECTS = { node_pool: "node_pool", namespace: "namespace", kind: "workload_kind", team: "team" }; // and their columns
const choices = Object.fromEntries(Object.entries(SELECTS).map(([key, column]) => {
  const cells = new Set([...allTables, ...allParts].flatMap((table) => (column in table.at ? table.rows.map((row) => cellOf(table, row, column)) : [])));
  const values = key === "team" ? [...workloadFacts.values()].map((each) => each.team) : [...cells].flatMap(listOf);
  return [key, [...new Set(values)].filter(Boolean).sort()];
}));

export function setUpControls(onScreen) {
  for (const key of Object.keys(SELECTS)) byId(key).onchange = () => go({ [key]: JSON.parse(byId(key).value) });
  byId("workload").oninput = () => go({ workload: byId("workload").value.split(/\s+/).filter(Boolean) }, "workload");
  byId("selector").oninput = () => go({ selector: byId("selector").value.trim() }, "selector");
  byId("clear").onclick = () => go({ ...NO_FILTERS, search: "" });
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("downloads").append(...["csv", "xlsx", "ods", "json"].map((format) => button("button", format.toUpperCase(), () => download(format, onScreen()))));
}

export function drawFilters() {
  for (const key of Object.keys(SELECTS)) {
    // An address may give several values, or one that this report lacks.
    const lists = new Map([[], ...choices[key].map((value) => [value]), view[key]].map((values) => [idOf(values), values.join(", ") || "All"]));
    if (byId(key).length !== lists.size || ![...byId(key).options].some((option) => option.value === idOf(view[key]))) {
      byId(key).replaceChildren(...[...lists].map(([value, text]) => new Option(text, value)));
    }
    byId(key).value = idOf(view[key]);
    byId(key).parentElement.hidden = lists.size === 1;
  }
  for (const [key, text] of [["workload", view.workload.join(" ")], ["selector", view.selector]]) {
    if (!isTypingIn(key)) byId(key).value = text;
  }
  for (const key of FILTERS) byId(key).classList.toggle("set", view[key].length > 0);
  byId("clear").disabled = !isFiltered(view) && !view.search;
  byId("problem").hidden = parseSelector(view.selector) !== null;
  byId("problem").textContent = `"${view.selector}" is not a label selector (such as role=worker,zone in (a,b)), so no workload is shown.`;
}

const TAB_TITLES = { overview: "Overview", blockers: "Blockers", changes: "Past changes", change: "Get the patch" };
export const TABS = [...(hasOverview ? ["overview"] : []), ...allTables.map((table) => table.name), ...(isAdvice ? ["change"] : [])];

export function drawTabs(tables, current) {
  byId("tabs").replaceChildren(...TABS.map((name) => {
    const table = named(tables, name), title = TAB_TITLES[name] ?? table.title;
    const count = table && (report.unknownTables.includes(name) && !table.rows.length ? "unknown" : show(table.rows.length, "count"));
    return make(name === "change" ? "a.last" : "a", { id: `tab-${name}`, href: tabAddress(name) }, name === current && { "aria-current": "page" }, title, count && make("small", count));
  }));
}

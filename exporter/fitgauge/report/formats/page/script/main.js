// Draws the view that the address names, with the filters' fields and the tabs above it.
import { go, isTypingIn, readAddress, tabAddress, view } from "./address.js";
import { changeView } from "./change.js";
import { containerView } from "./container.js";
import { allParts, allTables, cellOf, hasChanges, hasOverview, idOf, isFleet, listOf, named, report, workloadFacts } from "./data.js";
import { download } from "./downloads.js";
import { button, byId, make } from "./elements.js";
import { filteredTables, FILTERS, isFiltered, isUnknown, NO_FILTERS, searchedAndSorted } from "./filters.js";
import { parseSelector } from "./matching.js";
import { notesOf } from "./notes.js";
import { overview } from "./overview.js";
import { headline } from "./sums.js";
import { fitTable, tableView } from "./table.js";
import { tiles } from "./tiles.js";
import { show } from "./units.js";

const SELECTS = isFleet ? { cluster: "cluster" } : { node_pool: "node_pool", namespace: "namespace", kind: "workload_kind", team: "team" }; // and their columns
const choices = Object.fromEntries(Object.entries(SELECTS).map(([key, column]) => {
  const cells = new Set([...allTables, ...allParts].flatMap((table) => (column in table.at ? table.rows.map((row) => cellOf(table, row, column)) : [])));
  const values = isFleet ? Object.keys(report.clusters) : key === "team" ? [...workloadFacts.values()].map((each) => each.team) : [...cells].flatMap(listOf);
  return [key, [...new Set(values)].filter(Boolean).sort()];
}));

function setUpControls() {
  document.body.classList.toggle("fleet", isFleet);
  for (const field of byId("filters").querySelectorAll("select, input")) field.parentElement.hidden = !FILTERS.includes(field.id);
  for (const key of Object.keys(SELECTS)) byId(key).onchange = () => go({ [key]: JSON.parse(byId(key).value) });
  byId("workload").oninput = () => go({ workload: byId("workload").value.split(/\s+/).filter(Boolean) }, "workload");
  byId("selector").oninput = () => go({ selector: byId("selector").value.trim() }, "selector");
  byId("clear").onclick = () => go({ ...NO_FILTERS, search: "" });
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("downloads").append(...["csv", "xlsx", "ods", "json"].map((format) => button("button", format.toUpperCase(), () => download(format, onScreen()))));
}

function drawFilters() {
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
  byId("problem").hidden = isFleet || parseSelector(view.selector) !== null;
  byId("problem").textContent = `"${view.selector}" is not a label selector (such as role=worker,zone in (a,b)), so no workload is shown.`;
}

const TAB_TITLES = { overview: "Overview", blockers: "Blockers", changes: "Past changes", change: "Get the patch" };
const TABS = [...(hasOverview ? ["overview"] : []), ...allTables.map((table) => table.name), ...(hasChanges ? ["change"] : [])];

function drawTabs(tables, current) {
  byId("tabs").replaceChildren(...TABS.map((name) => {
    const table = named(tables, name), title = TAB_TITLES[name] ?? table.title;
    const count = table && (isUnknown(name, view) && !table.rows.length ? "unknown" : show(table.rows.length, "count"));
    return make(name === "change" ? "a.last" : "a", { id: `tab-${name}`, href: tabAddress(name) }, name === current && { "aria-current": "page" }, title, count && make("small", count));
  }));
}

let lastFiltered = {};

export function onScreen() {
  const filters = idOf(FILTERS.map((key) => view[key]));
  if (lastFiltered.filters !== filters) {
    const tables = filteredTables(view);
    lastFiltered = { filters, tables, notes: notesOf(named(tables, "workloads"), view), answer: hasOverview && headline(tables) };
  }
  const { tables } = lastFiltered, tab = TABS.includes(view.tab) ? view.tab : TABS[0];
  const table = searchedAndSorted(named(tables, tab === "change" ? view.of : tab) ?? tables[0], view.search, view.sort);
  return { ...lastFiltered, tab, table };
}

function draw() {
  const focused = document.activeElement.id, wasOpen = idOf(view.open ?? []), main = document.querySelector("main");
  readAddress();
  const isOpen = view.open.length > 0, { tab, tables, table, notes, answer } = onScreen();
  byId("summary").hidden = byId("downloads").hidden = isOpen;
  drawFilters();
  byId("answer").replaceChildren(...tiles(tables, answer));
  byId("notes").textContent = notes.join(isFleet ? "\n" : " ");
  drawTabs(tables, tab);
  const content = isOpen ? containerView(view.open) : tab === "overview" ? overview(tables, answer) : tab === "change" ? changeView(table, notes) : tableView(table);
  if (main.firstChild !== content) main.replaceChildren(content);
  fitTable();
  // What had the focus may have been drawn anew.
  if (isOpen && wasOpen !== idOf(view.open)) {
    scrollTo(0, 0);
    byId("heading")?.focus({ preventScroll: true });
  } else if (focused) byId(focused)?.focus({ preventScroll: true });
}

byId("title").textContent = `${report.title} \u00b7 ${show(report.time, "time")} UTC`;
setUpControls();
addEventListener("redraw", draw);
addEventListener("resize", fitTable);
draw();

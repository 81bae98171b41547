// Draws the view that the address names, with the filters' fields and the tabs above it.
import { addressOf, go, isTypingIn, place, readAddress, tabAddress, takeArrival, view } from "./address.js";
import { withBill } from "./bill.js";
import { changeView } from "./change.js";
import { containerView } from "./container.js";
import { allParts, allTables, cellOf, hasChanges, hasOverview, idOf, isFleet, isLoading, listOf, named, readExtras, report, workloadFacts } from "./data.js";
import { download } from "./downloads.js";
import { button, byId, card, empty, make } from "./elements.js";
import { filteredTables, FILTERS, isFiltered, isUnknown, narrowsPools, NO_FILTERS } from "./filters.js";
import { asTyped, globsOf, parseSelector } from "./matching.js";
import { partsCard } from "./money.js";
import { notesOf, warningsOf } from "./notes.js";
import { overview } from "./overview.js";
import { searchedAndSorted } from "./search.js";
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
  byId("workload").oninput = () => go({ workload: globsOf(byId("workload").value) }, "workload");
  byId("selector").oninput = () => go({ selector: byId("selector").value.trim() }, "selector");
  byId("clear").onclick = () => go({ ...NO_FILTERS, search: "" });
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("downloads").append(...["csv", "xlsx", "ods", "json"].map((format) => button("button", format.toUpperCase(), () => download(format, onScreen()))));
  // On a narrow screen these are folded, so that the answer comes first.
  for (const name of ["filters", "downloads"]) {
    byId(`unfold-${name}`).onclick = () => byId(`unfold-${name}`).setAttribute("aria-expanded", byId(name).classList.toggle("unfolded"));
  }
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
  for (const [key, text] of [["workload", asTyped(view.workload)], ["selector", view.selector]]) {
    if (!isTypingIn(key)) byId(key).value = text;
  }
  for (const key of FILTERS) byId(key).classList.toggle("set", view[key].length > 0);
  byId("clear").disabled = !isFiltered(view) && !view.search;
  const count = FILTERS.filter((key) => view[key].length).length;
  byId("unfold-filters").textContent = count ? `Filters (${count})` : "Filters";
  byId("unfold-filters").classList.toggle("set", count > 0);
}

// Totals of no workload at all would read as "nothing to free, and nothing at risk".
function whyNothing(tables) {
  if (isFleet) return "";
  if (parseSelector(view.selector) === null) return `"${view.selector}" is not a label selector (such as role=worker,zone in (a,b)), so no workload is shown.`;
  const ofWorkloads = tables.filter((table) => "workload" in table.at || !narrowsPools(view));
  if (!isFiltered(view) || ofWorkloads.some((table) => table.rows.length && !IN_OVERVIEW.includes(table.name))) return "";
  const chosen = FILTERS.filter((key) => view[key].length).map((key) => (key === "workload" ? `name ${asTyped(view.workload)}` : `${report.filterNouns[key] ?? key} ${[view[key]].flat().join(", ")}`));
  return `No workload matches ${chosen.join(" and ")}.`;
}

function drawNotes(warnings, explanations) {
  byId("warnings").replaceChildren(...warnings.map((note) => make("li", note)));
  byId("explanations").replaceChildren(...explanations.map((note) => make("li", note)));
  byId("explanations").parentElement.hidden = !explanations.length;
}

const TAB_TITLES = { overview: "Overview", blockers: "Blockers", changes: "Past changes", change: "Get the patch" };
const IN_OVERVIEW = hasOverview ? ["bill", "savings"] : [];
const TABS = [...(hasOverview ? ["overview"] : []), ...allTables.map((table) => table.name).filter((name) => !IN_OVERVIEW.includes(name)), ...(hasChanges ? ["change"] : [])];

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
    const tables = isFleet ? filteredTables(view) : withBill(filteredTables(view));
    const [notes, warnings] = [notesOf, warningsOf].map((read) => read(named(tables, "workloads"), view));
    const explanations = notes.filter((note) => !warnings.includes(note));
    lastFiltered = { filters, tables, notes, warnings, explanations, answer: hasOverview && headline(tables) };
  }
  const { tables } = lastFiltered, tab = TABS.includes(view.tab) ? view.tab : TABS[0];
  const table = searchedAndSorted(named(tables, tab === "change" ? view.of : tab) ?? tables[0], view.search, view.sort);
  return { ...lastFiltered, tab, table };
}

const needsExtras = () => view.open.length > 0 || view.tab === "change";

function draw() {
  const focused = document.activeElement.id, wasOpen = view.open ?? [], main = document.querySelector("main");
  readAddress();
  const { scroll } = place(), arrival = takeArrival();
  const isOpen = view.open.length > 0, { tab, tables, table, notes, warnings, explanations, answer } = onScreen();
  byId("summary").hidden = byId("downloads").hidden = byId("unfolding").hidden = isOpen;
  drawFilters();
  const problem = whyNothing(tables);
  Object.assign(byId("problem"), { hidden: !problem, textContent: problem });
  byId("answer").replaceChildren(...(problem ? [] : tiles(tables, answer)));
  drawNotes(warnings, explanations);
  drawTabs(tables, tab);
  const content = needsExtras() && isLoading() ? card("Loading", empty("The charts and patches are on their way."))
    : isOpen ? containerView(view.open) : tab === "overview" ? overview(tables, answer) : tab === "change" ? changeView(table, notes) : tableView(table);
  if (main.lastChild !== content) main.replaceChildren(content);
  // The table stays where it is, so that typing in its search box goes on.
  if (main.firstChild !== content) main.firstChild.remove();
  if (!isOpen && tab === "teams" && named(tables, "bill") && answer.bill) main.prepend(partsCard(answer.bill, tables, Infinity));
  fitTable();
  const hasOpened = isOpen && idOf(wasOpen) !== idOf(view.open), hasClosed = !isOpen && wasOpen.length > 0;
  if (arrival === "back" || hasClosed) scrollTo(0, scroll);
  else if (hasOpened) scrollTo(0, 0);
  else if (arrival === "link" && byId("tabs").getBoundingClientRect().top < 0) byId("tabs").scrollIntoView();
  // What had the focus may have been drawn anew.
  const closedRow = hasClosed && [...main.querySelectorAll("a.name")].find((link) => link.getAttribute("href") === addressOf({ open: wasOpen }));
  (hasOpened ? byId("heading") : closedRow || (focused && byId(focused)) || null)?.focus({ preventScroll: true });
}

byId("title").textContent = `${report.title} \u00b7 ${show(report.time, "time")} UTC`;
byId("explanations").parentElement.open = getComputedStyle(byId("unfolding")).display === "none"; // where there is room
setUpControls();
addEventListener("redraw", draw);
addEventListener("resize", fitTable);
addEventListener("DOMContentLoaded", () => {
  try {
    readExtras();
  } finally {
    if (needsExtras()) draw();
  }
});
draw();

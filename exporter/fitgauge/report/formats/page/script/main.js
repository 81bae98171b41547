// Draws the view that the address names.
import { readAddress, view } from "./address.js";
import { changeView } from "./change.js";
import { containerView } from "./container.js";
import { drawFilters, drawTabs, setUpControls, TABS } from "./controls.js";
import { hasOverview, idOf, named, report } from "./data.js";
import { byId } from "./elements.js";
import { filteredTables, FILTERS, searchedAndSorted } from "./filters.js";
import { notesOf } from "./notes.js";
import { overview } from "./overview.js";
import { headline } from "./sums.js";
import { fitTable, tableView } from "./table.js";
import { tiles } from "./tiles.js";
import { show } from "./units.js";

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
  byId("notes").textContent = notes.join(" ");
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
setUpControls(onScreen);
addEventListener("redraw", draw);
addEventListener("resize", fitTable);
draw();

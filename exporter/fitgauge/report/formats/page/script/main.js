// Draws the view that the address names.
let lastFiltered = {};

function onScreen() {
  const filters = idOf(FILTERS.map((key) => view[key]));
  if (lastFiltered.filters !== filters) {
    const tables = filteredTables(view);
    lastFiltered = { filters, tables, notes: notesOf(tables, view) };
  }
  const { tables, notes } = lastFiltered, tab = TABS.includes(view.tab) ? view.tab : TABS[0];
  const table = searchedAndSorted(named(tables, tab === "change" ? view.of : tab) ?? tables[0], view.search, view.sort);
  return { tab, tables, table, notes };
}

let drawnAddress = null;

function draw() {
  const focused = document.activeElement.id, wasOpen = idOf(view?.open ?? []), main = document.querySelector("main");
  if (drawnAddress !== location.hash) drawnRows = FIRST_ROWS;
  drawnAddress = location.hash;
  readAddress();
  const isOpen = view.open.length > 0, { tab, tables, table, notes } = onScreen();
  byId("summary").hidden = byId("downloads").hidden = isOpen;
  drawFilters();
  byId("answer").replaceChildren(...tiles(tables));
  byId("notes").textContent = notes.join(" ");
  drawTabs(tables, tab);
  const content = isOpen ? containerView(view.open) : tab === "overview" ? overview(tables) : tab === "change" ? changeView(table, notes) : tableView(table);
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
addEventListener("popstate", () => {
  lastTypedIn = null;
  draw();
});
addEventListener("resize", fitTable);
draw();

// One table, with its search box. Only the first rows are drawn; totals and downloads take in all.
import { go, redraw, tabAddress, view } from "./address.js";
import { columnsOf, containerAddress, figures, nameOf, tagsOf } from "./columns.js";
import { cellOf, columnOf, hasChanges } from "./data.js";
import { BAR_KEYS, button, legend, make, toneOf } from "./elements.js";
import { isUnknown } from "./filters.js";
import { totalOf } from "./sums.js";
import { counted, show } from "./units.js";

const FIRST_ROWS = 100;
let drawnRows, drawnAddress;

function heading(column) {
  const { key, title, numeric, look } = column, direction = view.sort === key ? "ascending" : view.sort === `-${key}` && "descending";
  const descending = direction ? direction === "ascending" : numeric;
  const sorter = key && button("button", title, () => go({ sort: descending ? `-${key}` : key }), { id: `sort-${key}` });
  return make(`th.${numeric ? "number" : ""}.${look ?? ""}`, { scope: "col" }, sorter, direction && { "aria-sort": direction });
}
const cellElement = (column, content) => make(`td.${column.numeric ? "number" : ""}.${column.look ?? ""}`, { "data-title": column.title }, content || null);

function line(table, row, columns) {
  const address = containerAddress(table, row);
  const expand = (opener) => {
    const wasOpen = opener.ariaExpanded === "true";
    opener.ariaExpanded = !wasOpen;
    if (wasOpen) return element.nextElementSibling.remove();
    const without = [...table.named_by, ...columns.filter((column) => column.look !== "gauge").map((column) => column.key)];
    element.after(make("tr.detail", make("td", { colspan: columns.length + 1 }, figures(table, row, without))));
  };
  const name = address ? make("a.name", { href: address }, nameOf(table, row)) : button("button.name", nameOf(table, row), expand, { "aria-expanded": false });
  const tone = toneOf(cellOf(table, row, "expected"));
  const element = make(`tr.row.${tone}`, make("td", name, tagsOf(table, row)), columns.map((column) => cellElement(column, column.content(row))));
  element.onclick = (event) => event.target.closest("a, button, code") || !getSelection().isCollapsed || name.click();
  return element;
}

function totalLine(table, columns) {
  const isSummed = ({ key }) => columnOf(table, key)?.summed;
  const totals = columns.map((column) => cellElement(column, isSummed(column) && show(totalOf(table, column.key), columnOf(table, column.key).unit, "unknown")));
  return table.rows.length > 1 && columns.some(isSummed) && make("tfoot", make("tr", make("td", "Total"), totals));
}

const searchBox = make("input", { id: "search", type: "search", placeholder: "Search these rows", "aria-label": "Search these rows" });
searchBox.oninput = () => go({ search: searchBox.value }, "search");
const tools = make("span.tools"), rowsHolder = make("div.rows");
const tableCard = make("section.card.flush", make("div.toolbar", searchBox, tools), rowsHolder); // kept, so that typing goes on

export function tableView(table) {
  if (drawnAddress !== location.hash) [drawnRows, drawnAddress] = [FIRST_ROWS, location.hash];
  const columns = columnsOf(table), count = table.rows.length;
  const nameKey = "container" in table.at ? "workload" : table.named_by.at(-1);
  const keys = table.name === "nodes" ? [["whole", "Allocatable"], ...BAR_KEYS] : columns.some((column) => column.look === "bars") && BAR_KEYS;
  const patch = hasChanges && count > 0 && ["workloads", "findings"].includes(table.name) && tabAddress("change", { of: table.name, search: view.search });
  if (searchBox.value !== view.search) searchBox.value = view.search;
  tools.replaceChildren(keys ? legend(...keys) : "", patch ? make("a.button.primary", { href: patch }, "Patch for these rows") : "");
  const grid = make("table",
    make("thead", make("tr", heading({ key: nameKey, title: columnOf(table, nameKey).title }), columns.map(heading))),
    make("tbody", table.rows.slice(0, drawnRows).map((row) => line(table, row, columns))), totalLine(table, columns));
  const showMore = () => {
    drawnRows += 5 * FIRST_ROWS;
    redraw();
  };
  const none = isUnknown(table.name, view) ? "Unknown: not all of the cluster's nodes and pods could be read." : table.name === "changes" ? "None is recorded. Only a daemon records changes, as it sees them." : "No rows.";
  const status = count ? `${count > drawnRows ? `${show(drawnRows, "count")} of ` : ""}${counted(count, "row")}. A blank is unknown, or not set.` : none;
  rowsHolder.replaceChildren(count ? grid : "", make("footer", make("span", { id: "count", role: "status" }, status),
    count > drawnRows && button("button.button", "Show more", showMore, { id: "more" })));
  return tableCard;
}

// The first layout that fits: all of it, then without bars, then a block for each row.
export function fitTable() {
  const grid = rowsHolder.querySelector("table");
  for (const layout of grid ? ["", "tight", "stacked"] : []) {
    grid.className = layout;
    if (grid.offsetWidth <= rowsHolder.clientWidth) break;
  }
}

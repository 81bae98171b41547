// One table, with its search box. Only the first rows are drawn; totals and downloads take in all.
import { go, place, redraw, tabAddress, view } from "./address.js";
import { columnsOf, containerAddress, figures, nameOf, remarksOf } from "./columns.js";
import { cellOf, columnOf, hasChanges, idOf } from "./data.js";
import { BAR_KEYS, button, legend, make, toneOf } from "./elements.js";
import { isUnknown } from "./filters.js";
import { totalOf } from "./sums.js";
import { counted, show } from "./units.js";

const FIRST_ROWS = 100;

function heading(column) {
  const { key, title, numeric, look } = column, direction = view.sort === key ? "ascending" : view.sort === `-${key}` && "descending";
  const descending = direction ? direction === "ascending" : numeric;
  const sorter = key && button("button", title, () => go({ sort: descending ? `-${key}` : key }), { id: `sort-${key}` });
  return make(`th.${numeric ? "number" : ""}.${look ?? ""}`, { scope: "col" }, sorter, direction && { "aria-sort": direction });
}
const cellElement = (column, content) => make(`td.${column.numeric ? "number" : ""}.${column.look ?? ""}`, { "data-title": column.title }, content || null);

function lines(table, row, columns, opened) {
  const address = containerAddress(table, row), id = address ? "" : idOf(row);
  const detail = () => {
    const without = [...table.named_by, ...table.remarks, ...columns.filter((column) => column.look !== "gauge").map((column) => column.key)];
    return make("tr.detail", make("td", { colspan: columns.length + 1 }, figures(table, row, without)));
  };
  const expand = (opener) => {
    const wasOpen = opener.ariaExpanded === "true";
    opener.ariaExpanded = !wasOpen;
    opened[wasOpen ? "delete" : "add"](id);
    if (wasOpen) element.nextElementSibling.remove();
    else element.after(detail());
  };
  const name = address ? make("a.name", { href: address }, nameOf(table, row)) : button("button.name", nameOf(table, row), expand, { "aria-expanded": opened.has(id) });
  const tone = toneOf(cellOf(table, row, "expected"));
  const element = make(`tr.row.${tone}`, make("td", name, remarksOf(table, row)), columns.map((column) => cellElement(column, column.content(row))));
  element.onclick = (event) => event.target.closest("a, button, code") || !getSelection().isCollapsed || name.click();
  return [element, opened.has(id) && detail()];
}

function totalLine(table, columns) {
  const isSummed = ({ key }) => columnOf(table, key)?.summed;
  const totals = columns.map((column) => cellElement(column, isSummed(column) && show(totalOf(table, column.key), columnOf(table, column.key).unit, "unknown")));
  return table.rows.length > 1 && columns.some(isSummed) && make("tfoot", make("tr", make("td", "Total"), totals));
}

function whyEmpty(table) {
  if (view.search) return `No row has "${view.search}".`;
  if (isUnknown(table.name, view)) return "Unknown: not all of the cluster's nodes and pods could be read.";
  return table.name === "changes" ? "None is recorded. Changes come from the daemon, or from kube-state-metrics in Prometheus." : "No rows.";
}

const searchBox = make("input", { id: "search", type: "search", placeholder: "Search these rows", "aria-label": "Search these rows", autocapitalize: "none" });
searchBox.oninput = () => go({ search: searchBox.value }, "search");
const tools = make("span.tools"), rowsHolder = make("div.rows");
const tableCard = make("section.card.flush", make("div.toolbar", searchBox, tools), rowsHolder); // kept, so that typing goes on

export function tableView(table) {
  const here = place(), drawnRows = here.rows || FIRST_ROWS;
  const columns = columnsOf(table), count = table.rows.length;
  const nameKey = "container" in table.at ? "workload" : table.named_by.at(-1);
  const keys = table.name === "nodes" ? [["whole", "Allocatable"], ...BAR_KEYS] : columns.some((column) => column.look === "bars") && BAR_KEYS;
  const patch = hasChanges && count > 0 && ["workloads", "findings"].includes(table.name) && tabAddress("change", { of: table.name, search: view.search });
  if (searchBox.value !== view.search) searchBox.value = view.search;
  tools.replaceChildren(keys ? legend(...keys) : "", patch ? make("a.button.primary", { href: patch }, "Patch for these rows") : "");
  const grid = make("table",
    make("thead", make("tr", heading({ key: nameKey, title: columnOf(table, nameKey).title }), columns.map(heading))),
    make("tbody", table.rows.slice(0, drawnRows).map((row) => lines(table, row, columns, here.opened))), totalLine(table, columns));
  const showMore = () => {
    here.rows = drawnRows + 5 * FIRST_ROWS;
    redraw();
  };
  const status = count ? `${count > drawnRows ? `${show(drawnRows, "count")} of ` : ""}${counted(count, "row")}. A blank is unknown, or not set.` : whyEmpty(table);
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

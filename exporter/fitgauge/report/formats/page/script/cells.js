// What a table shows of a row. A column here is { key, title, numeric, content(row) }; without a key it can't be sorted.
const containerIds = new Set(isAdvice ? allWorkloads.rows.map((row) => idOf(namesOf(allWorkloads, row, CONTAINER))) : []);
const firstContainers = new Map([...(isAdvice ? allWorkloads.rows : [])].reverse().map((row) => [idOf(row.slice(0, 3)), row.slice(0, 4)]));

// A finding on a whole pod leads to its largest container.
function containerAddress(table, row) {
  const names = namesOf(table, row, CONTAINER);
  const open = containerIds.has(idOf(names)) ? names : names[3] === "" && firstContainers.get(idOf(names.slice(0, 3)));
  return open && addressOf({ open });
}

function nameOf(table, row, insteadOfKind) {
  if (!("container" in table.at)) {
    const names = namesOf(table, row, table.named_by).filter(Boolean);
    return [make("b", names.at(-1) ?? "The node itself"), names.length > 1 && make("small", names.slice(0, -1).join(" / "))];
  }
  const [namespace, kind, workload, container] = namesOf(table, row, CONTAINER);
  const place = [namespace, insteadOfKind ?? kind, cellOf(table, row, "node_pool")].filter(Boolean).join(" \u00b7 ");
  return [make("b", workload), container && make("span.container", ` / ${container}`), make("small", place)];
}
const tagsOf = (table, row) => [...new Set(table.remarks.flatMap((key) => listOf(cellOf(table, row, key))))].map(tag);

function plainColumn(table, column, title = column.short) {
  const { key, unit } = column, isText = unit === "text";
  const content = (row) => {
    const cell = cellOf(table, row, key), lowest = cellOf(table, row, column.low);
    if (cell === null) return "";
    if (isText) return key === "reason" ? tag(cell) : key === "remedy" ? withCode(cell) : /^regressed|^reverted/.test(cell) ? make("span.loss", cell) : cell;
    const text = (lowest === null ? "" : `${show(lowest, unit)}\u2013`) + show(cell, unit);
    const frees = /_(reclaimable|saved)_/.test(key);
    return make(frees && cell > 0 ? "span.gain" : frees && cell < 0 ? "span.loss" : cell ? "span" : "span.faint", text);
  };
  return { key, title: unit === "money" && report.currency ? `${title}, ${report.currency}` : title, numeric: !isText, content };
}

// "limit 1Gi -> 2Gi" where the advice changes it.
function limitChange(table, row, resource) {
  const [now, advised] = namesOf(table, row, [resource.key("limit"), resource.key("limit_recommended")]);
  const changes = listOf(cellOf(table, row, "limits_removed")).includes(resource.slug) || (advised !== null && advised !== now);
  return changes ? make("small.limit", "limit ", make("span", show(now, resource.unit, "none"), arrow(), show(advised, resource.unit, "none"))) : null;
}

function resourceColumns(table, resource) {
  const [request, usage, advice, frees] = ["request", "usage", "recommended", "reclaimable"].map((name) => plainColumn(table, columnOf(table, resource.key(name))));
  const ratio = plainColumn(table, columnOf(table, `${resource.slug}_request_to_usage_ratio`), `${request.title} \u00f7 used`);
  const amounts = (row) => ({ request: cellOf(table, row, request.key), usage: cellOf(table, row, usage.key), advice: cellOf(table, row, advice.key) });
  const withLimit = { ...advice, content: (row) => [advice.content(row), limitChange(table, row, resource)] };
  return [{ title: "", look: "bars", content: (row) => bar(amounts(row)) }, { ...request, look: "first" }, usage, ratio, withLimit, frees];
}

// In a comparison, what the manifests give stands under a request that has not come to it.
function withExpected(table, column) {
  const expected = columnOf(table, column.key.replace("_request_after_", "_request_expected_"));
  if (!expected || expected.key === column.key) return column;
  const remark = (row) => cellOf(table, row, "expected") !== "applied" && cellOf(table, row, expected.key) !== null &&
    make("small.limit", `expected ${show(cellOf(table, row, expected.key), expected.unit)}`);
  return { ...column, content: (row) => [column.content(row), remark(row)] };
}

function columnsOf(table) {
  if (table.name === "nodes") return nodeColumns(table);
  const own = table.name === "workloads" && isAdvice ? resources.flatMap((resource) => resourceColumns(table, resource)) : [];
  const isShown = ({ key, short }) => short && !own.some((each) => each.key === key) && !(key === "node_pool" && "container" in table.at);
  return [...table.columns.filter(isShown).map((column) => withExpected(table, plainColumn(table, column))), ...own];
}

// All that is known of a row, but for the columns `without`.
function figures(table, row, without) {
  const known = table.columns.filter(({ key }, index) => row[index] !== null && row[index] !== "" && !without.includes(key));
  return make("dl.figures", known.map((column) => make("div", make("dt", column.title), make("dd", plainColumn(table, column).content(row)))));
}

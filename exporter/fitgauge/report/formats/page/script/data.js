// What the report was written with. A row is a list of cells, in which null is unknown.
const data = JSON.parse(document.getElementById("data").textContent);
const { report } = data;
const positions = (keys) => Object.fromEntries(keys.map((key, index) => [key, index]));
const allTables = report.tables.map((table, number) => ({
  ...table, rows: data.rows[number], at: positions(table.columns.map((column) => column.key)),
}));
const named = (tables, name) => tables.find((table) => table.name === name);
const cellOf = (table, row, key) => row[table.at[key]] ?? null;
const columnOf = (table, key) => table.columns[table.at[key]];
const listOf = (cell) => (cell ? cell.split(", ") : []);

const WORKLOAD = ["namespace", "workload_kind", "workload"];
const CONTAINER = [...WORKLOAD, "container"];
const idOf = (names) => JSON.stringify(names);
const namesOf = (table, row, keys) => keys.map((key) => cellOf(table, row, key));
const byWorkload = (list, value) => new Map(list.map((each) => [idOf(each.slice(0, 3)), value(...each.slice(3))]));
const workloadFacts = byWorkload(data.workloads, (team, labels) => ({ team, labels }));
const patches = byWorkload(data.patches, (text, skipped) => ({ text, skipped }));
const details = new Map(data.details.map((detail) => [idOf(detail.key), detail]));
const allParts = data.parts.map((parts) => ({ ...parts, at: positions(parts.keys) }));

const allWorkloads = named(allTables, "workloads");
const isAdvice = Boolean(allWorkloads && "findings" in allWorkloads.at); // and no comparison
// CPU, memory, and any other resource that has requests and advice.
const resources = (allWorkloads?.columns ?? []).flatMap((column) => {
  const [, slug, unit] = column.key.match(/^(.+)_reclaimable_(cores|bytes)$/) ?? [];
  return slug ? [{ slug, unit, noun: column.title.split(" reclaimable")[0], key: (name) => `${slug}_${name}_${unit}` }] : [];
});

function total(cells) {
  const known = cells.filter((cell) => typeof cell === "number");
  return known.length ? +known.reduce((a, b) => a + b, 0).toFixed(9) : null;
}

// As Table.totals in model.py, which gives the reasons.
function totalOf(table, key) {
  const column = columnOf(table, key), cells = table.rows.map((row) => cellOf(table, row, key));
  if (!column?.summed || ((column.whole || column.unit === "count") && cells.includes(null))) return null;
  const mostlyUnknown = ["cores", "bytes", "money"].includes(column.unit) && cells.filter((cell) => cell === null).length > cells.length / 2;
  const known = total(cells);
  return mostlyUnknown && !known ? null : known;
}

function grouped(list, keyOf) {
  const groups = new Map();
  for (const each of list) {
    const key = keyOf(each);
    if (!groups.get(key)?.push(each)) groups.set(key, [each]);
  }
  return groups;
}

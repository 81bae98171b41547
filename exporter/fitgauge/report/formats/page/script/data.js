// What the report was written with. A row is a list of cells, in which null is unknown.
const data = JSON.parse(document.getElementById("data").textContent);
export const report = data.report;
const positions = (keys) => Object.fromEntries(keys.map((key, index) => [key, index]));
export const allTables = report.tables.map((table, number) => ({
  ...table, rows: data.rows[number], at: positions(table.columns.map((column) => column.key)),
}));
export const named = (tables, name) => tables.find((table) => table.name === name);
export const cellOf = (table, row, key) => row[table.at[key]] ?? null;
export const columnOf = (table, key) => table.columns[table.at[key]];
export const listOf = (cell) => (cell ? cell.split(", ") : []);

// A fleet's report has only tables: no parts to add up again, no charts and no patches.
export const isFleet = Object.keys(report.clusters).length > 0;
export const WORKLOAD = ["namespace", "workload_kind", "workload"];
export const CONTAINER = [...WORKLOAD, "container"];
export const idOf = (names) => JSON.stringify(names);
export const namesOf = (table, row, keys) => keys.map((key) => cellOf(table, row, key));
export const workloadId = (table, row) => idOf(namesOf(table, row, isFleet ? ["cluster", ...WORKLOAD] : WORKLOAD));
export const workloadFacts = new Map(data.workloads.map(([namespace, kind, name, team, labels]) => [idOf([namespace, kind, name]), { team, labels }]));

// These two are at the end of the file, which may still be on its way. Without them the page gives commands instead.
export const patches = new Map();
export const details = new Map();
export const isLoading = () => document.readyState === "loading";
export function readExtras() {
  const extras = JSON.parse(document.getElementById("extras").textContent);
  for (const [namespace, kind, name, patch] of extras.patches) patches.set(idOf([namespace, kind, name]), patch);
  for (const detail of extras.details) details.set(idOf(detail.key), detail);
}

export const allParts = data.parts.map((parts) => ({ ...parts, at: positions(parts.keys) }));

export const allWorkloads = named(allTables, "workloads");
export const isAdvice = Boolean(allWorkloads && "findings" in allWorkloads.at); // and no comparison
export const isComparison = allTables.some((table) => "cpu_scaled_away_cores" in table.at);
export const hasOverview = ["workloads", "pools", "findings"].every((name) => named(allTables, name));
// `key` is Resource.key in resources.py.
export const resources = report.resources.map((each) => ({ ...each, key: (name) => `${each.slug}_${name}_${each.unit}` }));
export const isProse = (column) => column.key === "notes" || column.key.endsWith("_explanation");
export const hasChanges = isAdvice && !isFleet;
export const containersOf = grouped(hasChanges ? allWorkloads.rows : [], (row) => workloadId(allWorkloads, row)); // largest first

export function grouped(list, keyOf) {
  const groups = new Map();
  for (const each of list) {
    const key = keyOf(each);
    if (!groups.get(key)?.push(each)) groups.set(key, [each]);
  }
  return groups;
}

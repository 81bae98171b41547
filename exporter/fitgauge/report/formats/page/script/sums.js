// Every sum that the page makes, as sums.py and headline.py make them. Those give the reasons.
import { workOut } from "./bill.js";
import { cellOf, columnOf, grouped, idOf, named, namesOf, report, resources, workloadId } from "./data.js";

export const UNKNOWN = "?";
const NO_ADVICE = "-";

export function total(cells) {
  const known = cells.filter((cell) => typeof cell === "number");
  if (!known.length || cells.includes(UNKNOWN)) return null;
  const amount = +known.reduce((a, b) => a + b).toFixed(9);
  return !amount && cells.filter((cell) => cell === NO_ADVICE).length > cells.length / 2 ? null : amount;
}

export function totalOf(table, key) {
  const { summed, whole, unit } = columnOf(table, key) ?? {};
  const blank = whole || unit === "count" ? UNKNOWN : ["cores", "bytes", "money"].includes(unit) && NO_ADVICE;
  return summed ? total(table.rows.map((row) => cellOf(table, row, key) ?? blank)) : null;
}

// The table's rows that have a part, with the sums of those parts.
export function addedUp(table, sums, parts, narrowed) {
  const groups = grouped(parts.rows, (part) => idOf(namesOf(parts, part, sums.by)));
  return table.rows.flatMap((row) => {
    const own = groups.get(idOf(namesOf(table, row, sums.by)));
    return !own ? [] : [table.columns.map(({ key, unit }, index) => {
      const source = sums.renamed[key] ?? key;
      if (narrowed && sums.of_all.includes(key)) return null;
      if (!(source in parts.at) || sums.by.includes(key)) return row[index];
      const cells = own.map((part) => cellOf(parts, part, source));
      if (unit === "text") return [...new Set(cells)].sort().join(", ");
      const sum = total(cells.filter((cell) => cell !== null));
      return sum === null ? null : +sum.toFixed(unit === "bytes" ? 0 : 6) + 0;
    })];
  });
}

export function headline(tables) {
  const [workloads, pools, findings] = ["workloads", "pools", "findings"].map((name) => named(tables, name));
  const counted = pools.rows.filter((row) => cellOf(pools, row, "nodes"));
  const clusters = new Set([...counted, ...pools.rows.filter((row) => cellOf(pools, row, "pods_billed_by"))].map((row) => cellOf(pools, row, "cluster")));
  const withNodes = workloads.rows.every((row) => clusters.has(cellOf(workloads, row, "cluster"))) ? counted : [];
  const moves = (row) => !cellOf(pools, row, "pods_billed_by") && resources.some(({ key }) => cellOf(pools, row, key("reclaimable")) || cellOf(pools, row, key("missing")));
  const sum = (key) => total(withNodes.map((row) => cellOf(pools, row, key) ?? (moves(row) ? null : cellOf(pools, row, "nodes_needed")) ?? UNKNOWN));
  const risky = report.risks.flatMap((reason) => findings.rows.filter((row) => cellOf(findings, row, "reason") === reason));
  const hasNoAdvice = !workloads.rows.some((row) => cellOf(workloads, row, "confidence"));
  const advised = (name) => resources.map((resource) => (hasNoAdvice ? null : totalOf(workloads, resource.key(name))));
  return {
    frees: advised("reclaimable"),
    lacks: advised("missing"),
    nodes: ["nodes", "nodes_needed", "nodes_needed_recommended"].map(sum),
    bill: workOut(tables),
    atRisk: [...grouped(risky, (row) => workloadId(findings, row)).values()].map((rows) => (
      { row: rows[0], reasons: [...new Set(rows.map((row) => cellOf(findings, row, "reason")))] })),
  };
}

// In a comparison: each verdict with its count, the most common first.
export function verdictsOf(workloads) {
  const groups = grouped(workloads?.rows ?? [], (row) => cellOf(workloads, row, "expected"));
  return [...groups].filter(([name]) => name).map(([name, rows]) => [name, rows.length]).sort((a, b) => b[1] - a[1]);
}

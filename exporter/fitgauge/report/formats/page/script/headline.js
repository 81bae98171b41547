// The figures of headline.py, from the tables on screen. Null for a comparison, or for a single table.
function headline(tables) {
  const [workloads, pools, findings] = ["workloads", "pools", "findings"].map((name) => named(tables, name));
  if (!workloads || !pools || !findings) return null;
  const withNodes = pools.rows.filter((row) => cellOf(pools, row, "nodes") || cellOf(pools, row, "cost_per_month"));
  // Unknown if any pool's is. A pool without advice counts at today's requests.
  const sum = (key, withoutAdvice = key) => {
    const cells = withNodes.map((row) => cellOf(pools, row, cellOf(pools, row, "nodes_needed_recommended") === null ? withoutAdvice : key));
    return cells.includes(null) ? null : total(cells);
  };
  const risky = findings.rows.filter((row) => report.risks.includes(cellOf(findings, row, "reason")));
  const workloadsIn = (rows) => new Set(rows.map((row) => idOf(namesOf(findings, row, WORKLOAD)))).size;
  const byReason = grouped(risky, (row) => cellOf(findings, row, "reason"));
  return {
    frees: resources.map((resource) => totalOf(workloads, resource.key("reclaimable"))),
    lacks: resources.map((resource) => totalOf(workloads, resource.key("missing"))),
    nodes: [sum("nodes"), sum("nodes_needed_recommended", "nodes_needed")],
    cost: [sum("cost_per_month"), sum("cost_recommended_per_month", "cost_needed_per_month")],
    at_risk: workloadsIn(risky),
    risks: Object.fromEntries(report.risks.filter((reason) => byReason.has(reason)).map((reason) => [reason, workloadsIn(byReason.get(reason))])),
  };
}

// The tables under some filters: the same rows and sums that `fitgauge report` gives with those flags.
import { allParts, allTables, cellOf, idOf, isFleet, namesOf, report, WORKLOAD, workloadFacts, workloadId } from "./data.js";
import { glob, parseSelector } from "./matching.js";
import { addedUp } from "./sums.js";

export const NO_FILTERS = isFleet ? { cluster: [] } : { node_pool: [], namespace: [], kind: [], workload: [], selector: "", team: [] };
export const FILTERS = Object.keys(NO_FILTERS);
export const narrowsPools = (filters) => FILTERS.slice(1).some((key) => filters[key].length);
export const isFiltered = (filters) => FILTERS.some((key) => filters[key].length);
export const among = (chosen, value) => !chosen.length || chosen.includes(value);
export const isUnknown = (name, filters) => report.unknownTables.includes(name) ||
  Object.entries(report.clusters).some(([cluster, unknown]) => among(filters.cluster, cluster) && unknown.includes(name));

function workloadTest(filters) {
  const kinds = filters.kind.map((kind) => kind.toLowerCase());
  const globs = filters.workload.map((pattern) => [pattern.includes("/"), glob(pattern)]);
  const selector = parseSelector(filters.selector) ?? [() => false];
  return ([namespace, kind, name]) => {
    if (!among(filters.namespace, namespace) || !among(kinds, kind.toLowerCase())) return false;
    if (globs.length && !globs.some(([whole, matches]) => matches(whole ? `${namespace}/${name}` : name))) return false;
    if (!selector.length && !filters.team.length) return true;
    const { team, labels = [] } = workloadFacts.get(idOf([namespace, kind, name])) ?? {};
    return among(filters.team, team) && (!selector.length || labels.some((each) => selector.every((test) => test(each))));
  };
}

const pendingPools = new Map(report.pending.map(([workload, pools]) => [idOf(workload), pools]));
const isPendingIn = (pools, table, row) => pendingPools.get(workloadId(table, row))?.some((pool) => pools.includes(pool));

// What has no workload, as a node, is its pool's. What has no pool is shown with those that it is waiting for.
export function shownRows(table, filters) {
  const hasWorkload = workloadTest(filters), pools = "node_pool" in table.at ? filters.node_pool : [];
  const isShown = (row) => cellOf(table, row, "workload") === null || hasWorkload(namesOf(table, row, WORKLOAD));
  const isInPool = (row, pool) => among(pools, pool) || (!pool && isPendingIn(pools, table, row));
  return { ...table, rows: table.rows.filter((row) => isInPool(row, cellOf(table, row, "node_pool")) && isShown(row)) };
}

export function filteredTables(filters) {
  if (!isFiltered(filters)) return allTables;
  if (isFleet) return allTables.map((table) => ({ ...table, rows: table.rows.filter((row) => among(filters.cluster, cellOf(table, row, "cluster"))) }));
  const shownParts = allParts.map((parts) => shownRows(parts, filters));
  // A finding or a change is in each pool that its workload has pods in, or is waiting for.
  const placed = new Set(shownParts.flatMap((parts) => parts.rows.map((row) => workloadId(parts, row))));
  return allTables.map((table) => {
    for (const parts of shownParts) {
      const sums = parts.sums.find((each) => each.table === table.name);
      if (sums) return { ...table, rows: addedUp(table, sums, parts, narrowsPools(filters)) };
    }
    if ("node_pool" in table.at || !filters.node_pool.length) return shownRows(table, filters);
    return { ...table, rows: shownRows(table, filters).rows.filter((row) => placed.has(workloadId(table, row)) || isPendingIn(filters.node_pool, table, row)) };
  });
}

// The tables under some filters: the same rows and sums that `fitgauge report` gives with those flags.
const FILTERS = ["node_pool", "namespace", "kind", "workload", "selector", "team"];
const narrowsPools = (filters) => FILTERS.slice(1).some((key) => filters[key].length);
const isFiltered = (filters) => FILTERS.some((key) => filters[key].length);
const among = (chosen, value) => !chosen.length || chosen.includes(value);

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

// As _sum in breakdown.py, which says what the two marks mean.
function sumOf(cells) {
  const known = total(cells), mostlyWithoutAdvice = cells.filter((cell) => cell === "-").length > cells.length / 2;
  return cells.includes("?") || (!known && mostlyWithoutAdvice) ? null : known;
}

// The table's rows that have a part, with the sums of those parts.
function addedUp(table, sums, parts, narrowed) {
  const groups = grouped(parts.rows, (part) => idOf(namesOf(parts, part, sums.by)));
  return table.rows.flatMap((row) => {
    const own = groups.get(idOf(namesOf(table, row, sums.by)));
    return !own ? [] : [table.columns.map(({ key, unit }, index) => {
      const source = sums.renamed[key] ?? key;
      if (narrowed && sums.of_all.includes(key)) return null;
      if (!(source in parts.at) || sums.by.includes(key)) return row[index];
      const cells = own.map((part) => cellOf(parts, part, source));
      if (unit === "text") return [...new Set(cells)].sort().join(", ");
      const sum = sumOf(cells.filter((cell) => cell !== null));
      return sum === null ? null : +sum.toFixed(unit === "bytes" ? 0 : 6) + 0;
    })];
  });
}

function filteredTables(filters) {
  if (!isFiltered(filters)) return allTables;
  const hasWorkload = workloadTest(filters);
  // What has no workload, as a node, is its pool's.
  const isShown = (table, row) => cellOf(table, row, "workload") === null || hasWorkload(namesOf(table, row, WORKLOAD));
  const inPool = (table, row) => among(filters.node_pool, cellOf(table, row, "node_pool"));
  const shownParts = allParts.map((parts) => ({ ...parts, rows: parts.rows.filter((row) => inPool(parts, row) && isShown(parts, row)) }));
  // A finding or a change is in each pool that its workload has pods in.
  const placed = new Set(shownParts.flatMap((parts) => parts.rows.map((row) => idOf(namesOf(parts, row, WORKLOAD)))));
  return allTables.map((table) => {
    for (const parts of shownParts) {
      const sums = parts.sums.find((each) => each.table === table.name);
      if (sums) return { ...table, rows: addedUp(table, sums, parts, narrowsPools(filters)) };
    }
    const isPlaced = (row) => !filters.node_pool.length || placed.has(idOf(namesOf(table, row, WORKLOAD)));
    return { ...table, rows: table.rows.filter((row) => isShown(table, row) && ("node_pool" in table.at ? inPool(table, row) : isPlaced(row))) };
  });
}

const isProse = (column) => /_explanation$|^notes$/.test(column.key);
const searchedText = new WeakMap();

// The rows on screen: those that have each of the words, in the order that was asked for.
function searchedAndSorted(table, search, sort) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const searched = table.columns.filter((column) => column.unit === "text" && !isProse(column)).map((column) => column.key);
  const rows = table.rows.filter((row) => words.every((word) => {
    // With its name as the terminal gives it, so that shop/cart finds it.
    if (!searchedText.has(row)) searchedText.set(row, [namesOf(table, row, table.named_by).join("/"), ...namesOf(table, row, searched)].join(" ").toLowerCase());
    return searchedText.get(row).includes(word);
  }));
  const index = table.columns.findIndex((column) => column.key === sort.replace(/^-/, "")), sign = sort[0] === "-" ? -1 : 1;
  // Unknown is not small: it goes last either way.
  if (index >= 0) rows.sort(({ [index]: a }, { [index]: b }) => (a === null || b === null ? (a === null) - (b === null) : sign * ((a > b) - (a < b))));
  return { ...table, rows };
}

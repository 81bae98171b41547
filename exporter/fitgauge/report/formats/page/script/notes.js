// The report's notes. Those that count rows are counted again under the page's filters.
const FILTER_NOUNS = { node_pool: "node pool", namespace: "namespace", kind: "kind", workload: "workload", selector: "labels", team: "team" };

function filterNotes(filters) {
  const parts = FILTERS.filter((key) => filters[key].length).map((key) => `${FILTER_NOUNS[key]} ${[filters[key]].flat().join(", ")}`);
  return parts.length ? [`Only ${parts.join("; ")}.`] : [];
}

function recounted(workloads, filters) {
  const notes = [], profile = report.countedNotes[0]?.match(/containers have advice (\(.*\)\.)$/)?.[1];
  if (profile && workloads) {
    const advised = new Map(workloads.rows.map((row) => [idOf(namesOf(workloads, row, CONTAINER)), cellOf(workloads, row, "confidence")]));
    notes.push(`${show([...advised.values()].filter(Boolean).length, "count")} of ${show(advised.size, "count")} containers have advice ${profile}`);
  }
  notes.push(...filterNotes(report.filters), ...filterNotes(filters));
  if (workloads && !isAdvice && (filters.node_pool.length || report.filters.node_pool.length)) {
    notes.push("Pods and savings are those in the pool. Requests, usage and status are the whole workload's.");
  }
  if (narrowsPools(filters) || narrowsPools(report.filters)) notes.push("Nodes and their bill are those of whole pools, with every workload in them.");
  const verdicts = workloads ? verdictsOf(workloads) : [];
  if (verdicts.length) notes.push(`Of the expected: ${verdicts.map(([name, count]) => `${count} ${name}`).join(", ")}.`);
  return notes;
}

function verdictsOf(workloads) {
  const groups = grouped(workloads.rows, (row) => cellOf(workloads, row, "expected"));
  return [...groups].filter(([name]) => name).map(([name, rows]) => [name, rows.length]).sort((a, b) => b[1] - a[1]);
}

function notesOf(tables, filters) {
  if (!isFiltered(filters)) return report.notes;
  const notes = report.notes.filter((note) => !report.countedNotes.includes(note) && among(filters.node_pool, poolOfNote(note) ?? filters.node_pool[0]));
  const first = report.notes.findIndex((note) => report.countedNotes.includes(note));
  notes.splice(first < 0 ? notes.length : first, 0, ...recounted(named(tables, "workloads"), filters));
  return notes;
}
const poolOfNote = (note) => note.match(/^Pool (.+) would cost least as /)?.[1];

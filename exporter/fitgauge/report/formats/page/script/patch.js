// The patch for some workloads, from the documents that the page was written with.
function workloadsOf(table) {
  const names = table.rows.map((row) => namesOf(table, row, WORKLOAD));
  return [...new Map(names.map((each) => [idOf(each), each]))].filter(([id]) => firstContainers.has(id)).map(([, each]) => each);
}

// Null unless the page holds all of it: written over an older file, a part would undo the rest.
function patchOf(workloads, notes) {
  const wanted = new Set(workloads.map(idOf));
  const own = [...patches].filter(([id]) => wanted.has(id)).map(([, patch]) => patch);
  if (own.length < wanted.size) return null;
  const header = [`Advice from fitgauge, ${rfc3339(report.time)}.`, ...notes].map((each) => `# ${printable(each)}\n`).join("");
  const documents = own.map((patch) => patch.text).filter(Boolean);
  return { text: header + own.map((patch) => patch.skipped).join("") + documents.join("---\n"), documents: documents.length };
}

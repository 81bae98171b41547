// The report's notes under the page's filters. notes.py has their wording, and the figures under the report's own.
import { cellOf, CONTAINER, idOf, namesOf, report } from "./data.js";
import { among, FILTERS, isFiltered, narrowsPools } from "./filters.js";
import { verdictsOf } from "./sums.js";
import { show } from "./units.js";

const chosenIn = (filters) => FILTERS.filter((key) => filters[key]?.length)
  .map((key) => `${report.filterNouns[key] ?? key} ${[filters[key]].flat().join(", ")}`);

// For each kind of note: its figures, or false where it does not apply.
const FIGURES = {
  always: (note) => note.figures,
  advised(note, _filters, workloads) {
    if (!workloads) return false;
    const containers = new Map(workloads.rows.map((row) => [idOf(namesOf(workloads, row, CONTAINER)), cellOf(workloads, row, "confidence")]));
    return { ...note.figures, advised: show([...containers.values()].filter(Boolean).length, "count"), all: show(containers.size, "count") };
  },
  lower_limits: () => false, // the rows do not say which pods are Guaranteed
  only: (_note, filters) => ({ chosen: [report.filters, filters].flatMap(chosenIn).join("; ") }),
  whole_pools: (note, filters) => (note.applies || narrowsPools(filters)) && {},
  in_pool: (note, filters) => (note.applies || filters.node_pool.length > 0) && {},
  pool: (note, filters) => among(filters.node_pool, note.figures.node_pool) && note.figures,
  verdicts(_note, _filters, workloads) {
    const verdicts = verdictsOf(workloads).map(([name, count]) => `${count} ${name}`).join(", ");
    return verdicts !== "" && { verdicts };
  },
};

function worded(notes, workloads, filters) {
  return notes.flatMap((note) => {
    const figures = isFiltered(filters) ? FIGURES[note.kind](note, filters, workloads) : note.applies && note.figures;
    return figures ? note.wording.replace(/\{(\w+)\}/g, (_, name) => figures[name]) : [];
  });
}

export const notesOf = (workloads, filters) => report.fixedNotes.concat(worded(report.varyingNotes, workloads, filters));
export const fixedWarnings = report.fixedNotes.filter((note) => !report.explanations.includes(note));
export const warningsOf = (workloads, filters) => fixedWarnings.concat(worded(report.varyingNotes.filter((note) => note.warns), workloads, filters));

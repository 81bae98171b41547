// One container: its 14 days, why this advice, and its change.
import { addressOf, queryOf } from "./address.js";
import { changeCards, commandBlock, commandOf, isServed, patternOf, quoted, SOURCE_HINT } from "./change.js";
import { chartElement } from "./chart.js";
import { figures, limitChange } from "./columns.js";
import { allWorkloads, cellOf, CONTAINER, containersOf, details, idOf, isProse, listOf, namesOf, report, resources } from "./data.js";
import { arrow, bar, card, empty, make, tag, withCode } from "./elements.js";
import { NO_FILTERS } from "./filters.js";
import { notesOf } from "./notes.js";
import { total } from "./sums.js";
import { counted, inWords, show } from "./units.js";

function resourceCard(table, rows, resource, detail) {
  const { slug, noun, unit, key } = resource, chart = detail?.charts.find((each) => each.resource === resource.name);
  const cells = (name) => rows.map((row) => cellOf(table, row, key(name)));
  const highest = (name) => (total(cells(name)) === null ? null : Math.max(...cells(name)));
  const [advice, frees, lacks] = [highest("recommended"), total(cells("reclaimable")), total(cells("missing"))];
  const marks = detail?.marks.filter((mark) => mark.resource === chart?.resource) ?? [];
  const why = chart?.why ?? namesOf(table, rows[0], [`${slug}_explanation`, `${slug}_limit_explanation`]).filter(Boolean).join(" ");
  return make("section.card.resource", { id: `resource-${slug}` },
    make("div", make("h2", chart?.title ?? noun), chart ? [chartElement(chart, marks), marks.length > 0 && markList(marks)] : bar({ request: highest("request"), usage: highest("usage"), advice })),
    make("div.why", make("h2", `${noun} request`),
      make("p.verdict", make("span.before", show(highest("request"), unit, "none")), advice === null ? make("span.faint", ", no advice") : [arrow(), make("b", show(advice, unit))]),
      limitChange(table, rows[0], resource),
      frees > 0 && make("p.gain", `Frees ${inWords(frees, unit)} in all`), lacks > 0 && make("p.loss", `Takes ${inWords(lacks, unit)} more in all`),
      make("h3", advice === null ? "Why not" : "Why this number"), make("p", why)));
}

const markList = (marks) => make("ul.marks", marks.map(({ time, kind, text }) =>
  make("li", make(`span.${kind}`, kind === "oom" ? "\u2715 " : "\u25c6 "), make("span.faint", `${show(time, "time")} `), text)));

function trustCard(table, row, detail) {
  const [confidence, cautions, findings, notes] = namesOf(table, row, ["confidence", "cautions", "findings", "notes"]);
  const explained = (names, texts, none) => (names ? make("ul.reasons", listOf(names).map((name) => make("li", tag(name), " ", withCode(texts[name])))) : empty(none));
  return make("section.card.trust",
    make("div", make("h2", "How sure we are"), make("p", detail?.confidence ?? (confidence ? `Confidence is ${confidence}.` : "There is no advice.")),
      (detail?.notes ?? [notes]).filter(Boolean).map((note) => make("p", withCode(note)))),
    make("div", make("h2", "Cautions"), explained(cautions, detail ? Object.fromEntries(detail.cautions) : report.meanings, "None.")),
    make("div", make("h2", "Findings"), explained(findings, report.remedies, "None.")));
}

function withoutChart(names) {
  const pattern = patternOf(names);
  return card("No chart in this page", make("p", `It holds the charts of ${show(report.mostCharts, "count")} containers at most: those at risk, and the largest. This prints any other.${SOURCE_HINT}`),
    commandBlock("explain-command", commandOf(`explain ${quoted(`${names[0]}/${names[2]}`)}`, {})),
    isServed && make("p.actions", make("a.button", { href: `?${queryOf({ workload: pattern })}#${queryOf({ open: names })}` }, "Open this workload's own page")));
}

export function containerView(names) {
  const table = allWorkloads, id = idOf(names), workload = names.slice(0, 3);
  const back = make("a.back", { href: addressOf({ open: [] }), id: "back" }, "\u2190 Back to the report");
  const family = containersOf.get(idOf(workload)) ?? [];
  const rows = family.filter((row) => row[3] === names[3]), detail = details.get(id);
  if (!rows.length) return make("div", back, card("Not in this report", empty(`There is no container ${names.join("/")} here.`)));
  const pools = rows.map((row) => cellOf(table, row, "node_pool")).filter(Boolean), replicas = total(rows.map((row) => cellOf(table, row, "replicas")));
  const siblings = [...new Set(family.map((row) => row[3]))].filter((name) => name !== names[3]);
  const facts = [names[0], names[1], counted(replicas, "replica") + (pools.length ? ` in ${pools.join(", ")}` : ""), cellOf(table, rows[0], "team") && `team ${cellOf(table, rows[0], "team")}`];
  const only = { ...NO_FILTERS, workload: [patternOf(names)] };
  const without = [...CONTAINER, "cautions", "findings", ...table.columns.filter(isProse).map((column) => column.key)];
  return make("div.one", back,
    make("div.heading", make("h2", { id: "heading", tabindex: -1 }, names[2], make("span.container", ` / ${names[3]}`)), make("p.faint", facts.filter(Boolean).join(" \u00b7 ")),
      siblings.length > 0 && make("p.siblings", "Beside it: ", siblings.map((name) => make("a", { href: addressOf({ open: [...workload, name] }) }, name)))),
    resources.map((resource) => resourceCard(table, rows, resource, detail)), !detail && withoutChart(names), trustCard(table, rows[0], detail),
    changeCards([workload], only, notesOf({ ...table, rows: family }, only)),
    rows.map((row) => make("details.card", make("summary", `All figures${pools.length > 1 ? ` in ${cellOf(table, row, "node_pool")}` : ""}`), figures(table, row, without))));
}

// One container: its change and the cautions on it, its 14 days, and the ways to apply it.
import { addressOf, queryOf, view } from "./address.js";
import { BRAKES, changeCards, commandBlock, commandOf, isServed, patternOf, quoted, SOURCE_HINT } from "./change.js";
import { chartElement } from "./chart.js";
import { figures } from "./columns.js";
import { allWorkloads, cellOf, CONTAINER, containersOf, details, idOf, isProse, listOf, namesOf, patches, report, resources } from "./data.js";
import { arrow, bar, card, empty, make, tag, withCode } from "./elements.js";
import { NO_FILTERS } from "./filters.js";
import { fixedWarnings, notesOf } from "./notes.js";
import { total } from "./sums.js";
import { counted, inWords, show } from "./units.js";

// By resource, as report/written.py has it. Past the page's cap on patches there is none.
function writtenFor(names) {
  const value = ([before, after, amount]) => ({ before, after, amount });
  const [, own = []] = patches.get(idOf(names.slice(0, 3)))?.written.find(([container]) => container === names[3]) ?? [];
  return Object.fromEntries(own.map(([resource, request, limit, reason]) => [resource, { request: value(request), limit: value(limit), reason }]));
}

function highest(table, rows, key) {
  const cells = rows.map((row) => cellOf(table, row, key));
  return total(cells) === null ? null : Math.max(...cells);
}

function verdict(name, { before, after }) {
  return make("div", make("dt", name), make("dd", before === after ? [before, make("span.faint", ", stays")] : [make("span.before", before), arrow(), make("b", after)]));
}

function changeOf(table, rows, resource, written) {
  const { noun, unit, key } = resource;
  if (written) return [verdict(`${noun} request`, written.request), (written.limit.before !== "none" || written.limit.amount) && verdict(`${noun} limit`, written.limit)];
  return [["request", "recommended"], ["limit", "limit_recommended"]].map(([side, advised]) => {
    const [now, advice] = [side, advised].map((name) => highest(table, rows, key(name)));
    const isRemoved = side === "limit" && listOf(cellOf(table, rows[0], "limits_removed")).includes(resource.slug);
    return (side === "request" || (now ?? advice) !== null) && verdict(`${noun} ${side}`, { before: show(now, unit, "none"), after: show(isRemoved ? null : advice ?? now, unit, "none") });
  });
}

function resourceCard(table, rows, resource, { detail, written, where }) {
  const { slug, noun, unit, key } = resource, chart = detail?.charts.find((each) => each.resource === resource.name);
  const [request, usage, advice] = ["request", "usage", "recommended"].map((name) => highest(table, rows, key(name)));
  const [frees, lacks] = ["reclaimable", "missing"].map((name) => total(rows.map((row) => cellOf(table, row, key(name)))));
  const marks = detail?.marks.filter((mark) => mark.resource === chart?.resource) ?? [];
  const why = chart?.why ?? namesOf(table, rows[0], [`${slug}_explanation`, `${slug}_limit_explanation`]).filter(Boolean).join(" ");
  return make("section.card.resource", { id: `resource-${slug}` },
    make("div", make("h2", chart?.title ?? noun), chart ? chartElement(chart, written, marks) : bar({ request, usage, advice }), marks.length > 0 && markList(marks)),
    make("dl.why", chart?.facts.map(([title, text]) => [make("dt", title), make("dd", text)]),
      make("dt", advice === null ? "Why there is no advice" : "Why this number"), make("dd", [written?.reason, why].filter(Boolean).join(" ")),
      (frees > 0 || lacks > 0) && make("dt", `The exact advice, for all replicas${where}`),
      frees > 0 && make("dd.gain", `Would free ${inWords(frees, unit)}`), lacks > 0 && make("dd.loss", `Would take ${inWords(lacks, unit)} more`)));
}

const markList = (marks) => make("ul.marks", marks.map(({ time, kind, text }) =>
  make("li", make(`span.${kind}`, kind === "oom" ? "\u2715 " : "\u25c6 "), make("span.faint", `${show(time, "time")} `), text)));

function trustCard(table, rows, detail, written) {
  const [confidence, cautions, findings, notes] = namesOf(table, rows[0], ["confidence", "cautions", "findings", "notes"]);
  const explained = (names, texts, none) => (names ? make("ul.reasons", listOf(names).map((name) => make("li", tag(name), " ", withCode(texts[name])))) : empty(none));
  return make("section.card.trust",
    make("div", make("h2", Object.keys(written).length ? "The change, for each replica" : "The exact advice, before rounding and brakes"),
      make("dl.verdicts", { id: "verdicts" }, resources.flatMap((resource) => changeOf(table, rows, resource, written[resource.name])))),
    make("div", make("h2", "Cautions"), explained(cautions, detail ? Object.fromEntries(detail.cautions) : report.meanings, "None."),
      findings && [make("h2", "Findings"), explained(findings, report.remedies)]),
    make("div", make("h2", "How sure we are"), make("p", detail?.confidence ?? (confidence ? `Confidence is ${confidence}.` : "There is no advice.")),
      (detail?.notes ?? [notes]).filter(Boolean).map((note) => make("p", withCode(note)))));
}

function withoutChart(names) {
  const pattern = patternOf(names);
  return card("No chart in this page", make("p", `It holds the charts of ${show(report.mostCharts, "count")} containers at most: those at risk, and the largest. This prints any other.${SOURCE_HINT}`),
    commandBlock("explain-command", commandOf(`explain ${quoted(`${names[0]}/${names[2]}`)}`, BRAKES)),
    isServed && make("p.actions", make("a.button", { href: `?${queryOf({ workload: pattern, ...BRAKES })}#${queryOf({ open: names })}` }, "Open this workload's own page")));
}

export function containerView(names) {
  const table = allWorkloads, id = idOf(names), workload = names.slice(0, 3);
  const back = make("a.back", { href: addressOf({ open: [] }), id: "back" }, "\u2190 Back to the report");
  const family = containersOf.get(idOf(workload)) ?? [];
  const everywhere = family.filter((row) => row[3] === names[3]), detail = details.get(id), written = writtenFor(names);
  if (!everywhere.length) return make("div", back, card("Not in this report", empty(`There is no container ${names.join("/")} here.`)));
  const inPool = everywhere.filter((row) => view.node_pool.includes(cellOf(table, row, "node_pool"))), rows = inPool.length ? inPool : everywhere;
  const pools = rows.map((row) => cellOf(table, row, "node_pool")).filter(Boolean), replicas = total(rows.map((row) => cellOf(table, row, "replicas")));
  const siblings = [...new Set(family.map((row) => row[3]))].filter((name) => name !== names[3]);
  const facts = [names[0], names[1], counted(replicas, "replica") + (pools.length ? ` in ${pools.join(", ")}` : ""), cellOf(table, rows[0], "team") && `team ${cellOf(table, rows[0], "team")}`];
  const only = { ...NO_FILTERS, node_pool: inPool.length ? view.node_pool : [], workload: [patternOf(names)] };
  const elsewhere = patches.get(idOf(workload))?.pools.filter((pool) => !pools.includes(pool) && (inPool.length || report.filters.node_pool.length)) ?? [];
  const where = pools.length && elsewhere.length ? ` in ${pools.join(", ")}` : "";
  const without = [...CONTAINER, "cautions", "findings", ...table.columns.filter(isProse).map((column) => column.key)];
  return make("div.one", back,
    make("div.heading", make("h2", { id: "heading", tabindex: -1 }, names[2], make("span.container", ` / ${names[3]}`)), make("p.faint", facts.filter(Boolean).join(" \u00b7 ")),
      siblings.length > 0 && make("p.siblings", "Beside it: ", siblings.map((name) => make("a", { href: addressOf({ open: [...workload, name] }) }, name)))),
    elsewhere.length > 0 && make("p.warning", { id: "elsewhere" }, `It also runs in ${elsewhere.join(", ")}. The charts and the advice cover those replicas too, and the change reaches them.`),
    fixedWarnings.map((note) => make("p.warning", note)),
    trustCard(table, rows, detail, written), resources.map((resource) => resourceCard(table, rows, resource, { detail, written: written[resource.name], where })),
    !detail && withoutChart(names),
    changeCards([workload], only, notesOf({ ...table, rows: family }, only)),
    rows.map((row) => make("details.card", make("summary", `All figures${pools.length > 1 ? ` in ${cellOf(table, row, "node_pool")}` : ""}`), figures(table, row, without))));
}

// The bill on screen: the way from today's to the one after as a picture, and who holds it as a table.
import { tabAddress } from "./address.js";
import { FIELDS, known, stepsOf, sumOf } from "./bill.js";
import { isFleet, named, report } from "./data.js";
import { card, legend, make } from "./elements.js";
import { counted, show } from "./units.js";

const MOST_PARTS = 12; // in the overview
const OF_ALL = ["cost", "saving", "after"]; // every part has these, and only the workloads shown have the others
export const A_MONTH = `${report.currency} a month`.trim();
export const inMoney = (amount) => show(known(amount), "money", "unknown");
const signed = (amount) => (amount > 0 ? "+" : amount < 0 ? "\u2212" : "") + inMoney(Math.abs(amount));

function span(name, from, to, most) {
  if (Number.isNaN(from + to)) return null;
  const element = make(`i.${name}`);
  element.style.left = `${(100 * Math.max(Math.min(from, to), 0)) / most}%`;
  element.style.width = `${(100 * Math.abs(Math.max(to, 0) - Math.max(from, 0))) / most}%`;
  return element;
}

// What a step means depends on its sign, and on the filters.
function meaningOf({ name, meaning, change }, { way }, nodes) {
  const shown = way.shown === null ? "" : " in these workloads";
  if (name === "packing" && change < 0 && nodes[1] !== null && nodes[1] < nodes[0]) return `${counted(nodes[1], "node")} would hold what runs on ${show(nodes[0], "count")}, with no resize, if nothing blocks them`;
  if (name === "packing" && change === 0) return "No node can go without a resize";
  if (name === "idle" && change > 0) return "More room that no pod requests, since nodes come and go whole";
  if (name === "idle" && change < 0) return "Spare room that goes too, since nodes go whole";
  return meaning + (["cuts", "raises"].includes(name) ? shown : "");
}

export function wayCard(bill, nodes) {
  const { way, rest } = bill, title = `From today's bill to the one after, ${A_MONTH}`;
  if (Number.isNaN(way.today)) return card(title, make("p.empty", "The bill is unknown, since a node has no price or was not read. The notes above say which."));
  const spare = [rest.gpus, rest.idle].filter(Boolean), hasNodes = spare.length > 0 || rest.unread || nodes[0] > 0;
  const steps = stepsOf(bill).filter(({ name }) => hasNodes || !["packing", "idle"].includes(name));
  const most = Math.max(1, ...steps.map(({ level }) => level || 0));
  const items = steps.map((step) => {
    const { name, level, change } = step, isBill = change === null;
    const idle = Math.max(sumOf(spare, name === "today" ? "cost" : "after"), 0);
    const bars = isBill ? [span("held", 0, level - idle, most), span("spare", level - idle, level, most)] : span(change > 0 ? "more" : "less", level - change, level, most);
    return make(isBill ? "li.level" : "li", { id: `step-${name}` }, make("p", make("b", step.title), make("small", hasNodes || name !== "after" ? meaningOf(step, bill, nodes) : "At once: the bill is pods")),
      make("div.track", { "aria-hidden": true }, bars), make(`b.${isBill || !change ? "" : change > 0 ? "loss" : "gain"}`, isBill ? inMoney(level) : signed(change)));
  });
  const remarks = [
    hasNodes && bill.hasAdvice && !Number.isNaN(way.after) && `The steps after packing are the advice's: ${signed(way.after - way.today - way.packing)} together.`,
    Number.isNaN(way.after) && "The bill after is unknown until the nodes needed are: that takes all of a pool's pods.",
    hasNodes && way.shown !== null && "Packing and idle capacity can't be split by workload, so they are those of whole pools.",
    bill.hasAdvice ? "These are of the exact advice: a patch or an edit rounds it, and leaves small or unsure cuts." : "There is no advice yet, so no cuts or raises.",
  ];
  return card(title, make("ol.way", items), make("footer", make("p.faint", remarks.filter(Boolean).join(" ")), spare.length > 0 && legend(["held", "Requested by pods"], ["spare", "Idle capacity"])));
}

const MEANINGS = {
  others: "Those that the filters leave out",
  unread: "Not read, so it can't be split",
  gpus: "Saved as their nodes go",
  idle: "What no pod requests",
};

// The smallest teams as one row, so that what is on screen still adds up.
function withFewer(parts, most) {
  const teams = parts.filter((each) => each.team), small = teams.length > most + 1 ? teams.slice(most) : [];
  if (!small.length) return parts;
  const sums = Object.values(FIELDS).slice(1).map((field) => [field, totalIn(small, field)]);
  return [...teams.slice(0, most), { name: `${small.length} more teams`, more: true, ...Object.fromEntries(sums) }, ...parts.filter((each) => !each.team)];
}

// Only workloads have cuts or usage, so a blank adds nothing there, unless it is for want of a price.
function totalIn(parts, field) {
  const having = parts.filter((each) => OF_ALL.includes(field) || Number.isNaN(each.cost) || !Number.isNaN(each[field]));
  return having.length ? sumOf(having, field) : NaN;
}

function idleSaving({ way, rest, hasAdvice }) {
  if (!hasAdvice || !way.idle) return "";
  const withGpus = rest.gpus ? " With the GPUs," : "";
  return `.${withGpus} ${inMoney(-way.packing)} goes by packing, and ${inMoney(Math.abs(way.idle))} ${way.idle < 0 ? "more goes" : "is added"} with the advice`;
}

export function partsCard(bill, tables, most = MOST_PARTS) {
  const columns = named(tables, "bill").columns.filter(({ key, unit }) => unit === "money" && key in FIELDS);
  const cells = (amountOf, isUnknown) => columns.map(({ key, short }) => {
    const field = FIELDS[key], amount = amountOf(field), isMain = OF_ALL.includes(field);
    const isBlank = Number.isNaN(amount) && !isMain && !isUnknown;
    const look = field === "cost" || field === "saving" || (field === "unused" && !bill.hasAdvice) ? "" : "minor";
    return make(`td.${look}`, { "data-title": short }, isBlank ? "" : make(field === "saving" && amount ? `span.${amount > 0 ? "gain" : "loss"}` : "span", inMoney(amount)));
  });
  const rows = withFewer(bill.parts, most).map((each) => {
    const kind = Object.keys(bill.rest).find((name) => bill.rest[name] === each);
    const href = each.more ? tabAddress("teams") : each.team && !isFleet && tabAddress("workloads", { team: [each.team] });
    const name = make(href ? "a" : "span", href && { href }, each.team === "none" ? "No team" : each.name);
    // A phone has no room for the minor columns.
    const minor = [[each.unused, "unused"], [each.heldGpus, "in idle GPUs"]].filter(([amount]) => amount > 0).map(([amount, words]) => `${inMoney(amount)} ${words}`);
    const remark = kind ? make("small", MEANINGS[kind], kind === "idle" && idleSaving(bill)) : make("small.narrow", minor.join(", "));
    return make("tr", make("th", { scope: "row" }, name, remark), cells((field) => each[field], Number.isNaN(each.cost)));
  });
  const isSplit = bill.rest.others || bill.rest.unread;
  const total = cells((field) => (isSplit && !OF_ALL.includes(field) ? NaN : totalIn(bill.parts, field)), Number.isNaN(bill.way.today));
  const head = columns.map(({ short }, index) => make(`th.${total[index].className}`, { scope: "col" }, short));
  return card(`Who holds the bill, ${A_MONTH}`,
    make("table.parts", { id: "parts" }, make("thead", make("tr", make("th", named(tables, "teams") ? "Team, most waste first" : ""), head)), make("tbody", rows), make("tfoot", make("tr", make("th", "The bill"), total))),
    make("footer", make("p.faint", "Workloads pay for the CPU, memory and GPUs that they request, used or not. ",
      `Waste is ${bill.hasAdvice ? "what the advice cuts" : "what is unused"}, and idle GPUs, which only their owners can free. `,
      named(tables, "pools").at.pods_billed_by ? "On Fargate and Autopilot a saving is money at once; elsewhere, once nodes go." : "A saving is money once nodes go.")));
}

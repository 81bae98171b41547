// The change itself: the patch for some workloads, and commands that choose the same workloads as the page.
import { queryOf, tabAddress, view } from "./address.js";
import { allWorkloads, cellOf, CONTAINER, containersOf, idOf, namesOf, patches, report, workloadId } from "./data.js";
import { save } from "./downloads.js";
import { button, card, empty, make, withCode } from "./elements.js";
import { FILTERS, isFiltered, NO_FILTERS, shownRows } from "./filters.js";
import { A_MONTH } from "./money.js";
import { total, UNKNOWN } from "./sums.js";
import { counted, printable, rfc3339, show, UNPRINTABLE } from "./units.js";

const MOST_NAMED = 100;
const PREVIEW_LINES = 400;
const LONGEST_NAME = 200;

export function quoted(word) {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const asBytes = (character) => [...new TextEncoder().encode(character)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `$'${word.replace(/['\\!]/g, asBytes).replace(UNPRINTABLE, asBytes)}'`;
}
export const patternOf = ([namespace, , name]) => `${namespace}/${name}`.replace(/[*?[]/g, "[$&]");

// Each once, and only those that have advice to give.
export function workloadsOf(table) {
  const ids = new Set(table.rows.map((row) => workloadId(table, row)));
  return [...ids].filter((id) => containersOf.has(id)).map((id) => JSON.parse(id));
}

// The report's own filters and the page's as one. Where that takes in other workloads, each is named.
function choiceOf(workloads, filters) {
  const chosen = Object.fromEntries(FILTERS.map((key) => [key, filters[key].length ? filters[key] : report.filters[key]]));
  chosen.selector = [report.filters.selector, filters.selector].map((each) => each.trim().replace(/,$/, "")).filter(Boolean).join(",");
  const extra = (some) => workloadsOf(shownRows(allWorkloads, some)).length - workloads.length;
  // A value of the page's that the report's own filter left out would widen it.
  const widens = FILTERS.some((key) => key !== "selector" && report.filters[key].length && filters[key].some((each) => !report.filters[key].includes(each)));
  if (!widens && !extra(filters)) return { chosen };
  if (workloads.length > MOST_NAMED) return { chosen, caveat: `It takes in more than these rows: it has no search, and ${counted(workloads.length, "workload")} are too many to name. Choose them with the filters.` };
  const kinds = [...new Set(workloads.map(([, kind]) => kind))], names = { ...NO_FILTERS, workload: [...new Set(workloads.map(patternOf))] };
  const namesakes = isFiltered(report.filters) || extra(names) > 0;
  const others = extra({ ...filters, ...names, kind: kinds });
  return { chosen: { ...names, kind: namesakes ? kinds : [] }, caveat: others > 0 && `It also takes in ${counted(others, "workload")} of another kind with the same name.` };
}

// As flags of `report` and `explain`, which need none for their defaults.
export const BRAKES = { min_confidence: report.brakes.min_confidence === "low" ? "" : report.brakes.min_confidence,
  max_cut: report.brakes.max_cut === null ? "" : `${+(report.brakes.max_cut * 100).toFixed(6)}%` };
const daemonAddress = () => location.origin + location.pathname.replace(/\/report$/, "");
export const isServed = report.served && location.protocol.startsWith("http");

export function commandOf(start, values) {
  const flags = [...queryOf(values)].map(([key, value]) => `--${key.replace("_", "-")}${value.startsWith("-") ? "=" : " "}${quoted(value)}`);
  const source = isServed ? [`--exporter ${quoted(daemonAddress())}`] : report.demo ? ["--demo"] : [];
  return ["fitgauge", start, ...source, ...flags].join(" ");
}
export const SOURCE_HINT = isServed || report.demo ? "" : " Add the flags that gave this report its cluster and history.";

// Null unless the page holds all of it: written over an older file, a part would undo the rest.
export function patchOf(workloads, notes, name) {
  const wanted = new Set(workloads.map(idOf));
  const own = [...patches].filter(([id]) => wanted.has(id)).map(([, patch]) => patch);
  if (own.length < wanted.size) return null;
  const documents = own.map((patch) => patch.text).filter(Boolean), skipped = own.map((patch) => patch.skipped).join("");
  const patched = workloads.filter((workload) => patches.get(idOf(workload)).text);
  const places = patched.length ? placesOf(patched, name) : [];
  const placing = places.flatMap(([where, entry]) => [where, ...entry.trimEnd().split("\n").map((line) => `  ${line}`)]);
  const header = [`Advice from fitgauge, ${rfc3339(report.time)}.`, ...placing, ...notes].map((each) => `# ${printable(each)}\n`).join("");
  return { header, text: header + skipped + documents.join("---\n"), skipped, patched, places, changes: own.some((patch) => patch.text && patch.changes) };
}

function copyButton(text, shown, name) {
  const copy = async (element) => {
    try {
      await navigator.clipboard.writeText(text);
      element.textContent = "Copied";
    } catch {
      // There is no clipboard over plain HTTP.
      shown.textContent = text;
      getSelection().selectAllChildren(shown);
      element.textContent = document.execCommand("copy") ? "Copied" : "Selected: now copy it";
    }
  };
  return button("button.button", `Copy the ${name}`, copy);
}

export function commandBlock(id, text) {
  const shown = make("pre.command", { id }, text.split(/( +)/).map((word) => (word.startsWith("--") ? make("span.flag", word) : word)));
  return [shown, make("p.actions", copyButton(text, shown, "command"))];
}

// Named for what it patches, since a file that is saved over another undoes that one. As in formats/patch.py.
function fileName(workloads, chosen) {
  const words = workloads.length === 1 ? workloads[0] : FILTERS.flatMap((key) => chosen[key] ?? []);
  return `fitgauge-${(words.join(" ").toLowerCase().match(/[a-z0-9]+/g) ?? ["all"]).join("-").slice(0, LONGEST_NAME)}.yaml`;
}

// A target's name is a regular expression, and YAML would read some names as numbers or booleans.
const targetName = (name) => printable(JSON.stringify(name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")));

// kustomize patches before an overlay sets its namespace, so the file's own finds nothing there. A target overrides it, but only
// for a file of one patch, and it can't tell namesakes apart: it also matches the namespace that each had in its base.
function placesOf(workloads, name) {
  const plain = `patches:\n- path: ${name}\n`;
  if (workloads.length > 1) {
    return [["It fits a kustomization that deploys all of these from manifests that name their namespace. For an overlay that sets the namespace or has only some of them, open one workload and take its own file, or use the command.", plain]];
  }
  const [namespace, kind, workload] = workloads[0], isKnown = patches.get(idOf(workloads[0])).namesakes;
  const targeted = `${plain}  target:\n    kind: ${kind}\n    name: ${targetName(workload)}\n`;
  const where = `Save it in the overlay that deploys ${workload} to ${namespace}, and add this to its kustomization.yaml:`;
  // A report on some namespaces may have read no other.
  if (!isKnown && !report.filters.namespace.length) return [[where, targeted]];
  return [[where, targeted], [`Another namespace ${isKnown ? "has" : "may have"} a ${kind} of this name. If one kustomization deploys both, that would patch both, so add this instead:`, plain]];
}

function effectOf(patched) {
  const effects = patched.map((workload) => patches.get(idOf(workload)).effect);
  const [cores, memory, money] = [0, 1, 2].map((index) => total(effects.map((each) => each[index] ?? UNKNOWN)));
  const size = Math.abs(cores), ofCpu = `${show(size, "cores")} ${size > 1 ? "cores" : size === 1 ? "core" : "of CPU"}`;
  const amounts = [["frees", -1], ["adds", 1]].flatMap(([verb, sign]) => {
    const own = [cores * sign > 0 && ofCpu, memory * sign > 0 && `${show(Math.abs(memory), "bytes")} of memory`].filter(Boolean);
    return own.length ? `${verb} ${own.join(" and ")}` : [];
  });
  const worth = money ? `, ${money < 0 ? "worth" : "at a cost of"} ${show(Math.abs(money), "money")} ${A_MONTH}${amounts.length > 1 ? " net" : ""}` : "";
  return amounts.length > 0 && make("p", { id: "effect" }, make("b", `For all replicas it ${amounts.join(", and ")}${worth}.`),
    " The totals elsewhere are of the exact advice, which a patch rounds up, and of which it leaves small or unsure cuts.");
}

function patchCard(workloads, values, notes, name) {
  const patch = patchOf(workloads, notes, name), command = commandBlock("patch-command", commandOf(`report --format patch --templates OVERLAY --output OVERLAY/${name}`, values));
  const aboutOverlay = withCode(`OVERLAY is the overlay's folder. List the file there under \`patches:\`, with no \`target\`.${SOURCE_HINT}`);
  if (!patch) {
    return card("As a patch", make("p", `This page holds the patches of ${show(report.mostPatches, "count")} workloads at most, and lacks some of these. This gives them all, from the advice at that time. `, aboutOverlay),
      command, isServed && [make("p", "The daemon's file fits a kustomization that deploys all of these from manifests that name their namespace."),
        make("p.actions", make("a.button", { href: `?format=patch&${queryOf(values)}` }, "Download it from the daemon"))]);
  }
  if (!patch.changes) {
    const reasons = patch.skipped.split("\n").filter(Boolean).map((line) => make("li", line.slice(2)));
    return card("As a patch", empty(reasons.length ? "There is no patch." : "There is no patch: it would change nothing."), make("ul.reasons", reasons.slice(0, MOST_NAMED)));
  }
  const lines = patch.text.slice(patch.header.length).split(/^/m), rest = lines.length - PREVIEW_LINES;
  const shown = make("pre.patch", { id: "patch", tabindex: 0 }, lines.slice(0, PREVIEW_LINES).map((each) => (each[0] === "#" ? make("span.faint", each) : each)));
  const which = workloads.length > 1 ? `${show(patch.patched.length, "count")} of ${counted(workloads.length, "workload")}, each with all its containers and` : "all of this workload's containers,";
  return card("As a patch", make("p", `It patches ${which} in every pool.`), effectOf(patch.patched),
    patch.places.map(([where, entry]) => [make(patch.patched.length > 1 ? "p.warning" : "p", where), make("pre.entry", { tabindex: 0 }, entry)]),
    make("p.actions", button("button.button.primary", "Download the patch", () => save(name, patch.text)), copyButton(patch.text, shown, "patch")),
    shown, rest > 0 && make("p.faint", `The file has ${counted(rest, "more line")}.`),
    make("p", withCode("Where an overlay renames workloads, with `namePrefix` or `nameSuffix`, this file finds none of them. This command writes one that fits any overlay. "), aboutOverlay), command);
}

// Left to itself, `edit` is stricter than a report. It is told otherwise only where that matters, and the page says so.
function editCard(workloads, values, caveat) {
  const rows = workloads.flatMap((workload) => containersOf.get(idOf(workload))), least = report.brakes.min_confidence;
  const unsure = new Set(rows.filter((row) => ["low", "medium"].includes(cellOf(allWorkloads, row, "confidence"))).map((row) => idOf(namesOf(allWorkloads, row, CONTAINER))));
  const loosens = unsure.size > 0 && least !== "high";
  return card("Or straight into Git",
    make("p", "Run this in your repository, with the folder that deploys them as PATH. It prints a diff of your manifests, overlays or Helm values, from the advice at that time; ",
      make("code", "--write"), ` changes the files.${SOURCE_HINT}`),
    caveat && make("p.warning", caveat), commandBlock("command", commandOf("edit PATH", { ...values, min_confidence: loosens ? least : "" })),
    loosens && make("p", { id: "unsure" }, withCode(`Confidence is not high for ${counted(unsure.size, "container")}. With \`--min-confidence ${least}\` the command makes the cuts that this page shows; without it, only those of high confidence.`)));
}

export function changeCards(workloads, filters, notes) {
  const { chosen, caveat } = choiceOf(workloads, filters), values = { ...chosen, ...BRAKES };
  const name = fileName(workloads, caveat ? { ...chosen, workload: [...chosen.workload, view.of, view.search] } : chosen);
  return make("div.ways", patchCard(workloads, values, notes, name), editCard(workloads, values, caveat));
}

export function changeView(table, notes) {
  const workloads = workloadsOf(table);
  const which = `${table.name === "workloads" ? "" : ` in ${table.title}`}${view.search ? ` with "${view.search}"` : ""}`;
  if (!workloads.length) return card("The change", empty(`There are no workloads${which} to change.`));
  if (!which) return changeCards(workloads, view, notes);
  return make("div", make("p.scope", `Only the workloads${which}. `, make("a", { href: tabAddress("change") }, "Take all")),
    changeCards(workloads, view, [...notes, `Only the workloads${which}.`]));
}

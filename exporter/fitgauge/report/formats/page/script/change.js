// The change itself: the patch for some workloads, and commands that choose the same workloads as the page.
import { queryOf, tabAddress, view } from "./address.js";
import { allWorkloads, containersOf, idOf, patches, report, workloadId } from "./data.js";
import { save } from "./downloads.js";
import { button, card, empty, make } from "./elements.js";
import { FILTERS, isFiltered, NO_FILTERS, shownRows } from "./filters.js";
import { counted, printable, rfc3339, show, UNPRINTABLE } from "./units.js";

const MOST_NAMED = 100;
const PREVIEW_LINES = 400;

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

const BRAKES = { min_confidence: report.brakes.min_confidence, max_cut: report.brakes.max_cut === null ? "" : `${+(report.brakes.max_cut * 100).toFixed(6)}%` };
const daemonAddress = () => location.origin + location.pathname.replace(/\/report$/, "");
export const isServed = report.served && location.protocol.startsWith("http");

export function commandOf(start, values) {
  const flags = [...queryOf(values)].map(([key, value]) => `--${key.replace("_", "-")}${value.startsWith("-") ? "=" : " "}${quoted(value)}`);
  const source = isServed ? [`--exporter ${quoted(daemonAddress())}`] : report.demo ? ["--demo"] : [];
  return ["fitgauge", start, ...source, ...flags].join(" ");
}
export const SOURCE_HINT = isServed || report.demo ? "" : " Add the flags that gave this report its cluster and history.";

// Null unless the page holds all of it: written over an older file, a part would undo the rest.
export function patchOf(workloads, notes) {
  const wanted = new Set(workloads.map(idOf));
  const own = [...patches].filter(([id]) => wanted.has(id)).map(([, patch]) => patch);
  if (own.length < wanted.size) return null;
  const header = [`Advice from fitgauge, ${rfc3339(report.time)}.`, ...notes].map((each) => `# ${printable(each)}\n`).join("");
  const documents = own.map((patch) => patch.text).filter(Boolean);
  return { text: header + own.map((patch) => patch.skipped).join("") + documents.join("---\n"), documents: documents.length };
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

function patchCard(workloads, values, notes) {
  const patch = patchOf(workloads, notes);
  if (!patch) {
    return card("As a patch", make("p", `This page holds the patches of ${show(report.mostPatches, "count")} workloads at most, and lacks some of these. This gives them all, from the advice at that time.${SOURCE_HINT}`),
      commandBlock("patch-command", commandOf("report --format patch --output advice.yaml", values)),
      isServed && make("p.actions", make("a.button", { href: `?format=patch&${queryOf(values)}` }, "Download it from the daemon")));
  }
  const lines = patch.text.split(/^/m), rest = lines.length - PREVIEW_LINES;
  const shown = make("pre.patch", { id: "patch", tabindex: 0 }, lines.slice(0, PREVIEW_LINES).map((each) => (each[0] === "#" ? make("span.faint", each) : each)));
  return card("As a patch",
    make("p", `It patches ${show(patch.documents, "count")} of ${counted(workloads.length, "workload")}, each with all its containers and in every pool. Add it under `, make("code", "patches:"), " in a kustomization."),
    make("p.actions", button("button.button.primary", "Download the patch", () => save("advice.yaml", patch.text)), copyButton(patch.text, shown, "patch")),
    shown, rest > 0 && make("p.faint", `The file has ${counted(rest, "more line")}.`));
}

function editCard(values, caveat) {
  return card("Or straight into Git",
    make("p", "Run this in your repository, with the folder that deploys them as PATH. It prints a diff of your manifests, overlays or Helm values, from the advice at that time; ",
      make("code", "--write"), ` changes the files.${SOURCE_HINT}`),
    caveat && make("p.warning", caveat), commandBlock("command", commandOf("edit PATH", values)));
}

export function changeCards(workloads, filters, notes) {
  const { chosen, caveat } = choiceOf(workloads, filters), values = { ...chosen, ...BRAKES };
  return make("div.ways", patchCard(workloads, values, notes), editCard(values, caveat));
}

export function changeView(table, notes) {
  const workloads = workloadsOf(table);
  const which = `${table.name === "workloads" ? "" : ` in ${table.title}`}${view.search ? ` with "${view.search}"` : ""}`;
  if (!workloads.length) return card("The change", empty(`There are no workloads${which} to change.`));
  if (!which) return changeCards(workloads, view, notes);
  return make("div", make("p.scope", `Only the workloads${which}. `, make("a", { href: tabAddress("change") }, "Take all")),
    changeCards(workloads, view, [...notes, `Only the workloads${which}.`]));
}

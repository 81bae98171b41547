// The change itself: the patch for some workloads, and the command that writes the same into Git.
import { queryOf, tabAddress, view } from "./address.js";
import { BRAKES, choiceOf, commandOf, isServed, SOURCE_HINT, workloadsOf } from "./command.js";
import { idOf, patches, report } from "./data.js";
import { save } from "./downloads.js";
import { button, card, empty, make } from "./elements.js";
import { counted, printable, rfc3339, show } from "./units.js";

const PREVIEW_LINES = 400;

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

// The first tab: the bill, the largest few changes, what is at risk, and each pool.
import { searchFor, tabAddress } from "./address.js";
import { containerAddress, inCluster, limitChange, nameOf } from "./columns.js";
import { cellOf, isFleet, named, namesOf, resources } from "./data.js";
import { arrow, bar, BAR_KEYS, card, empty, legend, make, tag } from "./elements.js";
import { partsCard, wayCard } from "./money.js";
import { counted, inWords, show } from "./units.js";

const FEW = 5;
const more = (address, text) => make("a.more", { href: address }, text);
// A fleet's page has no view of one container, so it leads to the workload's rows.
const rowAddress = (table, row) => (isFleet ? tabAddress(table.name, { ...inCluster(table, row), search: searchFor({ namespace: cellOf(table, row, "namespace"), workload: cellOf(table, row, "workload") }) }) : containerAddress(table, row));

function amountChange(table, row, resource) {
  const { noun, unit, key } = resource;
  const [request, usage, advice, frees, lacks] = namesOf(table, row, ["request", "usage", "recommended", "reclaimable", "missing"].map(key));
  const effect = frees ? make("span.gain", `frees ${inWords(frees, unit)}`) : lacks ? make("span.loss", `takes ${inWords(lacks, unit)}`) : null;
  const amounts = advice === null ? [show(request, unit, "none"), usage !== null && `, uses ${show(usage, unit)}`] : [show(request, unit, "none"), arrow(), make("b", show(advice, unit))];
  return make("div.amount", make("p", make("span", make("span.faint", `${noun} `), amounts), effect), bar({ request, usage, advice }), limitChange(table, row, resource));
}

function largestChanges(workloads) {
  const having = (name) => workloads.rows.filter((row) => resources.some(({ key }) => cellOf(workloads, row, key(name)) > 0));
  const cuts = having("reclaimable"), rows = cuts.length ? cuts : having("unused");
  const items = rows.slice(0, FEW).map((row) => make("li",
    make("a.name", { href: rowAddress(workloads, row) }, nameOf(workloads, row, counted(cellOf(workloads, row, "replicas"), "pod"))), resources.map((resource) => amountChange(workloads, row, resource))));
  return card(cuts.length || !rows.length ? "Largest changes" : "Largest unused requests",
    items.length ? make("ol.changes", items) : empty("There is nothing to cut here, as far as is known."),
    make("footer", more(tabAddress("workloads"), "All workloads"), items.length > 0 && legend(...BAR_KEYS.filter(([name]) => !name.includes(".")))));
}

function atRisk(findings, answer) {
  const rest = answer.atRisk.length - FEW;
  const items = answer.atRisk.slice(0, FEW).map(({ row, reasons }) => {
    const address = rowAddress(findings, row);
    return make("li", make(address ? "a.name" : "span.name", address && { href: address }, nameOf(findings, row)), make("span.tags", reasons.map(tag)));
  });
  return card("At risk", items.length ? make("ol.risks", items) : empty("No finding points to an outage."),
    make("footer", more(tabAddress("findings"), rest > 0 ? `${show(rest, "count")} more, and all findings with remedies` : "All findings, with remedies")));
}

function poolSummary(pools, answer) {
  const items = pools.rows.slice(0, 4 * FEW).map((row) => {
    const [name, nodes, needed, advised] = namesOf(pools, row, ["node_pool", "nodes", "nodes_needed", "nodes_needed_recommended"]);
    const bars = resources.map(({ noun, unit, key }, index) => {
      const [request, usage, frees, lacks] = namesOf(pools, row, ["scheduled", "usage", "reclaimable", "missing"].map(key));
      const advice = frees === null || answer.frees[index] === null || request === null ? null : request - frees + lacks;
      return request !== null && make("div.amount", make("p", make("span", make("span.faint", `${noun} `), show(request, unit), advice !== null && [arrow(), make("b", show(advice, unit))]),
        usage !== null && make("span.faint", `uses ${show(usage, unit)}`)), bar({ request, usage, advice }));
    });
    const platform = cellOf(pools, row, "pods_billed_by"), after = advised === null ? "" : `, ${show(advised, "count")} after the advice`;
    const count = [nodes !== null && counted(nodes, "node") + (needed === null ? "" : `; ${show(needed, "count")} needed if packed${after}`), platform && `${platform} bills for pods`];
    const href = tabAddress("nodes", isFleet ? { ...inCluster(pools, row), search: searchFor({ node_pool: name }) } : { node_pool: [name] });
    return make("li", make("a.name", { href }, make("b", name), make("small", [cellOf(pools, row, "cluster"), ...count].filter(Boolean).join(" \u00b7 "))), bars);
  });
  return items.length > 0 && card("Pools", make("ol.changes", items), make("footer", more(tabAddress("pools"), "All pools, with their figures")));
}

export function overview(tables, answer) {
  const [workloads, findings, pools] = ["workloads", "findings", "pools"].map((name) => named(tables, name));
  if (!workloads.rows.length && !findings.rows.length) return card("Nothing to show", empty("No workload matches."));
  return make("div.overview",
    named(tables, "bill") && answer.bill && make("div.money", wayCard(answer.bill, answer.nodes), partsCard(answer.bill, tables)),
    make("div.advice", largestChanges(workloads), atRisk(findings, answer), poolSummary(pools, answer)));
}

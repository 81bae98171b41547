// The tiles above every tab: what can be freed and what is at risk, or what a change saved.
import { view } from "./address.js";
import { known } from "./bill.js";
import { cellOf, columnOf, grouped, isComparison, named, report, resources } from "./data.js";
import { arrow, inPlainWords, make } from "./elements.js";
import { narrowsPools } from "./filters.js";
import { A_MONTH, inMoney } from "./money.js";
import { totalOf, verdictsOf } from "./sums.js";
import { counted, inWords, show } from "./units.js";

function tile(id, title, value, remark, tone = "") {
  return make(`div.tile.${value === "unknown" ? "unknown" : tone}`, { id: `tile-${id}` }, make("h2", title), make("b", value), [remark].flat().map((text) => text && make("small", text)));
}

function fromTo(id, title, [before, after], unit, remark) {
  if (before === null) return tile(id, title, "unknown", "");
  if (after === null) return tile(id, title, [make("span.before", show(before, unit)), arrow(), make("span.before", "unknown")], "");
  return tile(id, title, [make("span.before", show(before, unit)), arrow(), show(after, unit)], remark(before - after));
}
const fewer = (unit, less, more) => (fall) => [fall ? `${show(Math.abs(fall), unit)} ${fall > 0 ? less : more}` : "No change", "For whole pools"];
const billTitle = `The bill, ${A_MONTH}`;

const isNarrowed = () => [view, report.filters].some(narrowsPools);

function nodesTile(pools, [now, packed, advised], hasAdvice) {
  if (pools.rows.length && pools.rows.every((row) => cellOf(pools, row, "pods_billed_by") && !cellOf(pools, row, "nodes"))) return null;
  const split = () => (hasAdvice ? [`${show(packed, "count")} with packing alone`, `${show(advised, "count")} with the advice too`] : "With packing alone");
  return fromTo("nodes", `Nodes${isNarrowed() ? " in whole pools" : ""}, now and needed`, [now, advised], "count", split);
}

function billTile({ way, hasAdvice }) {
  if (way.shown !== null && isNarrowed()) {
    const title = `These workloads, ${A_MONTH}`, whole = Number.isNaN(way.today) ? "The whole bill is unknown" : `Of a bill of ${inMoney(way.today)}`;
    if (!hasAdvice) return tile("cost", title, inMoney(way.shown), whole);
    return fromTo("cost", title, [way.shown, way.shown + way.cuts + way.raises].map(known), "money", () => [`Cuts ${inMoney(-way.cuts)}, raises ${inMoney(way.raises)}`, whole]);
  }
  if (!hasAdvice && way.packing === 0) return tile("cost", billTitle, inMoney(way.today), "There is no advice on what to save");
  const byAdvice = way.today + way.packing - way.after;
  return fromTo("cost", billTitle, [way.today, way.after].map(known), "money", () => [
    way.packing < 0 && `Packing alone saves ${inMoney(-way.packing)}`,
    hasAdvice && `The advice ${byAdvice < 0 ? "costs" : "saves"} ${inMoney(Math.abs(byAdvice))}, net of raises`]);
}

function adviceTiles(tables, answer) {
  const pools = named(tables, "pools"), atRisk = answer.atRisk.length;
  const freed = resources.map(({ slug, noun, unit, key }, index) => {
    const [frees, lacks] = [answer.frees[index], answer.lacks[index]];
    const [requested, unused] = [totalOf(pools, key("scheduled")), totalOf(pools, key("unused"))];
    const ofRequests = requested !== null && `of ${inWords(requested, unit)} requested`;
    if (frees === null && unused !== null) return tile(slug, `${noun} unused now`, inWords(unused, unit), [ofRequests, "There is no advice on what to free"]);
    const raises = lacks > 0 && `Raises take ${inWords(lacks, unit)}`;
    return tile(slug, `${noun} to free`, inWords(frees, unit), frees === null ? raises || (requested === null ? "" : "There is no advice") : [ofRequests, raises], frees ? "good" : "");
  });
  const byReason = grouped(answer.atRisk, (each) => each.reasons[0]);
  const risks = [...byReason].map(([worst, own]) => `${show(own.length, "count")} ${inPlainWords(worst)}`);
  return [
    ...freed,
    nodesTile(pools, answer.nodes, answer.frees.some((each) => each !== null) || pools.rows.some((row) => cellOf(pools, row, "nodes_needed_recommended") !== null)),
    answer.bill && billTile(answer.bill),
    tile("risk", "At risk of an outage", counted(atRisk, "workload"), risks.length > 2 ? [risks[0], `${show(atRisk - [...byReason.values()][0].length, "count")} with other risks`] : risks, atRisk ? "bad" : ""),
  ];
}

function comparisonTiles(tables) {
  const [workloads, pools] = [named(tables, "workloads"), named(tables, "pools")];
  const pair = (keyOf) => ["before", "after"].map((side) => totalOf(pools, keyOf(side)));
  const saved = resources.map(({ slug, unit, key }) => {
    const sum = totalOf(workloads ?? pools, key("saved")), sides = pools && pair((side) => key(`scheduled_${side}`));
    const remark = sides?.every((each) => each !== null) ? `Requested: ${show(sides[0], unit)} before, ${show(sides[1], unit)} after` : "";
    return tile(slug, columnOf(workloads ?? pools, key("saved")).title, inWords(sum, unit), remark, sum > 0 ? "good" : "");
  });
  const verdicts = verdictsOf(workloads), missed = verdicts.find(([name]) => name === "not applied")?.[1] ?? 0;
  const others = verdicts.filter(([name]) => name !== "not applied").map(([name, count]) => `${count} ${name}`).join(", ");
  return [
    ...saved,
    pools && fromTo("nodes", "Nodes", pair((side) => `nodes_${side}`), "count", fewer("count", "fewer", "more")),
    pools && "cost_saved_per_month" in pools.at && fromTo("cost", billTitle, pair((side) => `cost_${side}_per_month`), "money", fewer("money", "less", "more")),
    verdicts.length > 0 && tile("verdicts", "Not applied", counted(missed, "container"), others, missed ? "bad" : ""),
  ];
}

export const tiles = (tables, answer) => (answer ? adviceTiles(tables, answer) : isComparison ? comparisonTiles(tables) : []).filter(Boolean);

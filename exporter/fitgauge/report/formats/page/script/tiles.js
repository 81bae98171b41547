// The tiles above every tab: what can be freed and what is at risk, or what a change saved.
import { columnOf, grouped, isComparison, named, report, resources } from "./data.js";
import { arrow, make } from "./elements.js";
import { totalOf, verdictsOf } from "./sums.js";
import { counted, inWords, show } from "./units.js";

function tile(id, title, value, remark, tone = "") {
  return make(`div.tile.${value === "unknown" ? "unknown" : tone}`, { id: `tile-${id}` }, make("h2", title), make("b", value), [remark].flat().map((text) => text && make("small", text)));
}

function fromTo(id, title, [before, after], unit, remark) {
  if (before === null) return tile(id, title, "unknown", "");
  if (after === null) return tile(id, title, [make("span.before", show(before, unit)), arrow(), make("span.before", "unknown")], "For whole pools");
  return tile(id, title, [make("span.before", show(before, unit)), arrow(), show(after, unit)], remark(before - after));
}
const fewer = (unit, less, more) => (fall) => [fall ? `${show(Math.abs(fall), unit)} ${fall > 0 ? less : more}` : "No change", "For whole pools"];
const billTitle = `Bill a month${report.currency ? `, ${report.currency}` : ""}`;

function adviceTiles(tables, answer) {
  const pools = named(tables, "pools"), atRisk = answer.atRisk.length;
  const freed = resources.map(({ slug, noun, unit, key }, index) => {
    const [frees, lacks] = [answer.frees[index], answer.lacks[index]];
    const [requested, unused] = [totalOf(pools, key("scheduled")), totalOf(pools, key("unused"))];
    let remark = [`of ${inWords(requested, unit)} requested`, lacks > 0 && `Raises take ${inWords(lacks, unit)}`];
    if (frees === null) remark = [unused !== null && `${inWords(unused, unit)} unused now`, remark[1] || "There is no advice"];
    return tile(slug, `${noun} to free`, inWords(frees, unit), remark, frees ? "good" : "");
  });
  const byReason = grouped(answer.atRisk.flatMap((each) => each.reasons), (reason) => reason);
  const risks = report.risks.filter((reason) => byReason.has(reason)).map((reason) => `${show(byReason.get(reason).length, "count")} ${reason}`);
  return [
    ...freed,
    fromTo("nodes", `Nodes, now and ${answer.frees.some((each) => each !== null) ? "as advised" : "needed"}`, answer.nodes, "count", fewer("count", "fewer", "more")),
    columnOf(pools, "cost_per_month")?.summed && fromTo("cost", billTitle, answer.cost, "money", fewer("money", "less, once they go", "more")),
    tile("risk", "At risk", counted(atRisk, "workload"), risks.length > 2 ? [risks[0], `${risks.length - 1} other kinds of finding`] : risks, atRisk ? "bad" : ""),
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

// Nodes as bars, with what keeps each.
const allBlockers = named(allTables, "blockers");
const blockersByNode = grouped(allBlockers?.rows ?? [], (row) => cellOf(allBlockers, row, "node"));

function nodeGauge(table, allocatable) {
  const { key, unit } = allocatable, keys = ["request", "usage", "recommended"].map((name) => key.replace("allocatable", name));
  const content = (row) => {
    const [whole, request, usage, advice] = namesOf(table, row, [key, ...keys]);
    const words = [[request, "requested"], [usage, "used"], [advice, "advised"]].map(([amount, word]) => make("span", make("b", show(amount, unit, "unknown")), ` ${word}`));
    return [make("div.scale", bar({ whole, request, usage, advice }), make("span", inWords(whole, unit))), make("p.amounts", words)];
  };
  const share = key.replace(/allocatable.*/, "requests_ratio");
  return { key: share in table.at ? share : key, title: allocatable.title.replace(" allocatable", ""), look: "gauge", content };
}

function keeper(table, row) {
  const [node, state, reasons, share] = namesOf(table, row, ["node", "scale_down", "kept_by", "scale_down_utilization_ratio"]);
  if (state === "candidate") return [make("span.tag.good", "No blocker"), make("small", "It may go once its pods fit elsewhere.")];
  if (state === "blockers unknown") return [make("span.tag", "Unknown"), make("small", "It is idle, but disruption budgets can't be read.")];
  // The autoscaler judges a GPU node by its GPUs alone, which have no bar.
  const [gpus, requested] = namesOf(table, row, ["gpu_allocatable", "gpu_scheduled"]);
  const ofGpus = gpus > 0 && Math.abs(requested / gpus - share) < 0.001 ? " of its GPUs" : "";
  if (!state) return share === null ? make("span.faint", "unknown") : [make("span.tag", "Its requests"), make("small", `At ${show(share, "share")}${ofGpus}, it is too full to scale down.`)];
  return listOf(reasons).map((reason) => {
    const rows = (blockersByNode.get(node) ?? []).filter((each) => cellOf(allBlockers, each, "reason") === reason && cellOf(allBlockers, each, "pod"));
    const pods = rows.slice(0, 2).map((each) => namesOf(allBlockers, each, ["namespace", "pod"]).join("/")).join(", ");
    const href = tabAddress("blockers", { search: node, namespace: [], kind: [], workload: [], selector: "", team: [] });
    return make("div", make("a.tag.warn", { href, title: report.blockerRemedies[reason] }, reason), make("small", pods + (rows.length > 2 ? ` and ${rows.length - 2} more` : "")));
  });
}

function nodeColumns(table) {
  const gauges = table.columns.filter(({ key }) => /_allocatable_(cores|bytes)$/.test(key)).map((column) => nodeGauge(table, column));
  const keptBy = { key: "scale_down", title: "What keeps it", look: "keeper", content: (row) => keeper(table, row) };
  return [plainColumn(table, columnOf(table, "node_pool")), ...gauges, keptBy];
}

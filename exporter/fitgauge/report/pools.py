"""Totals by pool, and the nodes."""

from collections import Counter, defaultdict

from fitgauge.analysis import node_load
from fitgauge.analysis.classification import CLASS_NAMES
from fitgauge.engine import Assessment
from fitgauge.model.arrays import sum_by
from fitgauge.model.resources import NOUN_OF, RESOURCES
from fitgauge.report.model import Cell, Column, Filters, Table, amount, amount_key, rows_of, total
from fitgauge.report.workloads import SAVING


def pool_table(assessment: Assessment, filters: Filters, workloads: Table) -> Table:
    """Amounts are those of the workloads shown; node counts are the whole pool's."""
    columns = [
        Column("node_pool", "Pool"),
        Column("nodes", "Nodes", "count", "Nodes", summed=True),
        Column("nodes_needed", "Nodes needed now", "count", "Needed now", summed=True),
        Column("nodes_needed_recommended", "Nodes needed as advised", "count", "Needed advised", summed=True),
        Column("bound_by", "Bound by", short="Bound by"),
        *(
            amount(resource, *names, summed=True)
            for resource in RESOURCES
            for names in (
                ("scheduled", "requested", "req"),
                ("usage", "usage now", "used"),
                ("unused", "unused now"),
                ("reclaimable", "reclaimable", "frees"),
                ("missing", "missing", "lacks"),
                ("saved", "saved so far"),
            )
        ),
        *([Column(SAVING.key, SAVING.title, "money", "Saves a month", summed=True)] * (SAVING in workloads.columns)),
        Column("not_modelled", "Constraints not modelled"),
    ]
    parts = _parts(assessment, filters, workloads)
    nodes = Counter(node.pool for node in assessment.tables.nodes.records if not node.virtual)
    records = []
    for pool in sorted(filter(filters.has_pool, {*nodes, *parts} - {""})):
        record: dict[str, Cell] = {name: total(cells) for name, cells in parts[pool].items()}
        record |= {"node_pool": pool, "nodes": nodes.get(pool)}
        if packed := (assessment.packing or {}).get(pool):
            advised = packed.needed.get("recommended")
            record["nodes_needed"], record["bound_by"] = packed.needed["current"]
            record["nodes_needed_recommended"] = advised.nodes if advised else None
            record["not_modelled"] = ", ".join(packed.not_modelled) or None
        if assessment.changes.recorded and not (filters.namespaces or filters.kinds):
            record |= {amount_key(r, "saved"): assessment.changes.saved[r].get(pool) for r in RESOURCES}
        records.append(record)
    return Table("pools", "Pools", columns, rows_of(columns, records), ("node_pool",))


def _parts(assessment: Assessment, filters: Filters, workloads: Table) -> dict[str, dict[str, list[Cell]]]:
    """By pool and column, what is to be added up."""
    tables = assessment.tables
    parts: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    summed = [column.key for column in workloads.columns if column.summed]
    for record in workloads.records():
        for key in summed:
            if not (record["role"] == "init" and "unused" in key):
                parts[record["node_pool"]][key].append(record[key])
    for resource, by_pod in zip(RESOURCES, (tables.pods.cpu_scheduled, tables.pods.memory_scheduled), strict=True):
        scheduled = sum_by(tables.pods.placement, by_pod, len(tables.placements)).tolist()
        for placement, charge in zip(tables.placements, scheduled, strict=True):
            if filters.has(placement.namespace, placement.kind):
                parts[placement.pool][amount_key(resource, "scheduled")].append(charge)
        for group, used in zip(tables.groups, assessment.sums.fit(resource).usage.tolist(), strict=True):
            if group.role != "init" and filters.has(group.namespace, group.kind):
                parts[group.pool][amount_key(resource, "usage")].append(used)
    return parts


def node_table(assessment: Assessment, filters: Filters) -> Table:
    tables, scale_down = assessment.tables, assessment.scale_down
    columns = [Column("node", "Node"), Column("node_pool", "Pool", short="Pool")]
    values = {"scale_down_utilization_ratio": scale_down.utilization}
    by_basis = assessment.classification.by_basis
    for resource, used in zip(RESOURCES, (tables.nodes.cpu_usage, tables.nodes.memory_usage), strict=True):
        allocatable = node_load.allocatable(tables, resource)
        requested = node_load.scheduled(tables, resource)
        for name, amounts in (("allocatable", allocatable), ("request", requested), ("usage", used)):
            columns.append(amount(resource, name, name))
            values[columns[-1].key] = amounts
        for basis, word in (("requests", "req"), ("usage", "used")):
            short = f"{'CPU' if resource == 'cpu' else 'Mem'} {word}"
            columns.append(Column(f"{resource}_{basis}_ratio", f"{NOUN_OF[resource]} {basis}, share", "share", short))
            values[columns[-1].key] = by_basis[basis].utilization[resource]
    columns += [Column(f"class_by_{basis}", f"Class by {basis}", short=f"Class by {basis}") for basis in by_basis]
    columns += [Column("scale_down_utilization_ratio", "Autoscaler's utilization", "share")]
    columns += [Column("scale_down", "Scale-down", short="Scale-down")]
    records = []
    for row, node in enumerate(tables.nodes.records):
        record: dict[str, Cell] = {name: float(column[row]) for name, column in values.items()}
        for basis, classes in by_basis.items():
            record[f"class_by_{basis}"] = dict(enumerate(CLASS_NAMES)).get(classes.node_class[row])
        if scale_down.candidate[row] == 1:
            record["scale_down"] = {0: "candidate", 1: "blocked"}.get(scale_down.blocked[row], "blockers unknown")
        if filters.has_pool(node.pool):
            records.append(record | {"node": node.name, "node_pool": node.pool})
    return Table("nodes", "Nodes", columns, rows_of(columns, records), ("node",))

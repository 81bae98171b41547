"""The table of nodes. Its amounts take in all of a node's pods, whichever workloads are shown."""

from collections import defaultdict

from fitgauge.analysis.nodes.node_records import NodeRecord
from fitgauge.engine import Assessment
from fitgauge.model.node_labels import instance_type_of
from fitgauge.model.resources import DECLARED, RESOURCES
from fitgauge.report import gpus, money
from fitgauge.report.model import Cell, Column, Table, amount, amount_key, rows_of
from fitgauge.report.selection import Selection

_BASES = {"requests": "requested", "usage": "used"}


def node_table(shown: Selection) -> Table:
    assessment, records = shown.assessment, []
    columns, advised = _columns(assessment), assessment.advised_on_nodes()
    kept_by: dict[str, set[str]] = defaultdict(set)
    for blocker, reasons in zip(assessment.scale_down.blockers, assessment.scale_down.reasons, strict=True):
        kept_by[blocker.node].update(reason for reason, _ in reasons)
    for row, record in enumerate(assessment.nodes()):
        if shown.filters.has_pool(record.node.pool):
            name = record.node.name
            cells = _cells(record) | gpus.cells(shown.gpus.nodes.get(name))
            cells |= {amount_key(resource, "recommended"): advised[resource][row] for resource in RESOURCES}
            if assessment.bill and (cost := assessment.bill.nodes.get(name)):
                cells |= {money.COST.key: money.monthly(cost.whole), "price_source": cost.source}
            records.append(cells | {"kept_by": ", ".join(sorted(kept_by[name])) or None})
    return Table("nodes", "Nodes", columns, rows_of(columns, records), ("node",))


def _columns(assessment: Assessment) -> list[Column]:
    columns = [Column("node", "Node"), Column("node_pool", "Pool", short="Pool")]
    for resource in DECLARED.values():
        columns += [amount(resource.name, name, name) for name in ("allocatable", "request", "usage")]
        for basis, word in _BASES.items():
            title, short = f"{resource.noun} {word}, share of the node", f"{resource.noun} {word}"
            columns.append(Column(f"{resource.slug}_{basis}_ratio", title, "share", short))
    for basis in _BASES:
        columns.append(Column(f"class_by_{basis}", f"Load by {basis} (descheduler's class)", short=f"Load by {basis}"))
    columns += [Column("scale_down_utilization_ratio", "Share requested, as the autoscaler counts", "share")]
    columns += [Column("scale_down", "Scale-down", short="Scale-down")]
    if assessment.bill:
        columns += [Column("instance_type", "Instance type"), Column("price_source", "Priced by")]
        columns.append(Column(money.COST.key, money.COST.title, "money"))
    columns += [amount(resource, "recommended", "requests after the advice") for resource in RESOURCES]
    return [*columns, Column("kept_by", "What keeps it"), *gpus.columns(assessment, "nodes")]


def _cells(record: NodeRecord) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"node": record.node.name, "node_pool": record.node.pool}
    for name, resource in DECLARED.items():
        cells[resource.key("allocatable")] = record.allocatable[name]
        cells[resource.key("request")] = record.requested[name]
        cells[resource.key("usage")] = record.used[name]
        cells |= {f"{resource.slug}_{basis}_ratio": record.utilization[basis][name] for basis in _BASES}
    cells |= {f"class_by_{basis}": record.node_class[basis] for basis in _BASES}
    cells["scale_down_utilization_ratio"] = record.scale_down_utilization
    cells["instance_type"] = instance_type_of(record.node.labels) or None
    if record.candidate:
        cells["scale_down"] = {False: "candidate", True: "blocked", None: "blockers unknown"}[record.blocked]
    return cells

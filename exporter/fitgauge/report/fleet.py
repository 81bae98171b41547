"""The reports of several clusters as one. It is made of their tables alone, since an exporter gives no more."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from fitgauge.analysis.cost.prices import WEIGHTS
from fitgauge.model.wording import counted
from fitgauge.report import causes, notes
from fitgauge.report.model import Breakdown, Column, Filters, Report, Table
from fitgauge.report.units import show
from fitgauge.report.workloads import waste

_CLUSTER = Column("cluster", "Cluster")
_CURRENCY = Column("currency", "Currency")
_SAME_TIME_SECONDS = 600


def fleet_report(reports: Mapping[str, Report], failures: Sequence[str]) -> Report:
    """`reports` are by cluster, and there is one at least. Each of `failures` names a cluster that gave none."""
    currencies = {name: each.currency for name, each in reports.items() if any(map(_has_money, each.tables))}
    is_mixed = len(set(currencies.values())) > 1
    by_name: dict[str, dict[str, Table]] = defaultdict(dict)
    for cluster, report in reports.items():
        for table in report.tables:
            by_name[table.name][cluster] = table
    for cluster in reports if "bill" in by_name else ():
        if cluster not in by_name["bill"]:
            by_name["bill"][cluster] = Table("bill", "", [Column("part", "Part of the bill")], [("Unknown",)], ())
    tables = {name: _joined(own, currencies if is_mixed else {}) for name, own in by_name.items()}
    newest = max(each.time for each in reports.values())

    texts = [f"Left out of every table and total: {each.rstrip('.')}." for each in failures]
    if is_mixed:
        each_one = ", ".join(f"{name} in {currency or 'an unknown one'}" for name, currency in currencies.items())
        texts.append(f"Money is not added up, since the currencies differ: {each_one}.")
    texts += _attributed({name: list(_warnings(each, newest, tables)) for name, each in reports.items()})
    explanations = _attributed({name: each.explanations for name, each in reports.items()})

    breakdown = Breakdown(
        notes=list(notes.on_filters(Filters())),
        harmful_outcomes=causes.harmful_outcomes(tables["changes"]),
        clusters={name: _unknown_tables(each) for name, each in reports.items()},
    )
    scope = f"{len(reports)} of " * bool(failures) + counted(len(reports) + len(failures), "cluster")
    currency = "" if is_mixed else next(iter(currencies.values()), "")
    title = f"Requests against usage in {scope}"
    return Report(
        title,
        newest,
        texts + explanations,
        list(tables.values()),
        currency,
        breakdown=lambda: breakdown,
        explanations=explanations,
    )


def _has_money(table: Table) -> bool:
    return any(column.unit == "money" for column in table.columns)


def _joined(tables: Mapping[str, Table], unlike_currencies: Mapping[str, str]) -> Table:
    """Where a cluster lacks a column, as one without prices or GPUs does, its cells are unknown."""
    widest_first = sorted(tables.values(), key=lambda table: -len(table.columns))
    by_key = {_CLUSTER.key: _CLUSTER}
    for table in widest_first:  # so the headers are those of a cluster that has advice
        by_key |= {each.key: each for each in table.columns if each.key not in by_key}
    columns = list(by_key.values())
    # A sum of money that left out a cluster or a node without a price would look whole.
    whole = {each.key for table in tables.values() for each in table.columns if each.whole}
    if not all(map(_has_money, tables.values())):
        whole |= {each.key for each in columns if each.unit == "money"}
    columns = [replace(each, whole=each.key in whole) for each in columns]
    if unlike_currencies and (money := [each for each in columns if each.unit == "money"]):
        columns = [replace(each, summed=False) if each in money else each for each in columns]
        columns.append(replace(_CURRENCY, short=_CURRENCY.title if any(each.short for each in money) else ""))
    first, ranked = widest_first[0], []
    for cluster, table in tables.items():
        for record in table.records():
            record |= {_CLUSTER.key: cluster, _CURRENCY.key: unlike_currencies.get(cluster) or None}
            # By weight, since prices may be absent or unlike. Changes are newest first, and the rest by cluster.
            rank = waste(record, WEIGHTS) if first.name == "workloads" else record.get("time") or 0
            ranked.append((-rank, tuple(record.get(column.key) for column in columns)))
    ranked.sort(key=lambda pair: pair[0])
    return replace(first, columns=columns, rows=[row for _, row in ranked], named_by=(_CLUSTER.key, *first.named_by))


def _attributed(by_cluster: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, after the clusters that it is true of."""
    clusters: dict[str, list[str]] = defaultdict(list)
    for cluster, own in by_cluster.items():
        for note in dict.fromkeys(own):
            clusters[note].append(cluster)
    said: dict[str, list[str]] = defaultdict(list)
    for note, names in clusters.items():
        said[", ".join(names) + " (each)" * (len(names) > 1)].append(note)
    return [f"{names}: {' '.join(own)}" for names, own in said.items()]


def _warnings(report: Report, newest: float, tables: Mapping[str, Table]) -> Iterator[str]:
    yield from (note for note in report.notes if note not in report.explanations)
    if newest - report.time > _SAME_TIME_SECONDS:
        yield f"Its figures are of {show(report.time, 'time')} UTC."
    if _has_money(tables["pools"]) and not _has_money(report.table("pools")):
        yield "It has no prices, so all sums of money are unknown."
    if "teams" in tables and all(table.name != "teams" for table in report.tables):
        yield "It has no teams, so it is not in their table."


def _unknown_tables(report: Report) -> list[str]:
    """Pods without nodes, or nodes without a load, were not read in full."""
    nodes = report.table("nodes")
    if report.table("workloads").rows and not nodes.rows:
        return ["nodes", "blockers"]
    return ["blockers"] if any(row["cpu_request_cores"] is None for row in nodes.records()) else []

"""The main table: a row for each workload container in each pool, largest waste first."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from msgspec.structs import asdict

from fitgauge.analysis.cost.prices import WEIGHTS
from fitgauge.analysis.records import ContainerRecord, PoolRecord
from fitgauge.model.resources import COMPUTE, DECLARED, NOUN_OF, RESOURCES
from fitgauge.model.settings.prices import Price
from fitgauge.report import gpus
from fitgauge.report.explain import explanations
from fitgauge.report.model import WORKLOAD_COLUMNS, WORKLOAD_NAME, Cell, Column, Table, amount, amount_key, rows_of
from fitgauge.report.money import SAVING, unit_price
from fitgauge.report.selection import Selection
from fitgauge.report.sums import names_of, total

_SHARED_CELLS = 8192  # many rows have the same amounts and sentences, which are then held once


def _resource_columns(resource: str) -> list[Column]:
    lowest = amount(resource, "request_min", "request, lowest")
    return [
        amount(resource, "request", "request", "req", low=lowest.key),
        lowest,
        amount(resource, "limit", "limit"),
        amount(resource, "usage", "usage now", "used"),
        amount(resource, "p95", "p95"),
        amount(resource, "peak", "peak in 14 days"),
        Column(f"{DECLARED[resource].slug}_request_to_usage_ratio", f"{NOUN_OF[resource]} request to usage", "ratio"),
        amount(resource, "recommended", "advice", "advice"),
        *([amount(resource, "limit_recommended", "limit advice")] if resource == "memory" else []),
        amount(resource, "unused", "unused now, all replicas", summed=True),
        amount(resource, "reclaimable", "reclaimable, all replicas", "frees", summed=True),
        amount(resource, "missing", "missing, all replicas", summed=True),
    ]


def workload_table(shown: Selection) -> Table:
    assessment = shown.assessment
    columns = [
        *WORKLOAD_COLUMNS,
        Column("node_pool", "Pool", short="Pool"),
        Column("role", "Role"),
        Column("replicas", "Replicas", "count", "Pods"),
        Column("measured_replicas", "Measured replicas", "count"),
        *(column for resource in RESOURCES for column in _resource_columns(resource)),
        Column("findings", "Findings"),
        Column("history_seconds", "History", "seconds"),
        *(Column(f"{each.slug}_explanation", f"Why this {each.word} advice") for each in DECLARED.values()),
        Column("memory_limit_explanation", "Why this memory limit"),
        Column("oversize_allowed", "Oversize allowed"),
        Column("vpa_mode", "VPA mode"),
        Column("notes", "Notes"),
        Column("confidence", "Confidence"),
        Column("cautions", "Cautions"),
        amount("memory", "limit_lowest", "limit with lowerLimits"),
        Column("min_replicas_recommended", "HPA minimum, instead of the cut", "count"),
        *([Column("team", "Team")] if assessment.teams is not None else []),
        *([SAVING] if assessment.bill else []),
        *(amount(resource, "limit_recommended", "limit advice") for resource in RESOURCES if resource != "memory"),
        Column("limits_removed", "Limits that the advice removes"),
        Column("evidence", "What was seen"),
        *gpus.columns(assessment, "workloads"),
    ]
    price_in = cache(lambda pool: unit_price(pool, assessment.settings.prices, assessment.bill))
    # Money can rank the rows only if every pool has a price.
    by_money = all(map(price_in, shown.all_pools))
    ranked = []
    shared = lru_cache(_SHARED_CELLS, typed=True)(lambda cell: cell)
    for cells in _rows(shown, price_in):
        price = price_in(cells["node_pool"]) if by_money else None
        ranked.append((-waste(cells, price or WEIGHTS), tuple(map(shared, rows_of(columns, [cells])[0]))))
    ranked.sort(key=lambda pair: (pair[0], pair[1][:5]))
    return Table("workloads", "Workloads", columns, [row for _, row in ranked], WORKLOAD_NAME, ("findings", "cautions"))


def waste(cells: dict[str, Cell], price: Price) -> float:
    """What the advice would free; without advice, what is unused now."""
    amounts = []
    for resource in COMPUTE:
        freed = total([cells[amount_key(resource, "reclaimable")]])
        amounts.append(total([cells[amount_key(resource, "unused")]]) or 0 if freed is None else freed)
    return price.monthly(*amounts)


def _rows(shown: Selection, price_in: Callable[[str], Price | None]) -> Iterator[dict[str, Cell]]:
    assessment, filters = shown.assessment, shown.filters
    for record in filter(filters.has_container, assessment.containers()):
        common = _container_cells(record) | explanations(record, assessment.settings.advice)
        for in_pool in record.pools:
            if filters.has_pool(in_pool.pool):
                own = gpus.cells(shown.gpus.groups.get((*record.key, in_pool.pool, in_pool.role)))
                yield common | _pool_cells(in_pool, price_in(in_pool.pool)) | own


def _container_cells(record: ContainerRecord) -> dict[str, Cell]:
    """What a workload container has in common across pools."""
    cells = names_of(record.key) | {
        "history_seconds": record.history_seconds,
        "oversize_allowed": "yes" if record.preferences.oversize_allowed else None,
        "vpa_mode": record.vpa_mode,
        "confidence": record.confidence,
        "cautions": ", ".join(record.cautions) or None,
        amount_key("memory", "limit_lowest"): record.advice("memory").lowest_limit,
        "findings": ", ".join(record.findings) or None,
        "min_replicas_recommended": record.min_replicas.advised if record.min_replicas else None,
        "team": record.team,
        "limits_removed": ", ".join(e.slug for e in DECLARED.values() if record.advice(e.name).removes_limit) or None,
    }
    for resource, own in record.resources.items():
        cells[amount_key(resource, "recommended")] = own.advice.request
        cells[amount_key(resource, "limit_recommended")] = own.advice.limit
        if record.history_seconds:
            cells[amount_key(resource, "p95")], cells[amount_key(resource, "peak")] = own.p95, own.peak
    return cells


def _pool_cells(in_pool: PoolRecord, price: Price | None) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "node_pool": in_pool.pool,
        "role": in_pool.role,
        "replicas": in_pool.replicas,
        "measured_replicas": in_pool.measured_replicas,
    }
    for resource, amounts in in_pool.amounts.items():
        cells |= {amount_key(resource, name): value for name, value in asdict(amounts).items()}
        cells[f"{DECLARED[resource].slug}_request_to_usage_ratio"] = amounts.request_to_usage
    freed = [in_pool.amounts[resource].reclaimable for resource in COMPUTE]
    if price and freed != [None, None]:
        cells[SAVING.key] = price.monthly(*(each or 0 for each in freed))
    return cells

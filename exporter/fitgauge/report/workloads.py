"""The main table: a row for each workload container in each pool, largest waste first."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from fitgauge.analysis.cost.prices import WEIGHTS
from fitgauge.analysis.records import ContainerRecord, PoolRecord
from fitgauge.engine import Assessment
from fitgauge.model.resources import COMPUTE, DECLARED, NOUN_OF, RESOURCES
from fitgauge.model.settings.prices import Price
from fitgauge.report import gpus, money
from fitgauge.report.explain import explanations
from fitgauge.report.model import WORKLOAD_COLUMNS, WORKLOAD_NAME, Cell, Column, Table, amount, amount_key, rows_of
from fitgauge.report.selection import Selection
from fitgauge.report.sums import names_of, total

_SHARED_CELLS = 8192  # many rows have the same amounts and sentences, which are then held once


def _resource_columns(resource: str) -> list[Column]:
    lowest = amount(resource, "request_min", "request, lowest")
    return [
        amount(resource, "request", "request", "request", low=lowest.key),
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
        *(amount(resource, "limit_recommended", "limit advice") for resource in RESOURCES if resource != "memory"),
        Column("limits_removed", "Limits that the advice removes"),
        Column("evidence", "What was seen"),
        *money.worth_columns(assessment),
        *gpus.columns(assessment, "workloads"),
    ]
    # Money can rank the rows only if all have a price.
    prices: dict[Any, Price | None] = shown.prices if all(shown.prices.values()) else {}
    ranked = []
    shared = lru_cache(_SHARED_CELLS, typed=True)(lambda cell: cell)
    for cells in _rows(shown):
        price = prices.get(tuple(cells[key] for key in ("namespace", "workload_kind", "workload", "node_pool")))
        ranked.append((-waste(cells, price or WEIGHTS), tuple(map(shared, rows_of(columns, [cells])[0]))))
    ranked.sort(key=lambda pair: (pair[0], pair[1][:5]))
    columns = showing_waste(columns, assessment)
    return Table("workloads", "Workloads", columns, [row for _, row in ranked], WORKLOAD_NAME, ("findings", "cautions"))


def showing_waste(columns: list[Column], assessment: Assessment) -> list[Column]:
    """Without advice, what is unused now takes the place of its blank columns."""
    if any(each.has_advice for each in assessment.advice.recommendations):
        return columns
    shorts = {amount_key(each, name): "" for each in RESOURCES for name in ("recommended", "reclaimable", "missing")}
    shorts |= {each.key("unused"): f"{each.noun} unused" for each in DECLARED.values()}
    return [replace(each, short=shorts.get(each.key, each.short)) for each in columns]


def waste(cells: dict[str, Cell], price: Price) -> float:
    """What the advice would free; without advice, what is unused now."""
    amounts = []
    for resource in COMPUTE:
        freed = total([cells.get(amount_key(resource, "reclaimable"))])
        amounts.append(total([cells.get(amount_key(resource, "unused"))]) or 0 if freed is None else freed)
    return price.monthly(*amounts)


def _rows(shown: Selection) -> Iterator[dict[str, Cell]]:
    assessment, filters, worth = shown.assessment, shown.filters, _worth(shown.assessment)
    for record in shown.containers():
        common = _container_cells(record) | explanations(record, assessment.settings.advice)
        for in_pool in record.pools:
            if filters.shows_in(record.key[:3], in_pool.pool):
                group = (*record.key, in_pool.pool, in_pool.role)
                yield common | _pool_cells(in_pool) | gpus.cells(shown.gpus.groups.get(group)) | worth(group)


def _worth(assessment: Assessment) -> Callable[[tuple[str, ...]], dict[str, Cell]]:
    """The money of a workload's container in a pool."""
    if not (savings := assessment.savings):
        return lambda _: {}
    positions: dict[tuple[str, ...], int] = {group: at for at, group in enumerate(savings.groups)}
    columns = {
        money.SAVING.key: savings.cuts - np.nan_to_num(savings.raises),
        money.CUTS.key: savings.cuts,
        money.RAISES.key: savings.raises,
        money.UNUSED.key: savings.unused,
        money.HELD_GPUS.key: savings.idle_gpus,
    }

    def cells(group: tuple[str, ...]) -> dict[str, Cell]:
        return {key: money.monthly(each[positions[group]]) for key, each in columns.items() if group in positions}

    return cells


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


def _pool_cells(in_pool: PoolRecord) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "node_pool": in_pool.pool,
        "role": in_pool.role,
        "replicas": in_pool.replicas,
        "measured_replicas": in_pool.measured_replicas,
    }
    for resource, amounts in in_pool.amounts.items():
        cells |= {amount_key(resource, name): value for name, value in asdict(amounts).items()}
        cells[f"{DECLARED[resource].slug}_request_to_usage_ratio"] = amounts.request_to_usage
    return cells

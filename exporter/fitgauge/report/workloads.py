"""The main table: a row for each workload container in each pool, largest waste first."""

from collections import defaultdict
from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.model.arrays import max_by, mean_by, min_by
from fitgauge.model.resources import NOUN_OF, RESOURCES
from fitgauge.model.settings.prices import Price, PriceSettings
from fitgauge.report.explain import Explainer
from fitgauge.report.model import (
    WORKLOAD_COLUMNS,
    WORKLOAD_NAME,
    Cell,
    Column,
    Filters,
    Table,
    amount,
    amount_key,
    rows_of,
    total,
    workload_cells,
)

# Without prices, a core weighs as much as 8 GiB, which is about what clouds charge.
_WEIGHTS = Price(cpu_core_hour=8, memory_gib_hour=1)
SAVING = Column("saving_per_month", "Saving a month", "money", summed=True)


def _resource_columns(resource: str) -> list[Column]:
    lowest = amount(resource, "request_min", "request, lowest")
    return [
        amount(resource, "request", "request", "req", low=lowest.key),
        lowest,
        amount(resource, "limit", "limit"),
        amount(resource, "usage", "usage now", "used"),
        amount(resource, "p95", "p95"),
        amount(resource, "peak", "peak"),
        Column(f"{resource}_request_to_usage_ratio", f"{NOUN_OF[resource]} request to usage", "ratio"),
        amount(resource, "recommended", "advice", "advice"),
        *([amount(resource, "limit_recommended", "limit advice")] if resource == "memory" else []),
        amount(resource, "unused", "unused now, all replicas", summed=True),
        amount(resource, "reclaimable", "reclaimable, all replicas", "frees", summed=True),
        amount(resource, "missing", "missing, all replicas", summed=True),
    ]


def workload_table(assessment: Assessment, filters: Filters) -> Table:
    prices = assessment.settings.prices
    columns = [
        *WORKLOAD_COLUMNS,
        Column("node_pool", "Pool", short="Pool"),
        Column("role", "Role"),
        Column("replicas", "Replicas", "count", "Pods"),
        Column("measured_replicas", "Measured replicas", "count"),
        *_resource_columns("cpu"),
        *_resource_columns("memory"),
        *([SAVING] if prices else []),
        Column("findings", "Findings"),
        Column("history_seconds", "History", "seconds"),
        Column("cpu_explanation", "Why this CPU advice"),
        Column("memory_explanation", "Why this memory advice"),
        Column("memory_limit_explanation", "Why this memory limit"),
        Column("oversize_allowed", "Oversize allowed"),
        Column("vpa_mode", "VPA mode"),
        Column("notes", "Notes"),
    ]
    ranked = [(-_waste(each, prices), rows_of(columns, [each])[0]) for each in _records(assessment, filters)]
    ranked.sort(key=lambda pair: (pair[0], pair[1][:5]))
    return Table("workloads", "Workloads", columns, [row for _, row in ranked], WORKLOAD_NAME, ("findings",))


def _waste(record: dict[str, Cell], prices: PriceSettings | None) -> float:
    """What the advice would free; without advice, what is unused now."""
    cores, memory = (
        next(
            (t for name in ("reclaimable", "unused") if (t := total([record.get(amount_key(r, name))])) is not None), 0
        )
        for r in RESOURCES
    )
    return (prices.of(str(record["node_pool"])) if prices else _WEIGHTS).monthly(cores, memory)


def _records(assessment: Assessment, filters: Filters) -> Iterator[dict[str, Cell]]:
    tables, advice, prices = assessment.tables, assessment.advice, assessment.settings.prices
    of_key, by_group = _KeyCells(assessment), _group_columns(assessment)
    for row, (group, key) in enumerate(zip(tables.groups, tables.group_key.tolist(), strict=True)):
        if filters.has(group.namespace, group.kind, group.pool):
            record = of_key.cells(key) | {name: column[row] for name, column in by_group.items()}
            freed = [total([record[amount_key(resource, "reclaimable")]]) for resource in RESOURCES]
            if prices and freed != [None, None]:
                record[SAVING.key] = prices.of(group.pool).monthly(*(each or 0 for each in freed))
            yield record | {"node_pool": group.pool, "role": group.role}
    for key in range(len(tables.keys), len(advice.keys)):  # CronJobs between runs, which are in no pool
        if filters.has(*advice.keys[key][:2], ""):
            container = advice.recommendations[key].container
            record = of_key.cells(key) | {"node_pool": "", "role": container.role, "replicas": 0}
            for resource in RESOURCES:
                record[amount_key(resource, "request")] = container.in_force.request(resource)
                record[amount_key(resource, "limit")] = container.in_force.limit(resource)
            yield record


def _group_columns(assessment: Assessment) -> dict[str, list[float]]:
    containers, sums, advice = assessment.tables.containers, assessment.sums, assessment.advice
    group, size = containers.group, len(assessment.tables.groups)
    columns = {"replicas": sums.replicas, "measured_replicas": sums.measured_replicas}
    for resource in RESOURCES:
        fit = sums.fit(resource)
        highest, lowest = (by(group, containers.request(resource), size) for by in (max_by, min_by))
        lowest[lowest == highest] = float("nan")
        amounts = {
            "request": highest,
            "request_min": lowest,
            "limit": max_by(group, containers.limit(resource), size),
            "usage": mean_by(group, containers.used(resource), size),
            "unused": fit.unused,
            "reclaimable": advice.reclaimable[resource],
            "missing": advice.missing[resource],
        }
        columns |= {amount_key(resource, name): values for name, values in amounts.items()}
        columns[f"{resource}_request_to_usage_ratio"] = fit.request_to_usage
    return {name: values.tolist() for name, values in columns.items()}


class _KeyCells:
    """What a workload container has in common across pools."""

    def __init__(self, assessment: Assessment) -> None:
        self._advice, self._explainer = assessment.advice, Explainer(assessment)
        self._oversize_allowed = assessment.tables.oversize_allowed()
        self._findings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for finding in assessment.findings:
            self._findings[finding[:4]].append(finding.reason)
        for leak in assessment.leaks:
            self._findings[leak.key].append("MemoryLeak")

    def cells(self, index: int) -> dict[str, Cell]:
        key, each, evidence = self._advice.keys[index], self._advice.recommendations[index], self._advice.evidence
        seconds = float(evidence.history_seconds[index])
        past = {
            "cpu_p95_cores": evidence.cpu_p95,
            "cpu_peak_cores": evidence.cpu_peak,
            "memory_p95_bytes": evidence.memory_p95,
            "memory_peak_bytes": evidence.memory_peak,
        }
        return {
            **workload_cells(key),
            **self._explainer.cells(index),
            **{name: float(values[index]) for name, values in past.items() if seconds},
            "history_seconds": seconds,
            "oversize_allowed": "yes" if key.workload in self._oversize_allowed else None,
            "vpa_mode": self._advice.vertical_autoscalers.get(key.workload),
            "cpu_recommended_cores": each.cpu.request,
            "memory_recommended_bytes": each.memory.request,
            "memory_limit_recommended_bytes": each.memory.limit,
            "findings": ", ".join(self._findings.get(key, []) + self._findings.get((*key[:3], ""), [])) or None,
        }

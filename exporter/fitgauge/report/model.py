"""Tables, as every format is given them. Amounts are cores and bytes; None is unknown."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from fitgauge.model.resources import NOUN_OF, UNIT_OF

Cell = str | float | None
Unit = Literal["text", "count", "cores", "bytes", "ratio", "share", "money", "seconds", "time"]
TABLES = ("workloads", "pools", "nodes", "sidecars", "blockers", "findings", "changes")


class Column(msgspec.Struct, frozen=True):
    key: str
    title: str
    unit: Unit = "text"
    short: str = ""  # its header where there is room for few columns; without one it is left out there
    low: str = ""  # the column with the lowest value, where replicas differ
    summed: bool = False


class Table(msgspec.Struct, frozen=True):
    name: str
    title: str
    columns: list[Column]
    rows: list[tuple[Cell, ...]]
    named_by: tuple[str, ...]  # the columns that together name a row
    remarks: tuple[str, ...] = ()  # text columns to show under the name

    def records(self) -> Iterator[dict[str, Any]]:
        keys = [column.key for column in self.columns]
        return (dict(zip(keys, row, strict=True)) for row in self.rows)

    def totals(self) -> tuple[Cell, ...]:
        """A count of nodes that left out an unknown pool would look like a saving, so it is unknown too."""
        cells = [[row[index] for row in self.rows] for index in range(len(self.columns))]
        sums = [
            total(values) if column.summed and not (column.unit == "count" and None in values) else None
            for column, values in zip(self.columns, cells, strict=True)
        ]
        return ("Total", *sums[1:])


class Report(msgspec.Struct, frozen=True):
    title: str
    time: float
    notes: list[str]
    tables: list[Table]
    currency: str = ""

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)


@dataclass(frozen=True)
class Filters:
    pools: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()

    def has_pool(self, pool: str) -> bool:
        return not self.pools or pool in self.pools

    def has(self, namespace: str, kind: str, pool: str | None = None) -> bool:
        return (
            (not self.namespaces or namespace in self.namespaces)
            and (not self.kinds or kind.lower() in map(str.lower, self.kinds))
            and (pool is None or self.has_pool(pool))
        )

    def notes(self) -> list[str]:
        named = {"node pool": self.pools, "namespace": self.namespaces, "kind": self.kinds}
        parts = [f"{name} {', '.join(values)}" for name, values in named.items() if values]
        return [f"Only {'; '.join(parts)}."] if parts else []


WORKLOAD_COLUMNS = [
    Column("namespace", "Namespace"),
    Column("workload_kind", "Kind"),
    Column("workload", "Workload"),
    Column("container", "Container"),
]
WORKLOAD_NAME = ("namespace", "workload", "container")


def workload_cells(key: Iterable[str]) -> dict[str, Cell]:
    return dict(zip((column.key for column in WORKLOAD_COLUMNS), key, strict=False))


def amount_key(resource: str, name: str) -> str:
    return f"{resource}_{name}_{UNIT_OF[resource]}"


def amount(resource: str, name: str, title: str, short: str = "", **more: Any) -> Column:
    noun = NOUN_OF[resource]
    header = short and f"{'CPU' if resource == 'cpu' else 'Mem'} {short}"
    return Column(amount_key(resource, name), f"{noun} {title}", UNIT_OF[resource], header, **more)


def rows_of(columns: list[Column], records: Iterable[Mapping[str, Cell]]) -> list[tuple[Cell, ...]]:
    """A missing key, NaN and infinity are unknown."""
    return [tuple([_cleaned(record.get(column.key), column.unit) for column in columns]) for record in records]


def total(cells: Iterable[Cell]) -> float | None:
    known = [cell for cell in cells if isinstance(cell, int | float) and math.isfinite(cell)]
    return round(sum(known), 9) if known else None


def _cleaned(cell: Cell, unit: Unit) -> Cell:
    if not isinstance(cell, float):
        return cell
    if not math.isfinite(cell):
        return None
    return round(cell) if unit in ("count", "bytes", "seconds", "time") else round(cell, 6) + 0.0

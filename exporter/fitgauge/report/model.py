"""Tables, as every format is given them. Amounts are cores and bytes; None is unknown."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.preferences import selects
from fitgauge.analysis.steps import Brakes
from fitgauge.errors import ConfigError
from fitgauge.model.pod import Labels
from fitgauge.model.resources import DECLARED
from fitgauge.model.selector import parse_selector
from fitgauge.model.template import Template
from fitgauge.model.workload import Workload
from fitgauge.report.detail_model import Detail

if TYPE_CHECKING:
    from fitgauge.report.breakdown import Breakdown

Cell = str | float | None
Unit = Literal["text", "count", "cores", "bytes", "ratio", "share", "money", "seconds", "time"]
TABLES = ("workloads", "pools", "nodes", "sidecars", "blockers", "findings", "changes")
ALL_TABLES = (*TABLES, "teams")  # the last is there only if teams are configured
NO_TEAMS = "there are no teams: name their labels in the config file, as in `teams: {labels: [team]}`"
_DEFAULT_BRAKES = Brakes()


class Column(msgspec.Struct, frozen=True):
    key: str
    title: str
    unit: Unit = "text"
    short: str = ""  # its header where there is room for few columns; without one it is left out there
    low: str = ""  # the column with the lowest value, where replicas differ
    summed: bool = False
    whole: bool = False  # its total is unknown if any row is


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
        sums = [_column_total(column, [row[at] for row in self.rows]) for at, column in enumerate(self.columns)]
        return ("Total", *sums[1:])


class Report(msgspec.Struct, frozen=True):
    title: str
    time: float
    notes: list[str]
    tables: list[Table]
    currency: str = ""
    containers: Callable[[], Iterable[ContainerRecord]] = tuple  # the records behind the workloads table
    details: Callable[[Iterable[ContainerRecord]], Iterable[Detail]] = lambda _: ()  # the view of each of some of those
    templates: Callable[[], Iterable[Template]] = tuple  # of their workloads, as far as they were read
    breakdown: Callable[[], "Breakdown | None"] = lambda: None
    brakes: Brakes = _DEFAULT_BRAKES  # on the patches that /report and the page give

    def table(self, name: str) -> Table:
        found = next((table for table in self.tables if table.name == name), None)
        if found is None:
            raise ConfigError(NO_TEAMS if name == "teams" else f"this report has no table {name}")
        return found


@dataclass(frozen=True)
class Filters:
    pools: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()  # glob patterns, of a name or of namespace/name
    selector: str = ""
    selected: frozenset[tuple[str, str, str]] | None = None  # by the selector and teams; `build_report` fills it in
    teams: tuple[str, ...] = ()

    @property
    def narrows_pools(self) -> bool:
        """Whether only some of a pool's workloads are shown."""
        return bool(self.namespaces or self.kinds or self.workloads or self.selector or self.teams)

    def has_pool(self, pool: str) -> bool:
        return not self.pools or pool in self.pools

    def has(self, namespace: str, kind: str, pool: str | None = None, name: str = "") -> bool:
        return (
            (not self.namespaces or namespace in self.namespaces)
            and (not self.kinds or kind.lower() in map(str.lower, self.kinds))
            and (pool is None or self.has_pool(pool))
            and (not self.workloads or any(_names(pattern, namespace, name) for pattern in self.workloads))
            and (self.selected is None or (namespace, kind, name) in self.selected)
        )

    def has_workload(self, workload: Workload) -> bool:
        """In whichever pool."""
        return self.has(workload.namespace, workload.kind, name=workload.name)

    def has_container(self, record: ContainerRecord) -> bool:
        return any(self.has(record.key.namespace, record.key.kind, each.pool, record.key.name) for each in record.pools)

    def notes(self) -> list[str]:
        named = {"node pool": self.pools, "namespace": self.namespaces, "kind": self.kinds}
        named |= {"workload": self.workloads, "labels": (self.selector,) if self.selector else (), "team": self.teams}
        parts = [f"{name} {', '.join(values)}" for name, values in named.items() if values]
        return [f"Only {'; '.join(parts)}."] if parts else []


def with_labels(filters: Filters, labels: Callable[[], Mapping[Workload, Iterable[Labels]]]) -> Filters:
    """Sets `selected` to the workloads that have the selector's labels, on their pods or on themselves."""
    selector = parse_selector(filters.selector)
    if not selector.requirements:
        return filters
    return replace(filters, selected=frozenset(each for each, own in labels().items() if selects(selector, own)))


def with_teams(filters: Filters, teams: Mapping[Workload, str] | None) -> Filters:
    """Narrows `selected` to the workloads of the teams that were asked for."""
    if not filters.teams:
        return filters
    if teams is None:
        raise ConfigError(NO_TEAMS)
    own = frozenset(workload for workload, team in teams.items() if team in filters.teams)
    return replace(filters, selected=own if filters.selected is None else own & filters.selected)


def _names(pattern: str, namespace: str, name: str) -> bool:
    return fnmatchcase(f"{namespace}/{name}" if "/" in pattern else name, pattern)


WORKLOAD_COLUMNS = [
    Column("namespace", "Namespace"),
    Column("workload_kind", "Kind"),
    Column("workload", "Workload"),
    Column("container", "Container"),
]
WORKLOAD_NAME = ("namespace", "workload", "container")


def workload_cells(key: Iterable[str]) -> dict[str, Cell]:
    return dict(zip((column.key for column in WORKLOAD_COLUMNS), key, strict=False))


@cache
def amount_key(resource: str, name: str) -> str:
    return DECLARED[resource].key(name)


def amount(resource: str, name: str, title: str, short: str = "", **more: Any) -> Column:
    declared = DECLARED[resource]
    header = f"{declared.short_noun} {short}" if short else ""
    return Column(declared.key(name), f"{declared.noun} {title}", declared.unit, header, **more)


def rows_of(columns: list[Column], records: Iterable[Mapping[str, Cell]]) -> list[tuple[Cell, ...]]:
    """A missing key, NaN and infinity are unknown."""
    return [tuple([_cleaned(record.get(column.key), column.unit) for column in columns]) for record in records]


def total(cells: Iterable[Cell]) -> float | None:
    known = [cell for cell in cells if isinstance(cell, int | float) and math.isfinite(cell)]
    return round(sum(known), 9) if known else None


def _column_total(column: Column, cells: Sequence[Cell]) -> float | None:
    # A bill or a count of nodes that left out an unknown pool would look like a saving, so it is unknown too.
    if not column.summed or ((column.whole or column.unit == "count") and None in cells):
        return None
    # So is a zero that rests on a few rows: what is exempt frees nothing even before there is any history.
    mostly_unknown = column.unit in ("cores", "bytes", "money") and cells.count(None) > len(cells) / 2
    known = total(cells)
    return None if mostly_unknown and not known else known


def _cleaned(cell: Cell, unit: Unit) -> Cell:
    if not isinstance(cell, float):
        return cell
    if not math.isfinite(cell):
        return None
    return round(cell) if unit in ("count", "bytes", "seconds", "time") else round(cell, 6) + 0.0

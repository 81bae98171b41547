"""Tables, as every format is given them. Amounts are cores and bytes; None is unknown."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal, NamedTuple

import msgspec

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.nodes.what_if import Layout
from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes
from fitgauge.errors import ConfigError
from fitgauge.model.controller import Controller
from fitgauge.model.pod import Labels
from fitgauge.model.resources import DECLARED
from fitgauge.model.workload import Workload
from fitgauge.report.detail_model import Detail

Cell = str | float | None
# Names and amounts, by column key. A part without a workload is its pool's, whichever workloads are shown.
Part = dict[str, Cell]
Unit = Literal["text", "count", "cores", "bytes", "ratio", "share", "money", "seconds", "time"]
TABLES = ("workloads", "pools", "nodes", "sidecars", "blockers", "findings", "changes")
ALL_TABLES = (*TABLES, "teams", "bill", "savings")  # these three need teams, or prices
NO_TEAMS = "there are no teams: name their labels in the config file, as in `teams: {labels: [team]}`"
_DEFAULT_BRAKES = Brakes()
_NO_BILL = "there is no bill: it needs prices, in one currency, from the config, OpenCost or Karpenter"
_LACKING = {"teams": NO_TEAMS, "bill": _NO_BILL, "savings": _NO_BILL}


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


@dataclass(frozen=True)
class Filters:
    pools: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()  # glob patterns, of a name or of namespace/name
    selector: str = ""
    selected: frozenset[tuple[str, str, str]] | None = None  # by the selector and teams; `selection.py` fills it in
    teams: tuple[str, ...] = ()
    # The chosen pools that could take each workload's pods that have no node. `selection.py` fills it in.
    pending: Mapping[tuple[str, str, str], list[str]] = field(default_factory=dict, compare=False)

    @property
    def narrows_pools(self) -> bool:
        """Whether only some of a pool's workloads are shown."""
        return bool(self.namespaces or self.kinds or self.workloads or self.selector or self.teams)

    def has_pool(self, pool: str) -> bool:
        return not self.pools or pool in self.pools

    def has_workload(self, workload: tuple[str, str, str]) -> bool:
        """In whichever pool."""
        namespace, kind, name = workload
        return (
            (not self.namespaces or namespace in self.namespaces)
            and (not self.kinds or kind.lower() in map(str.lower, self.kinds))
            and (not self.workloads or any(_names(pattern, namespace, name) for pattern in self.workloads))
            and (self.selected is None or workload in self.selected)
        )

    def shows_in(self, workload: tuple[str, str, str], pool: str) -> bool:
        """A workload with no pod on a node has the pool "". It is shown with the pools that it is waiting for."""
        return self.has_pool(pool) or (not pool and workload in self.pending)

    def has_placement(self, placement: Placement) -> bool:
        return self.has_pool(placement.pool) and self.has_workload(placement[:3])

    def has_container(self, record: ContainerRecord) -> bool:
        workload = record.key[:3]
        return self.has_workload(workload) and any(self.shows_in(workload, each.pool) for each in record.pools)

    def by_name(self) -> dict[str, tuple[str, ...]]:
        """As the query of /report and the page's address name them."""
        named = {"node_pool": self.pools, "namespace": self.namespaces, "kind": self.kinds, "workload": self.workloads}
        return named | {"selector": (self.selector,) if self.selector else (), "team": self.teams}


class Note(NamedTuple):
    """One that explains, or depends on the filters. The page's notes.js has each kind's figures under its own."""

    kind: str
    wording: str  # with a {name} for each figure
    figures: Mapping[str, Cell] = {}
    applies: bool = True  # under the report's filters
    warns: bool = False


class Sums(NamedTuple):
    """A table that has a row wherever a part is shown, and the parts' sums in the columns that they have."""

    table: str
    by: tuple[str, ...]  # the columns that tell its rows apart
    renamed: Mapping[str, str] = {}  # by column, where the parts have another key for it
    of_all: tuple[str, ...] = ()  # columns that are unknown for only some of a pool's workloads


class Breakdown(NamedTuple):
    """What the page needs, beside the tables, to give the report under further filters."""

    filters: Filters = Filters()  # that the report was made with
    parts: Sequence[tuple[Iterable[Part], Sequence[Sums]]] = ()
    labels: Mapping[Workload, Sequence[Labels]] = {}
    teams: Mapping[Workload, str] | None = None
    notes: Sequence[Note] = ()
    unknown_tables: Sequence[str] = ()  # they are empty for want of data
    harmful_outcomes: Sequence[str] = ()  # in the table of changes
    demo: bool = False
    clusters: Mapping[str, Sequence[str]] = {}  # in a fleet's report: each one's unknown tables


class Report(msgspec.Struct, frozen=True):
    title: str
    time: float
    notes: list[str]
    tables: list[Table]
    currency: str = ""
    containers: Callable[[], Iterable[ContainerRecord]] = tuple  # the records behind the workloads table
    details: Callable[[Iterable[ContainerRecord]], Iterable[Detail]] = lambda _: ()  # the view of each of some of those
    controllers: Mapping[Workload, Controller] = {}  # as far as they were read; patches need their templates
    breakdown: Callable[[], Breakdown] = Breakdown
    layout: Callable[[], Layout] = Layout  # of the whole cluster, for what an edit does to its nodes
    brakes: Brakes = _DEFAULT_BRAKES  # on the patches that /report and the page give
    explanations: Sequence[str] = ()  # those of `notes` that are no warning

    def table(self, name: str) -> Table:
        found = next((table for table in self.tables if table.name == name), None)
        if found is None:
            raise ConfigError(_LACKING.get(name, f"this report has no table {name}"))
        return found

    def only(self, name: str, format_name: str) -> "Report":
        """People get the bill beside the teams, which are only a part of it."""
        beside = ("bill",) if name == "teams" and format_name in ("table", "ods", "xlsx") else ()
        tables = [self.table(name), *(each for each in self.tables if each.name in beside)]
        return msgspec.structs.replace(self, tables=tables)


def _names(pattern: str, namespace: str, name: str) -> bool:
    return fnmatchcase(f"{namespace}/{name}" if "/" in pattern else name, pattern)


WORKLOAD_COLUMNS = [
    Column("namespace", "Namespace"),
    Column("workload_kind", "Kind"),
    Column("workload", "Workload"),
    Column("container", "Container"),
]
WORKLOAD_NAME = ("namespace", "workload", "container")


@cache
def amount_key(resource: str, name: str) -> str:
    return DECLARED[resource].key(name)


def amount(resource: str, name: str, title: str, short: str = "", **more: Any) -> Column:
    declared = DECLARED[resource]
    header = f"{declared.noun} {short}" if short else ""
    return Column(declared.key(name), f"{declared.noun} {title}", declared.unit, header, **more)


def rows_of(columns: list[Column], records: Iterable[Mapping[str, Cell]]) -> list[tuple[Cell, ...]]:
    """A missing key, NaN and infinity are unknown."""
    return [
        tuple(
            [_cleaned(cell, each.unit) if isinstance(cell := record.get(each.key), float) else cell for each in columns]
        )
        for record in records
    ]


def _cleaned(cell: float, unit: Unit) -> Cell:
    if not math.isfinite(cell):
        return None
    return round(cell) if unit in ("count", "bytes", "seconds", "time") else round(cell, 6) + 0.0

"""What a report's sums are made of. The tables are added up from these parts, and so are the page's under a filter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fitgauge.model.pod import Labels
from fitgauge.model.workload import Workload
from fitgauge.report.model import Cell, Filters, total

UNKNOWN = "?"  # an amount that makes its sum unknown; None only adds nothing
# What is exempt frees nothing even before there is any history, which says nothing of the rest.
NO_ADVICE = "-"  # an amount that adds nothing, but makes a sum of zero unknown if most are such
_OWNER = ("namespace", "workload_kind", "workload", "node_pool")
_NAMES = frozenset({*_OWNER, "team", "container", "sidecar"})
# Names and amounts, by column key. A part without a workload is its pool's, whichever workloads are shown.
Part = dict[str, Cell]


class Sums(NamedTuple):
    """A table that has a row wherever a part is shown, and the parts' sums in the columns that they have."""

    table: str
    by: tuple[str, ...]  # the columns that tell its rows apart
    renamed: Mapping[str, str] = {}  # by column, where the parts have another key for it
    of_all: tuple[str, ...] = ()  # columns that are unknown for only some of a pool's workloads


class Breakdown(NamedTuple):
    filters: Filters  # that the report was made with
    parts: Sequence[tuple[Iterable[Part], Sequence[Sums]]] = ()
    labels: Mapping[Workload, Sequence[Labels]] = {}
    teams: Mapping[Workload, str] | None = None
    counted_notes: Sequence[str] = ()  # those of the report's notes that another filter would make untrue
    unknown_tables: Sequence[str] = ()  # they are empty for want of data
    demo: bool = False


def part_of(workload: Iterable[str], pool: str) -> Part:
    return dict(zip(_OWNER, (*workload, pool), strict=True))


def add_up(parts: Iterable[Part], *by: str) -> dict[tuple[Cell, ...], dict[str, Cell]]:
    """The sums, for each value of the names `by`."""
    groups: dict[tuple[Cell, ...], dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        group = groups[tuple(map(part.get, by))]
        for key, cell in part.items():
            if cell is not None and key not in _NAMES:
                group[key].append(cell)
    return {names: {key: _sum(cells) for key, cells in group.items()} for names, group in groups.items()}


def _sum(cells: list[Cell]) -> float | None:
    known = total(cells)
    return None if UNKNOWN in cells or (not known and cells.count(NO_ADVICE) > len(cells) / 2) else known

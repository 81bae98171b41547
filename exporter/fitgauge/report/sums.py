"""Every sum in a report: of a table's column, and of the parts that the rows of pools, teams and sidecars are made of.

The page can't ask for new sums when its filters change, so it is given the parts, and sums.js mirrors this file.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

from fitgauge.report.model import WORKLOAD_COLUMNS, Cell, Column, Part, Table

UNKNOWN = "?"  # an amount that makes its sum unknown; None only adds nothing
# What is exempt frees nothing even before there is any history, which says nothing of the rest.
NO_ADVICE = "-"  # an amount that adds nothing, but makes a sum of zero unknown if most are such
_CONTAINER = [column.key for column in WORKLOAD_COLUMNS]
_NAMES = frozenset({*_CONTAINER, "node_pool", "team", "sidecar"})


def names_of(key: Iterable[str], **more: Cell) -> Part:
    """The cells that name a workload, or a container of one."""
    return dict(zip(_CONTAINER, key, strict=False), **more)


def add_up(parts: Iterable[Part], *by: str) -> list[Part]:
    """A record for each value of the names `by`, with those names and the sums."""
    groups: dict[tuple[Cell, ...], dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        group = groups[tuple(map(part.get, by))]
        for key, cell in part.items():
            if cell is not None and key not in _NAMES:
                group[key].append(cell)
    return [
        dict(zip(by, names, strict=True)) | {key: total(cells) for key, cells in group.items()}
        for names, group in groups.items()
    ]


def totals(table: Table) -> dict[str, float | None]:
    """Of each column that is summed."""
    return {
        column.key: total([_blank(column) if row[at] is None else row[at] for row in table.rows])
        for at, column in enumerate(table.columns)
        if column.summed
    }


def _blank(column: Column) -> Cell:
    """A bill or a count of nodes that left out an unknown pool would look like a saving, so it is unknown too."""
    if column.whole or column.unit == "count":
        return UNKNOWN
    return NO_ADVICE if column.unit in ("cores", "bytes", "money") else None


def total(cells: list[Cell]) -> float | None:
    known = [cell for cell in cells if isinstance(cell, int | float) and math.isfinite(cell)]
    if not known or UNKNOWN in cells:
        return None
    amount = round(sum(known), 9)
    return None if not amount and cells.count(NO_ADVICE) > len(cells) / 2 else amount

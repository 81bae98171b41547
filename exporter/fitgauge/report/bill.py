"""Who holds the bill, and the way from it to the one after. bill.js mirrors this file.

Both are made of the tables of pools and teams alone, so that they follow the filters and take in a fleet. They are in
whole units of money, rounded so that they add up as they are shown. NaN is unknown.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import replace

from fitgauge.report import money
from fitgauge.report.model import Column, Table, rows_of

# A team is a label's value, which has no space, so none can have one of these names.
PARTS = {
    "all": "All workloads",
    "shown": "These workloads",
    "teamless": "Clusters without teams",
    "others": "Other workloads",
    "unread": "Other workloads and idle capacity",
    "gpus": "GPUs that no pod holds",
    "idle": "Idle capacity",
}
STEPS = {
    "today": ("Today's bill", "All that runs now, for 730 hours"),
    "packing": ("Packing alone", "Nodes that can go with no resize, if nothing blocks them"),
    "cuts": ("Cuts", "Requests that the advice frees"),
    "raises": ("Raises", "Requests that the advice adds"),
    "others": ("Other workloads", "Their cuts and raises"),
    "idle": ("Idle capacity", "Nodes go whole, so spare room goes with them, or freed room stays"),
    "after": ("Bill after", "Once the spare nodes are gone"),
}
_COLUMNS = [  # of the fields of Part, and then the last
    Column("part", "Part of the bill"),
    replace(money.COST, short="Today"),
    replace(money.UNUSED, short="Unused requests"),
    replace(money.HELD_GPUS, short="Idle GPUs"),
    replace(money.CUTS, short="Cuts"),
    replace(money.RAISES, short="Raises"),
    money.cost("saving", "Net saving", "Net saving"),
    replace(money.AFTER, short="After"),
]
_STEP_COLUMNS = [
    Column("step", "Step"),
    Column("change_per_month", "Change a month", "money", "Change"),
    Column("cost_per_month", "Bill a month", "money", "Bill"),
    Column("meaning", "What it is", short="What it is"),
]
_CENT = 0.01  # less than this is what the tables' rounding left
_Rows = Sequence[Mapping[str, Any]]


@dataclass
class Part:
    name: str
    cost: float
    unused: float = math.nan
    held_gpus: float = math.nan
    cuts: float = math.nan
    raises: float = math.nan
    saving: float = math.nan


class Way(NamedTuple):
    """Between `today` and `after`, each is what it adds to the bill."""

    today: float
    packing: float
    cuts: float  # this and the next: of the workloads shown
    raises: float
    others: float
    idle: float
    after: float
    shown: float | None  # what the workloads shown cost today; None if they are known to be all


def bill_tables(tables: Mapping[str, Table]) -> list[Table]:
    if not (found := work_out(tables)):
        return []
    (parts, way), of_pools = found, {column.key for column in tables["pools"].columns}
    keys = [column.key for column in _COLUMNS]
    records = [dict(zip(keys, (*astuple(each), each.cost - each.saving), strict=True)) for each in parts]
    columns = [each for each in _COLUMNS if each.key in of_pools or each.unit == "text"]
    if way.shown is not None:  # what only the workloads shown have would pass for the whole bill's
        columns = [replace(each, summed=each.whole) for each in columns]

    left_out = {"others"} if way.others == 0 else set()
    if money.CUTS.key not in of_pools:
        left_out = {"cuts", "raises", "others", "idle"}  # and the teams' savings are unknown, not zero
        columns[-2:] = replace(columns[-2], short="Packing saves"), replace(columns[-1], short="After packing")
    names = [name for name in STEPS if name not in left_out]
    changes = [getattr(way, name) for name in names[:-1]]
    steps = [
        {"step": STEPS[name][0], "change_per_month": change, "cost_per_month": level, "meaning": STEPS[name][1]}
        for name, change, level in zip(
            names, [None, *changes[1:], None], [*accumulate(changes), way.after], strict=True
        )
    ]
    return [
        Table("bill", "The bill", columns, rows_of(columns, records), ("part",)),
        Table("savings", "Savings", _STEP_COLUMNS, rows_of(_STEP_COLUMNS, steps), ("step",)),
    ]


def work_out(tables: Mapping[str, Table]) -> tuple[list[Part], Way] | None:
    """None without prices, and where the currencies differ."""
    if not any(each.key == money.COST.key and each.summed for each in tables["pools"].columns):
        return None
    pools = list(tables["pools"].records())
    today, after, packing = (_sum(pools, each) for each in (money.COST, money.AFTER, money.BY_PACKING))
    shown = _teams(tables["teams"], pools) if "teams" in tables else [_part(PARTS["all"], pools, money.REQUESTED)]
    rest = _rest(pools, shown)
    is_all = not math.isnan(today) and rest.keys().isdisjoint(("others", "unread"))
    if "teams" not in tables and not is_all:
        shown[0].name = PARTS["shown"]
    parts = [*shown, *rest.values()]

    _apportion(parts, "cost", today)
    for field in ("unused", "held_gpus", "cuts", "raises"):
        _apportion(parts, field)
    for each in shown:
        each.saving = each.cuts - each.raises
    for each in rest.values():
        each.saving = _rounded(each.saving)
    if "idle" in rest:  # it is what is left, so it takes what rounding left too
        rest["idle"].saving = _rounded(today) - _rounded(after) - sum(each.saving for each in parts[:-1])

    start = _rounded(today)
    end = after if math.isnan(after) else sum(each.cost - each.saving for each in parts)
    steps = (
        _rounded(today - packing) - start,
        -sum(each.cuts for each in shown),
        sum(each.raises for each in shown),
        -rest["others"].saving if "others" in rest else 0,
    )
    return parts, Way(start, *steps, end - start - sum(steps), end, None if is_all else sum(e.cost for e in shown))


def waste_in_money(cuts: float | None, unused: float | None, held_gpus: float | None) -> float:
    """What the advice would free, or without advice what is unused now; and idle GPUs, which get no advice."""
    cuts, unused, held_gpus = (0 if each is None or math.isnan(each) else each for each in (cuts, unused, held_gpus))
    return (cuts or unused) + held_gpus


def _teams(teams: Table, pools: _Rows) -> list[Part]:
    """Largest waste first. A fleet's teams of one name are one."""
    by_name = defaultdict(list)
    for row in teams.records():
        by_name[row["team"]].append(row)
    parts = [_part(name, rows, money.COST) for name, rows in by_name.items()]
    with_teams = {None, *(row.get("cluster") for row in teams.records())}
    if teamless := [row for row in pools if row.get("cluster") not in with_teams]:
        parts.append(_part(PARTS["teamless"], teamless, money.REQUESTED))
    return sorted(parts, key=lambda each: (-waste_in_money(each.cuts, each.unused, each.held_gpus), each.name))


def _part(name: str, rows: _Rows, cost: Column) -> Part:
    def measured(column: Column) -> float:
        return _sum(rows, column, cost) if any(row.get(column.key) is not None for row in rows) else math.nan

    cuts, raises = _sum(rows, money.CUTS, cost), _sum(rows, money.RAISES, cost)
    return Part(name, _sum(rows, cost), measured(money.UNUSED), measured(money.HELD_GPUS), cuts, raises, cuts - raises)


def _rest(pools: _Rows, shown: list[Part]) -> dict[str, Part]:
    """What the pools cost beside the workloads shown."""
    today, idle = _sum(pools, money.COST), _sum(pools, money.IDLE)
    cost, saving = sum(each.cost for each in shown), sum(each.saving for each in shown)
    if math.isnan(idle) and not math.isnan(today):  # some pods were not read
        return {"unread": Part(PARTS["unread"], today - cost)}
    of_workloads = _sum(pools, money.BY_ADVICE, money.AFTER) - _sum(pools, money.OF_IDLE, money.AFTER)
    gpus, of_gpus = _sum(pools, money.SPARE_GPUS, money.IDLE), _sum(pools, money.OF_GPUS, money.AFTER)
    rest = {}
    if today - idle - cost >= _CENT:
        rest["others"] = Part(PARTS["others"], today - idle - cost, saving=of_workloads - saving)
    if gpus >= _CENT:
        rest["gpus"] = Part(PARTS["gpus"], gpus, saving=of_gpus)
    of_idle = today - _sum(pools, money.AFTER) - of_workloads - of_gpus
    if not (idle - gpus < _CENT and abs(of_idle) < _CENT):
        rest["idle"] = Part(PARTS["idle"], idle - gpus, saving=of_idle)
    return rest


def _sum(rows: _Rows, column: Column, known_with: Column | None = None) -> float:
    """In a row that has `known_with`, a blank adds nothing: it has no advice, or no GPU."""
    amounts = [] if rows else [math.nan]
    for row in rows:
        blank = 0 if known_with and row.get(known_with.key) is not None else math.nan
        amounts.append(blank if row.get(column.key) is None else row[column.key])
    return round(sum(amounts), 3)


def _rounded(amount: float) -> float:
    return (round(amount, 3) + 0.5) // 1


def _apportion(parts: list[Part], field: str, whole: float = math.nan) -> None:
    """Rounds each, and those with the largest remainders up, so that their sum is the rounded sum."""
    known = [(each, round(amount, 3)) for each in parts if not math.isnan(amount := getattr(each, field))]
    if math.isnan(whole) or len(known) < len(parts):
        whole = sum(amount for _, amount in known)
    up = _rounded(whole) - sum(amount // 1 for _, amount in known)
    for position, (each, amount) in enumerate(sorted(known, key=lambda pair: -round(pair[1] % 1, 3))):
        setattr(each, field, amount // 1 + (position < up))

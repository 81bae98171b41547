"""The way from today's bill to the one after the advice, for an hour.

Packing alone frees some nodes, and the advice adds to that. Its cuts and raises are worth what their requests cost, but
the bill moves by whole nodes, so the difference is a change in idle capacity:

    today - packing - cuts + raises - idle capacity that goes = after
"""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cohorts import Group
from fitgauge.analysis.cost.bill import Bill, PoolBill
from fitgauge.analysis.cost.platforms import billed_for
from fitgauge.analysis.nodes.packing import Packing, PoolPacking
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools, Floats, Ints, ints, only, optional, ratio, strict_sum_by, sum_by
from fitgauge.model.platforms import FARGATE
from fitgauge.model.resources import AXIS, COMPUTE


class PoolSaving(NamedTuple):
    """A saving that is negative is a cost."""

    cuts: float | None
    raises: float | None
    needed: float | None = None  # this and the next: the nodes needed, and the pods that are billed one by one
    recommended: float | None = None
    by_packing: float | None = None
    by_advice: float | None = None
    of_idle: float | None = None  # the part of `by_advice` that is not cuts less raises
    of_gpus: float | None = None  # the part of both that is GPUs which no pod holds
    after: float | None = None


@dataclass(frozen=True, slots=True)
class Savings:
    has_advice: bool
    pools: dict[str, PoolSaving]
    groups: list[Group]
    # The rest have an entry for each of those.
    priced: Bools
    cuts: Floats
    raises: Floats
    unused: Floats  # now
    idle_gpus: Floats  # held, and idle for a day

    def sum_of(self, amounts: Floats, of_group: Ints, size: int) -> Floats:
        """What has no advice is neither cut nor raised. What has no price makes its sum unknown."""
        return strict_sum_by(of_group, only(np.nan_to_num(amounts), self.priced & self.has_advice), size).round(9)


def work_out_savings(tables: Tables, bill: Bill, advice: Advice, packing: Packing | None) -> Savings:
    containers, size = tables.containers, len(tables.groups)
    rates = (bill.rates * bill.share)[:, containers.pod]
    priced = ~np.isnan(strict_sum_by(containers.group, rates[0], size))

    def by_group(amounts: Floats) -> Floats:
        return only(sum_by(containers.group, amounts, size), priced)

    frees, takes = (each[[AXIS[name] for name in COMPUTE]][:, containers.spec] for each in (advice.frees, advice.takes))
    cuts, raises = _in_fargates_sizes(tables, bill, frees, takes, rates)
    unused = np.array([np.maximum(containers.request(name) - containers.used(name), 0) for name in COMPUTE])
    idle_gpus = np.full(len(containers.pod), np.nan)
    if gpus := tables.gpus:
        idle_gpus[gpus.container] = gpus.idle * rates[2, gpus.container]
    has_advice = any(each.has_advice for each in chain(advice.recommendations, *advice.by_cohort))
    unused = only(_worth(unused, rates), containers.long_running)
    savings = Savings(has_advice, {}, tables.groups, priced, *map(by_group, (cuts, raises, unused, idle_gpus)))

    numbers = {pool: number for number, pool in enumerate(bill.pools)}
    of_group = ints([numbers.get(each.pool, -1) for each in tables.groups])
    by_pod = np.where(bill.platforms[containers.pod] != "", np.nan_to_num(cuts) - np.nan_to_num(raises), 0)
    at_once = strict_sum_by(of_group[containers.group], by_pod, len(numbers)).tolist()
    is_known = has_advice and tables.snapshot.all_pods_visible
    sums = (optional(savings.sum_of(each, of_group, len(numbers))) for each in (savings.cuts, savings.raises))
    for (pool, own), of_pods, *worth in zip(bill.pools.items(), at_once, *sums, strict=True):
        saving = PoolSaving(*worth) if is_known and own.whole is not None else PoolSaving(None, None)
        savings.pools[pool] = _with_nodes(saving, own, (packing or {}).get(pool), of_pods, has_advice)
    return savings


def _worth(amounts: Floats, rates: Floats) -> Floats:
    """Of cores and bytes. It is unknown only where both are."""
    return only((np.nan_to_num(amounts) * rates[:2]).sum(axis=0), ~np.isnan(np.fmax(*amounts)))


def _in_fargates_sizes(
    tables: Tables, bill: Bill, frees: Floats, takes: Floats, rates: Floats
) -> tuple[Floats, Floats]:
    """What each container's cuts and raises are worth. On Fargate they share the step from one size to another."""
    containers, pods = tables.containers, len(tables.pods.records)
    worth = [_worth(each, rates) for each in (frees, takes)]
    rows = np.flatnonzero(bill.platforms == FARGATE)
    if not len(rows):
        return worth[0], worth[1]

    def by_pod(amounts: Floats) -> Floats:
        return np.nan_to_num(sum_by(containers.pod, amounts, pods))

    less, more = (np.array([by_pod(row) for row in each]) for each in (frees, takes))
    _, first, kind = np.unique(tables.pods.cohort[rows], return_index=True, return_inverse=True)
    costs = []  # now, after the cuts, and after the raises too
    for moves in (np.zeros_like(less), -less, more - less):
        sizes = [billed_for(tables.pods.records[row].shape, FARGATE, tuple(moves[:, row])) for row in rows[first]]
        costs.append((np.array(sizes)[kind].T * bill.rates[:2, rows]).sum(axis=0))
    for amounts, step in zip(worth, (costs[0] - costs[1], costs[2] - costs[1]), strict=True):
        scale = np.ones(pods)
        scale[rows] = np.nan_to_num(ratio(step, by_pod(amounts)[rows]))
        amounts *= scale[containers.pod]
    return worth[0], worth[1]


def within_what_runs(running: float, needed: float, advised: float) -> tuple[float, float]:
    """Of nodes, or their cost: what is left by packing alone, and after the advice.

    The busiest hour, headroom and spares can need more than runs now. Those nodes are on no bill, so none can be saved.
    """
    return min(needed, running), min(advised, running + max(advised - max(needed, running), 0))


def _with_nodes(
    saving: PoolSaving, bill: PoolBill, packed: PoolPacking | None, at_once: float, has_advice: bool
) -> PoolSaving:
    """`at_once` is what the advice saves on the pods that are billed one by one."""
    if bill.whole is None or bill.of_pods is None:
        return saving
    running = round(bill.whole - bill.of_pods, 9)
    costs = packed.hourly_cost if packed else {} if running else {"current": 0.0}
    needed, advised = costs.get("current"), costs.get("recommended", costs.get("current"))
    if needed is None or advised is None:
        return saving
    after_packing, after = within_what_runs(running, needed, advised)
    net = (saving.cuts or 0) - (saving.raises or 0)
    if packed and "recommended" not in costs and abs(net - at_once) > 1e-6:  # it was packed before it had advice
        return saving._replace(needed=round(needed + bill.of_pods, 9), by_packing=round(running - after_packing, 9))
    by_advice = after_packing - after + at_once
    share_of_gpus = (bill.of_gpus or 0) / running if running else 0
    amounts = {
        "needed": needed + bill.of_pods,
        "by_packing": running - after_packing,
        "of_gpus": min(max(running - after, 0) * share_of_gpus, bill.idle_gpus or 0),
        "after": after + bill.of_pods - at_once,
    }
    if has_advice:
        amounts |= {"by_advice": by_advice, "of_idle": by_advice - net}
    if "recommended" in costs or at_once or (has_advice and not packed):
        amounts["recommended"] = advised + bill.of_pods - at_once
    return saving._replace(**{name: round(amount, 9) + 0.0 for name, amount in amounts.items()})

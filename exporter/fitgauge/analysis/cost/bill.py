"""The bill for an hour. A pod pays its node's rates for what it requests, and the rest of the node is idle.

Where the bill is pods, a node costs what its pods do, and nothing is idle.
A sum that would take in a node without a price is unknown.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitgauge.analysis.cost.platforms import billed_for, node_platforms, pod_platforms, price_on
from fitgauge.analysis.cost.prices import GI, NodeCost, price_node
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import (
    Bools,
    Floats,
    Ints,
    floats,
    ints,
    numbered,
    only,
    optional,
    strict_sum_by,
    sum_by,
    take,
)
from fitgauge.model.node import NO_POOL
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings.prices import Price, PriceSettings


class PoolBill(NamedTuple):
    whole: float | None
    requested: float | None
    used: float | None  # by the measured pods
    idle: float | None  # what no pod requests, the system's reserve included
    idle_gpus: float | None  # the part of that which is GPUs
    of_gpus: float | None  # this and the next are parts of the whole
    of_pods: float | None  # that are billed one by one


@dataclass(frozen=True, slots=True)
class Bill:
    currency: str  # empty where only OpenCost gives prices
    nodes: dict[str, NodeCost | None]  # by name, in the order of NodeTable
    unpriced: dict[str, str]  # each one's platform. Any other node that is None holds pods that were not read
    pools: dict[str, PoolBill]
    requested: Floats  # this and the next: for each of Tables.placements
    used: Floats
    # The rest are for each pod.
    charges: Floats  # the cores, bytes and GPUs that it pays for
    rates: Floats  # of each of those
    share: Floats  # of those rates that it pays
    platforms: NDArray[np.str_]

    def mean_prices(self, of_pod: Ints, size: int) -> list[Price | None]:
        """Of a core and a GiB, for each index of a pod."""
        cores, bytes_ = (optional(strict_sum_by(of_pod, each, size) / np.bincount(of_pod)) for each in self.rates[:2])
        return [None if a is None else Price(a, (b or 0) * GI) for a, b in zip(cores, bytes_, strict=True)]


def work_out_bill(tables: Tables, prices: PriceSettings | None) -> Bill | None:
    """None where nothing gives prices."""
    reported = tables.snapshot.node_prices
    if prices is None and not reported:
        return None
    names_currency = prices is not None or any(each.currency for each in reported.values())
    prices = prices or PriceSettings()
    nodes, pods, platforms = tables.nodes.records, tables.pods, node_platforms(tables)
    costs = [
        _at(price_on(platform, node.pool, prices, reported.get(node.name)))
        if platform
        else price_node(node, prices, reported.get(node.name))
        for node, platform in zip(nodes, platforms, strict=True)
    ]
    unpriced = {node.name: name for node, name, cost in zip(nodes, platforms, costs, strict=True) if cost is None}
    whole, node_rates = floats([cost.whole if cost else None for cost in costs]), _rates_of(costs)
    on_platform = pod_platforms(tables, platforms)
    rates, charges = _pod_rates(tables, prices, node_rates, on_platform), _charges(tables, on_platform)
    # Without its node, a pod has a cost only where the bill is pods.
    by_pod = only((rates * charges).sum(axis=0), (pods.node >= 0) | (on_platform != ""))

    by_node, billed_by_pod = strict_sum_by(pods.node, by_pod, len(nodes)), np.array(list(map(bool, platforms)), bool)
    whole = np.where(billed_by_pod, whole + by_node if tables.snapshot.all_pods_visible else np.nan, whole)
    share = np.nan_to_num(take(_share_to_pay(whole, by_node), pods.node), nan=1)
    by_pod *= share
    rates[:, (on_platform != "") & (by_pod == 0)] = 0  # the platform's own pods are free, whatever they request
    used_by_pod = (rates * _usage(tables, charges[2])).sum(axis=0)

    requested = strict_sum_by(pods.placement, by_pod, len(tables.placements))
    used = only(sum_by(pods.placement, used_by_pod, len(tables.placements)), ~np.isnan(requested))
    held_gpus = strict_sum_by(pods.node, rates[2] * charges[2] * share, len(nodes))
    pools = _pools(tables, _Nodes(whole, node_rates[2], held_gpus, billed_by_pod), requested, used)
    by_name = {
        node.name: cost._replace(whole=amount) if cost and amount is not None else None
        for node, cost, amount in zip(nodes, costs, optional(whole), strict=True)
    }
    return Bill(
        prices.currency if names_currency else "",
        by_name,
        unpriced,
        pools,
        requested,
        used,
        charges,
        rates,
        share,
        on_platform,
    )


def _at(price: Price | None) -> NodeCost | None:
    """A node that costs nothing until it has pods."""
    return NodeCost(0, "pods", price.cpu_core_hour, price.memory_gib_hour / GI, 0) if price else None


def _rates_of(costs: list[NodeCost | None]) -> Floats:
    rates = [(cost.a_core, cost.a_byte, cost.a_gpu) if cost else (np.nan,) * 3 for cost in costs]
    return np.array(rates, dtype=np.float64).reshape(-1, 3).T


def _pod_rates(tables: Tables, prices: PriceSettings, node_rates: Floats, on_platform: NDArray[np.str_]) -> Floats:
    """Where the node was not read, the config's prices for a core and a GiB still say what a cut is worth."""
    rates, unplaced = take(node_rates, tables.pods.node), tables.pods.node < 0
    for platform in np.unique(on_platform[unplaced]).tolist():
        rates[:, unplaced & (on_platform == platform)] = _rates_of([_at(price_on(platform, NO_POOL, prices))])
    return rates


def _charges(tables: Tables, on_platform: NDArray[np.str_]) -> Floats:
    """For each pod: the cores, bytes and GPUs that it pays for."""
    pods = tables.pods
    gpus = tables.gpus.held if tables.gpus else np.zeros(len(pods.records))
    charges: Floats = np.nan_to_num([*map(pods.scheduled, COMPUTE), gpus])
    rows = np.flatnonzero(on_platform != "")
    kinds, kind = numbered(zip(pods.cohort[rows].tolist(), on_platform[rows].tolist(), strict=True))
    sizes = np.array([billed_for(tables.shapes[cohort], platform) for cohort, platform in kinds]).reshape(-1, 2)
    charges[:2, rows] = sizes[kind].T
    return charges


def _share_to_pay(whole: Floats, requested: Floats) -> Floats:
    """Static pods, and a node that has shrunk, can request more than there is. No node earns more than it costs."""
    share: Floats = np.divide(whole, requested, out=np.ones(len(whole)), where=requested > whole)
    return share


def _usage(tables: Tables, gpus: Floats) -> Floats:
    """For each pod: cores, bytes and GPUs. A GPU that is held counts as used, unless it is measured."""
    containers, size = tables.containers, len(tables.pods.records)
    used = [sum_by(containers.pod, only(containers.used(name), containers.long_running), size) for name in COMPUTE]
    if own := tables.gpus:
        gpus = gpus - np.nan_to_num(sum_by(own.pod, own.request - own.used, size))
    return np.array([*used, gpus])


class _Nodes(NamedTuple):
    """Each has an entry for each node."""

    whole: Floats
    a_gpu: Floats
    held_gpus: Floats  # what those cost
    billed_by_pod: Bools


def _pools(tables: Tables, nodes: _Nodes, requested: Floats, used: Floats) -> dict[str, PoolBill]:
    names, node_pool = numbered(node.pool for node in tables.nodes.records)
    numbers = {pool: number for number, pool in enumerate(names)}
    placement_pool = ints([numbers.get(each.pool, -1) for each in tables.placements])

    def of_nodes(amounts: Floats) -> Floats:
        return strict_sum_by(node_pool, amounts, len(names))

    total, held = of_nodes(nodes.whole), strict_sum_by(placement_pool, requested, len(names))
    if not tables.snapshot.all_pods_visible:
        held[:] = np.nan
    known = placement_pool >= 0
    in_use = only(sum_by(placement_pool[known], used[known], len(names)), ~np.isnan(held))
    idle = np.maximum(total - held, 0)
    of_gpus = of_nodes(nodes.a_gpu * (np.nan_to_num(tables.gpus.allocatable) if tables.gpus else 0))
    idle_gpus = np.clip(of_gpus - of_nodes(nodes.held_gpus), 0, idle)
    of_pods = of_nodes(np.where(nodes.billed_by_pod, nodes.whole, 0))
    columns = map(optional, np.round([total, held, in_use, idle, idle_gpus, of_gpus, of_pods], 9))
    return dict(zip(names, map(PoolBill, *columns), strict=True))

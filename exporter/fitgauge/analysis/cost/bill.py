"""The bill for an hour. A pod pays its node's rates for what it requests, and the rest of the node is idle.

A sum that would take in a node without a price is unknown.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.cost.prices import GI, NodeCost, price_node
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Floats, floats, ints, only, optional, strict_sum_by, sum_by, take
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings.prices import Price, PriceSettings


class PoolBill(NamedTuple):
    whole: float | None
    requested: float | None
    used: float | None  # by the measured pods
    idle: float | None  # what no pod requests, the system's reserve included
    unit: Price | None  # what a core and a GiB of requests cost there


@dataclass(frozen=True, slots=True)
class Bill:
    nodes: dict[str, NodeCost | None]  # by name, in the order of NodeTable
    pools: dict[str, PoolBill]
    requested: Floats  # this and the next: for each of Tables.placements
    used: Floats


def work_out_bill(tables: Tables, prices: PriceSettings | None) -> Bill | None:
    """None where nothing gives prices."""
    reported = tables.snapshot.node_prices
    if prices is None and not reported:
        return None
    prices = prices or PriceSettings()
    nodes, pods = tables.nodes.records, tables.pods
    costs = [price_node(node, prices, reported.get(node.name)) for node in nodes]
    whole = floats([cost.whole if cost else None for cost in costs])
    rates = np.array([cost[2:] if cost else (np.nan,) * 3 for cost in costs]).reshape(-1, 3).T
    pod_rates = take(rates, pods.node)

    gpus = tables.gpus.held if tables.gpus else np.zeros(len(pods.records))
    charges = np.nan_to_num([*map(pods.scheduled, COMPUTE), gpus])
    by_pod = (pod_rates * charges).sum(axis=0)
    by_pod *= take(_share_to_pay(whole, strict_sum_by(pods.node, by_pod, len(nodes))), pods.node)
    used_by_pod = (pod_rates * _usage(tables, charges[2])).sum(axis=0)

    requested = strict_sum_by(pods.placement, by_pod, len(tables.placements))
    used = only(sum_by(pods.placement, used_by_pod, len(tables.placements)), ~np.isnan(requested))
    pools = _pools(tables, prices, whole, rates, requested, used)
    return Bill(dict(zip((node.name for node in nodes), costs, strict=True)), pools, requested, used)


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


def _pools(
    tables: Tables, prices: PriceSettings, whole: Floats, rates: Floats, requested: Floats, used: Floats
) -> dict[str, PoolBill]:
    nodes = tables.nodes.records
    numbers = {pool: number for number, pool in enumerate(dict.fromkeys(node.pool for node in nodes))}
    node_pool, size = ints([numbers[node.pool] for node in nodes]), len(numbers)
    placement_pool = ints([numbers.get(each.pool, -1) for each in tables.placements])
    total, held = strict_sum_by(node_pool, whole, size), strict_sum_by(placement_pool, requested, size)
    if not tables.snapshot.all_pods_visible:
        held[:] = np.nan
    known = placement_pool >= 0
    in_use = only(sum_by(placement_pool[known], used[known], size), ~np.isnan(held))
    mean_rates = [strict_sum_by(node_pool, each, size) / np.bincount(node_pool, minlength=size) for each in rates[:2]]
    columns = map(optional, (*np.round([total, held, in_use, np.maximum(total - held, 0)], 9), *mean_rates))
    bills = {}
    for pool, (*amounts, a_core, a_byte) in zip(numbers, zip(*columns, strict=True), strict=True):
        unit = prices.of(pool) if a_core is None or a_byte is None else Price(a_core, a_byte * GI)
        bills[pool] = PoolBill._make((*amounts, unit))
    return bills

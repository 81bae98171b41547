"""What one node costs for an hour, and how that is shared among its cores, memory and GPUs."""

from typing import NamedTuple

from fitgauge.model.gpus import cards_of, gpus_in, sizes_on
from fitgauge.model.node import Node, ReportedPrice
from fitgauge.model.node_labels import instance_type_of, is_spot
from fitgauge.model.settings.prices import Price, PriceSettings

GI = 2**30
# Where only the whole is known, a core weighs as much as 8 GiB and a GPU as 30 cores, as in clouds' price lists.
WEIGHTS = Price(cpu_core_hour=8, memory_gib_hour=1)
_CORES_A_GPU = 30


class NodeCost(NamedTuple):
    """For an hour. The rates, times the node's capacity, add up to the whole."""

    whole: float
    source: str
    a_core: float
    a_byte: float
    a_gpu: float  # as `gpus_in` counts them


def price_node(node: Node, prices: PriceSettings, reported: ReportedPrice | None) -> NodeCost | None:
    # A spot node is never priced as an on-demand one: the discount can be 90%.
    by_type = prices.spot_instance_types if is_spot(node.labels) else prices.instance_types
    whole, unit = by_type.get(instance_type_of(node.labels)), prices.of(node.pool)
    if whole is not None:
        return _shared_out(node, whole, "instanceType", unit, prices.gpu_hour)
    if reported and reported.source == "karpenter" and node.pool in prices.node_pools:
        reported = None  # a list price, where the config says what this pool pays
    if reported and reported.currency in ("", prices.currency.upper()):
        if reported.core is not None and reported.gib is not None:
            unit = Price(reported.core, reported.gib)
        return _shared_out(node, reported.node, reported.source, unit, reported.gpu or prices.gpu_hour)
    cards, (cores, gib) = cards_of(node), _size(node)
    if unit is None or node.virtual or not (cores and gib) or cards is None or (cards and prices.gpu_hour is None):
        return None
    whole = cores * unit.cpu_core_hour + gib * unit.memory_gib_hour + cards * (prices.gpu_hour or 0)
    return _shared_out(node, whole, "resources", unit, prices.gpu_hour)


def _shared_out(node: Node, whole: float, source: str, unit: Price | None, gpu_hour: float | None) -> NodeCost:
    (cores, gib), gpus, cards = _size(node), gpus_in(node.capacity.items(), sizes_on(node)), cards_of(node)
    if not (cores and gib):
        return NodeCost(whole, source, 0.0, 0.0, 0.0)
    if gpu_hour is not None and cards is not None:
        of_gpus = min(gpu_hour * cards, whole)
    else:
        in_cores = (cards or gpus) * _CORES_A_GPU
        of_gpus = whole * in_cores / (in_cores + cores + gib * WEIGHTS.memory_gib_hour / WEIGHTS.cpu_core_hour)
    if unit is None or not (unit.cpu_core_hour or unit.memory_gib_hour):
        unit = WEIGHTS
    scale = (whole - of_gpus) / (cores * unit.cpu_core_hour + gib * unit.memory_gib_hour)
    a_gpu = of_gpus / gpus if gpus else 0.0
    return NodeCost(whole, source, unit.cpu_core_hour * scale, unit.memory_gib_hour * scale / GI, a_gpu)


def _size(node: Node) -> tuple[float, float]:
    return node.capacity.get("cpu", 0.0), node.capacity.get("memory", 0.0) / GI

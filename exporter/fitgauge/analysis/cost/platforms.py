"""Where the bill is pods, not nodes: Fargate charges for the size that holds a pod, and Autopilot for its requests."""

import numpy as np
from numpy.typing import NDArray

from fitgauge.analysis.tables import Tables
from fitgauge.model.node import ReportedPrice
from fitgauge.model.platforms import (
    AUTOPILOT,
    FARGATE,
    FARGATE_OVERHEAD,
    fargate_capacity,
    fargate_size,
    is_gkes_own,
    pays_for_node,
    platform_by_node,
)
from fitgauge.model.pod import PodShape
from fitgauge.model.settings.prices import Price, PriceSettings

Pair = tuple[float, float]


def node_platforms(tables: Tables) -> list[str]:
    """For each node, the platform that bills for its pods. It is empty where the node itself is paid for."""
    found = [platform_by_node(node) for node in tables.nodes.records]
    if not any(found) and not any(shape.platform for shape in tables.shapes):
        return found
    pods = tables.pods
    # DaemonSets run on every kind of node, so they tell nothing of this one.
    telling = [shape.workload.kind != "DaemonSet" and not is_gkes_own(shape) for shape in tables.shapes]
    rows = np.array(telling, dtype=bool)[pods.cohort] & (pods.node >= 0)
    pairs = set(zip(pods.node[rows].tolist(), pods.cohort[rows].tolist(), strict=True))
    for node, cohort in pairs:
        found[node] = found[node] or tables.shapes[cohort].platform
    takes_a_node = [pays_for_node(shape) for shape in tables.shapes]
    for node, cohort in pairs:
        if found[node] == AUTOPILOT and takes_a_node[cohort]:
            found[node] = ""
    return found


def pod_platforms(tables: Tables, of_nodes: list[str]) -> NDArray[np.str_]:
    """For each pod. One whose node was not read goes by its own signs."""
    own = np.array(["" if each.platform and pays_for_node(each) else each.platform for each in tables.shapes], str)
    pods = tables.pods
    return np.where(pods.node >= 0, np.array([*of_nodes, ""])[pods.node], own[pods.cohort])


def price_on(platform: str, pool: str, prices: PriceSettings, reported: ReportedPrice | None = None) -> Price | None:
    """OpenCost prices Autopilot's nodes as machines, which is not what their pods pay."""
    own = {FARGATE: prices.fargate, AUTOPILOT: prices.autopilot}.get(platform)
    price = prices.node_pools.get(pool) or own or prices.of(pool)
    if price is None and platform == FARGATE and reported and reported.core and reported.gib:
        return Price(reported.core, reported.gib)
    return price


def billed_for(shape: PodShape, platform: str, moves: Pair = (0, 0)) -> Pair:
    """Cores and bytes, after its requests have moved by so much. NaN is a pod that no size of Fargate holds."""
    if platform == AUTOPILOT and is_gkes_own(shape):
        return 0, 0
    if platform != FARGATE:
        return shape.scheduled.of("cpu") + moves[0], shape.scheduled.of("memory") + moves[1]
    requests = shape.specified.of("cpu"), shape.specified.of("memory")
    size = fargate_size(max(requests[0] + moves[0], 0), requests[1] + moves[1])
    if size == fargate_size(*requests) and (provisioned := fargate_capacity(shape)):
        return provisioned
    return (size[0], size[1] + FARGATE_OVERHEAD) if size else (np.nan, np.nan)

"""OpenCost's prices of nodes."""

from collections.abc import Collection

from fitgauge.model.node import ReportedPrice
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.promql import at_most

WHOLE = "node_total_hourly_cost"
_PARTS = ("node_cpu_hourly_cost", "node_ram_hourly_cost", "node_gpu_hourly_cost")
_DEAREST = 1e12  # keeps out infinity, in any currency


async def read_prices(
    prometheus: Prometheus, nodes: Collection[str], now: float, seconds: float
) -> dict[str, ReportedPrice]:
    """Without OpenCost this is one query, and empty."""

    async def by_node(name: str) -> dict[str, float]:
        # 0 is what OpenCost gives for a node that it could not price.
        query = f"max by (node, exported_node) ({at_most(f'{prometheus.select(name)} > 0', _DEAREST)})"
        prices: dict[str, float] = {}
        for series in await prometheus.instant(query, now, seconds):
            # Where the scrape has a `node` of its own, that is the one on which OpenCost runs.
            node = series.name("exported_node") or series.name("node")
            prices[node] = max(series.value[1], prices.get(node, 0))
        return {node: prices[node.lower()] for node in nodes if node.lower() in prices}

    whole = await by_node(WHOLE)
    parts = [await by_node(name) for name in _PARTS] if whole else []
    return {node: ReportedPrice(price, *(each.get(node) for each in parts)) for node, price in whole.items()}

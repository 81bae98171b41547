"""OpenCost's prices of nodes."""

from collections.abc import Collection

from fitgauge.model.node import ReportedPrice
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.promql import at_most

WHOLE = "node_total_hourly_cost"
_PARTS = ("node_cpu_hourly_cost", "node_ram_hourly_cost", "node_gpu_hourly_cost")
_DEAREST = 1e12  # keeps out infinity, in any currency


def possible_prices(selected: str) -> str:
    """0 is what an exporter gives where it has no price."""
    return at_most(f"{selected} > 0", _DEAREST)


async def read_prices(
    prometheus: Prometheus, nodes: Collection[str], now: float, seconds: float
) -> dict[str, ReportedPrice]:
    """Without OpenCost this is one query, and empty."""

    async def by_node(name: str) -> dict[str, float]:
        query = f"max by (node, exported_node) ({possible_prices(prometheus.select(name))})"
        prices: dict[str, float] = {}
        for series in await prometheus.instant(query, now, seconds):
            # Where the scrape has a `node` of its own, that is the one on which OpenCost runs.
            node = series.name("exported_node") or series.name("node")
            prices[node] = max(series.value[1], prices.get(node, 0))
        return {node: prices[node.lower()] for node in nodes if node.lower() in prices}

    whole = await by_node(WHOLE)
    if not whole:
        return {}
    core, gib, gpu = [await by_node(name) for name in _PARTS]
    return {node: ReportedPrice(price, core.get(node), gib.get(node), gpu.get(node)) for node, price in whole.items()}

"""Karpenter's price list. It has every instance type of the region, so it prices nodes that others manage too."""

from collections.abc import Iterable
from typing import NamedTuple

from fitgauge.model.node import Node, ReportedPrice
from fitgauge.model.node_labels import ON_DEMAND, SPOT, capacity_type_of, instance_type_of, zone_of
from fitgauge.sources.prometheus.client import Prometheus
from fitgauge.sources.prometheus.opencost import possible_prices
from fitgauge.sources.prometheus.promql import one_of

ESTIMATE = "karpenter_cloudprovider_instance_type_offering_price_estimate"
_TYPES_IN_A_URL = 100


class Offering(NamedTuple):
    """In lower case, as series are read."""

    instance_type: str
    capacity_type: str
    zone: str


def offering_of(node: Node) -> Offering | None:
    labels = node.labels
    own = Offering(instance_type_of(labels).lower(), capacity_type_of(labels), zone_of(labels).lower())
    is_linux = labels.get("kubernetes.io/os", "linux") == "linux"  # the list leaves out Windows's licence
    return own if all(own) and is_linux and not node.virtual else None


def type_matchers(nodes: Iterable[Node]) -> list[str]:
    """One for each query. The whole list is some 9,000 series."""
    types = sorted({instance_type_of(node.labels) for node in nodes if offering_of(node)})
    parts = (types[at : at + _TYPES_IN_A_URL] for at in range(0, len(types), _TYPES_IN_A_URL))
    # Where the scrape has an `instance_type` of its own, that is the one on which Karpenter runs.
    return [f'{one_of("instance_type", part)},exported_instance_type=""' for part in parts]


async def read_offerings(
    prometheus: Prometheus, matcher: str, now: float, seconds: float
) -> dict[Offering, ReportedPrice]:
    labels = "instance_type, capacity_type, exported_capacity_type, zone, exported_zone"
    query = f"max by ({labels}) ({possible_prices(prometheus.select(ESTIMATE, matcher))})"
    prices: dict[Offering, float] = {}
    for series in await prometheus.instant(query, now, seconds):
        offering = Offering(*(series.name(f"exported_{label}") or series.name(label) for label in Offering._fields))
        prices[offering] = max(series.value[1], prices.get(offering, 0))

    def is_real(offering: Offering) -> bool:
        # Until Karpenter has read the spot market, and for good if it may not, it gives the on-demand price for spot.
        on_demand = prices.get(offering._replace(capacity_type=ON_DEMAND))
        return offering.capacity_type != SPOT or on_demand is None or prices[offering] < on_demand

    return {
        offering: ReportedPrice(price, source="karpenter", currency="CNY" if offering.zone.startswith("cn-") else "USD")
        for offering, price in prices.items()
        if is_real(offering)
    }

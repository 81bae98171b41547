"""The columns that hold money, and the notes that go with them."""

from collections.abc import Iterable

from fitgauge.analysis.cost.bill import Bill
from fitgauge.model.node import Node
from fitgauge.model.node_labels import instance_type_of, is_spot
from fitgauge.model.settings.prices import HOURS_A_MONTH, Price, PriceSettings
from fitgauge.report.model import Column

_NODES_NAMED = 5


def cost(name: str, title: str, short: str = "") -> Column:
    """Of nodes, or of a share of them, for a month."""
    return Column(f"{name}_per_month", f"{title} a month", "money", short, summed=True, whole=True)


# Freed requests save nothing until nodes go.
SAVING = Column("saving_per_month", "Potential saving a month", "money", summed=True)
COST = cost("cost", "Cost", "Cost")
REQUESTED = cost("cost_requested", "Cost of requests")
USED = Column("cost_used_per_month", "Cost of usage a month", "money", summed=True)


def monthly(hourly: float | None) -> float | None:
    return None if hourly is None else float(hourly * HOURS_A_MONTH)


def unit_price(pool: str, prices: PriceSettings | None, bill: Bill | None) -> Price | None:
    """What a core and a GiB of requests are worth in a pool."""
    if bill and pool in bill.pools:
        return bill.pools[pool].unit
    return prices.of(pool) if prices else None


def has_unit_prices(prices: PriceSettings | None) -> bool:
    """With these, SAVING stands among the other columns. Otherwise it follows them, so that theirs keep their place."""
    return prices is not None and prices.cpu_core_hour is not None


def unpriced_notes(bill: Bill | None, nodes: Iterable[Node]) -> list[str]:
    lacking = [node for node in nodes if bill and bill.nodes[node.name] is None]
    if not lacking:
        return []
    names = ", ".join(sorted(node.name for node in lacking)[:_NODES_NAMED])
    more = f" and {len(lacking) - _NODES_NAMED:,} more" if len(lacking) > _NODES_NAMED else ""
    types = {
        (instance_type_of(each.labels) or "no instance type") + (" on spot" if is_spot(each.labels) else "")
        for each in lacking
    }
    return [f"No price for {names}{more} ({', '.join(sorted(types))}), so the costs that they are part of are unknown."]

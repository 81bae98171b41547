"""The columns that hold money."""

from fitgauge.analysis.cost.bill import Bill
from fitgauge.model.settings.prices import HOURS_A_MONTH, Price, PriceSettings
from fitgauge.report.model import Column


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

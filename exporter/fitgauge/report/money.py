"""The columns that hold money."""

from msgspec.structs import replace

from fitgauge.engine import Assessment
from fitgauge.model.settings.prices import HOURS_A_MONTH
from fitgauge.report.model import Column


def cost(name: str, title: str, short: str = "") -> Column:
    """Of nodes, or of a share of them, for a month."""
    return Column(f"{name}_per_month", f"{title} a month", "money", short, summed=True, whole=True)


COST = cost("cost", "Cost", "Cost")
REQUESTED = cost("cost_requested", "Cost of requests")
USED = Column("cost_used_per_month", "Cost of usage a month", "money", summed=True)
# What requests are worth. Where the bill is nodes, freed requests save nothing until those go.
SAVING = Column("saving_per_month", "Cuts less raises a month", "money", summed=True)
CUTS = Column("cuts_per_month", "Cuts a month", "money", summed=True)
RAISES = Column("raises_per_month", "Raises a month", "money", summed=True)
UNUSED = Column("cost_unused_per_month", "Cost of unused requests a month", "money", summed=True)
HELD_GPUS = Column("cost_gpu_idle_per_month", "Cost of held but idle GPUs a month", "money", summed=True)
# Of whole pools.
IDLE = cost("cost_idle", "Cost of idle capacity")
SPARE_GPUS = cost("cost_gpu_spare", "Cost of GPUs that no pod holds")
AFTER = cost("cost_after", "Cost after packing and the advice", "Cost after")
BY_PACKING = cost("saving_packing", "Saved by packing alone")
BY_ADVICE = cost("saving_advice", "Saved by the advice")
OF_IDLE = cost("saving_idle", "Idle capacity that goes with the advice")
OF_GPUS = cost("saving_gpu_spare", "Saved on GPUs that no pod holds")


def worth_columns(assessment: Assessment, *more: Column) -> list[Column]:
    """A blank in them is a row without advice or usage, and adds nothing, unless it may be one without a price."""
    if not (savings := assessment.savings):
        return []
    columns = [*more, SAVING, *([CUTS, RAISES] if savings.has_advice else []), UNUSED]
    columns += [HELD_GPUS] if assessment.has_gpus else []
    return columns if savings.priced.all() else [replace(each, whole=True) for each in columns]


def monthly(hourly: float | None) -> float | None:
    return None if hourly is None else float(hourly * HOURS_A_MONTH)

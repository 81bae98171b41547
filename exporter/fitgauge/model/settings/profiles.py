"""How much headroom advice leaves."""

from typing import NamedTuple


class Profile(NamedTuple):
    cpu_quantile: float
    cpu_margin: float  # over the quantile
    recurring_cpu_margin: float  # over a level that recurs or was held for hours
    steady_memory_margin: float  # over the peak, where hourly peaks are all alike and history is long
    varying_memory_margin: float  # the most that is added where they are not
    memory_limit_margin: float  # over the advised request


PROFILES = {
    "conservative": Profile(0.99, 0.20, 0.10, 0.15, 0.20, 0.50),
    "balanced": Profile(0.93, 0.115, 0.02, 0.05, 0.10, 0.25),
    "aggressive": Profile(0.90, 0.05, 0.015, 0.02, 0.06, 0.15),
}

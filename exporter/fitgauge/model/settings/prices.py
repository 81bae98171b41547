from typing import Annotated

from msgspec import Meta, field

from fitgauge.model.settings.section import Section

HOURS_A_MONTH = 730
Hourly = Annotated[float, Meta(ge=0, le=1e12)]


class Price(Section, frozen=True):
    cpu_core_hour: Hourly
    memory_gib_hour: Hourly

    def monthly(self, cores: float, memory_bytes: float) -> float:
        return (cores * self.cpu_core_hour + memory_bytes / 2**30 * self.memory_gib_hour) * HOURS_A_MONTH


class PriceSettings(Section, frozen=True):
    cpu_core_hour: Hourly | None = None
    memory_gib_hour: Hourly | None = None
    currency: str = "USD"
    node_pools: dict[str, Price] = field(default_factory=dict)
    instance_types: dict[str, Hourly] = field(default_factory=dict)
    spot_instance_types: dict[str, Hourly] = field(default_factory=dict)
    gpu_hour: Hourly | None = None
    fargate: Price | None = None
    autopilot: Price | None = None

    def __post_init__(self) -> None:
        if (self.cpu_core_hour is None) != (self.memory_gib_hour is None):
            raise ValueError("give both cpuCoreHour and memoryGibHour, or neither")

    def of(self, pool: str) -> Price | None:
        """For a core and a GiB."""
        if pool in self.node_pools or self.cpu_core_hour is None or self.memory_gib_hour is None:
            return self.node_pools.get(pool)
        return Price(self.cpu_core_hour, self.memory_gib_hour)

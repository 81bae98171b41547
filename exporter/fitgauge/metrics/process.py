"""The daemon's own counters, through prometheus-client."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.metrics_core import Metric

_LAST_TICK = "fitgauge_last_tick_timestamp_seconds"


class ProcessMetrics:
    def __init__(self, exports: Callable[[str], bool]) -> None:
        self._exports = exports
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.tick_seconds = Histogram(
            "fitgauge_tick_duration_seconds",
            "Time to read usage, assess and render.",
            buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
            registry=self.registry,
        )
        self.failed_ticks = Counter("fitgauge_tick_failures_total", "Ticks that failed.", registry=self.registry)
        self.last_tick = Gauge(_LAST_TICK, "When this exposition was rendered.", registry=self.registry)

    def collect(self) -> Iterable[Metric]:
        for family in self.registry.collect():
            family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
            if family.name == _LAST_TICK and not family.samples[0].value:
                family.samples = []  # no tick has succeeded yet
            name = f"{family.name}_total" if family.type == "counter" else family.name
            if self._exports(name):
                yield family

    def text(self) -> bytes:
        return generate_latest(self)

"""How a metric is declared, and how its samples are handed to the writer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgauge.engine import Assessment
from fitgauge.model.arrays import Floats
from fitgauge.model.resources import DECLARED

WORKLOAD = ("namespace", "workload_kind", "workload")
CONTAINER = (*WORKLOAD, "container")
GROUP = (*CONTAINER, "node_pool", "role")
NODE = ("node", "node_pool")

Rows = Sequence[tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Metric:
    short_name: str
    help: str
    labels: tuple[str, ...] = ()
    additive: bool = False  # users sum it over workloads, so the series cap must keep its total
    type: str = "gauge"
    prefix: str = "fitgauge_"

    @property
    def name(self) -> str:
        return self.prefix + self.short_name

    def samples(self, rows: Rows, values: Floats | Sequence[float | None], **same: str) -> "Samples":
        """`rows` hold the leading labels' values, and `same` the rest. An unknown value gives no series.

        Pass one list object as `rows` wherever you can: its label text is then built once.
        """
        if tuple(same) != self.labels[len(self.labels) - len(same) :] or len(rows) != len(values):
            raise ValueError(f"the samples do not fit {self.name}")
        return Samples(self, rows, np.asarray(values, dtype=np.float64), same)

    def mapped(self, values: Mapping[tuple[str, ...], float | None], **same: str) -> "Samples":
        return self.samples(list(values), list(values.values()), **same)

    def value(self, value: float | None, **same: str) -> "Samples":
        return self.samples([()], [value], **same)


def by_resource(pattern: str, help_text: str, labels: tuple[str, ...], additive: bool = True) -> dict[str, Metric]:
    """A metric for each resource, in its own unit."""
    return {
        name: Metric(f"{pattern.format(each.slug)}_{each.unit}", help_text.format(each.noun), labels, additive)
        for name, each in DECLARED.items()
    }


class Samples(NamedTuple):
    metric: Metric
    rows: Rows
    values: Floats
    same: Mapping[str, str]

    @property
    def row_labels(self) -> tuple[str, ...]:
        return self.metric.labels[: len(self.metric.labels) - len(self.same)]


class Subject(NamedTuple):
    """A section of the catalog."""

    title: str
    metrics: Sequence[Metric]
    collect: Callable[[Assessment], Iterable[Samples]]

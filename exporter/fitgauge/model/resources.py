"""The resources that are measured and sized. Metrics, report columns and history are made for each one declared."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from fitgauge.model.quantity import ceil_to, format_cpu, format_memory

MI = 2**20


class Resource(NamedTuple):
    name: str  # as Kubernetes has it
    noun: str
    unit: Literal["cores", "bytes"]
    least: float  # the smallest request that is advised
    step: float  # advice is rounded up to a multiple of this
    format: Callable[[float], str]  # as a manifest has it
    # A container that lacks it is slowed, not killed. So it is sized for its busy level, and the rest for their peak.
    compressible: bool = False
    least_cut: float = 0  # a smaller one is not worth a rollout
    round_steps: int | None = None  # a multiple of this many steps is a round number too

    @property
    def slug(self) -> str:
        """The name as a part of metric and column names."""
        return self.name.replace("-", "_")

    @property
    def word(self) -> str:
        """The noun in the middle of a sentence."""
        return self.noun if self.noun.isupper() else self.noun.lower()

    def key(self, what: str) -> str:
        """`cpu_peak_cores`: the name of one of its amounts."""
        return f"{self.slug}_{what}_{self.unit}"

    def round_up(self, amount: float) -> float:
        return round(float(ceil_to(amount / self.step) * self.step), 9)

    def round_number(self, amount: float) -> float:
        """The next one up: two significant digits in m or Mi, or a multiple of 64Mi."""
        steps = ceil_to(amount / self.step)
        units = (10 ** max(len(str(steps)) - 2, 0), self.round_steps)
        return round(float(min(math.ceil(steps / unit) * unit for unit in units if unit) * self.step), 9)


CPU = Resource("cpu", "CPU", "cores", least=0.01, step=0.001, format=format_cpu, compressible=True, least_cut=0.025)
MEMORY = Resource(
    "memory", "Memory", "bytes", least=16 * MI, step=MI, format=format_memory, least_cut=32 * MI, round_steps=64
)
DECLARED = {resource.name: resource for resource in (CPU, MEMORY)}

RESOURCES = tuple(DECLARED)
AXIS = {name: position for position, name in enumerate(RESOURCES)}  # in arrays and tuples that have a resource axis
UNIT_OF = {name: resource.unit for name, resource in DECLARED.items()}
NOUN_OF = {name: resource.noun for name, resource in DECLARED.items()}

# Where Kubernetes itself looks at these two alone: QoS classes, autoscalers, sidecar injectors.
# Stored records have a field for each, and keep further resources under `others`.
COMPUTE = ("cpu", "memory")
FURTHER = tuple(name for name in RESOURCES if name not in COMPUTE)

from typing import Annotated

from msgspec import Meta, field

from fitgauge.model.quantity import parse_quantity
from fitgauge.model.settings.prices import Hourly
from fitgauge.model.settings.section import Section

_LEAST_FOR_A_CORE = 64 * 2**20  # of memory. No machine has less, and a forgotten `m` would win every pool


class Candidate(Section, frozen=True):
    """A kind of node that a pool could be made of. Its amounts are allocatable."""

    name: Annotated[str, Meta(min_length=1)]
    cpu: str | float
    memory: str | float
    hour: Hourly
    pods: Annotated[int, Meta(ge=1)] = 110
    gpus: Annotated[int, Meta(ge=0)] = 0
    labels: dict[str, str] = field(default_factory=dict)  # where it differs from the pool's nodes, as in architecture

    def __post_init__(self) -> None:
        if parse_quantity(self.cpu) <= 0:
            raise ValueError(f"{self.name} needs some cpu")
        if parse_quantity(self.memory) < 2**20:
            raise ValueError(f"{self.name} has a memory of {self.memory} bytes; give a unit, as in 32Gi")
        if parse_quantity(self.memory) / parse_quantity(self.cpu) < _LEAST_FOR_A_CORE:
            raise ValueError(
                f"{self.name} has {self.cpu} cores to {self.memory} of memory; check the units, as in 3920m and 32Gi"
            )


class PackingSettings(Section, frozen=True):
    headroom: Annotated[float, Meta(ge=0, le=0.9)] = 0.05  # the share of each node's CPU and memory left free
    spare_nodes: Annotated[int, Meta(ge=0, le=1000)] = 0  # added to what each pool needs
    candidates: Annotated[tuple[Candidate, ...], Meta(max_length=50)] = ()  # each is a packing of every pool

    def __post_init__(self) -> None:
        names = [each.name for each in self.candidates]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two candidates are named {twice[0]}")

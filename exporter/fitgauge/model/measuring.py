"""Which samples are no measurement. Live usage and the backfill share these rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitgauge.model.arrays import Bools
from fitgauge.model.node import Node

_BEYOND_ANY_MACHINE = {"cpu": 4096.0, "memory": 64.0 * 2**40}


def not_measured(cpu_cores: NDArray[np.floating[Any]], memory: NDArray[np.floating[Any]], sandboxed: Bools) -> Bools:
    """cAdvisor can't see into gVisor or Kata, and gives zeros. An idle ordinary container still holds memory."""
    unseen: Bools = (cpu_cores == 0) & (sandboxed | ~(memory > 0))
    return unseen


def largest_capacity(nodes: Sequence[Node] | None, resource: str) -> float:
    known = (node.capacity[resource] for node in nodes or () if node.capacity.get(resource))
    return max(known, default=_BEYOND_ANY_MACHINE.get(resource, np.inf))

"""CPU in the slots in which a container starts or ends.

`rate` spreads a container's use over the whole slot, and `deriv` gives its level while it ran. Their ratio is the share
of the slot that it lived. As in live recording, use is averaged over the life of the longest-lived replica: a job of
90 s keeps its level, and a new replica's start-up burst beside an older one does not.

Matrices have a row for each life. The first column is the slot before the block, which only shows who was there.
"""

from typing import NamedTuple

import numpy as np

from fitgauge.history.layout import Floats, Indexes, Mask
from fitgauge.sources.prometheus.rows import grouped


class Edges(NamedTuple):
    starts: Mask
    ends: Mask
    unsure: Mask  # starts and ends in slots that no replica lived through


def find_edges(cpu: Floats, memory: Floats, key_of_life: Indexes, gone_after: Mask) -> Edges:
    """`gone_after` has the lives that are known to be absent from the slot after the block."""
    there, measured = ~np.isnan(memory), ~np.isnan(cpu)
    starts, ends = np.zeros_like(there), np.zeros_like(there)
    starts[:, 1:] = ~there[:, :-1]
    ends[:, :-1], ends[:, -1] = ~there[:, 1:], gone_after
    on_edge = starts | ends
    lived_through = grouped(np.logical_or, measured & ~on_edge, key_of_life)[key_of_life]
    return Edges(starts, ends, on_edge & (cpu > 0) & ~lived_through)


def while_alive(cpu: Floats, slopes: Floats, edges: Edges, key_of_life: Indexes) -> tuple[Floats, Floats]:
    """Each life's level, and what it adds to the sum over the replicas."""
    levels, in_total, columns = cpu.copy(), cpu.copy(), edges.unsure.any(axis=0)  # few of a long span's
    on_edges = Edges(*(each[:, columns] for each in edges))
    levels[:, columns], in_total[:, columns] = _while_alive(cpu[:, columns], slopes[:, columns], on_edges, key_of_life)
    return levels, in_total


def _while_alive(cpu: Floats, slopes: Floats, edges: Edges, key_of_life: Indexes) -> tuple[Floats, Floats]:
    share = np.divide(cpu, slopes, out=np.ones_like(cpu), where=edges.unsure & (slopes > cpu))
    share[~(cpu > 0)] = 0
    longest = _highest(share, key_of_life)
    # Replicas that end and replicas that start take turns in the slot, so they don't add up.
    ending, starting = share * (edges.ends & ~edges.starts), share * (edges.starts & ~edges.ends)
    occupied = np.clip(_highest(ending, key_of_life) + _highest(starting, key_of_life), longest, 1)
    return cpu / np.where(longest > 0, longest, 1), cpu / np.where(occupied > 0, occupied, 1)


def _highest(values: Floats, key_of_life: Indexes) -> Floats:
    """For each life, the highest among its replicas."""
    return grouped(np.maximum, values, key_of_life)[key_of_life]

"""Who holds GPUs, and how busy they are. They are counted as advertised, but a slice as its share of a card.

They are not on the resource axis: few containers have any, and they get neither history nor advice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitgauge.analysis.usage import MAX_SAMPLE_AGE_SECONDS, Running
from fitgauge.model.arrays import Floats, Ints, floats, ints, max_by, only, ratio, sum_by
from fitgauge.model.gpus import gpus_in, sizes_on
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod, PodShape
from fitgauge.model.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class GpuTable:
    allocatable: Floats  # for each node; this and the next are NaN where there are none
    held: Floats  # for each pod, as the scheduler counts
    # The rest have an entry for each container that requests GPUs.
    container: Ints  # a row of ContainerTable
    pod: Ints
    request: Floats
    used: Floats  # the request, times the share of the time that it is busy
    idle: Floats  # the request if it has been idle for a day, else 0; unknown where `used` is

    def sums(self, of_pod: Ints, size: int) -> tuple[Floats, Floats]:
        """What is held and what is used, for each index of a pod. An index of -1 is left out."""
        return sum_by(of_pod + 1, self.held, size + 1)[1:], sum_by(of_pod[self.pod] + 1, self.used, size + 1)[1:]

    def by_group(self, of_container: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """The groups that have GPUs. For each: the highest request, how busy the measured are, and those idle."""
        groups, index = np.unique(of_container[self.container], return_inverse=True)
        size = len(groups)
        measured = sum_by(index, only(self.request, ~np.isnan(self.used)), size)
        busy = np.minimum(ratio(sum_by(index, self.used, size), measured), 1).round(6)
        return groups, max_by(index, self.request, size).round(9), busy, sum_by(index, self.idle, size)


def find_gpus(
    snapshot: Snapshot,
    nodes: Sequence[Node],
    shapes: Sequence[PodShape],
    cohort: Ints,
    pods: list[Pod],
    running: Running,
) -> GpuTable | None:
    """None where no node has a GPU, and no pod holds one."""
    sizes: dict[str | None, dict[str, float]] = {node.name: sizes_on(node) for node in nodes}
    allocatable = [gpus_in(node.allocatable.items(), sizes[node.name]) or None for node in nodes]
    by_shape = [gpus_in(each.scheduled.others, {}) or None if each.scheduled.others else None for each in shapes]
    if not (any(allocatable) or any(by_shape)):
        return None
    held = floats(by_shape)[cohort]
    for at in np.flatnonzero(held > 0).tolist():
        if own := sizes.get(pods[at].node):  # what a slice is of a card depends on the card
            held[at] = gpus_in(pods[at].shape.scheduled.others, own)
    rows = [row for row in np.flatnonzero(held[running.pod] > 0).tolist() if running.records[row].gpus]
    pod = running.pod[ints(rows)]
    current = {
        (each.namespace, each.pod, each.uid, each.container): each
        for each in (() if snapshot.stale else snapshot.gpu_usage)
        if abs(snapshot.time - each.timestamp) <= MAX_SAMPLE_AGE_SECONDS and 0 <= each.ratio <= 1
    }
    samples = [
        current.get((pods[at].namespace, pods[at].name, pods[at].uid, running.records[row].name))
        for row, at in zip(rows, pod.tolist(), strict=True)
    ]
    on_nodes = [sizes.get(pods[at].node, {}) for at in pod.tolist()]
    request = floats([gpus_in(running.records[row].gpus, own) for row, own in zip(rows, on_nodes, strict=True)])
    used = request * floats([each.ratio if each else None for each in samples])
    idle = request * floats([each.idle if each else None for each in samples])
    return GpuTable(floats(allocatable), held, ints(rows), pod, request, used, idle)

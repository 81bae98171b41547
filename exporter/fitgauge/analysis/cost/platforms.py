"""Where the bill is pods, not nodes: Fargate charges for the size that holds a pod, and Autopilot for its requests."""

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools
from fitgauge.model.platforms import AUTOPILOT, is_gkes_own, pays_for_node, platform_by_node


def node_platforms(tables: Tables) -> list[str]:
    """For each node, the platform that bills for its pods. It is empty where the node itself is paid for."""
    found = [platform_by_node(node) for node in tables.nodes.records]
    if not any(found) and not any(shape.platform for shape in tables.shapes):
        return found
    pods = tables.pods
    # DaemonSets run on every kind of node, so they tell nothing of this one.
    telling = [shape.workload.kind != "DaemonSet" and not is_gkes_own(shape) for shape in tables.shapes]
    rows = np.array(telling, dtype=bool)[pods.cohort] & (pods.node >= 0)
    pairs = set(zip(pods.node[rows].tolist(), pods.cohort[rows].tolist(), strict=True))
    for node, cohort in pairs:
        found[node] = found[node] or tables.shapes[cohort].platform
    takes_a_node = [pays_for_node(shape) for shape in tables.shapes]
    for node, cohort in pairs:
        if found[node] == AUTOPILOT and takes_a_node[cohort]:
            found[node] = ""
    return found


def billed_by_pod(tables: Tables) -> Bools:
    """For each node."""
    return np.array(list(map(bool, node_platforms(tables))), dtype=bool)

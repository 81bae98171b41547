"""Every dashboard, as JSON."""

import json
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana import cluster, cost, workloads

_BUILDERS = (
    workloads.overview,
    workloads.workload,
    workloads.sidecars,
    cost.cost,
    cluster.nodes,
    cluster.scale_down,
    cluster.health,
)


def dashboards() -> dict[str, Any]:
    """By file name."""
    built = (json.loads(JSONEncoder(sort_keys=True).encode(build())) for build in _BUILDERS)
    return {f"{each['uid'].removeprefix('fitgauge-')}.json": each for each in built}

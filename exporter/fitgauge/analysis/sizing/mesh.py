"""One default size for each injected sidecar product, in place of a setting on every workload."""

import math
from collections import defaultdict
from collections.abc import Callable

from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.sizing.proposal import Size
from fitgauge.model.resources import AXIS, COMPUTE

_COVERED_SHARE = 0.8  # of the workloads; the rest are the exceptions


MeshDefault = dict[str, float]  # a request for each resource that injectors set


def mesh_defaults(advice: Advice) -> dict[str, MeshDefault]:
    advised: dict[str, list[list[float]]] = defaultdict(list)
    axes = [AXIS[resource] for resource in COMPUTE]
    for each in advice.recommendations:
        if each.container.injected and each.container.sidecar:
            requests = [each.sizes[axis].request or 0.0 for axis in axes]
            if all(requests):
                advised[each.container.sidecar].append(requests)
    return {
        product: {
            resource: sorted(requests)[math.ceil(len(sizes) * _COVERED_SHARE) - 1]
            for resource, requests in zip(COMPUTE, zip(*sizes, strict=True), strict=True)
        }
        for product, sizes in advised.items()
    }


def exceeds_default(default: MeshDefault | None, advice: Callable[[str], Size]) -> bool:
    return any((advice(resource).request or 0) > amount for resource, amount in (default or {}).items())

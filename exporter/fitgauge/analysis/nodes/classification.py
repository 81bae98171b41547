"""Node classes, as the descheduler's LowNodeUtilization plugin assigns them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fitgauge.analysis.nodes import node_load
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools, Floats, floats, only, ratio
from fitgauge.model.resources import RESOURCES, UNIT_OF
from fitgauge.model.selector import parse_selector
from fitgauge.model.settings.classification import ClassificationSettings, Thresholds

UNDER, APPROPRIATE, OVER = 0, 1, 2
CLASS_NAMES = ("under", "appropriate", "over")
# The descheduler polls every 5 s and keeps 0.9 of the old value.
_POLL_SECONDS, _KEPT_PER_POLL = 5.0, 0.9


@dataclass(frozen=True, slots=True)
class NodeClasses:
    """Each column has a value for each node. The dictionaries are by resource, and hold plain fractions."""

    utilization: dict[str, Floats]
    low: dict[str, Floats]
    high: dict[str, Floats]
    node_class: Floats


@dataclass(frozen=True, slots=True)
class Classification:
    deviation: bool
    by_basis: dict[str, NodeClasses]
    softtainter: NodeClasses


@dataclass(frozen=True, slots=True)
class SmoothedUsage:
    """The descheduler's moving average of each node's usage."""

    time: float = 0.0
    by_resource: dict[str, dict[str, float]] = field(default_factory=dict)  # and then by node


def classify_nodes(tables: Tables, smoothed: SmoothedUsage, settings: ClassificationSettings) -> Classification:
    nodes, thresholds = tables.nodes.records, settings.in_force()
    resources = list(dict.fromkeys((*RESOURCES, "pods", *thresholds.low)))
    totals = {resource: _whole(node_load.allocatable(tables, resource), resource) for resource in resources}
    requested = {resource: _whole(node_load.specified(tables, resource), resource) for resource in resources}
    used = {resource: np.full(len(nodes), np.nan) for resource in resources} | {"pods": requested["pods"]}
    for resource in RESOURCES:
        average = floats([smoothed.by_resource[resource][node.name] for node in nodes])
        used[resource] = _whole(average if settings.smooth_usage else tables.nodes.used(resource), resource)
    used["pods"] = only(used["pods"], ~(np.isnan(used["cpu"]) & np.isnan(used["memory"])))

    selector = parse_selector(settings.node_selector)
    selected = np.array([not node.virtual and selector.matches(node.labels) for node in nodes], dtype=bool)
    ready = np.array([node.ready for node in nodes], dtype=bool)
    cordoned = np.array([node.unschedulable for node in nodes], dtype=bool)
    # OpenShift's softtainter keeps NotReady nodes, and calls the middle class under when no node is.
    softtainter = _classify(used, totals, thresholds, selected, cordoned)
    if not (softtainter.node_class == UNDER).any():
        softtainter.node_class[softtainter.node_class == APPROPRIATE] = UNDER
    return Classification(
        thresholds.deviation,
        {
            "requests": _classify(requested, totals, thresholds, selected & ready, cordoned),
            "usage": _classify(used, totals, thresholds, selected & ready, cordoned),
        },
        softtainter,
    )


def _classify(
    used: Mapping[str, Floats], totals: Mapping[str, Floats], thresholds: Thresholds, eligible: Bools, cordoned: Bools
) -> NodeClasses:
    utilization = {resource: ratio(used[resource], totals[resource]) for resource in used}
    for resource in thresholds.low:
        eligible = eligible & ~np.isnan(used[resource])
    under, over = ~cordoned, np.zeros(len(cordoned), dtype=bool)
    lows, highs = {}, {}
    for resource in thresholds.low:
        # Divide, then multiply, as upstream does: 1100 / 2000 * 100 exceeds 55. A total of 0 gives 0%.
        percent = np.nan_to_num(utilization[resource] * 100)
        low, high = float(thresholds.low[resource]), float(thresholds.high[resource])
        if thresholds.deviation:
            mean = _mean(percent[eligible & ~np.isnan(totals[resource])])
            low, high = max(mean - low, 0.0), min(mean + high, 100.0)
            low = min(low, 100.0)
        under, over = under & (percent <= low), over | (percent > high)
        lows[resource], highs[resource] = np.where(eligible, low / 100, np.nan), np.where(eligible, high / 100, np.nan)
    node_class = np.select([under, over], [UNDER, OVER], APPROPRIATE).astype(np.float64)
    return NodeClasses(utilization, lows, highs, only(node_class, eligible))


def _mean(percent: Floats) -> float:
    """Summed as offsets from the first, so that equal nodes are exactly at their mean."""
    return float(percent[0] + (percent - percent[0]).mean()) if len(percent) else 0.0


def _whole(amounts: Floats, resource: str) -> Floats:
    """CPU in millicores and the rest in whole units, rounded up."""
    return np.ceil((amounts * 1000).round(4)) if UNIT_OF.get(resource) == "cores" else np.ceil(amounts)


def smooth_usage(tables: Tables, earlier: SmoothedUsage) -> SmoothedUsage:
    names = [node.name for node in tables.nodes.records]
    kept = _KEPT_PER_POLL ** (abs(tables.snapshot.time - earlier.time) / _POLL_SECONDS)
    by_resource = {}
    for resource in RESOURCES:
        sample, previous = tables.nodes.used(resource), earlier.by_resource.get(resource, {})
        lag = np.nan_to_num(floats([previous.get(name) for name in names]) - sample) * kept
        # Otherwise the average would approach a steady load for ever without reaching it.
        average = sample + np.where(np.abs(lag) < sample * 1e-3, 0, lag)
        by_resource[resource] = dict(zip(names, average.tolist(), strict=True))
    return SmoothedUsage(tables.snapshot.time, by_resource)

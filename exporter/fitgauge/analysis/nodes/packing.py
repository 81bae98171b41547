"""How many nodes hold each pool's busiest hour, at today's requests and as advised, and which shape costs least.

Preferences and limits on attached volumes are ignored, and unlike other such constraints are not reported.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.cost.prices import NodeCost
from fitgauge.analysis.nodes.bin_packing import Item, Nodes
from fitgauge.analysis.nodes.busy_hours import busy_hours
from fitgauge.analysis.nodes.demand import Demand, Replicas, demand_of
from fitgauge.analysis.nodes.machines import Machine, admitted, labels_read, made_of, with_daemons, zones_of
from fitgauge.analysis.nodes.occupants import Occupants
from fitgauge.history.layout import HOUR
from fitgauge.model.arrays import Bools, Floats
from fitgauge.model.node import Node
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.node_labels import ZONE_LABELS, is_spot, zone_of
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings.packing import PackingSettings
from fitgauge.model.workload import ON_EVERY_NODE

SECOND_NODE = "secondNode"  # replicas that are on separate nodes today would otherwise share one


class Needed(NamedTuple):
    nodes: int
    bound_by: str  # a resource, hostPorts, antiAffinity, zoneSpread or SECOND_NODE; empty with nothing to run
    busiest_hour: float | None = None  # the start of the hour that decided it. None if no hour needs more than now
    spare: int = 0  # of `nodes`


class BestShape(NamedTuple):
    hourly_cost: float
    nodes: int
    name: str
    zones: tuple[tuple[str, int], ...] = ()  # the nodes in each, where pods depend on that


class PoolPacking(NamedTuple):
    needed: dict[str, Needed]  # by sizing: current, and recommended once there is advice
    not_modelled: list[str]
    hourly_cost: Mapping[str, float | None] = {}  # of the nodes needed, by sizing
    best_shape: BestShape | None = None
    history_hours: int = 0  # that were looked at. With none, the numbers are for this moment alone


class _Fit(NamedTuple):
    kept: list[Machine]
    bound_by: str
    hour: int | None = None  # a column of history
    spare: int = 0
    all_fit: bool = True


Packing = dict[str, PoolPacking]
Costs = Mapping[str, NodeCost | None]  # by node
Allowed = dict[NodeFilter, Bools]  # for each machine
Apart = list[frozenset[NodeFilter]]  # those of the pods of each workload that is on several nodes today


def pack(
    occupants: Occupants, settings: PackingSettings, costs: Costs, spot_prices: Mapping[str, float] | None = None
) -> Packing:
    nodes: dict[str, list[Node]] = defaultdict(list)
    for node in occupants.nodes:
        if not node.virtual and node.allocatable.get("cpu") and node.allocatable.get("memory"):
            nodes[node.pool].append(node)
    cohorts: dict[str, list[Replicas]] = defaultdict(list)
    for cohort in occupants.cohorts:
        if cohort.replicas or cohort.past:
            cohorts[cohort.placement.pool].append(cohort)
    on_spot = [replace(each, hour=(spot_prices or {}).get(each.name, each.hour)) for each in settings.candidates]
    packing = {}
    for pool, own in nodes.items():
        chosen = replace(settings, candidates=tuple(on_spot)) if all(is_spot(each.labels) for each in own) else settings
        packing[pool] = _pack_pool(occupants._replace(nodes=own, cohorts=cohorts[pool]), costs, chosen)
    for pool in packing.keys() & {node.pool for node in occupants.nodes if node.virtual}:
        packing[pool] = packing[pool]._replace(hourly_cost={})  # what its virtual nodes would cost is left out
    return packing


def _pack_pool(pool: Occupants, costs: Costs, settings: PackingSettings) -> PoolPacking:
    nodes, cohorts = pool.nodes, pool.cohorts
    asked = sorted({name for cohort in cohorts for name, _ in cohort.shape.scheduled.others})
    resources = ["cpu", "memory", "pods", *(name for name in asked if any(n.allocatable.get(name) for n in nodes))]

    def rank(machine: Machine) -> tuple[list[float], list[float], float]:
        """The largest are kept first, and then the dearest, so that no saving is overstated."""
        offered, cost = _offered(machine.node, resources), costs.get(machine.node.name)
        return offered[3:], offered, cost.whole if cost else np.inf

    machines = sorted(with_daemons(nodes, pool.daemons), key=rank, reverse=True)
    # A cordoned or NotReady node is no room, though it still shows what the pool's nodes are like.
    machines = [each for each in machines if each.node.ready and not each.node.unschedulable] or machines
    movable = [cohort for cohort in cohorts if cohort.placement.kind not in ON_EVERY_NODE]
    # A pod that no node would take today came before a taint or a change of label. It may go on any.
    allowed = {
        key: mask for key, mask in admitted(machines, (c.shape.node_filter for c in movable)).items() if mask.any()
    }

    apart = _kept_apart(movable)

    needed, hourly_cost = {}, {}
    not_modelled = {name for cohort in movable for name in cohort.shape.other_constraints}
    has_advice = any(each.has_advice for cohort in cohorts for each in cohort.advice)
    for sizing in ("current", "recommended") if has_advice else ("current",):
        demand = demand_of(cohorts, resources, advised=sizing == "recommended")
        kept, bound_by, hour, spare, _ = _needed(demand, machines, allowed, apart, settings)
        prices = [costs.get(each.node.name) for each in kept]
        needed[sizing] = Needed(len(kept), bound_by, None if hour is None else pool.start + hour * HOUR, spare)
        hourly_cost[sizing] = round(sum(each.whole for each in prices if each), 9) if costs and all(prices) else None
        if kept and _overloaded(kept, movable):
            not_modelled.add("usageAboveRequests")
    best = None
    if settings.candidates:
        demand = demand_of(cohorts, resources, advised=True, or_used=True)
        best = _best_shape(demand, machines, list(allowed), apart, settings)
    return PoolPacking(needed, sorted(not_modelled), hourly_cost, best, pool.hours)


def _kept_apart(cohorts: list[Replicas]) -> Apart:
    filters: dict[Placement, set[NodeFilter]] = defaultdict(set)
    for cohort in cohorts:
        if cohort.apart and cohort.replicas:
            filters[cohort.placement].add(cohort.shape.node_filter)
    return list(dict.fromkeys(map(frozenset, filters.values())))


def _overloaded(kept: list[Machine], cohorts: list[Replicas]) -> bool:
    """Whether the pods use more than these nodes have. The scheduler would place them all the same."""
    return any(
        sum(each.replicas * sum(each.used.get(resource, {}).values()) for each in cohorts)
        > sum(each.node.allocatable[resource] for each in kept)
        for resource in COMPUTE
    )


def _needed(demand: Demand, machines: list[Machine], allowed: Allowed, apart: Apart, settings: PackingSettings) -> _Fit:
    if not demand.items:
        return _Fit(machines if any(each.kind == "StaticPod" for each in demand.daemons) else [], "")
    bins, zones = _bins(demand, machines, settings.headroom), zones_of(machines)
    now = [item._replace(allowed=allowed.get(node_filter)) for item, node_filter in demand.items]
    nodes = Nodes(bins, zones)
    nodes.hold(now)
    busiest, hour = now, None
    for column, items in busy_hours(now, demand.varying, bins):
        before = len(nodes.needed)
        nodes.hold(items)
        if len(nodes.needed) > before:
            busiest, hour = items, column
    bound_by = _binding(busiest, demand.resources, bins[0], len(np.unique(zones)))
    anywhere = np.ones(len(machines), dtype=bool)
    choices = [np.logical_or.reduce([allowed.get(each, anywhere) for each in filters]) for filters in apart]
    for may in sorted(choices, key=np.count_nonzero):  # the second node of the choosiest may do for the others
        if may[nodes.needed].sum() < 2:
            nodes.add(1, may)
            bound_by, hour = SECOND_NODE, None
    nodes.add(settings.spare_nodes)
    return _Fit([machines[row] for row in nodes.needed], bound_by, hour, settings.spare_nodes, nodes.all_fit)


def _binding(items: list[Item], resources: list[str], room: Floats, zones: int) -> str:
    """Each constraint alone would take so many nodes. The largest binds."""
    totals = np.sum([item.size * item.replicas for item in items], axis=0)
    bounds = dict(zip(resources, (totals / np.maximum(room, 1e-9)).tolist(), strict=True))
    marked: Counter[Hashable] = Counter()
    for item in items:
        marked.update(dict.fromkeys(item.exclusive, item.replicas))
    for mark, count in marked.items():
        name = "hostPorts" if isinstance(mark, str) else "antiAffinity"
        bounds[name] = max(bounds.get(name, 0), count)
    if zones > 1:
        bounds["zoneSpread"] = max((min(item.replicas, zones) for item in items if item.spread), default=0)
    return max(bounds, key=lambda name: bounds[name])


def _best_shape(
    demand: Demand,
    machines: list[Machine],
    filters: list[NodeFilter],
    apart: Apart,
    settings: PackingSettings,
) -> BestShape | None:
    shapes = []
    zones_matter = any(item.spread for item, _ in demand.items) or not labels_read(filters).isdisjoint(ZONE_LABELS)
    for candidate in settings.candidates if demand.items else ():
        made = made_of(candidate, machines, filters)
        allowed = admitted(made, filters)
        if all(mask.any() for mask in allowed.values()):
            fit = _needed(demand, made, allowed, apart, settings)
            if fit.all_fit:
                count, by_zone = len(fit.kept), Counter(zone_of(each.node.labels) for each in fit.kept)
                zones = tuple(sorted(by_zone.items())) if zones_matter and "" not in by_zone else ()
                shapes.append(BestShape(round(candidate.hour * count, 9), count, candidate.name, zones))
    return min(shapes, default=None)


def _offered(node: Node, resources: Sequence[str]) -> list[float]:
    return [node.allocatable.get(name, np.inf if name == "pods" else 0.0) for name in resources]


def _bins(demand: Demand, machines: list[Machine], headroom: float) -> Floats:
    bins = np.array([_offered(each.node, demand.resources) for each in machines], dtype=np.float64)
    bins[:, :2] *= 1 - headroom
    none = np.zeros(len(demand.resources))
    taken = {own: sum((demand.daemons[each] for each in own), none) for own in {each.daemons for each in machines}}
    bins -= np.array([taken[each.daemons] for each in machines])
    return bins

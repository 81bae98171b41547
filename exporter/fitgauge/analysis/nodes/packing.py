"""How many nodes each pool needs, at today's requests and at the advised ones, and which shape would cost least."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.cost.prices import NodeCost
from fitgauge.analysis.nodes.bin_packing import Filled, fill
from fitgauge.analysis.nodes.demand import Demand, Replicas, demand_of, mean_usage
from fitgauge.analysis.nodes.machines import Machine, admitted, labels_read, made_of, with_daemons, zones_of
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools, Floats
from fitgauge.model.node import Node
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.node_labels import ZONE_LABELS, is_spot, zone_of
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings.packing import PackingSettings
from fitgauge.model.workload import ON_EVERY_NODE


class Needed(NamedTuple):
    nodes: int
    bound_by: str  # a resource, hostPorts, antiAffinity or zoneSpread; empty for a pool with nothing to run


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


Packing = dict[str, PoolPacking]
Costs = Mapping[str, NodeCost | None]  # by node


def pack(
    tables: Tables,
    advice: Advice,
    settings: PackingSettings,
    costs: Costs | None = None,
    spot_prices: Mapping[str, float] | None = None,
) -> Packing:
    replicas, daemons = staying_pods(tables)
    cohorts = map(Replicas, tables.shapes, tables.cohort_placements, replicas, advice.by_cohort, mean_usage(tables))
    return pack_pools(tables.nodes.records, cohorts, daemons, settings, costs or {}, spot_prices)


def staying_pods(tables: Tables) -> tuple[list[int], dict[str, set[Placement]]]:
    """Those on real nodes that are not ending: how many of each cohort, and the daemons of each node."""
    pods = tables.pods
    real = np.array([*(not node.virtual for node in tables.nodes.records), False], dtype=bool)[pods.node]
    staying = real & np.array([pod.deleted_at is None for pod in pods.records], dtype=bool)
    return np.bincount(pods.cohort[staying], minlength=len(tables.shapes)).tolist(), _daemons_by_node(tables, staying)


def pack_pools(
    all_nodes: Sequence[Node],
    all_cohorts: Iterable[Replicas],
    daemons: Mapping[str, set[Placement]],
    settings: PackingSettings,
    costs: Costs,
    spot_prices: Mapping[str, float] | None = None,
) -> Packing:
    nodes: dict[str, list[Node]] = defaultdict(list)
    for node in all_nodes:
        if not node.virtual and node.allocatable.get("cpu") and node.allocatable.get("memory"):
            nodes[node.pool].append(node)
    cohorts: dict[str, list[Replicas]] = defaultdict(list)
    for cohort in all_cohorts:
        if cohort.replicas:
            cohorts[cohort.placement.pool].append(cohort)
    on_spot = [replace(each, hour=(spot_prices or {}).get(each.name, each.hour)) for each in settings.candidates]
    packing = {}
    for pool, own in nodes.items():
        chosen = replace(settings, candidates=tuple(on_spot)) if all(is_spot(each.labels) for each in own) else settings
        packing[pool] = _pack_pool(own, cohorts[pool], daemons, costs, chosen)
    for pool in packing.keys() & {node.pool for node in all_nodes if node.virtual}:
        packing[pool] = packing[pool]._replace(hourly_cost={})  # what its virtual nodes would cost is left out
    return packing


def _daemons_by_node(tables: Tables, staying: Bools) -> dict[str, set[Placement]]:
    pods, found = tables.pods, defaultdict(set)
    is_daemon = np.array([each.kind in ON_EVERY_NODE for each in tables.placements], dtype=bool)[pods.placement]
    for row in np.flatnonzero(is_daemon & staying).tolist():
        found[pods.records[row].node or ""].add(tables.placements[pods.placement[row]])
    return found


def _pack_pool(
    nodes: list[Node],
    cohorts: list[Replicas],
    daemons: Mapping[str, set[Placement]],
    costs: Costs,
    settings: PackingSettings,
) -> PoolPacking:
    asked = sorted({name for cohort in cohorts for name, _ in cohort.shape.scheduled.others})
    resources = ["cpu", "memory", "pods", *(name for name in asked if any(n.allocatable.get(name) for n in nodes))]

    def rank(machine: Machine) -> tuple[list[float], list[float], float]:
        """The largest are kept first, and then the dearest, so that no saving is overstated."""
        offered, cost = _offered(machine.node, resources), costs.get(machine.node.name)
        return offered[3:], offered, cost.whole if cost else np.inf

    machines = sorted(with_daemons(nodes, daemons), key=rank, reverse=True)
    # A cordoned or NotReady node is no room, though it still shows what the pool's nodes are like.
    machines = [each for each in machines if each.node.ready and not each.node.unschedulable] or machines
    movable = [cohort for cohort in cohorts if cohort.placement.kind not in ON_EVERY_NODE]
    # A pod that no node would take today came before a taint or a change of label. It may go on any.
    allowed = {
        key: mask for key, mask in admitted(machines, (c.shape.node_filter for c in movable)).items() if mask.any()
    }

    needed, hourly_cost = {}, {}
    not_modelled = {name for cohort in movable for name in cohort.shape.other_constraints}
    has_advice = any(each.has_advice for cohort in cohorts for each in cohort.advice)
    for sizing in ("current", "recommended") if has_advice else ("current",):
        demand = demand_of(cohorts, resources, advised=sizing == "recommended")
        kept, bound_by = _needed(demand, machines, allowed, settings.headroom)
        prices = [costs.get(each.node.name) for each in kept]
        needed[sizing] = Needed(len(kept), bound_by)
        hourly_cost[sizing] = round(sum(each.whole for each in prices if each), 9) if costs and all(prices) else None
        if kept and _overloaded(kept, movable):
            not_modelled.add("usageAboveRequests")
    best = None
    if settings.candidates:
        demand = demand_of(cohorts, resources, advised=True, or_used=True)
        best = _best_shape(demand, machines, list(allowed), settings)
    return PoolPacking(needed, sorted(not_modelled), hourly_cost, best)


def _overloaded(kept: list[Machine], cohorts: list[Replicas]) -> bool:
    """Whether the pods use more than these nodes have. The scheduler would place them all the same."""
    return any(
        sum(each.replicas * sum(each.used[resource].values()) for each in cohorts)
        > sum(each.node.allocatable[resource] for each in kept)
        for resource in COMPUTE
    )


def _needed(
    demand: Demand, machines: list[Machine], allowed: dict[NodeFilter, Bools], headroom: float
) -> tuple[list[Machine], str]:
    if not demand.items:
        return machines if any(each.kind == "StaticPod" for each in demand.daemons) else [], ""
    bins = _bins(demand, machines, headroom)
    items = [item for item, _ in demand.items]
    totals = np.sum([item.size * item.replicas for item in items], axis=0)
    # Each constraint alone would take this many nodes. The largest binds.
    bounds = dict(zip(demand.resources, (totals / np.maximum(bins[0], 1e-9)).tolist(), strict=True))
    marked: Counter[Hashable] = Counter()
    for item in items:
        marked.update(dict.fromkeys(item.exclusive, item.replicas))
    for mark, count in marked.items():
        name = "hostPorts" if isinstance(mark, str) else "antiAffinity"
        bounds[name] = max(bounds.get(name, 0), count)
    zones = len(np.unique(zones_of(machines)))
    if zones > 1:
        bounds["zoneSpread"] = max((min(item.replicas, zones) for item in items if item.spread), default=0)
    filled = _fill(demand, machines, allowed, bins)
    return [machines[row] for row in filled.bins.tolist()], max(bounds, key=lambda name: bounds[name])


def _best_shape(
    demand: Demand, machines: list[Machine], filters: list[NodeFilter], settings: PackingSettings
) -> BestShape | None:
    shapes = []
    zones_matter = any(item.spread for item, _ in demand.items) or not labels_read(filters).isdisjoint(ZONE_LABELS)
    for candidate in settings.candidates if demand.items else ():
        made = made_of(candidate, machines, filters)
        allowed = admitted(made, filters)
        if all(mask.any() for mask in allowed.values()):
            filled = _fill(demand, made, allowed, _bins(demand, made, settings.headroom))
            if filled.all_fit:
                count, by_zone = len(filled.bins), Counter(zone_of(made[row].node.labels) for row in filled.bins)
                zones = tuple(sorted(by_zone.items())) if zones_matter and "" not in by_zone else ()
                shapes.append(BestShape(round(candidate.hour * count, 9), count, candidate.name, zones))
    return min(shapes, default=None)


def _fill(demand: Demand, machines: list[Machine], allowed: dict[NodeFilter, Bools], bins: Floats) -> Filled:
    items = [item._replace(allowed=allowed.get(node_filter)) for item, node_filter in demand.items]
    return fill(items, bins, zones_of(machines))


def _offered(node: Node, resources: Sequence[str]) -> list[float]:
    return [node.allocatable.get(name, np.inf if name == "pods" else 0.0) for name in resources]


def _bins(demand: Demand, machines: list[Machine], headroom: float) -> Floats:
    bins = np.array([_offered(each.node, demand.resources) for each in machines], dtype=np.float64)
    bins[:, :2] *= 1 - headroom
    none = np.zeros(len(demand.resources))
    taken = {own: sum((demand.daemons[each] for each in own), none) for own in {each.daemons for each in machines}}
    bins -= np.array([taken[each.daemons] for each in machines])
    return bins

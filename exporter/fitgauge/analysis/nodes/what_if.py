"""What some new requests would do to the pods' charge and to the nodes needed.

Only `edit` knows which of the advice it could write, so an exporter sends it the Layout to work that out from.
"""

from collections.abc import Mapping
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.cost.prices import NodeCost
from fitgauge.analysis.nodes.demand import Replicas
from fitgauge.analysis.nodes.hours import Hourly
from fitgauge.analysis.nodes.occupants import Occupants
from fitgauge.analysis.nodes.packing import Packing, pack
from fitgauge.analysis.tables import Tables
from fitgauge.model.charging import charge_with
from fitgauge.model.node import Node
from fitgauge.model.pod import PodShape
from fitgauge.model.record import Record
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings import Settings
from fitgauge.model.settings.packing import PackingSettings
from fitgauge.model.settings.prices import Price
from fitgauge.model.workload import Workload, WorkloadContainer

Requests = Mapping[WorkloadContainer, Mapping[str, float]]  # by resource


class Pods(Record, frozen=True):
    shape: PodShape
    placement: Placement
    replicas: int
    to_pack: int  # of those, the ones that stay, on real nodes
    apart: bool = False  # this and the next: as in Replicas
    past: Hourly | None = None


class Layout(Record, frozen=True):
    pods: tuple[Pods, ...] = ()
    nodes: tuple[Node, ...] | None = None  # None unless all their pods are known
    daemons: Mapping[str, set[Placement]] = {}  # this and the next: by node
    costs: Mapping[str, NodeCost | None] = {}
    prices: Mapping[str, Price | None] = {}  # of requests, by pool
    currency: str = ""
    packing: PackingSettings = PackingSettings()


class Charged(NamedTuple):
    """For all replicas. The money is for a month, and None without a price."""

    cores: float = 0
    memory: float = 0
    money: float | None = 0

    def plus(self, other: "Charged") -> "Charged":
        money = None if self.money is None or other.money is None else self.money + other.money
        return Charged(self.cores + other.cores, self.memory + other.memory, money)


class Effect(NamedTuple):
    before: Charged  # by the workloads that change
    more: dict[WorkloadContainer, Charged]  # negative for a cut
    pods: int
    pools: list[str]


def layout_of(tables: Tables, occupants: Occupants, settings: Settings, bill: Bill | None) -> Layout:
    pods = tuple(
        Pods(each.shape, each.placement, running or 0, each.replicas, each.apart, each.past)
        for each, running in zip_longest(occupants.cohorts, tables.replicas)
    )
    pools, given = {each.placement.pool for each in pods}, settings.prices
    prices = {pool: given.of(pool) if given else None for pool in pools}
    nodes = tuple(replace(each, annotations={}, addresses=()) for each in occupants.nodes)
    return Layout(
        pods,
        nodes if tables.snapshot.sees_whole_nodes else None,
        occupants.daemons,
        bill.nodes if bill else {},
        prices | {pool: each.unit for pool, each in (bill.pools if bill else {}).items()},
        given.currency if given else "",
        replace(settings.packing, candidates=()),
    )


def effect_of(layout: Layout, requests: Requests) -> Effect:
    """A pod's charge is no sum of its containers', so each is credited with what it adds to those before it."""
    workloads = {key.workload for key in requests}
    changed = [each for each in layout.pods if Workload(*each.placement[:3]) in workloads]
    before, more = Charged(), dict.fromkeys(requests, Charged())
    for pods in changed:
        price, own, applied = layout.prices.get(pods.placement.pool), _own(pods, requests), {}
        charges = _charges(pods.shape, {})
        before = before.plus(_charged(charges, pods.replicas, price))
        for key, amounts in own.items():
            applied[key] = amounts
            earlier, charges = charges, _charges(pods.shape, applied)
            moves = {name: charges[name] - earlier[name] for name in COMPUTE}
            more[key] = more[key].plus(_charged(moves, pods.replicas, price))
    return Effect(before, more, sum(each.replicas for each in changed), sorted({e.placement.pool for e in changed}))


def packed_with(layout: Layout, requests: Requests, pools: list[str]) -> Packing:
    """Under the sizing `current`. A pool whose nodes are unknown is absent."""
    cohorts = []
    for pods in layout.pods:
        shape = pods.shape
        if own := _own(pods, requests):
            charges = _charges(shape, own)
            shape = replace(shape, scheduled=replace(shape.scheduled, cpu=charges["cpu"], memory=charges["memory"]))
        cohorts.append(Replicas(shape, pods.placement, pods.to_pack, apart=pods.apart, past=pods.past))
    nodes = [each for each in layout.nodes or () if each.pool in pools]
    return pack(Occupants(nodes, cohorts, layout.daemons), layout.packing, layout.costs)


def _own(pods: Pods, requests: Requests) -> Requests:
    """Init containers first: one that is cut frees nothing until the others are."""
    keys = (WorkloadContainer(*pods.placement[:3], each.name) for each in pods.shape.containers)
    return {key: requests[key] for key in keys if key in requests}


def _charges(shape: PodShape, requests: Requests) -> dict[str, float]:
    return {
        name: charge_with(shape, name, {key.container: own[name] for key, own in requests.items() if name in own})
        for name in COMPUTE
    }


def _charged(amounts: Mapping[str, float], replicas: int, price: Price | None) -> Charged:
    cores, memory = amounts["cpu"] * replicas, amounts["memory"] * replicas
    return Charged(cores, memory, price.monthly(cores, memory) if price else None)

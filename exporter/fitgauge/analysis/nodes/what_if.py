"""What some new requests would do to the pods' charge and to the nodes needed.

Only `edit` knows which of the advice it could write, so an exporter sends it the Layout to work that out from.
"""

import math
from collections.abc import Mapping
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.cost.platforms import billed_for, node_platforms, pod_platforms
from fitgauge.analysis.cost.prices import NodeCost
from fitgauge.analysis.nodes.demand import Replicas
from fitgauge.analysis.nodes.hours import Hourly
from fitgauge.analysis.nodes.occupants import Occupants
from fitgauge.analysis.nodes.packing import Packing, pack
from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.tables import Tables
from fitgauge.model.charging import charge_with
from fitgauge.model.injection import FOLLOWERS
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
    price: Price | None = None  # of their requests, on the nodes that they have
    platform: str = ""  # that bills for them, where their nodes are not paid for


class Layout(Record, frozen=True):
    pods: tuple[Pods, ...] = ()
    nodes: tuple[Node, ...] | None = None  # None unless all their pods are known
    daemons: Mapping[str, set[Placement]] = {}  # this and the next: by node
    costs: Mapping[str, NodeCost | None] = {}
    currency: str = ""
    packing: PackingSettings = PackingSettings()


class Charged(NamedTuple):
    """For all replicas. The money is for a month, and None without a price."""

    cores: float = 0
    memory: float = 0
    money: float | None = 0

    def plus(self, other: "Charged", times: int = 1) -> "Charged":
        money = None if self.money is None or other.money is None else round(self.money + times * other.money, 9)
        return Charged(round(self.cores + times * other.cores, 9), self.memory + times * other.memory, money)


class Effect(NamedTuple):
    before: Charged  # by the workloads that change
    more: dict[WorkloadContainer, Charged]  # negative for a cut
    pods: int
    pools: list[str]  # whose nodes they need
    platforms: list[str]  # that bill for some of them instead


def layout_of(tables: Tables, occupants: Occupants, settings: Settings, bill: Bill | None) -> Layout:
    cohort, size = tables.pods.cohort, len(tables.shapes)
    platforms = dict(zip(cohort.tolist(), pod_platforms(tables, node_platforms(tables)).tolist(), strict=True))
    prices = bill.mean_prices(cohort, size) if bill else [None] * size
    pods = []
    for at, each in zip_longest(tables.in_pod_order().tolist(), occupants.cohorts):
        own = Pods(each.shape, each.placement, 0, each.replicas, each.apart, each.past, platform=each.shape.platform)
        if at is not None:  # the others have no pod now
            own = replace(own, replicas=tables.replicas[at], price=prices[at], platform=platforms[at])
        pods.append(own)
    nodes = tuple(replace(each, annotations={}, addresses=()) for each in occupants.nodes)
    return Layout(
        tuple(pods),
        nodes if tables.snapshot.sees_whole_nodes else None,
        occupants.daemons,
        bill.nodes if bill else {},
        bill.currency if bill else "",
        replace(settings.packing, candidates=()),
    )


def with_followers(record: ContainerRecord) -> list[WorkloadContainer]:
    """The containers that get its requests: an injector gives its init container the sidecar's."""
    names = [name for name, leader in FOLLOWERS.items() if leader == record.key.container]
    return [record.key, *(record.key._replace(container=name) for name in names if record.container.injected)]


def effect_of(layout: Layout, requests: Requests) -> Effect:
    """A pod's charge is no sum of its containers', so each is credited with what it adds to those before it."""
    workloads = {key.workload for key in requests}
    changed = [each for each in layout.pods if Workload(*each.placement[:3]) in workloads]
    before, more = Charged(), dict.fromkeys(requests, Charged())
    for pods in changed:
        applied, charged = {}, _charged(pods, {})
        before = before.plus(charged)
        for key, amounts in _own(pods, requests).items():
            applied[key] = amounts
            earlier, charged = charged, _charged(pods, applied)
            more[key] = more[key].plus(charged).plus(earlier, times=-1)
    pools = {each.placement.pool for each in changed if not each.platform}
    platforms = {each.platform for each in changed if each.platform}
    return Effect(before, more, sum(each.replicas for each in changed), sorted(pools), sorted(platforms))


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


def _charged(pods: Pods, requests: Requests) -> Charged:
    if not pods.replicas:
        return Charged()
    (cores, memory), now = _charges(pods.shape, requests).values(), pods.shape.scheduled
    billed = billed_for(pods.shape, pods.platform, (cores - now.of("cpu"), memory - now.of("memory")))
    money = pods.price.monthly(*billed) * pods.replicas if pods.price else math.nan
    return Charged(cores * pods.replicas, memory * pods.replicas, None if math.isnan(money) else money)

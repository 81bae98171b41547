"""Sizing rules that see the whole cluster: a raise must fit the nodes and the quota, or it is withheld."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.nodes import node_load
from fitgauge.analysis.sizing.cautions import Caution
from fitgauge.analysis.sizing.proposal import Bound, Side
from fitgauge.analysis.sizing.recommendation import Growth
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Bools, Floats, Ints, by_resource, sum_by
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.pod import Amounts, PodShape
from fitgauge.model.policies import Quota
from fitgauge.model.resources import AXIS, RESOURCES
from fitgauge.model.workload import ON_EVERY_NODE, Workload

_SURGING_KINDS = ("Deployment", "Rollout", "DeploymentConfig")  # a rollout starts a new pod before it ends an old one
_CROWDED, CROWDED_BY_ALL = 0.25, 0.5  # of a node: for one DaemonSet's pod, and for all of them


class Raised(NamedTuple):
    """The pods of one shape."""

    shape: PodShape
    cohort: int | None  # None for a workload that has no pod now
    growth: Growth
    max_replicas: int = 0  # of its HPA


class Room:
    """For one tick. It counts what it has granted, so that raises also fit together."""

    def __init__(self, tables: Tables, headroom: float = 0) -> None:
        self._tables, self._headroom = tables, headroom
        self._admitting: dict[NodeFilter, Bools] = {}
        self._granted: dict[tuple[str, str, str], float] = defaultdict(float)  # by namespace, quota and its key
        self._nodes_for: dict[Workload, Bools] = {}  # that hold the raises granted so far
        self._quotas: dict[str, list[Quota]] = defaultdict(list)
        for quota in tables.snapshot.quotas or ():
            self._quotas[quota.namespace].append(quota)

    def claim(self, workload: Workload, raised: Sequence[Raised]) -> Caution | None:
        """For one resource of one workload. Returns why it can't be raised, if it can't."""
        for rule in (self._nodes, self._quota):
            if refusal := rule(workload, raised):
                return refusal
        for quota, key, amount in self._asked_of_quotas(workload, raised):
            self._granted[quota.namespace, quota.name, key] += amount
        if workload.kind in ON_EVERY_NODE:
            for each in raised:
                more = each.growth.request - each.growth.request_before
                self._unrequested[AXIS[each.growth.resource], self._own_nodes(each)] -= more
                self._on_every_node[AXIS[each.growth.resource], self._own_nodes(each)] += more
        return None

    def ceilings(self, namespace: str, resource: str, now: Amounts, replicas: int) -> Iterator[Bound]:
        """What a container can't have, even with no headroom, surge or selector. `claim` allows less."""
        if largest := self._largest_node[resource]:
            yield Bound("ceiling", "requests", largest, Caution("NoNodeFits", resource, {"largest_node": largest}))
        for quota, key, side in self._quotas_on(namespace, resource):
            left, amount = (
                max(self._left(quota, key), 0),
                now.limit(resource) if side == "limits" else now.request(resource),
            )
            caution = Caution("QuotaForbids", resource, {"quota_left": left, "replicas": replicas})
            yield Bound("ceiling", side, round((amount or 0) + left / replicas, 9), caution)

    def _nodes(self, workload: Workload, raised: Sequence[Raised]) -> Caution | None:
        for each in raised:
            if each.growth.request <= each.growth.request_before or not self._tables.nodes.records:
                continue
            fits = self._fits_everywhere if workload.kind in ON_EVERY_NODE else self._fits_somewhere
            if not fits(workload, each):
                return self._too_large(workload, each)
        return None

    def _too_large(self, workload: Workload, raised: Raised) -> Caution:
        resource, needed = raised.growth.resource, raised.growth.request
        if workload.kind in ON_EVERY_NODE:
            reason = "NoNodeFits" if workload.kind == "StaticPod" else "CrowdsSmallestNode"
            smallest = np.fmin.reduce(self._allocatable[AXIS[resource], self._own_nodes(raised)])
            return Caution(reason, resource, {"needed": needed, "smallest_node": float(np.nan_to_num(smallest))})
        largest = np.fmax.reduce(self._room[AXIS[resource], self._allowed_nodes(raised)], initial=0)
        return Caution("NoNodeFits", resource, {"needed": needed, "node_room": float(largest)})

    def _fits_everywhere(self, workload: Workload, raised: Raised) -> bool:
        nodes, (resource, request, before, _, _) = self._own_nodes(raised), raised.growth
        no_room = (request - before > self._unrequested[AXIS[resource], nodes]).any()
        if workload.kind == "StaticPod":
            return not no_room
        allocatable, together = self._allocatable[AXIS[resource], nodes], self._on_every_node[AXIS[resource], nodes]
        crowds = (
            (request > _CROWDED * allocatable) | (together + request - before > CROWDED_BY_ALL * allocatable)
        ).any()
        return not (no_room or crowds)

    def _fits_somewhere(self, workload: Workload, raised: Raised) -> bool:
        """All of its resources on one node. A virtual node's room is unknown, which stands in nobody's way."""
        charge = np.array([[raised.shape.scheduled.of(name)] for name in RESOURCES])
        charge[AXIS[raised.growth.resource]] = raised.growth.request
        if not (charge > self._least_room).any():
            return True
        allowed = self._allowed_nodes(raised)
        # Where it runs now, its other resources fit even if they take some of the headroom.
        holds = np.asarray(~(charge > self._room).any(axis=0))
        own = self._own_nodes(raised)
        holds[own] = ~(raised.growth.request > self._room[AXIS[raised.growth.resource], own])
        holds &= self._nodes_for.get(workload, allowed)
        wanted = min(len(own), int(allowed.sum())) if raised.shape.one_per_node else 1
        if holds.sum() < max(wanted, 1):
            return False
        self._nodes_for[workload] = holds
        return True

    def _allowed_nodes(self, raised: Raised) -> Bools:
        node_filter, nodes = raised.shape.node_filter, self._tables.nodes.records
        if node_filter not in self._admitting:
            admits = [not node.virtual and node_filter.admits(node) for node in nodes]
            self._admitting[node_filter] = np.array(admits, dtype=bool)
        allowed = self._admitting[node_filter].copy()
        allowed[self._own_nodes(raised)] = True  # a cordoned one still shows what its pool is like
        return allowed if allowed.any() else ~allowed  # its pool is scaled to zero, so all that we have are the others

    def _quota(self, workload: Workload, raised: Sequence[Raised]) -> Caution | None:
        for quota, key, amount in self._asked_of_quotas(workload, raised):
            left = self._left(quota, key)
            if round(amount, 6) > round(left, 6):
                figures = {"more": float(amount), "quota_left": max(float(left), 0)}
                return Caution("QuotaForbids", raised[0].growth.resource, figures)
        return None

    def _left(self, quota: Quota, key: str) -> float:
        return quota.hard[key] - quota.used.get(key, 0) - self._granted[quota.namespace, quota.name, key]

    def _quotas_on(self, namespace: str, resource: str) -> Iterator[tuple[Quota, str, Side]]:
        """With the key. Which pods a scoped quota counts is not worked out, so it is taken to count these."""
        for quota in self._quotas.get(namespace, ()):
            for key in sorted(quota.hard.keys() & {resource, f"requests.{resource}", f"limits.{resource}"}):
                yield quota, key, "limits" if key.startswith("limits.") else "requests"

    def _asked_of_quotas(self, workload: Workload, raised: Sequence[Raised]) -> Iterator[tuple[Quota, str, float]]:
        for quota, key, side in self._quotas_on(workload.namespace, raised[0].growth.resource):
            if side == "limits":
                amounts = [(each.growth.limit, each.growth.limit_before) for each in raised]
            else:
                amounts = [(each.growth.request, each.growth.request_before) for each in raised]
            if any(new > old for new, old in amounts):
                yield quota, key, self._more(workload, raised, amounts, self._left(quota, key))

    def _more(
        self, workload: Workload, raised: Sequence[Raised], amounts: list[tuple[float, float]], left: float
    ) -> float:
        """What a quota would be charged on top of today's use, at the most."""
        replicas = [0 if each.cohort is None else self._tables.replicas[each.cohort] for each in raised]
        more = sum(count * (new - old) if count else new for count, (new, old) in zip(replicas, amounts, strict=True))
        new, old = max(amounts)
        # The last old pod is still there when the last new one starts.
        surge = old if workload.kind in _SURGING_KINDS and any(replicas) else 0
        # An HPA that had room for its maximum keeps it.
        to_come = max(raised[0].max_replicas - max(sum(replicas), 1), 0)
        return more + max(surge, to_come * new if to_come * old <= left else 0)

    def _own_nodes(self, raised: Raised) -> Ints:
        if raised.cohort is None:
            return np.zeros(0, np.intp)
        nodes, starts = self._nodes_by_cohort
        own = nodes[starts[raised.cohort] : starts[raised.cohort + 1]]
        return own[own >= 0]

    @cached_property
    def _nodes_by_cohort(self) -> tuple[Ints, Ints]:
        pods = self._tables.pods
        return pods.node[np.argsort(pods.cohort, kind="stable")], np.cumsum([0, *self._tables.replicas])

    @cached_property
    def _largest_node(self) -> dict[str, float]:
        """A virtual node counts, since a pod may go there."""
        nodes = self._tables.nodes.records
        return {name: max((each.allocatable.get(name, 0) for each in nodes), default=0) for name in RESOURCES}

    @cached_property
    def _allocatable(self) -> Floats:
        return by_resource(lambda name: node_load.allocatable(self._tables, name))

    @cached_property
    def _unrequested(self) -> Floats:
        return self._allocatable - self._charged(self._tables.pods.node >= 0)

    @cached_property
    def _on_every_node(self) -> Floats:
        pods = self._tables.pods
        fixed = np.array([workload.kind in ON_EVERY_NODE for workload in self._tables.workloads], dtype=bool)
        return self._charged(fixed[pods.workload] & (pods.node >= 0))

    @cached_property
    def _room(self) -> Floats:
        """What each node has for a pod that an autoscaler may give a node of its own."""
        return self._allocatable * (1 - self._headroom) - self._on_every_node

    @cached_property
    def _least_room(self) -> Floats:
        least: Floats = np.fmin.reduce(self._room, axis=1, keepdims=True)
        return least

    def _charged(self, counted: Bools) -> Floats:
        pods, size = self._tables.pods, len(self._tables.nodes.records)
        return np.nan_to_num(by_resource(lambda name: sum_by(pods.node[counted], pods.scheduled(name)[counted], size)))

"""A pool's nodes as packing sees them: where each pod may go, and what runs on a node whatever else does."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.cohorts import Placement
from fitgauge.analysis.nodes.bin_packing import NO_ZONE
from fitgauge.model.arrays import Bools, Ints, ints, numbered
from fitgauge.model.gpus import gpu_size
from fitgauge.model.node import Node
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.node_labels import HOSTNAME, ZONE_LABELS, of_another_type, zone_of
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.settings.packing import Candidate


class Machine(NamedTuple):
    node: Node
    daemons: frozenset[Placement]  # DaemonSets and static pods


def with_daemons(nodes: Sequence[Node], running: Mapping[str, set[Placement]]) -> list[Machine]:
    """`running` is by node. Nodes that are alike get the same daemons, since one may have yet to start.

    The daemons' own affinity can't decide this: their controller replaces it with the node's name.
    """
    kinds = [_but_for_its_place(node) for node in nodes]
    by_kind: dict[object, set[Placement]] = defaultdict(set)
    for node, kind in zip(nodes, kinds, strict=True):
        by_kind[kind] |= running.get(node.name, set())
    daemons = {kind: frozenset(found) for kind, found in by_kind.items()}
    return [Machine(node, daemons[kind]) for node, kind in zip(nodes, kinds, strict=True)]


def _but_for_its_place(node: Node) -> object:
    labels = frozenset(pair for pair in node.labels.items() if pair[0] not in (HOSTNAME, *ZONE_LABELS))
    return labels, node.taints, node.allocatable.get("cpu")


def admitted(machines: Sequence[Machine], filters: Iterable[NodeFilter]) -> dict[NodeFilter, Bools]:
    """For each filter, the machines that it allows. It is tried once on those that it can't tell apart."""
    distinct = set(filters)
    kind, examples = _kinds(machines, distinct)
    return {each: np.array([each.admits(example.node) for example in examples], dtype=bool)[kind] for each in distinct}


def zones_of(machines: Sequence[Machine]) -> Ints:
    numbers = {"": NO_ZONE}
    return ints([numbers.setdefault(zone_of(each.node.labels), len(numbers)) for each in machines])


def made_of(candidate: Candidate, machines: Sequence[Machine], filters: Iterable[NodeFilter]) -> list[Machine]:
    """A node of the candidate's shape in place of each kind of node that the pool has, with its labels and taints."""
    own = {"cpu": parse_quantity(candidate.cpu), "memory": parse_quantity(candidate.memory), "pods": candidate.pods}
    made = []
    for node, daemons in _kinds(machines, filters)[1]:
        gpus = {name: candidate.gpus if gpu_size(name) == 1 else 0 for name in node.allocatable if gpu_size(name)}
        labels = of_another_type(node.labels, candidate.name) | candidate.labels
        made.append(Machine(replace(node, allocatable={**node.allocatable, **own, **gpus}, labels=labels), daemons))
    return made


def labels_read(filters: Iterable[NodeFilter]) -> set[str]:
    selectors = (selector for each in filters for selector in (each.selector, *each.terms))
    return {each.key for selector in selectors for each in selector.requirements}


def _kinds(machines: Sequence[Machine], filters: Iterable[NodeFilter]) -> tuple[Ints, list[Machine]]:
    """Each machine's kind, by its zone and by what the filters read, and the first machine of each kind."""
    keys = [*ZONE_LABELS, *labels_read(filters)]
    _, kind = numbered([(*map(node.labels.get, keys), node.taints) for node, _ in machines])
    return kind, [machines[first] for first in np.unique(kind, return_index=True)[1].tolist()]

"""Ties devices to the containers that hold them. What can't be tied to exactly one container is left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fitgauge.model.gpus import shares_cards, slices_every_card
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.prometheus.gpu_series import ENGINE, UTILIZATION, Device, Reading


class Holder(NamedTuple):
    """A container of a running pod that requests GPUs."""

    namespace: str
    pod: str
    container: str
    uid: str
    node: str
    since: float | None
    devices: int
    is_amd: bool
    has_slices: bool
    shares: bool


Tied = dict[Holder, dict[Device, list[Reading]]]


def holders_in(snapshot: Snapshot) -> list[Holder]:
    holding = [
        (pod, each)
        for pod in snapshot.pods
        if pod.shape.scheduled.others and pod.phase == "Running"
        for each in pod.shape.containers
        if each.gpus and each.role != "init"
    ]
    nodes = {node.name: node for node in snapshot.nodes or ()} if holding else {}
    holders = []
    for pod, container in holding:
        node, names = nodes.get(pod.node or ""), [name for name, _ in container.gpus]
        holders.append(
            Holder(
                pod.namespace,
                pod.name,
                container.name,
                pod.uid,
                pod.node or "",
                since=pod.started_at or pod.created_at,
                devices=round(sum(amount for _, amount in container.gpus)),
                is_amd=any(name.startswith("amd.com/") for name in names),
                has_slices=any(map(_is_slice, names)) or bool(node and slices_every_card(node)),
                shares=any(name.endswith(".shared") for name in names) or bool(node and shares_cards(node)),
            )
        )
    return holders


def _is_slice(resource: str) -> bool:
    return not resource.startswith(("nvidia.com/gpu", "amd.com/gpu", "amd.com/spx"))


class HolderIndex:
    def __init__(self, holders: Sequence[Holder]) -> None:
        self._by_user = {each[:3]: each for each in holders}
        in_pod = Counter(each[:2] for each in holders)
        # A series without a container is clear enough where the pod has one that could be meant.
        self._by_user |= {(*each[:2], ""): each for each in holders if in_pod[each[:2]] == 1}

    def of(self, reading: Reading) -> Holder | None:
        return self._by_user.get(reading.user)


def tie(holders: Sequence[Holder], readings: Sequence[Reading]) -> Tied:
    index = HolderIndex(holders)
    tied: Tied = defaultdict(lambda: defaultdict(list))
    users: dict[Device, set[Holder]] = defaultdict(set)
    for reading in readings:
        if (holder := index.of(reading)) and _measures(reading, holder):
            tied[holder][reading.device].append(reading)
            users[reading.device].add(holder)
    crowded = _crowded_nodes(holders, readings, tied)
    partitioned = {each.host for each in readings if each.is_partition}

    def is_its_own(reading: Reading) -> bool:
        # The first partition of an AMD card reports the whole card's activity, and the others none.
        in_parts = reading.host in partitioned if reading.is_partition is None else reading.is_partition
        return not (reading.is_shared or in_parts) and len(users[reading.device]) == 1

    return {
        holder: devices
        for holder, devices in tied.items()
        if len(devices) == holder.devices
        and not (holder.shares or holder.node in crowded)
        and all(is_its_own(each) for own in devices.values() for each in own)
    }


def _measures(reading: Reading, holder: Holder) -> bool:
    """Under MIG the utilization is 0 however busy the slice, and a series that names no slice is the whole card's."""
    if reading.is_slice or holder.has_slices:
        return reading.is_slice and reading.metric == ENGINE
    return holder.is_amd != (reading.metric in (UTILIZATION, ENGINE))


def _crowded_nodes(holders: Sequence[Holder], readings: Sequence[Reading], tied: Tied) -> set[str]:
    """Where more is held than the exporter has devices, cards are shared though no label says so."""
    on_host: dict[str, set[Device]] = defaultdict(set)
    for reading in readings:
        on_host[reading.host].add(reading.device)
    hosts: dict[str, set[str]] = defaultdict(set)
    for holder, devices in tied.items():
        hosts[holder.node].update(each.host for own in devices.values() for each in own)
    held = Counter[str]()
    for holder in holders:
        held[holder.node] += 0 if holder.has_slices else holder.devices
    return {node for node, own in hosts.items() if held[node] > len(set().union(*(on_host[host] for host in own)))}

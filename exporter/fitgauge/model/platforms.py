"""Platforms that run a pod at one of their own sizes, and bill for that: EKS Fargate and GKE Autopilot.

Amounts are the totals of a pod's requests, in cores and bytes.
"""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from fitgauge.model.node import Node
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.pod import PodShape
from fitgauge.model.quantity import ceil_to
from fitgauge.model.record import Record
from fitgauge.model.resources import MEMORY, MI

FARGATE, AUTOPILOT = "Fargate", "Autopilot"
FARGATE_CAPACITY = "CapacityProvisioned"  # an annotation, such as `0.25vCPU 0.5GB`
FARGATE_OVERHEAD = 256 * MI  # for the kubelet beside the pod

_GI = 1024 * MI
# GiB, by vCPU.
_FARGATE_SIZES = {
    0.25: (0.5, 1, 2),
    0.5: range(1, 5),
    1: range(2, 9),
    2: range(4, 17),
    4: range(8, 31),
    8: range(16, 61, 4),
    16: range(32, 121, 8),
}
_CAPACITY = re.compile(r"([0-9]{1,3}(?:\.[0-9]+)?)vCPU ([0-9]{1,4}(?:\.[0-9]+)?)GB")
_CLASS = "cloud.google.com/compute-class"
_GENERAL_CLASSES = ("", "autopilot", "autopilot-spot", "autopilot-arm", "autopilot-arm-spot")
_OWN_HARDWARE = ("cloud.google.com/machine-family", "cloud.google.com/gke-accelerator", "cloud.google.com/gke-tpu-")
_GKE_KEYS = ("cloud.google.com/", "kubernetes.io/", "sandbox.gke.io/")
_GKE_NAMESPACES = ("kube-system", "gke-", "gmp-")


class ComputeClass(Record, frozen=True):
    """What Autopilot admits unchanged."""

    least: tuple[float, float]
    most: tuple[float, float]
    gib_per_core: tuple[float, float]
    cpu_step: float = 0.25


_GENERAL = ComputeClass((0.25, 512 * MI), (30, 110 * _GI), (1, 6.5))
_BALANCED = ComputeClass((0.25, 512 * MI), (222, 851 * _GI), (1, 8))
_SCALE_OUT = ComputeClass((0.25, _GI), (54, 216 * _GI), (4, 4))
_WITH_BURSTING = {
    _GENERAL: replace(_GENERAL, least=(0.05, 52 * MI), cpu_step=0.001),
    _BALANCED: replace(_BALANCED, cpu_step=0.001),
}
_LEAST_WHEN_APART = {_GENERAL: (0.5, 512 * MI), _BALANCED: (1, 4 * _GI), _SCALE_OUT: (0.5, 2 * _GI)}


def platform_by_pod(labels: Mapping[str, str], annotations: Mapping[str, str], node_filter: NodeFilter) -> str:
    """A Standard cluster runs the pods that choose one of Autopilot's own classes in that mode."""
    if "eks.amazonaws.com/fargate-profile" in labels or FARGATE_CAPACITY in annotations:
        return FARGATE
    admitted = "autopilot.gke.io/warden-version" in annotations or "autopilot.gke.io/resource-adjustment" in annotations
    return AUTOPILOT if admitted or _selected(node_filter).get(_CLASS) in _GENERAL_CLASSES[1:] else ""


def platform_by_node(node: Node) -> str:
    if node.labels.get("eks.amazonaws.com/compute-type") == "fargate":
        return FARGATE
    return AUTOPILOT if node.name.startswith("gk3-") else ""


def fargate_size(cpu: float, memory: float) -> tuple[float, float] | None:
    """The most that a pod can request in the smallest size that holds this one."""
    for cores, sizes in _FARGATE_SIZES.items():
        for gib in sizes if round(cpu, 9) <= cores else ():
            if memory <= gib * _GI - FARGATE_OVERHEAD:
                return cores, gib * _GI - FARGATE_OVERHEAD
    return None


def fargate_capacity(shape: PodShape) -> tuple[float, float] | None:
    """What the pod is billed for, if Fargate has said so."""
    found = _CAPACITY.fullmatch(shape.annotation(FARGATE_CAPACITY) or "")
    return (float(found[1]), float(found[2]) * _GI) if found else None


def autopilot_size(cpu: float, memory: float, terms: ComputeClass) -> tuple[float, float] | None:
    """What Autopilot raises it to. None is one that it refuses."""
    cpu = max(cpu, terms.least[0], memory / _GI / terms.gib_per_core[1])
    cpu = round(ceil_to(cpu / terms.cpu_step) * terms.cpu_step, 9)
    memory = max(memory, terms.least[1], MEMORY.round_up(cpu * terms.gib_per_core[0] * _GI))
    return (cpu, memory) if cpu <= terms.most[0] and memory <= terms.most[1] else None


def compute_class(shape: PodShape, *, bursting: bool) -> ComputeClass | None:
    """None for an Autopilot pod that no class binds: GKE's own, a DaemonSet's, or one that pays for its node."""
    selected = _selected(shape.node_filter)
    name = selected.get(_CLASS, "")
    if shape.workload.kind == "DaemonSet" or is_gkes_own(shape) or pays_for_node(shape):
        return None
    base = {"Balanced": _BALANCED, "Scale-Out": _SCALE_OUT}.get(name, _GENERAL)
    terms = _WITH_BURSTING.get(base, base) if bursting else base
    if base is _SCALE_OUT and selected.get("kubernetes.io/arch") == "arm64":
        terms = replace(terms, most=(43, 172 * _GI))
    if _is_apart(shape, selected) or (base is _GENERAL and name not in _GENERAL_CLASSES):
        # These signs are wider than GKE's own, and a pod that runs with less has shown that it may.
        cpu, memory = _LEAST_WHEN_APART[base]
        least = min(cpu, shape.specified.cpu or cpu), min(memory, shape.specified.memory or memory)
        terms = replace(terms, least=(max(least[0], terms.least[0]), max(least[1], terms.least[1])))
    return terms


def is_gkes_own(shape: PodShape) -> bool:
    return shape.workload.namespace.startswith(_GKE_NAMESPACES)


def pays_for_node(shape: PodShape) -> bool:
    """On Autopilot, a pod that chooses its hardware is billed for the whole machine."""
    selected = _selected(shape.node_filter)
    return (
        selected.get(_CLASS) in ("Performance", "Accelerator")
        or any(key.startswith(_OWN_HARDWARE) for key in selected)
        or any(each.gpus for each in shape.containers)
    )


def shows_bursting(shape: PodShape) -> bool:
    """Without bursting, no pod runs with CPU between two steps. What is admitted without it is admitted with it."""
    cpu = sum(each.spec.cpu_request or 0 for each in shape.containers if each.role != "init")
    return bool(round(cpu, 9) % _GENERAL.cpu_step) and compute_class(shape, bursting=False) is not None


def _is_apart(shape: PodShape, selected: Mapping[str, str]) -> bool:
    """Anti-affinity, an extended run time, or nodes of its own by a toleration and a selector."""
    own_nodes = any(
        each.key in selected and not each.key.startswith(_GKE_KEYS) for each in shape.node_filter.tolerations
    )
    extended = shape.annotation("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"
    return shape.anti_affinity or extended or own_nodes


def _selected(node_filter: NodeFilter) -> dict[str, str]:
    return {
        each.key: each.values[0]
        for selector in (*node_filter.terms, node_filter.selector)
        for each in selector.requirements
        if each.operator == "In" and each.values
    }

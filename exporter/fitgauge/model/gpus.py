"""GPUs, under the several names that NVIDIA's and AMD's device plugins give them."""

import re
from collections.abc import Iterable, Mapping

from fitgauge.model.node import Node
from fitgauge.model.record import Record

IDLE_RATIO = 0.01  # a driver's own housekeeping stays under this
IDLE_SECONDS = 86400

_WHOLE = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu")
_MIG = "nvidia.com/mig-"
_PROFILE = re.compile(r"(?<![\w.])([1-9])g\.([0-9]{1,4})gb")
_MIG_SLICES_A_CARD = 7
# The other cards have 4 or 2 slices, and divide their memory as they do their cores. Each has its GB here.
_EVEN_CARDS = (
    (re.compile(r"\bA30X?\b"), 24),
    (re.compile(r"RTX-PRO-6000\b"), 96),
    (re.compile(r"RTX-PRO-5000\b.*72GB"), 72),
    (re.compile(r"RTX-PRO-5000\b"), 48),
    (re.compile(r"RTX-PRO-4500\b"), 32),
)
# For a node that does not name its card. 1g.24gb says nothing: it is a seventh of an H100 NVL too.
_EVEN_PROFILES = {"1g.6gb": 24, "2g.12gb": 24, "4g.24gb": 24, "2g.48gb": 96, "4g.96gb": 96}
_PRODUCT = "nvidia.com/gpu.product"
_GKE_PRODUCT = "cloud.google.com/gke-accelerator"
_GKE_PROFILE = "cloud.google.com/gke-gpu-partition-size"
_AMD_PARTITION = "amd.com/compute-memory-partition"
_PARTITION = re.compile(r"amd\.com/([sdtqc])px_nps[0-9]")
_PARTITIONS_A_CARD = {"s": 1, "d": 2, "t": 3, "q": 4, "c": 8}
_REPLICA_LABELS = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")
_SHARING_LABELS = ("nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy")


class GpuUsage(Record, frozen=True, omit_defaults=True):
    """Of the GPUs that one container has to itself."""

    namespace: str
    pod: str
    uid: str
    container: str
    timestamp: float
    ratio: float  # the share of the time that they were busy
    idle: bool = False  # each was watched for IDLE_SECONDS, and never passed IDLE_RATIO


def gpu_size(resource: str) -> float:
    """How much of a card one unit of the resource is, by its name alone. 0 for what is no GPU."""
    if resource in _WHOLE:
        return 1.0
    if partition := _PARTITION.match(resource):
        return 1 / _PARTITIONS_A_CARD[partition[1]]
    profile = _PROFILE.search(resource) if resource.startswith(_MIG) else None
    return _share_of_card(profile, _EVEN_PROFILES.get(profile[0])) if profile else 0.0


def sizes_on(node: Node) -> dict[str, float]:
    """`gpu_size` of each resource, on this node's cards. Where all are sliced alike, slices have a card's name."""
    names, labels = [name for name in node.capacity if "/" in name and gpu_size(name)], node.labels
    sizes = {}
    for name in names:
        if name == "amd.com/gpu":
            sizes[name] = gpu_size(f"amd.com/{labels.get(_AMD_PARTITION, '')}") or 1.0
            continue
        of_all = f"{labels.get(_PRODUCT, '')} {labels.get(_GKE_PROFILE, '')}" if name in _WHOLE else ""
        if profile := _PROFILE.search(of_all or name):
            product = labels.get(f"{name}.product") or labels.get(_PRODUCT) or labels.get(_GKE_PRODUCT, "")
            sizes[name] = _share_of_card(profile, _gb_of_even_card(product, [profile[0], *names]))
    return sizes


def _gb_of_even_card(product: str, profiles: Iterable[str]) -> int | None:
    if product:
        return next((gb for pattern, gb in _EVEN_CARDS if pattern.search(product.upper())), None)
    found = (each[0] for each in map(_PROFILE.search, profiles) if each)
    return next((_EVEN_PROFILES[each] for each in found if each in _EVEN_PROFILES), None)


def _share_of_card(profile: re.Match[str], even_gb: int | None) -> float:
    return int(profile[2]) / even_gb if even_gb else int(profile[1]) / _MIG_SLICES_A_CARD


def gpus_in(amounts: Iterable[tuple[str, float]], sizes: Mapping[str, float]) -> float:
    """In cards. `sizes` are those of the node that has them."""
    return sum(amount * (sizes.get(name) or gpu_size(name)) for name, amount in amounts if "/" in name)


def only_gpus(amounts: Iterable[tuple[str, float]]) -> tuple[tuple[str, float], ...]:
    return tuple([(name, amount) for name, amount in amounts if "/" in name and amount and gpu_size(name)])


def cards_of(node: Node) -> float | None:
    """The cards that are paid for. Sharing multiplies what is advertised, and slicing hides their number."""
    own = only_gpus(node.capacity.items())
    if slices_every_card(node) or any(gpu_size(name) < 1 or name.startswith(_MIG) for name, _ in own):
        return None
    return gpus_in(own, {}) / _replicas(node)


def slices_every_card(node: Node) -> bool:
    """Whether what it advertises as GPUs are MIG slices or AMD partitions."""
    labels = node.labels
    return (
        "MIG" in labels.get(_PRODUCT, "")
        or bool(labels.get(_GKE_PROFILE))
        or not labels.get(_AMD_PARTITION, "spx").startswith("spx")
    )


def shares_cards(node: Node) -> bool:
    """Whether containers take turns on a card, by time-slicing or MPS."""
    return (
        _replicas(node) > 1
        or any(node.labels.get(key, "none") not in ("none", "") for key in _SHARING_LABELS)
        or node.labels.get(_PRODUCT, "").endswith("-SHARED")
    )


def _replicas(node: Node) -> int:
    texts = (node.labels.get(key, "") for key in _REPLICA_LABELS)
    return max([1, *(int(text) for text in texts if text.isascii() and text.isdigit())])

"""GPUs, under the several names that NVIDIA's and AMD's device plugins give them."""

import re
from collections.abc import Iterable

from fitgauge.model.node import Node
from fitgauge.model.record import Record

IDLE_RATIO = 0.01  # a driver's own housekeeping stays under this
IDLE_SECONDS = 86400

_WHOLE = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu")
_MIG = re.compile(r"nvidia\.com/mig-([0-9])g\.")
_MIG_SLICES_A_CARD = 7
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
    """How much of a GPU one unit of the resource is advertised as. 0 for what is no GPU."""
    if resource in _WHOLE:
        return 1.0
    if partition := _PARTITION.match(resource):
        return 1 / _PARTITIONS_A_CARD[partition[1]]
    return int(mig[1]) / _MIG_SLICES_A_CARD if (mig := _MIG.match(resource)) else 0.0


def gpus_in(amounts: Iterable[tuple[str, float]]) -> float:
    return sum(amount * gpu_size(name) for name, amount in amounts if "/" in name)


def only_gpus(amounts: Iterable[tuple[str, float]]) -> tuple[tuple[str, float], ...]:
    return tuple([(name, amount) for name, amount in amounts if "/" in name and amount and gpu_size(name)])


def cards_of(node: Node) -> float | None:
    """The cards that are paid for. Sharing multiplies what is advertised, and slicing hides their number."""
    own = only_gpus(node.capacity.items())
    if slices_every_card(node) or any(gpu_size(name) < 1 or _MIG.match(name) for name, _ in own):
        return None
    return gpus_in(own) / _replicas(node)


def slices_every_card(node: Node) -> bool:
    """Whether what it advertises as GPUs are MIG slices or AMD partitions."""
    labels = node.labels
    return (
        "MIG" in labels.get("nvidia.com/gpu.product", "")
        or bool(labels.get("cloud.google.com/gke-gpu-partition-size"))
        or not labels.get("amd.com/compute-memory-partition", "spx").startswith("spx")
    )


def shares_cards(node: Node) -> bool:
    """Whether containers take turns on a card, by time-slicing or MPS."""
    return (
        _replicas(node) > 1
        or any(node.labels.get(key, "none") not in ("none", "") for key in _SHARING_LABELS)
        or node.labels.get("nvidia.com/gpu.product", "").endswith("-SHARED")
    )


def _replicas(node: Node) -> int:
    texts = (node.labels.get(key, "") for key in _REPLICA_LABELS)
    return max([1, *(int(text) for text in texts if text.isascii() and text.isdigit())])

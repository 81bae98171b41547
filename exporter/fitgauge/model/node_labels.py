"""What a node's well-known labels say of the machine."""

from collections.abc import Mapping

HOSTNAME = "kubernetes.io/hostname"
ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
TYPE_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
# Each describes the instance type, so a node of another type has other values.
_TYPE_PREFIXES = (
    "karpenter.k8s.aws/instance-",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/sku-",
    "kubernetes.azure.com/sku-",
    "cloud.google.com/machine-family",
)
_SPOT = {
    "eks.amazonaws.com/capacityType": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "karpenter.sh/capacity-type": "spot",
    "node-lifecycle": "spot",  # eksctl's self-managed groups
    "machine.openshift.io/interruptible-instance": "",
}
_ON_DEMAND = (
    ("karpenter.sh/capacity-type", "on-demand"),
    ("karpenter.sh/capacity-type", "reserved"),  # billed as on demand, though Karpenter lists it at next to nothing
    ("eks.amazonaws.com/capacityType", "on_demand"),
    ("node-lifecycle", "on-demand"),
)
_RESERVATION_TYPE = "karpenter.k8s.aws/capacity-reservation-type"
SPOT, ON_DEMAND = "spot", "on-demand"


def zone_of(labels: Mapping[str, str]) -> str:
    return labels.get(ZONE_LABELS[0]) or labels.get(ZONE_LABELS[1], "")


def instance_type_of(labels: Mapping[str, str]) -> str:
    return labels.get(TYPE_LABELS[0]) or labels.get(TYPE_LABELS[1], "")


def is_spot(labels: Mapping[str, str]) -> bool:
    return any(labels[key].lower() == value for key, value in _SPOT.items() if key in labels)


def capacity_type_of(labels: Mapping[str, str]) -> str:
    """Empty where no label says: a self-managed node may be either. A capacity block has a price of its own."""
    if is_spot(labels):
        return SPOT
    is_on_demand = any(labels.get(key, "").lower() == value for key, value in _ON_DEMAND)
    return ON_DEMAND if is_on_demand and labels.get(_RESERVATION_TYPE) != "capacity-block" else ""


def of_another_type(labels: Mapping[str, str], instance_type: str) -> dict[str, str]:
    """The labels of a node that takes this one's place."""
    kept = {key: value for key, value in labels.items() if key != HOSTNAME and not key.startswith(_TYPE_PREFIXES)}
    return kept | dict.fromkeys(TYPE_LABELS, instance_type)

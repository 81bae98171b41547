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
}


def zone_of(labels: Mapping[str, str]) -> str:
    return labels.get(ZONE_LABELS[0]) or labels.get(ZONE_LABELS[1], "")


def instance_type_of(labels: Mapping[str, str]) -> str:
    return labels.get(TYPE_LABELS[0]) or labels.get(TYPE_LABELS[1], "")


def is_spot(labels: Mapping[str, str]) -> bool:
    return any(labels[key].lower() == value for key, value in _SPOT.items() if key in labels)


def of_another_type(labels: Mapping[str, str], instance_type: str) -> dict[str, str]:
    """The labels of a node that takes this one's place."""
    kept = {key: value for key, value in labels.items() if key != HOSTNAME and not key.startswith(_TYPE_PREFIXES)}
    return kept | dict.fromkeys(TYPE_LABELS, instance_type)

"""A node, and the pool that it belongs to."""

import re
from collections.abc import Mapping, Sequence

from fitgauge.model.record import Record

NO_POOL = "none"

# First match wins. Karpenter runs on any cloud, whose own label may be there too.
POOL_LABELS = (
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "hypershift.openshift.io/nodePool",
    "k8s.scaleway.com/pool",
    "kubernetes.civo.com/civo-node-pool",
    "magnum.openstack.org/nodegroup",
    "compute.coreweave.com/node-pool",
    "lke.linode.com/pool-id",
    "worker.gardener.cloud/pool",
)
POOL_ANNOTATIONS = ("oci.oraclecloud.com/node-pool-id", "cluster.x-k8s.io/owner-name")
_OPENSHIFT_MACHINE = "machine.openshift.io/machine"
# A machine is named after its MachineSet, plus five random characters or, for the control plane, an index.
_MACHINE_SUFFIX = re.compile(r"-(?:[a-z0-9]{5}-[0-9]+|[a-z0-9]{5}|[0-9]+)$")


class Taint(Record, frozen=True):
    key: str
    value: str = ""
    effect: str = ""


class Node(Record, frozen=True):
    name: str
    pool: str
    allocatable: Mapping[str, float]
    capacity: Mapping[str, float]
    labels: Mapping[str, str]
    annotations: Mapping[str, str]  # only the autoscalers' own
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    unschedulable: bool = False
    virtual: bool = False
    created_at: float | None = None
    deleted_at: float | None = None
    addresses: tuple[tuple[str, str], ...] = ()  # type and address
    kubelet_port: int = 10250
    uid: str = ""


class ReportedPrice(Record, frozen=True, omit_defaults=True):
    """What OpenCost or Karpenter gives for an hour."""

    node: float
    core: float | None = None
    gib: float | None = None
    gpu: float | None = None
    source: str = "opencost"
    currency: str = ""  # OpenCost names none


def pool_of(labels: Mapping[str, str], annotations: Mapping[str, str], own_labels: Sequence[str] = ()) -> str:
    for key in (*own_labels, *POOL_LABELS):
        if labels.get(key):
            return labels[key]
    for key in POOL_ANNOTATIONS:
        if annotations.get(key):
            return annotations[key]
    machine = annotations.get(_OPENSHIFT_MACHINE, "").rpartition("/")[2]
    return _MACHINE_SUFFIX.sub("", machine) or NO_POOL


def is_virtual(labels: Mapping[str, str], taints: Sequence[Taint]) -> bool:
    """virtual-kubelet and Fargate nodes claim a capacity that no machine has."""
    return (
        labels.get("type") == "virtual-kubelet"
        or labels.get("eks.amazonaws.com/compute-type") == "fargate"
        or any(taint.key == "virtual-kubelet.io/provider" for taint in taints)
    )

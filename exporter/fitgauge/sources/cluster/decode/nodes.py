"""Node JSON to a Node record."""

from sys import intern

import msgspec

from fitgauge.model.node import Node, Taint, is_virtual, pool_of
from fitgauge.model.settings import Settings
from fitgauge.sources.cluster.decode.wire import Condition, Metadata, Quantities, Wire, amounts, seconds

_KEPT_ANNOTATIONS = ("cluster-autoscaler.kubernetes.io/", "karpenter.sh/do-not-")


class _Spec(Wire):
    unschedulable: bool = False
    taints: list[Taint] | None = None


class _Address(Wire):
    type: str
    address: str


class _Endpoint(Wire):
    port: int = msgspec.field(default=0, name="Port")


class _Endpoints(Wire):
    kubelet_endpoint: _Endpoint | None = None


class _Status(Wire):
    allocatable: Quantities | None = None
    capacity: Quantities | None = None
    conditions: list[Condition] | None = None
    addresses: list[_Address] | None = None
    daemon_endpoints: _Endpoints | None = None


class _Node(Wire):
    metadata: Metadata
    spec: _Spec | None = None
    status: _Status | None = None


_decode = msgspec.json.Decoder(_Node).decode


def decode_node(raw: bytes | msgspec.Raw, settings: Settings) -> Node:
    node = _decode(raw)
    spec, status = node.spec or _Spec(), node.status or _Status()
    labels, annotations = node.metadata.labels or {}, node.metadata.annotations or {}
    taints = tuple(spec.taints or ())
    endpoint = status.daemon_endpoints and status.daemon_endpoints.kubelet_endpoint
    return Node(
        name=intern(node.metadata.name),
        pool=intern(pool_of(labels, annotations, settings.node_pools.labels)),
        allocatable=amounts(status.allocatable or status.capacity),
        capacity=amounts(status.capacity or status.allocatable),
        labels={intern(key): intern(value) for key, value in labels.items()},
        annotations={key: value for key, value in annotations.items() if key.startswith(_KEPT_ANNOTATIONS)},
        taints=taints,
        ready=all(condition.holds for condition in status.conditions or () if condition.type == "Ready"),
        unschedulable=spec.unschedulable,
        virtual=is_virtual(labels, taints),
        created_at=seconds(node.metadata.creation_timestamp),
        deleted_at=seconds(node.metadata.deletion_timestamp),
        addresses=tuple((intern(address.type), address.address) for address in status.addresses or ()),
        kubelet_port=(endpoint and endpoint.port) or 10250,
        uid=node.metadata.uid,
    )

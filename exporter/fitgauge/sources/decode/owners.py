"""ReplicaSets, Jobs and ReplicationControllers, from JSON to records."""

from sys import intern

import msgspec

from fitgauge.model.workload import Owner, Workload
from fitgauge.sources.decode.wire import Json, Metadata, Wire


class _Named(Wire):
    metadata: Metadata


def decode_owner(raw: Json, kind: str) -> Owner:
    metadata = msgspec.json.decode(raw, type=_Named).metadata
    namespace, parent = intern(metadata.namespace), metadata.owner()
    return Owner(
        Workload(namespace, kind, metadata.name),
        Workload(namespace, intern(parent.kind), parent.name) if parent else None,
    )

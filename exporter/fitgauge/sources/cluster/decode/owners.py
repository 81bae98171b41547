"""ReplicaSets, Jobs and ReplicationControllers, from JSON to records."""

from sys import intern

import msgspec

from fitgauge.model.settings import Settings
from fitgauge.model.workload import Owner, Workload, group_of
from fitgauge.sources.cluster.decode.wire import Json, Named


def decode_owner(raw: Json, kind: str, settings: Settings | None = None) -> Owner:
    metadata = msgspec.json.decode(raw, type=Named).metadata
    group = group_of(metadata.labels or {}, settings.workloads.group_by_labels) if settings else None
    return Owner(Workload(intern(metadata.namespace), kind, metadata.name), metadata.parent(), metadata.uid, group)

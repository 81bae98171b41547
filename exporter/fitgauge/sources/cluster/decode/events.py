"""Events, from JSON to records."""

from datetime import datetime

import msgspec

from fitgauge.model import policies
from fitgauge.model.refusals import refusal_in
from fitgauge.model.workload import Workload
from fitgauge.sources.cluster.decode.wire import (
    Json,
    Metadata,
    Reference,
    Wire,
    seconds,
)

_LONGEST_MESSAGE = 2000


class _Series(Wire):
    last_observed_time: datetime | None = None


class _Event(Wire):
    """Either core/v1 or events.k8s.io/v1, which renames the fields."""

    metadata: Metadata
    reason: str = ""
    message: str = ""
    note: str = ""
    involved_object: Reference | None = None
    regarding: Reference | None = None
    last_timestamp: datetime | None = None
    deprecated_last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: _Series | None = None


def decode_event(raw: Json, reason: str) -> policies.Event | None:
    event = msgspec.json.decode(raw, type=_Event)
    subject = event.involved_object or event.regarding
    last_seen_at = seconds(
        (event.series and event.series.last_observed_time)
        or event.last_timestamp
        or event.deprecated_last_timestamp
        or event.event_time
        or event.metadata.creation_timestamp
    )
    cause = refusal_in((event.message or event.note)[:_LONGEST_MESSAGE]) if reason == "FailedCreate" else ""
    if event.reason != reason or subject is None or last_seen_at is None or cause is None:
        return None
    return policies.Event(
        reason,
        Workload(subject.namespace or event.metadata.namespace, subject.kind, subject.name),
        subject.uid,
        last_seen_at,
        cause,
    )

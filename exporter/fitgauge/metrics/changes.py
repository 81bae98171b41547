"""Changes of requests, and what they have saved."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import CONTAINER, Metric, Samples, Subject, by_resource
from fitgauge.model.resources import RESOURCES

CHANGED_AT = Metric(
    "workload_request_change_timestamp_seconds", "When the request or limit last changed.", (*CONTAINER, "resource")
)
SAVED = by_resource(
    "node_pool_{}_saved",
    "{} that today's pods would be charged at the requests first seen, less what they are charged.",
    ("node_pool",),
)


def collect(assessment: Assessment) -> Iterator[Samples]:
    changes = assessment.changes
    yield CHANGED_AT.mapped({(*key, each.resource): each.at for key, made in changes.recorded.items() for each in made})
    for resource in RESOURCES:
        yield SAVED[resource].mapped({(pool,): amount for pool, amount in changes.saved[resource].items()})


SUBJECT = Subject("Changes", [CHANGED_AT, *SAVED.values()], collect)

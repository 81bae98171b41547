"""What sidecars cost."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import WORKLOAD, Metric, Samples, Subject, by_resource
from fitgauge.model.resources import RESOURCES

_USE = ("namespace", "node_pool", "sidecar")
CONTAINERS = Metric("sidecar_containers", "Sidecar containers of the product.", _USE)
REQUEST = by_resource("sidecar_{}_request", "{} requests of the product's sidecars.", _USE)
USAGE = by_resource("sidecar_{}_usage", "{} usage of the product's measured sidecars.", _USE)
OVERHEAD = Metric(
    "sidecar_overhead_ratio",
    "The sidecars' share of all the workload's running containers.",
    (*WORKLOAD, "resource", "basis"),
)


def collect(assessment: Assessment) -> Iterator[Samples]:
    sidecars = assessment.sidecars
    yield CONTAINERS.samples(sidecars.uses, sidecars.containers)
    for resource in RESOURCES:
        yield REQUEST[resource].samples(sidecars.uses, sidecars.request[resource])
        yield USAGE[resource].samples(sidecars.uses, sidecars.usage[resource])
    for (resource, basis), share in sidecars.overhead.items():
        yield OVERHEAD.samples(assessment.tables.workloads, share, resource=resource, basis=basis)


SUBJECT = Subject("Sidecars", [CONTAINERS, *REQUEST.values(), *USAGE.values(), OVERHEAD], collect)

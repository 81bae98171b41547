"""A series for each container and pod, with `--detail pod`."""

from collections.abc import Iterator

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import CONTAINER, Metric, Samples, Subject, by_resource
from fitgauge.model.arrays import ratio
from fitgauge.model.resources import RESOURCES

_ONE = (*CONTAINER, "pod", "node", "role")
REQUEST = by_resource("container_{}_request", "{} request in force.", _ONE)
LIMIT = by_resource("container_{}_limit", "{} limit in force.", _ONE)
USAGE = by_resource("container_{}_usage", "{} usage.", _ONE)
REQUEST_TO_USAGE = Metric("container_request_to_usage_ratio", "Request over usage.", (*_ONE, "resource"))
USAGE_TO_REQUEST = Metric("container_usage_to_request_ratio", "Usage over request.", (*_ONE, "resource"))
USAGE_TO_LIMIT = Metric("container_usage_to_limit_ratio", "Usage over limit.", (*_ONE, "resource"))
POD_REQUEST = by_resource("pod_{}_request", "{} that the scheduler charges for the pod.", ("namespace", "pod", "node"))


def collect(assessment: Assessment) -> Iterator[Samples]:
    tables = assessment.tables
    containers, pods = tables.containers, tables.pods
    pod_rows = [(pod.namespace, pod.name, pod.node or "") for pod in pods.records]
    rows = [
        (*tables.keys[key], *pod_rows[pod][1:], container.role)
        for key, pod, container in zip(
            containers.key.tolist(), containers.pod.tolist(), containers.records, strict=True
        )
    ]
    for resource in RESOURCES:
        request, limit, usage = containers.request(resource), containers.limit(resource), containers.used(resource)
        yield REQUEST[resource].samples(rows, request)
        yield LIMIT[resource].samples(rows, limit)
        yield USAGE[resource].samples(rows, usage)
        yield REQUEST_TO_USAGE.samples(rows, ratio(request, usage), resource=resource)
        yield USAGE_TO_REQUEST.samples(rows, ratio(usage, request), resource=resource)
        yield USAGE_TO_LIMIT.samples(rows, ratio(usage, limit), resource=resource)
        yield POD_REQUEST[resource].samples(pod_rows, pods.scheduled(resource))


SUBJECT = Subject(
    "Containers and pods (`--detail pod`)",
    [
        *(pair[resource] for resource in RESOURCES for pair in (REQUEST, LIMIT, USAGE)),
        REQUEST_TO_USAGE,
        USAGE_TO_REQUEST,
        USAGE_TO_LIMIT,
        *POD_REQUEST.values(),
    ],
    collect,
)

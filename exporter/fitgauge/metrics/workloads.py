"""Requests, limits, usage and their ratios, for each container of each workload in each pool."""

from collections.abc import Iterator

import numpy as np

from fitgauge.engine import Assessment
from fitgauge.metrics.metric import CONTAINER, GROUP, WORKLOAD, Metric, Samples, Subject, by_resource
from fitgauge.model.arrays import argmax_by, max_by, ratio, sum_by
from fitgauge.model.pod import ALLOW_OVERSIZE
from fitgauge.model.resources import RESOURCES

_NEAR_LIMIT = 0.8


REPLICAS = Metric("workload_replicas", "Unfinished pods that are bound to a node.", GROUP, additive=True)
MEASURED = Metric("workload_measured_replicas", "Replicas that have a usage sample.", GROUP, additive=True)
REQUEST = by_resource("workload_{}_request", "{} request in force, summed over the replicas that have one.", GROUP)
LIMIT = by_resource("workload_{}_limit", "{} limit in force, summed over the replicas that have one.", GROUP)
USAGE = by_resource("workload_{}_usage", "{} usage, summed over measured replicas.", GROUP)
UNUSED = by_resource("workload_{}_unused", "{} request minus usage, floored at 0 for each measured replica.", GROUP)
EXCESS = by_resource("workload_{}_excess", "{} usage minus request, floored at 0 for each measured replica.", GROUP)
MEMORY_MAX = Metric("workload_memory_usage_max_bytes", "Working set of the largest replica.", GROUP)
RSS_MAX = Metric(
    "workload_memory_rss_max_bytes",
    "Memory without page cache, of the largest replica, where the source has it.",
    GROUP,
)
THROTTLED = Metric(
    "workload_cpu_throttled_ratio",
    "Share of CPU periods throttled, in the worst replica, where the source has it.",
    GROUP,
)
WORST_REPLICA = Metric(
    "workload_memory_worst_replica_info",
    "The replica nearest its memory limit, only above 80% of the limit or while it leaks.",
    (*CONTAINER, "worst_pod", "node"),
)
SCHEDULED = by_resource(
    "workload_{}_scheduled", "{} that the scheduler charges for the workload's pods.", (*WORKLOAD, "node_pool")
)
REQUEST_TO_USAGE = Metric(
    "workload_request_to_usage_ratio", "Requests over usage, of the replicas that have both.", (*GROUP, "resource")
)
USAGE_TO_REQUEST = Metric(
    "workload_usage_to_request_ratio", "Usage over requests, of the replicas that have both.", (*GROUP, "resource")
)
USAGE_TO_LIMIT = Metric(
    "workload_usage_to_limit_ratio", "Usage over limit, of the worst replica.", (*GROUP, "resource")
)
LAST_OOM = Metric("workload_last_oom_timestamp_seconds", "When a replica was last OOM-killed.", CONTAINER)
OVERSIZE_ALLOWED = Metric(
    "workload_oversize_allowed", f'1 if the workload\'s pods have the annotation {ALLOW_OVERSIZE}: "true".', WORKLOAD
)


def collect(assessment: Assessment) -> Iterator[Samples]:
    tables, sums = assessment.tables, assessment.sums
    groups, containers, pods = tables.groups, tables.containers, tables.pods
    yield REPLICAS.samples(groups, sums.replicas)
    yield MEASURED.samples(groups, sums.measured_replicas)
    for resource in RESOURCES:
        fit, scheduled = sums.fit(resource), pods.scheduled(resource)
        yield REQUEST[resource].samples(groups, fit.request)
        yield LIMIT[resource].samples(groups, fit.limit)
        yield USAGE[resource].samples(groups, fit.usage)
        yield UNUSED[resource].samples(groups, fit.unused)
        yield EXCESS[resource].samples(groups, fit.excess)
        yield REQUEST_TO_USAGE.samples(groups, fit.request_to_usage, resource=resource)
        yield USAGE_TO_REQUEST.samples(groups, fit.usage_to_request, resource=resource)
        yield USAGE_TO_LIMIT.samples(groups, fit.usage_to_limit, resource=resource)
        yield SCHEDULED[resource].samples(tables.placements, sum_by(pods.placement, scheduled, len(tables.placements)))
    yield MEMORY_MAX.samples(groups, sums.fit("memory").usage_max)
    yield RSS_MAX.samples(groups, max_by(containers.group, containers.usage.memory_rss, len(groups)))
    yield THROTTLED.samples(groups, max_by(containers.group, containers.usage.throttled_ratio, len(groups)))
    yield LAST_OOM.samples(list(tables.last_oom_at), list(tables.last_oom_at.values()))
    yield _worst_replicas(assessment)
    yield OVERSIZE_ALLOWED.mapped(dict.fromkeys(sorted(assessment.advice.oversize_allowed()), 1))


def _worst_replicas(assessment: Assessment) -> Samples:
    tables = assessment.tables
    containers = tables.containers
    fullness = ratio(containers.used("memory"), containers.limit("memory"))
    fullest = argmax_by(containers.key, np.where(fullness > _NEAR_LIMIT, fullness, np.nan), len(tables.keys))
    # One series for each container, so that an alert can join on it. Nearness to the limit is the more urgent.
    row_by_key = {
        int(containers.key[row]): row for row in (*(leak.row for leak in assessment.leaks), *fullest[fullest >= 0])
    }
    rows = []
    for key, row in row_by_key.items():
        pod = tables.pods.records[containers.pod[row]]
        rows.append((*tables.keys[key], pod.name, pod.node or ""))
    return WORST_REPLICA.samples(rows, np.ones(len(rows)))


SUBJECT = Subject(
    "Workloads",
    [
        REPLICAS,
        MEASURED,
        *(pair[resource] for resource in RESOURCES for pair in (REQUEST, LIMIT, USAGE, UNUSED, EXCESS, SCHEDULED)),
        MEMORY_MAX,
        RSS_MAX,
        THROTTLED,
        WORST_REPLICA,
        REQUEST_TO_USAGE,
        USAGE_TO_REQUEST,
        USAGE_TO_LIMIT,
        LAST_OOM,
        OVERSIZE_ALLOWED,
    ],
    collect,
)

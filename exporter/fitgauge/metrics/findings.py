"""What is wrong with a workload, and what its namespace's policies have to do with it."""

from collections.abc import Iterator

import numpy as np

from fitgauge.analysis.findings import REASONS
from fitgauge.engine import Assessment
from fitgauge.metrics.metric import CONTAINER, Metric, Samples, Subject, by_resource
from fitgauge.model.resources import RESOURCES

_QUOTA = ("namespace", "quota", "resource")
FINDING = Metric("workload_finding", f"1 while the reason holds: {', '.join(REASONS)}.", (*CONTAINER, "reason"))
DEFAULTED = by_resource(
    "namespace_{}_defaulted_request", "{} that is charged only because a LimitRange set requests.", ("namespace",)
)
QUOTA_USED = Metric("quota_used_ratio", "Used over hard, for each resource of a ResourceQuota.", _QUOTA)
QUOTA_UNUSED = Metric("quota_unused_requests_ratio", "Unused requests of measured containers, over hard.", _QUOTA)


def collect(assessment: Assessment) -> Iterator[Samples]:
    namespaces = assessment.namespaces
    yield FINDING.samples(assessment.findings, np.ones(len(assessment.findings)))
    for resource in RESOURCES:
        yield DEFAULTED[resource].mapped(namespaces.defaulted_requests[resource])
    yield QUOTA_USED.mapped(namespaces.quota_fullness)
    yield QUOTA_UNUSED.mapped(namespaces.quota_unused)


SUBJECT = Subject("Findings", [FINDING, *DEFAULTED.values(), QUOTA_USED, QUOTA_UNUSED], collect)

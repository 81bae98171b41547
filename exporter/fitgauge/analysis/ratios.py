"""Requests against usage, for each container of each workload in each pool."""

from dataclasses import dataclass

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Floats, count_by, max_by, only, ratio, sum_by
from fitgauge.model.resources import RESOURCES


@dataclass(frozen=True, slots=True)
class Fit:
    """How well one resource's requests fit its use."""

    request: Floats
    limit: Floats
    usage: Floats
    usage_max: Floats
    unused: Floats
    excess: Floats
    request_to_usage: Floats
    usage_to_request: Floats
    usage_to_limit: Floats  # of the worst replica


@dataclass(frozen=True, slots=True)
class GroupSums:
    """Each column has a value for each of Tables.groups."""

    replicas: Floats
    measured_replicas: Floats
    fits: dict[str, Fit]  # by resource

    def fit(self, resource: str) -> Fit:
        return self.fits[resource]


def sum_groups(tables: Tables) -> GroupSums:
    group, size = tables.containers.group, len(tables.groups)
    return GroupSums(
        np.bincount(group, minlength=size).astype(np.float64),
        count_by(group, tables.containers.usage.measured, size),
        {resource: _fit(tables, resource) for resource in RESOURCES},
    )


def _fit(tables: Tables, resource: str) -> Fit:
    containers, size = tables.containers, len(tables.groups)
    group = containers.group
    request, limit, usage = containers.request(resource), containers.limit(resource), containers.used(resource)
    # An unmeasured replica's request must not be set against the other replicas' usage.
    paired = ~np.isnan(request - usage)
    paired_request, paired_usage = sum_by(group, only(request, paired), size), sum_by(group, only(usage, paired), size)
    return Fit(
        request=sum_by(group, request, size),
        limit=sum_by(group, limit, size),
        usage=sum_by(group, usage, size),
        usage_max=max_by(group, usage, size),
        unused=sum_by(group, np.maximum(request - usage, 0), size),
        excess=sum_by(group, np.maximum(usage - request, 0), size),
        request_to_usage=ratio(paired_request, paired_usage),
        usage_to_request=ratio(paired_usage, paired_request),
        usage_to_limit=max_by(group, ratio(usage, limit), size),
    )

"""What a namespace's LimitRanges and quotas do to its requests."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.ratios import GroupSums
from fitgauge.analysis.tables import Tables
from fitgauge.model.charging import charge_with
from fitgauge.model.resources import RESOURCES

QuotaKey = tuple[str, ...]  # namespace, quota, resource


class Namespaces(NamedTuple):
    defaulted_requests: dict[str, dict[tuple[str, ...], float]]  # by resource
    quota_fullness: dict[QuotaKey, float]
    quota_unused: dict[QuotaKey, float]


def defaulted_requests(tables: Tables, resource: str) -> dict[tuple[str, ...], float]:
    """By namespace: how much less the scheduler would charge without the requests that a LimitRange filled in."""
    held: dict[tuple[str, ...], float] = defaultdict(float)
    field = f"{resource}_request"
    with_defaults = {at for at, shape in enumerate(tables.shapes) for each in shape.containers if each.defaulted}
    for cohort in sorted(with_defaults):
        shape, replicas = tables.shapes[cohort], tables.replicas[cohort]
        if filled := {each.name: 0.0 for each in shape.containers if field in each.defaulted}:
            amount = charge_with(shape, resource, {}) - charge_with(shape, resource, filled)
            held[shape.workload.namespace,] += amount * replicas
    return {namespace: round(amount, 9) for namespace, amount in held.items()}


def quota_fullness(tables: Tables) -> dict[QuotaKey, float]:
    return {
        (quota.namespace, quota.name, resource): quota.used[resource] / hard
        for quota in tables.snapshot.quotas or ()
        for resource, hard in quota.hard.items()
        if hard and resource in quota.used
    }


def quota_unused(tables: Tables, sums: GroupSums) -> dict[QuotaKey, float]:
    """The share of each quota that unused requests take. Which pods a scoped quota counts is not worked out."""
    quotas = [quota for quota in tables.snapshot.quotas or () if not quota.scoped]
    shares: dict[QuotaKey, float] = {}
    for resource in RESOURCES if quotas else ():
        unused: dict[str, float] = defaultdict(float)
        for group, amount in zip(tables.groups, sums.fit(resource).unused.tolist(), strict=True):
            if group.role != "init" and not np.isnan(amount):
                unused[group.namespace] += amount
        for quota in quotas:
            for name in (resource, f"requests.{resource}"):
                if quota.hard.get(name) and quota.namespace in unused:
                    shares[quota.namespace, quota.name, name] = unused[quota.namespace] / quota.hard[name]
    return shares


def assess_namespaces(tables: Tables, sums: GroupSums) -> Namespaces:
    defaulted = {resource: defaulted_requests(tables, resource) for resource in RESOURCES}
    return Namespaces(defaulted, quota_fullness(tables), quota_unused(tables, sums))

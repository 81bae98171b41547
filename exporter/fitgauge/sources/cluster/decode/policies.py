"""Budgets, limit ranges and quotas, from JSON to records."""

import math
import re

import msgspec

from fitgauge.model import policies
from fitgauge.sources.cluster.decode.wire import Json, LabelSelector, Metadata, Quantities, Specified, Wire, amounts


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class _BudgetStatus(Wire):
    disruptions_allowed: int = 0


class _Budget(Wire):
    metadata: Metadata
    spec: _BudgetSpec | None = None
    status: _BudgetStatus | None = None


def decode_budget(raw: Json) -> policies.DisruptionBudget:
    budget = msgspec.json.decode(raw, type=_Budget)
    spec = budget.spec or _BudgetSpec()
    return policies.DisruptionBudget(
        budget.metadata.namespace,
        budget.metadata.name,
        spec.selector.selector() if spec.selector else None,
        budget.status.disruptions_allowed if budget.status else 0,
        always_allows_unhealthy=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        least_replicas=_least_replicas(spec),
    )


def _least_replicas(spec: _BudgetSpec) -> int | None:
    """Kubernetes rounds both percentages up."""
    if spec.min_available is None:
        return None if spec.max_unavailable in (0, "0%") else 1
    if isinstance(spec.min_available, int):
        return spec.min_available + 1
    percent = re.fullmatch(r"([0-9]{1,2})%", spec.min_available)
    return math.ceil(100 / (100 - int(percent[1]))) if percent else None


class _Limits(Wire):
    type: str
    min: Quantities | None = None
    max: Quantities | None = None
    default: Quantities | None = None
    default_request: Quantities | None = None
    max_limit_request_ratio: Quantities | None = None


class _LimitRangeSpec(Wire):
    limits: list[_Limits] | None = None


def decode_limit_range(raw: Json) -> policies.LimitRange:
    limit_range = msgspec.json.decode(raw, type=Specified[_LimitRangeSpec])
    items = tuple(
        policies.LimitRangeItem(
            item.type,
            amounts(item.min),
            amounts(item.max),
            amounts(item.default),
            amounts(item.default_request),
            amounts(item.max_limit_request_ratio),
        )
        for item in (limit_range.spec and limit_range.spec.limits) or ()
    )
    return policies.LimitRange(limit_range.metadata.namespace, limit_range.metadata.name, items)


class _QuotaPart(Wire):
    hard: Quantities | None = None
    used: Quantities | None = None
    scopes: list[str] | None = None
    scope_selector: dict[str, object] | None = None


class _Quota(Wire):
    metadata: Metadata
    spec: _QuotaPart | None = None
    status: _QuotaPart | None = None


def decode_quota(raw: Json) -> policies.Quota:
    quota = msgspec.json.decode(raw, type=_Quota)
    spec, status = quota.spec or _QuotaPart(), quota.status or _QuotaPart()
    return policies.Quota(
        quota.metadata.namespace,
        quota.metadata.name,
        amounts(status.hard or spec.hard),
        amounts(status.used),
        scoped=bool(spec.scopes or spec.scope_selector),
    )

"""Horizontal and vertical pod autoscalers, from JSON to records."""

import msgspec

from fitgauge.model import policies
from fitgauge.model.workload import Workload
from fitgauge.sources.cluster.decode.wire import Json, Metadata, Reference, Specified, Wire


class _Target(Wire):
    average_utilization: float | None = None


class _ResourceMetric(Wire):
    name: str
    target: _Target
    container: str | None = None


class _Metric(Wire):
    resource: _ResourceMetric | None = None
    container_resource: _ResourceMetric | None = None


class _HorizontalSpec(Wire):
    scale_target_ref: Reference
    min_replicas: int = 1
    max_replicas: int = 1
    metrics: list[_Metric] | None = None
    v1_cpu_percent: float | None = msgspec.field(default=None, name="targetCPUUtilizationPercentage")


class _HorizontalStatus(Wire):
    current_replicas: int | None = None


class _Horizontal(Wire):
    metadata: Metadata
    spec: _HorizontalSpec | None = None
    status: _HorizontalStatus | None = None


def decode_horizontal_autoscaler(raw: Json) -> policies.HorizontalAutoscaler | None:
    autoscaler = msgspec.json.decode(raw, type=_Horizontal)
    if not (spec := autoscaler.spec):
        return None
    targets = [
        policies.UtilizationTarget(metric.name, metric.target.average_utilization / 100, metric.container)
        for entry in spec.metrics or ()
        if (metric := entry.resource or entry.container_resource) and metric.target.average_utilization
    ]
    if not spec.metrics:  # with no metric at all, Kubernetes aims at 80% of the CPU request
        targets = [policies.UtilizationTarget("cpu", (spec.v1_cpu_percent or 80) / 100)]
    target = Workload(autoscaler.metadata.namespace, spec.scale_target_ref.kind, spec.scale_target_ref.name)
    current = autoscaler.status.current_replicas if autoscaler.status else None
    only_utilization = len(targets) >= len(spec.metrics or ())
    return policies.HorizontalAutoscaler(
        autoscaler.metadata.name,
        target,
        tuple(targets),
        spec.min_replicas,
        spec.max_replicas,
        current,
        only_utilization,
    )


class _UpdatePolicy(Wire):
    update_mode: str | bool = "Auto"  # YAML reads an unquoted Off as false


class _ContainerPolicy(Wire):
    container_name: str = ""
    mode: str | bool | None = None
    controlled_resources: list[str] | None = None
    controlled_values: str | None = None


class _ResourcePolicy(Wire):
    container_policies: list[_ContainerPolicy] | None = None


class _VerticalSpec(Wire):
    target_ref: Reference | None = None
    update_policy: _UpdatePolicy | None = None
    resource_policy: _ResourcePolicy | None = None


def decode_vertical_autoscaler(raw: Json) -> policies.VerticalAutoscaler | None:
    autoscaler = msgspec.json.decode(raw, type=Specified[_VerticalSpec])
    if not (spec := autoscaler.spec) or not spec.target_ref:
        return None
    target = Workload(autoscaler.metadata.namespace, spec.target_ref.kind, spec.target_ref.name)
    mode = (spec.update_policy or _UpdatePolicy()).update_mode
    listed = (spec.resource_policy and spec.resource_policy.container_policies) or ()
    return policies.VerticalAutoscaler(
        autoscaler.metadata.name, target, str(mode or "Off"), tuple(map(_container_policy, listed))
    )


def _container_policy(policy: _ContainerPolicy) -> policies.ContainerPolicy:
    resources = ("cpu", "memory") if policy.controlled_resources is None else tuple(policy.controlled_resources)
    off = policy.mode in ("Off", False)
    sets_limits = policy.controlled_values != "RequestsOnly"
    return policies.ContainerPolicy(policy.container_name, () if off else resources, sets_limits)

"""Deployments, StatefulSets, DaemonSets, CronJobs and Namespaces, from JSON to records."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from sys import intern

import msgspec
from msgspec.structs import replace

from fitgauge.model.controller import Controller, Namespace
from fitgauge.model.pod import Container, Labels, Pod, PodShape
from fitgauge.model.settings import Settings
from fitgauge.model.workload import Workload
from fitgauge.sources.cluster.decode.containers import container_specs, read_containers
from fitgauge.sources.cluster.decode.pod_wire import PodSpec, Traits
from fitgauge.sources.cluster.decode.processes import take_processes
from fitgauge.sources.cluster.decode.shapes import own_sidecars, shape_and_labels, shared_labels
from fitgauge.sources.cluster.decode.wire import Json, Metadata, Named, Wire, text_values


class _TemplateMetadata(Wire):
    labels: dict[str, object] | None = None
    annotations: dict[str, object] | None = None


class _Template(Wire):
    metadata: _TemplateMetadata | None = None
    spec: msgspec.Raw = msgspec.Raw()  # decoded apart, so that an odd one costs only the template


class _JobSpec(Wire):
    template: _Template | None = None


class _JobTemplate(Wire):
    spec: _JobSpec | None = None


class _Spec(_JobSpec):
    replicas: int | None = None
    job_template: _JobTemplate | None = None


class _Status(Wire):
    replicas: int = 0
    current_number_scheduled: int = 0
    number_misscheduled: int = 0


class _Controller(Wire):
    metadata: Metadata
    spec: _Spec | None = None
    status: _Status | None = None


_decode = msgspec.json.Decoder(_Controller).decode


def decode_controller(raw: Json, settings: Settings, kind: str) -> Controller:
    controller = _decode(raw)
    metadata, spec = controller.metadata, controller.spec or _Spec()
    identity = Workload(intern(metadata.namespace), kind, metadata.name)
    template = ((spec.job_template and spec.job_template.spec) or spec).template or _Template()
    labels = text_values(template.metadata.labels if template.metadata else None)
    has_no_pod = kind == "CronJob" or spec.replicas == 0 or controller.status == _Status()
    shape: PodShape | None = None
    containers: tuple[Container, ...] = ()
    with contextlib.suppress(ValueError):  # without a readable template it is still a link in an owner chain
        traits = _traits(identity, template, labels)
        shape = shape_and_labels(traits, settings)[0] if has_no_pod else None
        containers = shape.containers if shape else read_containers(traits, own_sidecars(settings))[0]
    return Controller(
        identity,
        metadata.parent(),
        shared_labels(metadata.labels or {}),
        shape,
        shared_labels(labels),
        metadata.uid,
        containers,
    )


def decode_namespace(raw: Json) -> Namespace:
    metadata = msgspec.json.decode(raw, type=Named).metadata
    return Namespace(intern(metadata.name), metadata.uid, shared_labels(metadata.labels or {}))


def without_lent_templates(controllers: Iterable[Controller], pods: Sequence[Pod]) -> dict[Workload, Controller]:
    """A Deployment that a Rollout's `workloadRef` names has no mark of it, but the Rollout's pods have its labels."""
    found = {controller.identity: controller for controller in controllers}
    idle = [each for each in found.values() if each.shape and each.identity.kind == "Deployment"]
    if not idle:
        return found
    rollouts: defaultdict[tuple[str, tuple[str, str]], set[Labels]] = defaultdict(set)
    for namespace, labels in {(pod.namespace, pod.labels) for pod in pods if pod.shape.workload.kind == "Rollout"}:
        for pair in labels.pairs:
            rollouts[namespace, pair].add(labels)
    for deployment in idle:
        having = [rollouts[deployment.identity.namespace, pair] for pair in deployment.pod_labels.pairs]
        if having and set.intersection(*sorted(having, key=len)):
            found[deployment.identity] = replace(deployment, shape=None)
    return found


def _traits(identity: Workload, template: _Template, labels: dict[str, str]) -> Traits:
    spec = msgspec.json.decode(template.spec, type=PodSpec)
    _default_requests(spec)
    return Traits(
        workload=identity,
        owner=None,
        labels=labels,
        annotations=text_values(template.metadata.annotations if template.metadata else None),
        processes=take_processes(spec),
        spec=spec,
        reported={},
        pod_reported=(None, None),
        qos_class=None,
        resize_infeasible=False,
    )


def _default_requests(spec: PodSpec) -> None:
    """The API server copies a limit to an absent request in a pod, but not in a template."""
    requested: set[str] = set()
    for container in container_specs(spec):
        if resources := container.resources:
            resources.requests = (resources.limits or {}) | (resources.requests or {})
            requested.update(resources.requests)
    if whole := spec.resources:
        unclaimed = {name: limit for name, limit in (whole.limits or {}).items() if name not in requested}
        whole.requests = unclaimed | (whole.requests or {})

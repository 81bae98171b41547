"""What replicas have in common, worked out once and held once."""

from collections.abc import Mapping
from sys import intern
from typing import TypeVar
from weakref import WeakValueDictionary

from fitgauge.model.platforms import FARGATE_CAPACITY, platform_by_pod
from fitgauge.model.pod import MIRROR, Amounts, Charge, Container, Labels, PodShape
from fitgauge.model.requests import ResourceList, resize_aware_total, spec_total
from fitgauge.model.resources import COMPUTE
from fitgauge.model.settings import Settings
from fitgauge.model.sidecars import OTHER
from fitgauge.model.workload import group_of
from fitgauge.sources.cluster.decode import placement
from fitgauge.sources.cluster.decode.containers import read_containers, size
from fitgauge.sources.cluster.decode.pod_wire import PodSpec, Traits
from fitgauge.sources.cluster.decode.variants import variant_of
from fitgauge.sources.cluster.decode.wire import amounts, held_once

_KEPT_ANNOTATIONS = (
    MIRROR,
    FARGATE_CAPACITY,
    "cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/do-not-",
    "fitgauge.io/",
    "sidecar.istio.io/proxyCPU",
    "sidecar.istio.io/proxyMemory",
)
_NO_CHARGE = Charge()
_NO_POD_LEVEL = size(None, None, None)

_Shared = TypeVar("_Shared", PodShape, Labels)
_in_use: WeakValueDictionary[int, PodShape | Labels] = WeakValueDictionary()
_last: tuple[Traits, Settings, PodShape, Labels] | None = None


def shape_and_labels(traits: Traits, settings: Settings) -> tuple[PodShape, Labels]:
    """A list is in the order of names, so most pods come straight after a replica and can take its answer."""
    global _last
    last = _last
    if last is None or last[1] is not settings or last[0] != traits:
        last = _last = traits, settings, _shared(_shape(traits, settings)), shared_labels(traits.labels)
    return last[2:]


def shared_labels(labels: Mapping[str, str]) -> Labels:
    # Values can be unique to a pod, and Python 3.12 never frees an interned string.
    return _shared(Labels(tuple(sorted([held_once((intern(key), value)) for key, value in labels.items()]))))


def _shared(record: _Shared) -> _Shared:
    """The equal record that another pod already holds, if there is one."""
    existing = _in_use.setdefault(hash(record), record)
    return existing if isinstance(existing, type(record)) and existing == record else record


def _shape(traits: Traits, settings: Settings) -> PodShape:
    spec, labels, infeasible = traits.spec, traits.labels, traits.resize_infeasible
    containers, demands = read_containers(traits, own_sidecars(settings))
    overhead = amounts(spec.overhead)
    pod_level = size(spec.resources, *traits.pod_reported) if spec.resources else _NO_POD_LEVEL
    specified = scheduled = _charge(spec_total(demands, pod_level.demand.spec, overhead))
    if infeasible or not all(demand.settled for demand in (*demands, pod_level.demand)):
        scheduled = _charge(resize_aware_total(demands, pod_level.demand, overhead, infeasible=infeasible))
    one_per_node, zone_spread, other_constraints = placement.constraints(spec, labels)
    node_filter, repelled = placement.node_filter(spec), spec.affinity and spec.affinity.pod_anti_affinity
    grace = spec.termination_grace_period_seconds
    return PodShape(
        workload=traits.workload,
        owner=traits.owner,
        containers=containers,
        scheduled=scheduled,
        specified=specified,
        group=group_of(labels, settings.workloads.group_by_labels),
        pod_level=pod_level.spec,
        overhead=_charge(overhead),
        qos_class=intern(traits.qos_class or _qos_class(containers, pod_level.spec)),
        resize_infeasible=infeasible,
        annotations=tuple([pair for pair in traits.annotations.items() if pair[0].startswith(_KEPT_ANNOTATIONS)]),
        priority=spec.priority,
        restart_policy=intern(spec.restart_policy),
        grace_seconds=30 if grace is None else grace,
        disk_volumes=placement.disk_volumes(spec),
        tolerates_karpenter_disruption=placement.tolerates_karpenter_disruption(spec),
        host_ports=placement.host_ports(spec),
        one_per_node=one_per_node,
        other_constraints=other_constraints,
        node_filter=node_filter,
        placeholder=_may_be_of_negative_priority(spec) and _only_waits(containers, traits),
        virtual_machine=labels.get("kubevirt.io") == "virt-launcher",
        runtime_class=intern(spec.runtime_class_name or ""),
        variant=variant_of(labels, traits.annotations),
        zone_spread=zone_spread,
        anti_affinity=repelled is not None,
        platform=platform_by_pod(labels, traits.annotations, node_filter),
    )


def _may_be_of_negative_priority(spec: PodSpec) -> bool:
    """A template has only the name of its class."""
    return bool(spec.priority_class_name) if spec.priority is None else spec.priority < 0


def _only_waits(containers: tuple[Container, ...], traits: Traits) -> bool:
    pairs = zip(containers, traits.processes, strict=True)
    own = [process for container, process in pairs if container.role != "init" and not container.injected]
    return bool(own) and all(process.only_waits for process in own)


def own_sidecars(settings: Settings) -> tuple[tuple[str, str], ...]:
    named = [(pattern, product) for product, patterns in settings.sidecars.products.items() for pattern in patterns]
    return (*named, *[(pattern, OTHER) for pattern in settings.sidecars.names])


def _charge(total: ResourceList) -> Charge:
    if not total:
        return _NO_CHARGE
    others = sorted([pair for pair in total.items() if pair[0] not in COMPUTE])
    return held_once(Charge(total.get("cpu"), total.get("memory"), tuple(others)))


def _qos_class(containers: tuple[Container, ...], pod_level: Amounts) -> str:
    sizes = [pod_level] if pod_level != Amounts() else [container.spec for container in containers]
    pairs = [(each.request(name), each.limit(name)) for each in sizes for name in COMPUTE]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"

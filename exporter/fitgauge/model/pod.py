"""A pod, reduced to what fitgauge uses. Times are Unix seconds; None is unset or unknown."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.record import Record
from fitgauge.model.resources import COMPUTE, FURTHER, RESOURCES
from fitgauge.model.runtime import Runtime
from fitgauge.model.workload import OwnerReference, Workload

Role = Literal["app", "sidecar", "init"]
Pairs = tuple[tuple[str, str], ...]

ALLOW_OVERSIZE = "fitgauge.io/allow-oversize"
FINISHED_PHASES = ("Succeeded", "Failed")
KILLED = 137  # the exit code after SIGKILL
MIRROR = "kubernetes.io/config.mirror"


class Amounts(Record, frozen=True, omit_defaults=True):
    """Requests and limits, in cores and bytes."""

    cpu_request: float | None = None
    cpu_limit: float | None = None
    memory_request: float | None = None
    memory_limit: float | None = None
    others: tuple[tuple[str, float | None, float | None], ...] = ()  # resource, request, limit

    @classmethod
    def of(cls, requests: Mapping[str, float | None], limits: Mapping[str, float | None]) -> "Amounts":
        """From amounts by resource. Resources that are not declared are left out."""
        others = [(name, requests.get(name), limits.get(name)) for name in FURTHER]
        named = (requests.get("cpu"), limits.get("cpu"), requests.get("memory"), limits.get("memory"))
        return cls(*named, tuple([each for each in others if each[1:] != (None, None)]))

    def request(self, resource: str) -> float | None:
        if resource in COMPUTE:
            return self.cpu_request if resource == "cpu" else self.memory_request
        return next((request for name, request, _ in self.others if name == resource), None)

    def limit(self, resource: str) -> float | None:
        if resource in COMPUTE:
            return self.cpu_limit if resource == "cpu" else self.memory_limit
        return next((limit for name, _, limit in self.others if name == resource), None)

    def requests(self) -> dict[str, float]:
        """Those that are set, by resource."""
        return {name: amount for name in RESOURCES if (amount := self.request(name)) is not None}

    def limits(self) -> dict[str, float]:
        return {name: amount for name in RESOURCES if (amount := self.limit(name)) is not None}


class Charge(Record, frozen=True):
    """A pod's effective requests."""

    cpu: float | None = None
    memory: float | None = None
    others: tuple[tuple[str, float], ...] = ()

    def get(self, resource: str) -> float | None:
        return getattr(self, resource) if resource in COMPUTE else dict(self.others).get(resource)

    def of(self, resource: str) -> float:
        return self.get(resource) or 0.0


class Container(Record, frozen=True):
    name: str
    role: Role
    spec: Amounts
    in_force: Amounts  # differs from `spec` during an in-place resize
    sidecar: str = ""  # the product, for the role `sidecar`
    in_init_list: bool = False  # an ordinary init container or a native sidecar
    injected: bool = False  # known to come from a webhook, so no template has it
    defaulted: tuple[str, ...] = ()  # the fields of Amounts that a LimitRange filled
    runtime: Runtime | None = None
    gpus: tuple[tuple[str, float], ...] = ()  # its requests of them, by resource. They are never advised on
    start_seconds: float | None = None  # that its startup probe, or else its liveness probe, allows for a start
    boosted: bool = False  # a VPA has raised its CPU for its start


class Labels(Record, frozen=True, weakref=True, gc=True):
    """Sorted by key. Pods with equal labels share one instance, so `id` can key a cache for one tick."""

    pairs: Pairs = ()


class PodShape(Record, frozen=True, weakref=True, gc=True):
    """What replicas have in common. Equal shapes share one instance, so `id` can key a cache for one tick."""

    workload: Workload  # as far as the pod alone tells; Snapshot.workload_of has the answer
    owner: OwnerReference | None  # the controller, else the first owner
    containers: tuple[Container, ...]  # the init list in order, then the others
    scheduled: Charge  # resize-aware, as the scheduler and Cluster Autoscaler count
    specified: Charge  # by the spec alone, as the descheduler counts
    group: str | None = None  # the value of the first `groupByLabels` label
    pod_level: Amounts = Amounts()
    overhead: Charge = Charge()
    qos_class: str = "BestEffort"
    resize_infeasible: bool = False
    annotations: Pairs = ()  # only those that fitgauge reads: others can hold secrets
    priority: int | None = None
    restart_policy: str = "Always"
    grace_seconds: int = 30
    disk_volumes: tuple[str, ...] = ()  # hostPath, and emptyDir that is not in memory
    tolerates_karpenter_disruption: bool = False
    host_ports: tuple[str, ...] = ()  # "TCP/8080"
    one_per_node: bool = False  # required anti-affinity to its own labels, by host name
    other_constraints: tuple[str, ...] = ()  # scheduling constraints that are present but not described here
    node_filter: NodeFilter = NodeFilter()
    placeholder: bool = False  # it only reserves room: it does nothing, at a negative priority
    virtual_machine: bool = False
    runtime_class: str = ""
    variant: str = ""  # tells the templates apart where one owner is known to have several, such as Ray's groups
    zone_spread: bool = False  # its replicas must be spread over the zones
    anti_affinity: bool = False  # to any pod, required or preferred
    platform: str = ""  # Fargate or Autopilot, as far as the pod alone tells; its node may tell too

    def annotation(self, key: str) -> str | None:
        for name, value in self.annotations:
            if name == key:
                return value
        return None


class Termination(Record, frozen=True):
    reason: str
    finished_at: float | None
    exit_code: int = 0


class ContainerState(Record, frozen=True):
    started_at: float | None = None  # None unless it is running
    restarts: int = 0
    waiting_reason: str = ""
    last_termination: Termination | None = None  # the current state if it has ended, else the previous one
    last_oom_at: float | None = None
    last_killed_at: float | None = None  # exit code 137, with no cause given
    restarted_at: float | None = None  # when its previous life ended. No restart follows the ending of a pod's last


class Pod(Record, frozen=True):
    namespace: str
    name: str
    uid: str
    node: str | None
    phase: str
    shape: PodShape
    labels: Labels
    states: tuple[ContainerState, ...]  # one for each of shape.containers
    created_at: float | None = None
    started_at: float | None = None
    deleted_at: float | None = None
    ready: bool | None = None
    nominated_node: str | None = None
    evicted_at: float | None = None  # by the kubelet, for node pressure or a storage limit
    evicted_for: str = ""  # the resource that the kubelet named
    evicted_using: tuple[tuple[str, float], ...] = ()  # bytes of memory, of the containers that it named
    lacks: tuple[str, ...] = ()  # unschedulable: the resources that the scheduler found insufficient
    # Evicted, restarted or killed.
    has_incidents: bool = msgspec.field(default=False, name="troubled")

    @property
    def finished(self) -> bool:
        return self.phase in FINISHED_PHASES

    @property
    def evicted_for_memory_at(self) -> float | None:
        """Or for an unknown cause. An eviction for disk space says nothing about CPU or memory."""
        return self.evicted_at if self.evicted_for in ("", "memory") else None

"""What a kubelet would know about a pod, and the status that it would report."""

import hashlib
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from kubernetes.utils import parse_quantity

# On a pod: "creating" keeps it in ContainerCreating; "manual" leaves its status and its deletion to the test.
STATE_ANNOTATION = "lab/state"
_CFS_PERIODS_A_SECOND = 10
# What is said of an evicted pod's containers, which are removed before the kubelet has seen them end.
_LOST = {"terminated": {"reason": "ContainerStatusUnknown", "exitCode": 137, "startedAt": None, "finishedAt": None}}


def rfc3339(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Usage:
    cpu: float = 0.01
    memory: int = 32 * 2**20
    page_cache: int = 0  # the part of `memory`, the working set, that is not RSS
    throttled: float = 0.0  # share of CFS periods; reported only under a CPU limit
    waiting: float = 0.0  # share of the time in which it waits for CPU


@dataclass
class Container:
    spec: dict
    is_init: bool
    resources: dict  # in force
    allocated: dict  # ahead of those during a resize
    usage: Usage = field(default_factory=Usage)
    started: float = field(default_factory=time.time)
    counted_until: float = field(default_factory=time.time)
    cpu_seconds: float = 0.001  # metrics-server drops a pod whose counter is zero
    periods: float = 0.0
    throttled_periods: float = 0.0
    waited_seconds: float = 0.001  # a kernel that keeps count has some for every container
    restarts: int = 0
    last_termination: dict | None = None
    waiting: str | None = None

    @property
    def name(self):
        return self.spec["name"]

    @property
    def runs_once(self):
        return self.is_init and self.spec.get("restartPolicy") != "Always"

    def count_until(self, now):
        elapsed, self.counted_until = now - self.counted_until, now
        self.cpu_seconds += self.usage.cpu * elapsed
        self.waited_seconds += self.usage.waiting * elapsed
        periods = _CFS_PERIODS_A_SECOND * elapsed if self.usage.cpu else 0  # only those in which it ran count
        self.periods += periods
        self.throttled_periods += periods * self.usage.throttled

    def termination(self, reason, exit_code, **details):
        times = {"startedAt": rfc3339(self.started), "finishedAt": rfc3339(time.time())}
        return {"reason": reason, "exitCode": exit_code} | times | details

    def restart(self, termination, waiting):
        if not self.waiting:
            self.last_termination = termination
        self.waiting = waiting
        self.restarts += not waiting  # it counts once the container runs again
        self.started = self.counted_until = time.time()
        self.cpu_seconds, self.waited_seconds, self.periods, self.throttled_periods = 0.001, 0.001, 0.0, 0.0


class Pod:
    def __init__(self, manifest):
        self.manifest = manifest
        metadata, spec = manifest["metadata"], manifest["spec"]
        self.namespace, self.name, self.uid = metadata["namespace"], metadata["name"], metadata["uid"]
        self.node = spec["nodeName"]
        self.address = "127.2.{}.{}".format(*hashlib.sha256(self.uid.encode()).digest())
        self.started = time.time()
        self.containers = {
            each["name"]: Container(each, key == "initContainers", each.get("resources", {}), each.get("resources", {}))
            for key in ("initContainers", "containers")
            for each in spec.get(key, [])
        }
        self.ending = None  # the fields of a final status
        self.resize_infeasible = False
        self.reported = None
        self.reporting = threading.Lock()

    @property
    def held_in(self):
        return self.manifest["metadata"].get("annotations", {}).get(STATE_ANNOTATION)

    def running_containers(self):
        finished = self.ending or self.manifest["status"].get("phase") in ("Succeeded", "Failed")
        if finished or self.held_in == "creating":
            return []
        return [each for each in self.containers.values() if not each.runs_once and not each.waiting]

    def container_id(self, container):
        return hashlib.sha256(f"{self.uid}{container.name}{container.restarts}".encode()).hexdigest()

    def resize(self, allocatable):
        """Allocates the spec's resources, unless they exceed the whole node. The next call puts them in force."""
        for container in self.containers.values():
            container.resources = container.allocated
        spec = self.manifest["spec"]
        wanted = {
            each["name"]: each.get("resources", {}) for each in spec.get("initContainers", []) + spec["containers"]
        }
        if all(self.containers[name].resources == resources for name, resources in wanted.items()):
            self.resize_infeasible = False
            return
        lasting = [resources for name, resources in wanted.items() if not self.containers[name].runs_once]
        self.resize_infeasible = any(
            sum(parse_quantity(each.get("requests", {}).get(resource, 0)) for each in lasting)
            > parse_quantity(allocatable[resource])
            for resource in ("cpu", "memory")
        )
        if not self.resize_infeasible:
            for name, resources in wanted.items():
                self.containers[name].allocated = resources

    def end(self, phase, container_reason, exit_code, **fields):
        """Native sidecars are stopped, and here they outlast the grace period."""
        self.ending, self._ended = {"phase": phase} | fields, time.time()
        self._final = {
            name: each.termination(*(("Error", 137) if each.is_init else (container_reason, exit_code)))
            for name, each in self.containers.items()
        }

    @property
    def evicted(self):
        return bool(self.ending) and self.ending.get("reason") == "Evicted"

    def status(self, host_address):
        """A strategic merge patch."""
        statuses = {each.name: self._container_status(each) for each in self.containers.values()}
        ready = all(status["ready"] for status in statuses.values())
        conditions = [self._condition(kind, True) for kind in ("PodScheduled", "Initialized")]
        conditions += [self._condition(kind, ready) for kind in ("ContainersReady", "Ready")]
        resizing = any(each.allocated != each.resources for each in self.containers.values())
        conditions += self._passing_condition("PodResizePending", self.resize_infeasible, reason="Infeasible")
        conditions += self._passing_condition("PodResizeInProgress", resizing)
        return {
            "phase": "Pending" if self.held_in == "creating" else "Running",
            "startTime": rfc3339(self.started),
            "hostIP": host_address,
            "podIP": host_address if self.manifest["spec"].get("hostNetwork") else self.address,
            "conditions": conditions,
            "initContainerStatuses": [statuses[name] for name, each in self.containers.items() if each.is_init],
            "containerStatuses": [statuses[name] for name, each in self.containers.items() if not each.is_init],
        } | (self.ending or {})

    def _condition(self, kind, holds):
        at = self._ended if self.ending and not holds else self.started
        return {"type": kind, "status": str(holds), "lastTransitionTime": rfc3339(at)}

    def _passing_condition(self, kind, holds, **fields):
        """One that is absent while it does not hold."""
        if holds:
            return [self._condition(kind, True) | fields]
        had = any(each["type"] == kind for each in self.manifest["status"].get("conditions", []))
        return [{"type": kind, "$patch": "delete"}] if had else []

    def _container_status(self, container):
        status = {"name": container.name, "image": container.spec["image"], "imageID": ""}
        status |= {"restartCount": container.restarts, "ready": False, "started": False}
        if self.held_in == "creating":
            return status | {"state": {"waiting": {"reason": "ContainerCreating"}}}
        if self.evicted and not container.runs_once:
            return status | {"state": _LOST, "lastState": _LOST, "restartCount": container.restarts + 1}
        status |= {
            "containerID": f"containerd://{self.container_id(container)}",
            "resources": container.resources,
            "allocatedResources": container.allocated.get("requests", {}),
            "lastState": {"terminated": container.last_termination} if container.last_termination else {},
        }
        started = rfc3339(container.started)
        if container.runs_once:
            completed = {"reason": "Completed", "exitCode": 0, "startedAt": started, "finishedAt": started}
            return status | {"ready": True, "state": {"terminated": completed}}
        if self.ending:
            return status | {"state": {"terminated": self._final[container.name]}}
        if container.waiting:
            return status | {"state": {"waiting": {"reason": container.waiting}}}
        return status | {"ready": True, "started": True, "state": {"running": {"startedAt": started}}}

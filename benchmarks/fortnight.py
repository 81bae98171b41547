"""A cluster's last 14 days, as cAdvisor and kube-state-metrics would have told them to Prometheus."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.remote_write import encoded_labels
from fitgauge.history.layout import DAY, HOUR, WINDOW_SECONDS, Floats, Indexes
from tests import builders

NOW = 1_767_966_000  # 2026-01-09 13:40 UTC
START = NOW - WINDOW_SECONDS
_SCRAPE_SECONDS = 60
_NAMESPACES, _NODES = 50, 60
_CRON_JOB_SECONDS = 240
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"

_Samples = tuple[bytes, Indexes, Floats]


@dataclass
class _Workload:
    namespace: str
    kind: str
    name: str
    cores: float
    memory: float
    limited: bool
    throttling: float  # the share of its periods, at its busiest
    has_probe: bool
    was_cut: bool  # in its last rollout
    is_killed: bool  # once in each life, after a day


class _Life:
    def __init__(self, workload: _Workload, owner: tuple[str, str], replica: int, start: int, end: int) -> None:
        self.workload, self.owner, self.start, self.end = workload, owner, start, end
        self.pod = f"{owner[1]}-{_letters(f'{owner}{replica}', 5)}"
        self._digest = hashlib.sha256(self.pod.encode()).hexdigest()
        self._node_number = int(self._digest[:4], 16) % _NODES
        self._totals = np.zeros((5, 1))  # of its counters

    def samples(self, start: int, end: int, random: np.random.Generator) -> Iterator[_Samples]:
        seconds = _scrapes(max(start, self.start), min(end, self.end), self._node_number)
        if not (count := len(seconds)):
            return
        workload, times = self.workload, seconds * 1000 + random.integers(0, 900, count)  # cAdvisor's own times
        load = (1 + 0.5 * np.sin(seconds * 2 * np.pi / DAY)) * random.lognormal(0, 0.3, count)
        periods = np.rint(np.minimum(300 * load, 600))
        throttled = random.binomial(periods.astype(int), np.minimum(workload.throttling * load / 2, 1))
        waiting = [0.01 * load * _SCRAPE_SECONDS, np.where(load > 2.5, 0.001, 0)]  # for CPU, and for memory
        steps = [workload.cores * load * _SCRAPE_SECONDS, periods, throttled, *waiting]
        counters = self._totals + np.cumsum(steps, axis=1)
        self._totals = counters[:, -1:]
        memory = workload.memory * (0.9 + 0.1 * load) // 4096 * 4096
        yield self._cadvisor("container_memory_working_set_bytes"), times, memory
        yield self._cadvisor("container_cpu_usage_seconds_total"), times, counters[0].round(6)
        if workload.limited:
            yield self._cadvisor("container_cpu_cfs_periods_total"), times, counters[1]
            yield self._cadvisor("container_cpu_cfs_throttled_periods_total"), times, counters[2]
        yield self._cadvisor("container_pressure_cpu_waiting_seconds_total"), times, counters[3].round(6)
        yield self._cadvisor("container_pressure_memory_waiting_seconds_total"), times, counters[4].round(6)
        yield self._cadvisor("container_oom_events_total"), times, np.zeros(count)
        yield _owner("pod", {"pod": self.pod}, workload.namespace, self.owner, seconds)
        yield from self._state(seconds)

    def _state(self, seconds: Indexes) -> Iterator[_Samples]:
        def series(name: str, value: Any, since: int = 0, **labels: str) -> _Samples:
            own = {"namespace": self.workload.namespace, "pod": self.pod, "uid": self._digest[:36]}
            own |= {"container": "app"} if name.startswith("container") else {}
            labels = {"__name__": f"kube_pod_{name}", "job": "kube-state-metrics"} | own | labels
            times = seconds[seconds >= since]
            return encoded_labels(labels), times * 1000, np.ones(len(times)) * value

        cores, mib = self._requests()
        yield series("container_resource_requests", cores, resource="cpu", unit="core")
        yield series("container_resource_requests", mib * 2**20, resource="memory", unit="byte")
        yield series("container_resource_limits", 2 * mib * 2**20, resource="memory", unit="byte")
        if self.workload.limited:
            yield series("container_resource_limits", cores, resource="cpu", unit="core")
        yield series("status_reason", 0, reason="Evicted")
        killed_at = self.start + DAY if self.workload.is_killed else NOW + DAY
        yield series("container_status_restarts_total", seconds >= killed_at)
        if seconds[-1] >= killed_at:
            yield series("container_status_last_terminated_reason", 1, killed_at, reason="OOMKilled")
            yield series("container_status_last_terminated_exitcode", 137, killed_at)
            yield series("container_status_last_terminated_timestamp", killed_at, killed_at)

    def _requests(self) -> tuple[float, int]:
        """In cores and MiB."""
        more = 2 if self.workload.was_cut and self.end < NOW else 1
        return round(self.workload.cores * 4000) * more / 1000, round(self.workload.memory * 2 / 2**20)

    def _cadvisor(self, name: str) -> bytes:
        workload, digest = self.workload, self._digest
        cgroup = (
            f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{digest[:36]}.slice/cri-{digest}.scope"
        )
        place = {"namespace": workload.namespace, "pod": self.pod, "container": "app", "id": cgroup, "name": digest}
        target = {"job": "kubelet", "node": f"n{self._node_number}", "instance": f"10.0.0.{self._node_number}:10250"}
        return encoded_labels({"__name__": name, "image": f"registry.example/{workload.name}:1"} | place | target)

    def manifest(self) -> dict[str, Any]:
        workload = self.workload
        cores, mib = self._requests()
        cpu, probe = (
            f"{cores * 1000:.0f}m",
            {"livenessProbe": {"initialDelaySeconds": 30}} if workload.has_probe else {},
        )
        is_job = workload.kind == "CronJob"
        pod: dict[str, Any] = builders.pod(
            self.pod,
            [builders.container("app", cpu, f"{mib}Mi", cpu if workload.limited else None, f"{2 * mib}Mi", **probe)],
            statuses=[builders.status(started=self.start)],
            namespace=workload.namespace,
            node=f"n{self._node_number}",
            owner=(workload.kind, workload.name),
            labels={} if is_job else {"pod-template-hash": self.owner[1].rpartition("-")[2]},
            created=self.start,
        )
        return pod


class Fortnight:
    def __init__(self, workloads: int) -> None:
        self._random = random = np.random.default_rng(0)
        self._lives: list[_Life] = []
        self._owners: list[tuple[_Workload, tuple[str, str], int, int]] = []  # and when each came and went
        for number in range(workloads):
            limited = number % 2 == 0
            workload = _Workload(
                namespace=f"team-{int(_NAMESPACES * random.random() ** 2)}",  # a few large ones, and many small
                kind="CronJob" if number % 50 == 49 else "Deployment",
                name=f"service{number}",
                cores=0.01 + random.lognormal(-3, 1),
                memory=random.lognormal(19.5, 0.8),
                limited=limited,
                throttling=random.choice([0, 0.02, 0.4], p=[0.5, 0.4, 0.1]) if limited else 0,
                has_probe=number % 3 != 0,
                was_cut=number % 5 == 1,
                is_killed=number % 20 == 2,
            )
            (self._add_runs if workload.kind == "CronJob" else self._add_rollouts)(workload)

    def _add_rollouts(self, workload: _Workload) -> None:
        replicas = self._random.choice([1, 2, 3], p=[0.6, 0.3, 0.1])
        borders = [START - HOUR, *sorted(self._random.integers(START, NOW - HOUR, self._random.integers(5)).tolist())]
        for start, end in zip(borders, [*borders[1:], NOW], strict=True):
            owner = "ReplicaSet", f"{workload.name}-{_letters(f'{workload.name}{start}', 10)}"
            self._owners.append((workload, owner, start, NOW))  # old ReplicaSets are kept
            self._lives += [_Life(workload, owner, replica, start, end + 60) for replica in range(replicas)]

    def _add_runs(self, workload: _Workload) -> None:
        for start in range(NOW - 120, START, -HOUR):
            owner = "Job", f"{workload.name}-{start // 60}"
            self._owners.append((workload, owner, start, start + 3 * HOUR))
            self._lives.append(_Life(workload, owner, 0, start, start + _CRON_JOB_SECONDS))

    def objects(self, at: int = NOW) -> list[dict[str, Any]]:
        pods = [life.manifest() for life in self._lives if life.start <= at < life.end]
        return [*pods, *(builders.node(f"n{number}", "16", "64Gi") for number in range(_NODES))]

    def samples(self, start: int, end: int) -> Iterator[_Samples]:
        """Spans must be asked for in order."""
        for life in self._lives:
            if life.start < end and life.end > start:
                yield from life.samples(start, end, self._random)
        for workload, (kind, name), came, went in self._owners:
            if came < end and went > start and len(seconds := _scrapes(max(start, came), min(end, went), 0)):
                subject = {"job_name" if kind == "Job" else "replicaset": name}
                yield _owner(kind.lower(), subject, workload.namespace, (workload.kind, workload.name), seconds)


def _owner(kind: str, subject: dict[str, str], namespace: str, owner: tuple[str, str], seconds: Indexes) -> _Samples:
    labels = {"__name__": f"kube_{kind}_owner", "namespace": namespace, "owner_kind": owner[0], "owner_name": owner[1]}
    return encoded_labels(labels | subject | {"job": "kube-state-metrics"}), seconds * 1000, np.ones(len(seconds))


def _scrapes(start: int, end: int, offset: int) -> Indexes:
    return np.arange(start + (offset - start) % _SCRAPE_SECONDS, end, _SCRAPE_SECONDS)


def _letters(seed: str, count: int) -> str:
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in hashlib.sha256(seed.encode()).digest()[:count])

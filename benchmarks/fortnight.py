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


class _Life:
    def __init__(self, workload: _Workload, owner: tuple[str, str], replica: int, start: int, end: int) -> None:
        self.workload, self.owner, self.start, self.end = workload, owner, start, end
        self.pod = f"{owner[1]}-{_letters(f'{owner}{replica}', 5)}"
        self._digest = hashlib.sha256(self.pod.encode()).hexdigest()
        self._node_number = int(self._digest[:4], 16) % _NODES
        self._totals = np.zeros((3, 1))  # of its counters

    def samples(self, start: int, end: int, random: np.random.Generator) -> Iterator[_Samples]:
        seconds = _scrapes(max(start, self.start), min(end, self.end), self._node_number)
        if not (count := len(seconds)):
            return
        workload, times = self.workload, seconds * 1000 + random.integers(0, 900, count)  # cAdvisor's own times
        load = (1 + 0.5 * np.sin(seconds * 2 * np.pi / DAY)) * random.lognormal(0, 0.3, count)
        periods = np.rint(np.minimum(300 * load, 600))
        throttled = random.binomial(periods.astype(int), np.minimum(workload.throttling * load / 2, 1))
        counters = self._totals + np.cumsum([workload.cores * load * _SCRAPE_SECONDS, periods, throttled], axis=1)
        self._totals = counters[:, -1:]
        memory = workload.memory * (0.9 + 0.1 * load) // 4096 * 4096
        yield self._cadvisor("container_memory_working_set_bytes"), times, memory
        yield self._cadvisor("container_cpu_usage_seconds_total"), times, counters[0].round(6)
        if workload.limited:
            yield self._cadvisor("container_cpu_cfs_periods_total"), times, counters[1]
            yield self._cadvisor("container_cpu_cfs_throttled_periods_total"), times, counters[2]
        yield _owner("pod", {"pod": self.pod}, workload.namespace, self.owner, seconds)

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
        cpu, memory = f"{workload.cores * 4000:.0f}m", f"{workload.memory * 2 / 2**20:.0f}Mi"
        is_job = workload.kind == "CronJob"
        pod: dict[str, Any] = builders.pod(
            self.pod,
            [builders.container(cpu=cpu, memory=memory, cpu_limit=cpu if workload.limited else None)],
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

    def objects(self) -> list[dict[str, Any]]:
        pods = [life.manifest() for life in self._lives if life.end > NOW]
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

"""Recommended requests for every workload container, and what following them would free."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.needs import Evidence, Need, NeedTracker
from fitgauge.analysis.sizing import Policies, Size, size_pod
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Floats, max_by, sum_by
from fitgauge.model.charging import charge_with, split_among_containers
from fitgauge.model.pod import Container, PodShape
from fitgauge.model.policies import LimitRangeItem
from fitgauge.model.record import Record
from fitgauge.model.resources import RESOURCES
from fitgauge.model.settings.advice import PROFILES, AdviceSettings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload, WorkloadContainer

_UNSCALABLE_KINDS = ("DaemonSet", "CronJob", "Job", "Pod", "StaticPod")


class Recommendation(Record, frozen=True):
    container: Container  # as it is now
    cpu: Size
    memory: Size
    # What one replica's charge would fall and rise by: CPU, then memory. NaN without advice.
    effect: tuple[float, float, float, float]

    def size(self, resource: str) -> Size:
        return self.cpu if resource == "cpu" else self.memory


@dataclass(frozen=True, slots=True)
class Advice:
    keys: list[WorkloadContainer]  # those of Tables, then those of CronJobs that are between runs
    recommendations: list[Recommendation]  # for each key, from its newest pod
    evidence: Evidence  # for each key
    by_cohort: list[tuple[Recommendation, ...]]
    reclaimable: dict[str, Floats]  # by resource, for each of Tables.groups
    missing: dict[str, Floats]
    vertical_autoscalers: dict[Workload, str]  # the update mode, of those that act
    history_rows: int
    history_dropped: int


class _Sized(NamedTuple):
    shape: PodShape  # held so that its id is not reused
    inputs: tuple[list[Need], Policies]
    recommendations: tuple[Recommendation, ...]


class Adviser:
    """Sizes a pod again only when its needs or its policies have moved."""

    def __init__(self, settings: AdviceSettings) -> None:
        self.needs = NeedTracker(settings)
        self._limit_margin = PROFILES[settings.profile].memory_limit_margin
        self._sized: dict[int, _Sized] = {}

    def advise(self, tables: Tables) -> Advice:
        snapshot = tables.snapshot
        dormant = _dormant_cron_jobs(tables)
        dormant_keys = [[WorkloadContainer(*w, each.name) for each in s.containers] for w, s in dormant.items()]
        keys = [*tables.keys, *(key for own in dormant_keys for key in own)]
        needs, evidence = self.needs.update(tables, keys)
        need_of, policies_of = dict(zip(keys, needs, strict=True)), _PolicyFinder(tables)

        shapes, shape_keys = [*tables.shapes, *dormant.values()], [*tables.cohort_keys, *dormant_keys]
        earlier, self._sized = self._sized, {}
        by_shape = []
        for shape, own in zip(shapes, shape_keys, strict=True):
            inputs = [need_of[key] for key in own], policies_of.find(own[0][:3]) if own else Policies()
            sized = self._sized.get(id(shape)) or earlier.get(id(shape))
            if sized is None or sized.inputs != inputs:
                sized = _Sized(shape, inputs, self._recommend(shape, *inputs))
            self._sized[id(shape)] = sized
            by_shape.append(sized.recommendations)

        newest: dict[WorkloadContainer, Recommendation] = {}
        created_at = np.array([pod.created_at or 0.0 for pod in tables.pods.records])
        oldest_first = np.argsort(max_by(tables.pods.cohort, created_at, len(tables.shapes)), kind="stable").tolist()
        for index in [*oldest_first, *range(len(tables.shapes), len(shapes))]:
            newest.update(zip(shape_keys[index], by_shape[index], strict=True))

        by_cohort = by_shape[: len(tables.shapes)]
        effects = np.array([each.effect for own in by_cohort for each in own]).reshape(-1, 4)[tables.containers.slot]
        sums = [sum_by(tables.containers.group, column, len(tables.groups)) for column in effects.T]
        history = self.needs.history
        return Advice(
            keys,
            [newest[key] for key in keys],
            evidence,
            by_cohort,
            reclaimable=dict(zip(RESOURCES, sums[0::2], strict=True)),
            missing=dict(zip(RESOURCES, sums[1::2], strict=True)),
            vertical_autoscalers=_acting_vertical_autoscalers(snapshot),
            history_rows=len(history),
            history_dropped=history.evicted_total + history.refused_total,
        )

    def _recommend(self, shape: PodShape, needs: list[Need], policies: Policies) -> tuple[Recommendation, ...]:
        cpu, memory = (size_pod(shape, needs, policies, resource, self._limit_margin) for resource in RESOURCES)
        effects = zip(*_effects(shape, "cpu", cpu), *_effects(shape, "memory", memory), strict=True)
        return tuple(map(Recommendation, shape.containers, cpu, memory, effects))


def _effects(shape: PodShape, resource: str, sizes: tuple[Size, ...]) -> list[list[float]]:
    """What the cuts alone would free and what the rises alone would take, as the scheduler charges."""
    current = {each.name: each.in_force.request(resource) or 0.0 for each in shape.containers}
    advised = {name: size.request for name, size in zip(current, sizes, strict=True) if size.request is not None}
    effects = []
    for pick in (min, max):
        requests = {name: pick(current[name], request) for name, request in advised.items()}
        moves = {name: abs(request - current[name]) for name, request in requests.items()}
        if any(moves.values()) and any(each.role == "init" for each in shape.containers):
            whole = abs(charge_with(shape, resource, requests) - charge_with(shape, resource, {}))
            moves = split_among_containers(shape, whole, moves)
        effects.append([moves.get(name, np.nan) for name in current])
    return effects


class _PolicyFinder:
    def __init__(self, tables: Tables) -> None:
        snapshot = tables.snapshot
        self._limits: dict[str, tuple[LimitRangeItem, ...]] = defaultdict(tuple)
        for limit_range in snapshot.limit_ranges or ():
            self._limits[limit_range.namespace] += limit_range.items
        self._autoscalers_known = snapshot.horizontal_autoscalers is not None
        self._autoscalers = {each.target: each for each in snapshot.horizontal_autoscalers or ()}
        counts = np.bincount(tables.pods.workload, minlength=len(tables.workloads)).tolist()
        self._replicas = dict(zip(tables.workloads, counts, strict=True)) if self._autoscalers else {}
        self._plain: dict[str, Policies] = {}

    def find(self, workload: tuple[str, str, str]) -> Policies:
        namespace = workload[0]
        if self._autoscalers and (autoscaler := self._autoscalers.get(Workload(*workload))):
            at_max = self._replicas.get(autoscaler.target, 0) >= autoscaler.max_replicas
            return Policies(self._limits[namespace], autoscaler.utilization_targets, at_max)
        if not self._autoscalers_known and workload[1] not in _UNSCALABLE_KINDS:
            return Policies(self._limits[namespace], None)
        return self._plain.get(namespace) or self._plain.setdefault(namespace, Policies(self._limits[namespace]))


def _dormant_cron_jobs(tables: Tables) -> dict[Workload, PodShape]:
    """The last run's pod stands for the next one."""
    latest = {}
    for pod in sorted(tables.finished, key=lambda pod: pod.created_at or 0):
        if (workload := tables.snapshot.workload_of(pod.shape)).kind == "CronJob":
            latest[workload] = pod.shape
    running = set(tables.workloads) if latest else set()
    return {workload: shape for workload, shape in latest.items() if workload not in running}


def _acting_vertical_autoscalers(snapshot: Snapshot) -> dict[Workload, str]:
    return {each.target: each.update_mode for each in snapshot.vertical_autoscalers or () if each.update_mode != "Off"}

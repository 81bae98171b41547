"""Turns one tick's columns into a record for each workload container."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fitgauge.analysis.findings import Finding
from fitgauge.analysis.ratios import GroupSums
from fitgauge.analysis.records import ContainerRecord, PoolAmounts, PoolRecord, ResourceRecord
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.sizing.cautions import CONFIDENCE
from fitgauge.analysis.sizing.mesh import MeshDefault
from fitgauge.analysis.sizing.planning import plan
from fitgauge.analysis.sizing.room import Room
from fitgauge.analysis.tables import Tables
from fitgauge.history.ledger import Change
from fitgauge.history.signs import Kind
from fitgauge.model.arrays import Floats, max_by, mean_by, min_by, only, optional
from fitgauge.model.pod import Container
from fitgauge.model.resources import AXIS, RESOURCES
from fitgauge.model.workload import WorkloadContainer

_EARLIER_PEAKS: dict[str, Kind] = {"cpu": "old_cpu", "memory": "old_memory"}


def container_records(
    tables: Tables,
    sums: GroupSums,
    advice: Advice,
    findings: Sequence[Finding],
    changes: Mapping[WorkloadContainer, Sequence[Change]],
    mesh_defaults: Mapping[str, MeshDefault],
    headroom: float,
) -> Iterator[ContainerRecord]:
    reasons: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for finding in findings:
        reasons[finding[:4]].append(finding.reason)
    groups_of = defaultdict(list)
    group_key = tables.group_key.tolist()
    for group in dict.fromkeys(tables.containers.group.tolist()):
        groups_of[group_key[group]].append(group)
    by_group = {resource: _pool_amounts(tables, sums, advice, resource) for resource in RESOURCES}
    evidence = advice.evidence
    statistics, growth = np.stack([evidence.basis, evidence.p95, evidence.peak], -1), optional(evidence.memory_growth)

    room, planned = Room(tables), plan(tables, advice, headroom)

    def in_pool(group: int) -> PoolRecord:
        amounts = {name: PoolAmounts(*optional(columns[group])) for name, columns in by_group.items()}
        counts = int(sums.replicas[group]), int(sums.measured_replicas[group])
        return PoolRecord(tables.groups[group].pool, tables.groups[group].role, *counts, amounts)

    def of_resource(position: int, name: str, replicas: int) -> ResourceRecord:
        basis, p95, peak = optional(statistics[AXIS[name], position])
        own = advice.recommendations[position]
        ceilings = room.ceilings(advice.keys[position].namespace, name, own.container.spec, replicas)
        need = advice.needs.records[position]
        return ResourceRecord(
            basis,
            p95,
            peak,
            own.size(name),
            tuple(ceilings),
            planned[advice.keys[position]][name],
            busiest_hour=need.busiest_hour if name == "cpu" else None,
            earlier_peak=need.signs.get(_EARLIER_PEAKS[name]) if name in _EARLIER_PEAKS else None,
        )

    for position, (key, each) in enumerate(zip(advice.keys, advice.recommendations, strict=True)):
        pools = tuple(map(in_pool, groups_of[position])) or (_without_pods(each.container),)
        replicas = max(sum(pool.replicas for pool in pools), 1)
        yield ContainerRecord(
            key,
            each.container,
            pools,
            resources={name: of_resource(position, name, replicas) for name in RESOURCES},
            history_seconds=float(evidence.history_seconds[position]),
            memory_growth=growth[position],
            findings=(*reasons.get(key, ()), *reasons.get((*key.workload, ""), ())),
            preferences=each.preferences,
            guaranteed=each.guaranteed,
            resized=key in changes,
            cpu_limit_rose=any(0 < (c.before.cpu_limit or 0) < (c.after.cpu_limit or 0) for c in changes.get(key, ())),
            confidence=CONFIDENCE[each.confidence] if each.has_advice else None,
            vpa_mode=advice.vertical_autoscalers.get(key.workload),
            mesh_default=mesh_defaults.get(each.container.sidecar) if each.container.injected else None,
        )


def _pool_amounts(tables: Tables, sums: GroupSums, advice: Advice, resource: str) -> Floats:
    """For each group, the fields of PoolAmounts."""
    containers, fit = tables.containers, sums.fit(resource)
    group, size = containers.group, len(tables.groups)
    highest, lowest = (by(group, containers.request(resource), size) for by in (max_by, min_by))
    columns = (
        highest,
        only(lowest, lowest != highest),
        max_by(group, containers.limit(resource), size),
        mean_by(group, containers.used(resource), size),
        fit.request_to_usage,
        fit.unused,
        advice.reclaimable[resource],
        advice.missing[resource],
    )
    return np.stack(columns, axis=1)


def _without_pods(container: Container) -> PoolRecord:
    in_force = container.in_force
    amounts = {name: PoolAmounts(in_force.request(name), None, in_force.limit(name)) for name in RESOURCES}
    return PoolRecord("", container.role, 0, None, amounts)

"""The pods to size: those that run, and one for each workload that has none now."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import Ints, argmax_by, max_by
from fitgauge.model.pod import ALLOW_OVERSIZE, Labels, PodShape
from fitgauge.model.workload import Workload, WorkloadContainer


class Subjects(NamedTuple):
    """The lists of shapes begin with the cohorts of Tables, and `keys` with its keys."""

    shapes: list[PodShape]
    workloads: list[Workload]  # this and the next: for each shape
    shape_keys: list[tuple[WorkloadContainer, ...]]
    keys: list[WorkloadContainer]
    oldest_first: list[int]  # positions in `shapes`, so that a workload's newest pod can have the last word
    spec_key: Ints  # for each container of each shape, its position in `keys`
    newest_spec: Ints  # for each key, the position in `spec_key` of its newest pod's container


def find_subjects(tables: Tables) -> Subjects:
    roster, pods, dormant = tables.roster, tables.pods, _without_pods(tables)
    dormant_keys = [tuple(WorkloadContainer(*w, each.name) for each in s.containers) for w, s in dormant.items()]
    keys = [*tables.keys, *(key for own in dormant_keys for key in own)]
    shapes, cohorts = [*tables.shapes, *dormant.values()], len(tables.shapes)
    order = tables.in_pod_order()
    order = order[np.argsort(max_by(pods.cohort, np.nan_to_num(pods.created_at), cohorts)[order], kind="stable")]
    spec_rank = np.repeat(np.argsort(order), roster.sizes).astype(np.float64)
    dormant_specs = np.arange(len(keys) - len(tables.keys))
    return Subjects(
        shapes,
        [*roster.cohort_workloads, *dormant],
        [*tables.cohort_keys, *dormant_keys],
        keys,
        [*order.tolist(), *range(cohorts, len(shapes))],
        np.append(roster.spec_key, len(tables.keys) + dormant_specs),
        np.append(argmax_by(roster.spec_key, spec_rank, len(tables.keys)), len(roster.specs) + dormant_specs),
    )


def labels_by_workload(tables: Tables) -> dict[Workload, list[Labels]]:
    """Each different set of labels that its pods, its template or the workload itself has."""
    snapshot = tables.snapshot
    found: dict[Workload, list[Labels]] = defaultdict(list)
    for pod in {(id(pod.shape), id(pod.labels)): pod for pod in snapshot.pods}.values():
        found[snapshot.workload_of(pod.shape)].append(pod.labels)
    for controller in snapshot.controllers.values():
        workload = snapshot.workload_of(controller.shape) if controller.shape else controller.identity
        found[workload] += [each for each in (controller.labels, controller.pod_labels) if each.pairs]
    return found


def _without_pods(tables: Tables) -> dict[Workload, PodShape]:
    """The template stands for the next pod. Where a CronJob's can't be read, its last run's pod does."""
    snapshot, latest = tables.snapshot, {}
    for pod in sorted(tables.finished, key=lambda pod: pod.created_at or 0):
        if (workload := snapshot.workload_of(pod.shape)).kind == "CronJob":
            latest[workload] = pod.shape
    for controller in snapshot.controllers.values():
        if controller.shape and controller.shape.containers:
            workload = snapshot.workload_of(controller.shape)
            last_run = latest.get(workload)
            # A webhook can add containers, or the opt-out, that the template lacks.
            if last_run is None or not _has_more(last_run, controller.shape):
                latest[workload] = controller.shape
    running = set(tables.workloads) if latest else set()
    return {workload: shape for workload, shape in latest.items() if workload not in running}


def _has_more(pod: PodShape, template: PodShape) -> bool:
    if template.annotation(ALLOW_OVERSIZE) is not None:
        return False
    return pod.annotation(ALLOW_OVERSIZE) is not None or any(each.injected or each.defaulted for each in pod.containers)

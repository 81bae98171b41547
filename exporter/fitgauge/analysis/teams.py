"""Whose each workload is. It has one team, its newest pod's, so that alerts can join on it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import argmax_by
from fitgauge.model.pod import Labels
from fitgauge.model.workload import Workload

NO_TEAM = "none"
Teams = dict[Workload, str]


def find_teams(tables: Tables, keys: Sequence[str], also: Iterable[Workload] = ()) -> Teams | None:
    """None where no label is configured. `also` are workloads that may have neither a pod nor a template."""
    if not keys:
        return None
    by_namespace = {each.name: _first(each.labels, keys) for each in tables.snapshot.namespaces or ()}
    found = dict.fromkeys(also, Labels()) | dict(_labels(tables))
    return {
        workload: _first(labels, keys) or by_namespace.get(workload.namespace) or NO_TEAM
        for workload, labels in found.items()
    }


def _labels(tables: Tables) -> Iterator[tuple[Workload, Labels]]:
    """The later, the more it counts."""
    snapshot, pods = tables.snapshot, tables.pods
    for pod in sorted(tables.finished, key=lambda pod: pod.created_at or 0):
        yield snapshot.workload_of(pod.shape), pod.labels
    for controller in snapshot.controllers.values():
        if controller.shape:
            yield snapshot.workload_of(controller.shape), controller.pod_labels
    for pod in tables.waiting:
        yield snapshot.workload_of(pod.shape), pod.labels
    created_at = np.nan_to_num(pods.created_at)
    newest = argmax_by(pods.workload, created_at, len(tables.workloads)).tolist()
    yield from zip(tables.workloads, [pods.records[row].labels for row in newest], strict=True)


def _first(labels: Labels, keys: Sequence[str]) -> str:
    for key in keys:
        for name, value in labels.pairs:
            if name == key and value:
                return value
    return ""

"""The cap on series: beyond it, workloads are exported together, so that sums stay right."""

from collections.abc import Iterator

import numpy as np

from fitgauge.analysis.tables import Tables
from fitgauge.metrics.metric import WORKLOAD, Metric, Samples
from fitgauge.model.arrays import ints, sum_by
from fitgauge.model.workload import STABLE_KINDS

FOLDED = Metric("folded_workloads", 'Workloads beyond workloads.maxExported, summed under workload="(other)".')
_OTHER = "(other)"
_IDENTIFYING = ("workload_kind", "workload", "container", "pod")


def workloads_beyond(tables: Tables, cap: int) -> set[tuple[str, ...]]:
    """One-off workloads go first, then those that request the least memory."""
    workloads = tables.workloads
    if len(workloads) <= cap:
        return set()
    memory = np.nan_to_num(sum_by(tables.pods.workload, tables.pods.scheduled("memory"), len(workloads))).tolist()
    ranked = sorted((w.kind not in STABLE_KINDS, -size, w) for w, size in zip(workloads, memory, strict=True))
    return {workload for _, _, workload in ranked[cap:]}


def fold(samples: Samples, beyond: set[tuple[str, ...]]) -> Iterator[Samples]:
    names = samples.row_labels
    if not beyond or names[:3] != WORKLOAD:
        yield samples
        return
    folded = np.array([row[:3] in beyond for row in samples.rows], dtype=bool)
    yield samples._replace(values=np.where(folded, np.nan, samples.values))
    if samples.metric.additive:
        hidden = [name in _IDENTIFYING for name in names]
        rows: dict[tuple[str, ...], int] = {}
        index = [
            rows.setdefault(
                tuple([_OTHER if h else v for h, v in zip(hidden, samples.rows[i], strict=True)]), len(rows)
            )
            for i in np.flatnonzero(folded).tolist()
        ]
        yield samples._replace(rows=list(rows), values=sum_by(ints(index), samples.values[folded], len(rows)))

"""The columns on GPUs. A cluster without GPUs has none of them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from fitgauge.analysis.cohorts import Placement
from fitgauge.engine import Assessment
from fitgauge.report.model import Cell, Column, total

_Cells = dict[str, Cell]
_Key = TypeVar("_Key")


def _cards(key: str, title: str) -> Column:
    """As a multiple of one card: a count would round a slice to none."""
    return Column(key, title, "ratio", summed=True)


_ALLOCATABLE = _cards("gpu_allocatable", "GPUs allocatable")
SCHEDULED = _cards("gpu_scheduled", "GPUs requested")
_USAGE = _cards("gpu_usage", "GPU usage now")
_IDLE = _cards("gpu_idle", "GPUs idle for a day")
_COLUMNS = {
    "workloads": [Column("gpu_request", "GPU request", "ratio"), Column("gpu_usage_ratio", "GPU busy", "share"), _IDLE],
    "pools": [_ALLOCATABLE, SCHEDULED, _USAGE, _IDLE],
    "nodes": [replace(each, summed=False) for each in (_ALLOCATABLE, SCHEDULED, _USAGE)],
    "teams": [SCHEDULED, _USAGE, _IDLE],
}


def columns(assessment: Assessment, table: str) -> list[Column]:
    return _COLUMNS[table] if assessment.has_gpus else []


def by_group(assessment: Assessment) -> dict[tuple[str, ...], _Cells]:
    """By namespace, kind, workload, container, pool and role."""
    return _cells(assessment.gpus().groups, _COLUMNS["workloads"])


def by_placement(assessment: Assessment) -> dict[Placement, _Cells]:
    return _cells(assessment.gpus().placements, [SCHEDULED, _USAGE])


def by_node(assessment: Assessment) -> dict[str, _Cells]:
    return _cells(assessment.gpus().nodes, _COLUMNS["nodes"])


def by_pool(assessment: Assessment) -> dict[str, _Cells]:
    nodes, offered = assessment.gpus().nodes, defaultdict[str, list[Cell]](list)
    for node in assessment.snapshot.nodes or ():
        if node.name in nodes:
            offered[node.pool].append(nodes[node.name].allocatable)
    return {pool: {_ALLOCATABLE.key: total(own)} for pool, own in offered.items()}


def _cells(records: Mapping[_Key, tuple[Cell, ...]], columns: list[Column]) -> dict[_Key, _Cells]:
    return {key: dict(zip((each.key for each in columns), own, strict=True)) for key, own in records.items()}

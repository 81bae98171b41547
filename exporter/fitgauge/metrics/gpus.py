"""GPUs. There are series only for the workloads, nodes, pools and teams that have some."""

from collections.abc import Iterator

import numpy as np

from fitgauge.analysis.gpus import GpuTable
from fitgauge.engine import Assessment
from fitgauge.metrics.metric import GROUP, NODE, Metric, Rows, Samples, Subject
from fitgauge.model.arrays import Bools, Ints, numbered, sum_by


def _amounts(owner: str, labels: tuple[str, ...]) -> tuple[Metric, Metric]:
    noun = owner.removeprefix("node_")
    return (
        Metric(f"{owner}_gpu_scheduled", f"GPUs that the {noun}'s pods hold.", labels),
        Metric(
            f"{owner}_gpu_usage", "Those that are measured, times the share of the time that they are busy.", labels
        ),
    )


REQUEST = Metric("workload_gpu_request", "GPUs that a replica requests; the highest, where they differ.", GROUP)
USAGE_RATIO = Metric("workload_gpu_usage_ratio", "How busy the measured replicas' GPUs are, from 0 to 1.", GROUP)
NODE_ALLOCATABLE = Metric("node_gpu_allocatable", "GPUs that the node offers.", NODE)
POOL_ALLOCATABLE = Metric("node_pool_gpu_allocatable", "GPUs that the pool's nodes offer.", ("node_pool",))
OF_NODE, OF_POOL, OF_TEAM = _amounts("node", NODE), _amounts("node_pool", ("node_pool",)), _amounts("team", ("team",))


def collect(assessment: Assessment) -> Iterator[Samples]:
    tables = assessment.tables
    if not (gpus := tables.gpus):
        return
    numbers, request, busy, _ = gpus.by_group(tables.containers.group)
    groups = [tables.groups[each] for each in numbers]
    yield REQUEST.samples(groups, request)
    yield USAGE_RATIO.samples(groups, busy)

    nodes = [(node.name, node.pool) for node in tables.nodes.records]
    pools, node_pool = numbered([(pool,) for _, pool in nodes])
    in_pool = sum_by(node_pool, gpus.allocatable, len(pools))
    yield NODE_ALLOCATABLE.samples(nodes, gpus.allocatable.round(9))
    yield POOL_ALLOCATABLE.samples(pools, in_pool)
    if assessment.snapshot.all_pods_visible:
        pod_pool = np.append(node_pool, -1)[tables.pods.node]
        yield from _sums(OF_NODE, nodes, tables.pods.node, gpus, gpus.allocatable > 0)
        yield from _sums(OF_POOL, pools, pod_pool, gpus, in_pool > 0)
    if assessment.teams is not None:
        teams, workload_team = numbered([(assessment.teams[each],) for each in tables.workloads])
        yield from _sums(OF_TEAM, teams, workload_team[tables.pods.workload], gpus, np.zeros(len(teams), dtype=bool))


def _sums(metrics: tuple[Metric, Metric], rows: Rows, of_pod: Ints, gpus: GpuTable, offers: Bools) -> Iterator[Samples]:
    held, used = gpus.sums(of_pod, len(rows))
    yield metrics[0].samples(rows, np.where(offers, np.nan_to_num(held), held))
    yield metrics[1].samples(rows, used)


SUBJECT = Subject(
    "GPUs", [REQUEST, USAGE_RATIO, NODE_ALLOCATABLE, *OF_NODE, POOL_ALLOCATABLE, *OF_POOL, *OF_TEAM], collect
)

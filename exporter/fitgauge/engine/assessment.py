"""The result of one step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from fitgauge.analysis.changes import Changes
from fitgauge.analysis.container_records import container_records
from fitgauge.analysis.cost.bill import Bill
from fitgauge.analysis.cost.platforms import node_platforms
from fitgauge.analysis.findings import Finding
from fitgauge.analysis.gpu_records import GpuRecords, gpu_records
from fitgauge.analysis.leaks import Leak
from fitgauge.analysis.namespaces import Namespaces
from fitgauge.analysis.nodes.advised import advised_on_nodes
from fitgauge.analysis.nodes.classification import Classification
from fitgauge.analysis.nodes.node_records import NodeRecord, PlacementRecord, node_records, placement_records
from fitgauge.analysis.nodes.occupants import Occupants, ReadReplicas, occupants
from fitgauge.analysis.nodes.packing import Packing
from fitgauge.analysis.nodes.scale_down import ScaleDown
from fitgauge.analysis.nodes.what_if import Layout, layout_of
from fitgauge.analysis.ratios import GroupSums
from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.savings import Savings, work_out_savings
from fitgauge.analysis.sidecars import Sidecars, SidecarShare, sidecar_shares
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.sizing.mesh import MeshDefault
from fitgauge.analysis.sizing.replicas import MinReplicas
from fitgauge.analysis.sizing.subjects import labels_by_workload
from fitgauge.analysis.tables import Tables
from fitgauge.analysis.teams import Teams
from fitgauge.engine.timelines import Timeline
from fitgauge.model.node import Node
from fitgauge.model.pod import Labels
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload, WorkloadContainer


@dataclass(frozen=True)
class Assessment:
    """Safe to read from another thread while later steps run.

    Bulk metrics read its columns. Everything else reads records, which are made when asked for and not kept.
    """

    settings: Settings
    tables: Tables
    sums: GroupSums
    sidecars: Sidecars
    classification: Classification
    scale_down: ScaleDown
    advice: Advice
    leaks: list[Leak]
    changes: Changes
    findings: list[Finding]
    packing: Packing | None  # too slow for a step: the latest that was worked out aside
    mesh_defaults: dict[str, MeshDefault]  # by sidecar product
    namespaces: Namespaces
    past_replicas: ReadReplicas  # read on demand, as `timelines` is
    bill: Bill | None = None  # None without prices
    teams: Teams | None = None  # None unless they are configured
    min_replicas: dict[Workload, MinReplicas] = field(default_factory=dict)
    # Read on demand: a copy of history in each assessment would take more room than all the rest.
    timelines: Callable[[Sequence[WorkloadContainer]], list[Timeline | None]] = lambda keys: [None] * len(keys)

    @property
    def snapshot(self) -> Snapshot:
        """Without its usage, which is in `tables`."""
        return self.tables.snapshot

    @property
    def has_usage(self) -> bool:
        return bool(self.tables.containers.usage.measured.any())

    @property
    def has_gpus(self) -> bool:
        return self.tables.gpus is not None

    @cached_property
    def savings(self) -> Savings | None:
        return work_out_savings(self.tables, self.bill, self.advice, self.packing) if self.bill else None

    def gpus(self) -> GpuRecords:
        return gpu_records(self.tables, self.tables.gpus) if self.tables.gpus else GpuRecords({}, {}, {})

    def containers(self) -> Iterator[ContainerRecord]:
        """One for each workload container."""
        headroom = self.settings.packing.headroom
        for record in container_records(
            self.tables, self.sums, self.advice, self.findings, self.changes.recorded, self.mesh_defaults, headroom
        ):
            workload = record.key.workload
            yield replace(record, team=(self.teams or {}).get(workload), min_replicas=self.min_replicas.get(workload))

    def occupants(self) -> Occupants:
        return occupants(self.tables, self.advice, self.past_replicas)

    def layout(self) -> Layout:
        return layout_of(self.tables, self.occupants(), self.settings, self.bill)

    def labels(self) -> dict[Workload, list[Labels]]:
        """Each different set that a workload or its pods have."""
        return labels_by_workload(self.tables)

    def sidecar_shares(self) -> list[SidecarShare]:
        return sidecar_shares(self.tables)

    def advised_on_nodes(self) -> dict[str, list[float | None]]:
        """By resource, for each of `nodes`: what its pods would request after the advice."""
        return advised_on_nodes(self.tables, self.advice)

    def placements(self) -> list[PlacementRecord]:
        """One for each workload in each pool."""
        return placement_records(self.tables, self.bill)

    def node_platforms(self) -> list[tuple[Node, str]]:
        """Each node, and the platform that bills for its pods in its place, if any."""
        return list(zip(self.tables.nodes.records, node_platforms(self.tables), strict=True))

    def nodes(self) -> list[NodeRecord]:
        return node_records(self.tables, self.classification, self.scale_down)

"""Everything that one step of the engine is given."""

from collections.abc import Mapping, Sequence
from typing import cast

from msgspec.structs import replace

from fitgauge.model.controller import Controller, Namespace
from fitgauge.model.gpus import GpuUsage
from fitgauge.model.node import Node, ReportedPrice
from fitgauge.model.pod import Pod, PodShape
from fitgauge.model.policies import (
    DisruptionBudget,
    Event,
    HorizontalAutoscaler,
    LimitRange,
    Quota,
    VerticalAutoscaler,
)
from fitgauge.model.record import Record
from fitgauge.model.usage import Usage
from fitgauge.model.workload import STABLE_KINDS, Owner, Workload

SNAPSHOT_KIND = "FitgaugeSnapshot"
LACKS = "This Prometheus lacks evidence that could hold a cut back"  # how one of the gaps begins


class SourceStatus(Record, frozen=True):
    source: str  # pods, nodes, ..., or a usage source
    up: bool
    last_success_at: float | None = None
    missing_permission: str | None = None  # "list nodes"
    skipped_objects: int = 0  # objects that are there now but could not be read
    partial: bool = False  # its last answer may lack some of what was asked for


class Snapshot(Record, frozen=True):
    """A kind that could not be read is None, which is not the same as having none of it."""

    time: float
    pods: Sequence[Pod] = ()  # finished and unscheduled ones too
    nodes: Sequence[Node] | None = None
    usage: Usage = Usage()
    owners: Mapping[Workload, Owner] = {}
    budgets: Sequence[DisruptionBudget] | None = None
    limit_ranges: Sequence[LimitRange] | None = None
    quotas: Sequence[Quota] | None = None
    horizontal_autoscalers: Sequence[HorizontalAutoscaler] | None = None
    vertical_autoscalers: Sequence[VerticalAutoscaler] | None = None
    events: Sequence[Event] | None = None
    sources: Sequence[SourceStatus] = ()
    whole_kinds: frozenset[str] = frozenset()  # kinds listed live: an object that is not here does not exist
    backfill_progress: float | None = None
    all_pods_visible: bool = True  # false with --namespace, or where pods could not be listed
    stale: bool = False  # the pod cache is out of date: nothing may be learned from it
    demo: bool = False
    controllers: Mapping[Workload, Controller] = {}  # those that could be read
    namespaces: Sequence[Namespace] | None = None
    gaps: tuple[str, ...] = ()  # what saved files or Prometheus lack, as sentences for the user
    node_prices: Mapping[str, ReportedPrice] = {}  # by node
    gpu_usage: Sequence[GpuUsage] = ()
    partly_read: frozenset[str] = frozenset()  # namespaces of whose past Prometheus has given only a part
    scaled_objects: Sequence[HorizontalAutoscaler] | None = None  # KEDA's, as the HPAs that they stand for

    def within(self, namespaces: Sequence[str]) -> "Snapshot":
        """As if only these namespaces had been read; with none, all of it."""
        if not namespaces:
            return self
        return replace(
            self,
            pods=[pod for pod in self.pods if pod.namespace in namespaces],
            quotas=self.quotas and [quota for quota in self.quotas if quota.namespace in namespaces],
            events=self.events and [event for event in self.events if event.subject.namespace in namespaces],
            vertical_autoscalers=self.vertical_autoscalers
            and [each for each in self.vertical_autoscalers if each.target.namespace in namespaces],
            controllers={key: each for key, each in self.controllers.items() if key.namespace in namespaces},
            namespaces=self.namespaces and [each for each in self.namespaces if each.name in namespaces],
            all_pods_visible=False,
        )

    @property
    def sees_whole_nodes(self) -> bool:
        return self.all_pods_visible and self.nodes is not None

    def lacks(self, evidence: str) -> bool:
        return any(gap.startswith(LACKS) and evidence in gap for gap in self.gaps)

    def workload_of(self, shape: PodShape) -> Workload:
        # A plain tuple finds the same entry, and is several times quicker to make than a Workload.
        owner = shape.owner and cast(Workload, (shape.workload.namespace, shape.owner.kind, shape.owner.name))
        known = self.owners.get(owner) if owner else None
        return self.workload_above(known.identity if known else shape.workload, shape.group)

    def workload_above(self, owner: Workload, group: str | None) -> Workload:
        """The workload of a pod that has this owner, and this value of `groupByLabels`."""
        known = self.owners.get(owner)
        workload = (known and known.parent) or owner
        if not group:
            return workload
        if workload.kind not in STABLE_KINDS:
            return Workload(workload.namespace, workload.kind, group)
        # Knative makes a new Deployment for each revision of a service.
        controller = self.controllers.get(workload) if workload.kind == "Deployment" else None
        if controller and controller.parent and controller.parent.kind == "Revision":
            return Workload(workload.namespace, "Revision", group)
        return workload

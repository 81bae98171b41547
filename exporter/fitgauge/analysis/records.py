"""All that is known of one workload container. Reports and patches read these. None is unknown or unset."""

from msgspec.structs import replace

from fitgauge.analysis.sizing import heap
from fitgauge.analysis.sizing.cautions import WITHHELD, describe
from fitgauge.analysis.sizing.mesh import MeshDefault, exceeds_default
from fitgauge.analysis.sizing.needs import Seen
from fitgauge.analysis.sizing.planning import Planned
from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.analysis.sizing.proposal import Bound, Size
from fitgauge.analysis.sizing.replicas import MinReplicas
from fitgauge.model.pod import Container, Role
from fitgauge.model.record import Record
from fitgauge.model.runtime import Runtime
from fitgauge.model.workload import WorkloadContainer


class PoolAmounts(Record, frozen=True):
    """One resource of the replicas in one pool."""

    request: float | None  # the highest of any replica
    request_min: float | None  # where replicas differ
    limit: float | None
    usage: float | None = None  # the mean of the measured replicas
    request_to_usage: float | None = None
    unused: float | None = None  # these three are for all replicas together
    reclaimable: float | None = None
    missing: float | None = None


class PoolRecord(Record, frozen=True):
    pool: str  # empty for a workload that has no pod now
    role: Role
    replicas: int
    measured_replicas: int | None
    amounts: dict[str, PoolAmounts]  # by resource


class ResourceRecord(Record, frozen=True):
    """The evidence on one resource, for the hungriest replica, and the advice with its reasons."""

    basis: float | None  # what the need is worked out from: the busy level, or the peak
    p95: float | None
    peak: float | None
    advice: Size
    ceilings: tuple[Bound, ...]  # of the nodes and the quotas
    planned: Planned
    busiest_hour: float | None = None  # of CPU: the highest hourly mean
    earlier_peak: Seen | None = None  # from before the 14 days. Of CPU, a level that was held for four hours


class ContainerRecord(Record, frozen=True):
    key: WorkloadContainer
    container: Container  # of the newest pod
    pools: tuple[PoolRecord, ...]
    resources: dict[str, ResourceRecord]
    history_seconds: float
    memory_growth: float | None  # bytes a second
    findings: tuple[str, ...]  # its own, then its pod's
    preferences: Preferences
    guaranteed: bool
    resized: bool  # the ledger has a change of it
    confidence: str | None
    vpa_mode: str | None
    mesh_default: MeshDefault | None  # for an injected sidecar
    team: str | None = None
    min_replicas: MinReplicas | None = None  # for its workload's HPA, instead of the cut in requests
    cpu_limit_rose: bool = False  # by the ledger

    def advice(self, resource: str) -> Size:
        return self.resources[resource].advice

    def bounds(self, resource: str, runtime: Runtime | None = None) -> list[Bound]:
        """All that the sizing rules demand of its next pod, which has `runtime` or else the one that runs."""
        own, now = self.resources[resource], self.container.spec
        found, advised = list(own.ceilings), own.advice.request or 0
        for bound in reversed(own.advice.bounds):  # a later rule has the last word, and may have overruled a floor
            is_overruled = bound.is_request_floor and bound.amount > advised
            found.append(replace(bound, amount=advised) if is_overruled else bound)
        if resource == "memory":
            running = self.container.runtime or Runtime()
            found += heap.bounds(runtime or running, running, now.memory_request or 0, now.memory_limit or 0)
        return found if own.advice.sets_request else [each for each in found if not each.is_request_floor]

    @property
    def cautions(self) -> tuple[str, ...]:
        """Their names, on any resource."""
        return tuple(dict.fromkeys(name for own in self.resources.values() for name in own.advice.cautions))

    def caution_texts(self) -> dict[str, str]:
        """Each of `cautions` in words, with its figures."""
        return describe(caution for own in self.resources.values() for caution in own.advice.caution_records)

    def withheld_texts(self) -> dict[str, str]:
        """Those of them that leave a resource without advice."""
        return {name: text for name, text in self.caution_texts().items() if name in WITHHELD}

    @property
    def exceeds_mesh_default(self) -> bool:
        return exceeds_default(self.mesh_default, self.advice)

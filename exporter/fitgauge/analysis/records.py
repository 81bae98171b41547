"""All that is known of one workload container. Reports and patches read these. None is unknown or unset."""

from fitgauge.analysis.sizing.cautions import WITHHELD, describe
from fitgauge.analysis.sizing.mesh import MeshDefault, exceeds_default
from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.analysis.sizing.proposal import Size
from fitgauge.analysis.sizing.replicas import MinReplicas
from fitgauge.model.pod import Container, Role
from fitgauge.model.record import Record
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
    largest_node: float | None = None  # its allocatable amount
    quota_left: tuple[float | None, float | None] = (None, None)  # in the namespace, for requests and for limits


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
    cautions: tuple[str, ...]  # their names, on any resource
    confidence: str | None
    vpa_mode: str | None
    mesh_default: MeshDefault | None  # for an injected sidecar
    team: str | None = None
    min_replicas: MinReplicas | None = None  # for its workload's HPA, instead of the cut in requests

    def advice(self, resource: str) -> Size:
        return self.resources[resource].advice

    def caution_texts(self) -> dict[str, str]:
        """Each of `cautions` in words, with its figures."""
        return describe(caution for own in self.resources.values() for caution in own.advice.caution_records)

    def withheld_texts(self) -> dict[str, str]:
        """Those of them that leave a resource without advice."""
        return {name: text for name, text in self.caution_texts().items() if name in WITHHELD}

    @property
    def exceeds_mesh_default(self) -> bool:
        return exceeds_default(self.mesh_default, self.advice)

"""What a sizing rule is given, and what it returns."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fitgauge.analysis.sizing.cautions import HIGH, MEDIUM, Caution
from fitgauge.analysis.sizing.needs import Need
from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.model.platforms import ComputeClass
from fitgauge.model.pod import Amounts, Container, PodShape
from fitgauge.model.policies import LimitRangeItem, UtilizationTarget, VerticalAutoscaler
from fitgauge.model.record import Record
from fitgauge.model.resources import AXIS, Resource
from fitgauge.model.runtime import Runtime

Side = Literal["requests", "limits"]
Level = Literal["error", "warning"]
BoundKind = Literal["floor", "ceiling", "no cut", "equal"]  # the last: to the limit

_NO_RUNTIME = Runtime()
_STANDBY_CORES = 1


class Bound(Record, frozen=True, omit_defaults=True):
    """What a rule demands of any value, whoever chose it. `check` holds Git's values against these."""

    kind: BoundKind
    side: Side
    amount: float  # of a floor or a ceiling
    caution: Caution
    # By default, a change that breaks it is an error, and a floor that is broken already is a warning.
    level: Level | None = None

    @property
    def is_request_floor(self) -> bool:
        return self.kind == "floor" and self.side == "requests"


class Size(Record, frozen=True, omit_defaults=True):
    """The advice on one resource of one container. Until the last rule has seen it, it is a proposal."""

    resource: str
    request: float | None = None
    limit: float | None = None  # only where there is one. A CPU limit is advised only where it rises
    withheld: str = ""
    reasons: tuple[str, ...] = ()  # the rules that moved the request away from the need, in order
    limit_must_rise: bool = False
    caution_records: tuple[Caution, ...] = ()
    bounds: tuple[Bound, ...] = ()
    confidence: int = 0  # a position in CONFIDENCE
    removes_limit: bool = False  # the rollback of a limit that was added
    lowest_limit: float | None = None  # what `lowerLimits` would advise, where it is off

    @property
    def bound_by(self) -> str:
        return self.reasons[-1] if self.reasons else ""

    @property
    def cautions(self) -> tuple[str, ...]:
        """Their names."""
        return tuple([each.name for each in self.caution_records])

    @property
    def sets_request(self) -> bool:
        """There is an advised request, and it is not left to a VPA."""
        return bool(self.request) and "VerticalAutoscaler" not in self.cautions

    @property
    def equals_limit(self) -> bool:
        """It must, though its pod is not Guaranteed."""
        return any(each.kind == "equal" for each in self.bounds)

    def caution(self, reason: str, **figures: float) -> "Size":
        """One that it has already keeps its figures."""
        if reason in self.cautions:
            return self
        return replace(self, caution_records=(*self.caution_records, Caution(reason, self.resource, figures)))

    def moved_to(self, request: float, reason: str, **figures: float) -> "Size":
        if request == self.request:
            return self
        return replace(self.caution(reason, **figures), request=request, reasons=(*self.reasons, reason))

    def held_at(self, request: float, reason: str, **figures: float) -> "Size":
        """The advice goes no lower, out of doubt. Someone who knows better may."""
        return self if request <= (self.request or 0) else self.moved_to(request, reason, **figures)

    def at_least(self, request: float, reason: str, **figures: float) -> "Size":
        """Less does harm, so it is a floor for the advice and for pull requests."""
        if not request:
            return self
        return self.held_at(request, reason, **figures).demand("floor", "requests", request, reason, **figures)

    def exactly(self, request: float, reason: str, **figures: float) -> "Size":
        """The advice moves up or down to it, and less does harm."""
        return self if request == self.request else self.moved_to(request, reason, **figures).at_least(request, reason)

    def no_lower_limit(self, reason: str) -> "Size":
        return self.demand("no cut", "limits", 0, reason)

    def demand(self, kind: BoundKind, side: Side, amount: float, reason: str, **figures: float) -> "Size":
        """It leaves the advice as it is."""
        known = (each for each in self.caution_records if each.name == reason)
        caution = next(known, None) or Caution(reason, self.resource, figures)
        return replace(self, bounds=(*self.bounds, Bound(kind, side, amount, caution)))

    def withhold(self, reason: str, **figures: float) -> "Size":
        withheld = Size(self.resource, withheld=reason, limit_must_rise=self.limit_must_rise, bounds=self.bounds)
        return withheld.caution(reason, **figures)


class Policies(Record, frozen=True):
    """What is around a workload."""

    limits: tuple[LimitRangeItem, ...] = ()
    targets: tuple[UtilizationTarget, ...] | None = ()  # of an HPA; None where there may be one that we can't see
    at_max_replicas: bool = False
    max_replicas: int = 1
    min_replicas: int = 1
    above_min_replicas: bool = False
    vertical_autoscalers: tuple[VerticalAutoscaler, ...] = ()
    unlike_pods: bool = False
    rollbacks: tuple[tuple[str, str, Amounts], ...] = ()  # container, resource, and what it had before a harmful cut
    template: tuple[Container, ...] = ()  # of its controller, where that can be read
    crashing: bool = False
    only_utilization: bool = False  # one HPA scales it, and by `targets` alone
    scale_up_tolerance: float = 0.1
    scale_down_tolerance: float = 0.1
    autoscaler_paused: bool = False
    equal_memory: bool = False  # a policy seems to want each memory request to equal its limit
    platform: str = ""
    compute_class: ComputeClass | None = None  # on Autopilot


class PodFacts(NamedTuple):
    shape: PodShape
    needs: Sequence[Need]  # this and the next: for each of the shape's containers
    preferences: Sequence[Preferences]
    policies: Policies
    resource: Resource  # the one being sized
    # Init containers are sized last. For them, the sizes of the others, by name.
    running: dict[str, Size] | None = None


class Facts:
    """One resource of one container. An amount that is not set is 0."""

    def __init__(self, pod: PodFacts, position: int) -> None:
        self.pod, self.resource = pod, pod.resource
        self.container, self.need = pod.shape.containers[position], pod.needs[position]
        self.preferences = pod.preferences[position]
        self.runtime = self.container.runtime or _NO_RUNTIME
        self.needed = self.need.amounts[AXIS[pod.resource.name]]
        self.peak = self.need.peaks[AXIS[pod.resource.name]] or 0.0
        self.confidence = min(self.need.confidence[AXIS[pod.resource.name]], MEDIUM if self.may_stand_by else HIGH)
        self.request = self.container.in_force.request(pod.resource.name) or 0.0
        self.limit = self.container.in_force.limit(pod.resource.name) or 0.0
        self.guaranteed = pod.shape.qos_class == "Guaranteed"
        self.in_template = next((each for each in pod.policies.template if each.name == self.container.name), None)

    @property
    def may_stand_by(self) -> bool:
        """History can't tell a large idle request from one that is held for a failover. Only its owner can."""
        said = self.preferences
        if not self.need.idle or said.standby is not None or said.has_own_floor or said.oversize_allowed:
            return False
        return self.container.role != "init" and (self.container.in_force.cpu_request or 0) >= _STANDBY_CORES

    @property
    def runtimes(self) -> list[Runtime]:
        """Its own, and that of its next pod."""
        return [each.runtime for each in (self.container, self.in_template) if each and each.runtime]

    @property
    def before_harm(self) -> Amounts | None:
        """What it had before a cut that did harm."""
        own = self.container.name, self.resource.name
        return next((each[2] for each in self.pod.policies.rollbacks if each[:2] == own), None)


Rule = Callable[[Size, Facts], Size]
PodRule = Callable[[Sequence[Size], PodFacts], Sequence[Size]]

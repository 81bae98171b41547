"""Finds what is around each workload: LimitRanges, the autoscalers up its owner chain, and its own past."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from fitgauge.analysis.cohorts import Roster, kept_with_roster
from fitgauge.analysis.sizing.proposal import Policies
from fitgauge.analysis.tables import Tables
from fitgauge.model.pod import Amounts
from fitgauge.model.policies import HorizontalAutoscaler, LimitRangeItem, VerticalAutoscaler
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import STABLE_KINDS, Workload

Rollbacks = Mapping[Workload, tuple[tuple[str, str, Amounts], ...]]

_UNSCALABLE_KINDS = ("DaemonSet", "CronJob", "Job", "Pod", "StaticPod")
_MANY_RESTARTS = 5
_OWNED_BY_OPERATORS = ("Deployment", "StatefulSet")


class Surroundings:
    """For one tick."""

    def __init__(self, tables: Tables, rollbacks: Rollbacks) -> None:
        snapshot = tables.snapshot
        self._tables, self._rollbacks = tables, rollbacks
        self._limits: dict[str, tuple[LimitRangeItem, ...]] = defaultdict(tuple)
        for limit_range in snapshot.limit_ranges or ():
            self._limits[limit_range.namespace] += limit_range.items
        self._horizontal = _horizontal_by_target(snapshot)
        self._vertical: dict[Workload, list[VerticalAutoscaler]] = defaultdict(list)
        for vertical in snapshot.vertical_autoscalers or ():
            if vertical.update_mode != "Off":
                self._vertical[vertical.target].append(vertical)
        self._unlike = _with_unlike_pods(tables.roster)
        self._pods = _pods_of_largest_revision(tables) if self._horizontal else {}
        seen = {*tables.workloads, *(each.parent for each in snapshot.controllers.values())} if self._horizontal else ()
        # An HPA on an operator's resource that owns no workload that we know of may scale one whose owner we can't see.
        self._with_stray_autoscaler = {
            target.namespace
            for target, [first, *_] in self._horizontal.items()
            if target.kind not in STABLE_KINDS and target not in seen and first.utilization_targets
        }
        self._crashing = _crashing(tables)

    def of(self, workload: Workload) -> Policies:
        controller = self._tables.snapshot.controllers.get(workload)
        chain = self._chain(workload) if self._horizontal or self._vertical else []
        horizontal: list[HorizontalAutoscaler] = []
        vertical: list[VerticalAutoscaler] = []
        for owner in chain:
            horizontal += self._horizontal.get(owner, ())
            vertical += self._vertical.get(owner, ())
        policies = Policies(
            self._limits.get(workload.namespace, ()),
            vertical_autoscalers=tuple(vertical),
            unlike_pods=workload in self._unlike,
            rollbacks=self._rollbacks.get(workload, ()),
            template=controller.template if controller else (),
            crashing=workload in self._crashing,
        )
        if horizontal:
            return self._with_horizontal(policies, workload, horizontal)
        return replace(policies, targets=None) if self._may_have_an_unseen_autoscaler(workload) else policies

    def update_modes(self, workloads: list[Workload]) -> dict[Workload, str]:
        """Of the VPAs that act: by their target, and by each workload under it."""
        modes = {target: found[-1].update_mode for target, found in self._vertical.items()}
        if not modes:
            return {}
        return modes | {each: modes[owner] for each in workloads for owner in self._chain(each) if owner in modes}

    def _chain(self, workload: Workload) -> list[Workload]:
        chain, controllers = [workload], self._tables.snapshot.controllers
        while (known := controllers.get(chain[-1])) and known.parent and known.parent not in chain:
            chain.append(known.parent)
        return chain

    def _with_horizontal(self, policies: Policies, workload: Workload, found: list[HorizontalAutoscaler]) -> Policies:
        tightest = min(found, key=lambda each: each.max_replicas)
        replicas = tightest.current_replicas or self._pods.get(workload, 0)
        paused = any(each.paused for each in found)
        return replace(
            policies,
            targets=tuple([target for each in found for target in each.utilization_targets]),
            at_max_replicas=replicas >= tightest.max_replicas and not paused,  # a pause there is no lack of replicas
            max_replicas=max(tightest.max_replicas, 1),
            min_replicas=max(tightest.min_replicas, 1),
            above_min_replicas=replicas > tightest.min_replicas,
            only_utilization=len(found) == 1 and tightest.only_utilization,
            scale_up_tolerance=max(each.scale_up_tolerance for each in found),
            scale_down_tolerance=max(each.scale_down_tolerance for each in found),
            autoscaler_paused=paused,
        )

    def _may_have_an_unseen_autoscaler(self, workload: Workload) -> bool:
        snapshot = self._tables.snapshot
        if snapshot.horizontal_autoscalers is None:
            return workload.kind not in _UNSCALABLE_KINDS
        if workload.namespace not in self._with_stray_autoscaler or workload.kind not in _OWNED_BY_OPERATORS:
            return False
        return workload not in snapshot.controllers or snapshot.controllers[workload].parent is not None


def _horizontal_by_target(snapshot: Snapshot) -> dict[Workload, list[HorizontalAutoscaler]]:
    """A pause deletes KEDA's HPA, or in old releases pins it. The ScaledObject then tells what will come back."""
    found: dict[Workload, list[HorizontalAutoscaler]] = defaultdict(list)
    for horizontal in snapshot.horizontal_autoscalers or ():
        found[horizontal.target].append(horizontal)
    for scaled in snapshot.scaled_objects or ():
        if scaled.paused or scaled.target not in found:
            others = [
                each for each in found[scaled.target] if not each.paused and each.min_replicas < each.max_replicas
            ]
            found[scaled.target] = [*others, scaled]
    return found


def _pods_of_largest_revision(tables: Tables) -> dict[Workload, int]:
    """For an HPA without a status. A rollout's surge pods are of another revision."""
    by_revision: Counter[tuple[Workload, object]] = Counter()
    for shape, placement, replicas in zip(tables.shapes, tables.cohort_placements, tables.replicas, strict=True):
        by_revision[Workload(*placement[:3]), shape.owner] += replicas
    return {workload: count for (workload, _), count in reversed(by_revision.most_common())}


@kept_with_roster
def _with_unlike_pods(roster: Roster) -> set[Workload]:
    """A built-in controller has one template, so pods that differ there are a rollout. An operator may have many."""
    first: dict[tuple[str, ...], object] = {}
    unlike = set()
    for shape, placement in zip(roster.shapes, roster.cohort_placements, strict=True):
        one_template = placement.kind in STABLE_KINDS
        if one_template and not shape.variant:
            continue
        amounts = None if one_template else [(each.name, each.spec) for each in shape.containers if each.role == "app"]
        if first.setdefault(placement[:3], (shape.variant, amounts)) != (shape.variant, amounts):
            unlike.add(Workload(*placement[:3]))
    return unlike


def _crashing(tables: Tables) -> set[Workload]:
    """Those with a pod in a crash loop, or one that restarts again and again and is not ready."""
    return {
        tables.snapshot.workload_of(pod.shape)
        for pod in tables.with_incidents
        for state in pod.states
        if state.waiting_reason == "CrashLoopBackOff" or (state.restarts >= _MANY_RESTARTS and pod.ready is False)
        if not pod.finished
    }

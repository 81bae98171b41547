"""What admission would ask of a workload's next pods. No object that we read says it, but the pods that run show it."""

from collections import defaultdict
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.cohorts import Roster, kept_with_roster
from fitgauge.analysis.sizing.proposal import Policies
from fitgauge.analysis.tables import Tables
from fitgauge.model.platforms import AUTOPILOT, FARGATE, compute_class, platform_by_node, shows_bursting
from fitgauge.model.pod import PodShape
from fitgauge.model.workload import Workload

_WORKLOADS_FOR_A_POLICY = 3  # fewer may be alike by chance


class Admission:
    """For one tick."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._platforms = _platforms(tables)
        self._equal, self._unequal = _equal_memory(tables.roster)
        # Policies leave kube-system out, whose pods are not the user's to size.
        count = sum(len(own) for namespace, own in self._equal.items() if namespace != "kube-system")
        self._equal_everywhere = self._unequal <= {"kube-system"} and count >= _WORKLOADS_FOR_A_POLICY

    def add_to(self, policies: Policies, workload: Workload, shape: PodShape) -> Policies:
        namespace = workload.namespace
        if namespace not in self._unequal and (
            self._equal_everywhere or len(self._equal.get(namespace, ())) >= _WORKLOADS_FOR_A_POLICY
        ):
            policies = replace(policies, equal_memory=True)
        if platform := shape.platform or self._platform_of(workload):
            terms = compute_class(shape, bursting=self._bursting) if platform == AUTOPILOT else None
            policies = replace(policies, platform=platform, compute_class=terms)
        return policies

    def _platform_of(self, workload: Workload) -> str:
        """A template has no sign of it, so a workload without pods goes where all the others around it are."""
        if not self._platforms or workload in self._platforms:
            return self._platforms.get(workload, "")
        around = self._by_namespace.get(workload.namespace) or set().union(*self._by_namespace.values())
        return min(around)  # none, if any has none

    @cached_property
    def _by_namespace(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for workload, platform in self._platforms.items():
            found[workload.namespace].add(platform)
        return found

    @cached_property
    def _bursting(self) -> bool:
        cohorts = self._tables.roster.cohorts
        return any(shows_bursting(each.shape) for each in cohorts if self._platforms.get(each.workload) == AUTOPILOT)


@kept_with_roster
def _equal_memory(roster: Roster) -> tuple[dict[str, set[Workload]], set[str]]:
    """By namespace, the workloads whose memory requests equal their limits; and the namespaces that have others."""
    equal: dict[str, set[Workload]] = defaultdict(set)
    unequal: set[str] = set()
    for cohort in roster.cohorts:
        namespace = cohort.workload.namespace
        if namespace not in unequal and cohort.shape.restart_policy == "Always":
            if _has_equal_memory(cohort.shape):
                equal[namespace].add(cohort.workload)
            else:
                unequal.add(namespace)
    return equal, unequal


def _has_equal_memory(shape: PodShape) -> bool:
    own = [each.spec for each in shape.containers if each.role == "app"]
    return all(each.memory_limit and each.memory_request == each.memory_limit for each in own)


def _platforms(tables: Tables) -> dict[Workload, str]:
    """Of each workload that has a pod, running or finished. It is empty in a cluster that has no such platform."""
    by_node = [platform_by_node(node) for node in tables.nodes.records]
    shapes = [*tables.shapes, *(pod.shape for pod in tables.finished)]
    if not any(by_node) and not any(shape.platform for shape in shapes):
        return {}
    found: dict[Workload, str] = {}
    for shape in shapes:
        workload = tables.snapshot.workload_of(shape)
        found[workload] = found.get(workload) or shape.platform
    for pod in tables.finished:
        if (row := tables.nodes.rows.get(pod.node)) is not None and by_node[row]:
            found[tables.snapshot.workload_of(pod.shape)] = by_node[row]
    of_pods = np.array([*by_node, ""])[tables.pods.node]
    for platform in (AUTOPILOT, FARGATE):
        found |= {tables.workloads[at]: platform for at in np.unique(tables.pods.workload[of_pods == platform])}
    return found

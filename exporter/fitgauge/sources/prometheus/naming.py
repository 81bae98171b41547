"""Which workload a pod belonged to, when the pod is gone."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from fitgauge.history.layout import Key
from fitgauge.history.signs import Sign
from fitgauge.model.measuring import largest_capacity
from fitgauge.model.pod import Container, Pod, PodShape
from fitgauge.model.resources import COMPUTE
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import HASH, ONE_OFF_KINDS, STABLE_KINDS, Workload, group_of
from fitgauge.sources.prometheus import pod_names
from fitgauge.sources.prometheus.lineage import Lineage

_PARENTS = {
    "ReplicaSet": (re.compile(f"(.+)-{HASH}"), ("Deployment", "Rollout")),
    "Job": (re.compile("(.+)-[0-9]{8,10}"), ("CronJob",)),
    "ReplicationController": (re.compile("(.+)-[0-9]+"), ("DeploymentConfig",)),
}
_COMMON_KINDS = (*STABLE_KINDS, *_PARENTS, "Node", *(kind for _, kinds in _PARENTS.values() for kind in kinds))
_KNATIVE_DEPLOYMENT = re.compile("(.+)-[0-9]{5}-deployment")
# Not a CronJob, whose runs by hand have any name, nor what an operator makes.
_NAME_THEIR_PODS = {"Deployment", "StatefulSet", "DaemonSet", "Rollout", "DeploymentConfig", "Pod", *_PARENTS}
_NEVER_CUT = 48  # characters of its maker's name, with which a pod's begins
_MOST_OVER_TODAY = 8  # of the limit at a kill. More is likelier a bad series, and would be written into Git


class Match(NamedTuple):
    workload: Workload | None
    candidates: frozenset[Workload] = frozenset()  # where there is no sure answer


class Today(NamedTuple):
    """A workload container, as its newest pod has it, or else its template."""

    container: Container
    created_at: float
    has_revisions: bool  # its pods follow one another, unlike those that only share a label


class Traits(NamedTuple):
    """All of a workload container that bears on how its past is read."""

    start_seconds: float
    role: str
    has_revisions: bool
    is_sandboxed: bool


class Wanted(NamedTuple):
    namespace: str
    workload: str = ""  # a name; by default all

    def covers(self, workload: Workload) -> bool:
        return workload.namespace == self.namespace and self.workload in ("", workload.name)


class Naming:
    """For one namespace. Only workloads that exist now, and groups, are named: the others will get no advice."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.pod_prefix = ""  # where only one workload is wanted, how its pods' names begin
        self.pods: dict[str, Workload] = {}
        self.workloads: set[Workload] = set()
        self.keys: set[Key] = set()
        self.sandboxed: set[Workload] = set()
        self.containers = 0
        self.most = dict.fromkeys(COMPUTE, 0.0)  # that a container can have used
        self.today: dict[Key, Today] = {}
        self.long_running: dict[Workload, set[str]] = defaultdict(set)  # containers
        self.has_init_containers = False
        self.with_incidents: dict[str, Pod] = {}
        self.started_at: dict[tuple[str, str], float] = {}  # by pod and container, of those that have probes
        self.last_matches: dict[str, Match] = {}  # of pods that are gone, by their owners in the span read last
        self.starts_read: dict[Key, list[tuple[int, float]]] = defaultdict(list)  # the day, and how heavy it looked
        self._kinds = {kind.lower(): kind for kind in _COMMON_KINDS}
        self._names: dict[str, set[str]] = defaultdict(set)  # of workloads, by their lower case
        self._parents: dict[Workload, Workload] = {}
        # By an object's name and kind: the workloads of its pods.
        self._makers: dict[str, dict[str, set[Workload]]] = defaultdict(lambda: defaultdict(set))
        self._outlines: dict[Workload, set[str]] = defaultdict(set)  # of the pods' names, for each group

    def add_pod(self, pod: Pod, workload: Workload) -> None:
        self.pods[pod.name] = workload
        self.containers += len(pod.states)
        if pod.has_incidents:
            self.with_incidents[pod.name] = pod
        for container, state in zip(pod.shape.containers, pod.states, strict=True):
            if container.start_seconds and state.started_at:
                self.started_at[pod.name, container.name] = state.started_at
        if pod.shape.group:
            self.add_group_member(workload, pod.name)

    def add_shape(self, shape: PodShape, workload: Workload, created_at: float = 0) -> None:
        self.add_maker(shape.workload, workload)
        has_revisions = workload.kind in STABLE_KINDS or not (shape.group or workload.kind in ONE_OFF_KINDS)
        for container in shape.containers:
            self.today.setdefault((*workload, container.name), Today(container, created_at, has_revisions))
            self.has_init_containers |= container.in_init_list
            if container.role != "init":
                self.long_running[workload].add(container.name)
        self.keys.update((*workload, container.name) for container in shape.containers)
        if shape.runtime_class:
            self.sandboxed.add(workload)
        for container in shape.containers:  # its nodes may have been larger than any of today's
            for name, most in self.most.items():
                self.most[name] = max(most, container.spec.request(name) or 0, container.spec.limit(name) or 0)

    def add_maker(self, maker: Workload, workload: Workload, parent: Workload | None = None) -> None:
        self._makers[maker.name][maker.kind].add(workload)
        self.workloads.add(workload)
        self._kinds |= {each.kind.lower(): each.kind for each in (maker, workload, parent) if each}
        self._names[workload.name.lower()].add(workload.name)
        if parent:
            self._parents[maker] = parent
            self._makers[parent.name][parent.kind].add(workload)

    def add_group_member(self, workload: Workload, pod: str) -> None:
        if workload.kind not in STABLE_KINDS:
            self._outlines[workload].add(pod_names.outline(pod))

    @cached_property
    def traits(self) -> dict[Key, Traits]:
        return {
            key: Traits(own.start_seconds or 0, own.role, has_revisions, key[:3] in self.sandboxed)
            for key, (own, _, has_revisions) in self.today.items()
        }

    def prefix_of(self, workload: Workload) -> str:
        """How the names of all its pods begin, past ones too. Empty where they can be any, as a group's."""
        pods, makers = self._names_below[workload]
        if workload.kind not in _NAME_THEIR_PODS or workload in self._outlines:
            return ""
        if not all(name.startswith(workload.name[:_NEVER_CUT]) for name in makers):
            return ""
        prefixes = f"{workload.name}-"[:_NEVER_CUT], workload.name[:_NEVER_CUT]
        return next((each for each in prefixes if all(pod.startswith(each) for pod in pods)), "")

    def narrow_to(self, name: str) -> None:
        """To the workloads of that name. Pods of others may still be read, where their names begin alike."""
        self.pod_prefix = os.path.commonprefix([self.prefix_of(each) for each in self.workloads if each.name == name])  # noqa: RUF071
        own = [workload for pod, workload in self.pods.items() if pod.startswith(self.pod_prefix)]
        self.containers = sum(len(self.long_running[workload]) for workload in own)

    @cached_property
    def _names_below(self) -> dict[Workload, tuple[list[str], list[str]]]:
        """Of its pods, and of the objects that make them."""
        names: dict[Workload, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for pod, workload in self.pods.items():
            names[workload][0].append(pod)
        for maker, by_kind in self._makers.items():
            for workload in set().union(*by_kind.values()):
                names[workload][1].append(maker)
        return names

    def believed(self, sign: Sign) -> Sign:
        """A kill stays one, even if its limit can't be true."""
        if sign.kind != "oom_killed" or sign.key not in self.today:
            return sign
        spec = self.today[sign.key].container.spec
        most = (spec.memory_limit or spec.memory_request or math.inf) * _MOST_OVER_TODAY
        return sign if sign.amount <= most else sign._replace(amount=0)

    def spell_kind(self, kind: str) -> str:
        """As the cluster spells it. Azure returns label values in any case."""
        return self._kinds.get(kind.lower(), kind)

    def spell_group(self, group: str) -> str:
        known = self._names.get(group.lower(), set())
        return next(iter(known)) if len(known) == 1 else group

    def workload_of(self, pod: str, owners: Mapping[str, Iterable[Workload]]) -> Workload | None:
        """`owners` is what kube_pod_owner says. None unless there is exactly one answer."""
        lineage = Lineage({self._named("Pod", name): list(each) for name, each in owners.items()})
        return self.match(pod, lineage).workload

    def match(self, pod: str, lineage: Lineage) -> Match:
        if pod in self.pods:
            return Match(self.pods[pod])
        subject = self._named("Pod", pod)
        owners, group = lineage.owners.get(subject, []), lineage.groups.get(subject)
        found: set[Workload] = set()
        for owner in owners:
            found |= self._above(owner, pod, group or lineage.groups.get(owner), lineage)
        if not owners:
            found = {each for maker in self._makers_by_name(pod) for each in self._workloads_of(maker, group)}
        if group and not found and not owners:
            found = {each for each in self._outlines if each.name == group}
        if len(found) == 1:
            return Match(found.pop())
        if not found and not group and not any(each.kind == "Pod" for each in lineage.groups):
            found = self._groups_like(pod)  # Prometheus has no pod's label, so this one may have had it
        return Match(None, frozenset(found))

    def _above(self, owner: Workload, pod: str, group: str | None, lineage: Lineage) -> set[Workload]:
        if owner.kind == "Node":
            return {self._named("StaticPod", pod.removesuffix(f"-{owner.name}"))} & self.workloads
        if self._is_known(owner):
            parent = self._parents.get(owner, owner)
            return self._workloads_of(parent if group else owner, group)
        parents = lineage.owners.get(owner, [])
        if parents:
            return {each for parent in parents for each in self._workloads_of(parent, group)}
        if owner.kind in _PARENTS and (match := _PARENTS[owner.kind][0].fullmatch(owner.name)):
            parents = [self._named(kind, match[1]) for kind in _PARENTS[owner.kind][1]]
        found = {each for parent in parents for each in self._workloads_of(parent, group)}
        return found or self._workloads_of(owner, group)

    def _workloads_of(self, maker: Workload, group: str | None) -> set[Workload]:
        if group and maker.kind not in STABLE_KINDS:
            return {self._named(maker.kind, group)}
        if self._is_known(maker):
            found = self._makers[maker.name][maker.kind]
            return {each for each in found if each.name == group} or found
        if maker.kind == "Deployment" and (revision := _KNATIVE_DEPLOYMENT.fullmatch(maker.name)):
            return {self._named("Revision", group or revision[1])} & self.workloads
        return set()

    def _makers_by_name(self, pod: str) -> set[Workload]:
        found = set()
        for name, kind in pod_names.possible_makers(pod):
            kinds = [kind] if kind else filter(pod_names.names_pods_directly, self._makers.get(name, ()))
            found |= {self._named(each, name) for each in kinds}
        if pod_names.may_be_cut(pod):
            for name, known_kinds in self._makers.items():
                found |= {self._named(kind, name) for kind in known_kinds if pod_names.fits_cut_name(pod, kind, name)}
        return {each for each in found if self._is_known(each) or each.kind == "Deployment"}

    def _groups_like(self, pod: str) -> set[Workload]:
        outline = pod_names.outline(pod)
        return {
            group for group, known in self._outlines.items() if outline in known or pod.startswith(f"{group.name}-")
        }

    def _is_known(self, maker: Workload) -> bool:
        return maker.kind in self._makers.get(maker.name, ())

    def _named(self, kind: str, name: str) -> Workload:
        return Workload(self.namespace, kind, name)


def namings(snapshot: Snapshot, group_labels: Sequence[str] = (), wanted: Wanted | None = None) -> list[Naming]:
    by_namespace: dict[str, Naming] = {}

    def naming_of(namespace: str) -> Naming:
        return by_namespace.get(namespace) or by_namespace.setdefault(namespace, Naming(namespace))

    workloads: dict[int, Workload] = {}  # by shape
    for pod in sorted(snapshot.pods, key=lambda pod: (pod.finished, -(pod.created_at or 0))):
        naming, shape = naming_of(pod.namespace), pod.shape
        if id(shape) not in workloads:
            workloads[id(shape)] = snapshot.workload_of(shape)
            naming.add_shape(shape, workloads[id(shape)], pod.created_at or 0)
        naming.add_pod(pod, workloads[id(shape)])
    above = {pod.shape.workload: workloads[id(pod.shape)] for pod in snapshot.pods}
    for identity, controller in snapshot.controllers.items():
        if controller.shape:
            above[identity] = snapshot.workload_of(controller.shape)
            naming_of(identity.namespace).add_shape(controller.shape, above[identity])
        elif identity not in above:
            group = group_of(dict(controller.pod_labels.pairs), group_labels)
            above[identity] = snapshot.workload_above(identity, group)
            naming_of(identity.namespace).add_maker(identity, above[identity])
    for identity, owner in snapshot.owners.items():
        if (owner.parent or owner.group) and (snapshot.all_pods_visible or identity.namespace in by_namespace):
            workload = above.get(owner.parent or identity) or snapshot.workload_above(identity, owner.group)
            naming_of(identity.namespace).add_maker(identity, workload, owner.parent)
            if owner.group:
                naming_of(identity.namespace).add_group_member(workload, f"{identity.name}-bcdfg")
    if group_labels and snapshot.all_pods_visible:  # labels can name a group where nothing is left
        for namespace in snapshot.namespaces or ():
            naming_of(namespace.name)
    largest = {name: largest_capacity(snapshot.nodes, name) for name in COMPUTE}
    for naming in by_namespace.values():
        naming.most = {name: max(most, largest[name]) for name, most in naming.most.items()}
    if not wanted:
        return [by_namespace[name] for name in sorted(by_namespace)]
    naming = naming_of(wanted.namespace)
    if wanted.workload:
        naming.narrow_to(wanted.workload)
    return [naming] if any(map(wanted.covers, naming.workloads)) else []

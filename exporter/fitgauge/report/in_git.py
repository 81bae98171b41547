"""What a rendered checkout expects of the pods. Its names and amounts are exact: nothing is guessed or rounded."""

import glob
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fitgauge.analysis.workload_pods import WorkloadPods
from fitgauge.errors import InputError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployable import Problem, Rendered
from fitgauge.gitops.discovery import Deployed
from fitgauge.gitops.entries import IN_CLUSTER, EntryPoint, telling_apart
from fitgauge.gitops.matching import admitted_like, by_name, made_from
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.validity import why_unreadable
from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field, Values
from fitgauge.manifests.objects import Identity, identity_of
from fitgauge.model.pod import Amounts, Container
from fitgauge.model.policies import VerticalAutoscaler
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.wording import some
from fitgauge.model.workload import ONE_OFF_KINDS, Workload
from fitgauge.report.expectations import Expectation, Expected, refuse_namesakes
from fitgauge.report.model import Filters
from fitgauge.yamltext import at

_Workloads = Mapping[Workload, WorkloadPods]


class _Claim(NamedTuple):
    source: Rendered
    declared: Declared
    workload: Workload
    is_live: bool  # the cluster has that workload, or had it before


class InGit:
    """`expectations` adds to `problems` what it can't check, and fills in the `entry_points` to choose from."""

    def __init__(
        self, tree: Tree, deployed: Deployed, after: Snapshot, *, has_entry: bool, has_destination: bool
    ) -> None:
        self._tree = tree
        self._has_entry, self._has_destination = has_entry, has_destination
        self._autoscalers = [each for each in after.vertical_autoscalers or () if each.update_mode != "Off"]
        self.problems = list(deployed.problems)
        self.entry_points: list[EntryPoint] = []
        starts = dict.fromkeys(each.placing.entry.path for each in deployed.rendered if each.declared)
        bases = {file: above for file in starts if not has_entry and (above := _builds_on(tree.checkout, file))}
        for file, above in bases.items():
            reason = f"{above} builds on it from outside the path, and may change it; give a folder above both"
            self.problems.append(Problem(file, f"{reason}, or --entry . if it is deployed as it is"))
        self._sources = [each for each in deployed.rendered if each.placing.entry.path not in bases]

    def expectations(self, before: _Workloads, after: _Workloads, filters: Filters) -> Expected:
        claims = list(self._claims(before, after, filters))
        self._refuse_rivals(claims)
        expected: Expected = defaultdict(dict)
        for source, declared, workload, _ in self._of_this_cluster(claims):
            if reason := _why_unknown(source, declared):
                subject = f"{workload.kind} {workload.name}, {declared.container}"
                self.problems.append(Problem(source.deployable.file, f"{subject}: {reason}"))
            else:
                targets = workload, (workload.namespace, declared.owner.kind, declared.owner.name)
                autoscalers = [each for each in self._autoscalers if each.target in targets]
                expected[workload][declared.container] = _exactly(declared, autoscalers)
        return dict(expected)

    def _claims(self, before: _Workloads, after: _Workloads, filters: Filters) -> Iterator[_Claim]:
        in_namespaces = Filters(namespaces=filters.namespaces).has_workload
        old, new = (by_name(filter(in_namespaces, side)) for side in (before, after))
        for source, declared in self._declared():
            live = made_from(declared, new) or made_from(declared, old)
            owner = Workload(declared.owner.namespace, declared.owner.kind, declared.owner.name)
            if chosen := list(filter(filters.has_workload, live or ([] if source.only_running else [owner]))):
                refuse_namesakes(owner, live)
            for workload in chosen:
                if _says_something(declared, after.get(workload, WorkloadPods())):
                    yield _Claim(source, declared, workload, bool(live))

    def _declared(self) -> Iterator[tuple[Rendered, Declared]]:
        """A Deployment's template runs in the Rollout that refers to it, even from another file."""
        rollouts = {
            Identity("Deployment", rollout.namespace, str(lender)): glob.escape(rollout.name)
            for source in self._sources
            for each in source.objects
            if (rollout := identity_of(each)).kind == "Rollout"
            and (lender := at(each, ("spec", "workloadRef", "name")))
        }
        for source in self._sources:
            for each in source.declared:
                if each.owner in rollouts:
                    yield source, each._replace(workload_kind="Rollout", workload=rollouts[each.owner])
                elif each.workload and each.owner.name:  # a hook may have only a generateName
                    yield source, each

    def _refuse_rivals(self, claims: list[_Claim]) -> None:
        """Whatever their values: either may be the one whose change is not synced yet."""
        by_container = defaultdict(list)
        for each in claims:
            if each.is_live:
                by_container[each.workload, each.declared.container].append(each.source)
        for ((namespace, kind, name), _), sources in by_container.items():
            if len(sources) > 1:
                self.entry_points = telling_apart({each.placing.entry for each in sources})
                files = some(sorted(self._tree.shown(each.deployable.file) for each in sources), " and ")
                flag = "--destination" if len({each.placing.entry.path for each in sources}) == 1 else "--entry"
                advice = (
                    f"choose this cluster's with {flag}" if self.entry_points else "--exclude all but this cluster's"
                )
                raise InputError(
                    f"--expect: {kind} {namespace}/{name} is declared more than once, in {files}; {advice}"
                )

    def _of_this_cluster(self, claims: list[_Claim]) -> list[_Claim]:
        """An entry point of which nothing runs may be another cluster's, or new and not synced. Only the user knows."""

        def unchosen(claim: _Claim) -> tuple[object, ...]:
            path, destination = claim.source.placing.entry
            return self._has_entry or path, self._has_destination or destination or IN_CLUSTER

        running = {unchosen(each) for each in claims if each.is_live}
        if not running:
            return claims
        idle = [each for each in claims if unchosen(each) not in running and each.workload.kind not in ONE_OFF_KINDS]
        for path, destination in dict.fromkeys(each.source.placing.entry for each in idle):
            what, flag = (f"to {destination or IN_CLUSTER} ", "--destination") if self._has_entry else ("", "--entry")
            reason = f"nothing that it deploys {what}runs here, so it is another cluster's or not synced yet"
            self.problems.append(Problem(path, f"{reason}; say which is this cluster's with {flag}"))
        return [each for each in claims if unchosen(each) in running]


def _builds_on(checkout: Checkout, file: Path) -> str:
    """Where the path may be a mere base: an overlay on it that is not rendered, and may hold a change."""
    above = checkout.graph.above(file)
    outside = [each for each in above if not each.end and not each.file.is_relative_to(checkout.scope)]
    return checkout.graph.name_of(outside[0]) if outside else ""


def _says_something(declared: Declared, pods: WorkloadPods) -> bool:
    """Without any amount it still says that the pods have none. An annotation needs its sidecar injected."""
    names = {*pods.containers, *(each.name for each in (*pods.waiting, *pods.template))}
    if declared.in_effect == Amounts():
        return declared.container in names and not declared.annotated
    return declared.container in names or not (declared.annotated and pods.whole.replicas)


def _why_unknown(source: Rendered, declared: Declared) -> str:
    if declared.stated == UNREADABLE:
        return why_unreadable(source.objects[declared.position], declared)
    if "${" in " ".join(declared.owner):
        return "its name or namespace has a variable with no value in Git"
    if declared.terms.mixed_history:
        namesakes = [
            each for each in source.declared if (each.owner, each.container) == (declared.owner, declared.container)
        ]
        if any(each.in_effect != declared.in_effect for each in namesakes):
            return "several of its templates have a container of this name, and their pods can't be told apart"
    return ""


def _exactly(declared: Declared, autoscalers: list[VerticalAutoscaler]) -> Expectation:
    """A value that Git does not have must be absent too, since an edit may remove a limit."""
    policies = [each.policy_for(declared.container) for each in autoscalers]

    def is_set_by_others(field: Field, container: Container) -> bool:
        by_autoscaler = not container.in_init_list and any(
            field.resource in each.resources and (field.side == "requests" or each.sets_limits) for each in policies
        )
        may_be_default = declared.by_operator and declared.default is None and field.of(declared.in_effect) is None
        may_be_removed = field == Field("limits", "cpu") and declared.stated != Amounts()
        return by_autoscaler or (may_be_default and not may_be_removed)

    def is_same(wanted: float, found: float) -> bool:
        # The kubelet reports whole bytes, and 0.1Gi is none.
        return is_same_amount(wanted, found) or math.isclose(wanted, found, rel_tol=1e-6)

    def missed_by(container: Container, actual: Amounts) -> Values:
        admitted = admitted_like(declared, container)
        wanted = {each: each.of(admitted) for each in FIELDS if not is_set_by_others(each, container)}
        return {each: amount for each, amount in wanted.items() if not is_same(amount or 0, each.of(actual) or 0)}

    return Expectation(declared.in_effect, missed_by)

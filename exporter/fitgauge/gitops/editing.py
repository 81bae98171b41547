"""From advice to proven edits, and a reason for each container that got none."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.gitops.asking import Asked, Key, Running
from fitgauge.gitops.discovery import Deployed
from fitgauge.gitops.entries import EntryPoint
from fitgauge.gitops.joint import Joint, Member
from fitgauge.gitops.proving import prove_all
from fitgauge.gitops.rollout import blockers_of
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish, changes_of
from fitgauge.manifests.containers import UNREADABLE, Declared, Values
from fitgauge.model.injection import FOLLOWERS
from fitgauge.model.wording import some


class Edited(NamedTuple):
    declared: Declared
    running: Running | None  # None for a container that only shares a value with an advised one
    values: Values
    files: list[Path]
    shared: bool  # it gets more than its own advice
    held_back: list[str]  # by the brakes
    rollout_blockers: tuple[str, ...]  # why a merge alone would not bring it to the pods


class LeftOut(NamedTuple):
    running: Running
    values: Values  # to set by hand
    reason: str


class Outcome(NamedTuple):
    tree: Tree
    edited: list[Edited]
    left_out: list[LeftOut]
    elsewhere: list[Running]  # with a change to make, and in none of these files
    waiting: list[Running]  # Git has their advice, and their pods do not
    details: list[str]  # what tools said of edits that they refused, for standard error alone
    runs_here: bool  # whether anything in these files is in the cluster
    has_variables: bool  # in the resources of a container that runs
    entry_points: list[EntryPoint]  # to choose from, where several give the same workload


_SHARED = "it shares its values with a container that needs more, or that has no advice"
_OPERATOR = "its operator sizes it, or other workloads that need more, from this value"


def edit(tree: Tree, deployed: Deployed, clusters: Mapping[str, Sequence[ContainerRecord]], brakes: Brakes) -> Outcome:
    """`clusters` has the records of each one that could be read."""
    sources = deployed.rendered
    asked = Asked(tree, sources, clusters, brakes)
    wishes, matches, reasons = asked.wishes, asked.matches, asked.reasons
    records = {member: [each.record for each in found] for member, found in matches.items()}
    joint = Joint(tree.for_all(deployed.measured), sources, wishes, records)
    tree, proofs = prove_all(tree, deployed, wishes, joint)
    partners = {member: group for group in joint.groups for member in group}
    edited = []
    for number, (source, wished, proof) in enumerate(zip(sources, wishes, proofs, strict=True)):
        for declared, values in proof.proven.items():
            member, wish = Member(number, declared), wished.get(declared, Wish({}))
            # Of a joint edit, the first to be proven wrote it for all.
            writers = partners[member] if declared in proof.joint else []
            written = {file for each in writers for file in proofs[each.number].files.get(each.declared, ())}
            files = sorted((written & source.placing.files).union(proof.files.get(declared, ())))
            blockers = (*source.deployable.rollout_blockers, *blockers_of(source.objects[declared.position]))
            own: Sequence[Running | None] = matches.get(member, ())
            for each in own or [None]:
                held_back = [*next_step(each.record, brakes).held_back, *wish.held_back] if each else []
                edited.append(Edited(declared, each, values, files, values != wish.values, held_back, blockers))
        for declared, wish in wished.items():
            member = Member(number, declared)
            sharers = partners[member] if declared in proof.joint else [member]
            reason = proof.refused.get(declared) or _why_not(wish, [each for it in sharers for each in matches[it]])
            reasons |= {each.key: reason for each in matches[member]}
    done = {each.running.key for each in edited if each.running}
    rest = [each for name, own in clusters.items() for record in own if (each := Running(name, record)).key not in done]
    return Outcome(
        tree,
        edited,
        *_account_for(rest, reasons, brakes),
        waiting=[each for each in rest if reasons.get(each.key) == ""],
        details=[each for proof in proofs for each in proof.details],
        runs_here=bool(matches),
        has_variables=any(each.declared.amounts == UNREADABLE for each in matches),
        entry_points=sorted(asked.entry_points),
    )


def _why_not(wish: Wish, sharers: list[Running]) -> str:
    if len(clusters := sorted({each.cluster for each in sharers})) > 1:
        return f"{some(clusters, ' and ')} get it from one place, which has the hungriest's advice"
    return _SHARED if wish.values else "; ".join(wish.held_back) or _OPERATOR


def _account_for(
    rest: list[Running], reasons: Mapping[Key, str], brakes: Brakes
) -> tuple[list[LeftOut], list[Running]]:
    left_out, elsewhere = [], []
    in_these_files = {(cluster, key.workload) for cluster, key in reasons}
    for each in rest:
        record = each.record
        if record.container.injected and record.key.container in FOLLOWERS:
            continue
        values = changes_of(record, brakes)
        if (each.cluster, record.key.workload) not in in_these_files:
            elsewhere += [each] if values else []
        elif not values:
            if held := "; ".join([*next_step(record, brakes).held_back, *record.withheld_texts().values()]):
                left_out.append(LeftOut(each, {}, held))
        elif reason := reasons.get(each.key, "it is not in the template, and no annotation sizes it"):
            left_out.append(LeftOut(each, values, reason))
    return left_out, elsewhere

"""From advice to proven edits, and a reason for each container that got none."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.cautions import NO_ROOM
from fitgauge.analysis.sizing.dead_band import is_worth_cutting
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.gitops.asking import Asked, Running
from fitgauge.gitops.autoscaled import unfounded_cuts, without_cuts
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.discovery import Deployed
from fitgauge.gitops.entries import EntryPoint
from fitgauge.gitops.joint import Joint, Member
from fitgauge.gitops.proving import prove_all
from fitgauge.gitops.rollout import blockers_of
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish, changes_of
from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field, Values
from fitgauge.model.injection import FOLLOWERS
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import COMPUTE, DECLARED
from fitgauge.model.wording import some


class Edited(NamedTuple):
    declared: Declared
    running: Running | None  # None for a container that only shares a value with an advised one
    values: Values
    files: list[Path]
    shared: bool  # it gets more than its own advice
    held_back: list[str]  # by the brakes
    rollout_blockers: tuple[str, ...]  # why a merge alone would not bring it to the pods
    comments: Mapping[Field, Place] = {}  # where the old values had one

    @property
    def before(self) -> Amounts:
        return self.running.record.container.in_force if self.running else self.declared.amounts

    @property
    def changes(self) -> Values:
        """Without what is only restated."""
        return {field: amount for field, amount in self.values.items() if amount != field.of(self.before)}


class LeftOut(NamedTuple):
    running: Running
    values: Values  # to set by hand
    reason: str
    needs_more: bool = False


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
    here: list[Running]  # all that these files deploy
    standbys: list[Running]  # as they may be. Nobody has said yet
    may_lower: Callable[[Running, Sequence[Field]], bool]  # whether an edit would, once that is advised

    @property
    def unmeasured(self) -> list[Running]:
        """Of those here. An init container seldom has history."""
        young = (each for each in self.here if each.record.advice("cpu").withheld == "TooLittleHistory")
        return [each for each in young if each.record.container.role != "init"]

    @property
    def lacks_history(self) -> bool:
        """So that a week in which nothing was measured does not pass for a quiet one."""
        return bool(self.unmeasured) and not any(each.record.advice("cpu").request for each in self.here)


_SHARED = "it shares its values with a container that needs more, or that has no advice"
_UNFOUNDED = "its HPA sums it with a container that could not be raised, so a cut would add replicas"
_USUAL_MARGIN = 1.15
_OPERATOR = "its operator sizes it, or other workloads that need more, from this value"


def edit(tree: Tree, deployed: Deployed, clusters: Mapping[str, Sequence[ContainerRecord]], brakes: Brakes) -> Outcome:
    """`clusters` has the records of each one that could be read."""
    outcome = _edit(tree, deployed, clusters, brakes)
    if not (unfounded := unfounded_cuts([(e.running, e.changes) for e in outcome.edited if e.running], outcome.here)):
        return outcome
    held = {
        name: [without_cuts(each, unfounded.get((name, each.key), ())) for each in own]
        for name, own in clusters.items()
    }
    outcome = _edit(tree, deployed, held, brakes)
    outcome.left_out.extend(LeftOut(each, {}, _UNFOUNDED) for each in outcome.here if each.key in unfounded)
    return outcome


def _edit(tree: Tree, deployed: Deployed, clusters: Mapping[str, Sequence[ContainerRecord]], brakes: Brakes) -> Outcome:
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
            comments = {
                field: place
                for field, amount in values.items()
                if amount != field.of(declared.amounts)
                and (place := source.locate(tree.unedited, declared, field)).comment is not None
            }
            own: Sequence[Running | None] = matches.get(member, ())
            for each in own or [None]:
                held_back = [*next_step(each.record, brakes).held_back, *wish.held_back] if each else []
                shared = values != wish.values
                edited.append(Edited(declared, each, values, files, shared, held_back, blockers, comments))
        for declared, wish in wished.items():
            member = Member(number, declared)
            sharers = partners[member] if declared in proof.joint else [member]
            reason = proof.refused.get(declared) or _why_not(wish, [each for it in sharers for each in matches[it]])
            reasons |= {each.key: reason for each in matches[member]}
    done = {each.running.key for each in edited if each.running}
    everything = [Running(name, record) for name, own in clusters.items() for record in own]
    rest = [each for each in everything if each.key not in done]
    here = [each for each in everything if each.key in asked.claims]
    # One that is edited may still lack something.
    partly = [LeftOut(each, {}, *held) for each in here if each.key in done and (held := _held(each, asked))[0]]
    left_out, elsewhere = _account_for(rest, asked, brakes)
    cut = {each.running.key for each in edited if each.running and _has_a_cut(each.changes, each.before)}
    return Outcome(
        tree,
        edited,
        partly + left_out,
        elsewhere,
        waiting=[each for each in rest if reasons.get(each.key) == ""],
        details=[each for proof in proofs for each in proof.details],
        runs_here=bool(matches),
        has_variables=any(each.declared.amounts == UNREADABLE for each in matches),
        entry_points=sorted(asked.entry_points),
        here=here,
        standbys=[each for each in here if each.key not in cut and _may_stand_by(each, asked)],
        may_lower=asked.may_lower,
    )


def _has_a_cut(values: Values, now: Amounts) -> bool:
    return any(0 < (amount or 0) < (field.of(now) or 0) for field, amount in values.items())


def _may_stand_by(running: Running, asked: Asked) -> bool:
    """One pin answers for all of its values."""
    record = running.record
    if "PossibleStandby" not in record.cautions:
        return False
    would_fall = record.preferences.lower_limits and record.container.in_force.memory_limit
    would_be_cut = _has_a_cut(changes_of(record, Brakes()), record.container.in_force)
    return bool(would_fall or would_be_cut) and not any(asked.is_pinned(running, each) for each in FIELDS)


def _is_raise(record: ContainerRecord, values: Values) -> bool:
    now = record.container.in_force
    return any(amount is None or amount > (field.of(now) or 0) for field, amount in values.items())


def _held(running: Running, asked: Asked) -> tuple[str, bool]:
    """What a pin or a rule keeps from it, and whether that is a raise."""
    record, pinned = running.record, asked.pinned.get(running.key, {})
    withheld = record.withheld_texts()
    reasons = list(withheld.values())
    if pinned:
        amounts = ", ".join(f"{'.'.join(field)}: {field.text(amount) or 'none'}" for field, amount in pinned.items())
        reasons.append(f"a pin keeps it from {amounts}")
    if record.guaranteed and any(_is_held_as_guaranteed(record, name) for name in COMPUTE):
        reasons.append("its pod is Guaranteed, so its CPU stays, and its memory falls only along with its limit")
    is_refused = any(record.advice(name).withheld in NO_ROOM for name in COMPUTE)
    return "; ".join(reasons), is_refused or _is_raise(record, pinned)


def _is_held_as_guaranteed(record: ContainerRecord, resource: str) -> bool:
    own, now = record.resources[resource], record.container.in_force.request(resource) or 0
    is_held = own.advice.bound_by == "Guaranteed" and own.advice.request == now
    return is_held and is_worth_cutting(DECLARED[resource], now, (own.basis or 0) * _USUAL_MARGIN)


def _why_not(wish: Wish, sharers: list[Running]) -> str:
    if len(clusters := sorted({each.cluster for each in sharers})) > 1:
        return f"{some(clusters, ' and ')} get it from one place, which has the hungriest's advice"
    return _SHARED if wish.values else "; ".join(wish.held_back) or _OPERATOR


def _account_for(rest: list[Running], asked: Asked, brakes: Brakes) -> tuple[list[LeftOut], list[Running]]:
    left_out, elsewhere, reasons = [], [], asked.reasons
    in_these_files = {(cluster, key.workload) for cluster, key in reasons}
    for each in rest:
        record = each.record
        if record.container.injected and record.key.container in FOLLOWERS:
            continue
        values = changes_of(record, brakes)
        if (each.cluster, record.key.workload) not in in_these_files:
            elsewhere += [each] if values else []
            continue
        held, needs_more = _held(each, asked)
        values = {field: amount for field, amount in values.items() if field not in asked.pinned.get(each.key, {})}
        if not values:
            if held := "; ".join(filter(None, [*next_step(record, brakes).held_back, held])):
                left_out.append(LeftOut(each, {}, held, needs_more))
        elif reason := reasons.get(each.key, "it is not in the template, and no annotation sizes it"):
            left_out.append(LeftOut(each, values, reason, needs_more or _is_raise(record, values)))
    return left_out, elsewhere

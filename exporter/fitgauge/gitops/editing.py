"""From advice to proven edits, and a reason for each container that got none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Rendered
from fitgauge.gitops.matching import Live, as_admitted
from fitgauge.gitops.proof import Proof
from fitgauge.gitops.rollout import blockers_of
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish, changes_of, wish_for
from fitgauge.manifests.containers import UNREADABLE, Declared, Values, with_values
from fitgauge.model.injection import FOLLOWERS
from fitgauge.model.workload import WorkloadContainer


class Edited(NamedTuple):
    declared: Declared
    record: ContainerRecord | None  # None for a container that only shares a value with an advised one
    values: Values
    file: Path
    shared: bool  # it gets more than its own advice
    held_back: list[str]  # by the brakes
    rollout_blockers: tuple[str, ...]  # why a merge alone would not bring it to the pods


class LeftOut(NamedTuple):
    record: ContainerRecord
    values: Values  # to set by hand
    reason: str


class Outcome(NamedTuple):
    tree: Tree
    edited: list[Edited]
    left_out: list[LeftOut]
    elsewhere: list[ContainerRecord]  # with a change to make, and in none of these files
    waiting: list[ContainerRecord]  # Git has their advice, and their pods do not
    details: list[str]  # what tools said of edits that they refused, for standard error alone
    runs_here: bool  # whether anything in these files is in the cluster
    has_variables: bool  # in the resources of a container that runs


def edit(tree: Tree, sources: Sequence[Rendered], records: Sequence[ContainerRecord], brakes: Brakes) -> Outcome:
    live = Live(records)
    matches = [{each: found for each in source.declared if (found := live.find(each))} for source in sources]
    wishes, reasons = _wishes(tree, sources, matches, brakes)
    proofs, edited = [], []
    for source, wished in zip(sources, wishes, strict=True):
        proofs.append(Proof(source, tree, wished))
        tree = proofs[-1].tree
    for source, matched, wished, proof in zip(sources, matches, wishes, proofs, strict=True):
        for declared, values in proof.proven.items():
            file = source.locate(tree, declared, next(iter(values))).file
            shared = declared not in wished or values != wished[declared].values
            own: Sequence[ContainerRecord | None] = matched.get(declared, ())
            blockers = (*source.deployable.rollout_blockers, *blockers_of(source.objects[declared.position]))
            for record in own or [None]:
                held_back = next_step(record, brakes).held_back if record else []
                edited.append(Edited(declared, record, values, file, shared, held_back, blockers))
        for declared in wished:
            reason = proof.refused.get(declared, _SHARED if wished[declared].values else _OPERATOR)
            reasons |= {record.key: reason for record in matched[declared]}
    done = {each.record.key for each in edited if each.record}
    rest = [each for each in records if each.key not in done]
    waiting = [each for each in rest if reasons.get(each.key) == ""]
    details = [each for proof in proofs for each in proof.details]
    has_variables = any(each.amounts == UNREADABLE for matched in matches for each in matched)
    return Outcome(tree, edited, *_account_for(rest, reasons, brakes), waiting, details, any(matches), has_variables)


def _account_for(
    records: list[ContainerRecord], reasons: Mapping[WorkloadContainer, str], brakes: Brakes
) -> tuple[list[LeftOut], list[ContainerRecord]]:
    left_out, elsewhere = [], []
    in_these_files = {key.workload for key in reasons}
    for record in records:
        if record.container.injected and record.key.container in FOLLOWERS:
            continue
        values = changes_of(record, brakes)
        if record.key.workload not in in_these_files:
            elsewhere += [record] if values else []
        elif not values:
            if held := "; ".join([*next_step(record, brakes).held_back, *record.withheld_texts().values()]):
                left_out.append(LeftOut(record, {}, held))
        elif reason := reasons.get(record.key, "it is not in the template, and no annotation sizes it"):
            left_out.append(LeftOut(record, values, reason))
    return left_out, elsewhere


_SHARED = "it shares its values with a container that needs more, or that has no advice"
_OPERATOR = "its operator sizes it, or other workloads that need more, from this value"
_Matches = dict[Declared, list[ContainerRecord]]


def _wishes(
    tree: Tree, sources: Sequence[Rendered], matches: list[_Matches], brakes: Brakes
) -> tuple[list[dict[Declared, Wish]], dict[WorkloadContainer, str]]:
    """For each source; and why a container has none. That reason is empty where Git already has the advice."""
    wishes: list[dict[Declared, Wish]] = [{} for _ in sources]
    reasons: dict[WorkloadContainer, str] = {}
    claims: dict[WorkloadContainer, list[tuple[int, Declared]]] = defaultdict(list)
    for number, matched in enumerate(matches):
        for declared, records in matched.items():
            for record in records:  # whatever its values: either may be the one whose change is not synced yet
                claims[record.key].append((number, declared))
            try:
                wishes[number][declared] = wish_for(declared, sources[number].runtimes.get(declared), records, brakes)
            except CannotEditError as error:
                for record in records:
                    advised = with_values(record.container.in_force, changes_of(record, brakes))
                    reasons[record.key] = (
                        "" if as_admitted(declared, record) == advised else reasons.get(record.key, str(error))
                    )
    for key, claimed in claims.items():
        if len(claimed) > 1 or reasons.get(key) == "":
            files = sorted({tree.shown(sources[number].deployable.file) for number, _ in claimed})
            if len(claimed) > 1:
                reasons[key] = (
                    f"it is declared more than once, in {' and '.join(files)}; --exclude the other clusters' folders"
                )
            for number, declared in claimed:
                wishes[number].pop(declared, None)
    return wishes, reasons

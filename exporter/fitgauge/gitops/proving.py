"""Proves the edits of a run together: afterwards each cluster deploys what was meant, and nothing else moved."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from fitgauge.errors import InputError
from fitgauge.gitops.discovery import Deployed
from fitgauge.gitops.joint import Joint
from fitgauge.gitops.proof import Proof
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.gitops.witnesses import Witness
from fitgauge.manifests.containers import Declared
from fitgauge.model.progress import with_progress


def prove_all(
    start: Tree, deployed: Deployed, wishes: Sequence[Mapping[Declared, Wish]], joint: Joint
) -> tuple[Tree, list[Proof]]:
    """Each edit is proven for its own deployable, and all the others are asked once, at the end.

    If one of them objects, the run is repeated: without its joint edits, or else with it as a witness of each single
    change. Renders are remembered, so that costs little.
    """
    sources, alone = deployed.rendered, set[int]()
    witnesses: dict[Hashable, Witness] = {}  # a deployable's is under its number
    # What points at others comes first, while their edits are not yet in its objects.
    order = sorted(range(len(sources)), key=lambda number: sources[number].placing.depth)
    while True:
        settled: dict[int, dict[Declared, Wish]] = defaultdict(dict)
        for (number, declared), wish in joint.settled(alone).items():
            settled[number][declared] = wish
        tree, proofs = start, {}
        for number in with_progress(order, "trying the edits"):
            others = [each for key, each in witnesses.items() if key != number]
            proofs[number] = proof = Proof(
                sources[number], tree, wishes[number], settled[number], deployed.measured, others
            )
            tree, proof.tree = proof.tree, start  # or each would keep its own version of a large file
        failed = [number for number, each in proofs.items() if each.has_failed_jointly or not each.holds_in(tree)]
        objecting: dict[Hashable, Witness] = {
            each: each for each in deployed.witnesses if tree.edited and each.objection(start, tree)
        }
        if not objecting and not failed:
            return tree, [proofs[number] for number in range(len(sources))]
        objecting |= {number: proofs[number] for number in failed if not proofs[number].joint}
        if objecting.keys() <= witnesses.keys() and not any(proofs[number].joint for number in failed):
            raise InputError(
                "the edits could not be proven together, so no file was changed; try fewer with --workload"
            )
        alone.update(number for number in failed if proofs[number].joint)
        witnesses |= objecting

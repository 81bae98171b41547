"""The proof keeps a change only if the render shows its values, and nothing else, to have moved."""

import copy
import random
from functools import partial
from itertools import count

import pytest

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployable import Change, Place, Proposal, Rendered
from fitgauge.gitops.proof import Proof
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Field, declared_in
from tests.builders import container, manifest

CPU = Field("requests", "cpu")


def workload(name, kind="Deployment", **resources):
    containers = [container(**{"cpu": "2", "memory": "1Gi"} | resources)]
    group = "batch/v1" if kind == "Job" else "apps/v1"
    return manifest(group, kind, name, spec={"template": {"spec": {"containers": containers}}})


def app(found):
    return found["spec"]["template"]["spec"]["containers"][0]


def honest(objects, found):
    app(found)["resources"]["requests"]["cpu"] = "500m"


def with_a_heap(objects, found):
    honest(objects, found)
    app(found)["args"] = ["-Xmx1g"]


def with_a_limit(objects, found):
    honest(objects, found)
    app(found)["resources"]["limits"] = {"cpu": "1"}


def with_an_object(objects, found):
    honest(objects, found)
    objects.append(manifest("v1", "ConfigMap", "more"))


def with_a_neighbour(objects, found):
    honest(objects, found)
    honest(objects, objects[0])


def failing(objects, found):
    raise CannotEditError("helm failed", "a secret")


FAULTS = {
    with_a_heap: "would also change spec.template.spec.containers.0.args of Deployment",
    with_a_limit: "would give app limits.cpu: 1, not none",
    with_an_object: "would add, remove or reorder objects",
    with_a_neighbour: "would also change spec.template.spec.containers.0.resources.requests.cpu of Deployment other",
    failing: "helm failed",
    lambda objects, found: None: "would give app requests.cpu: 2, not 500m",
}


class Chart:
    """A Deployable. An edit of a workload is a file by its name, which the render answers with that one's effect."""

    rollout_blockers = ()

    def __init__(self, folder, objects, effects, password=False):
        self.file, self._objects, self._effects = folder / "values.yaml", objects, effects
        self.renders, self._passwords = 0, count() if password else None

    def render(self, tree):
        self.renders += 1
        objects = copy.deepcopy(self._objects)
        for found in list(objects):
            if self.file.with_name(found["metadata"]["name"]) in tree.edited:
                self._effects[found["metadata"]["name"]](objects, found)
        if self._passwords:
            objects[0]["metadata"]["annotations"] = {"password": str(next(self._passwords))}
        return objects

    render_again = render

    def locate(self, tree, declared, field):
        return Place(self.file, 1)

    def propose(self, tree, objects, declared, wishes):
        return Proposal([Change({each: wishes[each].values}, partial(self._edit, each)) for each in wishes])

    def _edit(self, declared, tree):
        return tree.with_text(self.file.with_name(declared.owner.name), "edited")


def prove(folder, effects, cpu=0.5, password=False, **of_workloads):
    """Wishes that CPU request for each workload in `effects`. The first one, `other`, has no advice."""
    chart = Chart(folder, [workload("other"), *(workload(each, **of_workloads) for each in effects)], effects, password)
    tree = Tree(Checkout(folder))
    objects = chart.render(tree)
    declared = declared_in(objects)
    wishes = {each: Wish({CPU: cpu}) for each in declared if each.owner.name in effects and not each.annotated}
    proof = Proof(Rendered(chart, objects, declared), tree, wishes)
    return proof, {each.owner.name: reason for each, reason in proof.refused.items()}, chart.renders - 1


@pytest.mark.parametrize("seed", range(40))
def test_exactly_the_honest_changes_are_kept(tmp_path, seed):
    chance = random.Random(seed)
    effects = {f"w{number}": chance.choice([*[honest] * 12, *FAULTS]) for number in range(chance.randint(1, 16))}
    proof, refused, _ = prove(tmp_path, effects, password=seed % 2)
    kept = {name for name, effect in effects.items() if effect is honest}
    assert {each.owner.name for each in proof.proven} == {file.name for file in proof.tree.edited} == kept
    assert refused.keys() == effects.keys() - kept
    assert all(FAULTS[effects[name]] in reason for name, reason in refused.items())


def test_honest_changes_share_one_render_and_a_culprit_is_found_by_halving(tmp_path):
    effects = {f"w{number}": honest for number in range(32)}
    assert prove(tmp_path, effects)[2] == 1
    # All of them, then two halves at each of five levels, and once more to tell what is random.
    assert prove(tmp_path, effects | {"w7": with_a_heap})[2] == 1 + 2 * 5 + 1


def test_what_a_tool_said_stays_out_of_the_reason(tmp_path):
    proof, refused, _ = prove(tmp_path, {"web": failing})
    assert (refused, proof.details) == ({"web": "helm failed"}, ["values.yaml: helm failed: a secret"])


@pytest.mark.parametrize(
    ("cpu", "of_workloads", "reason"),
    [
        (4, {"cpu_limit": "3"}, "would be over its limit"),
        (0.5, {"cpu_limit": "2", "memory_limit": "1Gi"}, "would no longer be Guaranteed"),
        (0.5, {"kind": "Job"}, "Job web would have to be deleted first"),
    ],
)
def test_what_would_do_harm_is_refused_without_a_render(tmp_path, cpu, of_workloads, reason):
    proof, refused, renders = prove(tmp_path, {"web": honest}, cpu, **of_workloads)
    assert (reason in refused["web"], renders, proof.tree.edited) == (True, 0, {})

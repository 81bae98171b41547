"""Whether the pods run with the values that the manifests give."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fitgauge.analysis.workload_pods import WorkloadPods
from fitgauge.errors import InputError
from fitgauge.manifests.containers import in_template
from fitgauge.manifests.workloads import LiveNames, Manifest
from fitgauge.model.pod import Amounts, Container
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.workload import ONE_OFF_KINDS, Workload
from fitgauge.report.model import Report

_MADE_FROM_A_TEMPLATE = ("Pod", "ReplicaSet", "Job", "ReplicationController")
_ROUNDING = 0.05


class Expectation(NamedTuple):
    amounts: Amounts
    is_met_by: Callable[[Container, Amounts], bool]  # a live container, and its spec or what is in force


Expected = dict[Workload, dict[str, Expectation]]


def expectations(manifests: Iterable[Manifest], known: Iterable[Workload]) -> Expected:
    """A later manifest is laid over an earlier one, as a patch is."""
    manifests = [each for each in manifests if not (each.controller and each.workload.kind in _MADE_FROM_A_TEMPLATE)]
    names, named = LiveNames(known), {each.workload[1:] for each in manifests}
    expected: dict[Workload, dict[str, Amounts]] = defaultdict(dict)
    for manifest in manifests:
        workload = _live_workload(manifest.workload, names, named)
        for declared in in_template(manifest.found):
            if (amounts := declared.amounts) != Amounts():
                earlier = expected[workload].get(declared.container, Amounts())
                merged = earlier.requests() | amounts.requests(), earlier.limits() | amounts.limits()
                expected[workload][declared.container] = Amounts.of(*merged)
    return {workload: {name: _roughly(each) for name, each in own.items()} for workload, own in expected.items()}


def _live_workload(written: Workload, names: LiveNames, named: set[tuple[str, str]]) -> Workload:
    """`named` has the kind and name of each manifest. A workload that has its own is not taken for another's."""
    namesakes = names.same_as(written)
    refuse_namesakes(written, namesakes)
    matches = namesakes or [each for each in names.around(written) if each[1:] not in named]
    return matches[0] if len(matches) == 1 else written


def refuse_namesakes(written: Workload, live: Iterable[Workload]) -> None:
    if len(namespaces := sorted({each.namespace for each in live})) > 1:
        raise InputError(
            f"--expect: {written.kind} {written.name} names no namespace, and there is one in each of "
            f"{', '.join(namespaces)}; choose with --namespace"
        )


def _roughly(expected: Amounts) -> Expectation:
    """Only what the manifest sets, since it may be a patch. People round the advice before they commit it."""

    def is_met_by(_: Container, actual: Amounts) -> bool:
        return all(
            abs(found.get(resource, 0) - amount) <= amount * _ROUNDING + 1e-9
            or is_same_amount(amount, found.get(resource, 0))
            for wanted, found in ((expected.requests(), actual.requests()), (expected.limits(), actual.limits()))
            for resource, amount in wanted.items()
        )

    return Expectation(expected, is_met_by)


def verdict(expected: Expectation, pods: WorkloadPods, container: str) -> str:
    agrees = expected.is_met_by
    forms = [each for each, _ in pods.containers.get(container, ())]
    waiting = [each for each in pods.waiting if each.name == container]
    if not pods.whole.replicas and not pods.waiting:
        given = next((each for each in pods.template if each.name == container), None)
        if given is None:
            return "no pods"
        return "applied" if agrees(given, given.spec) else "not applied"
    if forms and all(agrees(each, each.in_force) and agrees(each, each.spec) for each in forms + waiting):
        return "applied"
    return "rolling out" if any(agrees(each, each.spec) for each in forms + waiting) else "not applied"


def unmet(report: Report) -> list[str]:
    """What a comparison expected and did not find. A Job or a pod that has ended, as a hook does, is no miss."""
    return [
        f"{row['workload_kind']} {row['namespace']}/{row['workload']}, {row['container']}: {row['expected']}"
        for row in report.table("workloads").records()
        if row["expected"] not in (None, "applied")
        and not (row["expected"] == "no pods" and row["workload_kind"] in ONE_OFF_KINDS)
    ]

"""Whether the pods run with the values that the manifests give."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fitgauge.analysis.workload_pods import WorkloadPods
from fitgauge.errors import InputError
from fitgauge.manifests.containers import FIELDS, Declared, Field, Values, in_template
from fitgauge.manifests.workloads import LiveNames, Manifest
from fitgauge.model.pod import Amounts, Container
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.resources import DECLARED
from fitgauge.model.workload import ONE_OFF_KINDS, Workload
from fitgauge.report.model import Report
from fitgauge.report.units import show
from fitgauge.yamltext import at

_MADE_FROM_A_TEMPLATE = ("Pod", "ReplicaSet", "Job", "ReplicationController")
_ROUNDING = 0.05


class Expectation(NamedTuple):
    amounts: Amounts
    # Of a live container, and its spec or what is in force: the values that it should have instead.
    missed_by: Callable[[Container, Amounts], Values]


Expected = dict[Workload, dict[str, Expectation]]


def expectations(manifests: Iterable[Manifest], known: Iterable[Workload]) -> Expected:
    """A later manifest is laid over an earlier one, as a patch is."""
    manifests = [each for each in manifests if not (each.controller and each.workload.kind in _MADE_FROM_A_TEMPLATE)]
    names, named = LiveNames(known), {each.workload[1:] for each in manifests}
    expected: dict[Workload, dict[str, Values]] = defaultdict(dict)
    for manifest in manifests:
        workload = _live_workload(manifest.workload, names, named)
        for declared in in_template(manifest.found):
            if values := _values_of(declared, manifest):
                expected[workload][declared.container] = {**expected[workload].get(declared.container, {}), **values}
    return {workload: {name: _roughly(each) for name, each in own.items()} for workload, own in expected.items()}


def _values_of(declared: Declared, manifest: Manifest) -> Values:
    """A patch removes a limit with `null`."""
    limits = at(manifest.found, (*declared.path, "limits"))
    removed = [name for name, value in limits.items() if value is None] if isinstance(limits, dict) else []
    return {
        each: amount
        for each in FIELDS
        if (amount := each.of(declared.amounts)) is not None or (each.side == "limits" and each.resource in removed)
    }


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


def _roughly(expected: Values) -> Expectation:
    """Only what the manifest sets, since it may be a patch. People round the advice before they commit it."""

    def is_near(wanted: float, found: float) -> bool:
        return abs(found - wanted) <= wanted * _ROUNDING + 1e-9 or is_same_amount(wanted, found)

    def missed_by(_: Container, actual: Amounts) -> Values:
        return {each: amount for each, amount in expected.items() if not is_near(amount or 0, each.of(actual) or 0)}

    requests, limits = (
        {each.resource: amount for each, amount in expected.items() if each.side == side and amount is not None}
        for side in ("requests", "limits")
    )
    return Expectation(Amounts.of(requests, limits), missed_by)


def verdict(expected: Expectation, pods: WorkloadPods, container: str) -> tuple[str, str]:
    """With each value that is not as expected, in words."""
    running = [each for each, _ in pods.containers.get(container, ())]
    live = running + [each for each in pods.waiting if each.name == container]
    if not pods.whole.replicas and not pods.waiting:
        running = live = [each for each in pods.template if each.name == container]
        if not live:
            return "no pods", ""
    if not live:
        return "not applied", "its pods have no such container"
    misses = ", ".join(
        dict.fromkeys(
            _in_words(field, field.of(actual), wanted)
            for each in live
            for actual in (each.in_force, each.spec)
            for field, wanted in expected.missed_by(each, actual).items()
        )
    )
    if running and not misses:
        return "applied", ""
    return "rolling out" if any(not expected.missed_by(each, each.spec) for each in live) else "not applied", misses


def _in_words(field: Field, found: float | None, wanted: float | None) -> str:
    resource = DECLARED[field.resource]
    has, should = (show(each, resource.unit) or "none" for each in (found, wanted))
    if has == should:  # a checkout's values must match exactly, and may differ by less than is shown
        has, should = str(field.text(found)), str(field.text(wanted))
    return f"{resource.word} {field.side.removesuffix('s')} is {has} instead of {should}"


def unmet(report: Report) -> list[str]:
    """What a comparison expected and did not find. A Job or a pod that has ended, as a hook does, is no miss."""
    return [
        f"{row['workload_kind']} {row['namespace']}/{row['workload']}, {row['container']}: "
        + ", ".join(filter(None, (row["expected"], row["not_as_expected"])))
        for row in report.table("workloads").records()
        if row["expected"] not in (None, "applied")
        and not (row["expected"] == "no pods" and row["workload_kind"] in ONE_OFF_KINDS)
    ]

"""Whether the pods run with the values that the manifests give."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from fitgauge.analysis.workload_pods import WorkloadPods
from fitgauge.errors import InputError
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import is_same_amount
from fitgauge.model.template import Template
from fitgauge.model.workload import ONE_OFF_KINDS, Workload
from fitgauge.report.model import Report

Expected = dict[Workload, dict[str, Amounts]]
_Index = Mapping[tuple[str, str], set[Workload]]  # by kind and name

_MADE_FROM_A_TEMPLATE = ("Pod", "ReplicaSet", "Job", "ReplicationController")
_MOST_WORDS = 20
_ROUNDING = 0.05


def expectations(templates: Iterable[Template], known: Iterable[Workload]) -> Expected:
    """A later template is laid over an earlier one, as a patch is."""
    templates = [each for each in templates if not (each.controller and each.workload.kind in _MADE_FROM_A_TEMPLATE)]
    namesakes, by_part = defaultdict(set), defaultdict(set)
    named = {each.workload[1:] for each in templates}
    for workload in known:
        namesakes[workload[1:]].add(workload)
        if workload[1:] not in named:
            for part in _without_affixes(workload.name):
                by_part[workload.kind, part].add(workload)
    expected: Expected = defaultdict(dict)
    for template in templates:
        workload = _live_workload(template.workload, namesakes, by_part)
        for name, amounts in {**template.annotated, **template.init_containers, **template.containers}.items():
            if amounts != Amounts():
                earlier = expected[workload].get(name, Amounts())
                merged = earlier.requests() | amounts.requests(), earlier.limits() | amounts.limits()
                expected[workload][name] = Amounts.of(*merged)
    return dict(expected)


def _live_workload(written: Workload, namesakes: _Index, by_part: _Index) -> Workload:
    """A patch has the name in the base, to which an overlay may add a prefix, a suffix or a namespace."""
    for index in (namesakes, by_part):
        matches = {each for each in index.get(written[1:], ()) if written.namespace in ("", each.namespace)}
        if len(matches) == 1:
            return matches.pop()
        if matches and index is namesakes:
            where = ", ".join(sorted(each.namespace for each in matches))
            raise InputError(
                f"--expect: {written.kind} {written.name} names no namespace, and there is one in each of "
                f"{where}; choose with --namespace"
            )
    return written


def _without_affixes(name: str) -> set[str]:
    words = name.split("-")[:_MOST_WORDS]
    return {"-".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)}


def verdict(expected: Amounts, pods: WorkloadPods, container: str) -> str:
    """Only what the manifest sets is compared: admission may have filled in the rest."""
    forms = [each for each, _ in pods.containers.get(container, ())]
    waiting = [each for each in pods.waiting if each.name == container]
    if not pods.whole.replicas and not pods.waiting:
        in_template = next((each.spec for each in pods.template if each.name == container), None)
        if in_template is None:
            return "no pods"
        return "applied" if _agrees(expected, in_template) else "not applied"
    if forms and all(_agrees(expected, each.in_force) and _agrees(expected, each.spec) for each in forms + waiting):
        return "applied"
    return "rolling out" if any(_agrees(expected, each.spec) for each in forms + waiting) else "not applied"


def _agrees(expected: Amounts, actual: Amounts) -> bool:
    """People round the advice before they commit it."""
    return all(
        abs(found.get(resource, 0) - amount) <= amount * _ROUNDING + 1e-9
        or is_same_amount(amount, found.get(resource, 0))
        for wanted, found in ((expected.requests(), actual.requests()), (expected.limits(), actual.limits()))
        for resource, amount in wanted.items()
    )


def unmet(report: Report) -> list[str]:
    """What a comparison expected and did not find. A Job or a pod that has ended, as a hook does, is no miss."""
    return [
        f"{row['workload_kind']} {row['namespace']}/{row['workload']}, {row['container']}: {row['expected']}"
        for row in report.table("workloads").records()
        if row["expected"] not in (None, "applied")
        and not (row["expected"] == "no pods" and row["workload_kind"] in ONE_OFF_KINDS)
    ]

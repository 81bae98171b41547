"""The advice as strategic merge patches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes, Step, next_step
from fitgauge.model.injection import FOLLOWERS, annotations_for
from fitgauge.model.pod import ALLOW_OVERSIZE, Amounts
from fitgauge.model.resources import DECLARED
from fitgauge.model.template import PATCHABLE_KINDS, RENAMED, Template
from fitgauge.model.workload import Workload
from fitgauge.report.model import Report
from fitgauge.report.units import printable, rfc3339, show
from fitgauge.yamltext import dump

TITLE = "Advice from fitgauge"
Containers = dict[str, ContainerRecord]  # by name
_UNPATCHABLE = {
    "StaticPod": "a static pod: edit its manifest on the node",
    "Pod": "a bare pod: change whatever creates it",
    "Job": "a Job's template can't be changed: change whatever creates it",
    "ReplicaSet": "changing a ReplicaSet's template replaces no pod",
    "ReplicationController": "changing a ReplicationController's template replaces no pod",
}
_CUSTOM = "a custom resource: kustomize would replace its whole container list"
_DEFAULT_BRAKES = Brakes()


class Patches(NamedTuple):
    documents: list[dict[str, Any]]
    skipped: list[str]
    comments: Sequence[list[str]] = ()  # for each document


def advised_workloads(report: Report) -> dict[Workload, Containers]:
    return with_advice(report.containers())


def with_advice(records: Iterable[ContainerRecord]) -> dict[Workload, Containers]:
    """With advice that is already applied too: a patch file that dropped it would undo it."""
    advised: dict[Workload, Containers] = defaultdict(dict)
    for record in records:
        if record.cautions or record.resized or any(own.advice.request for own in record.resources.values()):
            advised[record.key.workload][record.key.container] = record
    return dict(sorted(advised.items()))


def build_patches(
    advised: dict[Workload, Containers], templates: Iterable[Template], brakes: Brakes = _DEFAULT_BRAKES
) -> Patches:
    by_workload = {template.workload: template for template in templates}
    documents, skipped, comments = [], [], []
    for workload, records in advised.items():
        name = f"{workload.kind} {workload.namespace}/{workload.name}"
        template = by_workload.get(workload) or by_workload.get(workload._replace(namespace=""))
        steps = {container: next_step(record, brakes) for container, record in records.items()}
        if (reason := _obstacle(workload, template, records, steps)) or not template:
            skipped.append(f"{name}: {reason}")
            continue
        to_set = {container: step for container, step in steps.items() if step.requests or step.limits}
        pod, left_out = _pod_patch(template, records, to_set)
        skipped += [f"{name}, container {each}: injected, and no annotation sizes it" for each in left_out]
        if pod:
            written = template.patched_as or template.workload  # kustomize matches a patch to the manifest as written
            documents.append(_document(written, pod))
            lines = [line for each in records for line in _comments(records[each], steps[each])]
            comments.append([*_renaming(written, workload), *lines])
    return Patches(documents, skipped, comments)


def patch_text(patches: Patches, report: Report) -> str:
    header = [f"{TITLE}, {rfc3339(report.time)}.", *report.notes]
    return _as_comments(header) + skipped_text(patches) + "---\n".join(document_texts(patches))


def skipped_text(patches: Patches) -> str:
    return _as_comments(f"Not patched: {each}" for each in patches.skipped)


def document_texts(patches: Patches) -> list[str]:
    return [
        _as_comments(comments) + dump(document)
        for document, comments in zip_longest(patches.documents, patches.comments, fillvalue=())
    ]


def _as_comments(lines: Iterable[str]) -> str:
    return "".join(f"# {printable(line)}\n" for line in lines)


def _renaming(written: Workload, live: Workload) -> list[str]:
    if written.name == live.name and written.namespace in ("", live.namespace):
        return []
    name = f"{written.namespace}/{written.name}".removeprefix("/")
    return [RENAMED.format(kind=live.kind, written=name, live=f"{live.namespace}/{live.name}")]


def _comments(record: ContainerRecord, step: Step) -> list[str]:
    name, now = record.key.container, record.container.in_force
    wanted = step.applied_to(now)
    changes = [
        f"{resource.word} {side} {show(old, resource.unit) or 'none'} to {show(new, resource.unit) or 'none'}"
        for resource in DECLARED.values()
        for side, old, new in (
            ("request", now.request(resource.name), wanted.request(resource.name)),
            ("limit", now.limit(resource.name), wanted.limit(resource.name)),
        )
        if old != new
    ]
    confidence = f"; confidence {record.confidence}" if record.confidence else ""
    return [
        f"{record.key.namespace}/{record.key.name}, {name}: {', '.join(changes) or 'no change'}{confidence}.",
        *(f"  {caution}: {text}." for caution, text in record.caution_texts().items()),
        *(f"  Bad annotation {problem}." for problem in record.preferences.bad_annotations),
        *(f"  Held back: {each}." for each in step.held_back),
    ]


def _obstacle(workload: Workload, template: Template | None, records: Containers, steps: dict[str, Step]) -> str:
    if any(record.preferences.oversize_allowed for record in records.values()):
        return f"it has the annotation {ALLOW_OVERSIZE}"
    if not any(step.requests or step.limits for step in steps.values()):
        cautions = dict.fromkeys(caution for record in records.values() for caution in record.cautions)
        if "VerticalAutoscaler" in cautions:
            return "a VPA sets its requests"
        withheld = {name: text for record in records.values() for name, text in record.withheld_texts().items()}
        return "; ".join(f"{text} ({name})" for name, text in withheld.items()) or "too little history"
    kind_version = PATCHABLE_KINDS.get(workload.kind)
    if kind_version is None or (template and template.api_version not in ("", kind_version)):
        return _UNPATCHABLE.get(workload.kind, _CUSTOM)
    if template is None:
        return "its manifest was not found; pass it with --templates"
    if template.shares_name:
        return "a patch can't tell it from another copy of its base; use fitgauge edit"
    return f"a {template.controller} manages it and would undo the patch" if template.controller else ""


def _document(workload: Workload, pod: dict[str, Any]) -> dict[str, Any]:
    metadata = {"name": workload.name}
    if workload.namespace:
        metadata["namespace"] = workload.namespace
    spec = {"template": pod}
    return {
        "apiVersion": PATCHABLE_KINDS[workload.kind],
        "kind": workload.kind,
        "metadata": metadata,
        "spec": {"jobTemplate": {"spec": spec}} if workload.kind == "CronJob" else spec,
    }


def _pod_patch(template: Template, records: Containers, steps: dict[str, Step]) -> tuple[dict[str, Any], list[str]]:
    """The patch of the pod's template, and the containers that it can't reach."""
    pod: dict[str, Any] = {}
    left_out = []
    for name, step in steps.items():
        if name in template.containers or name in template.init_containers or name in FOLLOWERS:
            continue
        if annotations := annotations_for(name, step.applied_to(records[name].container.in_force)):
            pod.setdefault("metadata", {"annotations": {}})["annotations"] |= annotations
        else:
            left_out.append(name)
    for field, listed in (("initContainers", template.init_containers), ("containers", template.containers)):
        if any(name in steps for name in listed):
            # A merge puts the containers that it names first, and the order of init containers matters.
            pod.setdefault("spec", {})[field] = [
                {"name": name, "resources": _resources(records[name], steps[name], own)}
                if name in steps
                else {"name": name}
                for name, own in listed.items()
            ]
    return pod, left_out


def _resources(record: ContainerRecord, step: Step, in_template: Amounts) -> dict[str, dict[str, str | None]]:
    resources: dict[str, dict[str, str | None]] = {"requests": {}, "limits": {}}
    for name, resource in DECLARED.items():
        request, limit = step.requests.get(name), step.limits.get(name, in_template.limit(name))
        # The template is ahead of the pods. Writing their limit would lower its.
        if limit and limit < (in_template.limit(name) or 0) and not record.preferences.lower_limits:
            if record.guaranteed:
                continue
        elif name in step.limits:
            resources["limits"][name] = resource.format(limit) if limit else None
        if request:
            resources["requests"][name] = resource.format(min(request, limit or request))
    return {side: amounts for side, amounts in resources.items() if amounts}

"""The wishes as strategic merge patches, for a file that has all of the advice and is written anew each time.

The daemon serves these, so nothing here may import the deployers or run a tool.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Brakes, Step, next_step
from fitgauge.gitops.merge_patch import merge_patch
from fitgauge.gitops.wishes import texts_of, whole_wish
from fitgauge.manifests.containers import in_template
from fitgauge.manifests.kinds import PATCHABLE_KINDS, WORKLOAD_KINDS
from fitgauge.manifests.objects import Object
from fitgauge.manifests.workloads import Manifest
from fitgauge.model.controller import Controller
from fitgauge.model.injection import FOLLOWERS
from fitgauge.model.pod import ALLOW_OVERSIZE
from fitgauge.model.workload import Workload
from fitgauge.yamltext import KeyPath

_UNPATCHABLE = {
    "StaticPod": "a static pod: edit its manifest on the node",
    "Pod": "a bare pod: change whatever creates it",
    "Job": "a Job's template can't be changed: change whatever creates it",
    "ReplicaSet": "changing a ReplicaSet's template replaces no pod",
    "ReplicationController": "changing a ReplicationController's template replaces no pod",
}
_CUSTOM = "a custom resource: kustomize would replace its whole container list"

Steps = list[tuple[ContainerRecord, Step]]


class Patch(NamedTuple):
    """Of one workload."""

    workload: Workload
    steps: Steps
    document: Object | None
    skipped: list[str]  # what is not patched, and why
    in_document: Steps  # those of `steps` that it sets


def advised_workloads(records: Iterable[ContainerRecord]) -> dict[Workload, list[ContainerRecord]]:
    """With advice that is already applied too: a patch file that dropped it would undo it."""
    advised = defaultdict(list)
    for record in records:
        if record.cautions or record.resized or any(own.advice.request for own in record.resources.values()):
            advised[record.key.workload].append(record)
    return dict(sorted(advised.items()))


def patches_for(
    advised: Mapping[Workload, list[ContainerRecord]], manifests: Iterable[Manifest], brakes: Brakes
) -> list[Patch]:
    by_workload = {each.workload: each for each in manifests}
    return [
        _patch(workload, own, by_workload.get(workload) or by_workload.get(workload._replace(namespace="")), brakes)
        for workload, own in advised.items()
    ]


def live_patches(
    records: Iterable[ContainerRecord], controllers: Mapping[Workload, Controller], brakes: Brakes
) -> list[Patch]:
    """On the templates that were read with the cluster, so they need no second look at it."""
    return [
        _patch(workload, own, _manifest_of(controllers.get(workload)), brakes)
        for workload, own in advised_workloads(records).items()
    ]


def _manifest_of(controller: Controller | None) -> Manifest | None:
    """As much of it as a patch needs."""
    if not controller or not controller.template or controller.identity.kind not in PATCHABLE_KINDS:
        return None
    pod: dict[str, list[Object]] = {"initContainers": [], "containers": []}
    for each in controller.template:
        container = {"name": each.name, "resources": {"requests": each.spec.requests(), "limits": each.spec.limits()}}
        pod["initContainers" if each.in_init_list else "containers"].append(container)
    kind = controller.identity.kind
    found: dict[str, Any] = {"spec": pod}
    for key in reversed(WORKLOAD_KINDS[kind].template):
        found = {key: found}
    found |= {"apiVersion": WORKLOAD_KINDS[kind].api_version, "kind": kind}
    if controller.parent:
        found["metadata"] = {"ownerReferences": [{"kind": controller.parent.kind, "controller": True}]}
    return Manifest(found, controller.identity)


def _patch(workload: Workload, records: list[ContainerRecord], manifest: Manifest | None, brakes: Brakes) -> Patch:
    name = f"{workload.kind} {workload.namespace}/{workload.name}"
    steps = [(record, _with_its_cpu_limit(next_step(record, brakes), record, manifest)) for record in records]
    to_set = {record.key.container: (record, step) for record, step in steps if step.requests or step.limits}
    reason = _obstacle(workload, manifest) if to_set else _why_no_advice(records)
    if any(record.preferences.oversize_allowed for record in records):
        reason = f"it has the annotation {ALLOW_OVERSIZE}"
    if reason or not manifest:
        return Patch(workload, steps, None, [f"{name}: {reason}"], [])
    values: dict[KeyPath, str | None] = {}
    # As in a manifest, the pod's annotations come before its spec.
    for declared in sorted(in_template(manifest.found, sidecars=to_set), key=lambda each: not each.annotated):
        if declared.container in to_set:
            values |= texts_of(declared, whole_wish(declared, *to_set.pop(declared.container)))
    document = merge_patch(manifest.found, manifest.identity, values) if values else None
    unreached = [
        f"{name}, container {each}: injected, and no annotation sizes it" for each in to_set if each not in FOLLOWERS
    ]
    return Patch(workload, steps, document, unreached, [each for each in steps if each[0].key.container not in to_set])


def _with_its_cpu_limit(step: Step, record: ContainerRecord, manifest: Manifest | None) -> Step:
    """An earlier patch file may have raised it, and one that left it out would undo that."""
    limit = record.container.in_force.cpu_limit
    if not limit or not manifest or "cpu" in step.limits or "cpu" not in step.requests:
        return step
    name = record.key.container
    declared = (e for e in in_template(manifest.as_built or manifest.found, sidecars=[name]) if e.container == name)
    is_over_its_manifest = any(0 < (each.amounts.cpu_limit or 0) < limit for each in declared)
    return (
        step._replace(limits={"cpu": limit, **step.limits}) if is_over_its_manifest or record.cpu_limit_rose else step
    )


def _why_no_advice(records: list[ContainerRecord]) -> str:
    if any("VerticalAutoscaler" in record.cautions for record in records):
        return "a VPA sets its requests"
    withheld = {name: text for record in records for name, text in record.withheld_texts().items()}
    return "; ".join(f"{text} ({name})" for name, text in withheld.items()) or "too little history"


def _obstacle(workload: Workload, manifest: Manifest | None) -> str:
    if workload.kind not in PATCHABLE_KINDS:
        return _UNPATCHABLE.get(workload.kind, _CUSTOM)
    if manifest is None:
        return "its manifest was not found; give --templates the folder that deploys it"
    if manifest.found["apiVersion"] != WORKLOAD_KINDS[workload.kind].api_version:
        return _CUSTOM
    if manifest.shares_name:
        return "a patch can't tell it from another copy of its base; use fitgauge edit"
    return f"a {manifest.controller} manages it and would undo the patch" if manifest.controller else ""

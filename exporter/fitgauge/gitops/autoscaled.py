"""An HPA divides by the sum of a pod's requests, so one container's cut may count on another's raise.

A pin or a chart without a key can keep that raise from being written, which shows only once the edit is made.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from fitgauge.analysis.records import ContainerRecord
from fitgauge.gitops.asking import Key, Running
from fitgauge.manifests.containers import Field, Values
from fitgauge.model.resources import COMPUTE


def unfounded_cuts(changes: Sequence[tuple[Running, Values]], here: Sequence[Running]) -> dict[Key, list[str]]:
    """The resources, by container. `here` must have each container of the workloads that are changed."""
    written = {running.key: values for running, values in changes}
    cuts, unraised = [], set()
    for running, name in ((each, name) for each in here for name in COMPUTE):
        record, now = running.record, running.record.container.in_force.request(name) or 0
        if "HorizontalAutoscaler" in record.advice(name).cautions:
            new = written.get(running.key, {}).get(Field("requests", name)) or now
            if new < now:
                cuts.append((running, name))
            elif new < (record.resources[name].planned.request or 0):
                unraised.add((running.cluster, record.key.workload, name))
    unfounded = defaultdict(list)
    for running, name in cuts:
        if (running.cluster, running.record.key.workload, name) in unraised:
            unfounded[running.key].append(name)
    return dict(unfounded)


def without_cuts(record: ContainerRecord, resources: Collection[str]) -> ContainerRecord:
    held = {
        name: replace(own, planned=replace(own.planned, request=record.container.in_force.request(name)))
        for name, own in record.resources.items()
        if name in resources
    }
    return replace(record, resources=record.resources | held)

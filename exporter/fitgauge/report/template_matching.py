"""Ties a base's manifests to the live workloads to whose names an overlay has added a prefix or a suffix."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from fitgauge.analysis.records import ContainerRecord
from fitgauge.model.template import Template
from fitgauge.model.workload import Workload


def under_live_names(templates: list[Template], records: Iterable[ContainerRecord]) -> list[Template]:
    """`records` must be all of their namespaces, or one workload's manifest could be taken for another's."""
    live: dict[Workload, set[str]] = defaultdict(set)
    for record in records:
        if not record.container.injected:
            live[record.key.workload].add(record.key.container)
    by_workload = {template.workload: template for template in templates}
    # An overlay renames all of a base or none. So beside `web`, a `web-admin` is another workload.
    if any(each in by_workload or each._replace(namespace="") in by_workload for each in live):
        return templates
    chosen = {}
    for workload, containers in live.items():
        fitting = [each for each in by_workload.values() if _fits(each, workload, containers)]
        longest = max((len(each.workload.name) for each in fitting), default=0)
        if len(best := [each for each in fitting if len(each.workload.name) == longest]) == 1:
            chosen[workload] = best[0]
    claims = Counter(each.workload for each in chosen.values())
    return templates + [
        replace(each, workload=workload, patched_as=each.patched_as or each.workload)
        for workload, each in chosen.items()
        if claims[each.workload] == 1
    ]


def _fits(template: Template, workload: Workload, containers: set[str]) -> bool:
    return (
        template.workload.kind == workload.kind
        and template.workload.namespace in ("", "default", workload.namespace)
        and f"-{template.workload.name}-" in f"-{workload.name}-"
        and containers <= {*template.containers, *template.init_containers}
    )

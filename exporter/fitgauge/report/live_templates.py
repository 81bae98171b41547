"""The templates of the controllers that were read with the cluster, for patches that need no second look at it."""

from collections.abc import Iterator

from fitgauge.model.snapshot import Snapshot
from fitgauge.model.template import PATCHABLE_KINDS, Template
from fitgauge.report.model import Filters


def live_templates(snapshot: Snapshot, filters: Filters) -> Iterator[Template]:
    for workload, controller in snapshot.controllers.items():
        if controller.template and workload.kind in PATCHABLE_KINDS and filters.has_workload(workload):
            yield Template(
                workload,
                PATCHABLE_KINDS[workload.kind],
                {each.name: each.spec for each in controller.template if not each.in_init_list},
                {each.name: each.spec for each in controller.template if each.in_init_list},
                annotated={},
                controller=controller.parent.kind if controller.parent else "",
            )
